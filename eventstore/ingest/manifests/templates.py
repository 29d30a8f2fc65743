"""A pod template, read as the pod that Kubernetes would make of it, and its gang as the shim would parse it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.kubernetes import read_pod
from ykreplay.eventstore.model.resources import parse_quantity
from ykreplay.eventstore.model.workloads import Addition, GangFlaw, PodTemplate, is_requestable

PREFIX = "yunikorn.apache.org/"
TASK_GROUPS, GROUP_NAME = f"{PREFIX}task-groups", f"{PREFIX}task-group-name"
SPARK_OVERHEAD = "sparkOverhead"  # not Kubernetes': set by operators.py on a template whose size includes it

_PARAMETERS = f"{PREFIX}schedulingPolicyParameters"
_PARAMETER = re.compile(r"placeholderTimeoutInSeconds=\d+|gangSchedulingStyle=(?:Hard|Soft)")
_GROUP_FIELDS = {"name": str, "minMember": int, "minResource": dict, "nodeSelector": dict, "tolerations": list,
                 "affinity": dict, "labels": dict, "annotations": dict}  # fmt: skip
_SPELLINGS = {name.lower(): name for name in _GROUP_FIELDS}  # Go matches JSON keys in any case


def read_template(template: Fields, name: str, owner: Fields, release: str | None) -> PodTemplate:
    metadata, spec = template.child("metadata"), template.child("spec")
    annotations, labels = metadata.child("annotations").raw, metadata.child("labels").raw
    groups, group_lines, flaws = _task_groups(annotations)
    if not all(map(_PARAMETER.fullmatch, filter(None, str(annotations.get(_PARAMETERS) or "").split(" ")))):
        flaws.append(GangFlaw("parameters", line_of(annotations, _PARAMETERS)))
    containers, initial = spec.children("containers"), spec.children("initContainers")
    flat = spec.raw | {
        "name": name,
        "namespace": owner.text("namespace"),
        "labels": labels,
        "annotations": annotations | {TASK_GROUPS: json.dumps(groups) if groups else None},
        "containers": list(map(_defaulted, containers)),
        "initContainers": list(map(_defaulted, initial)) or None,
        "schedulerName": "yunikorn",  # the admission controller sees to that
    }
    sidecars = [container.text("restartPolicy") == "Always" for container in initial]
    additions: dict[Addition, bool] = {
        "Spark's memory overhead": template.has(SPARK_OVERHEAD),
        "sidecars": any(sidecars) or len(containers) > 1,
        "init containers": not all(sidecars),
        "the pod's overhead": spec.has("overhead"),
        "limits as requests": any(_requests(c, "limits").keys() - _requests(c).keys() for c in containers + initial),
    }
    places = {
        "group": (annotations, GROUP_NAME),
        "gang": (annotations, TASK_GROUPS),
        "queue": (labels, "queue" if "queue" in labels else f"{PREFIX}queue"),
        "size": (containers[0].raw if containers else {}, "resources"),
        "selector": (spec.raw, "nodeSelector" if spec.has("nodeSelector") else "affinity"),
        "tolerations": (spec.raw, "tolerations"),
    }
    return PodTemplate(
        read_pod(template.wrap(flat), True, release),
        [addition for addition, present in additions.items() if present],
        group_lines,
        flaws,
        line=line_of(template.raw),
        lines={what: line_of(holder, key) for what, (holder, key) in places.items() if key in holder},
    )


def _requests(container: Fields, key: str = "requests") -> dict[str, Any]:
    return container.child("resources").child(key).raw


def _defaulted(container: Fields) -> dict[str, Any]:
    """The API server copies a limit to a request that is missing."""
    return container.raw | {"resources": {"requests": _requests(container, "limits") | _requests(container)}}


def _task_groups(annotations: dict[str, Any]) -> tuple[list[dict[str, Any]], list[int], list[GangFlaw]]:
    text, line = annotations.get(TASK_GROUPS), line_of(annotations, TASK_GROUPS)
    if not isinstance(text, str) or not text:
        return [], [], [GangFlaw("not-text", line)] if text else []
    is_block = isinstance(annotations, Lined) and annotations.styles.get(TASK_GROUPS) == "|"
    try:
        parsed = json.loads(text)
        json.dumps(parsed, ensure_ascii=False).encode()  # half a surrogate pair is no text
    except (ValueError, RecursionError) as error:
        offset = getattr(error, "lineno", 0) if is_block else 0
        return [], [], [GangFlaw("not-json", line + offset)]
    if not isinstance(parsed, list) or not all(isinstance(group, dict) for group in parsed):
        return [], [], [GangFlaw("not-json", line)]
    groups = [{_SPELLINGS.get(key.lower(), key): value for key, value in group.items()} for group in parsed]
    starts = [match.start() for match in re.finditer(r'(?i)"minResource"', text)]
    if not is_block or len(starts) != len(groups):
        starts = []
    lines = [line + 1 + text.count("\n", 0, start) for start in starts] or [line] * len(groups)
    flaws, seen = [], set[str]()
    for group, line in zip(groups, lines, strict=True):
        name = str(group.get("name") or "")
        flaws += [GangFlaw(problem, line, name) for problem in _problems(group, name in seen)][:1]
        seen.add(name)
    return ([], [], flaws) if flaws else (groups, lines, [])


def _is_quantity(text: str) -> bool:
    return parse_quantity(text) is not None and " " not in text and not text.startswith("-")


def _problems(group: dict[str, Any], seen: bool) -> Iterator[Any]:
    if any(group.get(key) is not None and type(group[key]) is not kind for key, kind in _GROUP_FIELDS.items()):
        yield "wrong-type"
        return
    texts = (value for key in ("nodeSelector", "labels", "annotations") for value in (group.get(key) or {}).values())
    resource = group.get("minResource")
    checks = {
        "wrong-type": not all(isinstance(value, str | None) for value in texts),
        "no-name": not group.get("name"),
        "no-members": not 0 < (group.get("minMember") or 0) < 2**31,
        "no-resource": resource is None,
        "quantity": not all(_is_quantity(str(amount).strip()) for amount in (resource or {}).values()),
        "resource-name": not all(map(is_requestable, resource or {})),
        "repeated": seen,
    }
    yield from (problem for problem, found in checks.items() if found)
