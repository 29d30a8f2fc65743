"""The three lifecycles, in YuniKorn's own words. An edge from a state to itself is never logged."""

from itertools import pairwise

from ykreplay.eventstore.model.events import ApplicationMoved, ShimApplicationMoved, TaskMoved, Transition
from ykreplay.eventstore.model.releases import MISPRINTED_SHIM_TRIGGERS, between
from ykreplay.fsm.lifecycle import Edge, Lifecycle, Releases

CORE_APPLICATION = Lifecycle(
    "core-application",
    [
        Edge("runApplication", "New Resuming", "Accepted"),
        Edge("runApplication", "Accepted", "Starting", until="1.5.2"),
        Edge("runApplication", "Starting", "Running", until="1.5.2"),
        Edge("runApplication", "Accepted", "Running", since="1.6.0"),
        Edge("runApplication", "Running Completing", "Running"),
        Edge("completeApplication", "Accepted Running", "Completing"),
        Edge("completeApplication", "Starting", "Completing", until="1.5.2"),
        Edge("completeApplication", "Completing", "Completed"),
        Edge("resumeApplication", "New Accepted", "Resuming"),
        Edge("failApplication", "New Accepted Running", "Failing"),
        Edge("failApplication", "Starting", "Failing", until="1.5.2"),
        Edge("failApplication", "Failing", "Failed"),
        Edge("rejectApplication", "New", "Rejected"),
        Edge("expireApplication", "Completed Failed Rejected", "Expired"),
    ],
)

SHIM_APPLICATION = Lifecycle(
    "shim-application",
    [
        Edge("SubmitApplication", "New", "Submitted"),
        Edge("RecoverApplication", "New", "Recovering", until="1.4.0"),
        Edge("AcceptApplication", "Submitted", "Accepted"),
        Edge("AcceptApplication", "Recovering", "Accepted", until="1.4.0"),
        Edge("RejectApplication", "Submitted", "Rejected"),
        Edge("RejectApplication", "Recovering", "Rejected", until="1.4.0"),
        Edge("TryReserve", "Accepted", "Reserving"),
        Edge("UpdateReservation", "Reserving", "Reserving"),
        Edge("ResumingApplication", "Reserving", "Resuming"),
        Edge("AppTaskCompleted", "Resuming", "Resuming"),
        Edge("RunApplication", "Accepted Reserving Resuming Running", "Running"),
        Edge("ReleaseAppAllocation", "Running", "Running"),
        Edge("ReleaseAppAllocation", "Accepted Reserving", "Running", since="1.6.0"),
        Edge("ReleaseAppAllocation", "Failing", "Failing"),
        Edge("ReleaseAppAllocation", "Resuming", "Resuming"),
        Edge("ReleaseAppAllocationAsk", "Accepted Reserving Running", "Running", until="1.5.2"),
        Edge("ReleaseAppAllocationAsk", "Failing", "Failing", until="1.5.2"),
        Edge("ReleaseAppAllocationAsk", "Resuming", "Resuming", until="1.5.2"),
        Edge("CompleteApplication", "Running", "Completed"),
        Edge("FailApplication", "Submitted Accepted Reserving Running", "Failing"),
        Edge("FailApplication", "Failing Rejected", "Failed"),
        Edge("KillApplication", "Accepted Reserving Running", "Killing"),
        Edge("KilledApplication", "Killing", "Killed"),
    ],
)

TASK = Lifecycle(
    "shim-task",
    [
        Edge("InitTask", "New", "Pending"),
        Edge("SubmitTask", "Pending", "Scheduling"),
        Edge("TaskAllocated", "Scheduling", "Allocated"),
        Edge("TaskAllocated", "Completed", "Completed"),
        Edge("TaskBound", "Allocated", "Bound"),
        Edge("CompleteTask", "New Pending Scheduling Allocated Bound", "Completed"),
        Edge("CompleteTask", "Rejected Failed Killing Killed Completed", "Completed"),
        Edge("TaskRejected", "New Pending Scheduling", "Rejected"),
        Edge("TaskFail", "Allocated Rejected", "Failed"),
        Edge("TaskFail", "New Pending Scheduling", "Failed", since="1.5.1"),
        Edge("KillTask", "Pending Scheduling Allocated Bound", "Killing"),
        Edge("TaskKilled", "Killing", "Killed"),
    ],
)

MACHINES: dict[type[Transition], Lifecycle] = {
    ApplicationMoved: CORE_APPLICATION,
    ShimApplicationMoved: SHIM_APPLICATION,
    TaskMoved: TASK,
}

# 1.5 prints each of the shim application's triggers under the name of the one before it.
_MISPRINTING = tuple(between(*MISPRINTED_SHIM_TRIGGERS))
_PRINTED_ORDER = """RecoverApplication AcceptApplication TryReserve UpdateReservation RunApplication RejectApplication
    CompleteApplication FailApplication KillApplication KilledApplication ReleaseAppAllocation
    ReleaseAppAllocationAsk AppStateChange ResumingApplication AppTaskCompleted"""
_MEANT: dict[str | None, str] = dict(pairwise(_PRINTED_ORDER.split()))


def true_trigger(event: ShimApplicationMoved, releases: Releases) -> str | None:
    misprinting = [release in _MISPRINTING for release in releases] or [True, False]
    if event.inferred or not any(misprinting):
        return event.trigger
    meant = _MEANT.get(event.trigger, event.trigger)
    fits = SHIM_APPLICATION.allows(_MISPRINTING, event.from_state, meant, event.to_state)
    return meant if fits or all(misprinting) else event.trigger
