"""An incident's events by position, with the file and line of each."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, TypeVar

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.json_lines import lines_of_events, lines_of_rows
from ykreplay.eventstore.timeline.extending import Extent
from ykreplay.eventstore.timeline.ranges import Timeline

Kind = TypeVar("Kind", bound=Event)

LONG_BATCHES = 2000
_NEAR_ROWS = 1000

_first_id = attrgetter("first_id")


class OrderedEvents:
    def __init__(self, log: EventLog, timeline: Timeline, extent: Extent) -> None:
        self.log, self.timeline, self.extent = log, timeline, extent
        self.sources = log.sources()
        self._read = timeline.clocks.reader(log.read)
        # A long recording has a million batches, of which a question needs a few.
        self._is_long = extent.batches > LONG_BATCHES and not log.database.is_scratch
        self._at_hand = [] if self._is_long else self._own(log.batches())

    def _own(self, batches: list[BatchInfo]) -> list[BatchInfo]:
        return [batch for batch in self.timeline.own(batches) if batch.id <= self.extent.last_batch]

    @cached_property
    def batches(self) -> list[BatchInfo]:
        """All of them, which takes seconds in a long recording."""
        return self._own(self.log.batches()) if self._is_long else self._at_hand

    def batches_among(self, ids: Collection[int]) -> list[BatchInfo]:
        return self._own(self.log.batches_among(ids)) if self._is_long else [b for b in self._at_hand if b.id in ids]

    def batches_with(self, *kinds: type[Event]) -> list[BatchInfo]:
        if self.extent.kinds.isdisjoint(kind.__name__ for kind in kinds):
            return []
        batches = self._own(self.log.batches_with(kinds)) if self._is_long else self._at_hand
        return [batch for batch in batches if any(map(batch.has, kinds))]

    def _batch_of(self, row_id: int) -> BatchInfo:
        batch = self._batch_at_hand(row_id)
        if batch is None and self._is_long:
            reads_on = self._at_hand and 0 <= row_id - self._at_hand[-1].first_id < _NEAR_ROWS
            self._at_hand = self.log.batches_from_row(row_id, min(4 * len(self._at_hand), 4096) if reads_on else 8)
            batch = self._batch_at_hand(row_id)
        if batch is None:
            raise StoreError(f"{self.log.database.label} lacks a batch of events; run `ykreplay db check`")
        return batch

    def _batch_at_hand(self, row_id: int) -> BatchInfo | None:
        index = bisect_right(self._at_hand, row_id, key=_first_id) - 1
        if index >= 0 and row_id < self._at_hand[index].first_id + self._at_hand[index].count:
            return self._at_hand[index]
        return None

    def __len__(self) -> int:
        return len(self.timeline)

    def _pieces(self, first: int, last: int) -> Iterator[tuple[BatchInfo, int, int, int]]:
        """Each stretch's batch, its offset in that batch, its position and its length."""
        for seq, row_id, left in self.timeline.ranges(max(first, 1), last):
            while left:
                batch = self._batch_of(row_id)
                offset = row_id - batch.first_id
                count = min(left, batch.count - offset)
                yield batch, offset, seq, count
                seq, row_id, left = seq + count, row_id + count, left - count

    def stretches(self, first: int, last: int, wanted: Callable[[BatchInfo], bool] = bool) -> Iterator[list[Event]]:
        """The events from `first` to `last`, a batch at a time. `wanted` is asked of each when its turn comes."""
        for batch, offset, seq, count in self._pieces(first, last):
            if not wanted(batch):
                continue
            events = self._read(batch)[offset : offset + count]
            for position, event in enumerate(events, seq):
                event.seq = position
            yield events

    def json_lines(self) -> Iterator[str]:
        """Every event, many lines to a string."""
        if self.timeline.clocks:
            yield from lines_of_events(self.between(1, len(self)))
            return

        @lru_cache(maxsize=12)  # files that are merged take turns
        def lines_of(batch: BatchInfo) -> list[bytes]:
            try:
                return lines_of_rows(self.log.rows(batch))
            except (ValueError, KeyError) as error:
                raise self.log.damaged(error) from error

        for batch, offset, _, count in self._pieces(1, len(self)):
            yield b"".join(lines_of(batch)[offset : offset + count]).decode()

    def read_from(self, log: EventLog) -> "OrderedEvents":
        """The same order, in another view of the same log."""
        return OrderedEvents(log, self.timeline, self.extent)

    def spans(self, first: int, last: int, wanted: Callable[[BatchInfo], bool]) -> list[tuple[int, int]]:
        """The first and last position of each stretch that lies in a wanted batch. Reads no events."""
        return [(seq, seq + count - 1) for batch, _, seq, count in self._pieces(first, last) if wanted(batch)]

    def between(self, first: int, last: int) -> Iterator[Event]:
        return (event for events in self.stretches(first, last) for event in events)

    def event(self, seq: int) -> Event:
        return next(self.between(seq, seq))

    def placed(self, batch: BatchInfo, rows: Iterable[int]) -> Iterator[Event]:
        """Those rows of a batch that are on the timeline."""
        events = self._read(batch)
        for row in rows:
            seq = self.timeline.seq_of(batch.first_id + row)
            if seq is not None:
                events[row].seq = seq
                yield events[row]

    def of_kind(self, *kinds: type[Kind]) -> list[Kind]:
        found: list[Any] = []
        for batch in self.batches_with(*kinds):
            found += self.placed(batch, [row for row, event in enumerate(self.log.read(batch)) if type(event) in kinds])
        return sorted(found, key=lambda event: event.seq)

    def next_of_kind(self, seq: int, *kinds: type[Event]) -> Event | None:
        spans = self.spans(seq + 1, len(self), lambda batch: any(map(batch.has, kinds)))
        return next((event for span in spans for event in self.between(*span) if type(event) in kinds), None)

    def echoes(self, names: Iterable[str]) -> list[Event]:
        """Event records that may name any of these, and are left off the timeline as a log covers their time."""
        if not any(source.kind == "records" for source in self.sources.values()):
            return []
        return [
            event
            for batch in self.batches_among(self.log.batches_naming(names))
            if batch.source_kind == "records"
            for row, event in enumerate(self._read(batch), batch.first_id)
            if self.timeline.seq_of(row) is None
        ]

    def kinds(self) -> set[str]:
        return self.extent.kinds

    def source_of(self, event: Event) -> str:
        return f"{self.sources[event.source].name}:{event.line}"

    def source_at(self, seq: int, line: int = 0) -> str:
        """`line` is one inside an event that stands for a whole file, unless an export has made one line of that."""
        event = self.event(seq)
        source = self.sources[event.source]
        return f"{source.name}:{line if line and source.kind != 'events' else event.line}"

    def stamp(self, seq: int, time: int) -> int:
        """A time as the file of that event has it, before its clock was corrected."""
        if not (self.timeline.clocks and time):
            return time
        batch, row, _, _ = next(self._pieces(seq, seq))
        return time + self.log.read(batch)[row].time - self._read(batch)[row].time

    def line_of(self, event: Event) -> str:
        return self.log.lines(event.source, event.line, event.line).get(event.line, "")
