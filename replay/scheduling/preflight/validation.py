"""Everything for which the core refuses a queue configuration. It stops at the first; we list them all."""

import re
from collections.abc import Iterator

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.configuration import Configuration, Flaw, Located, Partition, Quantities, QueueConfig
from ykreplay.eventstore.model.queue_tree import QUEUE_NAME, configured_amount, configured_resource
from ykreplay.eventstore.model.resources import Resource, total
from ykreplay.replay.scheduling.preflight.limit_validation import refused_limits
from ykreplay.replay.scheduling.preflight.problems import Problem, above, amounts, quoted
from ykreplay.replay.scheduling.preflight.rule_validation import refused_rules

_PARTITION_KEYS = {
    "statedumpfilepath": releases.STATE_DUMP_FILE_PATH,
    "usergroupresolver": releases.USER_GROUP_RESOLVER,
    "quotapreemptionenabled": releases.QUOTA_PREEMPTION,
}


def refusals(configuration: Configuration, release: str | None = None) -> list[Problem]:
    problems = list(map(_flaw, configuration.flaws))
    names: set[str] = set()
    for partition in configuration.partitions:
        if partition.name.lower() in names:
            problems.append(Problem(partition.line, f"two partitions are named {partition.name}", "Keep one."))
        names.add(partition.name.lower())
        problems += _partition(partition, release or releases.NEWEST)
    return sorted(problems, key=lambda problem: problem.line)


def _flaw(flaw: Flaw) -> Problem:
    key = quoted(flaw.key)
    text, remedy = {
        "syntax": (
            f"it is not valid YAML ({flaw.expected})",
            "",
        ),
        "unknown-key": (
            f"{key} is not a key that it knows in that place",
            f"Write `{flaw.expected}`." if flaw.expected else "Check its indentation, or remove it.",
        ),
        "repeated-key": (f"the key {key} is given twice", "Keep one, or start a new list item with `-`."),
        "wrong-type": (f"{key} must be {flaw.expected}", ""),
        "no-queues": ("a partition has no `queues`", "Add `queues`, with root as its one entry."),
    }[flaw.problem]
    return Problem(flaw.line, text, remedy)


def _partition(partition: Partition, release: str) -> Iterator[Problem]:
    for key, span in _PARTITION_KEYS.items():
        if key in partition.lines and not span.covers(release):
            yield Problem(partition.lines[key], f"`{key}` is a key only in {span.since} to {span.until}", "Remove it.")
    root = partition.root
    if root.name != "root":
        yield Problem(root.line, "the top queue must be `root`, in lower case", "Rename it.", ("root",))
    for key, quantities in (("max", root.maximum), ("guaranteed", root.guaranteed)):
        if key in root.lines or quantities:
            remedy = "Move it to a queue below root, whose own size is always the cluster's."
            yield Problem(root.line_of(key), f"root may not have `{key}` resources", remedy, ("root",))
    if partition.node_sort_policy not in ("", "fair", "binpacking"):
        text = f"{quoted(partition.node_sort_policy)} is not a node sort policy"
        yield Problem(partition.line_of("type"), text, "Write `fair` or `binpacking`.")
    for name, weight in partition.resource_weights.items():
        if weight < 0:
            yield Problem(partition.line_of("resourceweights", name), f"the weight of {name} is negative")
    for path, queue in partition.walk():
        yield from _children(path, queue, release)
        yield from _acls(path, queue)
        yield from _all_quantities(path, queue)
    for limit in partition.limits:
        yield from _quantities("root", limit, "maxresources", limit.maximum)
    problems: list[Problem] = []
    _guarantee_below("root", root, {}, release, problems)
    yield from problems
    yield from refused_limits(partition, release)
    yield from refused_rules(partition, release)


def _children(path: str, queue: QueueConfig, release: str) -> Iterator[Problem]:
    seen: dict[str, QueueConfig] = {}
    for child in queue.queues:
        below = f"{path}.{child.name.lower()}"
        punctuated = re.search("[:#/@]", child.name) and not releases.PUNCTUATED_QUEUE_NAMES.covers(release)
        if punctuated or not QUEUE_NAME.fullmatch(child.name):
            remedy = "Use 1 to 64 letters, digits, `-` and `_`. For a path with dots, nest `queues`."
            yield Problem(child.line, f"{quoted(child.name)}, in {path}, is not a queue name", remedy, (path,))
        first = seen.setdefault(child.name.lower(), child)
        if first is not child:
            against = first.line, f"the first {below}"
            yield Problem(
                child.line, f"{below} is defined twice", "Merge them; case does not count.", (below,), against
            )
        most = queue.max_applications
        if most and not 0 < child.max_applications <= most:
            own = (
                f"allows {child.max_applications} applications" if child.max_applications else "sets no maxapplications"
            )
            yield Problem(
                child.line_of("maxapplications"),
                f"{below} {own}",
                f"Give {below} a maxapplications from 1 to {most}.",
                (below,),
                (queue.line_of("maxapplications"), f"{path} allows {most} applications"),
                sequel=f", but its parent {path} allows {most}",
            )


