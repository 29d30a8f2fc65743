"""What the shim believes about applications and tasks."""

from eventstore import events as e
from fsm.books import Books
from fsm.handlers import applies
from fsm.machines import SHIM_APPLICATION
from fsm.state import FAILED_TASK, Application, Pod


def _move(books: Books, application: Application, state: str | None, inferred: bool = True) -> None:
    if state is not None and not (inferred and books.state.shim_moves_logged):
        application.shim_state, application.shim_at, application.shim_inferred = state, books.now, inferred


@applies(e.ApplicationAdded)
def application_added(books: Books, event: e.ApplicationAdded) -> None:
    if event.application:
        application = books.application(event.application)
        application.shim_state, application.shim_at, application.shim_inferred = "New", books.now, False
        application.submitted_at, application.failure = None, ""
        application.recovering = books.state.recovering
        if not application.alive:
            application.state = application.state_at = application.placed_at = application.timed_out_at = None
            application.whole, application.in_core = True, False


@applies(e.ApplicationSubmitted)
def application_submitted(books: Books, event: e.ApplicationSubmitted) -> None:
    if event.application:
        application = books.application(event.application)
        application.submitted_at = books.now
        recovered = books.state.recovering and books.state.must_be(until="1.4.0")
        _move(books, application, "Recovering" if recovered else "Submitted")


@applies(e.ShimApplicationMoved)
def shim_application_moved(books: Books, event: e.ShimApplicationMoved) -> None:
    if not event.application:
        return
    application = books.application(event.application)
    application.failure = application.failure or event.reason
    if event.inferred:
        reached = SHIM_APPLICATION.destination(application.shim_state, event.trigger)
        if reached is None and application.shim_state != "Failed":
            reached = SHIM_APPLICATION.destination(None, event.trigger)
        _move(books, application, reached)
    else:
        books.state.shim_moves_logged = True
        _move(books, application, event.to_state, inferred=False)


@applies(e.PodAdded)
def pod_added(books: Books, event: e.PodAdded) -> None:
    if not event.pod:
        return
    pod, state = books.pod(event.pod, event.application), books.state
    state.shim_visible = True
    # This line is written after the task exists, so the task's first moves can precede it.
    if pod.task is None or pod.dropped:
        pod.task, pod.task_at, pod.dropped = event.state, books.now, False
        pod.ended_at = books.now if event.state == "Completed" else None
    pod.added_at = books.now
    pod.name = pod.name or event.alias
    if state.remembered and (earlier := state.remembered.get(pod.uid)):
        pod.name, pod.group = pod.name or earlier.name, earlier.group


@applies(e.TaskMoved)
def task_moved(books: Books, event: e.TaskMoved) -> None:
    if not event.pod:
        return
    pod, reached = books.pod(event.pod, event.application), event.to_state
    # The core can recover a pod, which silently makes it Bound, before the shim logs that it asked.
    pod.task, pod.task_at = "Bound" if pod.recovered_at and reached == "Scheduling" else reached, books.now
    if pod.name is None:
        pod.name = event.alias
    if reached == "Pending":
        books.state.shim_visible = True
        _submitting(books, pod)
    elif reached == "Completed":
        books.state.shim_visible = True
        pod.ended_at = pod.ended_at or books.now
        if application := books.state.application_of(pod):
            books.application(application.id)
    elif reached in FAILED_TASK:
        pod.failed_at = pod.failed_at or books.now


def _submitting(books: Books, pod: Pod) -> None:
    application = books.state.application_of(pod)
    if application is None:
        return
    if pod.name in application.placeholder_groups:
        pod.placeholder, pod.group = True, application.placeholder_groups.pop(pod.name)
    elif application.shim_state == "Reserving" and not pod.short.startswith("tg-"):
        # A real pod is submitted only once all placeholders are bound.
        _move(books, application, "Running")


@applies(e.PodEnded)
def pod_ended(books: Books, event: e.PodEnded) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        pod.name, pod.ended_at = pod.name or event.alias, pod.ended_at or books.now


@applies(e.TaskFailed, e.BindFailed, e.AskRejected)
def task_failed(books: Books, event: e.TaskFailed | e.BindFailed | e.AskRejected) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        if pod.failed_at is None:
            binding = type(event) is e.BindFailed
            pod.failed_at, pod.failure = books.now, f"bind failed: {event.reason}" if binding else event.reason


@applies(e.TaskRemoved)
def task_removed(books: Books, event: e.TaskRemoved) -> None:
    if event.pod:
        books.pod(event.pod, event.application).dropped = True


@applies(e.BindStarted)
def bind_started(books: Books, event: e.BindStarted) -> None:
    if pod := books.state.pods.get(event.pod or ""):
        pod.node = pod.node or event.node


@applies(e.PlaceholderCreated)
def placeholder_created(books: Books, event: e.PlaceholderCreated) -> None:
    if event.application and event.alias:
        books.application(event.application).placeholder_groups[event.alias] = event.group


@applies(e.PlaceholderBound)
def placeholder_bound(books: Books, event: e.PlaceholderBound) -> None:
    """Tells something new only of a placeholder that this run did not create."""
    application = books.state.applications.get(event.application or "")
    if application is None or (application.whole and not application.recovering):
        return
    if pod := next((pod for pod in books.state.pods_of(application) if pod.name == event.alias), None):
        pod.placeholder, pod.group = True, event.group
