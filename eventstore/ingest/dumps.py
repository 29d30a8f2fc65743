"""State dumps of every release, and the objects that people cut out of them or fetch one at a time."""

from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest.kubernetes import Object, read_node, read_pod
from ykreplay.eventstore.ingest.messages import POD_UNKNOWN, pod_key
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.observations import (
    Claim,
    DumpedApplication,
    DumpedNode,
    DumpedQueue,
    GroupCounters,
    QueueSettings,
    Refusal,
    UserLimit,
)
from ykreplay.eventstore.model.resources import from_quantities, without_zeros
from ykreplay.eventstore.model.times import is_time

_REFUSALS: dict[str, Any] = {
    POD_UNKNOWN: "pod-unknown",
    "quota": "queue",
    "preempt": "unclassified",
    "victim": "unclassified",
}


def _lower(value: Any) -> Object:
    """1.3 capitalises the sections, and the configuration is capitalised in all releases."""
    return {key.lower(): child for key, child in (value or {}).items()}


def _time(value: Any) -> int:
    """Older versions of jq turn large integers into floats."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**63 and is_time(int(value)) else 0


def is_dump(document: Object) -> bool:
    sections = _lower(document)
    return isinstance(sections.get("timestamp"), int | float) and bool(
        sections.keys() & {"partitions", "queues", "nodes"}
    )


def read_dump(document: Object, partial: bool = False) -> DumpTaken:
    """An absent section is empty in a whole dump, and unknown in one that was cut short."""
    dump = _lower(document)
    cluster = (dump.get("clusterinfo") or [{}])[0]
    release = ((cluster.get("rmBuildInformation") or [{}])[0] or {}).get("buildVersion")
    cache = _lower(dump.get("rmdiagnostics")).get("cache")
    limits = {
        path: found
        for partition in _lower(dump.get("config")).get("partitions") or []
        for path, found in _user_limits(_lower(partition).get("queues"), "")
    }
    taken = DumpTaken(
        _time(dump["timestamp"]),
        1,
        origin="snapshot",
        partial=partial,
        release=release if releases.version(release) else "1.3.0" if "Timestamp" in document else None,
        started=_time(cluster.get("startTime")),
        applications=[_application(application) for application in dump.get("applications") or []],
        nodes=[_node(node) for partition in dump.get("nodes") or [] for node in partition.get("nodesInfo") or []],
        queues=[queue for root in dump.get("queues") or [] for queue in _queues(root, limits)],
    )
    if cache is not None:
        states = cache.get("schedulingState") or {}
        taken.cached_pods = [
            read_pod(pod, False, bool(states.get(name, {}).get("assumed")))
            for name, pod in (cache.get("pods") or {}).items()
        ]
        taken.cached_nodes = [read_node(node) for node in (cache.get("nodes") or {}).values()]
    return taken


def read_fragments(value: Any, line: int = 1) -> DumpTaken | None:
    """Whatever nodes, applications and queues are anywhere inside `value`."""
    nodes, applications, queues = [], [], list[DumpedQueue]()
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif not isinstance(item, dict):
            continue
        elif "nodeID" in item and item.keys() & {"capacity", "allocated", "occupied"}:
            nodes.append(_node(item))
        elif "applicationID" in item and item.keys() & {"applicationState", "usedResource", "requests", "allocations"}:
            applications.append(_application(item))
        elif "queuename" in item:
            queues += _queues(item, {})
        else:
            pending += reversed(item.values())
    if not (nodes or applications or queues):
        return None
    time = _time(_lower(value).get("timestamp")) if isinstance(value, dict) else 0
    return DumpTaken(
        time, line, origin="snapshot", partial=True,
        applications=applications or None, nodes=nodes or None, queues=queues or None,
    )  # fmt: skip


def _claim(claim: Object) -> Claim:
    tags = claim.get("allocationTags") or {}
    name, key = tags.get("kubernetes.io/meta/podName"), claim["allocationKey"]
    identifier = claim.get("uuid") or claim.get("allocationID") or key
    return Claim(
        uid=key,
        name=name and f"{tags.get('kubernetes.io/meta/namespace', 'default')}/{name}",
        application=claim.get("applicationId") or None,
        resource=without_zeros(claim.get("resource")),
        node=claim.get("nodeId") or None,
        allocation_id=identifier if pod_key(identifier) != key else None,
        since=_time(claim.get("allocationTime")) or _time(claim.get("requestTime")),
        placeholder=bool(claim.get("placeholder")),
        replaces=bool(claim.get("placeholderUsed")),
        preempted=bool(claim.get("preempted")),
        group=claim.get("taskGroupName") or None,
        required_node=claim.get("requiredNodeId") or tags.get("yunikorn.apache.org/requiredNode") or None,
        refusals=[_refusal(entry) for entry in claim.get("allocationLog") or []],
    )


def _refusal(entry: Object) -> Refusal:
    """Whatever is not one of the core's own fixed texts comes from a Kubernetes predicate."""
    reason = entry["message"]
    cause: Any = next((cause for text, cause in _REFUSALS.items() if text in reason.lower()), "predicate")
    return Refusal(cause, reason[:400], _time(entry.get("lastOccurrence")))


