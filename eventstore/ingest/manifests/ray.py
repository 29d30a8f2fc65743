"""The pods that KubeRay makes, and the task groups that it derives for them."""

import json
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import line_of
from ykreplay.eventstore.ingest.manifests.operators import add_tags, task_group
from ykreplay.eventstore.ingest.manifests.templates import GROUP_NAME, PREFIX, TASK_GROUPS, Role, joined
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model.resources import to_quantities, total
from ykreplay.eventstore.model.workloads import GangFlaw

_GANG_LABEL = "ray.io/gang-scheduling-enabled"
_SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}


def ray_roles(kind: str, metadata: Fields, spec: Fields) -> tuple[list[Role], bool]:
    """The head, the worker groups and a job's submitter, and whether KubeRay derives their task groups."""
    cluster = spec.child("rayClusterSpec") or spec.child("rayClusterConfig") or spec
    head = Role("headgroup", cluster.child("headGroupSpec").child("template"))
    if not head.template:
        return [], False
    labels, annotations = metadata.child("labels"), metadata.child("annotations")
    is_gang = _GANG_LABEL in labels.raw
    is_derived = is_gang and not annotations.has(TASK_GROUPS)
    line = line_of(labels.raw, _GANG_LABEL)
    members = [(head, 1)]
    for group in cluster.children("workerGroupSpecs"):
        least = (group.number("minReplicas") or 0) * (group.number("numOfHosts") or 1)
        members.append((Role(group.text("groupName"), group.child("template")), least))
        if is_derived and least <= 0:
            head.flaws.append(GangFlaw("no-replicas", line_of(group.raw, "minReplicas"), group.text("groupName")))
    mode = spec.text("submissionMode") or "K8sJobMode"
    if kind == "RayJob" and mode == "K8sJobMode":
        default = spec.wrap(joined({"spec": {"containers": [joined(_SUBMITTER, line=line)]}}, line=line))
        members.append((Role("submittergroup", spec.child("submitterPodTemplate") or default), 1))
    elif kind == "RayJob" and mode == "SidecarMode":
        _add_container(head, _SUBMITTER)

    if is_gang and not is_derived:
        written = {TASK_GROUPS: annotations.raw[TASK_GROUPS]}
        add_tags(head, "annotations", written, line_of(annotations.raw, TASK_GROUPS))
    elif is_derived and not head.flaws:
        groups = [
            task_group(role.name, least, _minimum(role), role.template.child("spec").raw) for role, least in members
        ]
        add_tags(head, "annotations", {TASK_GROUPS: json.dumps(groups)}, line)
    for role, _ in members:
        tags = {"queue": labels.text(f"{PREFIX}queue"), "applicationId": labels.text(f"{PREFIX}app-id")}
        add_tags(role, "labels", tags, line_of(labels.raw, f"{PREFIX}queue"))
        if is_gang:
            add_tags(role, "annotations", {GROUP_NAME: role.name}, line)
    # The autoscaler joins the head after the task groups have been sized.
    if cluster.flag("enableInTreeAutoscaling"):
        _add_container(head, {"resources": cluster.child("autoscalerOptions").child("resources").raw or _AUTOSCALER})
        head.additions.append("Ray's autoscaler")
    return [role for role, _ in members], is_derived


def _add_container(role: Role, container: dict[str, Any]) -> None:
    pod, line = role.template.child("spec"), line_of(role.template.raw)
    containers = [*(each.raw for each in pod.children("containers")), container]
    spec = joined(pod.raw, {"containers": containers}, line=line)
    role.template = role.template.wrap(joined(role.template.raw, {"spec": spec}, line=line))


def _minimum(role: Role) -> dict[str, str]:
    """KubeRay adds up the containers, and leaves init containers out."""
    sections = (container.child("resources") for container in role.template.child("spec").children("containers"))
    sizes = (resources.quantities("limits") | resources.quantities("requests") for resources in sections)
    return to_quantities(total(*sizes))
