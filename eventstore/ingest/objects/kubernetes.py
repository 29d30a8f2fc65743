"""Pods and nodes, from `kubectl get` or from the shim's cache in a dump, which flattens some of the same fields."""

from typing import Any, Literal

import msgspec

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.pod_sizes import pod_sizes
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.events import NodesListed, PodsListed
from ykreplay.eventstore.model.observations import Gang, NodeInfo, PodInfo, Requirement, Taint, TaskGroup
from ykreplay.eventstore.model.resources import total, without_zeros
from ykreplay.eventstore.model.times import SECOND

_PREFIX = "yunikorn.apache.org/"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TRUE = frozenset({"1", "t", "T", "true", "True", "TRUE"})  # to Go's ParseBool
_UNSCHEDULED: dict[str, Literal["queue", "no-node"]] = {"SchedulingSkipped": "queue", "Unschedulable": "no-node"}
_UNIQUE_SUFFIX = "-uniqueautogen"


def read_pods(items: list[Fields], release: str | None = None, whole: bool = True) -> PodsListed:
    """Reads a list of pods. Unless they are `whole`, the objects may have been cut short."""
    flattened = (Fields(item.raw | _flat(item, "spec", "metadata"), item.tally) for item in items)
    pods = [read_pod(pod, whole, release) for pod in flattened]
    return PodsListed(max((pod.changed for pod in pods), default=0), 1, origin="snapshot", pods=pods)


def read_nodes(items: list[Fields]) -> NodesListed:
    nodes = [read_node(item.wrap(_flat(item, "spec", "status", "metadata"))) for item in items]
    return NodesListed(max((node.created for node in nodes), default=0), 1, origin="snapshot", nodes=nodes)


def _flat(item: Fields, *sections: str) -> dict[str, Any]:
    return {key: value for section in sections for key, value in item.child(section).raw.items()}


def read_pod(pod: Fields, complete: bool, release: str | None) -> PodInfo:
    """Reads one pod.

    `pod` has the fields of its metadata and its spec side by side. `ours` is as in the standard mode.
    """
    status, labels, annotations = pod.child("status"), pod.labels("labels"), pod.labels("annotations")
    conditions = status.children("conditions")
    scheduled = next((condition for condition in conditions if condition.text("type") == "PodScheduled"), None)
    created, deleted = pod.time("creationTimestamp"), pod.time("deletionTimestamp")
    if deleted:
        deleted = max(deleted - (pod.number("deletionGracePeriodSeconds") or 0) * SECOND, created)
    ours = pod.text("schedulerName") == "yunikorn"
    application = _application_id(labels, annotations, pod.text("uid"), release)
    size, other_sizes = pod_sizes(pod, status, release)
    user = pod.wrap(_embedded(pod, annotations, "user.info", dict))
    marks = (annotations.get(f"internal.{_PREFIX}placeholder"), annotations.get(f"{_PREFIX}placeholder"))
    tolerations, pod_rules = _taints(pod, "tolerations", "Equal"), _has_pod_rules(pod)
    volumes = [volume.has("persistentVolumeClaim") or volume.has("ephemeral") for volume in pod.children("volumes")]
    complete = complete and not pod.odd
    return PodInfo(
        uid=pod.text("uid"),
        name=f"{pod.text('namespace') or 'default'}/{pod.text('name')}",
        ours=ours,
        application=application,
        node=pod.text("nodeName") or None,
        phase=status.text("phase"),
        resource=size,
        created=created,
        changed=max(created, deleted, *(condition.time("lastTransitionTime") for condition in conditions)),
        deleted=deleted,
        placeholder=not _TRUE.isdisjoint((*marks, labels.get("placeholder"))),
        group=annotations.get(f"{_PREFIX}task-group-name"),
        gated=bool(pod.children("schedulingGates") or (scheduled and scheduled.text("reason") == "SchedulingGated")),
        attempted=scheduled is not None,
        claims=any(volumes) if complete else None,
        node_terms=_node_terms(pod),
        selector=pod.labels("nodeSelector"),
        tolerations=tolerations,
        pod_rules=pod_rules,
        complete=complete,
        unclaimed=ours and (not application or annotations.get(f"{_PREFIX}ignore-application") in _TRUE),
        other_sizes=other_sizes,
        priority=pod.number("priority"),
        preemption_policy=_one_of(pod.text("preemptionPolicy"), "PreemptLowerPriority", "Never"),
        gang=_gang(pod, annotations),
        user=user.text("user") or labels.get(f"{_PREFIX}username"),
        user_groups=user.texts("groups"),
        queue=_queue(labels, annotations, release) if ours else None,
        controller=next((owner.text("kind") for owner in pod.children("ownerReferences")), None),
        cause=_UNSCHEDULED.get(scheduled.text("reason"), "") if scheduled else "",
        containers=len(pod.children("containers")) or 1,
        init_containers=len(pod.children("initContainers")),
        failure=_failure(status),
    )


