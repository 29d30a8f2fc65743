"""What the shim believes about applications and tasks."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.loggers import SHIM_FSM
from ykreplay.eventstore.model.releases import RECOVERY_BEFORE_SCHEDULING
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import imply_shim_move, move_shim_application, move_task, set_task
from ykreplay.fsm.state import Application, Pod
from ykreplay.fsm.tables import Shim, Task


@applies(e.ApplicationAdded)
def application_added(ledgers: Ledgers, event: e.ApplicationAdded) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.shim_state, application.shim_at, application.shim_inferred = Shim.NEW, ledgers.now, False
        application.submitted_at, application.failure = None, ""
        application.recovering = ledgers.state.recovering
        application.gang_at = application.gang_over_at = None
        if not application.alive:
            ledgers.hand_out_application(application)
            application.state = application.state_at = application.placed_at = application.timed_out_at = None
            application.whole, application.in_core = True, False


@applies(e.ApplicationSubmitted)
def application_submitted(ledgers: Ledgers, event: e.ApplicationSubmitted) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.submitted_at = ledgers.now
        recovered = ledgers.state.recovering and ledgers.state.must_be(RECOVERY_BEFORE_SCHEDULING)
        imply_shim_move(ledgers, application, "RecoverApplication" if recovered else "SubmitApplication")


@applies(e.ShimApplicationMoved)
def shim_application_moved(ledgers: Ledgers, event: e.ShimApplicationMoved) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.failure = application.failure or event.reason
        move_shim_application(ledgers, application, event)


@applies(e.PodAdded)
def pod_added(ledgers: Ledgers, event: e.PodAdded) -> None:
    if not event.pod:
        return
    pod, state = ledgers.pod(event.pod, event.application), ledgers.state
    state.shim_visible = True
    # This line is written after the task exists, so the task's first moves can precede it.
    if pod.task is None or pod.dropped:
        pod.task, pod.task_at, pod.dropped = event.state, ledgers.now, False
        pod.ended_at = ledgers.now if event.state == Task.COMPLETED else None
    pod.added_at, pod.first_added_at = ledgers.now, pod.first_added_at or pod.added_at
    pod.lines |= line.ADDED
    if pod.ended_at:
        pod.lines |= line.ENDED
    pod.name = pod.name or event.alias
    if earlier := state.remembered.get(pod.uid):
        pod.name, pod.group = pod.name or earlier.name, earlier.group


@applies(e.TaskMoved)
def task_moved(ledgers: Ledgers, event: e.TaskMoved) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    if pod.name is None:
        pod.name = event.alias
    for step in move_task(ledgers, pod, event):
        if on_entering := _ON_ENTERING.get(step.destination):
            on_entering(ledgers, pod)


def _submitting(ledgers: Ledgers, pod: Pod) -> None:
    # No release submits a pod before its recovery is over, though the line that says so may be lost.
    ledgers.state.shim_visible, ledgers.state.recovering = True, False
    pod.lines |= line.INITIALISED
    application = ledgers.state.application_of(pod)
    if application is None:
        return
    if pod.name in application.placeholder_groups:
        pod.placeholder, pod.group = True, application.placeholder_groups.pop(pod.name)
    if pod.placeholder or pod.short.startswith("tg-"):
        _reserving(ledgers, application)
    else:
        # A real pod is submitted only once its application runs, and so when any placeholders are bound.
        if application.shim_state in (Shim.SUBMITTED, Shim.ACCEPTED, Shim.RESERVING):
            imply_shim_move(ledgers, application, "RunApplication")
        over = application.gang_over_at
        if application.gang_at and over and pod.later_than_added(over) is over:
            pod.gang_since, pod.gang_until = pod.later_than_added(application.gang_at), over


def _scheduling(ledgers: Ledgers, pod: Pod) -> None:
    # The core can recover a pod, which silently makes it Bound, before the shim logs that it asked.
    if pod.recovered_at:
        set_task(ledgers, pod, Task.BOUND)


def _told(ledgers: Ledgers, pod: Pod) -> None:
    pod.lines |= line.TOLD


def _bound(ledgers: Ledgers, pod: Pod) -> None:
    pod.lines |= line.BOUND
    pod.bound_at = ledgers.now


def _completed(ledgers: Ledgers, pod: Pod) -> None:
    ledgers.state.shim_visible = True
    pod.lines |= line.ENDED
    pod.ended_at = pod.ended_at or ledgers.now
    if application := ledgers.state.application_of(pod):
        ledgers.application(application.id)
        was_submitted = pod.lines & line.INITIALISED or pod.asked_at or pod.placed_at
        if application.gang_at and not was_submitted and not pod.placeholder:
            pod.gang_since = pod.later_than_added(application.gang_at)


def _failed(ledgers: Ledgers, pod: Pod) -> None:
    pod.failed_at = pod.failed_at or ledgers.now
    if pod.lines & line.TOLD:
        pod.bind_failed = True
    pod.lines |= line.ENDED


_ON_ENTERING = dict.fromkeys(Task.failed, _failed) | {
    Task.PENDING: _submitting,
    Task.SCHEDULING: _scheduling,
    Task.ALLOCATED: _told,
    Task.BOUND: _bound,
    Task.COMPLETED: _completed,
}


@applies(e.PodEnded)
def pod_ended(ledgers: Ledgers, event: e.PodEnded) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.name, pod.ended_at = pod.name or event.alias, pod.ended_at or ledgers.now
        pod.lines |= line.ENDED
        if pod.placeholder and not pod.release_asked_at:
            application = ledgers.state.application_of(pod)
            if application and application.shim_state == Shim.RESERVING:
                ledgers.application(application.id).placeholder_lost_at = ledgers.now


@applies(e.TaskFailed, e.BindFailed, e.AskRejected)
def task_failed(ledgers: Ledgers, event: e.TaskFailed | e.BindFailed | e.AskRejected) -> None:
    pod = ledgers.pod(event.pod, event.application) if event.pod else _binding(ledgers, event.alias)
    if pod is None:
        return
    if pod.lines & line.BINDING and not pod.lines & line.BOUND:
        pod.bound_at = None
    if isinstance(event, e.BindFailed) and not event.final:
        pod.failed_at, pod.failure = None, ""
    elif pod.failed_at is None:
        pod.failed_at, pod.failure = ledgers.now, event.reason
        pod.bind_failed = type(event) is e.BindFailed or pod.task == Task.ALLOCATED


def _binding(ledgers: Ledgers, name: str | None) -> Pod | None:
    """Finds the pod that is being bound. The line that gives the API server's answer has only the pod's name."""
    return next((pod for pod in ledgers.state.pods_called(name) if pod.task == Task.ALLOCATED), None)


@applies(e.PodFailed)
def pod_failed(ledgers: Ledgers, event: e.PodFailed) -> None:
    ledgers.state.shim_calling_time = event.time


@applies(e.TaskRemoved)
def task_removed(ledgers: Ledgers, event: e.TaskRemoved) -> None:
    if event.pod:
        ledgers.pod(event.pod, event.application).dropped = True


@applies(e.BindStarted)
def bind_started(ledgers: Ledgers, event: e.BindStarted) -> None:
    state = ledgers.state
    pod = state.pods.get(event.pod or "")
    if pod is None:
        return
    pod.node = pod.node or event.node
    pod.lines |= line.BINDING
    state.optional_lines |= line.BINDING
    # The shim binds only what the core has placed, whether or not the log has the lines of that.
    if pod.phase == "pending" and not pod.ended_at:
        ledgers.allocate(ledgers.pod(pod.uid), event.node)
    # Where a task's moves are not logged, a failure still is. So without one, this is when the pod was bound.
    if not pod.lines & line.TOLD and SHIM_FSM in state.completeness.silent:
        ledgers.pod(pod.uid).bound_at = ledgers.now


@applies(e.PlaceholderCreated)
def placeholder_created(ledgers: Ledgers, event: e.PlaceholderCreated) -> None:
    if event.application and event.alias:
        application = ledgers.application(event.application)
        application.placeholder_groups[event.alias] = event.group
        _reserving(ledgers, application)


def _reserving(ledgers: Ledgers, application: Application) -> None:
    if application.shim_state in (Shim.SUBMITTED, Shim.ACCEPTED):
        imply_shim_move(ledgers, application, "TryReserve")


@applies(e.PlaceholderBound)
def placeholder_bound(ledgers: Ledgers, event: e.PlaceholderBound) -> None:
    """Marks a placeholder that this run did not create. The others are known already."""
    application = ledgers.state.applications.get(event.application or "")
    if application is None or (application.whole and not application.recovering):
        return
    if pod := next((pod for pod in ledgers.state.pods_of(application) if pod.name == event.alias), None):
        pod.placeholder, pod.group = True, event.group
