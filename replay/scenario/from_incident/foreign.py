"""The pods of other schedulers. A log names one by UID, by name or not at all, and a snapshot has only the living."""

from dataclasses import dataclass

from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.circumstances import ForeignPodChange
from ykreplay.fsm.history import NodeHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.scenario.format.steps import Trigger
from ykreplay.replay.scenario.format.workload import PodSpec
from ykreplay.replay.scenario.from_incident.background import Background
from ykreplay.replay.scenario.from_incident.lives import Names, bare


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


def foreign_pods_of(nodes: list[NodeHistory], ours: set[str], seen: Background, names: Names) -> list[PodSpec]:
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


def _follow_log(listed: list[_Foreign], seen: Background) -> list[_Foreign]:
    """Gives the listed pods their times, and returns those that only the log shows."""
    living: dict[str | None, list[_Foreign]] = {}
    for pod in listed:
        living.setdefault(pod.node, []).append(pod)
    more, restart = [], 0
    steps: list[tuple[Mark, ForeignPodChange | None]] = [(start, None) for start in seen.starts]
    steps += [(change.at, change) for change in seen.foreign]
    for at, change in sorted(steps, key=lambda step: step[0].seq):
        if change is None:
            _forget_unconfirmed(living, restart)
            restart = at.time
            for pod in (pod for pods in living.values() for pod in pods):
                pod.counted = False
            continue
        here = living.setdefault(change.node, [])
        match = _match(change, here)
        if match is None:
            arrived = at.time if change.added else seen.start
            match = _Foreign(change.uid, change.name, change.node or "", bare(change.resource), arrived)
            more.append(match)
            here.append(match)
        match.counted = change.added
        if not change.added:
            match.ended = at.time
            here.remove(match)
    _forget_unconfirmed(living, restart)
    return more


def _match(change: ForeignPodChange, here: list[_Foreign]) -> _Foreign | None:
    if change.uid:
        return next((pod for pod in here if pod.uid == change.uid), None)
    if change.name:
        return next((pod for pod in here if pod.name == change.name), None)
    alike = [pod for pod in here if pod.size == bare(change.resource) and not (change.added and pod.counted)]
    return min(alike, key=lambda pod: (pod.listed != change.added, pod.arrived), default=None)


def _forget_unconfirmed(living: dict[str | None, list[_Foreign]], restart: int) -> None:
    """Ends the pods that a restart did not find again: they went while the scheduler was down."""
    for pods in living.values():
        for pod in [pod for pod in pods if not (pod.counted or pod.listed) and pod.arrived < restart]:
            pod.ended = restart
            pods.remove(pod)


def _pod(pod: _Foreign, number: int, seen: Background, names: Names) -> PodSpec:
    name = names.give(pod.uid or pod.name or f"foreign-{number}", pod.name or f"default/foreign-{number}")
    ends = None if pod.ended is None else Trigger(seen.since_start(max(pod.ended, pod.arrived)))
    return PodSpec(name, pod.size, arrives=Trigger(seen.since_start(pod.arrived)), ends=ends, node=pod.node)