def _failure(status: Fields) -> str:
    if status.text("reason") not in ("ApplicationRejected", "ResourceReservationTimeout"):
        return ""
    return f"{status.text('reason')}: {status.text('message').strip()[:400]}"


def _one_of(text: str, *known: str) -> str | None:
    return text if text in known else None


def _application_id(labels: dict[str, str], annotations: dict[str, str], uid: str, release: str | None) -> str | None:
    first = labels.get(f"{_PREFIX}app-id") if releases.APPLICATION_LABEL_FIRST.covers(release) else None
    found = first or annotations.get(f"{_PREFIX}app-id") or labels.get("applicationId")
    found = found or labels.get("spark-app-selector") or ""
    if found.endswith(_UNIQUE_SUFFIX) and releases.UNIQUE_APPLICATION_SUFFIX.covers(release):
        return f"{found.removesuffix(_UNIQUE_SUFFIX)}-{uid}"
    return found or None


def _queue(labels: dict[str, str], annotations: dict[str, str], release: str | None) -> str | None:
    annotation = annotations.get(f"{_PREFIX}queue")
    if releases.QUEUE_LABEL_WITH_PREFIX.covers(release):
        return labels.get(f"{_PREFIX}queue") or annotation or labels.get("queue")
    return labels.get("queue") or annotation


def _embedded(pod: Fields, annotations: dict[str, str], name: str, kind: type[Any]) -> Any:
    """Parses an annotation that holds JSON."""
    text = annotations.get(_PREFIX + name)
    try:
        return msgspec.json.decode(text, type=kind) if text else kind()
    except (ValueError, RecursionError):
        pod.complain(name, text)
        return kind()


def _gang(pod: Fields, annotations: dict[str, str]) -> Gang | None:
    if not (defined := _embedded(pod, annotations, "task-groups", list)):
        return None
    words = annotations.get(f"{_PREFIX}schedulingPolicyParameters", "").split(" ")
    parameters = pod.wrap({name: value for name, _, value in (word.partition("=") for word in words)})
    groups = [
        TaskGroup(
            group.text("name"),
            group.number("minmember") or 0,
            total({"pods": 1}, group.quantities("minresource")),
            group.labels("nodeselector"),
            _taints(group, "tolerations", "Equal"),
            _node_terms(group),
        )
        for group in map(
            Fields.lowered, pod.wrap({"task-groups": defined}).children("task-groups")
        )  # Go takes any case
    ]
    style = _one_of(parameters.text("gangSchedulingStyle"), "Hard") or "Soft"
    return Gang(groups, style, (parameters.number("placeholderTimeoutInSeconds") or 0) * SECOND or None)


def _node_terms(holder: Fields) -> list[list[Requirement]]:
    return [
        [
            Requirement(expression.text("key"), expression.text("operator"), expression.texts("values"))
            for expression in term.children("matchExpressions") + term.children("matchFields")
        ]
        for term in holder.child("affinity").child("nodeAffinity").child(_REQUIRED).children("nodeSelectorTerms")
    ]


def _has_pod_rules(pod: Fields) -> bool:
    affinity = pod.child("affinity")
    return (
        any(affinity.child(kind).children(_REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
        or bool(pod.children("topologySpreadConstraints") or pod.children("resourceClaims"))
        or any(port.number("hostPort") for each in pod.children("containers") for port in each.children("ports"))
    )


def _taints(holder: Fields, key: str, operator: str = "") -> list[Taint]:
    return [
        Taint(taint.text("key"), taint.text("value"), taint.text("effect"), taint.text("operator") or operator)
        for taint in holder.children(key)
    ]


def read_node(node: Fields) -> NodeInfo:
    conditions = {condition.text("type"): condition.raw.get("status") for condition in node.children("conditions")}
    taints = _taints(node, "taints")
    return NodeInfo(
        name=node.text("name"),
        allocatable=without_zeros(node.quantities("allocatable")),
        labels=node.labels("labels"),
        taints=taints,
        # A dump has only the taint.
        cordoned=node.flag("unschedulable") or any(t.key == "node.kubernetes.io/unschedulable" for t in taints),
        ready=str(conditions.get("Ready", "True")) == "True",
        created=node.time("creationTimestamp"),
    )