def _acls(path: str, queue: QueueConfig) -> Iterator[Problem]:
    for key, acl in (("submitacl", queue.submit_acl), ("adminacl", queue.admin_acl)):
        if len(acl.split()) > 2 or acl.count(" ") > 1:
            remedy = "Write the users, one space, then the groups, with commas and no spaces within each list."
            yield Problem(queue.line_of(key), f"the {key} of {path} has more than one space", remedy, (path,))


def _all_quantities(path: str, queue: QueueConfig) -> Iterator[Problem]:
    parts = [queue, queue.template] if queue.template and not queue.is_leaf else [queue]
    for part in parts:
        yield from _quantities(path, part, "max", part.maximum)
        yield from _quantities(path, part, "guaranteed", part.guaranteed)
    for limit in queue.limits:
        yield from _quantities(path, limit, "maxresources", limit.maximum)


def _quantities(path: str, part: Located, key: str, quantities: Quantities) -> Iterator[Problem]:
    for name, text in quantities.items():
        if configured_amount(name, text) is None:
            remedy = "Write a whole number with at most a suffix such as k, M, G, Mi or Gi; only vcore takes m."
            wrong = f"{quoted(text)} is not a quantity of {name}, in the {key} of {path}"
            yield Problem(part.line_of(key, name), wrong, remedy, (path,))


Bounds = dict[str, tuple[int, str, QueueConfig]]  # for each resource the least maximum above, and whose it is


def _guarantee_below(path: str, queue: QueueConfig, bounds: Bounds, release: str, found: list[Problem]) -> Resource:
    """Checks a subtree, and gives the guarantee that its parent must cover."""
    maximum, guaranteed = configured_resource(queue.maximum), configured_resource(queue.guaranteed)
    for name in above(maximum, {name: bound[0] for name, bound in bounds.items()}):
        whose = "its parent" if bounds[name][1] == path.rpartition(".")[0] else "its ancestor"
        fact = f"{path} may have {amounts(maximum, [name])}"
        found.append(_over(queue.line_of("max", name), fact, f"{whose} {bounds[name][1]}", path, name, bounds))
    own = {name: (amount, path, queue) for name, amount in maximum.items()}
    for name in above(guaranteed, maximum):
        fact = f"{path} is guaranteed {amounts(guaranteed, [name])}"
        found.append(_over(queue.line_of("guaranteed", name), fact, "its own maximum", path, name, own))
    bounds = bounds | {name: bound for name, bound in own.items() if bound[0] <= bounds.get(name, bound)[0]}
    promised = total(
        *(_guarantee_below(f"{path}.{child.name.lower()}", child, bounds, release, found) for child in queue.queues)
    )
    cover = guaranteed
    if not releases.PARTIAL_GUARANTEES.covers(release):
        cover = dict.fromkeys(promised, 0) | guaranteed if any(guaranteed.values()) else {}
    for name in promised:
        fact = f"the queues in {path} are guaranteed {amounts(promised, [name])} in all"
        if name in above(promised, cover):
            sequel = f", more than its own guarantee of {amounts(cover, [name])}"
            remedy = f"Raise the guarantee of {path}, or lower theirs."
            found.append(Problem(queue.line_of("guaranteed", name), fact, remedy, (path,), sequel=sequel))
        elif name in bounds and promised[name] > bounds[name][0]:
            found.append(_over(queue.line, fact, f"the maximum of {bounds[name][1]}", path, name, bounds))
    return guaranteed if any(guaranteed.values()) else promised


def _over(line: int, fact: str, bound: str, path: str, name: str, bounds: Bounds) -> Problem:
    most, owner, queue = bounds[name]
    shown = amounts({name: most}, [name])
    against = queue.line_of("max", name), f"{owner} may have {shown}"
    remedy = f"Lower it, or raise the maximum of {owner}."
    return Problem(line, fact, remedy, (path,), against, sequel=f", more than {bound} ({shown})")
