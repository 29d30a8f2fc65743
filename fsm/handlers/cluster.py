"""What the core believes about queues, nodes and the pods of other schedulers."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.loggers import CORE_QUEUE, writers_of_kind
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.releases import FOREIGN_ALLOCATIONS, RECOVERY_BEFORE_SCHEDULING
from ykreplay.eventstore.model.resources import Resource, add_to, fits, minus, total
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.completeness import CHARGED, CREDITED, blame_silence, note_missing
from ykreplay.fsm.handlers.lists import accompany_dump
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.handlers.runs import begin_run
from ykreplay.fsm.history import SettingsHistory
from ykreplay.fsm.ledgers import Ledgers, size_of
from ykreplay.fsm.state import NEVER, ForeignPod, LeftForeignPod, Mark, Node, Resize

_RESIZE_FOLLOWS_WITHIN = 30 * SECOND
_MAX_LEFT_FOREIGN_PODS = 10_000
_MAX_LEFT_NODES = 1000

# Queues


@applies(e.ConfigurationReloaded)
def configuration_reloaded(ledgers: Ledgers, event: e.ConfigurationReloaded) -> None:
    """Forgets the queues' limits, since the log does not give the new ones."""
    ledgers.state.configured_at = ledgers.now
    ledgers.hand_out_settings(SettingsHistory("reload", ledgers.now))
    for queue in ledgers.state.queues.values():
        queue.settings = queue.settings_at = queue.maximum = None


@applies(e.QueueAdded)
def queue_added(ledgers: Ledgers, event: e.QueueAdded) -> None:
    ledgers.queue(event.queue).configured_at = None if event.dynamic else ledgers.now


@applies(e.QueueRemoved)
def queue_removed(ledgers: Ledgers, event: e.QueueRemoved) -> None:
    queues = ledgers.state.queues
    gone, parent = queues.pop(event.queue, None), event.queue.rpartition(".")[0]
    if gone is None:
        return
    ledgers.state.add_above(gone.path, "allocated", gone.allocated, -1)
    ledgers.state.add_above(gone.path, "pending", gone.pending, -1)
    if parent in queues:
        queues[parent].touched = event.seq
    if not parent or not gone.allocated:
        return
    # What leaked in it stays charged to its ancestors.
    ledgers.add_to_queue(parent, "allocated", gone.allocated)
    for pod in ledgers.state.pods.values():
        if pod.in_queue == gone.path:
            pod.in_queue = parent


@applies(e.QueueMoved)
def queue_moved(ledgers: Ledgers, event: e.QueueMoved) -> None:
    if queue := ledgers.state.queues.get(event.queue):
        queue.status = event.to_state


@applies(e.QueueLimited)
def queue_limited(ledgers: Ledgers, event: e.QueueLimited) -> None:
    queue = ledgers.queue(event.queue)
    queue.maximum, queue.settings_at, queue.roomier = event.maximum, ledgers.now, ledgers.now.time
    if event.maximum is not None:
        ledgers.hand_out_settings(SettingsHistory("record", ledgers.now, {queue.path: QueueSettings(event.maximum)}))


@applies(e.UsageListed)
def usage_listed(ledgers: Ledgers, event: e.UsageListed) -> None:
    if not ledgers.state.run:
        begin_run(ledgers, seen_from_start=False)
    accompany_dump(ledgers.state, event)
    for usage in event.usages:
        queue = ledgers.state.queues.get(usage.queue) or ledgers.queue(usage.queue)
        queue.usages.append((usage, Mark(event.seq, 0)))


# Nodes


def _set_capacity(ledgers: Ledgers, node: Node, capacity: Resource) -> None:
    node.capacity = capacity
    node.roomier = node.set_time = ledgers.now.time
    ledgers.hand_out_node(node)


def _change_total(ledgers: Ledgers, old: Resource | None, new: Resource | None) -> None:
    """Changes the cluster's total by one node, for evidence that does not state the total as a log does."""
    state = ledgers.state
    if state.whole and state.capacity is not None:
        state.capacity = minus(total(state.capacity, new), old or {})


@applies(e.NodeAdded)
def node_added(ledgers: Ledgers, event: e.NodeAdded) -> None:
    if not event.node:
        return
    node = ledgers.node(event.node)
    if node.in_core and node.capacity is not None:
        return
    node.in_core = node.whole = True
    node.is_unfollowed = ledgers.state.recovering and ledgers.state.must_be(RECOVERY_BEFORE_SCHEDULING)
    if removed := ledgers.state.left_nodes.pop(node.name, None):
        node.returned = [removed, ledgers.now]
    # Up to 1.4 the shim counts foreign pods before it adds their node.
    node.occupied_known = node.occupied_known or not ledgers.state.may_be(RECOVERY_BEFORE_SCHEDULING)
    if event.capacity is None:
        ledgers.state.resizes = [Resize(node.name, "add", event.time)]
    else:
        _set_capacity(ledgers, node, event.capacity)
        _change_total(ledgers, None, event.capacity)


