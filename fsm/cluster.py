"""What the core believes about queues, nodes and the pods of other schedulers."""

from eventstore import events as e
from eventstore.resources import Resource, add_to, minus, total
from eventstore.times import SECOND
from fsm.books import Books, size_of
from fsm.handlers import applies
from fsm.state import ForeignPod, Node, Resize

_RESIZE_FOLLOWS_WITHIN = 30 * SECOND

# Queues


@applies(e.ConfigurationReloaded)
def configuration_reloaded(books: Books, event: e.ConfigurationReloaded) -> None:
    """The log does not give the new limits, so the old ones stop being known."""
    books.state.configured_at = books.now
    for queue in books.state.queues.values():
        queue.settings = queue.settings_at = queue.maximum = None


@applies(e.QueueAdded)
def queue_added(books: Books, event: e.QueueAdded) -> None:
    books.queue(event.queue)


@applies(e.QueueRemoved)
def queue_removed(books: Books, event: e.QueueRemoved) -> None:
    queues = books.state.queues
    gone, parent = queues.pop(event.queue, None), event.queue.rpartition(".")[0]
    if gone is None or not parent or not gone.allocated:
        return
    # What leaked in it stays charged to its ancestors.
    add_to(books.queue(parent).allocated, gone.allocated)
    for pod in books.state.pods.values():
        if pod.in_queue == gone.path:
            pod.in_queue = parent


@applies(e.QueueMoved)
def queue_moved(books: Books, event: e.QueueMoved) -> None:
    if queue := books.state.queues.get(event.queue):
        queue.status = event.to_state


@applies(e.QueueLimited)
def queue_limited(books: Books, event: e.QueueLimited) -> None:
    queue = books.queue(event.queue)
    queue.maximum, queue.settings_at, queue.roomier = event.maximum, books.now, books.now.time


# Nodes


def _set_capacity(books: Books, node: Node, capacity: Resource) -> None:
    node.capacity, node.roomier = capacity, books.now.time


def _change_total(books: Books, old: Resource | None, new: Resource | None) -> None:
    """A log says the cluster's total itself; other evidence does not."""
    state = books.state
    if state.whole and state.capacity is not None:
        state.capacity = minus(total(state.capacity, new), old or {})


@applies(e.NodeAdded)
def node_added(books: Books, event: e.NodeAdded) -> None:
    if not event.node or ((node := books.node(event.node)).in_core and node.capacity is not None):
        return
    node.in_core = node.whole = True
    # Up to 1.4 the shim counts foreign pods before it adds their node.
    node.occupied_known = node.occupied_known or books.state.must_be(since="1.5.0")
    if event.capacity is None:
        books.state.resizes = [Resize(node.name, "add", event.time)]
    else:
        _set_capacity(books, node, event.capacity)
        _change_total(books, None, event.capacity)


@applies(e.NodeRemoved)
def node_removed(books: Books, event: e.NodeRemoved) -> None:
    if not event.node:
        return
    state, node = books.state, books.node(event.node)
    for pod in (
        [pod for pod in state.pods.values() if node.name in (pod.on_node, pod.reserved)] if _in_use(node) else []
    ):
        books.credit_node(books.pod(pod.uid))
        books.unreserve(pod)
    del state.nodes[node.name]
    if event.origin == "record":
        _change_total(books, node.capacity, None)
    else:
        state.resizes = [Resize(node.name, "done", event.time)]


def _in_use(node: Node) -> bool:
    return bool(node.allocated or node.reservations or not node.whole)


@applies(e.NodeResized)
def node_resized(books: Books, event: e.NodeResized) -> None:
    state = books.state
    if not event.node or (state.whole and event.node not in state.nodes):
        return
    node = books.node(event.node)
    if event.capacity is None:
        state.resizes.append(Resize(node.name, "resize", event.time))
    elif event.capacity != node.capacity:
        if not state.shim_visible:
            _change_total(books, node.capacity, event.capacity)
        _set_capacity(books, node, event.capacity)
        if state.capacity_doubted:
            state.capacity_doubted = total(*(node.capacity for node in state.nodes.values())) != state.capacity
        else:
            state.resizes = [resize for resize in state.resizes if resize.node != node.name]
            state.resizes.append(Resize(node.name, "done", event.time))


