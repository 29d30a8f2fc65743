"""All figures of one range of an incident, for each queue, user, namespace, application or node."""

from functools import cached_property
from typing import Any

import numpy as np

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.times import HOUR, SECOND, format_exact_time, format_time
from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.navigator import Navigator, Position
from ykreplay.replay.questions.configuration import SettledPeriod
from ykreplay.replay.questions.stats import GROUPINGS, reasons
from ykreplay.replay.questions.stats.curves import Amounts, Curves, highest, summed
from ykreplay.replay.questions.stats.figures import LATEST, Figures, figures, first_sight, rounded, within
from ykreplay.replay.questions.stats.history_tables import shared_tables
from ykreplay.replay.questions.stats.table import Mask, Numbers
from ykreplay.replay.questions.stats.trend import Holdings, trend
from ykreplay.replay.scheduling.over_time import Series

_USAGE_COLUMNS = ("mean", "peak", "guaranteed", "maximum", "mean_placeholders", "mean_leaked", "hours")


class Statistics:
    def __init__(self, incident: Navigator, by: str, start: Position = "start", end: Position = "end") -> None:
        if by not in GROUPINGS:
            raise UsageError(f"there are no figures by {by!r}; there are {', '.join(GROUPINGS)}")
        self.incident, self.by = incident, by
        opening = incident.window.since if incident.window else 0
        self._range = (_time(incident, start, "start", opening), _time(incident, end, "end", LATEST))
        if self._range[0] > self._range[1]:
            raise UsageError(f"the range from {start} to {end} ends before it starts")
        self.end = min(self._range[1], incident.conclusions.end)
        self.start = min(max(self._range[0], incident.conclusions.start), self.end)
        self.tables = tables = shared_tables(incident, incident.history_chunks())
        if by in ATTRIBUTES:
            tables.add_attribute(by)
        self._codes, self._group = tables.pods.codes[by], tables.pods[by]
        self._arrived = (tables.pods["placeholder"] == 0) & self._inside(first_sight(tables.pods))
        self._until = tables.charged_until if by == "queue" else tables.until
        self._held = (tables.since <= self.end) & (self._until > self.start) & (tables.since < self._until)
        stretches = self._clipped(tables.since[self._held], self._until[self._held])
        self._holdings = Holdings(np.flatnonzero(self._held), *stretches)
        self._curves = Curves(self._group[self._held], *stretches)
        self._values = {name: self._curves.values(tables.amounts(name)[self._held]) for name in tables.resources}

    @property
    def positions(self) -> tuple[Position, Position]:
        """The range in terms that name no file, and so hold for the same incident under pseudonyms."""
        start, end = self._range
        return format_exact_time(start) or "start", "end" if end == LATEST else format_exact_time(end) or 0

    def _inside(self, times: Numbers) -> Mask:
        return within(times, *self._range)

    def _clipped(self, since: Numbers, until: Numbers) -> tuple[Numbers, Numbers]:
        """Cuts stretches to the range and one instant more, so that what is held at its end counts towards the peak."""
        return np.clip(since, self.start, self.end + 1), np.clip(until, self.start, self.end + 1)

    def _sum(self, rows: Mask, weights: Any = None) -> Any:
        return np.bincount(self._group[rows], None if weights is None else weights[rows], len(self._codes))

    @cached_property
    def waits(self) -> reasons.WaitsByReason:
        return reasons.split(self.tables)

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """The counts and times alone, which are quicker than `groups`."""
        tables, pods = self.tables, self.tables.pods
        found = figures(pods, tables.applications, self.by, *self._range)
        preempted = (pods["placeholder"] == 0) & pods.having("ending", ["preempted"])
        found["preempted"] = self._sum(
            preempted & self._inside(np.where(pods["ended"], pods["ended"], pods["released"]))
        ).tolist()
        found["gang_timeouts"] = self._gang_timeouts()
        active = self._sum(self._arrived | self._held) + np.array(found["gang_timeouts"], np.int64) > 0
        if self.by == "node":
            active[:] = True  # an idle node is worth seeing
        rows = list(zip(*found.values(), strict=True))
        names = sorted(name for name, code in self._codes.items() if name and active[code])
        return {name: dict(zip(found, rows[self._codes[name]], strict=True)) for name in names}

    def _gang_timeouts(self) -> list[int]:
        pods, applications = self.tables.pods, self.tables.applications
        names = applications.recoded("id", pods.codes["application"])[self._inside(applications["gave_up"])]
        count = len(pods.codes["application"]) + 1
        timeouts = np.bincount(names[names >= 0], minlength=count)
        rows = timeouts[pods["application"]] > 0
        groups, owners = np.divmod(np.unique(self._group[rows] * count + pods["application"][rows]), count)
        return list(np.bincount(groups, timeouts[owners], len(self._codes)).astype(int).tolist())

    @cached_property
    def groups(self) -> dict[str, Figures]:
        timed = self._arrived & (self.tables.pods["wait"] >= 0)
        spent = {reason: rounded(self._sum(timed, times) / SECOND) for reason, times in self.waits.spent.items()}
        spent = {reason: seconds for reason, seconds in spent.items() if any(seconds)}
        usage = {resource: self._usage(resource) for resource in self.tables.resources}
        found = {}
        for name, own in self.figures.items():
            code = self._codes[name]
            guaranteed, maximum = self._limits(name)
            used = {}
            for resource, by_group in usage.items():
                if by_group[code]["peak"]:
                    limits = {"guaranteed": guaranteed.get(resource), "maximum": maximum.get(resource)}
                    used[resource] = by_group[code] | limits
            waited = {reason: seconds[code] for reason, seconds in spent.items() if seconds[code]}
            found[name] = own | {"wait_seconds": waited, "usage": used, "seconds_at_limit": self._at_limit(name)}
        return found

    def _usage(self, resource: str) -> list[Figures]:
        """Each group's use of the resource, by the group's code."""
        tables, amounts = self.tables, self.tables.amounts(resource)

        def over_time(rows: Mask, since: Numbers) -> Any:
            first, last = self._clipped(since, self._until)
            return self._sum(rows, amounts * np.maximum(last - first, 0))

        def mean(rows: Mask, since: Numbers) -> list[Any]:
            return list((over_time(rows, since) / (self.end + 1 - self.start)).round(1).tolist())

        peaks, times = self._curves.peaks(self._values[resource], len(self._codes))
        ended = np.maximum(tables.ending(tables.pods["ended"]), tables.since)
        leaked = self._held & (np.minimum(self._until, self.incident.conclusions.end) - ended > GRACE)
        columns = {
            "mean": mean(self._held, tables.since),
            "peak": [int(peak) for peak in peaks.tolist()],
            "peak_time_ns": [time or None for time in times.tolist()],
            "mean_placeholders": mean(self._held & (tables.pods["placeholder"] != 0), tables.since),
            "mean_leaked": mean(leaked, ended),
            "hours": rounded(over_time(self._held, tables.since) / HOUR),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @cached_property
    def period(self) -> SettledPeriod | None:
        """The settings at the end of the range, if they are known."""
        last = [period for period in self.tables.periods if period.since.time <= self.end][-1]
        return last if last.shown_at else None

    @cached_property
    def _node_limits(self) -> dict[int, list[tuple[int, int, dict[str, int]]]]:
        found: dict[int, list[tuple[int, int, dict[str, int]]]] = {}
        for code, since, until, room, _ in self.tables.node_spells:
            if room is not None and since <= self.end and until > self.start:
                found.setdefault(code, []).append((since, until, room))
        return found

    def maximums(self, name: str) -> list[tuple[int, int, dict[str, int]]]:
        """The stretches in which a queue's maximum, or what a node offers, is known."""
        if self.by == "node":
            return self._node_limits.get(self._codes.get(name, -1), [])
        if self.by != "queue":
            return []
        periods = self.tables.periods
        return [
            (period.since.time, until, period.queues[name].maximum)
            for period, until in zip(periods, [*(later.since.time for later in periods[1:]), LATEST], strict=True)
            if name in period.queues and period.since.time <= self.end and until > self.start
        ]

    def _limits(self, name: str) -> tuple[dict[str, int], dict[str, int]]:
        """The guarantee and the maximum. Of a queue that sets none, it is the lowest above it."""
        if self.by == "node":
            known = self.maximums(name)
            return {}, known[-1][2] if known else {}
        if self.by != "queue" or self.period is None:
            return {}, {}
        queues, maximum = self.period.queues, dict[str, int]()
        for path in (path for path in lineage(name)[:-1] if path in queues):
            maximum |= {key: min(amount, maximum.get(key, amount)) for key, amount in queues[path].maximum.items()}
        return queues[name].guaranteed if name in queues else {}, maximum

    def _at_limit(self, name: str) -> float | None:
        """For how many seconds it had all it may of some resource, or a maximum kept one of its pods pending."""
        known = self.maximums(name)
        if not known:
            return None
        stretches = list(self.waits.refused.get(name, [])) if self.by == "queue" else []
        part = self._curves.of_group(self._codes[name])
        times = self._curves.times[part]
        for since, until, maximum in known:
            for resource in maximum.keys() & self._values.keys():
                full = np.flatnonzero(self._values[resource][part] >= max(maximum[resource], 1))
                stretches.append((np.clip(times[full], since, until), np.clip(times[full + 1], since, until)))
        if not stretches:
            return 0.0
        either = summed(*self._clipped(*map(np.concatenate, zip(*stretches, strict=True))))
        return round(float(np.diff(either.times)[either.values[:-1] > 0].sum()) / SECOND, 3)

    def _series(self, name: str, resource: str) -> Series:
        if self.by == "queue" and name not in self._codes:
            return self.tables.used(name, resource)
        part = self._curves.of_group(self._codes.get(name, -1))
        values: Amounts = self._values.get(resource, np.zeros(len(self._curves.times)))
        return Series(self._curves.times[part], values[part])

    def usage(self, name: str, resource: str = "vcore") -> list[tuple[int, int]]:
        """Each time at which the group's allocated total changed, and the new total. A parent queue has one too."""
        series = self._series(name, resource)
        times = np.append(self.start, series.times[(series.times > self.start) & (series.times <= self.end)])
        return list(zip(times.tolist(), map(int, series.at(times).tolist()), strict=True))

    def peaks(self, name: str, resource: str = "vcore", parts: int = 24) -> list[float]:
        """The highest total in each of so many equal parts of the range."""
        edges = [self.start + (self.end + 1 - self.start) * index // parts for index in range(parts + 1)]
        return highest(self._series(name, resource), np.array(edges, np.int64))

    def rows(self) -> list[dict[str, Any]]:
        """The groups as flat rows, all with the same keys."""
        rows = []
        for name, own in self.groups.items():
            row = {self.by: name} | {key: value for key, value in own.items() if not isinstance(value, dict)}
            row |= {f"wait_seconds_{reason}": own["wait_seconds"].get(reason, 0) for reason in reasons.REASONS}
            for resource in self.tables.resources:
                row |= {f"{resource}_{key}": own["usage"].get(resource, {}).get(key) for key in _USAGE_COLUMNS}
            rows.append(row)
        return rows

    def trend(self, every: str = "hour") -> list[dict[str, Any]]:
        """A flat row for each group and each hour or day of UTC."""
        return trend(self.tables, self.by, every, self._arrived, self.waits.spent, self._holdings)

    def __repr__(self) -> str:
        pods = sum(own["pods"] for own in self.figures.values())
        return f"<Statistics by {self.by}: {enumerate_some(self.figures) or 'no group'}; pods: {pods:,}>"

    def notes(self) -> list[str]:
        """What limits these figures."""
        tables, pods, notes = self.tables, self.tables.pods, []
        if ungrouped := int((self._arrived & pods.having(self.by, [None])).sum()):
            notes.append(f"Left out, with no {self.by} in the evidence: {ungrouped:,} of {self._arrived.sum():,} pods.")
        if untimed := int((self._arrived & ((pods["placed"] < 0) | (pods["bound"] < 0))).sum()):
            notes.append(f"Pods that were found running, and so have no wait: {untimed:,}.")
        if unsized := int((self._held & pods.having("resource", [None])).sum()):
            notes.append(f"Pods of unknown size, which usage leaves out: {unsized:,}.")
        if not tables.whole.at(np.append(self.start, np.clip(tables.whole.times, self.start, self.end))).all():
            notes.append("For part of the range the evidence lacks some running pods, so usage is inexact there.")
        starts = [period.since.time for period in tables.periods]
        if any(
            not period.shown_at and since <= self.end and until > self.start
            for period, since, until in zip(tables.periods, starts, [*starts[1:], LATEST], strict=True)
        ):
            extent = "part of the range" if any(period.shown_at for period in tables.periods) else "the range"
            notes.append(f"No state dump gives the queues' limits for {extent}, so a wait for one shows as unknown.")
        if self.waits.cut_short:
            notes.append("The pods have too many different sizes to explain every wait, so some show as unknown.")
        return notes

    def to_json(self) -> dict[str, Any]:
        span = {"by": self.by, "start": format_time(self.start), "end": format_time(self.end)}
        return {"groups": self.groups} | span | {"notes": self.notes()}


def _time(incident: Navigator, at: Position, open_word: str, open_time: int) -> int:
    if str(at).strip() == open_word:
        return open_time
    if (time := incident.time_of(at)) is not None:
        return time
    seq = incident.position(at)
    return (incident.ordered.event(seq).time or incident.cursor().seek(seq).time) if seq else incident.conclusions.start
