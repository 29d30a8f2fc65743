"""The model's state as a dump, which gives the fold what no log has: limits, labels and selectors."""

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import (
    Claim,
    DumpedApplication,
    DumpedNode,
    DumpedQueue,
    GroupCounters,
    PodInfo,
    Requirement,
)
from ykreplay.eventstore.model.queue_tree import partition_settings
from ykreplay.eventstore.model.resources import total
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.scenario.format.workload import kubernetes_name
from ykreplay.replay.scenario.model.accounting import PREEMPTED, Accounting
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelQueue, ModelTask
from ykreplay.replay.scheduling.admission import default_groups


def pod_info(task: ModelTask) -> PodInfo:
    rules, pinned = task.shape.constraints, task.shape.required_node
    pin = [[Requirement("metadata.name", "In", [pinned])]] if pinned else []
    return replace(
        rules, uid=task.uid, name="/".join(kubernetes_name(task.spec.name)), ours=not task.foreign,
        application=None if task.foreign else task.app.name, node=task.host.info.name if task.host else None,
        phase="Running" if task.state == Task.BOUND else "Pending", resource=task.shape.size, created=task.created,
        changed=task.created, placeholder=task.placeholder, group=task.spec.group, claims=False, complete=True,
        priority=task.shape.priority, node_terms=rules.node_terms or pin,
    )  # fmt: skip


def _claim(task: ModelTask) -> Claim:
    return Claim(
        task.uid, "/".join(kubernetes_name(task.spec.name)), None if task.foreign else task.app.name, task.shape.size,
        task.host.info.name if task.host else None, since=task.asked, placeholder=task.placeholder,
        replaces=task.phase == "replacing", preempted=task.termination == PREEMPTED, group=task.spec.group,
        required_node=task.shape.required_node, priority=task.shape.priority, triggered_preemption=task.has_preempted,
    )  # fmt: skip


def _application(app: ModelApp) -> DumpedApplication:
    asks = [_claim(task) for task in app.tasks if task.phase == "pending"]
    allocations = [_claim(task) for task in app.tasks if task.phase == "allocated"]
    groups = [claim.group or "" for claim in asks + allocations if claim.placeholder]
    user_groups = list(default_groups(app.spec.user, app.spec.user_groups))
    return DumpedApplication(
        app.name, app.state, app.since, app.queue.path, app.spec.user, user_groups, dict(app.used),
        total(*(claim.resource for claim in asks)), asks, allocations,
        [GroupCounters(group, groups.count(group)) for group in dict.fromkeys(groups)],
        [task.uid for task in app.tasks if task.reserved], submitted=app.submitted,
    )  # fmt: skip


def _node(host: Host) -> DumpedNode:
    allocated, occupied = (total(*(task.shape.size for task in tasks)) for tasks in (host.tasks, host.foreign))
    return DumpedNode(
        host.info.name, host.info.allocatable, allocated, occupied, dict(host.available), True,
        list(map(_claim, host.tasks)), list(map(_claim, host.foreign)), [task.uid for task in host.reservations],
    )  # fmt: skip


def _queue(queue: ModelQueue, apps: dict[str, ModelApp]) -> DumpedQueue:
    ledgers = dict(queue.allocated), dict(queue.pending), dict(queue.preempting)
    admitted = sorted(name for name in queue.counted if apps[name].state not in Core.running)
    return DumpedQueue(queue.path, replace(queue.settings), *ledgers, len(queue.counted) - len(admitted), admitted)


def emit_dump(core: Accounting, living: list[ModelTask]) -> None:
    now, hosts = core.clock.now, core.hosts.by_name.values()
    core.emit(e.DumpRequested(now))
    core.emit(
        e.DumpTaken(
            now,
            origin="snapshot",
            applications=list(map(_application, core.apps.values())),
            nodes=list(map(_node, hosts)),
            queues=[_queue(queue, core.apps) for queue in core.queues.by_path.values()],
            cached_pods=list(map(pod_info, living)),
            cached_nodes=[host.info for host in hosts],
            configuration=core.queues.configuration,
            partition=partition_settings(core.queues.partition),
        )
    )
