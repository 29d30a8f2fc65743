"""What a configuration means for one queue, after inheritance and child templates."""

import re

from msgspec.structs import asdict, replace

from ykreplay.eventstore.model.configuration import Partition, Quantities, QueueConfig, Template
from ykreplay.eventstore.model.observations import PartitionSettings, QueueSettings, UserLimit
from ykreplay.eventstore.model.queue_properties import from_properties
from ykreplay.eventstore.model.releases import Span
from ykreplay.eventstore.model.resources import Resource, without_zeros

_QUANTITY = re.compile(r"([0-9]{1,30})\s*(m|[kMGTPE]|[KMGTPE]i)?")
_SORT_POLICY = "application.sort.policy"

# The names that the core accepts in its newest release.
QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
USER_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?")
GROUP_NAME = re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*")
# Of users and of groups. These are stricter: a service account's name, with its colons, is dropped.
ACL_NAMES = re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*[$]?"), re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*")
PATTERN_SIGNS = re.compile(r"[\^$*+?()\[{}|]")  # one of these makes a filter's only name a regular expression
RULE_NAMES = ("provided", "user", "fixed", "tag")

_DURATION = r"0|(?:\d+(?:\.\d+)?(?:ns|us|µs|ms|s|m|h))+", "a duration with its unit, such as `30s`"
# Each property, with the values that the core can read as a pattern and in words.
PROPERTY_VALUES = {
    _SORT_POLICY: ("fifo|fair|stateaware", "`fifo` or `fair`, in lower case"),
    "application.sort.priority": ("(?i:enabled|disabled)", "`enabled` or `disabled`"),
    "application.unschedasks.backoff": (r"\d{1,19}", "a whole number"),
    "application.unschedasks.backoff.delay": _DURATION,
    "priority.policy": ("(?i:default|fence)", "`default` or `fence`"),
    "priority.offset": (r"[-+]?\d{1,10}", "a whole number"),
    "preemption.policy": ("(?i:default|fence|disabled)", "`default`, `fence` or `disabled`"),
    "preemption.delay": _DURATION,
    "preemption.quota.delay": _DURATION,
    "quota.preemption.delay": _DURATION,
}


def configured_amount(name: str, text: str) -> int | None:
    """None if the core refuses it. Unlike Kubernetes it knows no fractions, and scales only `vcore`."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or (match[2] == "m" and name != "vcore"):
        return None
    amount, suffix = int(match[1]), match[2] or ""
    if suffix not in ("", "m"):
        amount *= (1024 if suffix.endswith("i") else 1000) ** ("KMGTPE".index(suffix[0].upper()) + 1)
    if name == "vcore" and suffix != "m":
        amount *= 1000
    return amount if amount < 2**63 else None


def configured_resource(quantities: Quantities) -> Resource:
    """Those that can be read, zeros included."""
    return {name: amount for name, text in quantities.items() if (amount := configured_amount(name, text)) is not None}


def effective_maximum(quantities: Quantities) -> Resource:
    """A maximum of nothing but zeros is no maximum. Beside another amount, a zero forbids its resource."""
    resource = configured_resource(quantities)
    return resource if any(resource.values()) else {}


def lineage(partition: Partition, path: str) -> list[QueueConfig]:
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
    queues = lineage(partition, path)
    properties: dict[str, str] = {}
    for queue in queues:
        properties = _inherited(properties) | queue.properties
    before_1_5 = Span(until="1.4.0").covers(release)
    if len(queues) > path.count("."):
        limits = queues[-1].limits or (partition.limits if len(queues) == 1 and not before_1_5 else [])
        return replace(queues[-1], properties=properties, limits=limits)
    name = path.rpartition(".")[2]
    if not leaf:
        return QueueConfig(name=name, parent=True)
    if template := next((queue.template for queue in reversed(queues) if _is_set(queue.template)), None):
        return QueueConfig(name=name, **asdict(replace(template, max_applications=0) if before_1_5 else template))
    if before_1_5 and len(queues) == path.count(".") and _SORT_POLICY in properties:
        return QueueConfig(name=name, properties={_SORT_POLICY: properties[_SORT_POLICY]})
    return QueueConfig(name=name)


def _is_set(template: Template | None) -> bool:
    return template is not None and any(
        (template.max_applications, *(template.properties | template.maximum | template.guaranteed).values())
    )


def _inherited(properties: dict[str, str]) -> dict[str, str]:
    """Fences and offsets belong to the queue that sets them. Only a ban on preemption goes down."""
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
        limits=user_limits(queue),
    )


def user_limits(queue: QueueConfig) -> list[UserLimit]:
    return [
        UserLimit(limit.users, limit.groups, effective_maximum(limit.maximum), limit.max_applications)
        for limit in queue.limits
    ]


def partition_settings(partition: Partition) -> PartitionSettings:
    policy = "binpacking" if partition.node_sort_policy == "binpacking" else "fair"
    preemption, quota_preemption = partition.preemption is not False, bool(partition.quota_preemption)
    return PartitionSettings(policy, partition.resource_weights, preemption, quota_preemption)
