"""A pod template, read as the pod that Kubernetes would make of it, and its gang as the shim would parse it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.kubernetes import read_pod
from ykreplay.eventstore.model.resources import parse_quantity
from ykreplay.eventstore.model.workloads import Addition, GangFlaw, PodTemplate, is_requestable

PREFIX = "yunikorn.apache.org/"
TASK_GROUPS, GROUP_NAME = f"{PREFIX}task-groups", f"{PREFIX}task-group-name"
PLACEMENT = ("nodeSelector", "tolerations", "affinity")
PARAMETERS = f"{PREFIX}schedulingPolicyParameters"
UNFILLED = "(unfilled)"  # in place of a variable that a workflow or a shell would fill in

_PARAMETER = re.compile(r"placeholderTimeoutInSeconds=\+?\d+|gangSchedulingStyle=(?:Hard|Soft)")
_GROUP_FIELDS = {"name": str, "minMember": int, "minResource": dict, "nodeSelector": dict, "tolerations": list,
                 "affinity": dict, "labels": dict, "annotations": dict}  # fmt: skip
_SPELLINGS = {name.lower(): name for name in _GROUP_FIELDS}  # Go matches JSON keys in any case


@dataclass
class Role:
    """A pod template as it is written, with what its operator does to it."""

    name: str
    template: Fields
    additions: list[Addition] = field(default_factory=list)
    flaws: list[GangFlaw] = field(default_factory=list)
    complete: bool = True  # else a part of it is in a file that we do not have


def read_template(role: Role, name: str, owner: Fields, release: str | None) -> PodTemplate:
    template = role.template
    metadata, spec = template.child("metadata"), template.child("spec")
    annotations, labels = _filled(metadata.child("annotations").raw), _filled(metadata.child("labels").raw)
    complete = role.complete and UNFILLED not in str([metadata.raw, *map(spec.raw.get, PLACEMENT)])
    if UNFILLED in str(metadata.child("annotations").raw.get(TASK_GROUPS)):
        template.tally.note(f"the task groups of {name} hold a variable, and were not checked; fill it in first")
    groups, group_lines, flaws = _task_groups(annotations)
    for parameter in str(annotations.get(PARAMETERS) or "").split(" "):
        if parameter and not _PARAMETER.fullmatch(parameter):
            flaws.append(GangFlaw("parameters", line_of(annotations, PARAMETERS), text=parameter))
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
        "sidecars": any(sidecars) or len(containers) > 1 + role.additions.count("Ray's autoscaler"),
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
        read_pod(template.wrap(flat), complete, release),
        role.additions + [addition for addition, present in additions.items() if present],
        group_lines,
        role.flaws + flaws,
        line=line_of(template.raw),
        lines={what: line_of(holder, key) for what, (holder, key) in places.items() if key in holder},
    )


def joined(*maps: dict[str, Any], line: int = 0) -> Lined:
    """Later maps win, and each key keeps its line."""
    result = Lined(line)
    for source in maps:
        result.update(source)
        result.lines |= {key: line_of(source, key) or line for key in source}
        result.styles |= {key: getattr(source, "styles", {}).get(key, "") for key in source}
    return result


def _filled(tags: dict[str, Any]) -> Lined:
    """The labels or annotations whose values are known."""
    known = joined(tags, line=line_of(tags))
    for key, value in tags.items():
        if UNFILLED in str(value):
            del known[key]
    return known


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
