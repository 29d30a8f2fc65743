"""What puts an incident's times on one clock. It is applied as events are read, so no stored row changes.

Each log has stamps of its own. Dumps and event records have the core's clock, and pods and nodes have Kubernetes'.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.tracks import END_OF_TIME, Read

# The fields that hold a time, at any depth inside an event of these kinds.
_WITH_INNER_TIMES = (e.DumpTaken, e.PodsListed, e.NodesListed, e.AskWaiting)
_CORE_TIMES = frozenset({"time", "started", "since", "submitted", "backoff_until", "asked"})
_KUBERNETES_TIMES = frozenset({"created", "changed", "deleted"})


class SourceLine(NamedTuple):
    source: int
    number: int


class ClockStep(Struct):
    at: SourceLine  # the first after it
    by: int  # negative if the clock went back
    basis: Literal["timer", "pace", "order", "files"]


class Offset(Struct):
    """A log's stamps are `ahead` of another file's times, as two lines for one step show."""

    ahead: int
    steps: int  # how many agree
    in_log: SourceLine
    in_other: SourceLine


class Period(NamedTuple):
    """What to add to the times of a clock, from `start` to `end` by that clock."""

    start: int
    end: int
    shift: int

    def distance(self, time: int) -> int:
        return max(self.start - time, time - self.end, JUMP_BACK)


def shift_in(periods: Sequence[Period], time: int, not_after: int) -> int:
    """That of the nearest period. A clock that went back shows some times twice: the first that is possible wins."""
    possible = [period for period in periods if time + period.shift <= not_after + JUMP_BACK] or periods
    return min(possible, key=lambda period: period.distance(time)).shift if periods else 0


class Clocks(Struct, omit_defaults=True):
    steps: list[ClockStep] = []
    offsets: list[Offset] = []
    rows: dict[int, list[tuple[int, int]]] = {}  # by a log's batch: a row, and the shift from there on
    logs: list[Period] = []
    core: list[Period] = []
    kubernetes: list[Period] = []
    written_by: dict[int, int] = {}  # by batch, by when it was written, if a clock went back later
    seams: list[int] = []  # the batches that follow on from the one before, although their stamps go back

    def __bool__(self) -> bool:
        return bool(self.steps or self.offsets)

    def key(self) -> bytes:
        """Equal for two that correct alike. The last period has no end, so a growing log leaves it as it is."""
        return msgspec.msgpack.encode((self.rows, self.core, self.kubernetes, self.written_by)) if self else b""

    def corrects_since(self, time: int) -> bool:
        return any(period.shift and period.end >= time for period in (*self.core, *self.kubernetes))

    def of_stamp(self, stamp: int) -> int:
        """The time that a stamp in a log stands for. Any other time is taken as it is."""
        periods = [period for period in self.logs if period.start <= stamp <= period.end]
        return stamp + periods[-1].shift if periods else stamp

    def reader(self, read: Read) -> Read:
        """Reads events with their times corrected."""
        if not self:
            return read
        return lru_cache(maxsize=12)(lambda batch: self._corrected(batch, read(batch)))

    def batch(self, batch: BatchInfo, read: Read) -> BatchInfo:
        """As it is with the times that `read` gives."""
        times = [event.time for event in read(batch) if event.time]
        opens_track = batch.opens_track and batch.id not in self.seams
        return replace(batch, earliest=min(times, default=0), latest=max(times, default=0), opens_track=opens_track)

    def _corrected(self, batch: BatchInfo, events: list[e.Event]) -> list[e.Event]:
        if batch.source_kind == "events":
            return events
        periods = self.core[::-1] if batch.source_kind in ("dump", "records") else self.kubernetes
        not_after, corrected = self.written_by.get(batch.id, END_OF_TIME), []
        for row, event in reversed(list(enumerate(events))):
            if batch.source_kind == "log":
                shift = next((shift for first, shift in reversed(self.rows.get(batch.id, ())) if first <= row), 0)
            else:
                shift = shift_in(periods, event.time, not_after)
            time = event.time + shift if event.time else 0
            next_time, not_after = not_after, time or not_after
            copy = self._inside(event, not_after) if isinstance(event, _WITH_INNER_TIMES) else replace(event)
            copy.time = time
            if isinstance(copy, e.Flood) and copy.until:
                copy.until += shift
            elif isinstance(copy, e.LogPaused):  # as far as it was a step of the clock, it has just been taken out
                copy.length = min(copy.length, max(0, next_time - time))
            corrected.append(copy)
        return corrected[::-1]

    def _inside(self, value: Any, not_after: int) -> Any:
        if isinstance(value, list):
            return [self._inside(item, not_after) for item in value]
        if not isinstance(value, Struct):
            return value
        changes = {}
        for name in value.__struct_fields__:
            old = getattr(value, name)
            if old and type(old) is int and name in _CORE_TIMES:
                # In doubt, a wait is short and a start is the earlier one, as neither makes for a finding.
                changes[name] = old + shift_in(self.core if name == "started" else self.core[::-1], old, not_after)
            elif old and type(old) is int and name in _KUBERNETES_TIMES:
                changes[name] = old + shift_in(self.kubernetes, old, not_after)
            elif old and isinstance(old, list):
                changes[name] = self._inside(old, not_after)
        return replace(value, **changes)
