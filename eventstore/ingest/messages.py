"""YuniKorn's log wording, as tables from a message to the event it reports.

A reader gets the time, the line and the record's fields. It indexes the fields that identify its
subject, so a record that lost those raises KeyError and is kept as a partial notice.
"""

import re
from collections.abc import Callable
from typing import Any

from ykreplay.eventstore.ingest.health import failed_check, read_health
from ykreplay.eventstore.ingest.objects.identity import pod_key
from ykreplay.eventstore.ingest.objects.refusals import cause_of
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource, from_protobuf_json
from ykreplay.eventstore.model.resources import parse_resource as size
from ykreplay.eventstore.model.times import parse_duration

Fields = dict[str, Any]
Reader = Callable[[int, int, Fields], e.Event | None]

_ID_FIELDS = ("allocationKey", "allocationID", "allocationId", "allocationUUID", "taskID")
_SUBMISSION = re.compile(r"applicationID: (.*?), queue: (.*?),")
_PLACEHOLDER = re.compile(r"appID: (.*?), taskGroup: (.*?), podName: (.*)")
_KEY_IN_TEXT = re.compile(r"allocationKey[= ]([^\s,]+)")
_RUNNING_POD = re.compile(r'allocationKey:\s*"(.*?)".*resourcePerAlloc:(.*)', re.S)
_NODE_REQUEST = re.compile(r'nodeID:\s*"(.*?)"(?:.*?schedulableResource:(.*?))?(?:occupiedResource:(.*))?$', re.S)


def _first(fields: Fields, *names: str) -> Any:
    for name in names:
        if name in fields:
            return fields[name]
    raise KeyError(names[0])


def _key(fields: Fields) -> str:
    return pod_key(fields.get("allocationKey") or _first(fields, *_ID_FIELDS))


def _pod_name(fields: Fields) -> str | None:
    return f"{fields['namespace']}/{fields['podName']}" if "namespace" in fields and "podName" in fields else None


def _groups(pattern: re.Pattern[str], text: str) -> tuple[Any, ...]:
    if match := pattern.search(text):
        return match.groups()
    raise KeyError(pattern.pattern)


def _task_moved(time: int, line: int, f: Fields) -> e.Event:
    return e.TaskMoved(
        time, line, f["task"], f.get("app"), None, f.get("taskAlias"),
        from_state=f.get("source"), to_state=f["destination"], trigger=f.get("event"),
    )  # fmt: skip


def _moved(kind: type[e.Transition], subject: str) -> Reader:
    return lambda time, line, f: kind(
        time, line, None, f[subject], from_state=f.get("source"), to_state=f["destination"], trigger=f.get("event")
    )


def _shim_did(trigger: str) -> Reader:
    return lambda time, line, f: e.ShimApplicationMoved(
        time,
        line,
        None,
        _first(f, "appID", "applicationID"),
        trigger=trigger,
        inferred=True,
        reason=f.get("errMsg", ""),
    )


def _object_moved(time: int, line: int, f: Fields) -> e.Event | None:
    # Before 1.3 tasks were logged this way too, with no name.
    name = f["object"]
    return e.QueueMoved(time, line, queue=name, to_state=f["destination"]) if isinstance(name, str) else None


def _submitted(time: int, line: int, f: Fields) -> e.Event:
    application, queue = _groups(_SUBMISSION, f["app"])
    return e.ApplicationSubmitted(time, line, None, application, queue=queue or None)


def _placeholder_created(time: int, line: int, f: Fields) -> e.Event:
    application, group, name = _groups(_PLACEHOLDER, f["placeholder"])
    return e.PlaceholderCreated(time, line, None, application, None, name, group=group)


def _node_ledger(ours: type[e.NodeCharged | e.NodeCredited], foreign: type[Any]) -> Reader:
    def read(time: int, line: int, f: Fields) -> e.Event:
        application = f["appID"] or None
        kind = ours if application else foreign
        return kind(
            time, line, f["allocationKey"], application, f["targetNode"], resource=size(f.get("allocatedResource"))
        )

    return read


