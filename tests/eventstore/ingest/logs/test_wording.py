"""Every wording, with the fields that the scheduler gives it, and the event that it must become."""

import json

import pytest
from msgspec.structs import replace

from ykreplay.eventstore.ingest.logs import ChunkPlace, messages, read_log
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import HealthFailure
from ykreplay.eventstore.model.times import SECOND, parse_time
from ykreplay.eventstore.redaction.lines import redact_line
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms

STAMP = "2026-01-01T00:00:00.000Z"
UID = "0f8fad5b-d9cb-469f-a165-70867728950e"
SIZE, TEXT = {"memory": 8, "vcore": 500}, "map[memory:8 vcore:500]"
PROTOBUF = 'resources:{key:"memory" value:{value:8}} resources:{key:"vcore" value:{value:500}}'
JSON = {"resources": {"memory": {"value": 8}, "vcore": {"value": 500}}}
APP, NODE, NAMED = {"appID": "a"}, {"nodeID": "n"}, {"namespace": "ns", "podName": "p"}
KEY = APP | {"allocationKey": "k"}
LEDGER = KEY | {"allocatedResource": TEXT, "targetNode": "n"}
STEP = {"source": "New", "destination": "Accepted", "event": "go"}
MOVED = {"from_state": "New", "to_state": "Accepted", "trigger": "go"}
OURS = {"pod": "k", "application": "a"}
AGAIN, UNSENT = "Application is already reserved on node", "task event is not published because task is not found"
NEGATIVE = HealthFailure("negative resources", 'on ["n"]', "negative", ["n"])
CHECK = {"Succeeded": False, "Description": NEGATIVE.description, "DiagnosisMessage": NEGATIVE.message}


def shim(trigger, reason=""):
    return e.ShimApplicationMoved(application="a", trigger=trigger, inferred=True, reason=reason)


