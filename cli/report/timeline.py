"""The timeline as the page's script reads it. Times are milliseconds since its start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ykreplay.cli.render.terminal import visible
from ykreplay.eventstore.model.resources import format_amount, unit_of
from ykreplay.eventstore.model.times import MILLISECOND, SECOND, format_duration
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export.report.breaks import breaks
from ykreplay.replay.export.report.lanes import Lane, LaneStep, lanes
from ykreplay.replay.export.report.usage import Measures, Points, UsageCharts
from ykreplay.replay.questions.stats.figures import first_sight
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.statistics import Statistics
from ykreplay.replay.questions.why.story import CriticalPath

REASON_WORDS = {
    "shim": "in the shim",
    "gang": "waiting for its gang",
    "queue": "queue full",
    "applications": "too many applications",
    "user-limit": "user's limit",
    "nodes": "no node with room",
    "reservation": "room is reserved",
    "too-large": "too large to fit",
    "unknown": "pending, reason unknown",
    "replacing": "replacing a placeholder",
    "binding": "binding",
    "restart": "scheduler restarting",
    "abandoned": "given up by the scheduler",
}
_LANE_STATES = {f"for-{reason}": words for reason, words in REASON_WORDS.items()} | {
    "running": "running",
    "placeholder": "a placeholder",
    "gone": "gone, not yet released",
    "leaked": "leaked for a while",
    "leaked-for-good": "leaked for good",
}
_CHARTS = {"used": "in use", "limit": "limit", "unknown": "limit unknown"}
_BREAKS = {
    "crash": "crash",
    "start": "scheduler starts",
    "reload": "reload",
    "down": "scheduler down",
    "gap": "gap in the evidence",
    "partial": "some pods unknown",
    "lossy": "lines missing",
}
_MAX_BREAKS = 1000
_MAX_EPISODES = 200


def timeline(statistics: Statistics, findings: Sequence[Finding], paths: Sequence[CriticalPath]) -> dict[str, Any]:
    tables, critical = statistics.tables, _critical_stretches(paths)
    conclusions, start = tables.incident.conclusions, _start(tables)
    origin, usage = start // MILLISECOND, UsageCharts(tables, start, findings)
    return {
        "start": origin,
        "span": max(offset(conclusions.end, origin), 1),
        "states": _LANE_STATES,
        "units": {visible(resource): _unit(tables, resource) for resource in usage.resources},
        "all": {kind: len(names) for kind, names in usage.places.items()}
        | {"pod": len(tables.since), "finding": len(conclusions.findings)},
        "bands": [
            {"kind": kind, "from": offset(since, origin), "to": offset(until, origin), "text": text}
            for kind, since, until, text in breaks(tables, start)[-_MAX_BREAKS:]
        ],
        "findings": [_finding(finding, origin, conclusions.end) for finding in findings],
        "waiting": _measures(usage.waiting(statistics.waits), origin),
        "charts": [
            {"kind": kind, "name": visible(name), "findings": numbers, "unsized": _series(unsized, origin)}
            | {"resources": {visible(resource): _measures(found, origin) for resource, found in resources.items()}}
            for kind, name, numbers, resources, unsized in usage.charts()
        ],
        "lanes": [_lane(lane, origin, critical.get(lane.pod.uid, [])) for lane in lanes(statistics, findings, paths)],
    }


def key_to(drawn: dict[str, Any]) -> dict[str, str]:
    """The words for each colour and mark that is drawn."""
    kinds = {change[1] for lane in drawn["lanes"] for change in lane["changes"]}
    kinds |= {band["kind"] for band in drawn["bands"]}
    if drawn["charts"]:
        kinds |= set(_CHARTS)
    if any(lane.get("ending") in ("failed", "preempted") for lane in drawn["lanes"]):
        kinds.add("cut")
    if any("critical" in lane for lane in drawn["lanes"]):
        kinds.add("critical")
    words = _LANE_STATES | {"cut": "failed or preempted", "critical": "a slow job's critical path"} | _CHARTS | _BREAKS
    return {kind: text for kind, text in words.items() if kind in kinds}


def colour_of(state: str) -> str:
    """The class that colours a reason for waiting, or any other state of a pod."""
    return f"for-{state}" if state in REASON_WORDS else state


def offset(time: int, origin: int) -> int:
    return time // MILLISECOND - origin


def _finding(finding: Finding, origin: int, end: int) -> dict[str, Any]:
    since, until = finding.first.time or end, finding.until or end
    episodes = [(episode.since or since, episode.until or until) for episode in finding.episodes[-_MAX_EPISODES:]]
    return {
        "number": finding.number,
        "severity": finding.severity,
        "rule": finding.rule,
        "ongoing": finding.ongoing,
        "from": offset(since, origin),
        "to": offset(until, origin),
        "episodes": [[offset(time, origin) for time in episode] for episode in episodes or [(since, until)]],
    }


def _start(tables: HistoryTables) -> int:
    """A snapshot alone has no length, so its timeline goes back to the oldest of its pods."""
    start, end, arrivals = tables.incident.conclusions.start, tables.incident.conclusions.end, first_sight(tables.pods)
    return start if end - start >= SECOND else int(arrivals[arrivals > 0].min(initial=start))


def _unit(tables: HistoryTables, resource: str) -> tuple[str, int]:
    """One for the whole page, and its size. Bytes are in G if most pods are sized so, and otherwise in Gi."""
    if resource == "vcore":
        return unit_of(resource), 1000
    amounts = tables.amounts(resource)
    sizes, counts = np.unique(amounts[amounts > 0], return_counts=True)
    if not sizes.size or " " not in format_amount(resource, 2**30):
        return visible(resource), 1
    return ("Gi", 2**30) if format_amount(resource, int(sizes[counts.argmax()])).endswith("i") else ("G", 10**9)


def _measures(measures: Measures, origin: int) -> dict[str, Any]:
    named = {name: points for name, points in measures._asdict().items() if name == "used" or points}
    grain = -(-named.pop("grain", 0) // MILLISECOND)
    return {**{name: _series(points, origin) for name, points in named.items()}, "grain": grain}


def _series(points: Points, origin: int) -> Points:
    return [(offset(time, origin), value) for time, value in points]


def _critical_stretches(paths: Sequence[CriticalPath]) -> dict[str, list[list[int]]]:
    """By UID, from when and until when a pod is on its application's path."""
    found: dict[str, list[list[int]]] = {}
    for part in (part for path in paths for part in path.parts):
        if part.pod is None:
            continue
        own = found.setdefault(part.pod.uid, [])
        if not own or own[-1][1] != part.since:
            own.append([part.since, part.since])
        own[-1][1] += part.duration
    return found


def _lane(lane: Lane, origin: int, critical: list[list[int]]) -> dict[str, Any]:
    """Without the keys that have no value, to keep the page small."""
    pod = lane.pod
    names = {
        "name": pod.name or pod.uid,
        "uid": pod.uid,
        "application": pod.application,
        "queue": pod.queue,
        "node": pod.node,
        "ending": "lost in a restart" if pod.ending == "restart" else pod.ending,
    }
    lists = {
        "changes": [_change(step, origin) for step in lane.steps],
        "findings": lane.findings,
        "allocations": list(map(visible, lane.allocations)),
        "critical": [[offset(time, origin) for time in stretch] for stretch in critical],
    }
    named = {key: visible(name) for key, name in names.items() if name}
    return named | {key: some for key, some in lists.items() if some}


def _change(step: LaneStep, origin: int) -> list[Any]:
    """Its time and colour and, if it had several reasons, the time spent on each."""
    change: list[Any] = [offset(step.since, origin), colour_of(step.state)]
    if len(step.parts) > 1:
        longest_first = sorted(step.parts, key=lambda part: -part.duration)
        change.append("; ".join(f"{REASON_WORDS[one.reason]} {format_duration(one.duration)}" for one in longest_first))
    return change
