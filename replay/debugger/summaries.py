"""What the fold knows but keeps in no single field. Each function here is a field of the record that it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import UNSET, Struct, UnsetType

from ykreplay.eventstore.model.observations import GroupCounters
from ykreplay.eventstore.model.resources import Resource, total
from ykreplay.fsm.state import Application, Mark, Pod, Queue, State, within
from ykreplay.fsm.tables import Core
from ykreplay.replay.debugger.dumps import Dumps


class Moment(NamedTuple):
    state: State
    dumps: Dumps


class User(Struct):
    name: str


class TaskGroupSummary(Struct):
    placeholders: int | None  # that are allocated
    pending: int | None  # placeholders that wait for a node
    counters: GroupCounters | UnsetType | None  # as of the last dump, since no line of the log gives them


class PodView(Struct):
    state: str | None
    since: Mark | None


def task_groups(moment: Moment, application: Application) -> dict[str, TaskGroupSummary]:
    pods = [pod for pod in moment.state.pods_of(application) if pod.phase]
    placeholders = [pod for pod in pods if pod.placeholder is not False]
    all_known = application.whole and all(pod.placeholder and pod.group for pod in placeholders)
    counters = _counters(moment, application)

    def count(group: str, phase: str) -> int | None:
        return sum(pod.group == group and pod.phase == phase for pod in placeholders) if all_known else None

    return {
        group: TaskGroupSummary(
            placeholders=count(group, "allocated"),
            pending=count(group, "pending"),
            counters=None if counters is None else counters.get(group, UNSET),
        )
        for group in sorted({pod.group for pod in pods if pod.group}.union(counters or ()))
    }


def _counters(moment: Moment, application: Application) -> dict[str, GroupCounters] | None:
    """By task group. None if no dump of this run has shown them yet."""
    for dump in moment.dumps.up_to(moment.state.seq):
        for dumped in dump.applications or []:
            if dumped.id == application.id and (dumped.counters or not (dump.partial or dump.books_unread)):
                return {counters.group: counters for counters in dumped.counters}
    return None


def reservations(moment: Moment, application: Application) -> dict[str, str]:
    """The node that each pod has reserved."""
    return {pod.short: pod.reserved for pod in moment.state.pods_of(application) if pod.reserved}


def running_applications(moment: Moment, owner: Queue | User) -> list[str] | None:
    applications = _applications_of(moment.state, owner)
    if applications is None:
        return None
    return sorted(application.id for application in applications if application.state in Core.running)


def victims(moment: Moment, queue: Queue) -> list[str]:
    """The pods that are chosen for preemption, and still hold their resources."""
    return sorted(pod.short for pod in _victims(moment.state, queue))


def preempting(moment: Moment, queue: Queue) -> Resource | None:
    return _size(_victims(moment.state, queue)) if moment.state.whole else None


def _victims(state: State, queue: Queue) -> list[Pod]:
    return [pod for pod in state.pods.values() if pod.preempted_at and within(pod.in_queue, queue.path)]


def allocated(moment: Moment, user: User) -> Resource | None:
    return _held_by(moment.state, user, "allocated")


def pending(moment: Moment, user: User) -> Resource | None:
    return _held_by(moment.state, user, "pending")


def _held_by(state: State, user: User, phase: str) -> Resource | None:
    applications = _applications_of(state, user)
    if applications is None:
        return None
    return _size([pod for application in applications for pod in state.pods_of(application) if pod.phase == phase])


def _applications_of(state: State, owner: Queue | User) -> list[Application] | None:
    """None if some application may be the owner's, and the evidence does not say."""
    alive = [application for application in state.applications.values() if application.alive]
    if not state.whole:
        return None
    if isinstance(owner, Queue):
        return [application for application in alive if within(application.queue, owner.path)]
    if any(found.user is None and any(pod.phase for pod in state.pods_of(found)) for found in alive):
        return None
    return [application for application in alive if application.user == owner.name]


def _size(pods: list[Pod]) -> Resource | None:
    if any(pod.resource is None for pod in pods):
        return None
    return total(*(pod.resource for pod in pods))


def shim(moment: Moment, pod: Pod) -> PodView:
    return PodView("forgotten" if pod.dropped else pod.task, since=pod.task_at)


def core(moment: Moment, pod: Pod) -> PodView:
    if pod.phase is None and pod.phase_at:
        return PodView("released", since=pod.phase_at)
    return PodView(pod.phase, since=pod.phase_at)


def kubernetes(moment: Moment, pod: Pod) -> PodView:
    if pod.gone:
        return PodView("gone", since=pod.ended_at or pod.missing_at)
    return PodView(pod.info.phase if pod.info else None, since=pod.seen_at)


SUMMARIES: dict[type, tuple[Callable[[Moment, Any], Any], ...]] = {
    Application: (task_groups, reservations),
    Queue: (running_applications, preempting, victims),
    User: (allocated, pending, running_applications),
    Pod: (shim, core, kubernetes),
}