def _foreign(kind: type[e.ForeignPodAdded | e.ForeignPodRemoved]) -> Reader:
    return lambda time, line, f: kind(
        time, line, node=f["nodeID"], alias=_pod_name(f), resource=_any_size(f.get("occupied"))
    )


def _any_size(resource: Any) -> Resource | None:
    return from_protobuf_json(resource) if isinstance(resource, dict) else size(resource)


def _foreign_resized(time: int, line: int, f: Fields) -> e.Event | None:
    delta = size(f.get("deltaResource"))
    return (
        None if delta == {} else e.ForeignPodResized(time, line, f["allocationKey"], None, f["targetNode"], delta=delta)
    )


def _node_request(f: Fields) -> tuple[str, Resource | None, Resource | None]:
    """The node, capacity and occupied total in a request that 1.3 writes as JSON and 1.4 as protobuf text."""
    request = f["request"]
    if isinstance(request, dict):
        node = request["nodes"][0]
        parts = node["nodeID"], node.get("schedulableResource"), node.get("occupiedResource")
    else:
        parts = _groups(_NODE_REQUEST, request)
    return parts[0], _any_size(parts[1]), _any_size(parts[2])


def _node_updated(time: int, line: int, f: Fields) -> e.Event | None:
    node, capacity, _ = _node_request(f)
    return e.NodeResized(time, line, node=node, capacity=capacity) if capacity else None


def _occupied_reported(time: int, line: int, f: Fields) -> e.Event:
    node, _, occupied = _node_request(f)
    return e.OccupiedReported(time, line, node=node, occupied=occupied or {})


def _running_pod(time: int, line: int, f: Fields) -> e.Event:
    allocation = f["allocation"]
    if isinstance(allocation, dict):
        key, resource = allocation["allocationKey"], allocation.get("resourcePerAlloc")
    else:
        key, resource = _groups(_RUNNING_POD, allocation)
    return e.RunningPodFound(time, line, key, None, f["nodeID"], resource=_any_size(resource))


def _recovered(time: int, line: int, f: Fields) -> e.Event:
    key = _first(f, "allocKey", "allocationKey")
    return e.AllocationRecovered(time, line, key, f["appID"], placeholder=f.get("placeholder"))


def _released_with_node(time: int, line: int, f: Fields) -> e.Event:
    key = _groups(_KEY_IN_TEXT, f["allocation"])[0] if "allocation" in f else _key(f)
    return e.AllocationReleased(time, line, key, f.get("appID"), f.get("nodeID"), termination="NODE_REMOVED")


def _replacement_started(time: int, line: int, f: Fields) -> e.Event:
    placeholder = _first(f, *(f"placeholder released {name}" for name in ("allocationKey", "allocationID", "uuid")))
    return e.ReplacementStarted(time, line, f["allocationKey"], f["appID"], None, f.get("uuid"), pod_key(placeholder))


def _preempted(time: int, line: int, f: Fields) -> e.Event:
    return e.Preempted(
        time, line, _first(f, "victimAllocationKey", "allocationKey"),
        _first(f, "victimApplicationID", "applicationID"), f.get("victimNodeID") or f.get("nodeID"),
        peer=f.get("askAllocationKey"), quota="victimAllocationKey" not in f and "queue" in f,
    )  # fmt: skip


def _predicate_failed(time: int, line: int, f: Fields) -> e.Event:
    reason = f.get("error", "")
    return e.AskWaiting(time, line, f["allocationKey"], cause=cause_of(reason) or "predicate", reason=reason)


def _no_victims(time: int, line: int, f: Fields) -> e.Event:
    key, node = _first(f, "ds allocation key", "allocation key"), _first(f, "node id", "node")
    return e.AskWaiting(time, line, key, None, node, cause="no-victims", reason="no victims on its required node")


