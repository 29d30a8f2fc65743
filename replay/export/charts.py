"""What the report draws: each pod's states, and the usage of queues and nodes, from one pass over the incident."""

import heapq
from dataclasses import dataclass, field

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource, total
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import Pod, State, lineage
from ykreplay.replay.incident import Incident

MAX_LANES = 6000
MAX_QUEUES, MAX_NODES = 12, 12
_SAMPLES = 240
_WIDE = (e.ProcessStarted, e.DumpTaken, e.PodsListed, e.NodeRemoved)


@dataclass
class Lane:
    uid: str
    name: str = ""
    application: str = ""
    changes: list[tuple[int, str]] = field(default_factory=list)  # time and state; "" ends a bar
    waited: int = 0


@dataclass
class Sample:
    time: int
    used: Resource | None
    leaked: Resource
    limit: Resource | None


@dataclass
class Charts:
    lanes: list[Lane]
    pods: int
    queues: dict[str, list[Sample]]
    nodes: dict[str, list[Sample]]
    all_queues: int
    all_nodes: int


def lane_state(pod: Pod | None, leaks: set[str]) -> str:
    if pod is None:
        return ""
    if pod.uid in leaks and (pod.phase == "pending" or pod.in_queue or pod.on_node) and (pod.gone or pod.phase is None):
        return "leaked"
    if pod.phase == "allocated":
        return "placeholder" if pod.placeholder else "running"
    if pod.phase is not None:
        return "pending" if pod.phase == "pending" else "replacing"
    if pod.gone or (pod.task is None and pod.info is None):
        return ""
    return "failed" if pod.failed_at else "" if pod.phase_at else "shim"


class _Recorder:
    def __init__(self, incident: Incident) -> None:
        faults = incident.conclusions.faults
        self.named = {subject for finding in incident.findings for subject in finding.subjects}
        self.leaks = {
            key for fault in faults if fault.rule.endswith(("-without-pod", "ledger-mismatch")) for key in fault.keys
        }
        self.lanes: dict[str, Lane] = {}
        self.pods = 0
        self.queues: dict[str, list[Sample]] = {}
        self.nodes: dict[str, list[Sample]] = {}

    def note(self, state: State, uid: str) -> None:
        pod, lane = state.pods.get(uid), self.lanes.get(uid)
        now = lane_state(pod, self.leaks)
        if lane is None:
            if not now:
                return
            lane, self.pods = self.lanes.setdefault(uid, Lane(uid)), self.pods + 1
        if pod:
            lane.name, lane.application = pod.name or lane.name, pod.application or lane.application
        if not lane.changes or lane.changes[-1][1] != now:
            if lane.changes and lane.changes[-1][1] == "pending":
                lane.waited += state.time - lane.changes[-1][0]
            lane.changes.append((state.time, now))
        if len(self.lanes) > 3 * MAX_LANES and not self.pods % MAX_LANES:
            self.lanes = {lane.uid: lane for lane in self.lanes.values() if lane.changes[-1][1]} | self.best(ended=True)

    def best(self, ended: bool = False) -> dict[str, Lane]:
        """Where there are too many, those in findings, and then those that waited longest."""
        lanes = [lane for lane in self.lanes.values() if not (ended and lane.changes[-1][1])]
        kept = heapq.nlargest(MAX_LANES, lanes, key=lambda lane: (lane.uid in self.named, lane.waited))
        return {lane.uid: lane for lane in kept}

    def sample(self, state: State) -> None:
        leaked = [pod for uid in self.leaks if (pod := state.pods.get(uid)) and lane_state(pod, self.leaks) == "leaked"]
        held = [pod for pod in leaked if pod.in_queue or pod.on_node]
        for path in state.queues:
            lost = total(*(pod.resource for pod in held if pod.in_queue and path in lineage(pod.in_queue)))
            _extend(
                self.queues.setdefault(path, []),
                Sample(state.time, state.queue_total(path), lost, state.limit_of(path)),
            )
        for name, node in state.nodes.items():
            if node.allocated or node.occupied or name in self.nodes:
                used = total(node.allocated, node.occupied) if node.available is not None else None
                lost = total(*(pod.resource for pod in held if pod.on_node == name))
                _extend(self.nodes.setdefault(name, []), Sample(state.time, used, lost, node.capacity))


def _extend(samples: list[Sample], new: Sample) -> None:
    if not samples or (samples[-1].used, samples[-1].leaked, samples[-1].limit) != (new.used, new.leaked, new.limit):
        samples.append(new)


def gather(incident: Incident) -> Charts:
    conclusions, cursor, recorder = incident.conclusions, incident.cursor(), _Recorder(incident)
    interval, due, changed = max((conclusions.end - conclusions.start) // _SAMPLES, SECOND // 100), 0, False
    for event in incident.ordered.between(1, len(incident)):
        if changed and event.time >= due:
            recorder.sample(cursor.state)
            due = event.time + interval
        cursor.fold.apply(event)
        state, changed = cursor.state, True
        for uid in _affected(state, event, recorder):
            recorder.note(state, uid)
    recorder.sample(cursor.state)
    for lane in recorder.lanes.values():
        lane.waited += conclusions.end - lane.changes[-1][0] if lane.changes[-1][1] == "pending" else 0
    lanes = sorted(recorder.best().values(), key=lambda lane: lane.changes[0][0])
    queues, nodes = (
        _busiest(series, recorder.named, most)
        for series, most in ((recorder.queues, MAX_QUEUES), (recorder.nodes, MAX_NODES))
    )
    return Charts(lanes, recorder.pods, queues, nodes, len(recorder.queues), len(recorder.nodes))


def _affected(state: State, event: e.Event, recorder: _Recorder) -> list[str]:
    if isinstance(event, _WIDE):
        return list({**recorder.lanes, **state.pods})
    if event.pod is None:
        application = state.applications.get(event.application or "")
        return (
            list(application.pods) if application and isinstance(event, e.AskRemoved | e.ApplicationLeftQueue) else []
        )
    pod = state.pods.get(state.allocation_ids.get(event.pod, event.pod))
    return [] if pod is None else [pod.uid, pod.partner] if pod.partner else [pod.uid]


def _busiest(series: dict[str, list[Sample]], named: set[str], most: int) -> dict[str, list[Sample]]:
    def rank(name: str) -> tuple[bool, bool, int]:
        samples = series[name]
        return name in named, any(s.leaked for s in samples), max((s.used or {}).get("vcore", 0) for s in samples)

    return {
        name: series[name]
        for name in sorted(series, key=rank, reverse=True)[:most]
        if any(s.used for s in series[name])
    }
