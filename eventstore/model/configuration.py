"""The queue configuration as it was written, valid or not, with the line of each part.

Quantities stay text, so that a wrong one can be reported. queue_tree.py says what the configuration means.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import field

from ykreplay.eventstore.model.observations import Observation

Quantities = dict[str, str]


class Located(Observation, kw_only=True):
    """A part of the configuration, with the lines on which it was written."""

    line: int = 0
    lines: dict[str, int] = {}  # by key, such as `limits` or `max.memory`

    def line_of(self, key: str, entry: str = "") -> int:
        return self.lines.get(f"{key}.{entry}") or self.lines.get(key) or self.line


class Limit(Located):
    """One entry of `limits`."""

    description: str = ""
    users: list[str] = []
    groups: list[str] = []
    maximum: Quantities = {}
    max_applications: int = 0


class Template(Located):
    """What a queue sets for itself or, as its child template, for the queues that placement rules create below it."""

    maximum: Quantities = {}
    guaranteed: Quantities = {}
    max_applications: int = 0
    properties: dict[str, str] = {}


class QueueConfig(Template):
    """A queue, with only what it sets itself."""

    name: str = ""
    parent: bool = False  # as written: a queue with children is a parent without it
    submit_acl: str = ""
    admin_acl: str = ""
    template: Template | None = None
    limits: list[Limit] = []
    queues: "list[QueueConfig]" = []

    @property
    def is_leaf(self) -> bool:
        return not (self.parent or self.queues)


class Filter(Located):
    """The users and groups that a placement rule is for."""

    type: str = ""
    users: list[str] = []
    groups: list[str] = []


class PlacementRule(Located):
    """A placement rule, with the rule that gives its parent queue."""

    name: str = ""
    value: str = ""
    create: bool = False
    filter: Filter | None = None
    parent: "PlacementRule | None" = None

    def chain(self) -> "list[PlacementRule]":
        """From the rule that names the topmost queue down to this one."""
        return [*self.parent.chain(), self] if self.parent else [self]


class Partition(Located):
    """A partition and its tree of queues."""

    name: str = "default"
    root: QueueConfig = field(default_factory=lambda: QueueConfig(name="root", parent=True))  # added if not written
    placement_rules: list[PlacementRule] = []
    limits: list[Limit] = []
    preemption: bool | None = None  # on unless switched off
    quota_preemption: bool | None = None
    node_sort_policy: str = ""  # fair unless given
    resource_weights: dict[str, float] = {}
    group_resolver: str = ""

    def walk(self) -> Iterator[tuple[str, QueueConfig]]:
        """Each configured queue with its path, parents first. The scheduler's paths are in lower case."""
        pending = [("root", self.root)]
        while pending:
            path, queue = pending.pop()
            yield path, queue
            pending += [(f"{path}.{child.name.lower()}", child) for child in reversed(queue.queues)]


class Flaw(Observation):
    """Something in the text that the scheduler's strict decoder stops at."""

    problem: Literal["syntax", "unknown-key", "repeated-key", "wrong-type", "no-queues"]
    line: int = 0
    key: str = ""
    expected: str = ""  # the type, the key that was probably meant, or what the YAML parser said


class SettingFlaw(Observation):
    """Something in Helm values or a ConfigMap that is not read, or that keeps YuniKorn from starting."""

    problem: Literal[
        "unread-queues", "overridden-queues", "queues-not-text", "queues-key", "config-map-name", "unread-setting",
        "misspelt-setting", "duration", "number", "boolean", "unquoted-number", "go-memory-limit", "request-over-limit",
    ]  # fmt: skip
    line: int = 0
    setting: str = ""
    written: str = ""
    meant: str = ""


class Configuration(Located):
    """The content of queues.yaml."""

    partitions: list[Partition] = []
    flaws: list[Flaw] = []
    checksum: str = ""  # the scheduler's own if it served this, else what it would compute from the text
    served: bool = False  # from a running scheduler, which has therefore accepted it
    pasted: bool = False  # cut out of other text, so it may be an excerpt
    unread: bool = False  # it stands where neither the Helm chart nor the scheduler looks for it

    @property
    def partition(self) -> Partition:
        """The one that Kubernetes' pods go to."""
        named = (partition for partition in self.partitions if partition.name.lower() == "default")
        return next(named, self.partitions[0] if self.partitions else Partition())