def _health(time: int, line: int, f: Fields) -> e.Event | None:
    if "description" in f:
        return e.HealthChecked(time, line, failures=[failed_check(f["description"], f.get("message", ""))])
    if not f:
        return None
    return e.HealthChecked(time, line, failures=read_health(_first(f, "health check info", "health check values")))


def _group_charged(time: int, line: int, f: Fields) -> e.Event | None:
    group = _first(f, "group", "appGroup")
    return e.GroupCharged(time, line, None, f["application"], user_group=group, user=f.get("user")) if group else None


def _bind_failed(final: bool) -> Reader:
    return lambda time, line, f: e.BindFailed(time, line, f["taskID"], reason=f.get("error", ""), final=final)


def _bare(kind: type[e.Event]) -> Reader:
    return lambda time, line, f: kind(time, line)


def _of_application(kind: type[e.Event], field: str, **facts: Any) -> Reader:
    return lambda time, line, f: kind(time, line, None, f[field], **facts)


def _schedulable(field: str, schedulable: bool) -> Reader:
    return lambda time, line, f: e.NodeSchedulable(time, line, node=f[field], schedulable=schedulable)


# One entry for each event: its reader, then every wording that any release has for it.
_TABLE: list[tuple[Reader, *tuple[str, ...]]] = [
    (_bare(e.ProcessStopped), "Shutdown signal received, exiting..."),
    (_bare(e.RecoveryStarted), "recovering scheduler states", "initializing scheduler state"),
    (_bare(e.RecoveryFinished), "scheduler recovery succeed", "scheduler state initialized"),
    (_bare(e.DumpRequested), "State dump requested"),
    (_health, "Scheduler is healthy", "Scheduler is not healthy"),
    # Queues
    (_bare(e.ConfigurationReloaded), "updating partitions"),
    (lambda t, n, f: e.QueueAdded(t, n, queue=f["queueName"]), "configured queue added to scheduler"),
    (lambda t, n, f: e.QueueAdded(t, n, queue=f["queueName"], dynamic=True), "dynamic queue added to scheduler"),
    (lambda t, n, f: e.QueueRemoved(t, n, queue=f["queue"]) if "queue" in f else None, "removing queue"),
    (lambda t, n, f: e.QueueLimited(t, n, queue=f["queue"], maximum=size(f["new"])), "setting max resources"),
    (_object_moved, "object transition"),
    # Nodes
    (lambda t, n, f: e.NodeAdded(t, n, node=f["nodeID"]), "adding node to partition"),
    (
        lambda t, n, f: e.NodeSchedulable(t, n, node=f["nodeID"], schedulable=f.get("schedulable", True)),
        "successfully added node",
    ),
    (_schedulable("name", True), "Enabling node"),
    (_schedulable("nodeID", True), "restore node from draining mode"),
    (_schedulable("nodeID", False), "node enters draining mode"),
    (
        lambda t, n, f: e.NodeRemoved(t, n, node=f["nodeID"]),
        "removing node from partition",
        "Removing node from partition",
    ),
    (
        lambda t, n, f: e.ClusterResized(t, n, previous=size(f.get("current max")), capacity=size(f.get("new max"))),
        "updating root queue max resources",
    ),
    # Despite its wording, this one reports success from 1.7.
    (lambda t, n, f: e.NodeResized(t, n, node=f["nodeName"]), "Failed to update cached node capacity"),
    (_node_updated, "report updated nodes to scheduler"),
    (_node_ledger(e.NodeCharged, e.ForeignPodAdded), "node allocation processed"),
    (_node_ledger(e.NodeCredited, e.ForeignPodRemoved), "node allocation removed"),
    # Foreign pods
    (_foreign(e.ForeignPodAdded), "add node occupied resource", "Adding occupied resources to node"),
    (_foreign(e.ForeignPodRemoved), "subtract node occupied resource", "Subtracting occupied resources from node"),
    (_foreign_resized, "node foreign allocation updated"),
    (_occupied_reported, "report occupied resources updates"),
    (
        lambda t, n, f: e.ForeignPodSkipped(t, n, node=f["nodeName"], alias=_pod_name(f)),
        "skipping occupied resource update for assigned orphaned pod",
        "skipping updating allocation for assigned orphaned pod",
    ),
    (
        lambda t, n, f: e.OrphanAdopted(t, n, node=f["nodeName"], alias=_pod_name(f)),
        "Adopting previously orphaned pod",
    ),
    # Applications
    (_of_application(e.ApplicationAdded, "appID"), "app added"),
    (_submitted, "handle app submission", "handle app recovering"),
    (
        lambda t, n, f: e.ApplicationPlaced(t, n, None, f["applicationID"], queue=f.get("placed queue")),
        "Added application to partition",
    ),
    (
        lambda t, n, f: e.ApplicationRejected(t, n, None, f["applicationID"], reason=f.get("error", "")),
        "Failed to add application to partition (placement rejected)",
        "Failed to add application to partition (user rejected)",
        "Failed to add application to non existing partition",
    ),
    (_of_application(e.ApplicationLeftQueue, "applicationID"), "Application completed and removed from queue"),
    (_of_application(e.ApplicationRemoved, "applicationID"), "Application removed from partition"),
    (_of_application(e.ApplicationHeld, "appID"), "Maximum number of running applications reached the queue limit"),
    (
        _of_application(e.ApplicationHeld, "appID", by="user"),
        "Maximum number of running applications reached the user/group limit",
    ),
    (_of_application(e.ApplicationHeld, "appID", held=False), "Application is now runnable in queue"),
    (
        _of_application(e.ApplicationHeld, "appID", held=False, by="user"),
        "Application is now runnable based on user/group quota",
    ),
    (_group_charged, "Group tracker set for user application"),
    (_moved(e.ApplicationMoved, "appID"), "Application state transition"),
    (_moved(e.ShimApplicationMoved, "app"), "shim app state transition"),
    (_shim_did("AcceptApplication"), "Accepting app"),
    (_shim_did("RejectApplication"), "app is rejected by scheduler"),
    (_shim_did("FailApplication"), "failApplication reason"),
    (_shim_did("TryReserve"), "app has taskGroups defined, trying to reserve resources for gang members"),
    (_shim_did("RunApplication"), "Skip the reservation stage", "Resuming completed, start to run the app"),
    # Tasks
    (lambda t, n, f: e.PodAdded(t, n, f["taskID"], f["appID"], state=f.get("taskState", "New")), "task added"),
    (_task_moved, "Task state transition"),
    (lambda t, n, f: e.TaskRemoved(t, n, f["taskID"], f.get("appID")), "task removed"),
    (lambda t, n, f: e.TaskFailed(t, n, f["taskID"], f.get("appID"), reason=f.get("reason", "")), "task failed"),
    (
        lambda t, n, f: e.PodEnded(t, n, f["podUID"], alias=_pod_name(f), phase=f.get("podStatus", "Deleted")),
        "delete pod",
        "task completes",
    ),
    (lambda t, n, f: e.PodFailed(t, n, alias=f["podName"]), "setting pod to failed"),
    (lambda t, n, f: e.BindStarted(t, n, f["podUID"], None, f.get("nodeID")), "bind pod to node"),
    (lambda t, n, f: e.BindFailed(t, n, alias=_pod_name(f), reason=f["error"]), "failed to bind pod"),
    (_bind_failed(final=True), "bind pod to node failed", "bind volumes to pod failed"),
    # Where the shim retries, even the last failure is followed by a rollback, and the pod is scheduled again.
    (
        _bind_failed(final=False),
        "bind pod to node failed, retrying",
        "bind pod to node failed after retries",
        "bind volumes to pod failed, retrying",
        "bind volumes to pod failed due to volume binding error, stopping retries",
        "bind volumes to pod failed after retries",
    ),
    (
        lambda t, n, f: e.AllocationRolledBack(t, n, f["allocationKey"], f.get("appID")),
        "task allocation rolled back, will retry on a different node",
    ),
    (_placeholder_created, "placeholder created"),
    (
        lambda t, n, f: e.PlaceholderBound(t, n, None, f["appID"], None, f["taskName"], group=f.get("taskGroupName")),
        "placeholder is bound",
    ),
    # Asks and allocations
    (
        lambda t, n, f: e.AskAdded(
            t, n, f["ask"], f["appID"],
            resource=size(f.get("pendingDelta")), placeholder=f.get("placeholder"), user=f.get("user"),
        ),
        "ask added successfully to application",
    ),
    (lambda t, n, f: e.AskRemoved(t, n, f["ask"] or None, f["appID"]), "ask removed successfully from application"),
    (
        lambda t, n, f: e.AskRejected(
            t, n, _first(f, "askKey", "allocationKey"), f.get("applicationID"), reason=f.get("error", "")
        ),
        "Invalid ask add requested by shim",
        "Invalid allocation add requested by shim",
        "Invalid allocation update requested by shim",
    ),
    (
        _of_application(e.AskWaiting, "application ID", cause="back-off", reason="too many unschedulable asks"),
        "too many unschedulable asks in the application, waiting",
    ),
    (_predicate_failed, "running predicates failed"),
    (
        lambda t, n, f: e.AskWaiting(t, n, f["allocationKey"], cause="age", asked=t - parse_duration(f["askAge"])),
        "app reservation check",
    ),
    (
        _no_victims,
        "Problem in finding the victims for preempting resources to meet required ask requirements",
        "no victim found for required node preemption",
    ),
    (
        lambda t, n, f: e.PodResized(t, n, f["alloc"], f["appID"], resource=size(f.get("updatedResources"))),
        "updated allocated resources for application",
        "updated pending resources for application",
    ),
    (
        lambda t, n, f: e.Allocated(
            t, n, f["allocationKey"], f["appID"], f.get("targetNode"), f.get("uuid"),
            resource=size(f.get("allocatedResource")), placeholder=f.get("placeholder"),
        ),
        "scheduler allocation processed",
    ),
    (_running_pod, "add existing allocation"),
    (_recovered, "recovered allocation", "added existing allocation", "external allocation placed"),
    (
        lambda t, n, f: e.ReleaseRequested(t, n, _key(f), f.get("appID"), termination=f.get("terminationType", "")),
        "try to release pod from application",
    ),
    (
        lambda t, n, f: e.ReleaseReceived(t, n, _key(f), f.get("appID"), termination=f.get("terminationType", "")),
        "removing allocation from application",
    ),
    (lambda t, n, f: e.AllocationReleased(t, n, _key(f), None, f.get("nodeID")), "removing allocation from node"),
    (_released_with_node, "node removal: allocation removed", "allocation removed from node"),
    (_replacement_started, "scheduler replace placeholder processed"),
    (lambda t, n, f: e.ReplacementConfirmed(t, n, _key(f), f.get("appID")), "replacing placeholder allocation"),
    (
        lambda t, n, f: e.PlaceholderReplaced(
            t, n, _key(f), None, f.get("allocation nodeID") or f.get("replacement nodeID")
        ),
        "replacing placeholder allocation on node",
        "allocation removed from node and replacement confirmed",
    ),
    (
        lambda t, n, f: e.ReplacementReversed(t, n, f["allocationKey"], f.get("appID"), f.get("nodeID")),
        "inflight placeholder replacement reversed due to node removal",
    ),
    (
        lambda t, n, f: e.PlaceholderTooSmall(t, n, pod_key(_first(f, "placeholderKey", "placeholderID"))),
        "releasing placeholder: real allocation is larger than placeholder",
    ),
    (
        lambda t, n, f: e.PlaceholdersTimedOut(t, n, None, f["AppID"], style=f.get("gang scheduling style")),
        "Placeholder timeout, releasing asks and placeholders",
        "Placeholder timeout, releasing allocated and pending placeholders",
        "Placeholder timeout, releasing placeholders",
        "Placeholder timeout, releasing allocated placeholders",
        "application is getting timed out, releasing allocated placeholders",
    ),
    (
        lambda t, n, f: e.Reserved(t, n, _first(f, "ask", "alloc"), f.get("app"), f["node"]),
        "reservation added successfully",
    ),
    (
        lambda t, n, f: e.Unreserved(t, n, _first(f, "ask", "alloc"), f.get("app") or f.get("appID"), f.get("node")),
        "reservation removed successfully",
    ),
    (_preempted, "Preempting task", "Preempting victim for quota change preemption"),
]  # fmt: skip

