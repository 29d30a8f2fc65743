"""What a state dump, a Kubernetes list, a health result or a goroutine dump shows, in one spelling."""

from typing import Literal

from msgspec import Struct

from ykreplay.eventstore.model.resources import Resource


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


class PodInfo(Observation):
    uid: str
    name: str
    ours: bool = False  # YuniKorn schedules it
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

    @property
    def live(self) -> bool:
        return self.phase not in ("Succeeded", "Failed")


class NodeInfo(Observation):
    name: str
    allocatable: Resource = {}
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    cordoned: bool = False
    ready: bool = True
    created: int = 0


class Refusal(Observation):
    """A reason that the scheduler gave for not placing an ask, and when it last gave it."""

    cause: Literal["pod-unknown", "predicate", "queue", "unclassified"]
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


class GroupCounters(Observation):
    group: str
    count: int = 0
    replaced: int = 0
    timed_out: int = 0


class DumpedApplication(Observation):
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

    @property
    def ended(self) -> bool:
        return self.state in ("Completed", "Failed", "Rejected", "Expired")


class DumpedNode(Observation):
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
    users: list[str] = []
    groups: list[str] = []
    resource: Resource = {}
    applications: int = 0


class QueueSettings(Observation):
    maximum: Resource = {}
    guaranteed: Resource = {}
    max_applications: int = 0
    limits: list[UserLimit] = []
    one_at_a_time: bool = False  # the `stateaware` policy starts one application after another
    backs_off: bool = False
    stopped: bool = False


class DumpedQueue(Observation):
    path: str
    settings: QueueSettings
    allocated: Resource = {}
    pending: Resource = {}
    preempting: Resource = {}
    running: int | None = None
    admitted: list[str] = []  # Accepted applications that already count against the maximum


class HealthFailure(Observation):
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
