"""What the shim believes about applications and tasks."""

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import FAILED_TASK, Application, Pod
from ykreplay.fsm.tables import SHIM_APPLICATION


def _move(ledgers: Ledgers, application: Application, state: str | None, inferred: bool = True) -> None:
    if state is not None and not (inferred and ledgers.state.shim_moves_logged):
        application.shim_state, application.shim_at, application.shim_inferred = state, ledgers.now, inferred


@applies(e.ApplicationAdded)
def application_added(ledgers: Ledgers, event: e.ApplicationAdded) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.shim_state, application.shim_at, application.shim_inferred = "New", ledgers.now, False
        application.submitted_at, application.failure = None, ""
        application.recovering = ledgers.state.recovering
        if not application.alive:
            application.state = application.state_at = application.placed_at = application.timed_out_at = None
            application.whole, application.in_core = True, False


@applies(e.ApplicationSubmitted)
def application_submitted(ledgers: Ledgers, event: e.ApplicationSubmitted) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.submitted_at = ledgers.now
        recovered = ledgers.state.recovering and ledgers.state.must_be(until="1.4.0")
        _move(ledgers, application, "Recovering" if recovered else "Submitted")


@applies(e.ShimApplicationMoved)
def shim_application_moved(ledgers: Ledgers, event: e.ShimApplicationMoved) -> None:
    if not event.application:
        return
    application = ledgers.application(event.application)
    application.failure = application.failure or event.reason
    if event.inferred:
        reached = SHIM_APPLICATION.destination(application.shim_state, event.trigger)
        if reached is None and application.shim_state != "Failed":
            reached = SHIM_APPLICATION.destination(None, event.trigger)
        _move(ledgers, application, reached)
    else:
        ledgers.state.shim_moves_logged = True
        _move(ledgers, application, event.to_state, inferred=False)


@applies(e.PodAdded)
def pod_added(ledgers: Ledgers, event: e.PodAdded) -> None:
    if not event.pod:
        return
    pod, state = ledgers.pod(event.pod, event.application), ledgers.state
    state.shim_visible = True
    # This line is written after the task exists, so the task's first moves can precede it.
    if pod.task is None or pod.dropped:
        pod.task, pod.task_at, pod.dropped = event.state, ledgers.now, False
        pod.ended_at = ledgers.now if event.state == "Completed" else None
    pod.added_at = ledgers.now
    pod.name = pod.name or event.alias
    if state.remembered and (earlier := state.remembered.get(pod.uid)):
        pod.name, pod.group = pod.name or earlier.name, earlier.group


@applies(e.TaskMoved)
def task_moved(ledgers: Ledgers, event: e.TaskMoved) -> None:
    if not event.pod:
        return
    pod, reached = ledgers.pod(event.pod, event.application), event.to_state
    # The core can recover a pod, which silently makes it Bound, before the shim logs that it asked.
    pod.task, pod.task_at = "Bound" if pod.recovered_at and reached == "Scheduling" else reached, ledgers.now
    if pod.name is None:
        pod.name = event.alias
    if reached == "Pending":
        ledgers.state.shim_visible = True
        _submitting(ledgers, pod)
    elif reached == "Completed":
        ledgers.state.shim_visible = True
        pod.ended_at = pod.ended_at or ledgers.now
        if application := ledgers.state.application_of(pod):
            ledgers.application(application.id)
    elif reached in FAILED_TASK:
        pod.failed_at = pod.failed_at or ledgers.now


def _submitting(ledgers: Ledgers, pod: Pod) -> None:
    application = ledgers.state.application_of(pod)
    if application is None:
        return
    if pod.name in application.placeholder_groups:
        pod.placeholder, pod.group = True, application.placeholder_groups.pop(pod.name)
    elif application.shim_state == "Reserving" and not pod.short.startswith("tg-"):
        # A real pod is submitted only once all placeholders are bound.
        _move(ledgers, application, "Running")


@applies(e.PodEnded)
def pod_ended(ledgers: Ledgers, event: e.PodEnded) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.name, pod.ended_at = pod.name or event.alias, pod.ended_at or ledgers.now


@applies(e.TaskFailed, e.BindFailed, e.AskRejected)
def task_failed(ledgers: Ledgers, event: e.TaskFailed | e.BindFailed | e.AskRejected) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        if pod.failed_at is None:
            binding = type(event) is e.BindFailed
            pod.failed_at, pod.failure = ledgers.now, f"bind failed: {event.reason}" if binding else event.reason


@applies(e.TaskRemoved)
def task_removed(ledgers: Ledgers, event: e.TaskRemoved) -> None:
    if event.pod:
        ledgers.pod(event.pod, event.application).dropped = True


@applies(e.BindStarted)
def bind_started(ledgers: Ledgers, event: e.BindStarted) -> None:
    if pod := ledgers.state.pods.get(event.pod or ""):
        pod.node = pod.node or event.node


@applies(e.PlaceholderCreated)
def placeholder_created(ledgers: Ledgers, event: e.PlaceholderCreated) -> None:
    if event.application and event.alias:
        ledgers.application(event.application).placeholder_groups[event.alias] = event.group


@applies(e.PlaceholderBound)
def placeholder_bound(ledgers: Ledgers, event: e.PlaceholderBound) -> None:
    """Tells something new only of a placeholder that this run did not create."""
    application = ledgers.state.applications.get(event.application or "")
    if application is None or (application.whole and not application.recovering):
        return
    if pod := next((pod for pod in ledgers.state.pods_of(application) if pod.name == event.alias), None):
        pod.placeholder, pod.group = True, event.group
