"""Allocations: placed, recovered, preempted and released."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.loggers import CORE_FSM
from ykreplay.eventstore.model.releases import NODES_REFUSE_RECOVERED_PODS
from ykreplay.eventstore.model.resources import add_to, fits
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers, size_of
from ykreplay.fsm.moves import set_task
from ykreplay.fsm.state import Application, Mark, Overtaking, Pod, latest
from ykreplay.fsm.tables import Core, Task


@applies(e.Allocated)
def allocated(ledgers: Ledgers, event: e.Allocated) -> None:
    if not event.pod:
        return
    ledgers.admit(event.application)
    if event.origin == "record":
        _allocated_by_record(ledgers, event, event.pod)
        return
    pod = ledgers.pod(event.pod, event.application)
    ledgers.name_allocation(pod, event.alias)
    pod.lines |= line.ALLOCATED
    if (application := ledgers.state.application_of(pod)) and application.state == Core.NEW:
        _doubt_state(ledgers, application)
    # This line is written outside the application's lock, so the release can come first.
    if not pod.released:
        pod.lines &= ~(line.RECEIVED | line.CREDITED)  # those of an attempt that was undone
        ledgers.set_size(pod, event.resource)
        if event.placeholder is not None:
            pod.placeholder = event.placeholder
        ledgers.allocate(pod, event.node)
        if pod.in_queue:
            ledgers.queue(pod.in_queue).last_placed = pod.uid
        # From 1.9 the end of a cordon is not logged. Only a pod that requires its node goes to a closed one.
        if (node := ledgers.state.nodes.get(event.node or "")) and node.schedulable is False and not pod.required_node:
            node.schedulable = None


def _doubt_state(ledgers: Ledgers, application: Application) -> None:
    """Forgets the state of an application that is New yet has a pod placed, if its moves are not being logged."""
    if line.blame_silence(ledgers.state, [CORE_FSM], latest(application.state_at), ledgers.now):
        application.state = application.state_at = None


def _allocated_by_record(ledgers: Ledgers, event: e.Allocated, key: str) -> None:
    """Allocates by an event record. It has no node, and in 1.4 no key: both come from the records before it."""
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
    """The UID of the pod that a record with only an allocation id is about."""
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
        if pod.resource is None:
            ledgers.set_size(pod, earlier.resource)
        if application := state.application_of(pod):
            application.user = application.user or earlier.user
    pod.placeholder, pod.recovered_at = event.placeholder, ledgers.now
    pod.lines |= line.RECOVERED
    if pod.task == Task.SCHEDULING:
        set_task(ledgers, pod, Task.BOUND)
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
        ledgers.state.shim_calling_time, pod.deletion_failed_at = event.time, None
        if event.termination == "PREEMPTED_BY_SCHEDULER":
            pod.victim_at = pod.victim_at or ledgers.now


@applies(e.Preempted)
def preempted(ledgers: Ledgers, event: e.Preempted) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        if pod.preempted_at is None:  # a victim can be chosen again while it terminates
            pod.preemptor, pod.quota_preempted = event.peer, event.quota
        elif pod.in_queue and event.origin == "log" and event.peer != pod.preemptor:
            ledgers.queue(pod.in_queue).has_repeated_victim = True
        pod.preempted_at = ledgers.now
        if pod.in_queue:
            ledgers.queue(pod.in_queue)  # its total of resources being preempted has moved


@applies(e.ReleaseReceived)
def release_received(ledgers: Ledgers, event: e.ReleaseReceived) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    pod.lines |= line.RECEIVED
    if event.termination == "STOPPED_BY_RM":
        pod.lines |= line.STOPPED
    if pod.phase == "allocated":
        pod.termination = event.termination
        ledgers.set_phase(pod, None)


@applies(e.AllocationReleased)
def allocation_released(ledgers: Ledgers, event: e.AllocationReleased) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        pod.termination = event.termination or pod.termination
        # Removing a whole node or application takes its allocations with fewer lines.
        if event.termination is None and (pod.in_queue is not None or pod.lines & line.RECEIVED):
            pod.lines |= line.RELEASED
        ledgers.release(pod)


@applies(e.AllocationRolledBack)
def allocation_rolled_back(ledgers: Ledgers, event: e.AllocationRolledBack) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    if pod.ended_at:
        return
    # The shim writes this line after it has told the core, which may have placed the pod again by then.
    placed_again = (
        pod.task == Task.ALLOCATED and pod.phase == "allocated" and latest(pod.phase_at).seq > latest(pod.task_at).seq
    )
    set_task(ledgers, pod, Task.SCHEDULING)
    pod.failed_at, pod.failure = None, ""
    if not placed_again:
        ledgers.release(pod)
        ledgers.set_phase(pod, "pending")
        pod.released, pod.node = False, None
