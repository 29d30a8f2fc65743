"""What a configuration means for one queue, after inheritance and child templates."""

import re

from msgspec.structs import asdict, replace

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.configuration import Partition, Quantities, QueueConfig, Template
from ykreplay.eventstore.model.observations import PartitionSettings, QueueSettings, UserLimit
from ykreplay.eventstore.model.queue_properties import SORT_POLICY, from_properties
from ykreplay.eventstore.model.resources import Resource, parse_quantity, without_zeros

_WHOLE_QUANTITY = re.compile(r"[0-9]+\s*(m|[kMGTPE]|[KMGTPE]i)?")

DEFAULT_WEIGHTS = {"vcore": 1.0, "memory": 1.0}  # of the resources by which nodes are sorted

# The names that the core accepts in its newest release.
QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
USER_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?")
GROUP_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*")
# Of users and of groups. These are stricter: a service account's name, with its colons, is dropped.
ACL_NAMES = re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*[$]?"), re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*")
PATTERN_SIGNS = re.compile(r"[\^$*+?()\[{}|]")  # one of these makes a filter's only name a regular expression
RULE_NAMES = ("provided", "user", "fixed", "tag")


def configured_amount(name: str, text: str) -> int | None:
    """Reads a quantity, or gives None if the core refuses it.

    Unlike Kubernetes it knows no fractions, and scales only `vcore`.
    """
    match, amount = _WHOLE_QUANTITY.fullmatch(text.strip()), parse_quantity(text)
    if not match or amount is None or (match[1] == "m" and name != "vcore"):
        return None
    if name == "vcore":
        amount *= 1000
    return int(amount) if amount < 2**63 else None


def configured_resource(quantities: Quantities) -> Resource:
    """The quantities that can be read, zeros included."""
    amounts = {name: configured_amount(name, text) for name, text in quantities.items()}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def effective_maximum(quantities: Quantities) -> Resource:
    """What a maximum limits. Zeros alone limit nothing, but beside another amount a zero forbids its resource."""
    resource = configured_resource(quantities)
    return resource if any(resource.values()) else {}


def configured_ancestry(partition: Partition, path: str) -> list[QueueConfig]:
    """The configured queues from root towards `path`, as far as they go."""
    queues = [partition.root]
    for name in path.lower().split(".")[1:]:
        child = next((child for child in queues[-1].queues if child.name.lower() == name), None)
        if child is None:
            break
        queues.append(child)
    return queues


def effective_queue(partition: Partition, path: str, release: str | None = None, leaf: bool = True) -> QueueConfig:
    """The queue with all that it inherits. A path that is not configured is taken for one that a rule created."""
    queues = configured_ancestry(partition, path)
    properties: dict[str, str] = {}
    for queue in queues:
        properties = _inherited(properties) | queue.properties
    if len(queues) > path.count("."):
        limits = queues[-1].limits
        if not limits and len(queues) == 1 and releases.PARTITION_LIMITS_ARE_ROOTS.covers(release):
            limits = partition.limits
        return replace(queues[-1], properties=properties, limits=limits)
    name = path.rpartition(".")[2]
    if not leaf:
        return QueueConfig(name=name, parent=True)
    if template := next((queue.template for queue in reversed(queues) if _is_set(queue.template)), None):
        if not releases.TEMPLATE_MAX_APPLICATIONS.covers(release):
            template = replace(template, max_applications=0)
        return QueueConfig(name=name, **asdict(template))
    has_configured_parent = len(queues) == path.count(".")
    if has_configured_parent and SORT_POLICY in properties and releases.CREATED_QUEUES_INHERIT_SORTING.covers(release):
        return QueueConfig(name=name, properties={SORT_POLICY: properties[SORT_POLICY]})
    return QueueConfig(name=name)


def _is_set(template: Template | None) -> bool:
    return template is not None and any(
        (template.max_applications, *(template.properties | template.maximum | template.guaranteed).values())
    )


def _inherited(properties: dict[str, str]) -> dict[str, str]:
    """The properties that go down to a child: all but fences and offsets. A ban on preemption does."""
    return {
        key: value
        for key, value in properties.items()
        if key not in ("priority.policy", "priority.offset")
        and (key != "preemption.policy" or value.lower() == "disabled")
    }


def settings_of(partition: Partition, path: str, release: str | None = None, leaf: bool = True) -> QueueSettings:
    """The queue's own limits, as a dump would give them. Those of its ancestors apply as well."""
    queue = effective_queue(partition, path, release, leaf)
    return replace(
        from_properties(queue.properties, queue.is_leaf, release),
        maximum=effective_maximum(queue.maximum),
        guaranteed=without_zeros(configured_resource(queue.guaranteed)),
        max_applications=queue.max_applications,
        limits=user_limits(queue, release),
    )


def user_limits(queue: QueueConfig, release: str | None) -> list[UserLimit]:
    """The queue's limits on users and groups, if this release enforces them."""
    if not releases.USER_LIMITS.covers(release):
        return []
    return [
        UserLimit(limit.users, limit.groups, effective_maximum(limit.maximum), limit.max_applications)
        for limit in queue.limits
    ]


def partition_settings(partition: Partition) -> PartitionSettings:
    policy = "binpacking" if partition.node_sort_policy == "binpacking" else "fair"
    preemption, quota_preemption = partition.preemption is not False, bool(partition.quota_preemption)
    return PartitionSettings(policy, partition.resource_weights or DEFAULT_WEIGHTS, preemption, quota_preemption)
