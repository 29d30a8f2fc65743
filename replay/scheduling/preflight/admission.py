"""Whether an application's queue takes it, and has room for its pods and its gang.

A problem's `line` is the manifest's here, and `against` is the configuration's.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ykreplay.eventstore.model.configuration import Limit, Partition, QueueConfig
from ykreplay.eventstore.model.queue_tree import effective_maximum, effective_queue, settings_of
from ykreplay.eventstore.model.resources import Resource, total
from ykreplay.eventstore.model.workloads import PodTemplate
from ykreplay.fsm.state import lineage
from ykreplay.replay.scheduling.preflight.gangs import Application
from ykreplay.replay.scheduling.preflight.placement import REJECTED, place
from ykreplay.replay.scheduling.preflight.problems import Problem, above, amounts, listed

Located = tuple[PodTemplate, Problem]  # the template says which manifest the line is in


class _Level(NamedTuple):
    path: str
    maximum: Resource
    lines: dict[str, int]  # of each resource in the maximum
    applications: int


def queue_of(application: Application, partition: Partition, release: str) -> str | None:
    pod, namespace = application.leader.pod, application.workloads[0].namespace
    return place(partition, pod.queue, namespace, pod.user, pod.user_groups, release)


def _levels(partition: Partition, path: str, release: str) -> Iterator[_Level]:
    """From the leaf up."""
    for level in lineage(path):
        queue = effective_queue(partition, level, release, leaf=level == path)
        lines = {name: queue.line_of("max", name) for name in queue.maximum}
        yield _Level(level, effective_maximum(queue.maximum), lines, queue.max_applications)


def unadmitted(application: Application, partition: Partition, release: str) -> Iterator[Located]:
    name, leader, path = application.name, application.leader, queue_of(application, partition, release)
    rules = partition.line_of("placementrules"), "the placement rules" if partition.placement_rules else "the queues"
    asked = (leader.pod.queue or "").lower()
    if path == REJECTED:
        text = (
            f"no placement rule finds {name} a leaf queue{f' (it asks for {asked})' * bool(asked)}, so it is rejected"
        )
        yield leader, Problem(leader.line_of("queue"), text, "Ask for a leaf queue that exists.", (name,), rules)
    if not path:
        return
    if asked and not f".{path}".endswith(f".{asked}"):
        text = f"{name} asks for the queue {asked}, but the placement rules put it in {path}"
        remedy = "Check the name, and that a `provided` rule comes first."
        yield leader, Problem(leader.line_of("queue"), text, remedy, (name, path), rules)
    if application.gang and (policy := settings_of(partition, path, release).sort_policy) == "fair":
        against = effective_queue(partition, path, release).line_of("properties"), f"{path} sorts by {policy}"
        text = f"{name} has task groups, which {path} rejects because its application.sort.policy is {policy}"
        yield leader, Problem(leader.line_of("gang"), text, "Use a queue that sorts by fifo.", (name, path), against)
    yield from list(_too_large(application, partition, path, release))[:1]


def _too_large(application: Application, partition: Partition, path: str, release: str) -> Iterator[Located]:
    name, leader = application.name, application.leader
    needs = [(leader, "gang", application.reserved)]
    needs += [(template, "size", template.pod.size([release]) or {}) for template in application.templates]
    for level in _levels(partition, path, release):
        own = _user_limit(effective_queue(partition, level.path, release, level.path == path), leader.pod.user)
        for template, part, size in needs:
            what = f"the gang of {name} needs" if part == "gang" else f"a pod of {name} asks for"
            outcome = "it is never placed"
            if names := above(size, level.maximum):
                against = level.lines[names[0]], f"{level.path} may have {amounts(level.maximum, names)}"
                outcome = "it is rejected" if part == "gang" else outcome
            elif own and (names := above(size, allowed := effective_maximum(own.maximum))):
                against = own.line, f"its user may have {amounts(allowed, names)} in {level.path}"
            else:
                continue
            text = f"{what} {amounts(size, names)}, but {against[1]}, so {outcome}"
            remedy = "Ask for less, or raise that limit."
            yield template, Problem(template.line_of(part), text, remedy, (name, level.path), against)


def _user_limit(queue: QueueConfig, user: str | None) -> Limit | None:
    """An unknown user may be any of those who are named, whose limits come before that for `*`."""
    limits = [limit for limit in queue.limits if limit.users]
    if user is None and any(limit.users != ["*"] for limit in limits):
        return None
    return next((limit for limit in limits if user in limit.users or "*" in limit.users), None)


def deadlocks(applications: list[Application], partition: Partition, release: str) -> Iterator[Located]:
    """The core admits a gang that fits the queue's maximum, free or not, and places gangs' placeholders in turn."""
    sharing: dict[str, list[Application]] = defaultdict(list)
    levels: dict[str, _Level] = {}
    leaves: dict[str, set[str]] = defaultdict(set)
    for application in applications:
        path = queue_of(application, partition, release)
        if (
            path
            and application.reserved.get("pods", 0) > 1
            and not any(_too_large(application, partition, path, release))
        ):
            for level in _levels(partition, path, release):
                levels[level.path] = level
                sharing[level.path].append(application)
                leaves[level.path].add(path)
    told: set[str] = set()
    for path in sorted(sharing, key=lambda path: -path.count(".")):
        level, gangs = levels[path], sharing[path]
        at_once = [each.applications for each in _levels(partition, min(leaves[path]), release) if each.applications]
        most = min(at_once, default=0) if len(leaves[path]) == 1 else level.applications
        for name in level.maximum:
            # One gang is taken to be submitted twice.
            rivals = sorted(gangs * (2 if len(gangs) == 1 else 1), key=lambda gang: -gang.reserved.get(name, 0))
            rivals = rivals[: most or None]
            if not told.issuperset(gang.name for gang in rivals) and _can_stick(rivals, name, level.maximum[name]):
                told.update(gang.name for gang in rivals)
                yield rivals[0].leader, _deadlock(rivals, level, name)


def _can_stick(rivals: list[Application], name: str, room: int) -> bool:
    """Whether there can be too little left for any gang's last placeholder when each has all its others."""
    last = [max(group.resource.get(name, 0) for group in gang.gang.task_groups) for gang in rivals if gang.gang]
    held = sum(gang.reserved.get(name, 0) for gang in rivals) - sum(last)
    return len(rivals) > 1 and min(last) > 0 and held + min(last) > room


def _deadlock(rivals: list[Application], level: _Level, name: str) -> Problem:
    names = list(dict.fromkeys(gang.name for gang in rivals))
    who = f"two runs of {names[0]}" if len(names) == 1 else f"the gangs {listed(names)}"
    limit = f"{level.path} may have {amounts(level.maximum, [name])}"
    needed = amounts(total(*(gang.reserved for gang in rivals)), [name])
    text = f"{who} need {needed} together, but {limit}, so they can deadlock: submitted at once,"
    fitting = max(level.maximum[name] // rivals[0].reserved[name], 1)
    remedy = f"Set maxapplications: {fitting} on {level.path}, or shorten placeholderTimeoutInSeconds."
    against = level.lines[name], limit
    line = rivals[0].leader.line_of("gang")
    return Problem(
        line, f"{text} each can hold a part until its placeholders time out", remedy, (*names, level.path), against
    )
