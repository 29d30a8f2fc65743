"""The parts of a scenario as Kubernetes objects."""

import json
from typing import Any

import msgspec

from ykreplay.eventstore.ingest.configuration import write_configuration
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.observations import Requirement, Taint
from ykreplay.eventstore.model.resources import Resource, to_quantities
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.steps import ChangeNode
from ykreplay.replay.scenario.format.workload import (
    ApplicationSpec,
    GangSpec,
    NodeSpec,
    PodSpec,
    Scenario,
    TaskGroupSpec,
    kubernetes_name,
)

Object = dict[str, Any]

NAMESPACE = "yunikorn"
FINALIZER = "example.com/held-by-ykreplay"

_PREFIX = "yunikorn.apache.org/"
_IMAGE = "registry.k8s.io/pause:3.7"
_SYSTEM_CLASSES = {2_000_000_000: "system-cluster-critical", 2_000_001_000: "system-node-critical"}
_ANY_QUEUE = """\
partitions:
  - name: default
    placementrules: [{name: provided, create: true}]
    queues: [{name: root, submitacl: '*'}]
"""


def _object(kind: str, name: str, version: str = "v1", **metadata: Any) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": _given({"name": name, **metadata})}


def _given(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}


def groundwork(scenario: Scenario) -> list[Object]:
    """What must exist before the scheduler and the pods."""
    namespaces = sorted({NAMESPACE, *(kubernetes_name(pod.name)[0] for pod in scenario.pods())} - {"default"})
    classes = {_class_name(pod): pod for pod in scenario.pods()}
    return [
        *(_object("Namespace", name) for name in namespaces),
        *(_priority_class(name, pod) for name, pod in classes.items() if name and name not in _SYSTEM_CLASSES.values()),
        config_map(scenario.configuration),
    ]


def config_map(configuration: Configuration | None) -> Object:
    queues = write_configuration(configuration) if configuration else _ANY_QUEUE
    return _object("ConfigMap", "yunikorn-configs", namespace=NAMESPACE) | {"data": {"queues.yaml": queues}}


def _class_name(pod: PodSpec) -> str:
    if not pod.priority and pod.preempts and pod.preemptible:
        return ""
    own = f"priority-{pod.priority}"
    if not pod.preempts:
        own += "-never-preempts"
    if not pod.preemptible:
        own += "-no-victim"
    return _SYSTEM_CLASSES.get(pod.priority, own)


def _priority_class(name: str, pod: PodSpec) -> Object:
    annotations = {} if pod.preemptible else {f"{_PREFIX}allow-preemption": "false"}
    policy = "PreemptLowerPriority" if pod.preempts else "Never"
    heading = _object("PriorityClass", name, "scheduling.k8s.io/v1", annotations=annotations)
    return heading | {"value": pod.priority, "preemptionPolicy": policy}


def node_object(node: NodeSpec) -> Object:
    spec = _given({"taints": _taints(node.taints), "unschedulable": node.cordoned})
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    return _object("Node", node.name, labels=node.labels) | {"spec": spec, "status": _room(node.capacity) | ready}


def node_patches(node: NodeSpec, step: ChangeNode) -> tuple[NodeSpec, Object, Object]:
    """The node afterwards, and merge patches for the object and for its status."""
    changes = {name: getattr(step, name) for name in ("capacity", "labels", "taints", "cordoned")}
    after = msgspec.structs.replace(node, **{name: value for name, value in changes.items() if value is not None})
    # A kubelet reports a device that has gone as zero, and some releases take a missing one for unlimited.
    after.capacity = {name: 0 for name in node.capacity if "/" in name} | after.capacity
    old, new = node_object(node), node_object(after)
    old_status, new_status = {"status": old.pop("status")}, {"status": new.pop("status")}
    return after, _difference(old, new), _difference(old_status, new_status)


def _difference(old: Object, new: Object) -> Object:
    """The change as a JSON merge patch, in which null removes."""
    patch: Object = {}
    for key in (key for key in old | new if old.get(key) != new.get(key)):
        nested = isinstance(old.get(key), dict)
        patch[key] = _difference(old[key], new.get(key, {})) if nested else new.get(key)
    return patch


def _room(capacity: Resource) -> Object:
    quantities = to_quantities({"pods": 110} | capacity)
    return {"capacity": quantities, "allocatable": dict(quantities)}


def _taints(taints: list[Taint]) -> list[Object]:
    return [_given(msgspec.structs.asdict(taint)) for taint in taints]


def pod_object(pod: PodSpec, application: ApplicationSpec | None, owner: Object | None = None) -> Object:
    """The manifest of a pod. With no application, it is another scheduler's."""
    namespace, name = kubernetes_name(pod.name)
    requests = to_quantities({name: amount for name, amount in pod.size.items() if name != "pods"})
    limits = {name: amount for name, amount in requests.items() if name not in ("cpu", "memory")}
    spec = {
        "schedulerName": "yunikorn" if application else "another-scheduler",
        "nodeName": pod.node,
        "priorityClassName": _class_name(pod),
        "restartPolicy": "Never",
        "containers": [
            {"name": "main", "image": _IMAGE, "resources": _given({"requests": requests, "limits": limits})}
        ],
    }
    owners = []
    affinity = pod.affinity
    if pod.required_node:
        affinity = [[Requirement("metadata.name", "In", [pod.required_node])]]
        owners = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name}]
    elif owner:
        owners = [{"apiVersion": "v1", "kind": "Pod"} | {key: owner["metadata"][key] for key in ("name", "uid")}]
    annotations = _annotations(pod, application) if application else {}
    heading = _object("Pod", name, namespace=namespace, annotations=annotations, ownerReferences=owners)
    return heading | {"spec": _given(spec) | _constraints(pod, affinity)}


def binding(pod: str, node: str) -> Object:
    return _object("Binding", pod) | {"target": {"name": node}}


def _annotations(pod: PodSpec, application: ApplicationSpec) -> dict[str, str]:
    user = {"user": application.user, "groups": application.user_groups}
    gang = application.gang
    annotations = {
        "app-id": application.name,
        "queue": application.queue,
        "user.info": json.dumps(user) if application.user != "nobody" or application.user_groups else None,
        "task-group-name": pod.group,
        "task-groups": gang and json.dumps(list(map(_task_group, gang.groups))),
        "schedulingPolicyParameters": gang and _policy(gang),
    }
    return {_PREFIX + name: value for name, value in _given(annotations).items()}


def _task_group(group: TaskGroupSpec) -> Object:
    size = to_quantities({name: amount for name, amount in group.size.items() if name != "pods"})
    return {"name": group.name, "minMember": group.members, "minResource": size} | _constraints(group, group.affinity)


def _policy(gang: GangSpec) -> str:
    timeout = "" if gang.timeout is None else f" placeholderTimeoutInSeconds={max(1, round(gang.timeout / SECOND))}"
    return f"gangSchedulingStyle={gang.style.capitalize()}{timeout}"


def _constraints(holder: PodSpec | TaskGroupSpec, affinity: list[list[Requirement]]) -> Object:
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(map(_term, affinity))}}
    nodes = {"nodeAffinity": required} if affinity else None
    return _given({"nodeSelector": holder.selector, "affinity": nodes, "tolerations": _taints(holder.tolerations)})


def _term(requirements: list[Requirement]) -> Object:
    term: Object = {}
    for requirement in requirements:
        kind = "matchFields" if requirement.key == "metadata.name" else "matchExpressions"
        term.setdefault(kind, []).append(_given(msgspec.structs.asdict(requirement)))
    return term
