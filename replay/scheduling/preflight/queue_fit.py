"""Whether an application's queue takes it, and has room for its pods and its gang.

A problem's `line` is the manifest's here, and `against` is the configuration's.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ykreplay.eventstore.model.configuration import Partition
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import effective_queue, settings_of
from ykreplay.eventstore.model.resources import total
from ykreplay.eventstore.model.workloads import PodTemplate
from ykreplay.replay.scheduling import admission
from ykreplay.replay.scheduling.admission import Applicant, Pool, Quota
from ykreplay.replay.scheduling.preflight.gangs import WrittenApplication
from ykreplay.replay.scheduling.preflight.placement import REJECTED, place
from ykreplay.replay.scheduling.preflight.problems import Problem, amounts, listed

Located = tuple[PodTemplate, Problem]  # the template says which manifest the line is in


class _Placed(NamedTuple):
    """An application in the leaf that the placement rules give it."""

    application: WrittenApplication
    partition: Partition
    leaf: str
    release: str

    def settings(self, path: str) -> QueueSettings:
        return settings_of(self.partition, path, self.release, leaf=path == self.leaf)

    def quotas(self) -> list[Quota]:
        pod = self.application.leader.pod
        groups = tuple(pod.user_groups)
        if pod.user and not self.partition.group_resolver:
            groups = admission.default_groups(pod.user, groups)
        return admission.quotas(self.settings, Applicant(self.leaf, pod.user, groups))

    def cite(self, quota: Quota, names: list[str]) -> tuple[int, str]:
        """The line that sets a quota, and what it allows of these resources."""
        path, allowed = quota.pool.queue, amounts(quota.resources, names)
        queue = effective_queue(self.partition, path, self.release, leaf=path == self.leaf)
        line = queue.line_of(quota.setting, names[0]) if quota.entry is None else queue.limits[quota.entry].line
        if quota.pool.is_whole_queue:
            return line, f"{path} may have {allowed}"
        return line, f"{quota.pool.label} may have {allowed} in {path}"


def queue_of(application: WrittenApplication, partition: Partition, release: str) -> str | None:
    pod, namespace = application.leader.pod, application.workloads[0].namespace
    if not (pod.queue or pod.complete):
        return None  # the part that is not known may name a queue
    return place(partition, pod.queue, namespace, pod.user, pod.user_groups, release)


def unadmitted(application: WrittenApplication, partition: Partition, release: str) -> Iterator[Located]:
    """Why the application is rejected, goes to another queue than it asks for, or has a pod that is never placed."""
    name, leader, path = application.name, application.leader, queue_of(application, partition, release)
    rules = partition.line_of("placementrules"), "the placement rules" if partition.placement_rules else "the queues"
    asked, line = (leader.pod.queue or "").lower(), leader.line_of("queue")
    if path == REJECTED:
        fact = f"no placement rule finds {name} a leaf queue"
        if asked:
            fact += f" (it asks for {asked})"
        yield (
            leader,
            Problem(line, fact, "Ask for a leaf queue that exists.", (name,), rules, sequel=", so it is rejected"),
        )
    if not path:
        return
    if asked and not f".{path}".endswith(f".{asked}"):
        fact, sequel = f"{name} asks for the queue {asked}", f", but the placement rules put it in {path}"
        remedy = "Check the name, and that a `provided` rule comes first."
        yield leader, Problem(line, fact, remedy, (name, path), rules, sequel=sequel)
    if application.gang and settings_of(partition, path, release).sort_policy == "fair":
        against = effective_queue(partition, path, release).line_of("properties"), f"{path} sorts by fair"
        fact, sequel = f"{name} has task groups", f", which {path} rejects because its application.sort.policy is fair"
        remedy = "Use a queue that sorts by fifo."
        yield leader, Problem(leader.line_of("gang"), fact, remedy, (name, path), against, sequel=sequel)
    if found := _too_large(_Placed(application, partition, path, release)):
        yield found


def _too_large(placed: _Placed) -> Located | None:
    """The first quota that refuses the gang or a pod even when nothing else runs."""
    application = placed.application
    needs = [(application.leader, "gang", application.reserved)]
    needs += [(template, "size", template.pod.size([placed.release]) or {}) for template in application.templates]
    for quota in placed.quotas():
        for template, part, size in needs:
            names = quota.short_of(size, {})
            if not names:
                continue
            against = placed.cite(quota, names)
            what = (
                f"the gang of {application.name} needs" if part == "gang" else f"a pod of {application.name} asks for"
            )
            outcome = "it is rejected" if part == "gang" and quota.rejects_gang(size) else "it is never placed"
            return template, Problem(
                template.line_of(part),
                f"{what} {amounts(size, names)}",
                sequel=f", but {against[1]}, so {outcome}",
                remedy="Ask for less, or raise that limit.",
                subjects=(application.name, quota.pool.queue),
                against=against,
            )
    return None


def deadlocks(applications: list[WrittenApplication], partition: Partition, release: str) -> Iterator[Located]:
    """Gangs that can each get a part of a quota, and none the whole.

    The core admits a gang that fits the queue's maximum, free or not, and places gangs' placeholders in turn.
    """
    sharing: dict[tuple[Pool, str], list[tuple[_Placed, Quota]]] = defaultdict(list)
    for application in applications:
        path = queue_of(application, partition, release)
        if not path or application.reserved.get("pods", 0) <= 1:
            continue
        placed = _Placed(application, partition, path, release)
        if _too_large(placed):
            continue
        for quota in placed.quotas():
            if quota.resources and quota.pool.is_known:
                sharing[quota.pool, quota.setting].append((placed, quota))
    told: set[str] = set()
    for members in sorted(sharing.values(), key=lambda members: -members[0][1].pool.queue.count(".")):
        first, quota = members[0]
        gangs = [placed.application for placed, _ in members]
        if len(gangs) == 1:
            gangs *= 2  # it may be submitted twice
        at_once = _most_at_once([placed for placed, _ in members])
        for name, room in quota.resources.items():
            rivals = sorted(gangs, key=lambda gang: -gang.reserved.get(name, 0))[:at_once]
            if not told.issuperset(gang.name for gang in rivals) and _can_stick(rivals, name, room):
                told.update(gang.name for gang in rivals)
                yield rivals[0].leader, _deadlock(rivals, quota, name, first.cite(quota, [name]))


def _most_at_once(gangs: list[_Placed]) -> int | None:
    """The lowest maximum of applications that all of them count against."""
    each = [{(quota.pool, quota.applications) for quota in gang.quotas() if quota.applications} for gang in gangs]
    return min((most for _, most in set.intersection(*each)), default=None)


def _can_stick(rivals: list[WrittenApplication], name: str, room: int) -> bool:
    """Whether there can be too little left for any gang's last placeholder when each has all its others."""
    last = [max(group.resource.get(name, 0) for group in gang.gang.task_groups) for gang in rivals if gang.gang]
    held = sum(gang.reserved.get(name, 0) for gang in rivals) - sum(last)
    return len(rivals) > 1 and min(last) > 0 and held + min(last) > room


def _deadlock(rivals: list[WrittenApplication], quota: Quota, name: str, against: tuple[int, str]) -> Problem:
    names, path = list(dict.fromkeys(gang.name for gang in rivals)), quota.pool.queue
    who = f"two runs of {names[0]}" if len(names) == 1 else f"the gangs {listed(names)}"
    needed = amounts(total(*(gang.reserved for gang in rivals)), [name])
    fitting = max(quota.resources[name] // rivals[0].reserved[name], 1)
    where = path if quota.pool.is_whole_queue else f"the limit of {quota.pool.label} in {path}"
    return Problem(
        rivals[0].leader.line_of("gang"),
        f"{who} need {needed} together",
        sequel=f", but {against[1]}, so they can deadlock: submitted at once,"
        " each can hold a part until its placeholders time out",
        remedy=f"Set maxapplications: {fitting} on {where}, or shorten placeholderTimeoutInSeconds.",
        subjects=(*names, path),
        against=against,
    )
