"""What the scheduler believed, and the evidence for each belief. None means unknown.

The state holds the living. A pod is one record, shared by the shim's task, the core's ask or
allocation, and what Kubernetes said; the rules mostly compare those three.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from ykreplay.eventstore.model.configuration import Configuration, SettingFlaw
from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, QueueSettings, Usage
from ykreplay.eventstore.model.releases import Span
from ykreplay.eventstore.model.resources import Resource, add_to, total
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.eventstore.model.workloads import Workload
from ykreplay.fsm.tables import Core, Task

# A ledger counts its members of unknown size under this name, and is unknown while it has any.
UNSIZED = "?"

LOG_LAG = 50 * MILLISECOND  # a line is written a little before or after the change that it reports

Phase = Literal["pending", "replacing", "allocated"]
Ledger = Literal["allocated", "pending"]
_Record = TypeVar("_Record", bound=Struct)


def _often_changed(kind: type[_Record]) -> type[_Record]:
    """Lets Python set the fields directly: msgspec's own hook only serves the collector, which these do not use.

    It takes an eighth off the fold, or 35 ms for each 60,000 events.
    """
    assert not kind.__struct_config__.gc
    for hook in ("__setattr__", "__delattr__"):  # they share one slot, so both must be put back
        setattr(kind, hook, getattr(object, hook))
    return kind


class Mark(Struct, frozen=True, array_like=True, gc=False):
    """The event that is the evidence, and when the thing happened. For a dump these two differ."""

    seq: int
    time: int


NEVER = Mark(0, 0)
_IN_TIME = attrgetter("time", "seq")


class Stage(Struct, frozen=True, array_like=True, gc=False):
    reason: str
    at: Mark


@_often_changed
class Pod(Struct, array_like=True, gc=False):
    """One pod, as the shim, the core and Kubernetes each see it."""

    uid: str
    changed: Mark = NEVER
    application: str | None = None
    name: str | None = None
    resource: Resource | None = None
    placeholder: bool | None = None
    group: str | None = None
    priority: int | None = None
    lines: int = 0  # which of its usual lines the log has
    corrected_at: Mark | None = None  # a dump contradicted what was believed of it
    # The shim
    task: str | None = None
    task_at: Mark | None = None
    off_table: bool = False
    added_at: Mark | None = None
    first_added_at: Mark | None = None  # only if the shim has dropped the task and added it again
    gang_since: Mark | None = None
    gang_until: Mark | None = None
    bound_at: Mark | None = None
    ended_at: Mark | None = None  # the pod is gone or finished
    failed_at: Mark | None = None
    failure: str = ""
    bind_failed: bool = False
    dropped: bool = False
    # The core
    phase: Phase | None = None
    phase_at: Mark | None = None  # for a pod with no phase, when it lost its last one
    asked_at: Mark | None = None
    placed_at: Mark | None = None
    node: str | None = None
    allocation_id: str | None = None
    recovered_at: Mark | None = None
    on_node: str | None = None  # the node whose ledger has it
    on_node_at: Mark | None = None
    in_queue: str | None = None  # the queue whose allocated ledger has it
    partner: str | None = None  # the other pod of a replacement
    replacing_at: Mark | None = None
    confirmed_at: Mark | None = None
    termination: str | None = None
    release_asked_at: Mark | None = None
    deletion_failed_at: Mark | None = None  # the shim's last try to delete it, as the core had asked
    released: bool = False  # the core has proved that the allocation is over
    unseen_ask_removed: bool = False  # the core dropped an ask from before the log's beginning
    preemptor: str | None = None
    quota_preempted: bool = False
    preempted_at: Mark | None = None
    victim_at: Mark | None = None  # the shim is told to delete it as a victim, which every kind of preemption logs
    reserved: str | None = None
    reserved_at: Mark | None = None
    required_node: str | None = None
    refusal: str = ""  # why the core last could not place it
    refusal_cause: str = ""
    refused_at: Mark | None = None
    first_refused_at: Mark | None = None  # for that cause
    # Kubernetes
    info: PodInfo | None = None
    seen_at: Mark | None = None
    listed_at: Mark | None = None  # the last snapshot that has it, ended or not
    missing_at: Mark | None = None  # a snapshot that should have had it did not
    missing_by_list: bool = False  # and that was only a list, whose time is unknown
    only_in_kubectl: bool = False  # only kubectl's output tells of it
    age: int | None = None  # of the oldest of that, when it was printed

    @property
    def recovered(self) -> bool:
        return self.recovered_at is not None

    @property
    def gone(self) -> bool:
        return self.ended_at is not None or self.missing_at is not None

    @property
    def settled(self) -> bool:
        """Whether it is running and everyone agrees, or is gone from every ledger."""
        if self.phase == "allocated":
            alive = self.ended_at is None and self.missing_at is None and self.preempted_at is None
            return (
                alive
                and self.deletion_failed_at is None
                and self.on_node is not None
                and self.task in (Task.BOUND, None)
            )
        if self.phase is not None or self.on_node is not None or self.in_queue is not None:
            return False
        return self.ended_at is not None or (self.task is None and self.info is None)

    def later_than_added(self, mark: Mark) -> Mark:
        """That mark, or the pod's arrival if it came later."""
        return self.added_at if self.added_at and self.added_at.seq > mark.seq else mark

    @property
    def label(self) -> str:
        return self.name or self.uid[:8]

    @property
    def short(self) -> str:
        return self.label.rpartition("/")[2]


