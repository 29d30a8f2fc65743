"""State dumps of every release, and the objects that people cut out of them or fetch one at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ykreplay.eventstore.ingest.configuration import decode_configuration
from ykreplay.eventstore.ingest.loose_json import is_cut
from ykreplay.eventstore.ingest.objects.fields import Fields, each_object, pod_key
from ykreplay.eventstore.ingest.objects.kubernetes import read_node, read_pod
from ykreplay.eventstore.ingest.objects.queues import read_partition, read_queues
from ykreplay.eventstore.ingest.objects.refusals import cause_of
from ykreplay.eventstore.model import loggers, releases
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.observations import (
    Claim,
    DumpedApplication,
    DumpedNode,
    DumpedQueue,
    GroupCounters,
    Refusal,
)
from ykreplay.eventstore.model.queue_tree import user_limits
from ykreplay.eventstore.store.pieces import Tally

_DEFAULT_PARTITION = "default"
_OF_APPLICATION = frozenset({"applicationState", "usedResource", "requests", "allocations"})


def read_dump(document: Fields, given_release: str | None = None) -> list[DumpTaken]:
    """One event for the partition with the most nodes, and one for each other that has a node or an application."""
    dump = document.lowered()
    build = _first(_first(dump, "clusterinfo"), "rmBuildInformation")
    release = build.text("buildVersion") if releases.version(build.text("buildVersion")) else None
    if not release and document.has("Timestamp"):
        release = releases.CAPITALISED_DUMP.until
    read = partial(_read_partition, release=release, acts_as=given_release or release)
    names = list(dict.fromkeys(_partition_of(root.raw) or _DEFAULT_PARTITION for root in dump.children("queues")))
    if len(names) < 2:
        return [read(dump, None)]
    parts = {name: _only_partition(dump, name) for name in names}
    main = max(names, key=lambda name: (len(_nodes_of(parts[name])), name == _DEFAULT_PARTITION))
    taken = read(parts.pop(main), main)
    further = []
    for name, part in parts.items():
        if _nodes_of(part) or part.children("applications"):
            further.append(read(part, name))
            further[-1].further_partition = name
            _share_out_cache(taken, further[-1])
    return [taken, *further]


def _partition_of(item: dict[str, Any]) -> str:
    """Empty if it does not say. Some releases put the cluster's id before the name, in brackets."""
    name = item.get("partition") or item.get("partitionName")
    return name.rpartition("]")[2].lower() if isinstance(name, str) else ""


def _only_partition(dump: Fields, name: str) -> Fields:
    sections = {}
    for section in ("queues", "nodes", "applications"):
        items = (item.raw for item in dump.children(section))
        sections[section] = [item for item in items if (_partition_of(item) or _DEFAULT_PARTITION) == name]
    sections["partitions"] = [item.raw for item in dump.children("partitions") if item.text("name").lower() == name]
    return dump.wrap(dump.raw | sections)


def _share_out_cache(main: DumpTaken, further: DumpTaken) -> None:
    """The shim has one cache for all partitions."""
    nodes = {node.name for node in further.nodes or []}
    applications = {application.id for application in further.applications or []}
    if main.cached_pods is not None and main.cached_nodes is not None:
        uids = {pod.uid for pod in main.cached_pods if pod.node in nodes or pod.application in applications}
        further.cached_pods = [pod for pod in main.cached_pods if pod.uid in uids]
        further.cached_nodes = [node for node in main.cached_nodes if node.name in nodes]
        main.cached_pods = [pod for pod in main.cached_pods if pod.uid not in uids]
        main.cached_nodes = [node for node in main.cached_nodes if node.name not in nodes]


def _nodes_of(dump: Fields) -> list[Fields]:
    return [node for part in dump.children("nodes") for node in part.children("nodesInfo", named_by="nodeID")]


