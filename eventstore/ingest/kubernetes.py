"""Pods and nodes, from `kubectl get` or from the shim's cache in a dump, which flattens the same fields."""

from typing import Any

from ykreplay.eventstore.model.events import NodesListed, PodsListed
from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, Requirement, Taint
from ykreplay.eventstore.model.resources import Resource, from_quantities, total, without_zeros
from ykreplay.eventstore.model.times import SECOND, parse_time

Object = dict[str, Any]

_PREFIX = "yunikorn.apache.org/"
_APPLICATION_KEYS = (f"{_PREFIX}app-id", "applicationId", "spark-app-selector")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def read_pods(items: list[Object]) -> PodsListed:
    pods = [
        read_pod({**item.get("spec", {}), **item["metadata"], "status": item.get("status")}, True) for item in items
    ]
    return PodsListed(max((pod.changed for pod in pods), default=0), 1, origin="snapshot", pods=pods)


def read_nodes(items: list[Object]) -> NodesListed:
    nodes = [read_node({**item.get("spec", {}), **item.get("status", {}), **item["metadata"]}) for item in items]
    return NodesListed(max((node.created for node in nodes), default=0), 1, origin="snapshot", nodes=nodes)


def _time(value: Any) -> int:
    try:
        return parse_time(str(value))
    except ValueError:
        return 0


def read_pod(pod: Object, complete: bool, assumed: bool = False) -> PodInfo:
    status = pod.get("status") or {}
    tags = (pod.get("labels") or {}) | (pod.get("annotations") or {})
    conditions = status.get("conditions") or []
    scheduled: Object = next((condition for condition in conditions if condition.get("type") == "PodScheduled"), {})
    affinity = pod.get("affinity") or {}
    terms = ((affinity.get("nodeAffinity") or {}).get(_REQUIRED) or {}).get("nodeSelectorTerms") or []
    containers = pod.get("containers") or []
    created, deleted = _time(pod.get("creationTimestamp")), _time(pod.get("deletionTimestamp"))
    if deleted:
        deleted -= int(pod.get("deletionGracePeriodSeconds") or 0) * SECOND
    return PodInfo(
        uid=pod["uid"],
        name=f"{pod.get('namespace', 'default')}/{pod['name']}",
        ours=pod.get("schedulerName") == "yunikorn" and tags.get(f"{_PREFIX}ignore-application") != "true",
        application=next((str(tags[key]) for key in _APPLICATION_KEYS if tags.get(key)), None),
        node=pod.get("nodeName") or None,
        phase=status.get("phase") or "",
        resource=_requests(pod),
        created=created,
        changed=max(created, deleted, *(_time(condition.get("lastTransitionTime")) for condition in conditions)),
        deleted=deleted,
        placeholder="true" in (tags.get(f"{_PREFIX}placeholder"), tags.get("placeholder")),
        group=tags.get(f"{_PREFIX}task-group-name"),
        gated=bool(pod.get("schedulingGates")) or scheduled.get("reason") == "SchedulingGated",
        attempted=assumed or bool(scheduled),
        claims=any("persistentVolumeClaim" in v or "ephemeral" in v for v in pod.get("volumes") or [])
        if complete
        else None,
        node_terms=[_requirements(term) for term in terms],
        selector={key: str(value) for key, value in (pod.get("nodeSelector") or {}).items()},
        tolerations=[_taint(toleration, "Equal") for toleration in pod.get("tolerations") or []],
        pod_rules=any((affinity.get(kind) or {}).get(_REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
        or bool(pod.get("topologySpreadConstraints") or pod.get("resourceClaims"))
        or any(port.get("hostPort") for container in containers for port in container.get("ports") or []),
    )


def _requests(pod: Object) -> Resource:
    def of(container: Object) -> Resource:
        return from_quantities((container.get("resources") or {}).get("requests"))

    initial = pod.get("initContainers") or []
    sidecars = [container for container in initial if container.get("restartPolicy") == "Always"]
    resource = total({"pods": 1}, *map(of, [*(pod.get("containers") or []), *sidecars]))
    for container in initial:
        resource |= {name: amount for name, amount in of(container).items() if amount > resource.get(name, 0)}
    return total(resource, from_quantities(pod.get("overhead")))


def _requirements(term: Object) -> list[Requirement]:
    expressions = (term.get("matchExpressions") or []) + (term.get("matchFields") or [])
    return [Requirement(e["key"], e["operator"], list(map(str, e.get("values") or []))) for e in expressions]


def _taint(taint: Object, operator: str = "") -> Taint:
    return Taint(
        taint.get("key") or "",
        str(taint.get("value") or ""),
        taint.get("effect") or "",
        taint.get("operator", operator),
    )


def read_node(node: Object) -> NodeInfo:
    conditions = {condition.get("type"): condition.get("status") for condition in node.get("conditions") or []}
    return NodeInfo(
        name=node["name"],
        allocatable=without_zeros(from_quantities(node.get("allocatable"))),
        labels={key: str(value) for key, value in (node.get("labels") or {}).items()},
        taints=[_taint(taint) for taint in node.get("taints") or []],
        cordoned=bool(node.get("unschedulable")),
        ready=str(conditions.get("Ready", "True")) == "True",
        created=_time(node.get("creationTimestamp")),
    )
