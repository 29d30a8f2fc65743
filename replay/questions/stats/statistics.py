"""All figures of one range of an incident, for each queue, user, namespace, application or node."""

from functools import cached_property
from typing import Any

import numpy as np

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import SECOND, format_time
from ykreplay.eventstore.model.traits import TRAITS
from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.history.navigator import Navigator, Position
from ykreplay.replay.questions.configuration import Period
from ykreplay.replay.questions.stats import GROUPINGS, reasons
from ykreplay.replay.questions.stats.books import Books
from ykreplay.replay.questions.stats.curves import Amounts, Curves, highest, summed
from ykreplay.replay.questions.stats.figures import LATEST, Figures, figures, first_sight, rounded, within
from ykreplay.replay.questions.stats.table import Mask, Numbers
from ykreplay.replay.scheduling.over_time import Series


class Statistics:
    def __init__(
        self, incident: Navigator, by: str, start: Position = "start", end: Position = "end", books: Books | None = None
    ) -> None:
        if by not in GROUPINGS:
            raise UsageError(f"there are no figures by {by!r}; there are {', '.join(GROUPINGS)}")
        self.incident, self.by, self.asked_for = incident, by, (start, end)
        self._range = (_time(incident, start, "start", 0), _time(incident, end, "end", LATEST))
        if self._range[0] > self._range[1]:
            raise UsageError(f"the range from {start} to {end} ends before it starts")
        self.end = min(self._range[1], incident.conclusions.end)
        self.start = min(max(self._range[0], incident.conclusions.start), self.end)
        self.books = books = books or Books(incident)
        self._offers = books.node_spells  # also gives a code to each node that never had a pod
        if by in TRAITS:
            books.add_trait(by)
        self._codes, self._group = books.pods.codes[by], books.pods[by]
        self._arrived = (books.pods["placeholder"] == 0) & self._inside(first_sight(books.pods))
        self._until = books.charged_until if by == "queue" else books.until
        self._held = (books.since <= self.end) & (self._until > self.start) & (books.since < self._until)
        self._curves = Curves(self._group[self._held], *self._clipped(books.since[self._held], self._until[self._held]))
        self._values = {name: self._curves.values(books.amounts(name)[self._held]) for name in books.resources}

    def _inside(self, times: Numbers) -> Mask:
        return within(times, *self._range)

    def _clipped(self, since: Numbers, until: Numbers) -> tuple[Numbers, Numbers]:
        """Just past the end, so that what is held at the last instant counts towards the peak."""
        return np.clip(since, self.start, self.end + 1), np.clip(until, self.start, self.end + 1)

    def _sum(self, rows: Mask, weights: Any = None) -> Any:
        return np.bincount(self._group[rows], None if weights is None else weights[rows], len(self._codes))

    @cached_property
    def _waits(self) -> reasons.Waits:
        return reasons.split(self.books)

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """The counts and times alone, which are quicker than `groups`."""
        books, pods = self.books, self.books.pods
        found = figures(pods, books.applications, self.by, *self._range)
        preempted = (pods["placeholder"] == 0) & pods.having("ending", ["preempted"])
        found["preempted"] = self._sum(
            preempted & self._inside(np.where(pods["ended"], pods["ended"], pods["released"]))
        ).tolist()
        found["gang_timeouts"] = self._gang_timeouts()
        active = (
            self._sum(self._arrived | self._held) + np.array(found["gang_timeouts"], np.int64) + (self.by == "node")
        )
        rows = list(zip(*found.values(), strict=True))
        names = sorted(name for name, code in self._codes.items() if name and active[code])
        return {name: dict(zip(found, rows[self._codes[name]], strict=True)) for name in names}

    def _gang_timeouts(self) -> list[int]:
        pods, applications = self.books.pods, self.books.applications
        names = applications.recoded("id", pods.codes["application"])[self._inside(applications["gave_up"])]
        count = len(pods.codes["application"]) + 1
        timeouts = np.bincount(names[names >= 0], minlength=count)
        rows = timeouts[pods["application"]] > 0
        groups, owners = np.divmod(np.unique(self._group[rows] * count + pods["application"][rows]), count)
        return list(np.bincount(groups, timeouts[owners], len(self._codes)).astype(int).tolist())

    @cached_property
    def groups(self) -> dict[str, Figures]:
        timed = self._arrived & (self.books.pods["wait"] >= 0)
        spent = {reason: rounded(self._sum(timed, times) / SECOND) for reason, times in self._waits.spent.items()}
        spent = {reason: seconds for reason, seconds in spent.items() if any(seconds)}
        usage = {resource: self._usage(resource) for resource in self.books.resources}
        found = {}
        for name, own in self.figures.items():
            code, limits = self._codes[name], self._limits(name)
            used = {
                resource: {
                    "mean": row[0], "peak": row[1], "peak_time_ns": row[2] or None,
                    "mean_placeholders": row[3], "mean_leaked": row[4],
                    "guaranteed": limits[0].get(resource), "maximum": limits[1].get(resource),
                }
                for resource, rows in usage.items()
                if (row := rows[code])[1]
            }  # fmt: skip
            waited = {reason: seconds[code] for reason, seconds in spent.items() if seconds[code]}
            found[name] = own | {"wait_seconds": waited, "usage": used, "seconds_at_limit": self._at_limit(name)}
        return found

    def _usage(self, resource: str) -> list[tuple[Any, ...]]:
        books, amounts = self.books, self.books.amounts(resource)

        def mean(rows: Mask, since: Numbers) -> list[Any]:
            first, last = self._clipped(since, self._until)
            return list(
                self._sum(rows, amounts * np.maximum(last - first, 0) / (self.end + 1 - self.start)).round(1).tolist()
            )

        peaks, times = self._curves.peaks(self._values[resource], len(self._codes))
        ended = np.maximum(books.ending(books.pods["ended"]), books.since)
        leaked = self._held & (np.minimum(self._until, self.incident.conclusions.end) - ended > GRACE)
        placeholders = mean(self._held & (books.pods["placeholder"] != 0), books.since)
        parts = (
            mean(self._held, books.since),
            map(int, peaks.tolist()),
            times.tolist(),
            placeholders,
            mean(leaked, ended),
        )
        return list(zip(*parts, strict=True))

    @cached_property
    def period(self) -> Period | None:
        """The settings at the end of the range, if they are known."""
        last = [period for period in self.books.periods if period.since.time <= self.end][-1]
        return last if last.shown_at else None

    @cached_property
    def _node_limits(self) -> dict[int, list[tuple[int, int, dict[str, int]]]]:
        found: dict[int, list[tuple[int, int, dict[str, int]]]] = {}
        for code, since, until, room, _ in self._offers:
            if room is not None and since <= self.end and until > self.start:
                found.setdefault(code, []).append((since, until, room))
        return found

    def maximums(self, name: str) -> list[tuple[int, int, dict[str, int]]]:
        """The stretches in which a queue's maximum, or what a node offers, is known."""
        if self.by != "queue":
            return self._node_limits.get(self._codes.get(name, -1), []) if self.by == "node" else []
        periods = self.books.periods
        return [
            (period.since.time, until, period.queues[name].maximum)
            for period, until in zip(periods, [*(later.since.time for later in periods[1:]), LATEST], strict=True)
            if name in period.queues and period.since.time <= self.end and until > self.start
        ]

    def _limits(self, name: str) -> tuple[dict[str, int], dict[str, int]]:
        """The guarantee and the maximum. Of a queue that sets none, it is the lowest above it."""
        if self.by != "queue" or self.period is None:
            return {}, known[-1][2] if self.by == "node" and (known := self.maximums(name)) else {}
        queues, maximum = self.period.queues, dict[str, int]()
        for path in (path for path in lineage(name)[:-1] if path in queues):
            maximum |= {key: min(amount, maximum.get(key, amount)) for key, amount in queues[path].maximum.items()}
        return queues[name].guaranteed if name in queues else {}, maximum

    def _at_limit(self, name: str) -> float | None:
        """While it had all it may of some resource, or a maximum kept one of its pods pending."""
        if not (known := self.maximums(name)):
            return None
        stretches = list(self._waits.refused.get(name, [])) if self.by == "queue" else []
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
            return self.books.used(name, resource)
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

    def notes(self) -> list[str]:
        """What limits these figures."""
        books, pods, notes = self.books, self.books.pods, []
        if ungrouped := int((self._arrived & pods.having(self.by, [None])).sum()):
            notes.append(f"Left out, with no {self.by} in the evidence: {ungrouped:,} of {self._arrived.sum():,} pods.")
        if untimed := int((self._arrived & ((pods["placed"] < 0) | (pods["bound"] < 0))).sum()):
            notes.append(f"Pods that were found running, and so have no wait: {untimed:,}.")
        if unsized := int((self._held & pods.having("size", [None])).sum()):
            notes.append(f"Pods of unknown size, which usage leaves out: {unsized:,}.")
        if not books.whole.at(np.append(self.start, np.clip(books.whole.times, self.start, self.end))).all():
            notes.append("For part of the range the evidence lacks some running pods, so usage is inexact there.")
        starts = [period.since.time for period in books.periods]
        if any(
            not period.shown_at and since <= self.end and until > self.start
            for period, since, until in zip(books.periods, starts, [*starts[1:], LATEST], strict=True)
        ):
            extent = "part of the range" if any(period.shown_at for period in books.periods) else "the range"
            notes.append(f"No state dump gives the queues' limits for {extent}, so a wait for one shows as unknown.")
        if self._waits.cut_short:
            notes.append("There are so many sizes of pod that the waits of the rarest are left as unknown.")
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
