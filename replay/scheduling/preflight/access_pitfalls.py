"""Placement rules and ACLs that the core accepts, and that keep out or let in more than they seem to."""

import re
from collections.abc import Iterator

from ykreplay.eventstore.model.configuration import Filter, Partition, PlacementRule, QueueConfig
from ykreplay.eventstore.model.queue_tree import ACL_NAMES, GROUP_NAME, PATTERN_SIGNS, USER_NAME, effective_queue
from ykreplay.eventstore.model.releases import PUNCTUATED_USER_NAMES
from ykreplay.fsm.state import lineage
from ykreplay.replay.scheduling.preflight.placement import DEFAULT_QUEUE, can_name, is_open, rules_of, takes_everything
from ykreplay.replay.scheduling.preflight.problems import Problem, listed, quoted

Queues = dict[str, QueueConfig]  # by path


def access_pitfalls(partition: Partition, release: str) -> Iterator[Problem]:
    rules = rules_of(partition)
    last = next((index for index, rule in enumerate(rules) if takes_everything(partition, rule)), None)
    live = rules if last is None else rules[: last + 1]
    if dead := rules[len(live) :]:
        fact = f"the {dead[0].name} rule is never tried"
        sequel = f", as the {live[-1].name} rule before it places every application"
        against = live[-1].line, "the rule that places everything"
        yield Problem(dead[0].line, fact, "Put the general rule last.", against=against, sequel=sequel)
    queues = dict(partition.walk())
    leaves = {path: queue for path, queue in queues.items() if queue.is_leaf}
    # Nobody minds a default queue that stays empty.
    unreached = [p for p in leaves if p != DEFAULT_QUEUE and not any(can_name(rule, p) for rule in (*live, *dead))]
    if unreached:
        fact = f"no placement rule can put an application in {listed(unreached)}"
        sequel = ", even if a pod asks for it"
        against = partition.line_of("placementrules"), "the placement rules"
        remedy = "Put a `provided` rule first, or add a rule that leads there."
        yield Problem(leaves[unreached[0]].line, fact, remedy, tuple(unreached), against, sequel=sequel)
    yield from _closed(queues, leaves)
    for path, queue in partition.walk():
        yield from _acls(queues, path, queue)
        yield from _lost_properties(partition, path, queue, live, release)
    for rule in rules:
        for link in rule.chain():
            if link.filter:
                yield from _filter(link.filter, release)


def _filter(only: Filter, release: str) -> Iterator[Problem]:
    if only.type != "deny" and only.type.lower() == "deny":
        text = f"a filter of type {quoted(only.type)} allows those whom it names, and nobody else"
        yield Problem(only.line_of("type"), text, "Write `deny` in lower case.")
    for key, entries, valid in (("users", only.users, USER_NAME), ("groups", only.groups, GROUP_NAME)):
        dropped = [entry for entry in entries if not valid.fullmatch(entry) or _is_too_new(entry, release)]
        if len(entries) < 2 or not dropped:
            continue
        fact = f"a placement filter drops {listed([quoted(entry) for entry in dropped])} from its {key}"
        if any(map(PATTERN_SIGNS.search, dropped)):
            reason = "a pattern counts only as a list's sole entry"
            remedy = "Write the whole list as one pattern, such as `^(one|two-.*)$`."
        else:
            reason = "a list takes only names that YuniKorn finds valid"
            remedy = "Write the whole list as one pattern, which may match any name."
        kept = [entry for entry in entries if entry not in dropped]
        outcome = f"only {listed(kept)}" if kept else "nobody"
        yield Problem(only.line_of(key), fact, remedy, sequel=f", as {reason}, so that list matches {outcome}")


def _is_too_new(name: str, release: str) -> bool:
    return bool(re.search("[#/]", name)) and not PUNCTUATED_USER_NAMES.covers(release)


def _has_acl(queue: QueueConfig) -> bool:
    return bool(queue.submit_acl.strip() or queue.admin_acl.strip())


def _closed(queues: Queues, leaves: Queues) -> Iterator[Problem]:
    """The leaves that nobody may submit to. One with an empty ACL is taken to be closed on purpose."""
    if not any(map(_has_acl, queues.values())):
        fact = "no queue has a submitacl or an adminacl"
        remedy = "Add `submitacl: '*'` to root, or name who may submit."
        yield Problem(queues["root"].line, fact, remedy, ("root",), sequel=", so every application is rejected")
    elif closed := [
        path
        for path, leaf in leaves.items()
        if "submitacl" not in leaf.lines and not any(_has_acl(queues[level]) for level in lineage(path))
    ]:
        fact, sequel = f"nobody may submit to {listed(closed)}", ", as there is no ACL there or above"
        yield Problem(leaves[closed[0]].line, fact, "Add a submitacl.", tuple(closed), sequel=sequel)


def _acls(queues: Queues, path: str, queue: QueueConfig) -> Iterator[Problem]:
    if queue.submit_acl.strip() and not is_open(queue.submit_acl):
        for owner in lineage(path)[1:]:
            higher = queues[owner]
            if is_open(higher.submit_acl) or is_open(higher.admin_acl):
                key = "submitacl" if is_open(higher.submit_acl) else "adminacl"
                fact = f"the submitacl of {path} keeps nobody out"
                sequel = f", as {owner} lets everyone into all below it"
                remedy = f"Take `*` off {owner}, and give each queue its own ACL."
                against = higher.line_of(key), f"the {key} of {owner} is `*`"
                yield Problem(queue.line_of("submitacl"), fact, remedy, (path,), against, sequel=sequel)
                return
    for key, acl in (("submitacl", queue.submit_acl), ("adminacl", queue.admin_acl)):
        lists = [] if is_open(acl) else zip(acl.split(" "), ACL_NAMES, strict=False)
        dropped = [name for names, valid in lists for name in names.split(",") if name and not valid.fullmatch(name)]
        if dropped:
            fact = f"{quoted(dropped[0])} in the {key} of {path} is ignored"
            remedy = "Use a group whose name has only letters, digits, `-` and `_`."
            yield Problem(queue.line_of(key), fact, remedy, (path,), sequel=", as an ACL cannot have such a name")
        elif ", " in acl:
            fact, sequel = f"the {key} of {path} has a space after a comma", ", so the names after it count as groups"
            yield Problem(queue.line_of(key), fact, "Remove the space.", (path,), sequel=sequel)


def _lost_properties(
    partition: Partition, path: str, queue: QueueConfig, rules: list[PlacementRule], release: str
) -> Iterator[Problem]:
    """Properties that created queues do not inherit, on a parent with no configured child that they could be for."""
    created = f"{path}.created"
    if queue.is_leaf or queue.queues or not any(rule.create and can_name(rule, created) for rule in rules):
        return
    kept = effective_queue(partition, created, release).properties
    for key, default in (("application.sort.policy", "fifo"), ("preemption.delay", "30s")):
        if queue.properties.get(key, default) not in (default, "stateaware") and key not in kept:
            fact = f"`{key}` in {path} has no effect"
            sequel = ", as the queues that rules create there inherit no properties"
            yield Problem(
                queue.line_of("properties", key), fact, "Set it in the `childtemplate`.", (path,), sequel=sequel
            )
