"""What the core believes about applications, asks and allocations. Applying an event twice is harmless."""

from eventstore import events as e
from eventstore.resources import add_to, fits
from fsm.books import Books, size_of
from fsm.handlers import applies
from fsm.state import ENDED_APPLICATION, Application, Mark, Pod

# Applications


@applies(e.ApplicationPlaced)
def application_placed(books: Books, event: e.ApplicationPlaced) -> None:
    if not event.application:
        return
    application = books.application(event.application)
    if not application.alive or application.state is None:
        application.state, application.state_at = "New", books.now
        application.held_by, application.timed_out_at, application.too_small_at = {}, None, None
    application.in_core, application.whole, application.placed_at = True, True, books.now
    books.set_queue(application, event.queue)
    if event.queue:
        books.queue(event.queue)


@applies(e.ApplicationMoved)
def application_moved(books: Books, event: e.ApplicationMoved) -> None:
    if event.application:
        application = books.application(event.application)
        application.state, application.state_at = event.to_state, books.now
        application.in_core = application.in_core or event.to_state not in ENDED_APPLICATION


@applies(e.ApplicationRejected)
def application_rejected(books: Books, event: e.ApplicationRejected) -> None:
    if event.application:
        application = books.application(event.application)
        application.rejection, application.placed_at = event.reason, books.now
        if not application.alive:
            application.state, application.state_at = "Rejected", application.state_at or books.now


@applies(e.ApplicationHeld)
def application_held(books: Books, event: e.ApplicationHeld) -> None:
    if event.application and event.held:
        books.application(event.application).held_by[event.by] = books.now
    elif event.application:
        books.application(event.application).held_by.pop(event.by, None)


@applies(e.ApplicationLeftQueue, e.ApplicationRemoved)
def application_left(books: Books, event: e.ApplicationLeftQueue | e.ApplicationRemoved) -> None:
    """Its nodes are freed only if the shim asked for the removal."""
    if not event.application:
        return
    application = books.application(event.application)
    for pod in books.state.pods_of(application):
        if pod.phase is not None:
            books.credit_queue(books.pod(pod.uid))
            books.set_phase(pod, None)
        if pod.on_node and type(event) is e.ApplicationRemoved:
            books.release(books.pod(pod.uid))
    application.in_core = False


@applies(e.PlaceholdersTimedOut)
def placeholders_timed_out(books: Books, event: e.PlaceholdersTimedOut) -> None:
    if event.application:
        application = books.application(event.application)
        application.timed_out_at = books.now
        if event.style == "Soft" and application.shim_state == "Reserving" and not books.state.shim_moves_logged:
            application.shim_state, application.shim_at, application.shim_inferred = "Resuming", books.now, True


# Asks


@applies(e.AskAdded)
def ask_added(books: Books, event: e.AskAdded) -> None:
    if not event.pod:
        return
    pod = books.pod(event.pod, event.application)
    if event.placeholder is not None:
        pod.placeholder = event.placeholder
    if pod.phase is None:
        if pod.on_node is None and pod.in_queue is None:
            pod.resource = event.resource if event.resource is not None else pod.resource
        books.set_phase(pod, "pending")
        pod.asked_at, pod.released = books.now, False
    if event.user and (application := books.state.applications.get(pod.application or "")):
        application.user = event.user


@applies(e.AskRemoved)
def ask_removed(books: Books, event: e.AskRemoved) -> None:
    if event.pod:
        pods = [books.pod(event.pod, event.application)]
    else:
        application = books.state.applications.get(event.application or "")
        pods = [books.pod(pod.uid) for pod in books.state.pods_of(application)] if application else []
    for pod in pods:
        if pod.phase == "pending":
            books.set_phase(pod, None)


@applies(e.AskWaiting)
def ask_waiting(books: Books, event: e.AskWaiting) -> None:
    if not event.pod:
        return
    pod = books.pod(event.pod, event.application)
    # In an excerpt, the attempt to place an ask may be the only sign of it.
    if pod.phase_at is None and not books.state.whole and event.origin == "log":
        books.set_phase(pod, "pending")
    if event.cause == "age":
        pod.asked_at = pod.asked_at or Mark(event.seq, event.asked)
        return
    pod.refusal, pod.refusal_cause = event.reason, event.cause
    pod.refused_at = Mark(event.seq, event.until or books.now.time)
    if event.cause == "no-victims":
        pod.required_node = event.node or pod.reserved


@applies(e.PodResized)
def pod_resized(books: Books, event: e.PodResized) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        books.set_size(pod, event.resource)
        if pod.on_node:
            books.node(pod.on_node).roomier = books.now.time


@applies(e.Reserved)
def reserved(books: Books, event: e.Reserved) -> None:
    if event.pod and event.node:
        books.reserve(books.pod(event.pod, event.application), event.node, books.now)


@applies(e.Unreserved)
def unreserved(books: Books, event: e.Unreserved) -> None:
    if event.pod and (pod := books.pod(event.pod, event.application)).reserved == (event.node or pod.reserved):
        books.unreserve(pod)


# Allocations


@applies(e.Allocated)
def allocated(books: Books, event: e.Allocated) -> None:
    if not event.pod:
        return
    if event.origin == "record":
        _allocated_by_record(books, event, event.pod)
        return
    pod = books.pod(event.pod, event.application)
    books.name_allocation(pod, event.alias)
    # This line is written outside the application's lock, so the release can come first.
    if not pod.released:
        books.set_size(pod, event.resource)
        if event.placeholder is not None:
            pod.placeholder = event.placeholder
        books.allocate(pod, event.node)


