"""Changes to the nodes and to the configuration."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.observations import NodeInfo
from ykreplay.replay.scenario.model import backlog
from ykreplay.replay.scenario.model.core import ModelCore
from ykreplay.replay.scenario.model.shim import ModelShim


def configure(core: ModelCore, configuration: Configuration | None) -> None:
    reserved = [task for host in core.hosts.by_name.values() for task in host.reservations]
    for task in reserved:
        backlog.unfile_reserved(task)
    core.queues.configure(configuration)
    for app in core.apps.values():
        core.queues.bind_to_limits(app)
        backlog.refile(app)
        core.asked += [task for task in app.tasks if task.phase == "pending"]
    for task in reserved:
        backlog.file_reserved(task)
    partition = core.queues.partition
    core.hosts.sort_by(partition.node_sort_policy.lower(), partition.resource_weights)
    for host in core.hosts.by_name.values():
        backlog.ripen(host)
    core.gain()


def put_node(core: ModelCore, info: NodeInfo) -> None:
    now, known = core.clock.now, core.hosts.by_name.get(info.name)
    # These events have no size: ClusterResized gives it.
    if known is None:
        core.emit(e.NodeAdded(now, node=info.name))
    elif known.info.allocatable != info.allocatable:
        core.emit(e.NodeResized(now, node=info.name))
    host = core.hosts.put(info)
    for task in list(host.reservations):
        core.unreserve(task)
    core.emit(e.NodesListed(now, nodes=[info], partial=True))
    _resized(core)
    if known is None:  # only now, as in a real log
        core.emit(e.NodeSchedulable(now, node=info.name))


def remove_node(shim: ModelShim, name: str) -> None:
    """Removes a node, and deletes its pods."""
    core = shim.core
    host = core.hosts.by_name.get(name)
    if host is None:
        return
    for task in list(host.reservations):
        core.unreserve(task)
    for task in [*host.foreign, *host.tasks]:
        shim.end(task, "deleted", node_removed=True)
    core.hosts.remove(host)
    core.emit(e.NodeRemoved(core.clock.now, node=name))
    _resized(core)


def _resized(core: ModelCore) -> None:
    previous, capacity = core.queues.root.settings.maximum, core.hosts.capacity
    if previous != capacity:
        core.emit(e.ClusterResized(core.clock.now, previous=previous, capacity=capacity))
    core.queues.resize(capacity)
    core.gain()
