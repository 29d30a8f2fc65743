"""What the log says of nodes, and of the foreign pods on them."""

import re
from typing import Any

from ykreplay.eventstore.ingest.logs.message import (
    Fields,
    Message,
    Reader,
    any_size,
    groups,
    pod_name,
)
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.resources import parse_resource as size

_NODE_REQUEST = re.compile(r'nodeID:\s*"(.*?)"(?:.*?schedulableResource:(.*?))?(?:\s*occupiedResource:(.*))?$', re.S)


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
        time, line, node=f["nodeID"], alias=pod_name(f), resource=any_size(f.get("occupied"))
    )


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
        parts = groups(_NODE_REQUEST, request)
    return parts[0], any_size(parts[1]), any_size(parts[2])


def _node_updated(time: int, line: int, f: Fields) -> e.Event | None:
    node, capacity, _ = _node_request(f)
    return e.NodeResized(time, line, node=node, capacity=capacity) if capacity else None


def _occupied_reported(time: int, line: int, f: Fields) -> e.Event:
    node, _, occupied = _node_request(f)
    return e.OccupiedReported(time, line, node=node, occupied=occupied or {})


def _schedulable(field: str, schedulable: bool) -> Reader:
    return lambda time, line, f: e.NodeSchedulable(time, line, node=f[field], schedulable=schedulable)


def _node_event(time: int, line: int, f: Fields) -> e.Event | None:
    return e.UncordonSeen(time, line, node=f["name"]) if f["transition to "] == "RestoreNode" else None


MESSAGES = [
    Message(lambda t, n, f: e.NodeAdded(t, n, node=f["nodeID"]), "adding node to partition"),
    Message(
        lambda t, n, f: e.NodeSchedulable(t, n, node=f["nodeID"], schedulable=f.get("schedulable", True)),
        "successfully added node",
    ),
    Message(_schedulable("name", True), "Enabling node"),
    Message(_schedulable("nodeID", True), "restore node from draining mode"),
    Message(_schedulable("nodeID", False), "node enters draining mode"),
    Message(_node_event, "scheduler node event ", "scheduler node event"),  # a paste may lose the space
    Message(
        lambda t, n, f: e.NodeRemoved(t, n, node=f["nodeID"]),
        "removing node from partition",
        "Removing node from partition",
    ),
    Message(
        lambda t, n, f: e.ClusterResized(t, n, previous=size(f.get("current max")), capacity=size(f.get("new max"))),
        "updating root queue max resources",
    ),
    # Despite its wording, this one reports success from 1.7.
    Message(lambda t, n, f: e.NodeResized(t, n, node=f["nodeName"]), "Failed to update cached node capacity"),
    Message(_node_updated, "report updated nodes to scheduler"),
    Message(_node_ledger(e.NodeCharged, e.ForeignPodAdded), "node allocation processed"),
    Message(_node_ledger(e.NodeCredited, e.ForeignPodRemoved), "node allocation removed"),
    Message(_foreign(e.ForeignPodAdded), "add node occupied resource", "Adding occupied resources to node"),
    Message(
        _foreign(e.ForeignPodRemoved),
        "subtract node occupied resource", "Subtracting occupied resources from node",
    ),
    Message(_foreign_resized, "node foreign allocation updated"),
    Message(_occupied_reported, "report occupied resources updates"),
    Message(
        lambda t, n, f: e.ForeignPodSkipped(t, n, node=f["nodeName"], alias=pod_name(f)),
        "skipping occupied resource update for assigned orphaned pod",
        "skipping updating allocation for assigned orphaned pod",
    ),
    Message(
        lambda t, n, f: e.OrphanAdopted(t, n, node=f["nodeName"], alias=pod_name(f)),
        "Adopting previously orphaned pod",
    ),
]  # fmt: skip
