"""Which of a scenario's happenings an event of the scheduler's log shows."""

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.scenario.format.steps import Happening

_OF_PODS: dict[type[e.Event], Happening] = {
    e.PodAdded: "is seen",
    e.AskAdded: "is asked for",
    e.AllocationRecovered: "is recovered",
    e.TaskRemoved: "is forgotten",
    e.Reserved: "reserves a node",
}
_OF_APPLICATIONS: dict[type[e.Event], Happening] = {
    e.ApplicationPlaced: "is accepted",
    e.PlaceholdersTimedOut: "times out",
}
_PROCEEDING = ("TryReserve", "RunApplication")  # the shim decides whether to make placeholders
_ENDS: dict[str, Happening] = {Core.COMPLETED: "completes", Core.FAILED: "fails"}


def passing_moment(event: e.Event) -> tuple[Happening, str] | None:
    """The start of a short-lived state. A step can aim at it, but one derived from evidence has no need to."""
    if isinstance(event, e.Allocated) and event.pod:
        return "is placed", event.pod
    if isinstance(event, e.Preempted) and event.pod:
        return "is preempted", event.pod
    if isinstance(event, e.ApplicationMoved) and event.application and event.to_state == Core.COMPLETING:
        return "is idle", event.application
    return None


def logged_happening(event: e.Event) -> tuple[Happening, str] | None:
    """What the event shows, and the UID or application that it came to."""
    if isinstance(event, e.TaskMoved) and event.pod and event.to_state in (Task.COMPLETED, *Task.failed):
        return "is dropped", event.pod
    if isinstance(event, e.ApplicationMoved) and event.application and event.to_state in _ENDS:
        return _ENDS[event.to_state], event.application
    if isinstance(event, e.ShimApplicationMoved) and event.application and event.trigger in _PROCEEDING:
        return "proceeds", event.application
    if type(event) in _OF_PODS and event.pod:
        return _OF_PODS[type(event)], event.pod
    if type(event) in _OF_APPLICATIONS and event.application:
        return _OF_APPLICATIONS[type(event)], event.application
    return None
