"""The three lifecycles in YuniKorn's own words: their states, what is true of each, and their edges.

Code elsewhere asks for a property, such as `Core.running`, and names a state only where it means that very one.
A state with no property is replayed and never blamed. An edge from a state to itself is never logged.
"""

from itertools import pairwise
from typing import Literal

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.events import ApplicationMoved, ShimApplicationMoved, TaskMoved, Transition
from ykreplay.eventstore.model.times import COMPLETING_TIMER, MINUTE
from ykreplay.fsm.lifecycle import Edge, Lifecycle, Releases, StateTable

CoreProperty = Literal[
    "unstarted",  # no real pod of it has been placed
    "running",  # it counts against maxapplications
    "empty",  # it has no ask or allocation for a real pod
    "never idle",  # it moves on as soon as it holds nothing
    "gang given up",  # it gets here when its gang's timer runs out too soon
    "unsuccessful",
    "ended",
]


class Core:
    """The states of an application in the core."""

    table = StateTable[CoreProperty]()

    NEW = table.add("New", "unstarted", "empty", "never idle")
    ACCEPTED = table.add("Accepted", "unstarted", "never idle")
    STARTING = table.add("Starting", "running", "never idle", timer=5 * MINUTE)
    RUNNING = table.add("Running", "running", "never idle")
    COMPLETING = table.add("Completing", "empty", timer=COMPLETING_TIMER)
    COMPLETED = table.add("Completed", "ended")
    RESUMING = table.add("Resuming", "gang given up", "never idle")
    FAILING = table.add("Failing", "gang given up", "unsuccessful", "never idle")
    FAILED = table.add("Failed", "unsuccessful", "ended")
    REJECTED = table.add("Rejected", "unsuccessful", "ended")
    EXPIRED = table.add("Expired", "ended")

    unstarted = table.having("unstarted")
    running = table.having("running")
    empty = table.having("empty")
    never_idle = table.having("never idle")
    gang_given_up = table.having("gang given up")
    unsuccessful = table.having("unsuccessful")
    ended = table.having("ended")


CORE_APPLICATION = Lifecycle(
    "core-application",
    Core.table.properties,
    [
        Edge("runApplication", "New Resuming", "Accepted"),
        Edge("runApplication", "Accepted", "Starting", releases.STARTING_STATE),
        Edge("runApplication", "Starting", "Running", releases.STARTING_STATE),
        Edge("runApplication", "Accepted", "Running", releases.NO_STARTING_STATE),
        Edge("runApplication", "Running Completing", "Running"),
        Edge("completeApplication", "Accepted Running", "Completing"),
        Edge("completeApplication", "Starting", "Completing", releases.STARTING_STATE),
        Edge("completeApplication", "Completing", "Completed"),
        Edge("resumeApplication", "New Accepted", "Resuming"),
        Edge("failApplication", "New Accepted Running", "Failing"),
        Edge("failApplication", "Starting", "Failing", releases.STARTING_STATE),
        Edge("failApplication", "Failing", "Failed"),
        Edge("rejectApplication", "New", "Rejected"),
        Edge("expireApplication", "Completed Failed Rejected", "Expired"),
    ],
)

ShimProperty = Literal[
    "awaits core",  # the core has yet to accept or reject it
    "awaits gang",  # its real pods are held back
    "passing",  # it submits no pod, and the shim moves it on by itself
    "given up",  # it will never submit another pod
]


class Shim:
    """The states of an application in the shim."""

    table = StateTable[ShimProperty]()

    NEW = table.add("New", "passing")
    SUBMITTED = table.add("Submitted", "awaits core")
    RECOVERING = table.add("Recovering", "awaits core")
    ACCEPTED = table.add("Accepted", "passing")
    RESERVING = table.add("Reserving", "awaits gang")
    RESUMING = table.add("Resuming", "awaits gang")
    RUNNING = table.add("Running")
    REJECTED = table.add("Rejected", "given up")
    COMPLETED = table.add("Completed", "given up")
    FAILING = table.add("Failing", "given up")
    FAILED = table.add("Failed", "given up")
    KILLING = table.add("Killing", "given up")
    KILLED = table.add("Killed", "given up")

    awaiting_core = table.having("awaits core")
    awaiting_gang = table.having("awaits gang")
    passing = table.having("passing")
    given_up = table.having("given up")