@_often_changed
class Application(Struct, omit_defaults=True, gc=False):
    id: str
    changed: Mark = NEVER
    pods: dict[str, None] = {}
    whole: bool = False  # all that it holds is known
    corrected_at: Mark | None = None
    queue: str | None = None
    user: str | None = None
    user_groups: list[str] = []
    charged_group: str | None = None
    # The core
    state: str | None = None
    state_at: Mark | None = None
    off_table: bool = False
    stages: list[Stage] = []  # those of its history that have not been handed out
    in_core: bool = False
    placed_at: Mark | None = None
    rejection: str = ""
    admitted: bool = False  # it has had a reservation or an allocation, and so counts against maxapplications
    held_by: dict[str, Mark] = {}
    backed_off_at: Mark | None = None
    timed_out_at: Mark | None = None
    too_small_at: Mark | None = None
    placeholder_lost_at: Mark | None = None  # someone else deleted one before the gang was complete
    vacated: str | None = None  # the node of the placeholder that an event record has just replaced
    # The shim
    shim_state: str | None = None
    shim_at: Mark | None = None
    shim_inferred: bool = False
    gang_at: Mark | None = None  # it began to hold real pods back
    gang_over_at: Mark | None = None
    failure: str = ""
    submitted_at: Mark | None = None
    recovering: bool = False  # its pods were there before the scheduler started
    placeholder_groups: dict[str, str | None] = {}  # by pod name, until the name is tied to a UID

    @property
    def alive(self) -> bool:
        return self.in_core and self.state not in Core.ended


class ForeignPod(Struct, array_like=True, gc=False):
    resource: Resource | None
    at: Mark


class LeftForeignPod(Struct, array_like=True, gc=False):
    """A foreign pod whose node was removed. From 1.7 the core keeps it, and so takes it for counted."""

    node: str
    resource: Resource | None
    removed_at: Mark


@_often_changed
class Node(Struct, omit_defaults=True, gc=False):
    name: str
    changed: Mark = NEVER
    in_core: bool = False
    whole: bool = False
    corrected_at: Mark | None = None
    capacity: Resource | None = None
    allocated: Resource = {}
    occupied: Resource = {}
    occupied_known: bool = False
    occupied_at: Mark | None = None
    schedulable: bool | None = None
    foreign: dict[str, ForeignPod] = {}  # by UID or name, where the log gives one
    uncounted: dict[str, list[Mark]] = {}  # foreign pods that were seen before the node
    uncharged: dict[str, list[Mark]] = {}  # foreign pods by UID: when the node left, and when it came back with each
    returned: list[Mark] = []  # up to 1.4, when it was removed and when it registered again, with nothing occupied
    # Up to 1.4 the shim gives the core a node as it recovers, but caches and follows that node only afterwards.
    is_unfollowed: bool = False
    followed_time: int = 0
    has_early_swap: bool = False  # a placeholder on it was swapped just as the shim began to follow it
    has_lost_uncordon: bool = False  # the shim heard of it before it had acted on the cordon
    reservations: dict[str, None] = {}
    roomier: int = 0  # when it last gained room
    set_time: int = 0  # when it was last added, resized, opened or closed
    info: NodeInfo | None = None
    cached: NodeInfo | None = None  # the shim's copy, where a list has since shown another

    @property
    def available(self) -> Resource | None:
        if self.capacity is None or not self.whole or not self.occupied_known:
            return None
        used = total(self.allocated, self.occupied)
        if UNSIZED in used:
            return None
        return {name: self.capacity.get(name, 0) - used.get(name, 0) for name in self.capacity.keys() | used.keys()}


