"""Small incidents, written as events."""

import uuid

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import (
    Claim,
    DumpedApplication,
    DumpedNode,
    DumpedQueue,
    NodeInfo,
    PodInfo,
    QueueSettings,
)
from ykreplay.eventstore.model.releases import STARTING_STATE
from ykreplay.eventstore.model.resources import total
from ykreplay.eventstore.model.times import MILLISECOND, SECOND, parse_time
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis.causes.archive import EventList
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude

CPU = {"vcore": 1000, "pods": 1}


def uid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


class Scenario:
    """A scheduler that has started with one node of four CPUs."""

    def __init__(self, release="1.8.0"):
        self.time, self.events = parse_time("2026-01-01T00:00:00Z"), []
        self.release_name = release
        self.start()

    def start(self):
        self.add(e.ProcessStarted, release=self.release_name)
        self.add(e.QueueAdded, queue="root.a")
        self.node("n1")
        self.add(e.NodeCredited)  # so that the nodes' logger, whose lines these incidents leave out, is not quiet

    def add(self, kind, **fields):
        self.time += MILLISECOND
        self.events.append(kind(time=self.time, seq=len(self.events) + 1, **fields))
        return self.events[-1]

    def wait(self, seconds):
        self.time += seconds * SECOND
        self.add(e.Heartbeat)

    def node(self, name, cpus=4):
        self.add(e.NodeAdded, node=name, capacity={"vcore": 1000 * cpus, "pods": 100})

    def move(self, application, source, destination):
        self.add(e.ApplicationMoved, application=application, from_state=source, to_state=destination)

    def task(self, name, source, destination, application="app"):
        moved = {"from_state": source, "to_state": destination}
        self.add(e.TaskMoved, pod=uid(name), application=application, alias=f"ns/{name}", **moved)

    def application(self, name="app", queue="root.a"):
        self.add(e.ApplicationAdded, application=name)
        self.add(e.ApplicationSubmitted, application=name)
        self.add(e.ApplicationPlaced, application=name, queue=queue)
        for trigger in ("AcceptApplication", "RunApplication"):
            self.add(e.ShimApplicationMoved, application=name, trigger=trigger, inferred=True)
        self.move(name, "New", "Accepted")

    def submit(self, name, application="app"):
        self.add(e.PodAdded, pod=uid(name), application=application)
        self.task(name, "New", "Pending", application)
        self.task(name, "Pending", "Scheduling", application)

    def ask(self, name, application="app", size=CPU, placeholder=False):
        self.submit(name, application)
        self.add(e.AskAdded, pod=uid(name), application=application, resource=size, placeholder=placeholder)

    def run(self, name, application="app", node="n1", size=CPU, placeholder=False):
        self.ask(name, application, size, placeholder)
        if not placeholder and self.state().applications[application].state == "Accepted":
            self.start_running(application)
        self.add(e.Allocated, pod=uid(name), application=application, node=node)
        self.task(name, "Scheduling", "Allocated", application)
        self.task(name, "Allocated", "Bound", application)

    def start_running(self, application):
        if STARTING_STATE.covers(self.release_name):
            self.move(application, "Accepted", "Starting")
            self.move(application, "Starting", "Running")
        else:
            self.move(application, "Accepted", "Running")

    def release(self, name, application="app"):
        self.add(e.ReleaseReceived, pod=uid(name), application=application)
        self.add(e.AllocationReleased, pod=uid(name))

    def dump(self, settings=None, pod=None, node=None):
        """One that agrees with the log. `pod` and `node` are more facts for each cached pod and node."""
        state = self.state()
        self.add(e.DumpRequested)

        def claims(wanted):
            return [
                Claim(
                    p.uid,
                    p.name,
                    p.application,
                    p.resource,
                    p.node,
                    since=p.phase_at.time,
                    placeholder=bool(p.placeholder),
                )
                for p in state.pods.values()
                if wanted(p)
            ]

        applications = []
        for found in state.applications.values():
            held = claims(lambda p, name=found.id: p.application == name and p.phase == "allocated")
            asks = claims(lambda p, name=found.id: p.application == name and p.phase == "pending")
            used = total(*(claim.resource for claim in held if not claim.placeholder))
            facts = {"queue": found.queue, "user": "ann", "user_groups": ["dev"], "used": used}
            applications.append(
                DumpedApplication(found.id, found.state, found.state_at.time, asks=asks, allocations=held, **facts)
            )
        nodes = [
            DumpedNode(
                n.name,
                n.capacity,
                dict(n.allocated),
                dict(n.occupied),
                allocations=claims(lambda p, name=n.name: p.on_node == name),
                reservations=list(n.reservations),
            )
            for n in state.nodes.values()
        ]
        queues = [
            DumpedQueue(
                path,
                QueueSettings(state.capacity) if path == "root" else settings or QueueSettings(),
                state.queue_total(path),
                state.queue_total(path, "pending"),
                running=sum(a.state == "Running" and within(a.queue, path) for a in applications),
            )
            for path in state.queues
        ]
        pods = [
            PodInfo(p.uid, p.label, True, p.application, **pod or {}) for p in state.pods.values() if not p.ended_at
        ]
        infos = [NodeInfo(name, found.capacity, **node or {}) for name, found in state.nodes.items()]
        parts = {
            "applications": applications,
            "nodes": nodes,
            "queues": queues,
            "cached_pods": pods,
            "cached_nodes": infos,
        }
        return self.add(e.DumpTaken, origin="snapshot", **parts)

    def checker(self):
        checker = Checker()
        checker.apply_all(self.events)
        return checker

    def state(self):
        return self.checker().fold.state

    def lose(self, kind, name):
        """Takes the last such line about that pod out of the log."""
        self.events.remove(
            next(found for found in reversed(self.events) if (type(found), found.pod) == (kind, uid(name)))
        )
        for seq, event in enumerate(self.events, 1):
            event.seq = seq

    def conclusions(self, records=()):
        return conclude(
            self.checker(),
            {event.kind for event in self.events},
            "{}:{}".format,
            lambda _: list(records),
            EventList(self.events),
        )

    def findings(self):
        return self.conclusions().findings

    def verdicts(self):
        return [f"{found.severity} {found.rule}/{found.pattern} {' '.join(found.labels)}" for found in self.findings()]
