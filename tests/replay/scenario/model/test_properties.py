"""On any scenario, the model is a scheduler without faults."""

from random import Random

import pytest

import replay
from support.simulating import Played
from ykreplay.eventstore.model.configuration import Configuration, Limit, Partition, QueueConfig
from ykreplay.eventstore.model.observations import Taint
from ykreplay.eventstore.model.resources import exceeded, fits, total
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm import completeness
from ykreplay.replay.scenario.format import steps
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.format.workload import (
    ApplicationSpec,
    GangSpec,
    NodeSpec,
    PodSpec,
    Scenario,
    TaskGroupSpec,
    Timing,
)
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.model import run
from ykreplay.replay.scenario.model.cycle import schedule
from ykreplay.replay.scenario.model.run import simulate
from ykreplay.replay.scheduling.eligibility import admits

LEAVES = ("root.a", "root.p.b", "root.p.c")
PROPERTIES = {
    "application.sort.policy": ("fifo", "fair", "stateaware"),
    "application.sort.priority": ("disabled",),
    "priority.offset": ("5", "-5"),
    "priority.policy": ("fence",),
    "preemption.policy": ("fence", "disabled"),
}
TAINT = Taint("special", effect="NoSchedule")


class Draw(Random):
    def time(self, most):
        return self.randrange(most * 1000) * MILLISECOND

    def sometimes(self, value, otherwise=None, chance=0.2):
        return value if self.random() < chance else otherwise

    def size(self):
        return {"vcore": self.choice((500, 1000, 2000)), "memory": self.choice((1, 2)) * 2**30}

    def queue(self, name, *children):
        limit = Limit(
            maximum={"vcore": "3"},
            max_applications=self.randrange(3),
            **self.choice(({"users": ["*"]}, {"groups": ["staff"]})),
        )
        return QueueConfig(
            name=name,
            queues=list(children),
            maximum=self.sometimes({"vcore": str(self.randint(3, 8))}, {}, 0.4),
            guaranteed=self.sometimes({"vcore": str(self.randint(1, 3))}, {}, 0.6),
            max_applications=self.sometimes(self.randint(1, 3), 0),
            limits=self.sometimes([limit], []),
            properties={"preemption.delay": "3s"}
            | {key: self.choice(values) for key, values in PROPERTIES.items() if self.random() < 0.15},
        )

    def configuration(self):
        root = QueueConfig(name="root", queues=[self.queue("a"), self.queue("p", self.queue("b"), self.queue("c"))])
        return Configuration([Partition(root=root, node_sort_policy=self.choice(("fair", "binpacking")))])

    def pod(self, name, arrives, nodes):
        ends = Trigger(self.time(60), "runs", (ITSELF,))
        return PodSpec(
            name, self.size(), arrives=arrives, ends=self.sometimes(None, ends, 0.1),
            ending=self.choice(("succeeded", "deleted")), gives_up=self.sometimes(self.time(40)), grace=self.time(4),
            priority=self.sometimes(self.randrange(9), 0), required_node=self.sometimes(self.choice(nodes), None, 0.05),
            selector=self.sometimes({"pool": "x"}, {}, 0.1), tolerations=self.sometimes([TAINT], [], 0.5),
        )  # fmt: skip

    def application(self, number, nodes):
        first = self.pod(f"j{number}-0", Trigger(self.time(90)), nodes)
        first.node = self.sometimes(self.choice(nodes), None, 0.05)
        follows = Trigger(self.time(5), "runs", (first.name,))
        pods = [first] + [
            self.pod(f"j{number}-{index}", self.choice((first.arrives, follows)), nodes)
            for index in range(1, self.randint(1, 5))
        ]
        if pods[1:] and self.random() < 0.5:
            first.ends = Trigger(self.time(2), "ends", (OTHERS,))
        name, user = f"j{self.sometimes(0, number, 0.1)}", self.choice(("ann", "bob"))
        application = ApplicationSpec(name, self.choice(LEAVES), user, self.sometimes(["staff"], [], 0.5), pods=pods)
        if self.random() < 0.4:
            groups = [TaskGroupSpec(name, self.randint(1, 3), self.size(), tolerations=[TAINT]) for name in "gh"]
            application.gang = GangSpec(groups, self.sometimes(self.time(60), None, 0.8), self.choice(("soft", "hard")))
            for pod in pods:
                pod.group, pod.owner = self.choice(("g", "h", None)), None if pod is first else first.name
        return application

    def step(self, when, nodes):
        node = self.choice(nodes)
        return self.choice((
            steps.Configure(when=when, configuration=self.configuration()), steps.RemoveNode(when=when, node=node),
            steps.ChangeNode(when=when, node=node, cordoned=self.random() < 0.5),
            steps.ChangeNode(when=when, node=node, capacity={"vcore": self.choice((2000, 8000)), "memory": 2**34}),
            steps.DeletePod(when=when, pod="j0-0"),
        ))  # fmt: skip

    def scenario(self):
        names = [f"n{number}" for number in range(self.randint(1, 4))]
        nodes = [
            NodeSpec(name, {"vcore": self.choice((4000, 6000)), "memory": 2**33},
                     self.sometimes({"pool": "x"}, {}, 0.5),
                     self.sometimes([TAINT], []), arrives=Trigger(self.sometimes(self.time(60), 0)))
            for name in names
        ]  # fmt: skip
        return Scenario(
            release=self.choice(("1.3.0", "1.4.0", "1.5.2", "1.6.3", "1.8.0", "1.9.0")),
            timing=Timing(first_tick=self.time(1), binding=self.time(1), placeholder_deletion=self.time(3)),
            configuration=self.configuration(),
            nodes=nodes,
            foreign_pods=[PodSpec("agent", self.size(), ends=self.sometimes(Trigger(self.time(90))), node=names[0])],
            applications=[self.application(number, names) for number in range(self.randint(1, 12))],
            steps=[
                self.step(Trigger(time), names) for time in sorted(self.time(120) for _ in range(self.randrange(3)))
            ],
            duration=self.sometimes(self.time(3000), None, 0.7),
        )


