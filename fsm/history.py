"""What became of each pod, application and node, as intervals with a reason.

The fold hands out a history in parts, as things leave its state, so that the state holds only the living.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.model.observations import PartitionSettings, QueueSettings
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.state import UNSIZED, Application, Mark, Node, Pod, Stage, State
from ykreplay.fsm.tables import Core, Task

Ending = Literal["finished", "withdrawn", "failed", "preempted", "replaced", "timed-out", "node-removed", "restart"]

_TERMINATIONS: dict[str | None, Ending] = {
    "PREEMPTED_BY_SCHEDULER": "preempted",
    "PLACEHOLDER_REPLACED": "replaced",
    "TIMEOUT": "timed-out",
    "NODE_REMOVED": "node-removed",
}


class Interval(NamedTuple):
    reason: str
    since: Mark
    until: Mark | None  # None while it lasts


def _intervals(stages: list[Stage], end: Mark | None) -> list[Interval]:
    ends = [*(stage.at for stage in stages[1:]), end]
    return [Interval(stage.reason, stage.at, until) for stage, until in zip(stages, ends, strict=False)]


class History(Struct, array_like=True, gc=False):
    """A part of the history of one thing. Its stored form follows from the fields of its class."""


class PodHistory(History):
    """The steps of a pod's life. A mark's time is 0 where only a snapshot shows that the step was taken."""

    uid: str
    run: int
    name: str | None = None
    application: str | None = None
    queue: str | None = None
    user: str | None = None
    placeholder: bool | None = None
    group: str | None = None
    priority: int | None = None
    resource: Resource | None = None
    node: str | None = None
    added: Mark | None = None
    gang_since: Mark | None = None  # the shim holds it back for its gang
    gang_until: Mark | None = None
    asked: Mark | None = None
    replacing: Mark | None = None
    placed: Mark | None = None
    bound: Mark | None = None
    ended: Mark | None = None  # the pod is gone, or the scheduler has given up on it
    released: Mark | None = None  # the core holds neither ask nor allocation any more
    ending: Ending | None = None
    preemptor: str | None = None
    evicted: Mark | None = None  # the core asked the shim to delete it
    preempted: Mark | None = None  # it was first chosen as a victim
    steps_across_runs: list[Stage] = []  # only for a pod whose wait a restart interrupted; see `steps`
    attributes: dict[str, str] = {}  # not in its parts: they are handed out by themselves, and added to the whole

    @property
    def namespace(self) -> str | None:
        return (self.name or "").rpartition("/")[0] or None

    @property
    def wait(self) -> int | None:
        """The time from its arrival until it started."""
        first, last = self.added or self.asked, self.started
        if first is None or last is None or not first.time or not last.time or self.found_running:
            return None
        return max(0, last.time - first.time)

    @property
    def arrived(self) -> Mark | None:
        """The first sight of it. Event records do not see it arrive, so its ask stands in."""
        return self.added or self.asked or self.placed

    @property
    def found_running(self) -> bool:
        """Whether it was placed before the evidence saw it, so that its wait is unknown."""
        return self.placed is not None and not self.placed.time and not (self.asked or self.replacing)

    @property
    def started(self) -> Mark | None:
        """When it began to run. Event records do not see the binding, so its placing stands in."""
        if self.found_running:
            return self.arrived
        if self.added or self.ending == "failed":
            return self.bound
        return self.bound or self.placed

    @property
    def left(self) -> Mark | None:
        """The end of its life: its own or, where that is not seen, the end of its time in the core."""
        return self.ended or self.released

    def steps(self) -> list[Stage]:
        """What it did from each step on, over all runs.

        That is shim, gang, pending, replacing, binding and running; abandoned, where the scheduler gave up a pod that
        still waited; and restart, from the end of one run until the next has the pod.
        """
        if self.steps_across_runs:
            return self.steps_across_runs
        if self.found_running and self.arrived:
            return [Stage("running", self.arrived)]
        was_let_go = self.ended and self.released and self.released.seq < self.ended.seq and not self.started
        marks = (
            ("shim", self.added),
            ("gang", self.gang_since),
            ("shim", self.gang_until),
            ("pending", self.asked),
            ("replacing", self.replacing),
            ("binding", None if self.placed == self.started else self.placed),
            ("abandoned", self.released if was_let_go else None),
            ("running", self.started),
        )
        return [Stage(reason, at) for reason, at in marks if at]

    def intervals(self) -> list[Interval]:
        """Its steps up to its end, and then `gone` for as long as the core still has it."""
        stages = [step for step in self.steps() if not (self.ended and step.at.seq > self.ended.seq)]
        if self.ended and (self.asked or self.placed) and not (self.released and self.released.seq <= self.ended.seq):
            return _intervals([*stages, Stage("gone", self.ended)], self.released)
        return _intervals(stages, self.left)


class ApplicationHistory(History):
    """One life of an application, as the core saw it."""

    id: str
    run: int
    queue: str | None
    user: str | None
    stages: list[Stage]  # the core's states
    timed_out: Mark | None  # its gang's timer ran out
    ended: Mark | None
    ending: str | None  # its last state, Removed, or restart
    user_groups: tuple[str, ...] = ()
    charged_group: str | None = None

    @property
    def running(self) -> Mark | None:
        return next((stage.at for stage in self.stages if stage.reason in Core.running), None)

    @property
    def stopped_running(self) -> Mark | None:
        running = [index for index, stage in enumerate(self.stages) if stage.reason in Core.running]
        if running and running[-1] + 1 < len(self.stages):
            return self.stages[running[-1] + 1].at
        return self.ended

    @property
    def gave_up(self) -> Mark | None:
        """When its gang timed out before it was whole. The timer also runs out on unused placeholders."""
        incomplete = self.timed_out and any(stage.reason in Core.gang_given_up for stage in self.stages)
        return self.timed_out if incomplete else None

    def intervals(self) -> list[Interval]:
        return _intervals([stage for stage in self.stages if stage.reason not in Core.ended], self.ended)


class NodeStage(Struct, array_like=True, gc=False):
    reason: Literal["open", "closed", "removed", "restart"]
    at: Mark
    capacity: Resource | None
    occupied: Resource | None


class NodeHistory(History):
    name: str
    run: int
    stages: list[NodeStage]

    def intervals(self) -> list[Interval]:
        every = _intervals([Stage(stage.reason, stage.at) for stage in self.stages], None)
        return [interval for interval in every if interval.reason in ("open", "closed")]


class ReservationHistory(History):
    node: str
    since: int  # a time
    until: int | None


class SettingsHistory(History):
    """A change in what is known of the settings: a dump shows all, a record one maximum, and the others void them."""

    reason: Literal["dump", "record", "reload", "restart"]
    at: Mark
    queues: dict[str, QueueSettings] = {}
    partition: PartitionSettings | None = None


def of_pod(state: State, pod: Pod, restart: Mark | None = None) -> PodHistory | None:
    """The pod's life in this run, which `restart` ends. None if it had none, as a foreign pod has not."""
    if not (pod.added_at or pod.asked_at or pod.placed_at or pod.task_at or pod.replacing_at):
        return None
    application = state.application_of(pod)
    ended = pod.failed_at or pod.ended_at or pod.missing_at
    released = restart if pod.phase else pod.phase_at
    if ended or (released and not pod.phase):
        ending: Ending | None = _ending(pod)
    elif restart:
        ending, released = "restart", restart
    else:
        ending = None
    return PodHistory(
        uid=pod.uid,
        run=state.run,
        name=pod.name,
        application=pod.application,
        queue=application.queue if application else None,
        user=application.user if application else None,
        placeholder=pod.placeholder,
        group=pod.group,
        priority=pod.priority,
        resource=pod.resource,
        node=pod.node,
        added=pod.first_added_at or pod.added_at,
        gang_since=pod.gang_since or _held_for_gang(pod, application),
        gang_until=pod.gang_until,
        asked=pod.asked_at,
        replacing=None if pod.placeholder else pod.replacing_at,
        placed=pod.placed_at,
        bound=pod.bound_at,
        ended=ended,
        released=released,
        ending=ending,
        preemptor=pod.preemptor,
        evicted=pod.release_asked_at,
        preempted=_chosen_as_victim(pod, released if ending == "preempted" else None),
    )