@applies(e.NodeRemoved)
def node_removed(ledgers: Ledgers, event: e.NodeRemoved) -> None:
    if not event.node:
        return
    state, node = ledgers.state, ledgers.node(event.node)
    if _in_use(node):
        for pod in [pod for pod in state.pods.values() if node.name in (pod.on_node, pod.reserved)]:
            ledgers.credit_node(ledgers.pod(pod.uid))
            ledgers.unreserve(pod)
    if state.may_be(FOREIGN_ALLOCATIONS):
        _keep_foreign_pods(ledgers, node)
    if state.must_be(RECOVERY_BEFORE_SCHEDULING):
        state.left_nodes[node.name] = ledgers.now
        if len(state.left_nodes) > _MAX_LEFT_NODES:
            del state.left_nodes[next(iter(state.left_nodes))]
    ledgers.hand_out_node(state.nodes.pop(node.name), "removed")
    state.node_removed_time = event.time
    if event.origin == "record":
        _change_total(ledgers, node.capacity, None)
    else:
        state.resizes = [Resize(node.name, "done", event.time)]


def _keep_foreign_pods(ledgers: Ledgers, node: Node) -> None:
    left = ledgers.state.left_foreign
    left.update({uid: LeftForeignPod(node.name, pod.resource, ledgers.now) for uid, pod in node.foreign.items()})
    while len(left) > _MAX_LEFT_FOREIGN_PODS:
        del left[next(iter(left))]


def _in_use(node: Node) -> bool:
    return bool(node.allocated or node.reservations or not node.whole)


@applies(e.NodeResized)
def node_resized(ledgers: Ledgers, event: e.NodeResized) -> None:
    state = ledgers.state
    if not event.node or (state.whole and event.node not in state.nodes):
        return
    node = ledgers.node(event.node)
    if event.capacity is None:
        state.resizes.append(Resize(node.name, "resize", event.time))
    elif event.capacity != node.capacity:
        if not state.shim_visible:
            _change_total(ledgers, node.capacity, event.capacity)
        _set_capacity(ledgers, node, event.capacity)
        if state.capacity_doubted:
            state.capacity_doubted = total(*(node.capacity for node in state.nodes.values())) != state.capacity
        else:
            state.resizes = [resize for resize in state.resizes if resize.node != node.name]
            state.resizes.append(Resize(node.name, "done", event.time))


@applies(e.ClusterResized)
def cluster_resized(ledgers: Ledgers, event: e.ClusterResized) -> None:
    """Gives the change of the cluster's total to the node last named, since the log has no node's own capacity."""
    state = ledgers.state
    state.capacity = event.capacity
    state.resizes = [resize for resize in state.resizes if event.time - resize.time < _RESIZE_FOLLOWS_WITHIN]
    if state.resizes:
        resize = state.resizes.pop(0)
    elif state.whole and len(nodes := [node for node in state.nodes.values() if node.in_core]) == 1:
        resize = Resize(nodes[0].name, "resize", event.time)
    else:
        if event.capacity != event.previous:
            state.capacity_doubted = True
        return
    node = state.nodes.get(resize.node)
    if node is None or resize.kind == "done":
        return
    before = {} if resize.kind == "add" else node.capacity
    if event.capacity is None or event.previous is None or before is None:
        node.capacity = None
    else:
        _set_capacity(ledgers, ledgers.node(node.name), minus(total(before, event.capacity), event.previous))


@applies(e.NodeSchedulable)
def node_schedulable(ledgers: Ledgers, event: e.NodeSchedulable) -> None:
    if event.node:
        node = ledgers.node(event.node)
        node.schedulable = event.schedulable
        if event.schedulable:
            node.has_lost_uncordon = False
        if any(resize.kind == "add" and resize.node == node.name for resize in ledgers.state.resizes):
            blame_silence(ledgers.state, [CORE_QUEUE], ledgers.now, ledgers.now)  # it owes the cluster's new total
        node.roomier = node.set_time = ledgers.now.time
        ledgers.hand_out_node(node)


@applies(e.UncordonSeen)
def uncordon_seen(ledgers: Ledgers, event: e.UncordonSeen) -> None:
    if node := ledgers.state.nodes.get(event.node or ""):
        node.has_lost_uncordon = node.schedulable is True


@applies(e.NodeCharged)
def node_charged(ledgers: Ledgers, event: e.NodeCharged) -> None:
    if not event.pod or not event.node:
        return
    pod = ledgers.pod(event.pod, event.application)
    ledgers.state.last_charged = pod.uid
    if event.origin == "log":
        pod.lines |= CHARGED
        ledgers.state.optional_lines |= CHARGED | CREDITED
    ledgers.set_size(pod, event.resource)
    if pod.application is not None:
        ledgers.charge_node(pod, event.node)
    else:
        # A record does not say whose pod it is. One that the core never heard of is foreign.
        pod.node = event.node
        _occupy(ledgers, ledgers.node(event.node), pod.uid, event.resource)


@applies(e.NodeCredited)
def node_credited(ledgers: Ledgers, event: e.NodeCredited) -> None:
    if event.origin != "record":
        if event.pod:
            pod = ledgers.pod(event.pod, event.application)
            pod.lines |= CREDITED
            ledgers.credit_node(pod)
    elif (node := ledgers.state.nodes.get(event.node or "")) and event.pod in node.foreign:
        _vacate(ledgers, ledgers.node(node.name), event.pod, event.resource)


