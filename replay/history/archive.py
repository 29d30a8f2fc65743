"""A stored incident, as the search for a cause reads it."""

from collections.abc import Collection, Iterator

from ykreplay.eventstore.ingest.logs.remarks import read_remark
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.replay.diagnosis.causes.archive import has_name
from ykreplay.replay.history.focus import naming

_MAX_REMARKS = 20  # lines in a row; more are a flood, which is an event


class StoredArchive:
    def __init__(self, ordered: OrderedEvents) -> None:
        self._ordered = ordered

    def __len__(self) -> int:
        return len(self._ordered)

    def between(self, first: int, last: int) -> Iterator[e.Event]:
        return self._ordered.between(first, min(last, len(self)))

    def naming(self, names: Collection[str]) -> list[e.Event]:
        wanted = set(names)
        found = naming(self._ordered, wanted, lambda event: has_name(event, wanted))
        # Up to 1.4 a release names only the allocation, and a pod's application tells of its surroundings.
        further = {name for event in found for name in (event.alias, event.application) if name} - wanted
        return found + naming(self._ordered, further, lambda event: has_name(event, further))

    def remarks_between(self, earlier: e.Event, later: e.Event) -> list[e.Notice]:
        first, last = earlier.line + 1, min(later.line - 1, earlier.line + _MAX_REMARKS)
        if first > last or self._ordered.sources[earlier.source].kind != "log":
            return []
        lines = self._ordered.log.lines(earlier.source, first, last)
        remarks = [remark for number, line in lines.items() if (remark := read_remark(number, line))]
        for remark in remarks:
            remark.seq, remark.time = earlier.seq, remark.time or earlier.time
        return remarks