def _chosen_as_victim(pod: Pod, released_as_one: Mark | None) -> Mark | None:
    signs = (pod.preempted_at, pod.victim_at, released_as_one)
    return min(filter(None, signs), key=lambda mark: mark.seq) if any(signs) else None


def _ending(pod: Pod) -> Ending:
    if pod.termination in _TERMINATIONS:
        return _TERMINATIONS[pod.termination]
    if pod.preempted_at or pod.victim_at:
        return "preempted"
    if pod.failed_at:
        return "failed"
    return "finished" if pod.placed_at else "withdrawn"


def _held_for_gang(pod: Pod, application: Application | None) -> Mark | None:
    """Since when the shim has been holding the pod back, if it still is."""
    if application and application.gang_at and pod.task == Task.NEW and not pod.placeholder:
        return pod.later_than_added(application.gang_at)
    return None


def of_application(state: State, application: Application, restart: Mark | None = None) -> ApplicationHistory | None:
    if not application.stages:
        return None
    if application.alive:
        ended, ending = restart, "restart" if restart else None
    elif application.state in Core.ended:
        ended, ending = application.state_at, application.state
    else:
        ended, ending = application.changed, "Removed"
    return ApplicationHistory(
        id=application.id,
        run=state.run,
        queue=application.queue,
        user=application.user,
        stages=list(application.stages),
        timed_out=application.timed_out_at,
        ended=ended,
        ending=ending,
        user_groups=tuple(application.user_groups),
        charged_group=application.charged_group,
    )