SHIM_APPLICATION = Lifecycle(
    "shim-application",
    Shim.table.properties,
    [
        Edge("SubmitApplication", "New", "Submitted"),
        Edge("RecoverApplication", "New", "Recovering", releases.RECOVERY_BEFORE_SCHEDULING),
        Edge("AcceptApplication", "Submitted", "Accepted"),
        Edge("AcceptApplication", "Recovering", "Accepted", releases.RECOVERY_BEFORE_SCHEDULING),
        Edge("RejectApplication", "Submitted", "Rejected"),
        Edge("RejectApplication", "Recovering", "Rejected", releases.RECOVERY_BEFORE_SCHEDULING),
        Edge("TryReserve", "Accepted", "Reserving"),
        Edge("UpdateReservation", "Reserving", "Reserving"),
        Edge("ResumingApplication", "Reserving", "Resuming"),
        Edge("AppTaskCompleted", "Resuming", "Resuming"),
        Edge("RunApplication", "Accepted Reserving Resuming Running", "Running"),
        Edge("ReleaseAppAllocation", "Running", "Running"),
        Edge("ReleaseAppAllocation", "Accepted Reserving", "Running", releases.ASKS_RELEASED_AS_ALLOCATIONS),
        Edge("ReleaseAppAllocation", "Failing", "Failing"),
        Edge("ReleaseAppAllocation", "Resuming", "Resuming"),
        Edge("ReleaseAppAllocationAsk", "Accepted Reserving Running", "Running", releases.ASKS_RELEASED_APART),
        Edge("ReleaseAppAllocationAsk", "Failing", "Failing", releases.ASKS_RELEASED_APART),
        Edge("ReleaseAppAllocationAsk", "Resuming", "Resuming", releases.ASKS_RELEASED_APART),
        Edge("CompleteApplication", "Running", "Completed"),
        Edge("FailApplication", "Submitted Accepted Reserving Running", "Failing"),
        Edge("FailApplication", "Failing Rejected", "Failed"),
        Edge("KillApplication", "Accepted Reserving Running", "Killing"),
        Edge("KilledApplication", "Killing", "Killed"),
    ],
)

TaskProperty = Literal[
    "waiting",  # for a node
    "sent",  # the core should have an ask or an allocation for it
    "placed",  # the shim has heard of its node
    "failed",
]


class Task:
    """The states of a pod in the shim."""

    table = StateTable[TaskProperty]()

    NEW = table.add("New", "waiting")
    PENDING = table.add("Pending", "waiting")
    SCHEDULING = table.add("Scheduling", "waiting", "sent")
    ALLOCATED = table.add("Allocated", "sent", "placed")
    BOUND = table.add("Bound", "sent", "placed")
    COMPLETED = table.add("Completed")
    REJECTED = table.add("Rejected", "failed")
    FAILED = table.add("Failed", "failed")
    KILLING = table.add("Killing")
    KILLED = table.add("Killed", "failed")

    waiting = table.having("waiting")
    sent = table.having("sent")
    placed = table.having("placed")
    failed = table.having("failed")


TASK = Lifecycle(
    "shim-task",
    Task.table.properties,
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
        Edge("TaskFail", "New Pending Scheduling", "Failed", releases.TASK_FAILS_BEFORE_PLACING),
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
_MISPRINTING = tuple(releases.between(*releases.MISPRINTED_SHIM_TRIGGERS))
_PRINTED_ORDER = """RecoverApplication AcceptApplication TryReserve UpdateReservation RunApplication RejectApplication
    CompleteApplication FailApplication KillApplication KilledApplication ReleaseAppAllocation
    ReleaseAppAllocationAsk AppStateChange ResumingApplication AppTaskCompleted"""
_MEANT: dict[str | None, str] = dict(pairwise(_PRINTED_ORDER.split()))


def true_trigger(event: ShimApplicationMoved, possible: Releases) -> str | None:
    """The trigger that a line means, which in 1.5 is not the one that it prints."""
    misprinting = [release in _MISPRINTING for release in possible] or [True, False]
    if event.inferred or not any(misprinting):
        return event.trigger
    meant = _MEANT.get(event.trigger, event.trigger)
    fits = SHIM_APPLICATION.allows(_MISPRINTING, event.from_state, meant, event.to_state)
    return meant if fits or all(misprinting) else event.trigger
