"""Find the objects in a text that make pods, and read each by its kind."""

import re
from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, NotYaml, line_of, load_documents
from ykreplay.eventstore.ingest.manifests.operators import ray_templates, spark_templates
from ykreplay.eventstore.ingest.manifests.templates import TASK_GROUPS, read_template
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.pasted_yaml import blocks, json_among, unquoted, why_unread
from ykreplay.eventstore.model.workloads import GangFlaw, PodTemplate, Workload
from ykreplay.eventstore.store.pieces import Tally

_KIND = r"kind: *[\"']?[A-Z]"
_WHOLE_JSON = re.compile(r'\s*\{\s*"')


def find_workloads(text: str, name: str, tally: Tally, release: str | None = None) -> list[Workload]:
    """A pod that has a UID is left out: it is a state of the cluster, and no longer a plan."""
    text = unquoted(text)
    parts = [] if _WHOLE_JSON.match(text) else list(blocks(text, _KIND))
    workloads = []
    for line, part in parts or json_among(text):
        try:
            documents = load_documents(part, name, line)
        except NotYaml as error:
            if parts:  # JSON among other text may be anything
                tally.note(why_unread("a manifest", error.line, error.problem, part))
            continue
        for found in _objects(documents):
            if workload := _workload(Fields(found, tally), release):
                workloads.append(workload)
    return workloads


def _objects(documents: Any) -> Iterator[Lined]:
    if not isinstance(documents, list):
        return
    for document in documents:
        if isinstance(document, Lined) and "items" in document:
            yield from _objects(document["items"])
        elif isinstance(document, Lined):
            yield document


def _workload(found: Fields, release: str | None) -> Workload | None:
    kind, metadata, spec = found.text("kind"), found.child("metadata"), found.child("spec")
    generated = False
    if kind == "Pod":
        written = [("", found)] if spec and not metadata.has("uid") else []
    elif kind in ("SparkApplication", "ScheduledSparkApplication") and (spec.has("driver") or spec.has("template")):
        written, generated = spark_templates(spec.child("template") or spec)
    elif kind in ("RayCluster", "RayJob", "RayService"):
        written, generated = ray_templates(
            metadata, spec.child("rayClusterSpec") or spec.child("rayClusterConfig") or spec
        )
    else:
        written = [("", spec.wrap(template)) for template in _pod_templates(spec.raw)]
    if not written:
        return None
    name, line = metadata.text("name") or metadata.text("generateName") or "unnamed", line_of(found.raw, "kind")
    templates = [
        read_template(template, f"{name}-{role}" if role else name, metadata, release) for role, template in written
    ]
    annotations = metadata.child("annotations").raw
    if kind != "Pod" and TASK_GROUPS in annotations and not any("gang" in template.lines for template in templates):
        templates[0].flaws.append(GangFlaw("misplaced", line_of(annotations, TASK_GROUPS)))
    named = any(template.child("spec").text("schedulerName") == "yunikorn" for _, template in written)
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