def _allocated_by_record(books: Books, event: e.Allocated, key: str) -> None:
    """A record has no node, and in 1.4 no key: both come from the records before it."""
    state = books.state
    application = books.application(event.application or "")
    if key not in state.pods and key not in state.allocation_ids:
        key = _unnamed_pod(books, application, event) or key
    pod = books.pod(key, event.application)
    books.name_allocation(pod, event.pod)
    node = pod.on_node or application.vacated or None
    # Until now, a recovered pod looked just like a foreign one.
    if (host := state.nodes.get(pod.node or "")) and (foreign := host.foreign.pop(pod.uid, None)):
        add_to(host.occupied, size_of(foreign.resource), -1)
        node = host.name
    books.set_size(pod, event.resource)
    books.allocate(pod, node)
    application.vacated = state.last_charged = None


def _unnamed_pod(books: Books, application: Application, event: e.Allocated) -> str | None:
    if application.vacated is None:
        charged = books.state.pods.get(books.state.last_charged or "")
        return charged.uid if charged and charged.application in (None, application.id) else None
    # The core replaces placeholders in the order of the asks, so take the oldest of this size.
    asks = [
        pod for pod in books.state.pods_of(application) if pod.phase == "pending" and pod.resource == event.resource
    ]
    return min(asks, key=lambda pod: pod.asked_at.seq if pod.asked_at else 0).uid if asks else None


@applies(e.RunningPodFound)
def running_pod_found(books: Books, event: e.RunningPodFound) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        pod.node = event.node
        books.set_size(pod, event.resource)


@applies(e.AllocationRecovered)
def allocation_recovered(books: Books, event: e.AllocationRecovered) -> None:
    if not event.pod:
        return
    state, pod = books.state, books.pod(event.pod, event.application)
    pod.node = event.node or pod.on_node or pod.node
    if earlier := state.remembered.pop(pod.uid, None):
        pod.node, pod.group, pod.name = pod.node or earlier.node, pod.group or earlier.group, pod.name or earlier.name
        books.set_size(pod, earlier.resource if pod.resource is None else None)
    pod.placeholder, pod.recovered_at = event.placeholder, books.now
    if pod.task == "Scheduling":
        pod.task, pod.task_at = "Bound", books.now
    refused = pod.on_node is None and _node_refuses(books, pod)
    books.allocate(pod, pod.node)
    if refused:
        books.credit_node(pod)


def _node_refuses(books: Books, pod: Pod) -> bool:
    """Up to 1.5 a node silently refuses a recovered pod that does not fit; the queue takes it all the same."""
    state, node = books.state, books.state.nodes.get(pod.node or "")
    if node is None or pod.resource is None or state.capacity_doubted or not state.must_be(until="1.5.2"):
        return False
    return node.available is not None and not fits(pod.resource, node.available)


@applies(e.ReleaseRequested)
def release_requested(books: Books, event: e.ReleaseRequested) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        pod.termination, pod.release_asked_at = event.termination, pod.release_asked_at or books.now


@applies(e.Preempted)
def preempted(books: Books, event: e.Preempted) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        pod.preemptor, pod.preempted_at = event.peer, books.now
        if pod.in_queue:
            books.queue(pod.in_queue)  # its total of resources being preempted has moved


@applies(e.ReleaseReceived)
def release_received(books: Books, event: e.ReleaseReceived) -> None:
    if event.pod and (pod := books.pod(event.pod, event.application)).phase == "allocated":
        pod.termination = event.termination
        books.set_phase(pod, None)


@applies(e.AllocationReleased)
def allocation_released(books: Books, event: e.AllocationReleased) -> None:
    if event.pod:
        pod = books.pod(event.pod, event.application)
        pod.termination = event.termination or pod.termination
        books.release(pod)


# Replacements


@applies(e.ReplacementStarted)
def replacement_started(books: Books, event: e.ReplacementStarted) -> None:
    if not event.pod or not event.peer:
        return
    real, placeholder = books.pod(event.pod, event.application), books.pod(event.peer, event.application)
    books.name_allocation(real, event.alias)
    real.partner, real.placeholder, real.group = placeholder.uid, False, placeholder.group
    placeholder.partner, placeholder.placeholder = real.uid, True
    real.replacing_at = placeholder.replacing_at = books.now
    if real.phase != "allocated":
        books.set_phase(real, "replacing")


@applies(e.ReplacementConfirmed)
def replacement_confirmed(books: Books, event: e.ReplacementConfirmed) -> None:
    if event.pod:
        placeholder = books.pod(event.pod, event.application)
        placeholder.placeholder, placeholder.confirmed_at = True, books.now


@applies(e.PlaceholderReplaced)
def placeholder_replaced(books: Books, event: e.PlaceholderReplaced) -> None:
    if not event.pod:
        return
    placeholder = books.pod(event.pod, event.application)
    placeholder.placeholder, placeholder.termination = True, "PLACEHOLDER_REPLACED"
    books.release(placeholder)
    if event.origin == "record" and event.application:
        books.application(event.application).vacated = placeholder.node or ""
    if placeholder.partner and (real := books.pod(placeholder.partner)).phase == "replacing":
        books.allocate(real, event.node or real.on_node or placeholder.node)


@applies(e.ReplacementReversed)
def replacement_reversed(books: Books, event: e.ReplacementReversed) -> None:
    """The line names whichever of the two was on the removed node."""
    if not event.pod:
        return
    named = books.pod(event.pod, event.application)
    for pod in (named, *([books.pod(named.partner)] if named.partner else [])):
        if pod.phase == "replacing":
            books.credit_node(pod)
            books.set_phase(pod, "pending")
        pod.partner = pod.replacing_at = None


@applies(e.PlaceholderTooSmall)
def placeholder_too_small(books: Books, event: e.PlaceholderTooSmall) -> None:
    if event.pod and (name := books.pod(event.pod, event.application).application):
        books.application(name).too_small_at = books.now
