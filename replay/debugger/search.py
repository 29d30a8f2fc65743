"""The nearest line of the evidence that passes a test, whether or not it became an event."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents

LinesOf = Callable[[BatchInfo], Iterable[int]]  # the numbers of the wanted lines in a batch's text


class Place(NamedTuple):
    """An event or, with a line, a later line that is no event."""

    seq: int
    line: int = 0
    source: int = 0


def is_on_the_way(place: Place, here: Place, end: Place) -> bool:
    """Whether a move from here reaches it, at its end or before."""
    return here < place <= end or end <= place < here


def search(ordered: OrderedEvents, lines_of: LinesOf, here: Place, end: Place) -> Place | None:
    """The wanted line that is nearest to here, on the way to the end, which may lie behind."""
    backwards = end < here
    batches: list[BatchInfo] = []

    def note(batch: BatchInfo) -> bool:
        batches.append(batch)
        return True

    # The lines that follow an event may be in the next event's batch.
    spans = ordered.spans(min(here, end).seq, min(max(here, end).seq + 1, len(ordered)), note)
    stretches = list(zip(spans, batches, strict=True))
    hits: dict[int, list[tuple[int, Place]]] = {}
    for (first, last), batch in reversed(stretches) if backwards else stretches:
        if batch.id not in hits:
            hits[batch.id] = _in_batch(ordered, batch, sorted(lines_of(batch)))
        inside = [place for seq, place in hits[batch.id] if first <= seq <= last and is_on_the_way(place, here, end)]
        if inside:
            return max(inside) if backwards else min(inside)
    return None


def _in_batch(ordered: OrderedEvents, batch: BatchInfo, lines: list[int]) -> list[tuple[int, Place]]:
    """The place of each line, with the position of the batch's event that is next to it."""
    events = sorted(ordered.placed(batch, range(batch.count)), key=lambda event: event.line) if lines else []
    if not events:
        return []
    found = []
    for line in lines:
        event = events[max(bisect_right(events, line, key=lambda event: event.line) - 1, 0)]
        if line == event.line:
            found.append((event.seq, Place(event.seq)))
        else:
            above = event.seq if line > event.line else event.seq - 1
            found.append((event.seq, Place(above, line, event.source)))
    return found
