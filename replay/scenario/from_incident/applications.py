"""The applications of a scenario, with their gangs."""

from bisect import bisect_left
from collections import Counter

from ykreplay.eventstore.model import observations
from ykreplay.eventstore.model.releases import TIMEOUT_FROM_CREATION
from ykreplay.eventstore.model.resources import fits
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import ApplicationHistory
from ykreplay.fsm.tables import Core
from ykreplay.replay.scenario.format.workload import ApplicationSpec, GangSpec, TaskGroupSpec
from ykreplay.replay.scenario.from_incident.background import Background
from ykreplay.replay.scenario.from_incident.lives import ObservedPod, bare
from ykreplay.replay.scenario.from_incident.schedule import RunningTimes, set_triggers, typical
from ykreplay.replay.scheduling.order import whole_seconds

_DEFAULT_QUEUE = "root.default"


def applications_of(
    lives: list[ObservedPod], histories: list[ApplicationHistory], seen: Background, end: int
) -> list[ApplicationSpec]:
    """One application for each life of an id."""
    by_id: dict[str, list[ApplicationHistory]] = {}
    for history in histories:
        by_id.setdefault(history.id, []).append(history)
    ends = {name: [one.ended.time if one.ended else end for one in found] for name, found in by_id.items()}
    grouped: dict[tuple[str, int], list[ObservedPod]] = {}
    for life in lives:
        name = life.history.application or ""
        grouped.setdefault((name, bisect_left(ends.get(name, []), life.arrived)), []).append(life)
    times = RunningTimes(lives, end)
    found = (
        _application(name, by_id[name][index] if index < len(by_id.get(name, ())) else None, members, times, seen)
        for (name, index), members in grouped.items()
    )
    return list(filter(None, found))


def _application(
    name: str, history: ApplicationHistory | None, lives: list[ObservedPod], times: RunningTimes, seen: Background
) -> ApplicationSpec | None:
    real, ending = [life for life in lives if not life.is_placeholder], history.ending if history else None
    gang = _gang(real, [life for life in lives if life.is_placeholder], history, seen) if real else None
    if ending == Core.REJECTED and not gang and not any(life.ran for life in real):
        seen.left_out.add("{} that the scheduler rejected.", "application")
        return None
    if not real:
        return None
    set_triggers(real, ending in Core.unsuccessful, times, seen)
    infos = [life.info for life in real if life.info]
    user, groups = seen.owners.get(name, (None, infos[0].user_groups if infos else []))
    queues = (
        history.queue if history else None,
        real[0].history.queue,
        seen.asked_queues.get(name),
        *(i.queue for i in infos),
    )
    if not (queue := next((queue for queue in queues if queue), None)):
        seen.assumed.add(f"The queue of {{}} is unknown; {_DEFAULT_QUEUE} stands in.", "application")
    application = ApplicationSpec(name, queue or _DEFAULT_QUEUE, gang=gang)
    users = (history.user if history else None, user, *(info.user for info in infos))
    application.user = next(filter(None, users), application.user)
    application.user_groups = groups
    if application.user_groups == [application.user]:  # the core's own doing, for a user with no groups
        application.user_groups = []
    application.pods = [life.pod for life in real]
    return application


def _gang(
    real: list[ObservedPod], placeholders: list[ObservedPod], history: ApplicationHistory | None, seen: Background
) -> GangSpec | None:
    if any(life.was_running for life in real):
        if placeholders:
            seen.left_out.add("The placeholders of {} that ran before the evidence begins.", "gang")
        return None
    if written := next((life.info.gang for life in real + placeholders if life.info and life.info.gang), None):
        gang = _as_written(written)
    elif placeholders:
        gang = _as_seen(placeholders, real[0].arrived, history, seen)
    else:
        return None
    _assign_groups(real, gang, bool(history and history.timed_out))
    timed_out = [life.eviction for life in placeholders if life.eviction and life.history.ending == "timed-out"]
    gang.grace = typical(timed_out) or None
    return gang if gang.groups else None


def _as_written(gang: observations.Gang) -> GangSpec:
    groups = [
        TaskGroupSpec(
            group.group, group.members, bare(group.resource), group.selector, group.node_terms, group.tolerations
        )
        for group in gang.task_groups
        if group.members > 0
    ]
    return GangSpec(groups, gang.timeout, "hard" if gang.style == "Hard" else "soft")


def _as_seen(
    placeholders: list[ObservedPod], arrived: int, history: ApplicationHistory | None, seen: Background
) -> GangSpec:
    groups: dict[object, TaskGroupSpec] = {}
    for life in placeholders:
        pod = life.pod
        name = pod.group or f"group-{len(groups) + 1}"
        group = TaskGroupSpec(name, 0, pod.size, pod.selector, pod.affinity, pod.tolerations)
        groups.setdefault(pod.group or life.kind, group).members += 1
    gang = GangSpec(
        list(groups.values()), style="hard" if history and history.ending in (Core.FAILING, Core.FAILED) else "soft"
    )
    placed = [life.history.placed.time for life in placeholders if life.history.placed and life.history.placed.time]
    if history and history.timed_out and placed:
        # The timer starts with the first placement, less the age that the application had when the core got it.
        age = history.stages[0].at.time - whole_seconds(arrived) if TIMEOUT_FROM_CREATION.covers(seen.release) else 0
        gang.timeout = max(round((history.timed_out.time - min(placed) + age) / SECOND), 1) * SECOND
    else:
        seen.assumed.add("No dump or pod list defines {}, taken to be soft, with the default timeout.", "gang")
    return gang


def _assign_groups(real: list[ObservedPod], gang: GangSpec, timed_out: bool) -> None:
    """Puts a pod in the task group that it fits, as a log names the group only when it replaces a placeholder."""
    taken = Counter(life.pod.group for life in real)
    for life in real:
        if life.pod.group is None and life.info is None and (timed_out or not life.history.placed):
            free = (group for group in gang.groups if taken[group.name] < group.members)
            if group := next((group for group in free if fits(life.pod.size, group.size)), None):
                life.pod.group = group.name
                taken[group.name] += 1
        elif life.pod.group is None and life.history.replacing:
            life.pod.group = next((group.name for group in gang.groups if group.size == life.pod.size), None)
