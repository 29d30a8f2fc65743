"""What a state dump, a Kubernetes list, a health result or a goroutine dump shows, in one spelling."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Struct

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import SECOND

# Why an ask was not placed. `user` is a user's or a group's quota; `cleared` takes back `queue` or `user`.
Cause = Literal["unclassified", "queue", "user", "predicate", "no-victims", "pod-unknown", "back-off", "cleared", "age"]

# The type of a field that describes a pod, and is only passed on to the answers. See attributes.py.
Attribute = Annotated[str | None, "attribute"]


class Observation(Struct, omit_defaults=True, gc=False):
    pass


class Requirement(Observation):
    """One node selector expression. The key `metadata.name` stands for the node's name."""

    key: str
    operator: str
    values: list[str] = []


class Taint(Observation):
    """A taint or, with an operator, a toleration."""

    key: str = ""
    value: str = ""
    effect: str = ""
    operator: str = ""


class TaskGroup(Observation):
    """The members of a gang that are alike. `resource` is one placeholder's size."""

    group: str
    members: int = 0
    resource: Resource = {}
    selector: dict[str, str] = {}
    tolerations: list[Taint] = []
    node_terms: list[list[Requirement]] = []


class Gang(Observation):
    """A gang, as a pod's annotations define it."""

    task_groups: list[TaskGroup] = []
    style: str = "Soft"
    timeout: int | None = None  # None leaves it to the scheduler


class ReleaseSize(Observation):
    """The size that some releases give a pod."""

    since: str
    until: str
    resource: Resource = {}


class PodInfo(Observation):
    """A pod, from Kubernetes or from the shim's cache."""

    uid: str
    name: str
    ours: bool = False  # YuniKorn schedules it; see `is_ours`
    application: str | None = None
    node: str | None = None
    phase: str = ""
    resource: Resource = {}
    created: int = 0
    changed: int = 0  # the newest time inside the object
    deleted: int = 0  # when deletion was asked for, not its deadline
    placeholder: bool = False
    group: str | None = None
    gated: bool = False
    attempted: bool = False  # the shim has already picked or reported on it
    claims: bool | None = None  # has volume claims; a dump's cache does not say
    node_terms: list[list[Requirement]] = []  # any one term must hold
    selector: dict[str, str] = {}
    tolerations: list[Taint] = []
    pod_rules: bool = False  # pod affinity, spread or host ports, which we do not evaluate
    # Whole, from Kubernetes itself. If not, tolerations, spread, ports, volumes, gates, deletion, init
    # containers and overhead are unknown.
    complete: bool = False
    unclaimed: bool = False  # names YuniKorn, but has no application id or asks to be ignored
    other_sizes: list[ReleaseSize] = []  # where the release is not known, and some would not compute `resource`
    priority: int | None = None
    preemption_policy: str | None = None  # PreemptLowerPriority or Never
    gang: Gang | None = None
    user: str | None = None
    user_groups: list[str] = []
    queue: str | None = None  # the one that it asks for
    controller: str | None = None  # the kind of object that owns it, such as DaemonSet
    cause: Literal["", "queue", "no-node"] = ""  # why it is not scheduled, by its condition
    containers: int = 1
    init_containers: int = 0
    failure: str = ""  # the reason and the message with which the shim has failed it

    def is_ours(self, possible: Sequence[str], plugin_mode: bool | None) -> bool | None:
        """A pod list does not say what scheduler ran. None if that decides, and is unknown."""
        if not (self.ours and self.unclaimed and self.complete):
            return self.ours
        generated = releases.GENERATED_APPLICATION_IDS.holds(possible)
        if plugin_mode or generated is False:
            return False
        return generated if plugin_mode is False or releases.PLUGIN_MODE.holds(possible) is False else None

    def size(self, possible: Sequence[str]) -> Resource | None:
        """As the shim of these releases computes it. None if they differ."""
        sizes = [
            next((s.resource for s in self.other_sizes if releases.Span(s.since, s.until).covers(one)), self.resource)
            for one in possible or releases.RELEASES
        ]
        return sizes[0] if all(size == sizes[0] for size in sizes) else None

    @property
    def live(self) -> bool:
        return self.phase not in ("Succeeded", "Failed")