def _read_partition(dump: Fields, name: str | None, release: str | None, acts_as: str | None) -> DumpTaken:
    """A section that is absent is empty."""
    cluster = _first(dump, "clusterinfo")
    build = _first(cluster, "rmBuildInformation")
    served = dump.child("config")
    configuration = decode_configuration(served.raw, served=True) if served else None
    configured = configuration.partition if configuration and configuration.partitions else None
    if configuration and name:
        configured = next((one for one in configuration.partitions if one.name.lower() == name), None)
    limits = {path: user_limits(queue, acts_as) for path, queue in configured.walk()} if configured else {}
    roots = dump.children("queues", named_by="queuename")
    taken = DumpTaken(
        time=dump.time("timestamp"),
        line=1,
        origin="snapshot",
        release=release,
        started=cluster.time("startTime"),
        applications=[_application(one) for one in dump.children("applications", named_by="applicationID")],
        nodes=[_node(node) for node in _nodes_of(dump)],
        queues=[queue for root in roots for queue in read_queues(root, limits, acts_as)],
        partition=read_partition(_first(dump, "partitions"), configured, acts_as),
        configuration=configuration if configuration and configured and configured is configuration.partition else None,
        plugin_mode=build.flag("isPluginVersion") if build.has("isPluginVersion") else None,
        quiet_loggers=loggers.quiet_under(served.lowered().labels("extra")),
    )
    diagnostics = dump.child("rmdiagnostics").lowered()
    if diagnostics.has("cache"):
        _add_cache(taken, diagnostics.child("cache"), acts_as)
    elif diagnostics.has("empty") and not roots:
        # The core has no partition yet, which says nothing of what the cluster holds.
        taken.unregistered = taken.partial = True
        taken.applications = taken.nodes = taken.queues = None
        dump.tally.note("this state dump was taken at start-up, before the shim had registered, and shows no pod")
    taken.unread = sorted(dump.odd)
    return taken


def _first(holder: Fields, key: str) -> Fields:
    return next(iter(holder.children(key)), holder.wrap({}))


def _add_cache(taken: DumpTaken, cache: Fields, release: str | None) -> None:
    assumed = {state.text("uid") for state in cache.children("schedulingState") if state.flag("assumed")}
    foreign = {claim.uid for node in taken.nodes or [] for claim in node.foreign}
    taken.cached_nodes = [read_node(node) for node in cache.children("nodes", named_by="name")]
    taken.cached_pods = [read_pod(pod, False, release) for pod in cache.children("pods", named_by="uid")]
    # The build's flag can be wrong, and what the core was sent cannot.
    if any(pod.unclaimed and pod.uid in foreign for pod in taken.cached_pods):
        taken.plugin_mode = True
    leaves_unclaimed = taken.plugin_mode or not releases.GENERATED_APPLICATION_IDS.covers(release)
    for pod in taken.cached_pods:
        pod.attempted |= pod.uid in assumed
        pod.ours &= not (pod.unclaimed and leaves_unclaimed)


def read_fragments(value: Any, tally: Tally, release: str | None = None) -> DumpTaken | None:
    """Whatever nodes, applications and queues of one partition are anywhere inside `value`."""
    nodes, applications, queues = [], [], list[DumpedQueue]()
    whole = Fields(value if isinstance(value, dict) else {}, tally)
    pending, others = [value], set[str]()
    main = _DEFAULT_PARTITION if _DEFAULT_PARTITION in _partitions_in(value) else next(_partitions_in(value), "")
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif not isinstance(item, dict):
            continue
        elif main and _partition_of(item) not in ("", main):
            others.add(_partition_of(item))
        elif item.get("nodeID") and _has_totals(item):
            nodes.append(_node(whole.wrap(item)))
            if is_cut(item) and "allocated" not in item:
                whole.odd.add("allocated")
        elif item.get("applicationID") and item.keys() & _OF_APPLICATION:
            applications.append(_application(whole.wrap(item)))
        elif item.get("allocationKey") and item.get("applicationId") and "resource" in item:
            applications.append(_holder_of(_claim(whole.wrap(item))))
        elif item.get("queuename"):
            queues += read_queues(whole.wrap(item), {}, release)
            if _may_lack_totals(item):
                whole.odd.add("allocatedResource")
        else:
            pending += reversed(item.values())
    if not (nodes or applications or queues):
        return None
    if others:
        tally.note(f"only partition {main} is read from this piece of a dump, and not {', '.join(sorted(others))}")
    return DumpTaken(
        time=whole.lowered().time("timestamp"),
        line=1,
        origin="snapshot",
        partial=True,
        applications=applications or None,
        nodes=nodes or None,
        queues=queues or None,
        unread=sorted(whole.odd),
    )


def _partitions_in(value: Any) -> Iterator[str]:
    """Those that the members of a list, or of a dump's sections, say that they are in."""
    for section in value.values() if isinstance(value, dict) else [value]:
        yield from filter(None, map(_partition_of, each_object(section)))


