"""What the core says of asks, allocations and reservations."""

import re

from ykreplay.eventstore.ingest.logs.message import (
    Fields,
    Message,
    any_size,
    first,
    groups,
    of_application,
)
from ykreplay.eventstore.ingest.objects.fields import pod_key
from ykreplay.eventstore.ingest.objects.refusals import cause_of, with_size
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import parse_resource as size
from ykreplay.eventstore.model.times import parse_duration

_ID_FIELDS = ("allocationKey", "allocationID", "allocationId", "allocationUUID", "taskID")
_KEY_IN_TEXT = re.compile(r"allocationKey[= ]([^\s,]+)")
_UNPUBLISHED = "task event is not published because task is not found"
_RECORD_FIELD = re.compile(r'(objectID|referenceID|message):\s*"((?:[^"\\]|\\.)*)"')
_RUNNING_POD = re.compile(r'allocationKey:\s*"(.*?)".*resourcePerAlloc:(.*)', re.S)


def _key(fields: Fields) -> str:
    return pod_key(fields.get("allocationKey") or first(fields, *_ID_FIELDS))


def _running_pod(time: int, line: int, f: Fields) -> e.Event:
    allocation = f["allocation"]
    if isinstance(allocation, dict):
        key, resource = allocation["allocationKey"], allocation.get("resourcePerAlloc")
    else:
        key, resource = groups(_RUNNING_POD, allocation)
    return e.RunningPodFound(time, line, key, None, f["nodeID"], resource=any_size(resource))


def _recovered(time: int, line: int, f: Fields) -> e.Event:
    key = first(f, "allocKey", "allocationKey")
    return e.AllocationRecovered(time, line, key, f["appID"], placeholder=f.get("placeholder"))


def _released_with_node(time: int, line: int, f: Fields) -> e.Event:
    key = groups(_KEY_IN_TEXT, f["allocation"])[0] if "allocation" in f else _key(f)
    return e.AllocationReleased(time, line, key, f.get("appID"), f.get("nodeID"), termination="NODE_REMOVED")


def _replacement_started(time: int, line: int, f: Fields) -> e.Event:
    placeholder = first(f, *(f"placeholder released {name}" for name in ("allocationKey", "allocationID", "uuid")))
    return e.ReplacementStarted(time, line, f["allocationKey"], f["appID"], None, f.get("uuid"), pod_key(placeholder))


def _preempted(time: int, line: int, f: Fields) -> e.Event:
    return e.Preempted(
        time, line, first(f, "victimAllocationKey", "allocationKey"),
        first(f, "victimApplicationID", "applicationID"), f.get("victimNodeID") or f.get("nodeID"),
        peer=f.get("askAllocationKey"), quota="victimAllocationKey" not in f and "queue" in f,
    )  # fmt: skip


def _predicate_failed(time: int, line: int, f: Fields) -> e.Event:
    reason = f.get("error", "")
    return e.AskWaiting(time, line, f["allocationKey"], cause=cause_of(reason) or "predicate", reason=reason)


def _no_victims(time: int, line: int, f: Fields) -> e.Event:
    key, node = first(f, "ds allocation key", "allocation key"), first(f, "node id", "node")
    return e.AskWaiting(time, line, key, None, node, cause="no-victims", reason="no victims on its required node")


def _unpublished(time: int, line: int, f: Fields) -> e.Event:
    """The line holds a whole event record, which may be the only word on why an ask waits."""
    record = dict(_RECORD_FIELD.findall(f["event"]))
    if "objectID" not in record or "message" not in record:
        return e.Notice(time, line, message=_UNPUBLISHED, fields=f["event"][:1000])
    key, text = record["objectID"], with_size(record["message"][:1000], size(f["event"].partition(" resource:")[2]))
    notice = e.Notice(time, line, key, record.get("referenceID"), message=_UNPUBLISHED, fields=text)
    notice.meaning = "refusal" if cause_of(text) else ""
    return notice


def _reserved_again(time: int, line: int, f: Fields) -> e.Event:
    message = "Application is already reserved on node"
    return e.Notice(time, line, None, f["appID"], f["nodeID"], level="INFO", message=message, meaning="reserved-again")


