"""From what people write (a number, a time, `FILE:LINE`, `start`, `end`) to a position on the timeline."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, parse_time
from ykreplay.eventstore.store.derived import SnapshotInfo
from ykreplay.eventstore.store.event_log import Source
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents

_CLOCK = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]|$)")
_SOURCE = re.compile(r"(.+):(\d{1,12})", re.S)
_DAY = 24 * 60 * MINUTE


def read_time(text: str, start: int) -> int | None:
    """The time that a text gives, if any. A time of day means the first such time from `start` on."""
    try:
        if _CLOCK.fullmatch(text):
            midnight = start - start % _DAY
            time = midnight + parse_time(f"1970-01-02T{text}") - _DAY
            return time + _DAY if time < start - _DAY // 2 else time
        return parse_time(text) if _DATE.match(text) else None
    except ValueError:
        return None


def at_time(ordered: OrderedEvents, snapshots: Sequence[SnapshotInfo], time: int) -> int:
    """The last event at or before it. A time in whole milliseconds covers that millisecond."""
    if time % MILLISECOND == 0:
        time += MILLISECOND - 1
    earlier = bisect_right(snapshots, time, key=lambda snapshot: snapshot.time)
    seq = snapshots[earlier - 1].seq if earlier else 0
    for event in ordered.between(seq + 1, len(ordered)):
        if event.time > time:
            return event.seq - 1
    return len(ordered)


def at_source(ordered: OrderedEvents, text: str) -> int | None:
    """The event on that line or, failing that, the last one above it."""
    if not (match := _SOURCE.fullmatch(text)):
        return None
    name, line = match[1], int(match[2])
    known = ordered.sources.values()
    sources = [source for source in known if source.name == name]
    if not sources:
        sources = [source for source in known if source.name.endswith(f"/{name}") or name.endswith(f"/{source.name}")]
    if not sources:
        return None
    if len({source.name for source in sources}) > 1:
        raise UsageError(f"{name} could be any of {', '.join(source.name for source in sources)}")
    if all(_is_outside_window(ordered, source, line) for source in sources):
        raise UsageError(f"{text} is outside what was read; widen --since and --until")
    last_line = max(ordered.log.last_line(source.id) for source in sources)
    if line > last_line:
        raise UsageError(f"{name} has only {last_line} lines")
    near = set().union(*(ordered.log.batches_near(source.id, line) for source in sources))
    above = []
    for batch in ordered.batches_among(near):
        rows = [row for row, event in enumerate(ordered.log.read(batch)) if event.line <= line]
        above += [(event.line, event.seq) for event in ordered.placed(batch, rows)]
    _, seq = max(above, default=(0, 0))
    return seq


def _is_outside_window(ordered: OrderedEvents, source: Source, line: int) -> bool:
    """Lines near a window are stored with it, so their stamps decide."""
    if source.tally.window is None:
        return False
    from ykreplay.eventstore.ingest.logs.remarks import read_record

    text = ordered.log.lines(source.id, line, line).get(line)
    if text is None:
        return True
    record = read_record(text)
    return record is not None and record.time != 0 and not source.tally.window.reads(record.time)