def _may_lack_totals(queue: Any) -> bool:
    """A total that is absent is zero, unless the queue was cut before it."""
    if not is_cut(queue):
        return False
    children = queue.get("children")
    lost = is_cut(queue.get("allocatedResource")) or not queue.keys() & {"allocatedResource", "isLeaf"}
    return lost or (isinstance(children, list) and any(map(_may_lack_totals, children)))


def _holder_of(claim: Claim) -> DumpedApplication:
    """For an ask or an allocation that was cut out alone."""
    asks, allocations = ([], [claim]) if claim.node else ([claim], [])
    return DumpedApplication(claim.application or "", asks=asks, allocations=allocations)


def _has_totals(node: dict[str, Any]) -> bool:
    """The fields of some log records name a node too, with `occupied` as text or as protobuf."""
    occupied = node.get("occupied")
    return "capacity" in node or "allocated" in node or (isinstance(occupied, dict) and "resources" not in occupied)


def _claims(holder: Fields, key: str) -> list[Claim]:
    return [_claim(claim) for claim in holder.children(key, named_by="allocationKey")]


def _claim(claim: Fields) -> Claim:
    tags, key = claim.child("allocationTags"), claim.text("allocationKey")
    name = tags.text("kubernetes.io/meta/podName")
    identifier = claim.text("uuid") or claim.text("allocationID") or key
    return Claim(
        uid=key,
        name=f"{tags.text('kubernetes.io/meta/namespace') or 'default'}/{name}" if name else None,
        application=claim.text("applicationId") or None,
        resource=claim.resource("resource"),
        node=claim.text("nodeId") or None,
        allocation_id=identifier if pod_key(identifier) != key else None,
        since=claim.time("allocationTime") or claim.time("requestTime"),
        placeholder=claim.flag("placeholder"),
        replaces=claim.flag("placeholderUsed"),
        preempted=claim.flag("preempted"),
        group=claim.text("taskGroupName") or None,
        required_node=claim.text("requiredNodeId") or tags.text("yunikorn.apache.org/requiredNode") or None,
        refusals=[_refusal(entry) for entry in claim.children("allocationLog", named_by="message")],
        priority=None if claim.raw.get("priority") == "<nil>" else claim.number("priority"),
        originator=claim.flag("originator"),
        triggered_preemption=claim.flag("triggeredPreemption"),
    )


def _refusal(entry: Fields) -> Refusal:
    """Whatever is not one of the core's own texts comes from a Kubernetes predicate."""
    reason = entry.text("message")
    return Refusal(cause_of(reason) or "predicate", reason[:400], entry.time("lastOccurrence"))


def _reserved_keys(holder: Fields) -> list[str]:
    return [reservation.rpartition("|")[2] for reservation in holder.texts("reservations")]


def _application(application: Fields) -> DumpedApplication:
    history, submitted = application.children("stateLog"), application.time("submissionTime")
    return DumpedApplication(
        id=application.text("applicationID"),
        state=application.text("applicationState") or None,
        since=(history[-1].time("time") if history else 0) or submitted,
        queue=application.text("queueName") or None,
        user=application.text("user") or None,
        user_groups=application.texts("groups"),
        used=application.resource("usedResource"),
        pending=application.resource("pendingResource"),
        asks=_claims(application, "requests"),
        allocations=_claims(application, "allocations"),
        counters=[
            GroupCounters(
                group.text("taskGroupName"),
                group.number("count") or 0,
                group.number("replaced") or 0,
                group.number("timedout") or 0,
                group.resource("minResource") or None,
            )
            for group in application.children("placeholderData")
        ],
        reservations=_reserved_keys(application),
        rejection=application.text("rejectedMessage")[:1000] or None,
        submitted=submitted,
        backoff_until=application.time("backoffDeadline"),
    )


def _has_all_totals(node: Fields) -> bool:
    """A total that is absent is zero, unless it may have been cut out."""
    totals = [node.raw.get(key) for key in ("capacity", "allocated", "occupied", "available")]
    return not any(map(is_cut, totals)) and not (is_cut(node.raw) and None in totals)


def _node(node: Fields) -> DumpedNode:
    return DumpedNode(
        name=node.text("nodeID"),
        capacity=node.resource("capacity") if node.has("capacity") else None,
        allocated=node.resource("allocated"),
        occupied=node.resource("occupied"),
        available=node.resource("available") if node.has("available") and _has_all_totals(node) else None,
        schedulable=node.flag("schedulable"),
        allocations=_claims(node, "allocations"),
        foreign=_claims(node, "foreignAllocations"),
        reservations=_reserved_keys(node),
    )