def of_node(state: State, node: Node, at: Mark, end: Literal["removed", "restart"] | None = None) -> NodeHistory:
    """The node's present stage alone. Nodes live long and change often, so the state keeps none of their past."""
    occupied = dict(node.occupied) if node.occupied_known and UNSIZED not in node.occupied else None
    stage = NodeStage(end or ("closed" if node.schedulable is False else "open"), at, node.capacity, occupied)
    return NodeHistory(node.name, state.run, [stage])


def of_reservation(pod: Pod, end: Mark | None) -> ReservationHistory | None:
    if pod.reserved is None or pod.reserved_at is None:
        return None
    return ReservationHistory(pod.reserved, pod.reserved_at.time, end.time if end else None)


def living(state: State, restart: Mark | None = None) -> Iterator[History]:
    """The parts that the fold has not yet handed out."""
    yield from filter(None, (of_pod(state, pod, restart) for pod in state.pods.values()))
    yield from filter(None, (of_application(state, found, restart) for found in state.applications.values()))
    holders = (state.pods[uid] for node in state.nodes.values() for uid in node.reservations)
    yield from filter(None, (of_reservation(pod, restart) for pod in holders))
    if restart:
        yield from (of_node(state, node, restart, "restart") for node in state.nodes.values() if node.in_core)
        if state.run:
            yield SettingsHistory("restart", restart)


def joined_pods(parts: Iterable[PodHistory]) -> list[PodHistory]:
    """One history for each UID, from its parts in the order in which they were handed out."""
    pods: dict[str, PodHistory] = {}
    for part in parts:
        pods[part.uid] = _continued(pods[part.uid], part) if part.uid in pods else part
    return list(pods.values())


def _continued(earlier: PodHistory, later: PodHistory) -> PodHistory:
    """Joins two parts of a pod's life. A step counts when it was first taken, and the end is the last run's."""
    is_next_run = later.run > earlier.run
    is_taken_up = is_next_run and bool(later.asked or later.placed or not later.ended)
    steps = earlier.steps_across_runs
    if is_next_run and not earlier.started and (is_taken_up or earlier.ending == "restart"):
        steps = [*earlier.steps(), *_interruption(earlier), *later.steps()]
        if later.placeholder:  # which the earlier run may have ended too soon to show
            steps = [step for step in steps if step.reason != "gang"]
        if earlier.ending != "restart" or later.asked:
            # Any allocation was given back, so it held nothing until the next run placed it.
            earlier = replace(earlier, placed=None, node=None, ended=None, ending="restart")
    known = {name: value for name in earlier.__struct_fields__ if (value := getattr(earlier, name)) is not None}
    if earlier.placed:
        before_placing = ("added", "gang_since", "gang_until", "asked", "replacing")
        known |= {name: getattr(earlier, name) for name in before_placing}
        known["bound"] = earlier.bound or later.bound
    whole = replace(later, **known | {"steps_across_runs": steps})
    if earlier.ending == "restart":
        whole.ended, whole.ending = later.ended, later.ending
        if later.ending == "withdrawn" and whole.placed:  # the next run saw only its end
            whole.ending = "preempted" if whole.preempted else "finished"
    if is_next_run and (later.placed or not earlier.placed):
        whole.released, whole.node = later.released, later.node or earlier.node
    return whole


def _interruption(earlier: PodHistory) -> list[Stage]:
    """What a waiting pod did from the end of that part of its life until the next run had it."""
    if earlier.left is None:
        return []
    return [Stage("restart" if earlier.ending == "restart" else "abandoned", earlier.left)]


def joined_applications(parts: Iterable[ApplicationHistory]) -> list[ApplicationHistory]:
    """One history for each life, as an id can be used again once its holder has ended."""
    lives: list[ApplicationHistory] = []
    latest: dict[str, int] = {}
    for part in parts:
        earlier = lives[latest[part.id]] if part.id in latest else None
        if earlier and earlier.ending in (None, "restart"):
            known = {name: getattr(part, name) or getattr(earlier, name) for name in ("queue", "user", "timed_out")}
            lives[latest[part.id]] = replace(part, run=earlier.run, stages=earlier.stages + part.stages, **known)
        else:
            latest[part.id] = len(lives)
            lives.append(part)
    return lives


def joined_nodes(parts: Iterable[NodeHistory]) -> list[NodeHistory]:
    """One history for each name, without the stages that changed nothing."""
    nodes: dict[str, NodeHistory] = {}
    for part in parts:
        nodes.setdefault(part.name, NodeHistory(part.name, part.run, [])).stages += part.stages
    for node in nodes.values():
        node.stages[1:] = [new for old, new in pairwise(node.stages) if replace(new, at=old.at) != old]
    return list(nodes.values())