MESSAGES = [
    Message(
        _unpublished,
        _UNPUBLISHED,
        flood=lambda text: text.partition("timestampNano")[0],
    ),
    Message(_reserved_again, "Application is already reserved on node", flood=str),
    Message(
        lambda t, n, f: e.AskAdded(
            t, n, f["ask"], f["appID"],
            resource=size(f.get("pendingDelta")), placeholder=f.get("placeholder"), user=f.get("user"),
        ),
        "ask added successfully to application",
    ),
    Message(
        lambda t, n, f: e.AskRemoved(t, n, f["ask"] or None, f["appID"]),
        "ask removed successfully from application",
    ),
    Message(
        lambda t, n, f: e.AskRejected(
            t, n, first(f, "askKey", "allocationKey"), f.get("applicationID"), reason=f.get("error", "")
        ),
        "Invalid ask add requested by shim",
        "Invalid allocation add requested by shim",
        "Invalid allocation update requested by shim",
    ),
    Message(
        of_application(e.AskWaiting, "application ID", cause="back-off", reason="too many unschedulable asks"),
        "too many unschedulable asks in the application, waiting",
    ),
    Message(_predicate_failed, "running predicates failed", flood=lambda text: text.partition(",")[0] + text[-40:]),
    Message(
        lambda t, n, f: e.AskWaiting(t, n, f["allocationKey"], cause="age", asked=t - parse_duration(f["askAge"])),
        "app reservation check",
        flood=lambda text: text.partition(",")[0],
    ),
    Message(
        _no_victims,
        "Problem in finding the victims for preempting resources to meet required ask requirements",
        flood=str,
    ),
    Message(_no_victims, "no victim found for required node preemption"),
    Message(
        lambda t, n, f: e.PodResized(t, n, f["alloc"], f["appID"], resource=size(f.get("updatedResources"))),
        "updated allocated resources for application",
        "updated pending resources for application",
    ),
    Message(
        lambda t, n, f: e.Allocated(
            t, n, f["allocationKey"], f["appID"], f.get("targetNode"), f.get("uuid"),
            resource=size(f.get("allocatedResource")), placeholder=f.get("placeholder"),
        ),
        "scheduler allocation processed",
    ),
    Message(_running_pod, "add existing allocation"),
    Message(_recovered, "recovered allocation", "added existing allocation", "external allocation placed"),
    Message(
        lambda t, n, f: e.ReleaseRequested(t, n, _key(f), f.get("appID"), termination=f.get("terminationType", "")),
        "try to release pod from application",
    ),
    Message(
        lambda t, n, f: e.ReleaseReceived(t, n, _key(f), f.get("appID"), termination=f.get("terminationType", "")),
        "removing allocation from application",
    ),
    Message(
        lambda t, n, f: e.AllocationReleased(t, n, _key(f), None, f.get("nodeID")),
        "removing allocation from node",
    ),
    Message(_released_with_node, "node removal: allocation removed", "allocation removed from node"),
    Message(_replacement_started, "scheduler replace placeholder processed"),
    Message(lambda t, n, f: e.ReplacementConfirmed(t, n, _key(f), f.get("appID")), "replacing placeholder allocation"),
    Message(
        lambda t, n, f: e.PlaceholderReplaced(
            t, n, _key(f), None, f.get("allocation nodeID") or f.get("replacement nodeID")
        ),
        "replacing placeholder allocation on node",
        "allocation removed from node and replacement confirmed",
    ),
    Message(
        lambda t, n, f: e.ReplacementReversed(t, n, f["allocationKey"], f.get("appID"), f.get("nodeID")),
        "inflight placeholder replacement reversed due to node removal",
    ),
    Message(
        lambda t, n, f: e.PlaceholderTooSmall(t, n, pod_key(first(f, "placeholderKey", "placeholderID"))),
        "releasing placeholder: real allocation is larger than placeholder",
    ),
    Message(
        lambda t, n, f: e.PlaceholdersTimedOut(t, n, None, f["AppID"], style=f.get("gang scheduling style")),
        "Placeholder timeout, releasing asks and placeholders",
        "Placeholder timeout, releasing allocated and pending placeholders",
        "Placeholder timeout, releasing placeholders",
        "Placeholder timeout, releasing allocated placeholders",
        "application is getting timed out, releasing allocated placeholders",
    ),
    Message(
        lambda t, n, f: e.Reserved(t, n, first(f, "ask", "alloc"), f.get("app"), f["node"]),
        "reservation added successfully",
    ),
    Message(
        lambda t, n, f: e.Unreserved(t, n, first(f, "ask", "alloc"), f.get("app") or f.get("appID"), f.get("node")),
        "reservation removed successfully",
    ),
    Message(_preempted, "Preempting task", "Preempting victim for quota change preemption"),
]  # fmt: skip
