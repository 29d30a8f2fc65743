"""Whether Kubernetes lets a pod on a node: its selector, node affinity and tolerations."""

from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, Requirement, Taint

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def admits(node: NodeInfo, pod: PodInfo) -> bool:
    taints = [taint for taint in node.taints if taint.effect != "PreferNoSchedule"]
    if node.cordoned:
        taints.append(_CORDON)
    return (
        all(node.labels.get(key) == value for key, value in pod.selector.items())
        and (not pod.node_terms or any(term and all(_holds(r, node) for r in term) for term in pod.node_terms))
        and all(any(_tolerates(toleration, taint) for toleration in pod.tolerations) for taint in taints)
    )


def _tolerates(toleration: Taint, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or toleration.value == taint.value


def _holds(requirement: Requirement, node: NodeInfo) -> bool:
    value = node.name if requirement.key == "metadata.name" else node.labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    try:
        have, bound = int(value or ""), int(requirement.values[0])
    except (ValueError, IndexError):
        return False
    return have > bound if requirement.operator == "Gt" else have < bound
