"""The pods of other schedulers. A log names one by UID, by name or not at all, and a snapshot has only the living."""

from dataclasses import dataclass

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.history import NodeHistory
from ykreplay.replay.scenario.format.steps import Trigger
from ykreplay.replay.scenario.format.workload import Pod
from ykreplay.replay.scenario.from_incident.lives import Names, bare
from ykreplay.replay.scenario.from_incident.sightings import Sightings


@dataclass(eq=False)
class _Foreign:
    uid: str | None
    name: str | None
    node: str
    size: Resource
    arrived: int
    ended: int | None = None
    counted: bool = False  # by the log of the current run
    listed: bool = False  # a snapshot has it


def foreign_pods_of(nodes: list[NodeHistory], ours: set[str], seen: Sightings, names: Names) -> list[Pod]:
    found = [
        _Foreign(info.uid, info.name, info.node, bare(info.resource), max(info.created, seen.start), listed=True)
        for info in seen.infos.values()
        if info.node and info.uid not in ours and (not info.ours or info.unclaimed)
    ]
    over = {pod for pod in found if not seen.infos[pod.uid or ""].live}
    found += _follow_log(found, seen)
    found = [pod for pod in found if pod not in over or pod.ended]
    occupied = {pod.node for pod in found}
    for node in nodes:
        amounts = [stage.occupied for stage in node.stages if stage.occupied is not None]
        if node.name not in occupied and amounts and bare(amounts[-1]):
            seen.assumed.add("The foreign pods of {} are known only as a total, for which one pod stands.", "node")
            found.append(_Foreign(None, None, node.name, bare(amounts[-1]), seen.start))
    return [_pod(pod, number, seen, names) for number, pod in enumerate(sorted(found, key=lambda p: p.arrived), 1)]


def _follow_log(listed: list[_Foreign], seen: Sightings) -> list[_Foreign]:
    """Gives the listed pods their times, and returns those that only the log shows."""
    living: dict[str | None, list[_Foreign]] = {}
    for pod in listed:
        living.setdefault(pod.node, []).append(pod)
    more, restart = [], 0
    for event in seen.foreign:
        if isinstance(event, e.ProcessStarted):
            _forget_unconfirmed(living, restart)
            restart = event.time
            for pod in (pod for pods in living.values() for pod in pods):
                pod.counted = False
            continue
        adds, here = isinstance(event, e.ForeignPodAdded), living.setdefault(event.node, [])
        match = _match(event, here, adds)
        if match is None:
            arrived = event.time if adds else seen.start
            match = _Foreign(event.pod, event.alias, event.node or "", bare(event.resource), arrived)
            more.append(match)
            here.append(match)
        match.counted = adds
        if not adds:
            match.ended = event.time
            here.remove(match)
    _forget_unconfirmed(living, restart)
    return more


def _match(event: e.ForeignPodAdded | e.ForeignPodRemoved, here: list[_Foreign], adds: bool) -> _Foreign | None:
    if event.pod or event.alias:
        return next((pod for pod in here if (pod.uid == event.pod if event.pod else pod.name == event.alias)), None)
    alike = [pod for pod in here if pod.size == bare(event.resource) and not (adds and pod.counted)]
    return min(alike, key=lambda pod: (pod.listed != adds, pod.arrived), default=None)


def _forget_unconfirmed(living: dict[str | None, list[_Foreign]], restart: int) -> None:
    """One that a restart did not find again had ended while the scheduler was down."""
    for pods in living.values():
        for pod in [pod for pod in pods if not (pod.counted or pod.listed) and pod.arrived < restart]:
            pod.ended = restart
            pods.remove(pod)


def _pod(pod: _Foreign, number: int, seen: Sightings, names: Names) -> Pod:
    name = names.give(pod.uid or pod.name or f"foreign-{number}", pod.name or f"default/foreign-{number}")
    ends = None if pod.ended is None else Trigger(seen.since_start(max(pod.ended, pod.arrived)))
    return Pod(name, pod.size, arrives=Trigger(seen.since_start(pod.arrived)), ends=ends, node=pod.node)
