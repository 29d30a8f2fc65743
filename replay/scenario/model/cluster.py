"""Changes to the nodes and to the configuration."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.observations import NodeInfo
from ykreplay.replay.scenario.model import backlog
from ykreplay.replay.scenario.model.core import Core
from ykreplay.replay.scenario.model.shim import Shim


def configure(core: Core, configuration: Configuration | None) -> None:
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


def put_node(core: Core, info: NodeInfo) -> None:
    now, known = core.clock.now, core.hosts.by_name.get(info.name)
    if known is None or known.info.allocatable != info.allocatable:
        core.emit((e.NodeResized if known else e.NodeAdded)(now, node=info.name))  # ClusterResized says how large
    if known is None:
        core.emit(e.NodeSchedulable(now, node=info.name))
    host = core.hosts.put(info)
    for task in list(host.reservations) if known else ():
        core.unreserve(task)
    core.emit(e.NodesListed(now, nodes=[info], partial=True))
    _resized(core)


def remove_node(shim: Shim, name: str) -> None:
    """Its pods are lost with it."""
    core = shim.core
    if (host := core.hosts.by_name.get(name)) is None:
        return
    for task in list(host.reservations):
        core.unreserve(task)
    for task in [*host.foreign, *host.tasks]:
        shim.end(task, "deleted", node_removed=True)
    core.hosts.remove(host)
    core.emit(e.NodeRemoved(core.clock.now, node=name))
    _resized(core)


def _resized(core: Core) -> None:
    previous, capacity = core.queues.root.settings.maximum, core.hosts.capacity
    if previous != capacity:
        core.emit(e.ClusterResized(core.clock.now, previous=previous, capacity=capacity))
    core.queues.resize(capacity)
    core.gain()