# The fields, the event or None, and the wordings.
CASES = [
    ({}, e.ProcessStopped(), "Shutdown signal received, exiting..."),
    ({}, e.RecoveryStarted(), "recovering scheduler states", "initializing scheduler state"),
    ({}, e.RecoveryFinished(), "scheduler recovery succeed", "scheduler state initialized"),
    ({}, e.SettingsReloaded(), "reloading configuration", "reloading scheduler configuration"),
    ({}, e.DumpRequested(), "State dump requested"),
    ({}, None, "Scheduler is healthy"),
    ({"health check values": [{"Succeeded": True}]}, e.HealthChecked(), "Scheduler is healthy"),
    ({"health check info": {"HealthChecks": [CHECK]}}, e.HealthChecked(failures=[NEGATIVE]),
     "Scheduler is not healthy"),
    ({"description": NEGATIVE.description, "message": NEGATIVE.message}, e.HealthChecked(failures=[NEGATIVE]),
     "Scheduler is not healthy"),
    ({"partitionName": "default"}, e.ConfigurationReloaded(), "updating partitions"),
    ({"queueName": "root.q"}, e.QueueAdded(queue="root.q"), "configured queue added to scheduler"),
    ({"queueName": "root.q"}, e.QueueAdded(queue="root.q", dynamic=True), "dynamic queue added to scheduler"),
    ({"queue": "root.q"}, e.QueueRemoved(queue="root.q"), "removing queue"),
    ({"queueName": "root.q"}, None, "removing queue"),
    ({"queue": "root.q", "current": "map[]", "new": TEXT}, e.QueueLimited(queue="root.q", maximum=SIZE),
     "setting max resources"),
    ({"object": "root.q", "destination": "Draining"}, e.QueueMoved(queue="root.q", to_state="Draining"),
     "object transition"),
    ({"object": {}} | STEP, None, "object transition"),
    # Nodes
    (NODE, e.NodeAdded(node="n"), "adding node to partition"),
    (NODE, e.NodeSchedulable(node="n"), "successfully added node", "restore node from draining mode"),
    (NODE | {"schedulable": False}, e.NodeSchedulable(node="n", schedulable=False), "successfully added node"),
    ({"name": "n"}, e.NodeSchedulable(node="n"), "Enabling node"),
    (NODE, e.NodeSchedulable(node="n", schedulable=False), "node enters draining mode"),
    ({"name": "n", "transition to ": "RestoreNode"}, e.UncordonSeen(node="n"),
     "scheduler node event ", "scheduler node event"),
    ({"name": "n", "transition to ": "DrainNode"}, None, "scheduler node event "),
    (NODE, e.NodeRemoved(node="n"), "removing node from partition", "Removing node from partition"),
    ({"current max": "nil resource", "new max": TEXT}, e.ClusterResized(previous={}, capacity=SIZE),
     "updating root queue max resources"),
    ({"nodeName": "n"}, e.NodeResized(node="n"), "Failed to update cached node capacity"),
    ({"request": {"nodes": [NODE | {"schedulableResource": JSON}]}}, e.NodeResized(node="n", capacity=SIZE),
     "report updated nodes to scheduler"),
    ({"request": f'nodes:{{nodeID:"n" schedulableResource:{{{PROTOBUF}}} occupiedResource:{{}}}}'},
     e.NodeResized(node="n", capacity=SIZE), "report updated nodes to scheduler"),
    ({"request": f'nodes:{{nodeID:"n" occupiedResource:{{{PROTOBUF}}}}}'}, e.OccupiedReported(node="n", occupied=SIZE),
     "report occupied resources updates"),
    (LEDGER, e.NodeCharged(**OURS, node="n", resource=SIZE), "node allocation processed"),
    (LEDGER, e.NodeCredited(**OURS, node="n", resource=SIZE), "node allocation removed"),
    (LEDGER | {"appID": ""}, e.ForeignPodAdded(pod="k", node="n", resource=SIZE), "node allocation processed"),
    (LEDGER | {"appID": ""}, e.ForeignPodRemoved(pod="k", node="n", resource=SIZE), "node allocation removed"),
    (NODE | {"occupied": JSON}, e.ForeignPodAdded(node="n", resource=SIZE), "add node occupied resource"),
    (NODE | {"occupied": JSON}, e.ForeignPodRemoved(node="n", resource=SIZE), "subtract node occupied resource"),
    (NODE | NAMED | {"occupied": PROTOBUF}, e.ForeignPodAdded(node="n", alias="ns/p", resource=SIZE),
     "Adding occupied resources to node"),
    (NODE | NAMED | {"occupied": PROTOBUF}, e.ForeignPodRemoved(node="n", alias="ns/p", resource=SIZE),
     "Subtracting occupied resources from node"),
    ({"allocationKey": "k", "deltaResource": "map[vcore:-5]", "targetNode": "n"},
     e.ForeignPodResized(pod="k", node="n", delta={"vcore": -5}), "node foreign allocation updated"),
    ({"allocationKey": "k", "deltaResource": "map[]", "targetNode": "n"}, None, "node foreign allocation updated"),
    (NAMED | {"nodeName": "n"}, e.ForeignPodSkipped(node="n", alias="ns/p"),
     "skipping occupied resource update for assigned orphaned pod",
     "skipping updating allocation for assigned orphaned pod"),
    (NAMED | {"nodeName": "n"}, e.OrphanAdopted(node="n", alias="ns/p"), "Adopting previously orphaned pod"),
    # Applications
    (APP, e.ApplicationAdded(application="a"), "app added"),
    ({"app": "applicationID: a, queue: root.q, partition: default"},
     e.ApplicationSubmitted(application="a", queue="root.q"), "handle app submission", "handle app recovering"),
    ({"applicationID": "a", "requested queue": "q", "placed queue": "root.q"},
     e.ApplicationPlaced(application="a", queue="root.q"), "Added application to partition"),
    ({"applicationID": "a", "error": "no rule"}, e.ApplicationRejected(application="a", reason="no rule"),
     "Failed to add application to partition (placement rejected)",
     "Failed to add application to partition (user rejected)"),
    ({"applicationID": "a"}, e.ApplicationRejected(application="a"),
     "Failed to add application to non existing partition"),
    ({"applicationID": "a"}, e.ApplicationLeftQueue(application="a"), "Application completed and removed from queue"),
    ({"applicationID": "a"}, e.ApplicationRemoved(application="a"), "Application removed from partition"),
    (APP, e.ApplicationHeld(application="a"), "Maximum number of running applications reached the queue limit"),
    (APP, e.ApplicationHeld(application="a", by="user"),
     "Maximum number of running applications reached the user/group limit"),
    (APP, e.ApplicationHeld(application="a", held=False), "Application is now runnable in queue"),
    (APP, e.ApplicationHeld(application="a", held=False, by="user"),
     "Application is now runnable based on user/group quota"),
    ({"appGroup": "dev", "user": "u", "application": "a"}, e.GroupCharged(application="a", user_group="dev", user="u"),
     "Group tracker set for user application"),
    ({"group": "*", "user": "u", "application": "a"}, e.GroupCharged(application="a", user_group="*", user="u"),
     "Group tracker set for user application"),
    ({"group": "", "user": "u", "application": "a"}, None, "Group tracker set for user application"),
    (APP | STEP, e.ApplicationMoved(application="a", **MOVED), "Application state transition"),
    ({"app": "a"} | STEP, e.ShimApplicationMoved(application="a", **MOVED), "shim app state transition"),
    (APP, shim("AcceptApplication"), "Accepting app"),
    (APP, shim("RejectApplication"), "app is rejected by scheduler"),
    ({"applicationID": "a", "errMsg": "timeout"}, shim("FailApplication", "timeout"), "failApplication reason"),
    (APP, shim("TryReserve"), "app has taskGroups defined, trying to reserve resources for gang members"),
    (APP, shim("RunApplication"), "Skip the reservation stage", "Resuming completed, start to run the app"),
    # Tasks
    (APP | {"taskID": "k", "taskState": "Bound"}, e.PodAdded(**OURS, state="Bound"), "task added"),
    ({"app": "a", "task": "k", "taskAlias": "ns/p"} | STEP, e.TaskMoved(**OURS, alias="ns/p", **MOVED),
     "Task state transition"),
    (APP | {"taskID": "k"}, e.TaskRemoved(**OURS), "task removed"),
    (APP | {"taskID": "k", "reason": "refused"}, e.TaskFailed(**OURS, reason="refused"), "task failed"),
    (NAMED | {"podUID": "k"}, e.PodEnded(pod="k", alias="ns/p", phase="Deleted"), "delete pod"),
    (NAMED | {"podUID": "k", "podStatus": "Failed"}, e.PodEnded(pod="k", alias="ns/p", phase="Failed"),
     "task completes"),
    ({"podName": "p"}, e.PodFailed(alias="p"), "setting pod to failed"),
    (NODE | {"podName": "p", "podUID": "k"}, e.BindStarted(pod="k", node="n"), "bind pod to node"),
    (NAMED | {"error": "denied"}, e.BindFailed(alias="ns/p", reason="denied"), "failed to bind pod"),
    ({"taskID": "k", "error": "denied"}, e.BindFailed(pod="k", reason="denied"),
     "bind pod to node failed", "bind volumes to pod failed"),
    ({"taskID": "k", "error": "denied"}, e.BindFailed(pod="k", reason="denied", final=False),
     "bind pod to node failed, retrying", "bind pod to node failed after retries",
     "bind volumes to pod failed, retrying", "bind volumes to pod failed after retries",
     "bind volumes to pod failed due to volume binding error, stopping retries"),
    (KEY, e.AllocationRolledBack(**OURS), "task allocation rolled back, will retry on a different node"),
    ({"placeholder": "appID: a, taskGroup: g, podName: ns/p"},
     e.PlaceholderCreated(application="a", alias="ns/p", group="g"), "placeholder created"),
    (APP | {"taskName": "ns/p", "taskGroupName": "g"}, e.PlaceholderBound(application="a", alias="ns/p", group="g"),
     "placeholder is bound"),
    # Asks and allocations
    (APP | {"user": "u", "ask": "k", "placeholder": True, "pendingDelta": TEXT},
     e.AskAdded(**OURS, resource=SIZE, placeholder=True, user="u"), "ask added successfully to application"),
    (APP | {"ask": "k"}, e.AskRemoved(**OURS), "ask removed successfully from application"),
    (APP | {"ask": ""}, e.AskRemoved(application="a"), "ask removed successfully from application"),
    ({"applicationID": "a", "askKey": "k", "error": "no fit"}, e.AskRejected(**OURS, reason="no fit"),
     "Invalid ask add requested by shim"),
    ({"applicationID": "a", "allocationKey": "k", "error": "no fit"}, e.AskRejected(**OURS, reason="no fit"),
     "Invalid allocation add requested by shim", "Invalid allocation update requested by shim"),
    ({"application ID": "a"}, e.AskWaiting(application="a", cause="back-off", reason="too many unschedulable asks"),
     "too many unschedulable asks in the application, waiting"),
    ({"allocationKey": "k", "error": "taint"}, e.AskWaiting(pod="k", cause="predicate", reason="taint"),
     "running predicates failed"),
    ({"allocationKey": "k", "askAge": "1m2s"},
     e.AskWaiting(pod="k", cause="age", asked=parse_time(STAMP) - 62 * SECOND),
     "app reservation check"),
    ({"ds allocation key": "k", "node id": "n"},
     e.AskWaiting(pod="k", node="n", cause="no-victims", reason="no victims on its required node"),
     "Problem in finding the victims for preempting resources to meet required ask requirements"),
    ({"allocation key": "k", "node": "n"},
     e.AskWaiting(pod="k", node="n", cause="no-victims", reason="no victims on its required node"),
     "no victim found for required node preemption"),
    (APP | {"alloc": "k", "existingResources": "map[]", "updatedResources": TEXT}, e.PodResized(**OURS, resource=SIZE),
     "updated allocated resources for application", "updated pending resources for application"),
    (LEDGER | {"uuid": "id", "placeholder": False},
     e.Allocated(**OURS, node="n", alias="id", resource=SIZE, placeholder=False), "scheduler allocation processed"),
    (NODE | {"allocation": {"allocationKey": "k", "resourcePerAlloc": JSON}},
     e.RunningPodFound(pod="k", node="n", resource=SIZE), "add existing allocation"),
    (NODE | {"allocation": f'allocationKey:"k" resourcePerAlloc:{{{PROTOBUF}}}'},
     e.RunningPodFound(pod="k", node="n", resource=SIZE), "add existing allocation"),
    (APP | {"allocKey": "k", "placeholder": True}, e.AllocationRecovered(**OURS, placeholder=True),
     "recovered allocation"),
    (KEY | {"placeholder": False}, e.AllocationRecovered(**OURS, placeholder=False),
     "added existing allocation", "external allocation placed"),
    (APP | {"taskID": "k", "terminationType": "TIMEOUT"}, e.ReleaseRequested(**OURS, termination="TIMEOUT"),
     "try to release pod from application"),
    (APP | {"allocationId": "k", "terminationType": "TIMEOUT"}, e.ReleaseReceived(**OURS, termination="TIMEOUT"),
     "removing allocation from application"),
    (NODE | {"allocationID": f"{UID}-0"}, e.AllocationReleased(pod=UID, node="n"), "removing allocation from node"),
    (NODE | APP | {"allocation": "applicationID=a, allocationKey=k, Node=n"},
     e.AllocationReleased(**OURS, node="n", termination="NODE_REMOVED"), "node removal: allocation removed"),
    (NODE | {"allocationId": "k"}, e.AllocationReleased(pod="k", node="n", termination="NODE_REMOVED"),
     "allocation removed from node"),
    (KEY | {"uuid": "id", "placeholder released uuid": "ph"}, e.ReplacementStarted(**OURS, alias="id", peer="ph"),
     "scheduler replace placeholder processed"),
    (KEY | {"placeholder released allocationID": f"{UID}-0"}, e.ReplacementStarted(**OURS, peer=UID),
     "scheduler replace placeholder processed"),
    (KEY, e.ReplacementConfirmed(**OURS), "replacing placeholder allocation"),
    (NODE | {"allocationKey": "k", "allocation nodeID": "m"}, e.PlaceholderReplaced(pod="k", node="m"),
     "replacing placeholder allocation on node"),
    (NODE | {"allocationKey": "k", "replacement nodeID": "m"}, e.PlaceholderReplaced(pod="k", node="m"),
     "allocation removed from node and replacement confirmed"),
    (KEY | NODE, e.ReplacementReversed(**OURS, node="n"),
     "inflight placeholder replacement reversed due to node removal"),
    ({"placeholderID": f"{UID}-0"}, e.PlaceholderTooSmall(pod=UID),
     "releasing placeholder: real allocation is larger than placeholder"),
    ({"AppID": "a", "gang scheduling style": "Hard"}, e.PlaceholdersTimedOut(application="a", style="Hard"),
     "Placeholder timeout, releasing asks and placeholders",
     "Placeholder timeout, releasing allocated and pending placeholders"),
    ({"AppID": "a"}, e.PlaceholdersTimedOut(application="a"),
     "Placeholder timeout, releasing placeholders", "Placeholder timeout, releasing allocated placeholders",
     "application is getting timed out, releasing allocated placeholders"),
    ({"app": "a", "node": "n", "ask": "k"}, e.Reserved(**OURS, node="n"), "reservation added successfully"),
    (APP | {"node": "n", "alloc": "k"}, e.Unreserved(**OURS, node="n"), "reservation removed successfully"),
    (NODE | {"applicationID": "a", "allocationKey": "k"}, e.Preempted(**OURS, node="n"), "Preempting task"),
    ({"askAllocationKey": "by", "victimApplicationID": "a", "victimAllocationKey": "k", "victimNodeID": "n"},
     e.Preempted(**OURS, node="n", peer="by"), "Preempting task"),
    (NODE | {"queue": "root.q", "applicationID": "a", "allocationKey": "k"}, e.Preempted(**OURS, node="n", quota=True),
     "Preempting victim for quota change preemption"),
    (APP | NODE, e.Notice(application="a", node="n", level="INFO", message=AGAIN, meaning="reserved-again"), AGAIN),
    ({"event": f'objectID:"k" message:"Not enough queue quota" referenceID:"a" resource:{{{PROTOBUF}}}'},
     e.Notice(**OURS, message=UNSENT, fields=f"Not enough queue quota, asking for {TEXT}", meaning="refusal"), UNSENT),
]  # fmt: skip
ROWS = [(wording, fields, event) for fields, event, *wordings in CASES for wording in wordings]


