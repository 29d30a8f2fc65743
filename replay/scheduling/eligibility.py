"""Whether Kubernetes lets a pod on a node: its selector, node affinity and tolerations."""

from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, Requirement, Taint

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def admits(node: NodeInfo, pod: PodInfo) -> bool:
    return refusal(node, pod) is None


def refusal(node: NodeInfo, pod: PodInfo) -> str | None:
    """What keeps the pod off the node, to follow the node's name."""
    for key, value in pod.selector.items():
        if node.labels.get(key) != value:
            return f"lacks the label {key}={value} that it selects"
    if pod.node_terms and not any(term and all(_holds(one, node) for one in term) for term in pod.node_terms):
        return "does not match its node affinity"
    if node.cordoned and not any(_tolerates(toleration, _CORDON) for toleration in pod.tolerations):
        return "is cordoned"
    for taint in node.taints:
        is_tolerated = any(_tolerates(toleration, taint) for toleration in pod.tolerations)
        if taint.effect != "PreferNoSchedule" and not is_tolerated:
            return f"has the taint {taint.key}, which it does not tolerate"
    return None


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
