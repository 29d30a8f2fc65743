"""Usage, leaks and limits over time, for the queues and nodes that tell most. Peaks are exact."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ykreplay.fsm.state import lineage, within
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.questions.stats.curves import Curves, highest, summed
from ykreplay.replay.questions.stats.figures import LATEST, first_sight, found_running
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.leaks import identities, leaked_uids
from ykreplay.replay.questions.stats.reasons import WaitsByReason
from ykreplay.replay.questions.stats.table import Mask, Numbers
from ykreplay.replay.scheduling.over_time import Series

MAX_CHARTS = 30  # of queues, and as many of nodes
_MAX_RESOURCES = 6
_MAX_POINTS = 36_000  # of usage, in all charts together
_WEIGHTS = {"queue": 3, "node": 1}  # in sharing those out
_LEAST_POINTS, _MOST_POINTS = 100, 2000  # in one

Kind = Literal["queue", "node"]
Value = int | Literal["none"] | None  # a limit may be none, or unknown
Points = list[tuple[int, Value]]


class Measures(NamedTuple):
    used: Points
    leaked: Points
    lasting: Points  # of the leaked, what is never given back
    limit: Points
    grain: int  # where there are too many changes, each point is the highest in so long a time


class Chart(NamedTuple):
    kind: Kind
    name: str
    findings: list[int]
    resources: dict[str, Measures]
    unsized: Points  # how many pods of unknown size the usage leaves out


class UsageCharts:
    def __init__(self, tables: HistoryTables, start: int, findings: Sequence[Finding]) -> None:
        self._tables, self._start, self._end = tables, start, tables.incident.conclusions.end
        self._findings = [(finding.number, {finding.scope, *finding.subjects}) for finding in findings]
        self._held = tables.since < tables.until
        self._since = _running_since(tables)
        self._gone = np.clip(tables.ending(tables.pods["ended"]), self._since, tables.until)
        self._leaked = np.isin(tables.pods["identity"], identities(leaked_uids(tables.incident.conclusions)))
        self._until = {"node": tables.until, "queue": tables.charged_until}
        self.resources = sorted(tables.resources, key=lambda name: name == "pods")[:_MAX_RESOURCES]
        self.places = {kind: self._ranked(kind) for kind in ("queue", "node")}

    def charts(self) -> list[Chart]:
        kinds: tuple[Kind, ...] = ("queue", "node")
        drawn = [(kind, name) for kind in kinds for name in self.places[kind][:MAX_CHARTS]]
        share = _MAX_POINTS // max(sum(_WEIGHTS[kind] for kind, _ in drawn) * len(self.resources), 1)
        most = {kind: min(max(share * weight, _LEAST_POINTS), _MOST_POINTS) for kind, weight in _WEIGHTS.items()}
        return [self._chart(kind, name, most[kind]) for kind, name in drawn]

    def waiting(self, waits: WaitsByReason) -> Measures:
        """How many pods wait at each time, by the waits that `stats` has."""
        pods = self._tables.pods
        waited = waits.total
        arrived = self._tables.dated(first_sight(pods))
        # A wait that has not ended is counted up to the end of the evidence, and goes on from there.
        goes_on = (arrived + waited >= self._end) & (pods["wait"] < 0) & ~found_running(pods)
        goes_on &= (pods["ended"] == 0) & (pods["bound"] == 0)
        rows = (pods["placeholder"] == 0) & (arrived != 0)
        series = summed(arrived[rows], np.where(goes_on, LATEST, arrived + waited)[rows])
        grain = self._grain(series, _MOST_POINTS)
        return Measures(self._points(series, grain), [], [], [], grain)

    def _leaking(self, kind: str) -> Mask:
        leaking: Mask = self._leaked & (self._gone < self._until[kind])
        return leaking

    def _ranked(self, kind: str) -> list[str]:
        """Those that a finding names, then those that leak, then by what they held and for how long."""
        tables, pods = self._tables, self._tables.pods
        if not self.resources:
            return []
        times = np.clip(tables.until, self._start, self._end + 1) - np.clip(tables.since, self._start, self._end)
        weights = (times * self._held * tables.amounts(self.resources[0]), self._leaking(kind))
        sums = (np.bincount(pods[kind], each, len(pods.codes[kind])).tolist() for each in weights)
        ranks: dict[str, tuple[bool, float]] = {}
        for name, busy, leaks in zip(pods.labels(kind), *sums, strict=True):
            if not name:
                continue
            places = lineage(name) if kind == "queue" else [name]
            for place in places:
                leaking, total = ranks.get(place, (False, 0))
                ranks[place] = (leaking or (leaks > 0 and place == name), total + busy)
        named = {name for _, subjects in self._findings for name in subjects}
        return sorted(ranks, key=lambda name: (name not in named, not ranks[name][0], -ranks[name][1], name))

    def _chart(self, kind: Kind, name: str, most: int) -> Chart:
        pods = self._tables.pods
        inside = [path for path in pods.codes[kind] if within(path, name)] if kind == "queue" else [name]
        rows = np.flatnonzero(pods.having(kind, inside) & self._held)
        since, until = self._since, self._until[kind]
        curves, leaked = Curves(np.zeros_like(rows), since[rows], until[rows]), rows[self._leaking(kind)[rows]]
        measures = {}
        for resource in self.resources:
            used = Series(curves.times, curves.values(self._tables.amounts(resource)[rows]))
            measures[resource] = self._measures(kind, name, resource, used, leaked, most)
        rows = rows[pods.having("resource", [None])[rows]]
        unsized = summed(since[rows], until[rows])
        findings = [number for number, subjects in self._findings if name in subjects]
        return Chart(kind, name, findings, measures, self._points(unsized, self._grain(unsized, _LEAST_POINTS)))

    def _measures(self, kind: Kind, name: str, resource: str, used: Series, leaked: Numbers, most: int) -> Measures:
        until, amounts, grain = self._until[kind], self._tables.amounts(resource), self._grain(used, most)
        lost = [
            self._points(summed(self._gone[some], until[some], amounts[some]), grain) if some.size else []
            for some in (leaked, leaked[until[leaked] == LATEST])
        ]
        if kind == "queue" and name != "root":
            limit = self._maximum(name, resource)
        else:
            limit = self._offered(name if kind == "node" else None, resource, most)
        return Measures(self._points(used, grain), lost[0], lost[1], limit, grain)

    def _grain(self, series: Series, most: int) -> int:
        return 0 if len(series.times) <= most else (self._end - self._start) // most + 1

    def _points(self, series: Series, grain: int) -> Points:
        if grain:
            edges = np.arange(self._start, self._end + grain + 1, grain)
            times, values = edges[:-1], highest(series, edges)
        else:
            times = np.append(self._start, series.times[(series.times > self._start) & (series.times <= self._end)])
            values = series.at(times).tolist()
        return _changes(zip(times.tolist(), map(int, values), strict=True))

    def _maximum(self, path: str, resource: str) -> Points:
        points: Points = []
        for period in self._tables.periods:
            maximum = period.queues[path].maximum if path in period.queues else None
            value: Value = None if maximum is None else maximum.get(resource, "none")
            points.append((max(period.since.time, self._start), value))
        return _changes(points)

    def _offered(self, node: str | None, resource: str, most: int) -> Points:
        """By one node or by all, less what other schedulers' pods take. Unknown while any part of it is."""
        tables = self._tables
        spells = tables.node_spells
        if node is not None:
            code = tables.pods.codes["node"][node]
            spells = [spell for spell in spells if spell.node == code]
        since, until = np.array([(spell.since, spell.until) for spell in spells], np.int64).reshape(-1, 2).T
        amounts = np.array([(spell.offered or {}).get(resource, 0) for spell in spells], float)
        unsized = np.array([spell.offered is None for spell in spells], float)
        times = np.unique(np.clip(np.concatenate([since, until, tables.whole.times, [0]]), self._start, self._end))
        if len(times) > most:
            times = np.unique(np.linspace(0, self._end - self._start, most).astype(np.int64)) + self._start
        known = (summed(since, until).at(times) > 0) & (summed(since, until, unsized).at(times) == 0)
        known &= (tables.whole.at(times) > 0) | (node is not None)
        offered = summed(since, until, amounts).at(times).tolist()
        return _changes(
            (time, int(value) if is_known else None)
            for time, value, is_known in zip(times.tolist(), offered, known.tolist(), strict=True)
        )


def _running_since(tables: HistoryTables) -> Numbers:
    """When each pod began to use its resources. One that is found running does so before the core has recovered it."""
    pods = tables.pods
    return np.where(found_running(pods), np.minimum(tables.dated(first_sight(pods)), tables.since), tables.since)


def _changes(points: Iterable[tuple[int, Value]]) -> Points:
    """Without those that repeat the value before them."""
    listed = list(points)
    return listed[:1] + [point for before, point in pairwise(listed) if point[1] != before[1]]
