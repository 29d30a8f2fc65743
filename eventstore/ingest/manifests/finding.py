"""Find the objects in a text that make pods, and read each by its kind."""

import re
from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, NotYaml, line_of, load_documents, load_string
from ykreplay.eventstore.ingest.manifests.ray import ray_roles
from ykreplay.eventstore.ingest.manifests.spark import spark_roles
from ykreplay.eventstore.ingest.manifests.spark_submit import submitted
from ykreplay.eventstore.ingest.manifests.templates import TASK_GROUPS, UNFILLED, Role, read_template
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.pasted_yaml import blocks, json_among, unquoted, why_unread
from ykreplay.eventstore.model.workloads import GangFlaw, PodTemplate, Workload
from ykreplay.eventstore.store.pieces import Tally

_KIND = r"kind: *[\"']?[A-Z]"
_WHOLE_JSON = re.compile(r'\s*\{\s*"')
_HAS_KIND = re.compile(r'\bkind"?: *"?[A-Z]')
_WORKFLOW_VARIABLE = re.compile(r"\{\{[^{}\n]*\}\}")


def find_workloads(text: str, name: str, tally: Tally, release: str | None = None) -> list[Workload]:
    """A pod that has a UID is left out: it is a state of the cluster, and no longer a plan."""
    text = unquoted(text)
    parts = [] if _WHOLE_JSON.match(text) else list(blocks(text, _KIND))
    documents: list[Any] = list(submitted(text))
    for line, part in parts or json_among(text):
        try:
            documents += load_documents(part, name, line)
        except NotYaml as error:
            if parts:  # JSON among other text may be anything
                tally.note(why_unread("a manifest", error.line, error.problem, part))
    return sorted(_workloads(documents, name, tally, release), key=lambda workload: workload.line)


def _workloads(value: Any, name: str, tally: Tally, release: str | None) -> Iterator[Workload]:
    """At any depth, as a workflow or a list holds other objects, and may hold them as strings."""
    if isinstance(value, list):
        for item in value:
            yield from _workloads(item, name, tally, release)
    elif isinstance(value, Lined):
        inner = [_child(value, key, name, tally) for key in value if key not in ("metadata", "status")]
        found = list(_workloads(inner, name, tally, release))
        if not found and isinstance(value.get("kind"), str) and (own := _workload(Fields(value, tally), release)):
            found = [own]
        yield from found


def _child(holder: Lined, key: str, name: str, tally: Tally) -> Any:
    value = holder[key]
    if not (isinstance(value, str) and _HAS_KIND.search(value)):
        return value
    text = _WORKFLOW_VARIABLE.sub(UNFILLED, value)
    try:
        return load_string(text, holder, key, name)
    except NotYaml as error:
        tally.note(why_unread("a manifest", error.line, error.problem, text))
        return None


def _workload(found: Fields, release: str | None) -> Workload | None:
    kind, metadata, spec = found.text("kind"), found.child("metadata"), found.child("spec")
    generated = False
    if kind == "Pod":
        roles = [Role("", found)] if spec and not metadata.has("uid") else []
    elif kind in ("SparkApplication", "ScheduledSparkApplication") and (spec.has("driver") or spec.has("template")):
        roles, generated = spark_roles(spec.child("template") or spec)
    elif kind in ("RayCluster", "RayJob", "RayService"):
        roles, generated = ray_roles(kind, metadata, spec)
    else:
        roles = [Role("", spec.wrap(template)) for template in _pod_templates(spec.raw)]
    if not roles:
        return None
    name, line = metadata.text("name") or metadata.text("generateName") or "unnamed", line_of(found.raw, "kind")
    templates = [read_template(role, f"{name}-{role.name}" if role.name else name, metadata, release) for role in roles]
    annotations = metadata.child("annotations").raw
    if kind != "Pod" and TASK_GROUPS in annotations and not any("gang" in template.lines for template in templates):
        templates[0].flaws.append(GangFlaw("misplaced", line_of(annotations, TASK_GROUPS)))
    named = any(role.template.child("spec").text("schedulerName") == "yunikorn" for role in roles)
    if not (named or any(map(_is_marked, templates))):
        return None  # it may be the scheduler's own Deployment
    extent = {"start": line_of(found.raw), "end": getattr(found.raw, "end", line)}
    return Workload(kind, name, metadata.text("namespace") or None, templates, generated, line=line, lines=extent)


def _is_marked(template: PodTemplate) -> bool:
    pod = template.pod
    return bool(pod.queue or pod.application or pod.group or pod.gang or template.flaws)


def _pod_templates(value: Any) -> Iterator[Lined]:
    """Wherever they are, which covers CronJob, JobSet and the training operators' jobs alike."""
    if isinstance(value, Lined) and isinstance(value.get("spec"), dict) and "containers" in value["spec"]:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _pod_templates(child)