def _claims(claims: list[Object] | None) -> list[Claim]:
    return [_claim(claim) for claim in claims or [] if "allocationKey" in claim]


def _reserved_keys(holder: Object) -> list[str]:
    return [reservation.rpartition("|")[2] for reservation in holder.get("reservations") or []]


def _application(application: Object) -> DumpedApplication:
    history = application.get("stateLog") or [{}]
    return DumpedApplication(
        id=application["applicationID"],
        state=application.get("applicationState"),
        since=_time(history[-1].get("time")) or _time(application.get("submissionTime")),
        queue=application.get("queueName") or None,
        user=application.get("user"),
        user_groups=application.get("groups") or [],
        used=without_zeros(application.get("usedResource")),
        pending=without_zeros(application.get("pendingResource")),
        asks=_claims(application.get("requests")),
        allocations=_claims(application.get("allocations")),
        counters=[
            GroupCounters(g.get("taskGroupName", ""), g.get("count", 0), g.get("replaced", 0), g.get("timedout", 0))
            for g in application.get("placeholderData") or []
        ],
        reservations=_reserved_keys(application),
    )


def _node(node: Object) -> DumpedNode:
    return DumpedNode(
        name=node["nodeID"],
        capacity=without_zeros(node["capacity"]) if "capacity" in node else None,
        allocated=without_zeros(node.get("allocated")),
        occupied=without_zeros(node.get("occupied")),
        available=without_zeros(node["available"]) if "available" in node else None,
        schedulable=bool(node.get("schedulable")),
        allocations=_claims(node.get("allocations")),
        foreign=_claims(node.get("foreignAllocations")),
        reservations=_reserved_keys(node),
    )


def _queues(queue: Object, limits: dict[str, list[UserLimit]]) -> Iterator[DumpedQueue]:
    path, properties = queue["queuename"], queue.get("properties") or {}
    yield DumpedQueue(
        path=path,
        settings=QueueSettings(
            maximum=dict(queue.get("maxResource") or {}),
            guaranteed=without_zeros(queue.get("guaranteedResource")),
            max_applications=queue.get("maxRunningApps") or 0,
            limits=limits.get(path, []),
            one_at_a_time=properties.get("application.sort.policy") == "stateaware",
            backs_off="application.unschedasks.backoff" in properties,
            stopped=queue.get("status") == "Stopped",
        ),
        allocated=without_zeros(queue.get("allocatedResource")),
        pending=without_zeros(queue.get("pendingResource")),
        preempting=without_zeros(queue.get("preemptingResource")),
        running=queue.get("runningApps") or 0,
        admitted=queue.get("allocatingAcceptedApps") or [],
    )
    for child in queue.get("children") or []:
        yield from _queues(child, limits)


def _user_limits(queues: list[Object] | None, parent: str) -> Iterator[tuple[str, list[UserLimit]]]:
    for queue in map(_lower, queues or []):
        path = parent + str(queue.get("name")).lower()
        yield (
            path,
            [
                UserLimit(
                    limit.get("users") or [],
                    limit.get("groups") or [],
                    from_quantities(limit.get("maxresources")),
                    limit.get("maxapplications") or 0,
                )
                for limit in map(_lower, queue.get("limits") or [])
            ],
        )
        yield from _user_limits(queue.get("queues"), path + ".")
