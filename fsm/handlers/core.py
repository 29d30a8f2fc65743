"""What the core believes about applications, asks and allocations. Applying an event twice is harmless."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.releases import NODES_REFUSE_RECOVERED_PODS
from ykreplay.eventstore.model.resources import add_to, fits
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers, size_of
from ykreplay.fsm.moves import enter, imply_shim_move, move_application, set_task
from ykreplay.fsm.state import ENDED_APPLICATION, Application, Mark, Overtaking, Pod, latest

# Applications


@applies(e.ApplicationPlaced)
def application_placed(ledgers: Ledgers, event: e.ApplicationPlaced) -> None:
    if not event.application:
        return
    application = ledgers.application(event.application)
    if not application.alive or application.state is None:
        ledgers.hand_out_application(application)
        enter(ledgers, application, "New", ledgers.now)
        application.held_by, application.timed_out_at, application.too_small_at = {}, None, None
        application.admitted = False
    application.in_core, application.whole, application.placed_at = True, True, ledgers.now
    ledgers.set_queue(application, event.queue)
    if event.queue:
        ledgers.queue(event.queue)


@applies(e.ApplicationMoved)
def application_moved(ledgers: Ledgers, event: e.ApplicationMoved) -> None:
    if event.application:
        application = ledgers.application(event.application)
        first_seen = application.state is None and event.from_state not in (None, "New", *ENDED_APPLICATION)
        if application.submitted_at and (first_seen or (event.from_state, event.to_state) == ("New", "Accepted")):
            _expect_placing(ledgers, application, application.submitted_at)
        move_application(ledgers, application, event)
        application.in_core = application.in_core or event.to_state not in ENDED_APPLICATION


def _expect_placing(ledgers: Ledgers, application: Application, submitted: Mark) -> None:
    state = ledgers.state
    if submitted.seq > state.seen_since:
        state.completeness.expected += 1
        if application.state is None:
            line.note_loss(state.completeness, submitted.seq, state.seq)


@applies(e.ApplicationRejected)
def application_rejected(ledgers: Ledgers, event: e.ApplicationRejected) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.rejection, application.placed_at = event.reason, ledgers.now
        if not application.alive:
            move_application(ledgers, application, e.ApplicationMoved(to_state="Rejected"))


@applies(e.ApplicationHeld)
def application_held(ledgers: Ledgers, event: e.ApplicationHeld) -> None:
    if event.application and event.held:
        ledgers.application(event.application).held_by[event.by] = ledgers.now
    elif event.application:
        ledgers.application(event.application).held_by.pop(event.by, None)


@applies(e.GroupCharged)
def group_charged(ledgers: Ledgers, event: e.GroupCharged) -> None:
    if application := ledgers.state.applications.get(event.application or ""):
        application.charged_group = event.user_group


@applies(e.ApplicationLeftQueue, e.ApplicationRemoved)
def application_left(ledgers: Ledgers, event: e.ApplicationLeftQueue | e.ApplicationRemoved) -> None:
    """Its nodes are freed only if the shim asked for the removal."""
    if not event.application:
        return
    application = ledgers.application(event.application)
    for pod in ledgers.state.pods_of(application):
        if pod.phase is not None:
            ledgers.credit_queue(ledgers.pod(pod.uid))
            ledgers.set_phase(pod, None)
        if pod.on_node and type(event) is e.ApplicationRemoved:
            ledgers.release(ledgers.pod(pod.uid))
    application.in_core = False


@applies(e.PlaceholdersTimedOut)
def placeholders_timed_out(ledgers: Ledgers, event: e.PlaceholdersTimedOut) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.timed_out_at = ledgers.now
        if event.style == "Soft" and application.shim_state == "Reserving":
            imply_shim_move(ledgers, application, "ResumingApplication")


# Asks


@applies(e.AskAdded)
def ask_added(ledgers: Ledgers, event: e.AskAdded) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    if event.origin == "log":
        pod.lines |= line.ASKED
    if event.placeholder is not None:
        pod.placeholder = event.placeholder
    if pod.phase is None:
        if pod.on_node is None and pod.in_queue is None:
            pod.resource = event.resource if event.resource is not None else pod.resource
        ledgers.set_phase(pod, "pending")
        pod.asked_at, pod.released = ledgers.now, False
    if event.user and (application := ledgers.state.applications.get(pod.application or "")):
        application.user = event.user


@applies(e.AskRemoved)
def ask_removed(ledgers: Ledgers, event: e.AskRemoved) -> None:
    if event.pod:
        pods = [ledgers.pod(event.pod, event.application)]
    else:
        application = ledgers.state.applications.get(event.application or "")
        pods = [ledgers.pod(pod.uid) for pod in ledgers.state.pods_of(application)] if application else []
    for pod in pods:
        if pod.phase == "pending":
            ledgers.set_phase(pod, None)


@applies(e.AskWaiting)
def ask_waiting(ledgers: Ledgers, event: e.AskWaiting) -> None:
    if not event.pod:
        if application := ledgers.state.applications.get(event.application or ""):
            application.backed_off_at = Mark(event.seq, event.until or ledgers.now.time)
        return
    pod = ledgers.pod(event.pod, event.application)
    # In an excerpt, the attempt to place an ask may be the only sign of it.
    if pod.phase_at is None and not ledgers.state.whole and event.origin == "log":
        ledgers.set_phase(pod, "pending")
    if event.cause == "age":
        pod.asked_at = pod.asked_at or Mark(event.seq, event.asked)
        return
    if event.cause == "cleared":
        if pod.refusal_cause == event.clears:
            pod.refusal, pod.refusal_cause, pod.refused_at = "", "", None
        return
    if pod.refusal_cause != event.cause:
        pod.first_refused_at = ledgers.now
    pod.refusal, pod.refusal_cause = event.reason, event.cause
    pod.refused_at = Mark(event.seq, event.until or ledgers.now.time)
    if event.cause == "no-victims":
        pod.required_node = event.node or pod.reserved


@applies(e.PodResized)
def pod_resized(ledgers: Ledgers, event: e.PodResized) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        ledgers.set_size(pod, event.resource)
        if pod.on_node:
            ledgers.node(pod.on_node).roomier = ledgers.now.time


@applies(e.Reserved)
def reserved(ledgers: Ledgers, event: e.Reserved) -> None:
    if event.pod and event.node:
        ledgers.reserve(ledgers.pod(event.pod, event.application), event.node, ledgers.now)
        _admit(ledgers, event)


def _admit(ledgers: Ledgers, event: e.Reserved | e.Allocated) -> None:
    if application := ledgers.state.applications.get(event.application or ""):
        application.admitted = True


@applies(e.Unreserved)
def unreserved(ledgers: Ledgers, event: e.Unreserved) -> None:
    if event.pod and (pod := ledgers.pod(event.pod, event.application)).reserved == (event.node or pod.reserved):
        ledgers.unreserve(pod)


# Allocations


@applies(e.Allocated)
def allocated(ledgers: Ledgers, event: e.Allocated) -> None:
    if not event.pod:
        return
    _admit(ledgers, event)
    if event.origin == "record":
        _allocated_by_record(ledgers, event, event.pod)
        return
    pod = ledgers.pod(event.pod, event.application)
    ledgers.name_allocation(pod, event.alias)
    pod.lines |= line.ALLOCATED
    if (application := ledgers.state.application_of(pod)) and application.state == "New":
        _lose_state(ledgers, application)
    # This line is written outside the application's lock, so the release can come first.
    if not pod.released:
        ledgers.set_size(pod, event.resource)
        if event.placeholder is not None:
            pod.placeholder = event.placeholder
        ledgers.allocate(pod, event.node)
        if pod.in_queue:
            ledgers.queue(pod.in_queue).last_placed = pod.uid
        # From 1.9 the end of a cordon is not logged. Only a pod that requires its node goes to a closed one.
        if (node := ledgers.state.nodes.get(event.node or "")) and node.schedulable is False and not pod.required_node:
            node.schedulable = None


def _lose_state(ledgers: Ledgers, application: Application) -> None:
    """No ask leaves an application New, so its moves are not logged, as when `core.scheduler.fsm` is set to WARN."""
    line.note_loss(ledgers.state.completeness, latest(application.state_at).seq, ledgers.now.seq)
    application.state = application.state_at = None


def _allocated_by_record(ledgers: Ledgers, event: e.Allocated, key: str) -> None:
    """A record has no node, and in 1.4 no key: both come from the records before it."""
    state = ledgers.state
    application = ledgers.application(event.application or "")
    if key not in state.pods and key not in state.allocation_ids:
        key = _unnamed_pod(ledgers, application, event) or key
    pod = ledgers.pod(key, event.application)
    ledgers.name_allocation(pod, event.pod)
    node = pod.on_node or application.vacated or None
    # Until now, a recovered pod looked just like a foreign one.
    if (host := state.nodes.get(pod.node or "")) and (foreign := host.foreign.pop(pod.uid, None)):
        add_to(host.occupied, size_of(foreign.resource), -1)
        node = host.name
    ledgers.set_size(pod, event.resource)
    ledgers.allocate(pod, node)
    application.vacated = state.last_charged = None


def _unnamed_pod(ledgers: Ledgers, application: Application, event: e.Allocated) -> str | None:
    if application.vacated is None:
        charged = ledgers.state.pods.get(ledgers.state.last_charged or "")
        return charged.uid if charged and charged.application in (None, application.id) else None
    # The core replaces placeholders in the order of the asks, so take the oldest of this size.
    asks = [
        pod for pod in ledgers.state.pods_of(application) if pod.phase == "pending" and pod.resource == event.resource
    ]
    return min(asks, key=lambda pod: pod.asked_at.seq if pod.asked_at else 0).uid if asks else None


@applies(e.RunningPodFound)
def running_pod_found(ledgers: Ledgers, event: e.RunningPodFound) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.node = event.node
        ledgers.set_size(pod, event.resource)


@applies(e.AllocationRecovered)
def allocation_recovered(ledgers: Ledgers, event: e.AllocationRecovered) -> None:
    if not event.pod:
        return
    state, pod = ledgers.state, ledgers.pod(event.pod, event.application)
    pod.node = event.node or pod.on_node or pod.node
    if earlier := state.remembered.pop(pod.uid, None):
        pod.node, pod.group, pod.name = pod.node or earlier.node, pod.group or earlier.group, pod.name or earlier.name
        ledgers.set_size(pod, earlier.resource if pod.resource is None else None)
    pod.placeholder, pod.recovered_at = event.placeholder, ledgers.now
    pod.lines |= line.RECOVERED
    if pod.task == "Scheduling":
        set_task(ledgers, pod, "Bound")
    refused = pod.on_node is None and _node_refuses(ledgers, pod)
    ledgers.allocate(pod, pod.node)
    pod.placed_at = pod.bound_at = Mark(event.seq, 0)
    if refused:
        ledgers.credit_node(pod)
    queue = state.queues.get(pod.in_queue or "")
    if queue and not queue.overtaking and (early := state.pods.get(queue.last_placed or "")) and early.placed_at:
        queue.overtaking = Overtaking(early.application, early.placed_at, pod.application, ledgers.now)


def _node_refuses(ledgers: Ledgers, pod: Pod) -> bool:
    """Up to 1.5 a node silently refuses a recovered pod that does not fit; the queue takes it all the same."""
    state, node = ledgers.state, ledgers.state.nodes.get(pod.node or "")
    if node is None or pod.resource is None or state.capacity_doubted or not state.must_be(NODES_REFUSE_RECOVERED_PODS):
        return False
    return node.available is not None and not fits(pod.resource, node.available)


@applies(e.ReleaseRequested)
def release_requested(ledgers: Ledgers, event: e.ReleaseRequested) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.termination, pod.release_asked_at = event.termination, pod.release_asked_at or ledgers.now
        ledgers.state.shim_calling_time = event.time


@applies(e.Preempted)
def preempted(ledgers: Ledgers, event: e.Preempted) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.preemptor, pod.preempted_at, pod.quota_preempted = event.peer, ledgers.now, event.quota
        if pod.in_queue:
            ledgers.queue(pod.in_queue)  # its total of resources being preempted has moved


@applies(e.ReleaseReceived)
def release_received(ledgers: Ledgers, event: e.ReleaseReceived) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    pod.lines |= line.RECEIVED | (line.STOPPED if event.termination == "STOPPED_BY_RM" else 0)
    if pod.phase == "allocated":
        pod.termination = event.termination
        ledgers.set_phase(pod, None)


@applies(e.AllocationReleased)
def allocation_released(ledgers: Ledgers, event: e.AllocationReleased) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.termination = event.termination or pod.termination
        # Removing a whole node or application takes its allocations with fewer lines.
        if event.termination is None and pod.in_queue is not None:
            pod.lines |= line.RELEASED
        ledgers.release(pod)


@applies(e.AllocationRolledBack)
def allocation_rolled_back(ledgers: Ledgers, event: e.AllocationRolledBack) -> None:
    if event.pod and not (pod := ledgers.pod(event.pod, event.application)).ended_at:
        ledgers.release(pod)
        ledgers.set_phase(pod, "pending")
        set_task(ledgers, pod, "Scheduling")
        pod.released, pod.failed_at, pod.failure, pod.node, pod.lines = False, None, "", None, 0


# Replacements


@applies(e.ReplacementStarted)
def replacement_started(ledgers: Ledgers, event: e.ReplacementStarted) -> None:
    if not event.pod or not event.peer:
        return
    real, placeholder = ledgers.pod(event.pod, event.application), ledgers.pod(event.peer, event.application)
    ledgers.name_allocation(real, event.alias)
    real.partner, real.placeholder, real.group = placeholder.uid, False, placeholder.group
    placeholder.partner, placeholder.placeholder = real.uid, True
    real.replacing_at = placeholder.replacing_at = ledgers.now
    real.lines |= line.PAIRED
    if real.phase != "allocated":
        ledgers.set_phase(real, "replacing")


@applies(e.ReplacementConfirmed)
def replacement_confirmed(ledgers: Ledgers, event: e.ReplacementConfirmed) -> None:
    if event.pod:
        placeholder = ledgers.pod(event.pod, event.application)
        placeholder.placeholder, placeholder.confirmed_at = True, ledgers.now
        placeholder.lines |= line.CONFIRMED


@applies(e.PlaceholderReplaced)
def placeholder_replaced(ledgers: Ledgers, event: e.PlaceholderReplaced) -> None:
    if not event.pod:
        return
    placeholder = ledgers.pod(event.pod, event.application)
    placeholder.placeholder, placeholder.termination = True, "PLACEHOLDER_REPLACED"
    if event.origin == "log" and placeholder.on_node:  # else its node was removed, which needs no confirmation
        placeholder.lines |= line.REPLACED
    ledgers.release(placeholder)
    if event.origin == "record" and event.application:
        ledgers.application(event.application).vacated = placeholder.node or ""
    if placeholder.partner and (real := ledgers.pod(placeholder.partner)).phase == "replacing":
        real.lines |= line.SWAPPED
        ledgers.allocate(real, event.node or real.on_node or placeholder.node)


@applies(e.ReplacementReversed)
def replacement_reversed(ledgers: Ledgers, event: e.ReplacementReversed) -> None:
    """The line names whichever of the two was on the removed node."""
    if not event.pod:
        return
    named = ledgers.pod(event.pod, event.application)
    for pod in (named, *([ledgers.pod(named.partner)] if named.partner else [])):
        if pod.phase == "replacing":
            ledgers.credit_node(pod)
            ledgers.set_phase(pod, "pending")
        pod.partner = pod.replacing_at = None


@applies(e.PlaceholderTooSmall)
def placeholder_too_small(ledgers: Ledgers, event: e.PlaceholderTooSmall) -> None:
    if event.pod and (name := ledgers.pod(event.pod, event.application).application):
        ledgers.application(name).too_small_at = ledgers.now