@applies(e.ClusterResized)
def cluster_resized(books: Books, event: e.ClusterResized) -> None:
    """The log gives no node's capacity, only this total, so the difference goes to the node last named."""
    state = books.state
    state.capacity = event.capacity
    state.resizes = [resize for resize in state.resizes if event.time - resize.time < _RESIZE_FOLLOWS_WITHIN]
    if state.resizes:
        resize = state.resizes.pop(0)
    elif state.whole and len(nodes := [node for node in state.nodes.values() if node.in_core]) == 1:
        resize = Resize(nodes[0].name, "resize", event.time)
    else:
        state.capacity_doubted |= event.capacity != event.previous
        return
    node = state.nodes.get(resize.node)
    if node is None or resize.kind == "done":
        return
    before = {} if resize.kind == "add" else node.capacity
    if event.capacity is None or event.previous is None or before is None:
        node.capacity = None
    else:
        _set_capacity(books, books.node(node.name), minus(total(before, event.capacity), event.previous))


@applies(e.NodeSchedulable)
def node_schedulable(books: Books, event: e.NodeSchedulable) -> None:
    if event.node:
        node = books.node(event.node)
        node.schedulable, node.roomier = event.schedulable, books.now.time


@applies(e.NodeCharged)
def node_charged(books: Books, event: e.NodeCharged) -> None:
    if not event.pod or not event.node:
        return
    pod = books.pod(event.pod, event.application)
    books.state.last_charged = pod.uid
    books.set_size(pod, event.resource)
    if pod.application is not None:
        books.charge_node(pod, event.node)
    else:
        # A record does not say whose pod it is. One that the core never heard of is foreign.
        pod.node = event.node
        _occupy(books, books.node(event.node), pod.uid, event.resource)


@applies(e.NodeCredited)
def node_credited(books: Books, event: e.NodeCredited) -> None:
    if event.origin != "record":
        if event.pod:
            books.credit_node(books.pod(event.pod, event.application))
    elif (node := books.state.nodes.get(event.node or "")) and event.pod in node.foreign:
        _vacate(books, books.node(node.name), event.pod, event.resource)


# Foreign pods


def _occupy(books: Books, node: Node, key: str | None, resource: Resource | None) -> None:
    add_to(node.occupied, size_of(resource))
    node.occupied_at = books.now
    if key:
        node.foreign[key] = ForeignPod(resource, books.now)
        node.uncounted.pop(key, None)


def _vacate(books: Books, node: Node, key: str | None, resource: Resource | None) -> None:
    add_to(node.occupied, size_of(resource), -1)
    node.occupied_at, node.roomier = books.now, books.now.time
    node.foreign.pop(key or "", None)


@applies(e.ForeignPodAdded)
def foreign_pod_added(books: Books, event: e.ForeignPodAdded) -> None:
    if event.node:
        node = books.node(event.node)
        _occupy(books, node, event.pod or event.alias, event.resource)
        # From 1.7 a counted pod has a UID and no name, so it cannot be told from one that was skipped.
        if event.pod:
            node.uncounted.clear()


@applies(e.ForeignPodRemoved)
def foreign_pod_removed(books: Books, event: e.ForeignPodRemoved) -> None:
    if event.node:
        _vacate(books, books.node(event.node), event.pod or event.alias, event.resource)


@applies(e.ForeignPodResized)
def foreign_pod_resized(books: Books, event: e.ForeignPodResized) -> None:
    if event.node:
        node = books.node(event.node)
        add_to(node.occupied, size_of(event.delta))
        node.occupied_at, node.roomier = books.now, books.now.time
        if foreign := node.foreign.get(event.pod or ""):
            foreign.resource = total(foreign.resource, event.delta)


@applies(e.ForeignPodSkipped)
def foreign_pod_skipped(books: Books, event: e.ForeignPodSkipped) -> None:
    if event.node and event.alias:
        books.node(event.node).uncounted[event.alias] = [books.now]


@applies(e.OrphanAdopted)
def orphan_adopted(books: Books, event: e.OrphanAdopted) -> None:
    if (node := books.state.nodes.get(event.node or "")) and event.alias in node.uncounted:
        node.uncounted[event.alias][1:] = [books.now]


@applies(e.OccupiedReported)
def occupied_reported(books: Books, event: e.OccupiedReported) -> None:
    if event.node and event.occupied is not None:
        node = books.node(event.node)
        node.occupied, node.occupied_known, node.occupied_at = dict(event.occupied), True, books.now
        node.roomier = books.now.time
