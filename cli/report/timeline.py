"""The timeline as the page's script reads it. Times are milliseconds since its start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ykreplay.cli.render.terminal import visible
from ykreplay.eventstore.model.resources import format_amount, unit_of
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export.report.breaks import breaks
from ykreplay.replay.export.report.lanes import Lane, lanes
from ykreplay.replay.export.report.usage import Measures, Points, Usage
from ykreplay.replay.questions.stats.figures import first_sight
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.statistics import Statistics

_LANE_STATES = {
    "shim": "in the shim",
    "gang": "held back for its gang",
    "pending": "pending",
    "replacing": "replacing a placeholder",
    "binding": "binding",
    "restart": "waiting while the scheduler restarts",
    "abandoned": "given up by the scheduler",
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


def timeline(statistics: Statistics, findings: Sequence[Finding]) -> dict[str, Any]:
    tables = statistics.tables
    conclusions, start = tables.incident.conclusions, _start(tables)
    origin, usage = start // MILLISECOND, Usage(tables, start, findings)
    return {
        "start": origin,
        "span": max(offset(conclusions.end, origin), 1),
        "states": _LANE_STATES,
        "marks": _BREAKS,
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
        "lanes": [_lane(lane, origin) for lane in lanes(tables, findings)],
    }


def key_to(drawn: dict[str, Any]) -> dict[str, str]:
    """The words for each colour and mark that is drawn."""
    kinds = {state for lane in drawn["lanes"] for _, state in lane["changes"]}
    kinds |= {band["kind"] for band in drawn["bands"]} | (set(_CHARTS) if drawn["charts"] else set())
    kinds |= {"cut" for lane in drawn["lanes"] if lane.get("ending") in ("failed", "preempted")}
    words = _LANE_STATES | {"cut": "failed or preempted"} | _CHARTS | _BREAKS
    return {kind: text for kind, text in words.items() if kind in kinds}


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


def _lane(lane: Lane, origin: int) -> dict[str, Any]:
    pod = lane.pod
    names: dict[str, str | None] = {"name": pod.name or pod.uid, "uid": pod.uid}
    names |= {name: getattr(pod, name) for name in ("application", "queue", "node")}
    names["ending"] = "lost in a restart" if pod.ending == "restart" else pod.ending
    changes = {"changes": [(offset(time, origin), state) for time, state in lane.changes]}
    lists = {"findings": lane.findings, "allocations": list(map(visible, lane.allocations))}
    named = {key: visible(name) for key, name in names.items() if name}
    return {**named, **changes, **{key: some for key, some in lists.items() if some}}