class Overtaking(NamedTuple):
    """One application had a pod placed before recovery had counted a running pod of another."""

    early: str | None
    placed: Mark
    late: str | None
    counted: Mark


@_often_changed
class Queue(Struct, omit_defaults=True, gc=False):
    """One queue. Its ledgers leave out its children's, which `State.queue_total` adds."""

    path: str
    allocated: Resource = {}
    pending: Resource = {}
    settings: QueueSettings | None = None
    settings_at: Mark | None = None
    maximum: Resource | None = None
    configured_at: Mark | None = None  # the scheduler says that its configuration has it
    status: str = "Active"
    changed: int = 0
    has_repeated_victim: bool = False  # one of its pods was preempted while it was being preempted
    touched: int = 0  # the last event that may have changed its ledgers, or removed a child
    roomier: int = 0
    last_placed: str | None = None  # the pod that it last took by choice, and not by recovery
    overtaking: Overtaking | None = None
    stated: dict[str, Resource] = {}  # its totals by ledger, with its children's, as a fragment has them
    usages: list[tuple[Usage, Mark]] = []


class Remembered(Struct, array_like=True, gc=False):
    """What an earlier run said about a running pod. Recovery logs too little to do without it."""

    name: str | None
    resource: Resource | None
    node: str | None
    group: str | None
    user: str | None
    at: Mark | None


class Resize(Struct, array_like=True, gc=False):
    """A change of one node that the next change of the cluster's total belongs to."""

    node: str
    kind: Literal["add", "resize", "done"]
    time: int


class Silence(Struct, array_like=True, gc=False):
    """A stretch in which one logger wrote nothing. It may only have had nothing to say."""

    logger: str
    since: Mark
    after_reload: bool  # and not from where the log begins
    until: Mark | None = None  # the last reload in it; without one its level cannot have come back
    ended: bool = False  # it wrote again after `until`
    shown_by: Mark | None = None  # the proof that it had something to say, or a dump that has its level
    is_set: bool = False  # that proof is a dump's settings

    def overlaps(self, first: Mark, last: Mark) -> bool:
        over_by_then = self.ended and self.until is not None and self.until.time < first.time
        return self.since.seq <= last.seq and not over_by_then


@_often_changed
class Completeness(Struct, gc=False):
    """What one run's log lacks: lines that were lost, and loggers that were silent."""

    expected: int = 0  # lines that other evidence proves to have been written
    missing: int = 0
    stretches: list[tuple[int, int]] = []  # the first and last event of each that lacks some
    silent: dict[str, Silence] = {}  # the loggers that have not written since the last reload
    past_silences: list[Silence] = []

    @property
    def silences(self) -> list[Silence]:
        return [*self.past_silences, *self.silent.values()]

    def is_quiet(self, logger: str) -> bool:
        """Whether it is shown to be leaving lines out."""
        return logger in self.silent and self.silent[logger].shown_by is not None


class GivenConfiguration(Struct, array_like=True, gc=False):
    configuration: Configuration
    at: Mark


class GivenSettings(Struct, array_like=True, gc=False):
    flaws: list[SettingFlaw]
    chart: str | None
    at: Mark


class Given(Struct, omit_defaults=True, gc=False):
    """The configurations and manifests that were given as files. They outlast a restart."""

    configurations: list[GivenConfiguration] = []
    workloads: list[tuple[Workload, Mark]] = []
    dumped: GivenConfiguration | None = None  # kept only if there is a file to hold it against
    settings: list[GivenSettings] = []


