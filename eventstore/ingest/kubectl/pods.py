"""Pods as `kubectl describe pod` and `kubectl get pods` print them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from ykreplay.eventstore.ingest.kubectl.rows import AGE, age_of
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.kubernetes import read_pod
from ykreplay.eventstore.ingest.registry import FileContext
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.workloads import PodTemplate, Workload

_NAME = re.compile(r"^( *)Name:[ \t]+(\S+)[ \t]*$", re.M)
_OF_POD = re.compile(r"^ *(?:Node|QoS Class|Node-Selectors|Containers):", re.M)
_SECTION = re.compile(r"([A-Z][\w -]{0,30}):(?:\s+|$)")
_PAIR = re.compile(r"^\s*([\w./-]+)(?:=|:(?: |$))", re.M)
_REQUESTS = re.compile(r"^( *)Requests:\s*\n((?:\1 +[\w./-]+: +\S+ *\n)+)", re.M)
_LISTED = re.compile(
    r"^[ \t]*(?:(?P<namespace>[a-z0-9-]+)[ \t]+)?(?:pod/)?(?P<name>[a-z0-9][a-z0-9.-]*)[ \t]+\d+/\d+[ \t]+"
    rf"(?P<status>[A-Z][\w:/]+)[ \t]+\d+(?: \(\w+ ago\))?[ \t]+(?P<age>{AGE})(?:[ \t]+\S+[ \t]+(?P<node>[a-z0-9]\S*))?",
    re.M,
)
_PHASES = {"Completed": "Succeeded", "Pending": "Pending", "SchedulingGated": "Pending", "Terminating": ""}
_FAILED = re.compile(r"Error|Failed|Evicted|OOMKilled|ApplicationRejected|ResourceReservationTimeout|OutOf\w+")


class Described(NamedTuple):
    pod: e.PodDescribed
    workload: Workload | None  # if it defines a gang


def has_pods(text: str) -> bool:
    return bool(("Name:" in text and _NAME.search(text) and _OF_POD.search(text)) or _LISTED.search(text))


def described(text: str, context: FileContext) -> Iterator[tuple[range, Described | None]]:
    """The lines of each object that is described, and the object if it is a pod."""
    names = list(_NAME.finditer(text))
    starts = [name.start() for name in names if name[1] == names[0][1]]
    line = text.count("\n", 0, starts[0]) + 1 if starts else 1
    for start, end in pairwise([*starts, len(text)]):
        block = text[start:end]
        lines = range(line, line + block.count("\n") + (end == len(text)))
        yield lines, _pod(_sections(block, len(names[0][1])), line, context) if _OF_POD.search(block) else None
        line = lines.stop


def _sections(block: str, margin: int) -> dict[str, str]:
    sections: dict[str, list[str]] = {}
    current: list[str] = []
    for line in block.split("\n"):
        if heading := _SECTION.match(line, margin):
            current = sections.setdefault(heading[1], [])
            current.append(line[heading.end() :])
        elif line.strip():
            current.append(line)
    return {name: "\n".join(lines) + "\n" for name, lines in sections.items()}


def _pairs(text: str) -> dict[str, str]:
    parts = _PAIR.split(text)
    return {key: " ".join(value.split()) for key, value in zip(parts[1::2], parts[2::2], strict=True)}


def _containers(text: str) -> list[dict[str, Any]]:
    return [{"resources": {"requests": _pairs(found[2])}} for found in _REQUESTS.finditer(text)]


def _pod(sections: dict[str, str], line: int, context: FileContext) -> Described:
    def word(name: str) -> str:
        return next(iter(sections.get(name, "").replace("<none>", "").split()), "")

    # Long annotations are cut short with dots.
    annotations = {key: text for key, text in _pairs(sections.get("Annotations", "")).items() if "..." not in text}
    spec = {
        "name": word("Name"),
        "namespace": word("Namespace"),
        "nodeName": word("Node").partition("/")[0],
        "schedulerName": "yunikorn",  # which `describe` does not print; an event may say otherwise
        "labels": _pairs(sections.get("Labels", "")),
        "annotations": annotations,
        "nodeSelector": _pairs(sections.get("Node-Selectors", "")),
        "containers": _containers(sections.get("Containers", "")),
        "status": {"phase": word("Status") if word("Status").isalpha() else ""},
    }
    if initial := _containers(sections.get("Init Containers", "")):
        spec["initContainers"] = initial
    info = read_pod(Fields(spec, context.tally), False, context.release)
    reason = ": ".join(filter(None, (word("Reason"), sections.get("Message", "").strip()[:400])))
    if not reason and ("SchedulingGates" in sections or "Scheduling Gates" in sections):
        reason = "SchedulingGated"
    pod = e.PodDescribed(
        line=line,
        origin="snapshot",
        alias=info.name if word("Namespace") else word("Name"),
        application=info.application,
        node=info.node,
        phase=info.phase if info.phase in ("Pending", "Running", "Succeeded", "Failed") else "",
        reason=reason,
        resource=info.resource if spec["containers"] or word("QoS Class") == "BestEffort" else None,
        queue=info.queue,
        user=info.user,
        group=info.group,
        placeholder=info.placeholder,
    )
    return Described(pod, _workload(info, line) if pod.resource else None)


def _workload(info: PodInfo, line: int) -> Workload | None:
    """For the checks of a gang's sizes."""
    if info.gang is None or info.placeholder:
        return None
    namespace, _, name = info.name.partition("/")
    return Workload("Pod", name, namespace, [PodTemplate(info, line=line)], line=line)


def listed(text: str) -> Iterator[e.PodDescribed]:
    line, counted = 1, 0
    for row in _LISTED.finditer(text):
        line, counted = line + text.count("\n", counted, row.start()), row.start()
        status = row["status"]
        yield e.PodDescribed(
            line=line,
            origin="snapshot",
            alias="/".join(filter(None, (row["namespace"], row["name"]))),
            node=row["node"],
            phase=_PHASES.get(status, "Failed" if _FAILED.fullmatch(status) else "Running"),
            reason="" if status in ("Running", "Pending", "Completed") else status,
            age=age_of(row["age"]),
        )
