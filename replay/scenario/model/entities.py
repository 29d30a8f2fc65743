"""What the model keeps about each node, queue, application and pod."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, QueueSettings
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.tables import Core, Shim, Task
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec
from ykreplay.replay.scheduling.admission import Progress, Quota
from ykreplay.replay.scheduling.order import Rank


@dataclass(eq=False, slots=True)
class Shape:
    """Pods that any node treats alike. One answer serves them all, which keeps a long backlog cheap."""

    size: Resource
    constraints: PodInfo
    priority: int
    required_node: str | None
    admitted: dict[int, bool] = field(default_factory=dict)  # by the node's `kind`
    # Kept by Hosts.
    offers: list[Any] = field(default_factory=list)
    seen: int = -1
    answer: "tuple[Host | None, bool]" = (None, False)
    answered: int = -1


@dataclass(eq=False, slots=True)
class Host:
    """A node."""

    info: NodeInfo
    kind: int  # changes with its labels and taints
    available: Resource
    tasks: "dict[ModelTask, None]" = field(default_factory=dict)
    foreign: "dict[ModelTask, None]" = field(default_factory=dict)
    reservations: "dict[ModelTask, None]" = field(default_factory=dict)
    rank: float = 0.0
    version: int = 0


@dataclass(eq=False, slots=True)
class PoolUse:
    """What the applications of one pool hold, and which of them count as running."""

    used: Resource = field(default_factory=dict)
    running: set[str] = field(default_factory=set)


@dataclass(eq=False, slots=True)
class Limits:
    """The quotas that bind an application, each with its pool's use. Those that are bound alike share one."""

    on_resources: list[tuple[Quota, PoolUse]] = field(default_factory=list)
    on_applications: list[tuple[Quota, PoolUse]] = field(default_factory=list)
    owners: list[PoolUse] = field(default_factory=list)  # its user's and group's pools, which it adds to

    def admit(self, size: Resource) -> bool:
        return not any(quota.short_of(size, use.used) for quota, use in self.on_resources)


@dataclass(eq=False, slots=True)
class ModelQueue:
    """A queue, with its ledgers and, in a leaf, its pending asks as backlog.py files them."""

    path: str
    settings: QueueSettings
    lineage: "list[ModelQueue]" = field(default_factory=list)  # from itself up to root
    children: "list[ModelQueue]" = field(default_factory=list)
    allocated: Resource = field(default_factory=dict)
    pending: Resource = field(default_factory=dict)
    preempting: Resource = field(default_factory=dict)
    counted: set[str] = field(default_factory=set)  # the applications that count against its maximum
    measure: int = 0  # the same for siblings with the same maximum
    ranks: dict[int, Rank] = field(default_factory=dict)  # by measure, until its ledgers move
    # In a leaf:
    priorities: dict[int, int] = field(default_factory=dict)  # how many asks are pending at each
    lines: "dict[tuple[Shape, object], list[tuple[Any, ModelApp]]]" = field(default_factory=dict)
    reserved: "dict[tuple[Shape, Limits], dict[ModelTask, None]]" = field(default_factory=dict)
    ripe: "dict[ModelTask, None]" = field(default_factory=dict)  # reserved asks whose own node has room now
    pinned: int = 0  # pending asks that need one node
    starting: int = 0
    # None of its asks, or of its reserved ones, can be placed until room is gained after this.
    stuck_at: int = -1
    reserved_stuck_at: int = -1


@dataclass(eq=False, slots=True)
class ModelApp:
    """An application, as the shim and the core each see it."""

    spec: ApplicationSpec
    name: str
    created: int
    lot: tuple[float, int]  # decides between equals
    tasks: "dict[ModelTask, None]" = field(default_factory=dict)
    originator: "ModelTask | None" = None
    # The shim
    shim: str = Shim.NEW
    new: "dict[ModelTask, None]" = field(default_factory=dict)
    placeholders: "dict[ModelTask, None]" = field(default_factory=dict)
    unbound: int = 0  # of its placeholders
    # The core
    state: str | None = None
    since: int = 0
    queue: ModelQueue = field(init=False)
    group: str | None = None
    limits: Limits = field(init=False)
    submitted: int = 0
    used: Resource = field(default_factory=dict)  # without placeholders
    priorities: dict[int, int] = field(default_factory=dict)
    replacing: int = 0
    placed: int = 0  # placeholders on nodes
    counted: bool = False
    holding: bool = False  # it counts against its user's and group's maximum of applications
    asks: "dict[Shape, list[tuple[Any, ModelTask]]]" = field(default_factory=dict)  # pending, and free to go anywhere
    filed: tuple[Any, object] = ((), None)  # the rank and the gate under which it is in its queue's lines
    members: "dict[str, dict[ModelTask, None]]" = field(default_factory=dict)  # asks that wait for a placeholder
    spare: "dict[str, dict[ModelTask, None]]" = field(default_factory=dict)  # placeholders that can be replaced
    outstanding: dict[str, int] = field(default_factory=dict)  # placeholders that were asked for and are not gone
    timeout: int = 0
    is_timed: bool = False  # its first placeholder has started the timer

    @property
    def progress(self) -> Progress:
        if self.holding:
            return Progress.PLACED
        return Progress.RESERVED if self.counted else Progress.WAITING

    def may_run(self) -> bool:
        """Whether the limits on the number of applications let it go on. They hold back only one that is Accepted."""
        if self.state != Core.ACCEPTED:
            return True
        return not any(quota.holds_back(self.progress, len(use.running)) for quota, use in self.limits.on_applications)


@dataclass(eq=False, slots=True)
class ModelTask:
    """A pod, with its ask or allocation."""

    uid: str
    serial: int
    spec: PodSpec
    shape: Shape
    created: int
    app: ModelApp = field(init=False)
    placeholder: bool = False
    foreign: bool = False
    state: str = Task.NEW
    phase: Literal["pending", "replacing", "allocated"] | None = None
    asked: int = 0  # the core counts its age from this
    turn: int = 0  # among asks of the same age
    host: Host | None = None
    reserved: Host | None = None
    partner: "ModelTask | None" = None
    termination: str | None = None  # the core has asked for it to go
    has_preempted: bool = False
    gone: bool = False