@_often_changed
class State(Struct, gc=False):
    seq: int = 0
    time: int = 0  # the latest of any evidence
    clock: int = 0  # up to when the evidence would have shown a change
    log_time: int = 0
    log_lag: int = SECOND + LOG_LAG  # until a stamp shows that they are finer than whole seconds
    completeness: Completeness = field(default_factory=Completeness)
    next_tick: int = 0
    run: int = 0
    started_at: Mark | None = None
    down_at: Mark | None = None
    known_since: Mark = NEVER  # something may have been missed before this
    seen_since: int = 0  # the log has gone on without a break, and without a dump in its place, since this event
    whole: bool = False  # nothing was missed, or a dump has made up for it
    release: str | None = None
    release_basis: Literal["", "logged", "inferred", "given"] = ""
    releases: tuple[str, ...] = ()  # the known releases that it may behave as; empty for any
    recovering: bool = False
    shim_visible: bool = False
    shim_moves_logged: bool = False
    shim_calling_time: int = 0  # its one dispatcher last called the API server, and so kept other work waiting
    simulated: bool = False
    plugin_mode: bool | None = None
    optional_lines: int = 0  # those that this run was seen to write
    pods: dict[str, Pod] = {}
    applications: dict[str, Application] = {}
    nodes: dict[str, Node] = {}
    queues: dict[str, Queue] = {}
    # By ledger and path, the sum of a queue's descendants, so that only the first total needs a pass over the queues.
    # It is kept up from then on, is not saved, and may be emptied at any time.
    below: dict[Ledger, dict[str, Resource]] = {}
    allocation_ids: dict[str, str] = {}
    capacity: Resource | None = None
    capacity_doubted: bool = False  # some node was resized, and the log does not say which
    resizes: list[Resize] = []
    node_removed_time: int = 0
    last_charged: str | None = None
    left_foreign: dict[str, LeftForeignPod] = {}  # by UID
    left_nodes: dict[str, Mark] = {}  # up to 1.4, when each of the latest was removed
    last_adopter: str = ""  # the node that last adopted a pod which was waiting for it
    reloaded_time: int = 0  # when the shim last read its settings
    configured_at: Mark | None = None
    remembered: dict[str, Remembered] = {}
    given: Given = field(default_factory=Given)
    dump_at: Mark | None = None
    unlogged_dump: Mark | None = None  # the log had ended before it, unless it goes on and so lacks a line
    snapshot_seq: int = -1  # the last event of the latest dump and its companions
    # Housekeeping, which is state so that a snapshot resumes exactly.
    touched_pods: dict[str, None] = {}
    touched_applications: dict[str, None] = {}
    finished: dict[str, int] = {}
    lingering: dict[str, None] = {}
    finished_applications: dict[str, int] = {}
    failed_applications: dict[str, None] = {}

    @property
    def is_watched(self) -> bool:
        """Whether there is a log, event records or a whole dump, and not only pastes and single REST answers."""
        return bool(self.log_time or self.whole or self.next_tick)

    def may_be(self, span: Span) -> bool:
        return span.holds(self.releases) is not False

    def must_be(self, span: Span) -> bool:
        return span.holds(self.releases) is True

    def moved_near(self, snapshot: int, changed: int) -> bool:
        """Whether a change that was logged at that time may or may not be in a snapshot."""
        return changed >= snapshot - self.log_lag

    def application_of(self, pod: Pod) -> Application | None:
        return self.applications.get(pod.application or "")

    def queue_of(self, pod: Pod) -> str | None:
        application = self.application_of(pod)
        return pod.in_queue or (application.queue if application else None)

    def pods_called(self, name: str | None) -> Iterator[Pod]:
        """The newest first. This looks at every pod, so it is for the rare lines that give only a name."""
        return (pod for pod in reversed(self.pods.values()) if name and pod.name == name)

    def pods_of(self, application: Application) -> Iterator[Pod]:
        return map(self.pods.__getitem__, application.pods)

    def subtree(self, path: str) -> list[Queue]:
        return [queue for queue in self.queues.values() if within(queue.path, path)]

    def queue_total(self, path: str, ledger: Ledger = "allocated") -> Resource | None:
        if not self.is_watched and path in self.queues and ledger in self.queues[path].stated:
            return self.queues[path].stated[ledger]
        if ledger not in self.below:
            self.below[ledger] = {}
            for queue in self.queues.values():
                self.add_above(queue.path, ledger, getattr(queue, ledger))
        found = total(getattr(self.queues.get(path), ledger, None), self.below[ledger].get(path))
        return found if self.whole and UNSIZED not in found else None

    def add_above(self, path: str, ledger: Ledger, amount: Resource, sign: int = 1) -> None:
        """Keeps `below` up to date. Call it with every change of a queue's own ledger, or empty `below`."""
        if amount and (below := self.below.get(ledger)) is not None:
            for ancestor in lineage(path)[1:]:
                add_to(below.setdefault(ancestor, {}), amount, sign)

    def limit_of(self, path: str) -> Resource | None:
        if path == "root":
            return self.capacity
        return self.queues[path].maximum if path in self.queues else None


def latest(*marks: Mark | None) -> Mark:
    return max(filter(None, marks), key=_IN_TIME, default=NEVER)


def within(path: str | None, ancestor: str) -> bool:
    return path is not None and (path == ancestor or path.startswith(ancestor + "."))


def lineage(path: str) -> list[str]:
    """The queue, then its ancestors up to root."""
    parts = path.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