class NodeInfo(Observation):
    """A node, from Kubernetes or from the shim's cache."""

    name: str
    allocatable: Resource = {}
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    cordoned: bool = False
    ready: bool = True
    created: int = 0


class Refusal(Observation):
    """A reason that the scheduler gave for not placing an ask, and when it last gave it."""

    cause: Cause
    reason: str = ""
    time: int = 0


class Claim(Observation):
    """An ask or an allocation."""

    uid: str
    name: str | None = None
    application: str | None = None
    resource: Resource = {}
    node: str | None = None
    allocation_id: str | None = None
    since: int = 0
    placeholder: bool = False
    replaces: bool = False
    preempted: bool = False
    group: str | None = None
    required_node: str | None = None
    refusals: list[Refusal] = []
    priority: int | None = None
    originator: bool = False  # the pod that its application began with
    triggered_preemption: bool = False


class GroupCounters(Observation):
    """What the core has counted of one task group's placeholders."""

    group: str
    count: int = 0
    replaced: int = 0
    timed_out: int = 0
    resource: Resource | None = None


class DumpedApplication(Observation):
    """An application, as the core has it."""

    id: str
    state: str | None = None
    since: int = 0
    queue: str | None = None
    user: str | None = None
    user_groups: list[str] = []
    used: Resource = {}
    pending: Resource | None = None
    asks: list[Claim] = []
    allocations: list[Claim] = []
    counters: list[GroupCounters] = []
    reservations: list[str] = []
    rejection: str | None = None
    submitted: int = 0
    backoff_until: int = 0


class DumpedNode(Observation):
    """A node, as the core has it."""

    name: str
    capacity: Resource | None = None
    allocated: Resource = {}
    occupied: Resource = {}
    available: Resource | None = None
    schedulable: bool = True
    allocations: list[Claim] = []
    foreign: list[Claim] = []
    reservations: list[str] = []


class UserLimit(Observation):
    """One entry of a queue's `limits`. Each user and group in it has the allowance to itself."""

    users: list[str] = []
    groups: list[str] = []
    resource: Resource = {}
    applications: int = 0


class QueueSettings(Observation):
    """A queue's limits, and its properties as the scheduler applies them. With no `sort_policy` those are unknown."""

    maximum: Resource = {}
    guaranteed: Resource = {}
    max_applications: int = 0
    limits: list[UserLimit] = []
    one_at_a_time: bool = False  # the `stateaware` policy starts one application after another
    backs_off: bool = False
    stopped: bool = False
    sort_policy: Literal["fifo", "fair", "stateaware"] | None = None
    sort_by_priority: bool = True
    priority_offset: int = 0
    priority_fence: bool = False
    preemption_policy: Literal["default", "fence", "disabled"] = "default"
    preemption_delay: int = 30 * SECOND
    quota_preemption_delay: int = 0  # zero is off
    backoff_asks: int = 0  # an application is skipped after this many asks found no node; zero is off
    backoff_delay: int = 30 * SECOND


class PartitionSettings(Observation):
    """What applies to all queues. Null is unknown."""

    node_sort_policy: str | None = None  # fair or binpacking
    resource_weights: dict[str, float] = {}
    preemption: bool | None = None
    quota_preemption: bool | None = None


class DumpedQueue(Observation):
    """A queue, as the core has it."""

    path: str
    settings: QueueSettings
    allocated: Resource = {}
    pending: Resource = {}
    preempting: Resource = {}
    running: int | None = None
    admitted: list[str] = []  # Accepted applications that already count against the maximum
    is_empty_parent: bool = False  # with no children it would pass for a leaf


class Usage(Observation):
    """What one user or group holds in a queue and all below it, and may hold."""

    queue: str
    user: str | None = None
    user_group: str | None = None
    resource: Resource = {}
    maximum: Resource = {}
    admitted: list[str] = []  # its running applications
    max_applications: int = 0


class HealthFailure(Observation):
    """A health check that failed."""

    description: str
    message: str = ""
    about: str = ""  # negative, orphan, consistency or unclassified
    names: list[str] = []  # the pods or nodes in the message


class StackGroup(Observation):
    """Goroutines that wait in the same place."""

    state: str
    function: str
    count: int = 1
    minutes: int = 0
    on_lock: bool = False
    role: str = ""  # the scheduler loop that it is, if any
    line: int = 0