READERS: dict[str, Reader] = {message: reader for reader, *messages in _TABLE for message in messages}

# Messages that can flood, and how much of their fields tells one flood from another. The rest is a node or an age.
FLOODS: dict[str, Callable[[str], str]] = {
    "running predicates failed": lambda fields: fields.partition(",")[0] + fields[-40:],
    "app reservation check": lambda fields: fields.partition(",")[0],
    "Problem in finding the victims for preempting resources to meet required ask requirements": str,
    "Scheduler is not healthy": str,
}

NOTICE_MEANINGS: dict[str, Any] = {
    "Pending resources went negative": "negative-total",
    "failed to release resources from queue": "negative-total",
    "failed to release allocated resources from queue": "negative-total",
    "failed to release placeholder resources from queue": "negative-total",
    "released allocation is larger than parent queue allocated resource": "negative-total",
    "POTENTIAL DEADLOCK": "deadlock",
}

BANNER = "Build info"
# Written once by every run, for logs whose banner was cut off.
START_MESSAGES = frozenset({"ServiceContext start all services", "register RM to the scheduler"})
_BANNER_VERSION = re.compile(r"version=(\S*)")


def banner_version(message: str, fields: Fields) -> str:
    match = _BANNER_VERSION.search(message)
    return match[1] if match else str(fields.get("version", ""))