@pytest.mark.parametrize(
    "seeds",
    [range(60), range(60, 120), (421, 526, 878, 892, 1128, 1143, 1865, 2246)],
    ids=["some", "more", "once-failed"],
)
def test_no_rule_is_broken_but_by_a_gang_deadlock(seeds):
    for seed in seeds:
        played = Played(Draw(seed).scenario(), seed)
        # What is over a limit that was lowered, or for a pod that was there already, is rightly a warning.
        faults = [found for found in played.findings if found.severity == "fault" or found.pattern == "fits"]
        faults = [found for found in faults if found.rule != "gang-deadlock"]
        assert [(seed, found.rule, found.summary) for found in faults] == []
        assert (seed, completeness.estimate(played.checker.fold.state).missing) == (seed, 0)


def test_no_queue_or_node_is_given_more_than_it_may_have():
    for seed in range(40):
        scenario = Draw(seed).scenario()
        scenario.steps, scenario.foreign_pods = [], []
        for pod in scenario.pods():
            pod.node = None
        played = Played(scenario, seed)
        held = [pod for pod in played.pods.values() if pod.placed]
        dump = played.events[-1]
        for pod in held:
            now = [
                p
                for p in held
                if p.placed.seq <= pod.placed.seq and not (p.released and p.released.seq <= pod.placed.seq)
            ]
            for queue in dump.queues:
                below = total(*(p.resource for p in now if f"{p.queue}.".startswith(f"{queue.path}.")))
                assert not exceeded(below, {}, queue.settings.maximum), (seed, queue.path)
            capacity = next(node.capacity for node in dump.nodes if node.name == pod.node)
            assert not exceeded(total(*(p.resource for p in now if p.node == pod.node)), {}, capacity), seed


def test_no_shortcut_leaves_an_ask_waiting_that_could_be_placed(monkeypatch):
    def checked(core):
        schedule(core)
        if core.asleep_until:
            return
        hosts = core.hosts.by_name.values()
        for task in (task for app in core.apps.values() for task in app.tasks if task.phase == "pending"):
            app, shape = task.app, task.shape
            waits = task in app.members.get(task.spec.group, ()) or app.queue.settings.one_at_a_time
            if not waits and app.may_run() and app.limits.admit(shape.size):
                free = [host for host in hosts if not host.reservations or task in host.reservations]
                roomy = [
                    host for host in free if fits(shape.size, host.available) and admits(host.info, shape.constraints)
                ]
                assert not [host for host in roomy if shape.required_node in (None, host.info.name)], seed

    monkeypatch.setattr(run, "schedule", checked)
    for seed in range(100):
        assert list(simulate(Draw(seed).scenario(), seed))


def test_the_events_lead_the_fold_to_the_models_own_state(tmp_path):
    for seed in range(8):
        with replay.append(simulate(Draw(seed).scenario(), seed), tmp_path / f"{seed}.db") as incident:
            compared = incident.verify()
        assert compared[-1].compared and [found for one in compared for found in one.differences] == [], seed


def test_the_same_input_gives_the_same_output_even_through_its_file():
    for seed in range(15):
        scenario = Draw(seed).scenario()
        events = list(simulate(scenario, seed))
        assert list(simulate(scenario, seed)) == events
        again = list(simulate(parse_scenario(format_scenario(scenario)), seed))
        for event in events + again:
            if event.kind == "DumpTaken":
                event.configuration = None  # it has the file's line numbers
        assert again == events