def record(wording, fields):
    return "\t".join([STAMP, "INFO", "core", "x.go:1", wording, *([json.dumps(fields)] if fields else [])])


def events_of(*lines):
    [track], _ = read_log("\n".join(lines), ChunkPlace(opens=False, closes=False))
    return track


def test_every_wording_has_one_entry_and_a_case():
    listed = sorted(wording for message in messages.MESSAGES for wording in message.wordings)
    assert listed == sorted({wording for wording, _, event in ROWS if event is not None})


@pytest.mark.parametrize(("wording", "fields", "event"), ROWS, ids=[row[0] for row in ROWS])
def test_a_wording_becomes_its_event(wording, fields, event):
    line = record(wording, fields)
    # A chunk's first record is read the careful way, and a later one by the short cut.
    for before in ([], [record("something else", {})]):
        expected = [replace(event, time=parse_time(STAMP), line=len(before) + 1)] if event else []
        assert events_of(*before, line) == expected
    assert [type(read) for read in events_of(redact_line(line, Pseudonyms()))] == [type(one) for one in expected]


def test_a_pod_that_recovery_leaves_out_is_named_by_its_warning():
    fields = {"error": f'orphan allocation allocationKey:"{UID}"  nodeID:"n"'}
    [notice] = events_of(record("Failed to add existing allocation", fields).replace("INFO", "WARN"))
    assert (notice.pod, notice.meaning) == (UID, "node-missing")
