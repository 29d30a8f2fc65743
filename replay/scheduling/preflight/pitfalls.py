"""What the core accepts in a queue configuration, and then does not do as its writer must have meant."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.configuration import Configuration, Located, Partition, Quantities, QueueConfig, Template
from ykreplay.eventstore.model.queue_properties import PROPERTY_VALUES, quota_delay_name
from ykreplay.eventstore.model.queue_tree import configured_ancestry, configured_resource, effective_maximum
from ykreplay.eventstore.model.resources import Resource, total
from ykreplay.eventstore.model.workloads import is_requestable
from ykreplay.replay.scheduling.preflight.access_pitfalls import access_pitfalls
from ykreplay.replay.scheduling.preflight.problems import Problem, above, amounts, quoted

_MEANT = {
    "cpu": "vcore",
    "cpus": "vcore",
    "vcores": "vcore",
    "cores": "vcore",
    "mem": "memory",
    "gpu": "nvidia.com/gpu",
}
_QUOTA_DELAYS = ("quota.preemption.delay", "preemption.quota.delay")
_LEAST_MEMORY = 2**20


def pitfalls(configuration: Configuration, release: str, capacity: Resource | None = None) -> Iterator[Problem]:
    """Those of the one partition that pods use. `capacity` is the cluster's, if that is known."""
    partition = configuration.partition
    if partition.name.lower() != "default":
        fact = "no partition is named default, the only one that pods go to"
        yield Problem(partition.line_of("name"), fact, "Rename it.", sequel=", so every application is rejected")
    for path, queue in partition.walk():
        for part in filter(None, (queue, None if queue.is_leaf else queue.template)):
            whose = path if part is queue else f"the child template of {path}"
            yield from _resources(path, whose, part, "max", part.maximum)
            yield from _resources(path, whose, part, "guaranteed", part.guaranteed)
            yield from _properties(path, whose, part, partition, release)
        for limit in queue.limits or (partition.limits if path == "root" else []):
            yield from _resources(path, f"a limit of {path}", limit, "maxresources", limit.maximum)
        if queue.limits and not releases.USER_LIMITS.covers(release):
            yield Problem(queue.line_of("limits"), f"the limits of {path} are not enforced", "Upgrade.", (path,))
        yield from _template(path, queue, partition)
    problems: list[Problem] = []
    _promised("root", partition.root, capacity or {}, problems)
    yield from problems
    yield from access_pitfalls(partition, release)


def _resources(path: str, whose: str, part: Located, key: str, quantities: Quantities) -> Iterator[Problem]:
    resource = configured_resource(quantities)
    effect = "guarantees" if key == "guaranteed" else "limits"
    for name in quantities:
        if name != "vcore" and (name == "cpu" or not is_requestable(name)):
            meant = _MEANT.get(name.lower()) or "".join(get_close_matches(name.lower(), ["vcore", "memory", "pods"], 1))
            fact = f"{quoted(name)} in the {key} of {whose} {effect} nothing"
            sequel = ", as no ask has a resource of that name"
            remedy = f"Write `{meant}`." if meant else "Use the name that pods request, with its domain."
            yield Problem(part.line_of(key, name), fact, remedy, (path,), sequel=sequel)
    if 0 < resource.get("memory", 0) < _LEAST_MEMORY and key != "guaranteed":
        fact = f"the {key} of {whose} is {resource['memory']} bytes of memory"
        remedy = "Add a unit, such as Mi or Gi."
        yield Problem(part.line_of(key, "memory"), fact, remedy, (path,), sequel=", which no pod fits in")
    if key == "max" and resource and not any(resource.values()):
        fact = f"the max of {whose} has only zeros"
        remedy = "Set one other resource above zero; the zeros then hold."
        yield Problem(part.line_of(key), fact, remedy, (path,), sequel=", which counts as no maximum at all")


def _properties(path: str, whose: str, part: Template, partition: Partition, release: str) -> Iterator[Problem]:
    for key, value in part.properties.items():
        if trouble := _property(key, value, partition, release):
            reason, remedy = trouble
            fact = f"{quoted(f'{key}: {value}')} in {whose} has no effect"
            yield Problem(part.line_of("properties", key), fact, remedy, (path,), sequel=f", as {reason}")


def _property(key: str, value: str, partition: Partition, release: str) -> tuple[str, str] | None:
    """Why a property has no effect, and the remedy."""
    if key not in PROPERTY_VALUES:
        # People keep notes of their own in properties, so only a near miss counts.
        meant = get_close_matches(key.lower(), PROPERTY_VALUES, 1, 0.8)
        return ("there is no such property", f"Write `{meant[0]}`.") if meant else None
    pattern, expected = PROPERTY_VALUES[key]
    if value and not re.fullmatch(pattern, value):
        return "the scheduler cannot read that value", f"Write {expected}."
    if value == "stateaware" and not releases.STATE_AWARE_SORTING.covers(release):
        return "that policy was removed and fifo is used", "Use maxapplications to hold applications back."
    if key in _QUOTA_DELAYS or "backoff" in key:
        if not releases.QUOTA_PREEMPTION.covers(release):
            return "this release does not have that property", f"Upgrade to {releases.QUOTA_PREEMPTION.since} or later."
        if key in _QUOTA_DELAYS and key != quota_delay_name(release):
            return "this release has another name for it", f"Write `{quota_delay_name(release)}`."
        if key in _QUOTA_DELAYS and not partition.quota_preemption:
            return "quota preemption is off", "Set `quotapreemptionenabled: true` in the partition's `preemption`."
    return None


def _template(path: str, queue: QueueConfig, partition: Partition) -> Iterator[Problem]:
    """A child template that is ignored or cannot be met. The core checks neither."""
    template = queue.template
    if template is None:
        return
    if queue.is_leaf:
        fact, sequel = f"the child template of {path} is ignored", ", as the queue is a leaf"
        yield Problem(queue.line_of("childtemplate"), fact, "Add `parent: true`.", (path,), sequel=sequel)
        return
    guaranteed = configured_resource(template.guaranteed)
    for part in (template, *reversed(configured_ancestry(partition, path))):
        maximum = effective_maximum(part.maximum)
        if names := above(guaranteed, maximum):
            fact = f"each queue created in {path} is guaranteed {amounts(guaranteed, names)}"
            sequel = f", but can have only {amounts(maximum, names)}"
            against = part.line_of("max", names[0]), "the maximum"
            yield Problem(
                template.line_of("guaranteed", names[0]), fact, "Lower the guarantee.", (path,), against, sequel=sequel
            )
            return


def _promised(path: str, queue: QueueConfig, capacity: Resource, found: list[Problem]) -> Resource:
    """Finds guarantees that add up to more than there is, and gives the subtree's sum.

    The core's own sum loses a resource at a queue whose guarantee leaves it out, and never looks at the nodes.
    """
    below = total(*(_promised(f"{path}.{child.name.lower()}", child, {}, found) for child in queue.queues))
    guaranteed = configured_resource(queue.guaranteed)
    for key, has, bound in (
        ("guaranteed", "it is guaranteed", guaranteed),
        ("max", "it may have", effective_maximum(queue.maximum)),
        ("queues", "the nodes have", capacity),
    ):
        if names := above(below, bound):
            fact = f"the queues below {path} are guaranteed {amounts(below, names)} in all"
            sequel = f", but {has} {amounts(bound, names)}, so preemption cannot give each its share"
            found.append(Problem(queue.line_of(key, names[0]), fact, "Lower their guarantees.", (path,), sequel=sequel))
            break
    return below | guaranteed
