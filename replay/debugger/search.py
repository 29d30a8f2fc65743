"""The nearest source line that has some text, whether or not it became an event."""

from bisect import bisect_right
from typing import NamedTuple

from ykreplay.eventstore.store.event_log import BatchInfo
from ykreplay.eventstore.store.searching import lines_with
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents


class Found(NamedTuple):
    seq: int  # the event on that line, or the last one above it
    source: str
    text: str


def search(ordered: OrderedEvents, wanted: str, seq: int, backwards: bool = False) -> Found | None:
    first, last = (1, seq - 1) if backwards else (seq + 1, len(ordered))
    batches: list[BatchInfo] = []

    def note(batch: BatchInfo) -> bool:
        batches.append(batch)
        return True

    stretches = list(zip(ordered.spans(first, last, note), batches, strict=True))
    hits: dict[int, list[Found]] = {}
    for (start, end), batch in reversed(stretches) if backwards else stretches:
        if batch.id not in hits:
            hits[batch.id] = _in_batch(ordered, batch, wanted)
        if inside := [found for found in hits[batch.id] if start <= found.seq <= end]:
            return (max if backwards else min)(inside, key=lambda found: found.seq)
    return None


def _in_batch(ordered: OrderedEvents, batch: BatchInfo, wanted: str) -> list[Found]:
    lines = lines_with(ordered.log, batch.block, wanted)
    events = sorted(ordered.placed(batch, range(batch.count)), key=lambda event: event.line) if lines else []
    found = []
    for number, text in lines.items() if events else ():
        event = events[max(bisect_right(events, number, key=lambda event: event.line) - 1, 0)]
        found.append(Found(event.seq, f"{ordered.sources[event.source].name}:{number}", text))
    return found
