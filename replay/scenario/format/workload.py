"""A scenario: the configuration, the nodes, the pods and the steps, with none of the scheduler's decisions.

Fields are written to the file under these names and in this order; one that has its default is left out.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from ykreplay.eventstore.model.observations import Requirement, Taint
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.spelling import Duration, Moment, Queues, Size
from ykreplay.replay.scenario.format.steps import START, ScenarioStep, When

Ending = Literal["succeeded", "failed", "deleted"]


class NodeSpec(Struct):
    name: str
    capacity: Size  # what Kubernetes calls allocatable
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    cordoned: bool = False
    arrives: When = START
    ends: When | None = None


class PodSpec(Struct, gc=False):
    name: str  # `namespace/name`, unique; a later pod of the same name is `namespace/name#2`
    size: Size  # without the one pod slot that every pod takes
    group: str | None = None  # its task group
    arrives: When = START
    ends: When | None = None  # None: it runs for ever
    ending: Ending = "succeeded"
    assumed: bool = False  # the evidence does not give its running time
    gives_up: Duration | None = None  # it is deleted if it has waited this long
    grace: Duration = 0  # from being asked to go until it is gone
    node: str | None = None  # it arrives already on this node: a foreign pod, or one from before the evidence
    owner: str | None = None  # the pod whose deletion deletes it
    priority: int = 0
    preempts: bool = True  # its preemption policy is not Never
    preemptible: bool = True  # its priority class allows it to be a victim
    required_node: str | None = None  # a DaemonSet's pod
    selector: dict[str, str] = {}
    affinity: list[list[Requirement]] = []  # any one term must hold
    tolerations: list[Taint] = []


class TaskGroupSpec(Struct):
    name: str
    members: int
    size: Size
    selector: dict[str, str] = {}
    affinity: list[list[Requirement]] = []
    tolerations: list[Taint] = []


class GangSpec(Struct):
    groups: list[TaskGroupSpec]
    timeout: Duration | None = None  # None: the scheduler's default
    style: Literal["soft", "hard"] = "soft"
    grace: Duration | None = None  # of its placeholders, if not the scenario's `placeholder_deletion`


class ApplicationSpec(Struct):
    name: str
    queue: str
    user: str = "nobody"
    user_groups: list[str] = []
    gang: GangSpec | None = None
    pods: list[PodSpec] = []

    @property
    def task_groups(self) -> list[TaskGroupSpec]:
        return self.gang.groups if self.gang else []

    @property
    def queue_path(self) -> str:
        """The queue's full path, as the core spells it."""
        path = self.queue.lower()
        return path if path.partition(".")[0] == "root" else f"root.{path}"


class Expected(Struct):
    """The finding that a scenario is meant to give."""

    rule: str
    pattern: str | None = None
    severity: Literal["fault", "warning"] = "fault"
    about: list[str] = []  # it names one of these pods, applications, nodes or queues
    function: str | None = None  # where it crashes
    within: Duration | None = None  # of the last step


class Timing(Struct):
    """How quick the cluster around the scheduler is. Only the model needs to be told."""

    tick: Duration = SECOND  # the shim moves applications and tasks on only this often
    first_tick: Duration = 0
    binding: Duration = 0
    deletion: Duration = 0  # of a pod that gives no `grace`
    placeholder_deletion: Duration = 0


class Scenario(Struct):
    release: str | None = None  # of the scheduler that the workload was recorded on
    start: Moment | None = None  # the real time that triggers count from
    expects: Expected | None = None
    # The model stops after this long, once every pod whose running time is not assumed has ended.
    duration: Duration | None = None
    timing: Timing = field(default_factory=Timing)
    assumptions: list[str] = []  # what the evidence did not give, and what stands in for it
    left_out: list[str] = []  # what the workload uses that a scenario cannot say
    configuration: Queues | None = None  # None: any queue may be used, and none has a limit
    nodes: list[NodeSpec] = []
    foreign_pods: list[PodSpec] = []
    applications: list[ApplicationSpec] = []
    steps: list[ScenarioStep] = []

    def __repr__(self) -> str:
        return f"<Scenario: nodes: {len(self.nodes):,}; applications: {len(self.applications):,}>"

    def pods(self) -> Iterator[PodSpec]:
        yield from self.foreign_pods
        for application in self.applications:
            yield from application.pods


def kubernetes_name(name: str) -> tuple[str, str]:
    """The namespace and name that a scenario's pod has in a cluster."""
    namespace, _, rest = name.partition("#")[0].rpartition("/")
    return namespace or "default", rest
