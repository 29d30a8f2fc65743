"""The placement rules for which the core refuses a configuration."""

import re
import warnings
from collections.abc import Iterator

from ykreplay.eventstore.model.configuration import Filter, Partition, PlacementRule, QueueConfig
from ykreplay.eventstore.model.queue_tree import GROUP_NAME, PATTERN_SIGNS, QUEUE_NAME, RULE_NAMES, USER_NAME
from ykreplay.eventstore.model.releases import FIXED_RULE_LEAVES, FIXED_RULE_NAMES_CHECKED
from ykreplay.replay.scheduling.preflight.problems import Problem, quoted

_NOT_IN_GO = re.compile(r"(?<!\\)(?:\(\?<?[=!]|\\[1-9](?!\d))")
_ONLY_IN_GO = re.compile(r"\\[pPzQx]|\(\?")


def refused_rules(partition: Partition, release: str) -> Iterator[Problem]:
    for rule in partition.placement_rules:
        problems = [problem for link in rule.chain() for problem in _link(link, release)]
        yield from problems or _fixed_path(partition.root, rule, release)


def _link(rule: PlacementRule, release: str) -> Iterator[Problem]:
    """The faults of one rule. Most pass the admission controller: a reload then fails, and a restart has no rules."""
    name, value = rule.name.lower(), rule.value.lower()
    if name not in (*RULE_NAMES, "test"):
        yield Problem(rule.line, f"{quoted(rule.name)} is not a placement rule", f"Use one of {', '.join(RULE_NAMES)}.")
    elif name in ("fixed", "tag") and not value:
        yield Problem(rule.line, f"a {name} rule has no value", "Add `value`.")
    elif name == "fixed" and rule.parent and value.startswith("root"):
        sequel = f", but its value {quoted(rule.value)} starts with root"
        remedy = "Remove the parent rule, or give only the queue's own name."
        yield Problem(rule.line_of("value"), "a fixed rule has a parent rule", remedy, sequel=sequel)
    elif (
        name == "fixed"
        and FIXED_RULE_NAMES_CHECKED.covers(release)
        and not all(map(QUEUE_NAME.fullmatch, value.split(".")))
    ):
        yield Problem(rule.line_of("value"), f"{quoted(rule.value)}, in a fixed rule, is not a queue's path")
    if rule.filter:
        yield from _filter(rule.filter)


def _filter(only: Filter) -> Iterator[Problem]:
    if only.type.lower() not in ("", "allow", "deny"):
        yield Problem(only.line_of("type"), f"{quoted(only.type)} is not a type of filter", "Write `allow` or `deny`.")
    for key, names, plain in (("users", only.users, USER_NAME), ("groups", only.groups, GROUP_NAME)):
        if len(names) == 1 and not plain.fullmatch(names[0]) and not _is_pattern(names[0]):
            text = f"{quoted(names[0])}, in a filter's {key}, is neither a name nor a regular expression"
            yield Problem(only.line_of(key), text, "To match everyone, leave the filter out.")


def _is_pattern(text: str) -> bool:
    """Whether Go can compile it. Syntax that only Go has gets the benefit of the doubt."""
    if not PATTERN_SIGNS.search(text) or _NOT_IN_GO.search(text):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)
    except (re.error, RecursionError, OverflowError):
        return bool(_ONLY_IN_GO.search(text))
    return True


def _fixed_path(root: QueueConfig, rule: PlacementRule, release: str) -> Iterator[Problem]:
    """Follows a chain's leading fixed rules down the tree. Like the core, it goes by `parent` as it is written."""
    chain, path, fixed = rule.chain(), "root", 0
    while fixed < len(chain) and chain[fixed].name == "fixed":
        value, fixed = chain[fixed].value, fixed + 1
        path = value.lower() if value.startswith("root") else f"{path}.{value.lower()}"
    if not fixed:
        return
    line, wants_parent = chain[fixed - 1].line_of("value"), fixed < len(chain) or not FIXED_RULE_LEAVES.covers(release)
    queue, reached = QueueConfig(parent=True, queues=[root]), ""
    for name in path.split("."):
        child = next((child for child in queue.queues if child.name == name), None)
        if not queue.parent and (queue.is_leaf or not FIXED_RULE_LEAVES.covers(release)):
            yield _needs_parent(line, reached, queue)
            return
        if child is None:
            if not rule.create:
                remedy = "Define the queue, with its name in lower case, or add `create: true` to the rule."
                yield Problem(line, f"a fixed rule names {path}", remedy, (path,), sequel=", which does not exist")
            return
        queue, reached = child, f"{reached}.{name}".lstrip(".")
    if wants_parent and not queue.parent:
        yield _needs_parent(line, path, queue)
    elif queue.parent and not wants_parent:
        fact, against = f"a fixed rule places applications in {path}", (queue.line, f"{path} is a parent")
        yield Problem(line, fact, "Name a leaf queue.", (path,), against, sequel=", which is a parent")


def _needs_parent(line: int, path: str, queue: QueueConfig) -> Problem:
    text = f"a placement rule needs {path} to be a parent, and it does not have `parent: true`"
    return Problem(line, text, f"Add `parent: true` to {path}.", (path,), (queue.line, f"the queue {path}"))
