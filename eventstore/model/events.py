"""The facts that an incident is made of, the same for every release and source.

A class's name is its stored `kind`, and its fields are stored by name: add to them, never rename.
The first line of each docstring is published in docs/events.md.
"""

from typing import Literal

from msgspec import Struct, field

from ykreplay.eventstore.model.configuration import Configuration, SettingFlaw
from ykreplay.eventstore.model.observations import (
    Cause,
    DumpedApplication,
    DumpedNode,
    DumpedQueue,
    HealthFailure,
    NodeInfo,
    PartitionSettings,
    PodInfo,
    StackGroup,
    Usage,
)
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.workloads import Workload


class Event(Struct, tag_field="kind", tag=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    time: int = 0
    line: int = 0
    # The five names have columns of their own and are indexed.
    pod: str | None = None  # a UID or, where the line gives nothing else, an allocation id
    application: str | None = None
    node: str | None = None
    alias: str | None = None  # another name of the pod: `namespace/name`, or its allocation id
    peer: str | None = None  # the other pod involved
    origin: Literal["log", "record", "snapshot"] = "log"
    partial: bool = False  # read from a damaged record
    # Set when the event is read back.
    seq: int = 0
    source: int = 0

    @property
    def kind(self) -> str:
        return type(self).__name__


# The process and the evidence


class ProcessStarted(Event):
    """A new run begins, with nothing remembered."""

    release: str | None = None
    given: bool = False
    inferred: bool = False  # from a line soon after the banner, which another file may have
    plugin_mode: bool | None = None  # as the build says; a custom one can be wrong
    simulated: bool = False  # the events are our model's, not a scheduler's


class ProcessStopped(Event):
    """The process was told to shut down."""


class ProcessCrashed(Event):
    """A panic or fatal error, with the functions on its stack, innermost first."""

    message: str = ""
    frames: list[str] = []
    release: str | None = None


class ReleaseIdentified(Event):
    """The release, as given by the user or inferred from the log's wording."""

    since: str = ""
    until: str = ""
    given: bool = False


class RecoveryStarted(Event):
    """The shim begins to load what Kubernetes already holds."""


class RecoveryFinished(Event):
    """The shim has loaded its state; from 1.5 the core hears of it only afterwards."""


class SettingsReloaded(Event):
    """The shim reads its ConfigMaps again, which may change the level of any logger."""


class Gap(Event):
    """Evidence may be missing before this point, or certainly is."""

    certain: bool = False


class Heartbeat(Event):
    """The log goes on to this time with nothing else to report."""


class ClockStepped(Event):
    """The silence before this point is a forward step of the clock, as a timer or the pace of the work shows."""

    by: int = 0
    basis: Literal["timer", "pace"] = "timer"


class LogPaused(Event):
    """The log has no line for `length`, and then goes on in mid-step: a stall, or a step of the clock."""

    length: int = 0


class Notice(Event):
    """Any other WARN or worse, or INFO that keeps repeating. A flood is one event for each minute, with its count."""

    level: str = "WARN"
    message: str = ""
    fields: str = ""
    meaning: Literal[
        "", "negative-total", "deadlock", "reserved-again", "refusal", "flood", "foreign-uncharged", "node-followed",
        "deletion-failed", "node-missing",
    ] = ""  # fmt: skip
    count: int = 1
    until: int = 0


# Queues


class ConfigurationReloaded(Event):
    """The core applied a new queue configuration."""


class QueueEvent(Event):
    queue: str = ""


class QueueAdded(QueueEvent):
    """A queue was configured or created by a placement rule."""

    dynamic: bool = False


class QueueRemoved(QueueEvent):
    """A queue was deleted."""


class QueueMoved(QueueEvent):
    """A queue or partition became Active, Draining or Stopped."""

    to_state: str = ""


class QueueLimited(QueueEvent):
    """A queue's maximum was set."""

    maximum: Resource | None = None


# Nodes


class NodeAdded(Event):
    """The core adds a node. A log gives its capacity in the next ClusterResized."""

    capacity: Resource | None = None


class NodeRemoved(Event):
    """The core removes a node."""


class NodeResized(Event):
    """A node's capacity changed. With none given, the next ClusterResized has the difference."""

    capacity: Resource | None = None


class NodeSchedulable(Event):
    """A node was enabled or cordoned."""

    schedulable: bool = True


class UncordonSeen(Event):
    """Up to 1.4, the shim hears that a node is no longer cordoned."""


class ClusterResized(Event):
    """The sum of the node capacities changed."""

    previous: Resource | None = None
    capacity: Resource | None = None


class NodeCharged(Event):
    """A node's ledger took a pod, which the queue may still refuse."""

    resource: Resource | None = None


class NodeCredited(Event):
    """A node's ledger gave up a pod."""

    resource: Resource | None = None


# Pods of other schedulers


class ForeignPodAdded(Event):
    """A foreign pod was added to a node's occupied total."""

    resource: Resource | None = None


class ForeignPodRemoved(Event):
    """A foreign pod was subtracted from a node's occupied total."""

    resource: Resource | None = None


class ForeignPodResized(Event):
    """A foreign pod's size changed by `delta`."""

    delta: Resource | None = None


class ForeignPodSkipped(Event):
    """A foreign pod was not counted, because its node was unknown."""


class OrphanAdopted(Event):
    """The node of a pod that was seen too early has appeared."""


class OccupiedReported(Event):
    """A node's occupied total, as the scheduler has it."""

    occupied: Resource | None = None


# Applications


class ApplicationAdded(Event):
    """The shim creates an application."""


class ApplicationSubmitted(Event):
    """The shim sends an application to the core."""

    queue: str | None = None


class ApplicationPlaced(Event):
    """The core accepts an application into a queue."""

    queue: str | None = None


class ApplicationRejected(Event):
    """The core refuses an application."""

    reason: str = ""


class ApplicationHeld(Event):
    """A limit on running applications holds one back, or no longer does."""

    held: bool = True
    by: str = "queue"


class GroupCharged(Event):
    """The one group whose limits an application counts against, which may be `*`."""

    user_group: str = ""
    user: str | None = None


class ApplicationLeftQueue(Event):
    """The core takes an application out of its queue, and credits the queue with what it held."""


class ApplicationRemoved(Event):
    """The core drops an application and frees its nodes, at the shim's request."""


class Transition(Event):
    from_state: str | None = None
    to_state: str = ""
    trigger: str | None = None


class ApplicationMoved(Transition):
    """The core's application changed state."""


class ShimApplicationMoved(Transition):
    """The shim's application changed state. At INFO only the trigger is known, by inference."""

    inferred: bool = False
    reason: str = ""


# The shim's view of a pod


class PodAdded(Event):
    """The shim creates a task for a pod."""

    state: str = "New"


class PodEnded(Event):
    """Kubernetes reports a pod Succeeded, Failed or Deleted."""

    phase: str = "Deleted"


class PodFailed(Event):
    """The shim marks a pod Failed, because its application failed."""


class TaskMoved(Transition):
    """A task changed state."""


class TaskFailed(Event):
    """Why a task is about to fail."""

    reason: str = ""


class TaskRemoved(Event):
    """The shim forgets a task."""


class BindStarted(Event):
    """The shim asks Kubernetes to bind a pod to its node."""


class BindFailed(Event):
    """Kubernetes refused a binding. Unless that is `final`, the shim may try again."""

    reason: str = ""
    final: bool = True


class AllocationRolledBack(Event):
    """The shim gives back an allocation that it could not bind: the task is Scheduling, and the ask pending again."""


class PlaceholderCreated(Event):
    """The shim created a placeholder pod for a task group."""

    group: str | None = None


class PlaceholderBound(Event):
    """A placeholder pod is on its node."""

    group: str | None = None


# The core's view of a pod


class AskAdded(Event):
    """The core has a request for a pod."""

    resource: Resource | None = None
    placeholder: bool | None = None
    user: str | None = None


class AskRemoved(Event):
    """The core drops an ask or, with no pod, all of an application's."""


class AskRejected(Event):
    """The core refuses an ask or a recovered allocation."""

    reason: str = ""


class AskWaiting(Event):
    """The core tried an ask and could not place it or, with no pod, backs off from a whole application."""

    cause: Cause = "unclassified"
    reason: str = ""
    asked: int = 0
    count: int = 1
    until: int = 0
    clears: Literal["queue", "user"] | None = None  # the cause that `cleared` takes back


class PodResized(Event):
    """An ask or allocation changed size in place."""

    resource: Resource | None = None


class Allocated(Event):
    """The core places an ask on a node."""

    resource: Resource | None = None
    placeholder: bool | None = None


class RunningPodFound(Event):
    """Recovery found a pod on a node, and says how large it is."""

    resource: Resource | None = None


class AllocationRecovered(Event):
    """The core takes on a pod that is already on a node."""

    placeholder: bool | None = None


class ReleaseRequested(Event):
    """The core wants a pod gone, and the shim deletes it. No ledger moves yet."""

    termination: str = ""


class ReleaseReceived(Event):
    """The core takes an allocation, if it has one, from its application."""

    termination: str = ""


class AllocationReleased(Event):
    """An allocation is gone from its node and its queue."""

    termination: str | None = None


class ReplacementStarted(Event):
    """A real ask is paired with its placeholder, the `peer`."""


class ReplacementConfirmed(Event):
    """The shim confirms that a placeholder is gone; the swap follows."""


class PlaceholderReplaced(Event):
    """A placeholder is swapped for its real pod, which runs on `node`."""


class ReplacementReversed(Event):
    """A node was removed under a replacement, and the real ask is pending again."""


class PlaceholderTooSmall(Event):
    """A placeholder is given up, because the real pod is larger."""


class PlaceholdersTimedOut(Event):
    """A gang's timer ran out: with a `style` before the gang was complete, else on its unused placeholders."""

    style: str | None = None


class Reserved(Event):
    """A node is held for an ask that does not fit yet."""


class Unreserved(Event):
    """A reservation ended."""


class Preempted(Event):
    """A pod is chosen as a victim, for the `peer` or for a lowered `quota`. It keeps its resources until released."""

    quota: bool = False


# Snapshots


_BOOK_FIELDS = frozenset(
    {"applications", "applicationID", "applicationState", "queueName", "usedResource", "pendingResource", "requests"}
    | {"allocations", "allocationKey", "resource", "placeholder", "placeholderUsed", "placeholderData", "taskGroupName"}
    | {"count", "replaced", "timedout", "nodes", "nodesInfo", "nodeID", "nodeId", "capacity", "allocated", "occupied"}
    | {"available", "foreignAllocations", "queues", "queuename", "children", "allocatedResource", "preemptingResource"}
    | {"runningApps", "allocatingAcceptedApps", "pods", "uid", "nodeName", "containers", "resources", "schedulerName"}
)


class DumpRequested(Event):
    """The core has read its part of a state dump."""


class DumpTaken(Event):
    """A state dump, or part of one: a section that is null was not in the evidence."""

    release: str | None = None
    started: int = 0
    applications: list[DumpedApplication] | None = None
    nodes: list[DumpedNode] | None = None
    queues: list[DumpedQueue] | None = None
    cached_pods: list[PodInfo] | None = None
    cached_nodes: list[NodeInfo] | None = None
    partition: PartitionSettings | None = None
    configuration: Configuration | None = None
    plugin_mode: bool | None = None
    quiet_loggers: list[str] = []  # those that its settings keep from writing at INFO
    unregistered: bool = False  # taken before the shim had registered with the core
    further_partition: str | None = None  # its name, for any but the one that has the cluster's nodes
    unread: list[str] = []  # YuniKorn's names of the fields that were odd, and so were left out

    @property
    def books_unread(self) -> bool:
        """Whether an odd field may have cost an entry or an amount, so that a sum or an absence proves nothing."""
        return not _BOOK_FIELDS.isdisjoint(self.unread)


class PodsListed(Event):
    """Pods, as Kubernetes has them."""

    pods: list[PodInfo] = []


class NodesListed(Event):
    """Nodes, as Kubernetes has them."""

    nodes: list[NodeInfo] = []


class HealthChecked(Event):
    """A result of YuniKorn's own health check."""

    failures: list[HealthFailure] = []
    count: int = 1
    until: int = 0


class StacksDumped(Event):
    """All goroutines, grouped by where they wait."""

    groups: list[StackGroup] = []


class SummaryGiven(Event):
    """A REST answer that holds no pod, node or queue, told in a sentence."""

    about: str = ""  # partitions, clusters, utilization, history, placement, metrics, queue, pending, validation, error
    message: str = ""


class UsageListed(Event):
    """What users or groups hold in each queue, and their limits there."""

    usages: list[Usage] = []


# What kubectl prints. Where it gives only an age, there is no time.

# In the order in which they can happen to one pod.
Happening = Literal[
    "other-scheduler", "held", "gang-reserving", "gang-timeout", "gang-given-up", "gang-complete", "queued",
    "over-quota", "no-node", "refused", "cleared", "assigned", "bind-failed", "bound", "on-node", "", "preempted",
    "application-failed", "failed", "completed",
]  # fmt: skip


class KubernetesEvent(Event):
    """An event that Kubernetes keeps about a pod, a node or another object."""

    meaning: Happening = ""
    cause: Cause | None = None  # of a refusal, or the one that is cleared
    reason: str = ""
    message: str = ""
    warning: bool = False
    reporter: str = ""
    owner: str = ""  # `kind/name`, if it is about neither a pod nor a node
    queue: str | None = None
    count: int = 1
    age: int | None = None  # when kubectl printed it
    first_age: int | None = None


class PodDescribed(Event):
    """A pod, as `kubectl describe` or a row of `kubectl get pods` has it."""

    phase: str = ""
    reason: str = ""
    resource: Resource | None = None
    queue: str | None = None  # the one that it asks for
    user: str | None = None
    group: str | None = None
    placeholder: bool = False
    age: int | None = None


# Files that people wrote, which have no time


class ConfigurationGiven(Event):
    """A queue configuration. Nothing in it says when it was in force."""

    configuration: Configuration = field(default_factory=Configuration)
    release: str | None = None  # given by the user


class SettingsGiven(Event):
    """Helm values or a ConfigMap of YuniKorn's, apart from the queues in them."""

    flaws: list[SettingFlaw] = []
    release: str | None = None  # given by the user
    chart: str | None = None  # the release that the file itself names


class WorkloadsGiven(Event):
    """Manifests of workloads, which may never have run."""

    workloads: list[Workload] = []
    release: str | None = None  # given by the user


def _concrete(base: type[Event]) -> list[type[Event]]:
    return [kind for child in base.__subclasses__() for kind in (_concrete(child) or [child])]


KINDS: dict[str, type[Event]] = {kind.__name__: kind for kind in _concrete(Event)}

# Events that stand for a run of equal lines.
Flood = Notice | AskWaiting | HealthChecked
