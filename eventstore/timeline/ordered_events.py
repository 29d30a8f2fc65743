"""An incident's events by position, with the file and line of each."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.event_log import BatchInfo, EventLog
from ykreplay.eventstore.timeline.ranges import Timeline

Kind = TypeVar("Kind", bound=Event)


class OrderedEvents:
    def __init__(self, log: EventLog, timeline: Timeline, batches: list[BatchInfo]) -> None:
        self.log, self.timeline, self.batches = log, timeline, batches
        self.sources = log.sources()
        self._first_ids = [batch.first_id for batch in batches]

    def __len__(self) -> int:
        return len(self.timeline)

    def _pieces(self, first: int, last: int) -> Iterator[tuple[BatchInfo, int, int, int]]:
        """Each stretch's batch, its offset in that batch, its position and its length."""
        for seq, row_id, left in self.timeline.ranges(max(first, 1), last):
            while left:
                batch = self.batches[bisect_right(self._first_ids, row_id) - 1]
                offset = row_id - batch.first_id
                count = min(left, batch.count - offset)
                if count <= 0:
                    raise StoreError(f"{self.log.database.label} lacks a batch of events; run `ykreplay db check`")
                yield batch, offset, seq, count
                seq, row_id, left = seq + count, row_id + count, left - count

    def stretches(self, first: int, last: int) -> Iterator[list[Event]]:
        """The events from `first` to `last`, a batch at a time."""
        for batch, offset, seq, count in self._pieces(first, last):
            events = self.log.read(batch)[offset : offset + count]
            for position, event in enumerate(events, seq):
                event.seq = position
            yield events

    def spans(self, first: int, last: int, wanted: Callable[[BatchInfo], bool]) -> list[tuple[int, int]]:
        """The first and last position of each stretch that lies in a wanted batch. Reads no events."""
        return [(seq, seq + count - 1) for batch, _, seq, count in self._pieces(first, last) if wanted(batch)]

    def between(self, first: int, last: int) -> Iterator[Event]:
        return (event for events in self.stretches(first, last) for event in events)

    def event(self, seq: int) -> Event:
        return next(self.between(seq, seq))

    def placed(self, batch: BatchInfo, rows: Iterable[int]) -> Iterator[Event]:
        """Those rows of a batch that are on the timeline."""
        events = self.log.read(batch)
        for row in rows:
            if (seq := self.timeline.seq_of(batch.first_id + row)) is not None:
                events[row].seq = seq
                yield events[row]

    def of_kind(self, *kinds: type[Kind]) -> list[Kind]:
        found: list[Any] = []
        for batch in self.batches:
            if any(map(batch.has, kinds)):
                found += self.placed(
                    batch, [row for row, event in enumerate(self.log.read(batch)) if type(event) in kinds]
                )
        return sorted(found, key=lambda event: event.seq)

    def next_of_kind(self, seq: int, *kinds: type[Event]) -> Event | None:
        spans = self.spans(seq + 1, len(self), lambda batch: any(map(batch.has, kinds)))
        return next((event for span in spans for event in self.between(*span) if type(event) in kinds), None)

    def echoes(self, names: Iterable[str]) -> list[Event]:
        """Event records that may name any of these, and are left off the timeline as a log covers their time."""
        records = [batch for batch in self.batches if batch.source_kind == "records"]
        naming = self.log.batches_naming(names) if records else set()
        return [
            event
            for batch in records
            if batch.id in naming
            for row, event in enumerate(self.log.read(batch), batch.first_id)
            if self.timeline.seq_of(row) is None
        ]

    def kinds(self) -> set[str]:
        return {kind for kinds in {batch.kinds for batch in self.batches} for kind in kinds.split()}

    def source_of(self, event: Event) -> str:
        return f"{self.sources[event.source].name}:{event.line}"

    def source_at(self, seq: int, line: int = 0) -> str:
        """`line` is one inside an event that stands for a whole file, unless an export has made one line of that."""
        event = self.event(seq)
        source = self.sources[event.source]
        return f"{source.name}:{line if line and source.kind != 'events' else event.line}"

    def line_of(self, event: Event) -> str:
        return self.log.lines(event.source, event.line, event.line).get(event.line, "")