# Foreign pods


def _change_occupied(ledgers: Ledgers, node: Node, amount: Resource | None, sign: int = 1) -> None:
    add_to(node.occupied, size_of(amount), sign)
    node.occupied_at = ledgers.now
    ledgers.hand_out_node(node)


def _occupy(ledgers: Ledgers, node: Node, key: str | None, resource: Resource | None) -> None:
    _change_occupied(ledgers, node, resource)
    if key:
        node.foreign[key] = ForeignPod(resource, ledgers.now)
        node.uncounted.pop(key, None)


def _vacate(ledgers: Ledgers, node: Node, key: str | None, resource: Resource | None) -> None:
    _change_occupied(ledgers, node, resource, -1)
    node.roomier = ledgers.now.time
    node.foreign.pop(key or "", None)


@applies(e.ForeignPodAdded)
def foreign_pod_added(ledgers: Ledgers, event: e.ForeignPodAdded) -> None:
    if event.node:
        node = ledgers.node(event.node)
        _occupy(ledgers, node, event.pod or event.alias, event.resource)
        # From 1.7 a counted pod has a UID and no name, so it cannot be told from one that was skipped.
        if event.pod:
            node.uncounted.clear()


@applies(e.ForeignPodRemoved)
def foreign_pod_removed(ledgers: Ledgers, event: e.ForeignPodRemoved) -> None:
    if not event.node:
        return
    node, state = ledgers.node(event.node), ledgers.state
    key = event.pod or event.alias
    never_added = node.occupied_known and key not in node.foreign and key not in node.uncounted
    writers = writers_of_kind(e.ForeignPodAdded, state.releases)
    if never_added and event.pod and state.must_be(FOREIGN_ALLOCATIONS):
        # A node that knows its foreign pods by UID credits only one that some line has put there.
        note_missing(state, writers, state.known_since, ledgers.now)
        node.occupied_known = False
    elif never_added and not node.returned and not fits(event.resource or {}, node.occupied):
        node.occupied_known = not blame_silence(state, writers, state.known_since, ledgers.now)
    _vacate(ledgers, node, key, event.resource)


@applies(e.ForeignPodResized)
def foreign_pod_resized(ledgers: Ledgers, event: e.ForeignPodResized) -> None:
    if event.node:
        node = ledgers.node(event.node)
        _change_occupied(ledgers, node, event.delta)
        node.roomier = ledgers.now.time
        if foreign := node.foreign.get(event.pod or ""):
            foreign.resource = total(foreign.resource, event.delta)


@applies(e.ForeignPodSkipped)
def foreign_pod_skipped(ledgers: Ledgers, event: e.ForeignPodSkipped) -> None:
    if event.node and event.alias and not ledgers.state.must_be(FOREIGN_ALLOCATIONS):
        ledgers.node(event.node).uncounted[event.alias] = [ledgers.now]


@applies(e.Notice)
def notice(ledgers: Ledgers, event: e.Notice) -> None:
    if event.meaning == "foreign-uncharged" and event.pod:
        _add_without_charge(ledgers, event.pod)
    elif event.meaning == "node-followed" and (node := ledgers.state.nodes.get(event.node or "")):
        node.is_unfollowed, node.followed_time = False, event.time
    elif event.meaning == "deletion-failed":
        _fail_deletion(ledgers, event)


def _fail_deletion(ledgers: Ledgers, event: e.Notice) -> None:
    """The line has only the pod's name. If it repeats, the shim is cleaning up a gang, and does try again."""
    if pod := next((pod for pod in ledgers.state.pods_called(event.alias) if pod.release_asked_at), None):
        ledgers.pod(pod.uid).deletion_failed_at = ledgers.now if event.count == 1 else None


def _add_without_charge(ledgers: Ledgers, uid: str) -> None:
    """The core has put a foreign pod on a node without charging the node for it."""
    state = ledgers.state
    # The line names no node. It follows the pod's adoption by a node that has registered again.
    left = state.left_foreign.pop(uid, None) or LeftForeignPod(state.last_adopter, None, NEVER)
    if left.node:
        node = ledgers.node(left.node)
        node.foreign[uid] = ForeignPod(left.resource, ledgers.now)
        node.uncharged[uid] = [left.removed_at, ledgers.now]


@applies(e.OrphanAdopted)
def orphan_adopted(ledgers: Ledgers, event: e.OrphanAdopted) -> None:
    ledgers.state.last_adopter = event.node or ""
    if (node := ledgers.state.nodes.get(event.node or "")) and event.alias in node.uncounted:
        node.uncounted[event.alias][1:] = [ledgers.now]


@applies(e.OccupiedReported)
def occupied_reported(ledgers: Ledgers, event: e.OccupiedReported) -> None:
    if event.node and event.occupied is not None:
        node = ledgers.node(event.node)
        node.occupied, node.occupied_known, node.roomier = {}, True, ledgers.now.time
        _change_occupied(ledgers, node, event.occupied)
