"""Where the placement rules put an application, and which queues they can reach at all."""

import re
from collections.abc import Sequence

from ykreplay.eventstore.model.configuration import Filter, Partition, PlacementRule
from ykreplay.eventstore.model.queue_tree import PATTERN_SIGNS, configured_ancestry
from ykreplay.eventstore.model.releases import FALLS_TO_DEFAULT_QUEUE

REJECTED = ""
DEFAULT_QUEUE = "root.default"
_NAMESPACE = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")


def rules_of(partition: Partition) -> list[PlacementRule]:
    return partition.placement_rules or [PlacementRule(name="provided", line=partition.line)]


def place(
    partition: Partition,
    queue: str | None = None,
    namespace: str | None = None,
    user: str | None = None,
    groups: Sequence[str] = (),
    release: str | None = None,
) -> str | None:
    """The leaf's path, or REJECTED. None if it turns on something unknown. ACLs are taken to let the user in."""
    if not queue and not FALLS_TO_DEFAULT_QUEUE.covers(release):
        queue = DEFAULT_QUEUE
    for rule in rules_of(partition):
        path = _apply(partition, rule, queue or "", namespace, user, groups)
        if path is None or (path and _can_be_leaf(partition, path)):
            return path
    found = exists(partition, DEFAULT_QUEUE) and _can_be_leaf(partition, DEFAULT_QUEUE)
    return DEFAULT_QUEUE if found and FALLS_TO_DEFAULT_QUEUE.covers(release) else REJECTED


def exists(partition: Partition, path: str) -> bool:
    return len(configured_ancestry(partition, path)) > path.count(".")


def _can_be_leaf(partition: Partition, path: str) -> bool:
    return configured_ancestry(partition, path)[-1].is_leaf == exists(partition, path)


def _apply(
    partition: Partition,
    rule: PlacementRule,
    queue: str,
    namespace: str | None,
    user: str | None,
    groups: Sequence[str],
) -> str | None:
    """The path that one rule gives. REJECTED passes the application to the next rule, and None is unknown."""
    tag = namespace if rule.value.lower() == "namespace" else None
    name = {"provided": queue, "user": user, "fixed": rule.value, "tag": tag}.get(rule.name.lower())
    passes = _passes(rule.filter, user, groups)
    if name == "" or passes is False:
        return REJECTED
    if name is None or passes is None:
        return None
    path = name.lower()
    if not path.startswith("root.") or rule.name.lower() == "user":
        parent = _apply(partition, rule.parent, queue, namespace, user, groups) if rule.parent else "root"
        if not parent:
            return parent
        path = f"{parent}.{path if rule.name.lower() == 'fixed' else path.replace('.', '_dot_')}"
    return path if rule.create or exists(partition, path) else REJECTED


def _passes(only: Filter | None, user: str | None, groups: Sequence[str]) -> bool | None:
    """Whether a rule's filter lets the user through. None if the user is unknown, or it has a regular expression.

    Such an expression is never run: it is written for Go, where none can take for ever.
    """
    if only is None:
        return True
    if not (only.users or only.groups):
        matches = True
    elif user is None or any(len(names) == 1 and PATTERN_SIGNS.search(names[0]) for names in (only.users, only.groups)):
        return None
    else:
        matches = user in only.users or not set(groups).isdisjoint(only.groups)
    return not matches if only.type == "deny" else matches


def can_name(rule: PlacementRule, path: str) -> bool:
    """Whether some application could get this path from the rule."""
    name, value = rule.name.lower(), rule.value.lower()
    if name == "provided" or (name == "tag" and value != "namespace"):
        return True  # it may be given a whole path
    if name == "fixed" and value.startswith("root"):
        return path == value
    own = value if name == "fixed" else path.rpartition(".")[2]
    if not path.endswith(f".{own}") or (name == "tag" and not _NAMESPACE.fullmatch(own)):
        return False
    parent = path.removesuffix(f".{own}")
    if rule.parent is None:
        return parent == "root"
    return parent != "root" and can_name(rule.parent, parent)


def takes_everything(partition: Partition, rule: PlacementRule) -> bool:
    """Whether no application gets past the rule to a later one."""
    *above, last = chain = rule.chain()
    if any(link.filter for link in chain) or any(link.name.lower() != "fixed" for link in above):
        return False
    if last.name.lower() not in ("user", "fixed") and last.value.lower() != "namespace":
        return False
    # Stand-ins that no configured queue is named after.
    path = _apply(partition, rule, "", "?", "?", ())
    if not path or not _can_be_leaf(partition, path):
        return False
    queues = configured_ancestry(partition, path)
    # A namespace or a user that is named like a parent queue falls through, which some use on purpose.
    falls = path.endswith("?") and any(not child.is_leaf for child in queues[-1].queues)
    return not falls and any(is_open(queue.submit_acl) or is_open(queue.admin_acl) for queue in queues)


def is_open(acl: str) -> bool:
    return "*" in acl.split(" ")
