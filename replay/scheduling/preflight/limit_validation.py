"""The limits on users and groups for which the core refuses a configuration."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ykreplay.eventstore.model.configuration import Limit, Partition, QueueConfig
from ykreplay.eventstore.model.queue_tree import GROUP_NAME, USER_NAME, configured_resource, effective_queue
from ykreplay.eventstore.model.releases import (
    LIMITS_FIT_WHOLE_ANCESTRY,
    PARTITION_LIMITS_ARE_ROOTS,
    PUNCTUATED_USER_NAMES,
    USER_LIMITS,
)
from ykreplay.eventstore.model.resources import Resource
from ykreplay.replay.scheduling.preflight.problems import Problem, above, amounts, quoted


class _Allowance(NamedTuple):
    path: str
    limit: Limit
    resource: Resource  # these two with what is inherited
    applications: int


Allowances = dict[tuple[str, str], _Allowance]  # by `user` or `group`, and the name


def refused_limits(partition: Partition, release: str) -> Iterator[Problem]:
    root, own = partition.root, partition.limits
    if not PARTITION_LIMITS_ARE_ROOTS.covers(release):
        yield from _entries("root", root, own, release)
    elif own and root.limits and list(map(_content, own)) != list(map(_content, root.limits)):
        against = root.line_of("limits"), "the limits of root"
        text = "the partition and root both have limits, and they differ"
        yield Problem(partition.line_of("limits"), text, "Keep those of root.", ("root",), against)
    yield from _tree("root", root, effective_queue(partition, "root", release).limits, {}, release)


def _content(limit: Limit) -> object:
    return limit.description, limit.users, limit.groups, limit.maximum, limit.max_applications


def _names(limit: Limit) -> list[tuple[str, str]]:
    return [("user", name) for name in limit.users] + [("group", name) for name in limit.groups]


def _tree(path: str, queue: QueueConfig, limits: list[Limit], higher: Allowances, release: str) -> Iterator[Problem]:
    yield from _entries(path, queue, limits, release)
    whole = LIMITS_FIT_WHOLE_ANCESTRY.covers(release)
    here = dict(higher) if whole or not limits else {}
    enforced = limits if USER_LIMITS.covers(release) else []
    for limit in enforced:
        resource = configured_resource(limit.maximum)
        for kind, name in _names(limit):
            named = higher.get((kind, name))
            if bound := named or (higher.get((kind, "*")) if whole else None):
                yield from _against(path, limit, f"{kind} {quoted(name)}", bound)
            most = min(limit.max_applications, named.applications) if named and not whole else limit.max_applications
            here[kind, name] = _Allowance(path, limit, (named.resource if named else {}) | resource, most)
    for child in queue.queues:
        yield from _tree(f"{path}.{child.name.lower()}", child, child.limits, here, release)


def _against(path: str, limit: Limit, who: str, bound: _Allowance) -> Iterator[Problem]:
    resource, against = configured_resource(limit.maximum), (bound.limit.line, f"the limit in {bound.path}")
    if names := above(resource, bound.resource):
        fact = f"{who} may have {amounts(resource, names)} in {path}"
        sequel = f", but {amounts(bound.resource, names)} in {bound.path}"
        remedy = "A limit may not be higher than one above it: lower this, or raise that."
        yield Problem(limit.line_of("maxresources", names[0]), fact, remedy, (path,), against, sequel=sequel)
    most = bound.applications
    if most and not 0 < limit.max_applications <= most:
        own = limit.max_applications or "any number of"
        fact, sequel = f"{who} may run {own} applications in {path}", f", but {most} in {bound.path}"
        remedy = f"Give this limit a maxapplications from 1 to {most}."
        yield Problem(limit.line_of("maxapplications"), fact, remedy, (path,), against, sequel=sequel)


def _entries(path: str, queue: QueueConfig, limits: list[Limit], release: str) -> Iterator[Problem]:
    seen: set[tuple[str, str]] = set()
    for limit in limits:
        for line, text, remedy in [*_who(limit, seen, release), *_how_much(limit, queue, release)]:
            yield Problem(line, f"a limit of {path} {text}", remedy, (path,))


def _who(limit: Limit, seen: set[tuple[str, str]], release: str) -> Iterator[tuple[int, str, str]]:
    if not _names(limit):
        yield limit.line, "names no user and no group", "Add `users` or `groups`."
    for kind, name in _names(limit):
        line = limit.line_of(f"{kind}s")
        too_early = re.search("[#/]", name) and not PUNCTUATED_USER_NAMES.covers(release)
        if name != "*" and (too_early or not (USER_NAME if kind == "user" else GROUP_NAME).fullmatch(name)):
            yield line, f"has the invalid {kind} name {quoted(name)}", "Give one plain name for each list item."
        elif (kind, name) in seen:
            yield line, f"names the {kind} {quoted(name)} a second time", "Merge the two."
        elif (kind, "*") in seen:
            yield line, f"names the {kind} {quoted(name)} after `*`", "Put the limit for `*` last."
        elif (kind, name) == ("group", "*") and set(limit.groups) == {"*"} and all(k != kind for k, _ in seen):
            yield line, "is for the group `*`, with no named group before it", "Use the queue's own max instead."
        seen.add((kind, name))


def _how_much(limit: Limit, queue: QueueConfig, release: str) -> Iterator[tuple[int, str, str]]:
    resource, most = configured_resource(limit.maximum), queue.max_applications
    enforced = USER_LIMITS.covers(release)
    if not limit.maximum and not limit.max_applications:
        yield limit.line, "limits nothing", "Add `maxresources` or `maxapplications`."
    elif resource and not any(resource.values()) and (enforced or not limit.max_applications):
        yield limit.line_of("maxresources"), "has only zeros in maxresources", "To keep someone out, use the ACL."
    if most and (limit.max_applications > most or not (limit.max_applications or enforced)):
        text = f"allows {limit.max_applications or 'any number of'} applications, and the whole queue only {most}"
        yield limit.line_of("maxapplications"), text, f"Give the limit a maxapplications from 1 to {most}."
    if names := above(resource, maximum := configured_resource(queue.maximum)):
        text = f"allows {amounts(resource, names)}, and the whole queue only {amounts(maximum, names)}"
        yield limit.line_of("maxresources", names[0]), text, "Lower the limit, or raise the queue's maximum."
