"""What a manifest would have Kubernetes create: the pods of a Job, a SparkApplication, a RayCluster and the like."""

import re
from typing import Literal

from ykreplay.eventstore.model.configuration import Located
from ykreplay.eventstore.model.observations import Observation, PodInfo

_REQUESTABLE = re.compile(r"cpu|memory|pods|ephemeral-storage|(?:hugepages|attachable-volumes)-.+|.+/.+|resource\d+")

Addition = Literal[
    "Spark's memory overhead", "Ray's autoscaler", "sidecars", "init containers", "the pod's overhead",
    "limits as requests",
]  # fmt: skip


def is_requestable(name: str) -> bool:
    """Whether Kubernetes takes the resource name. Any but its own needs a domain before it."""
    return _REQUESTABLE.fullmatch(name) is not None


class GangFlaw(Observation):
    """Why an annotation for gang scheduling is not read as it was meant."""

    problem: Literal[
        "not-text", "not-json", "no-name", "no-members", "no-resource", "wrong-type", "quantity", "resource-name",
        "repeated", "misplaced", "parameters", "no-replicas", "operator-size",
    ]  # fmt: skip
    line: int = 0
    group: str = ""
    text: str = ""  # what cannot be read


class PodTemplate(Located):
    """Pods that are alike. Its `lines` are `group`, `gang`, `queue`, `size`, `selector` and `tolerations`."""

    pod: PodInfo  # with no UID
    additions: list[Addition] = []  # what makes it larger than its containers' requests
    group_lines: list[int] = []  # of the gang's task groups, in their order
    flaws: list[GangFlaw] = []


class Workload(Located):
    """One object of a manifest. Its templates are in the order in which their pods arrive."""

    controller: str
    name: str
    namespace: str | None = None
    templates: list[PodTemplate] = []
    generated: bool = False  # its operator derives the task groups