def banner_plugin_mode(message: str) -> bool | None:
    return "isPluginVersion=true" in message if "isPluginVersion=" in message else None


def notice(time: int, line: int, level: str, message: str, text: str, fields: Fields) -> e.Notice:
    def name(*keys: str) -> str | None:
        return next((value for key in keys if isinstance(value := fields.get(key), str) and value), None)

    pod = name("taskID", "allocationKey", "allocationID", "allocationId", "ask", "askKey", "podUID")
    return e.Notice(
        time, line, pod and pod_key(pod), name("appID", "applicationID", "AppID", "application ID"),
        name("nodeID", "nodeName", "NodeName", "required node"), level=level, message=message[:300], fields=text[:400],
        meaning=NOTICE_MEANINGS.get(message.partition(":")[0], ""),
    )  # fmt: skip


# Wording that only some releases have: the text, then the first and last release that writes it.
RELEASE_MARKERS = (
    ('"uuid": ', "1.3.0", "1.4.0"),
    ("\trecovering scheduler states", "1.3.0", "1.4.0"),
    ("\tdelete pod\t", "1.3.0", "1.4.0"),
    ("\tcore.", "1.4.0", "1.9.0"),
    ("\tshim.", "1.4.0", "1.9.0"),
    ("\tinitializing scheduler state", "1.5.0", "1.9.0"),
    ("\tRegistering node\t", "1.5.0", "1.9.0"),
    ("allocationID=", "1.5.0", "1.5.2"),
    ("\tStarting pod registration", "1.5.2", "1.9.0"),
    ('"numOfAsksToRelease"', "1.3.0", "1.5.2"),
    ("\tAdding occupied resources to node\t", "1.5.0", "1.6.3"),
    ("\tprocessing allocation\t", "1.6.0", "1.9.0"),
    ("\tnode allocation processed\t", "1.6.3", "1.9.0"),
    ("\thandling new foreign allocation\t", "1.7.0", "1.7.0"),
    ("\tadding new foreign allocation\t", "1.8.0", "1.9.0"),
)
