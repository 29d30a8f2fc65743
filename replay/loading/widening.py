"""When more of a file joins an incident that holds a window of it, the wider reading takes the window's place."""

from msgspec.structs import replace

from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.pieces import STREAMS, Tally
from ykreplay.eventstore.store.readings import NewReading, new_reading


def replace_windows(log: EventLog) -> None:
    """Appends an empty reading of each window whose lines all stand in a wider one, so that none counts twice."""
    if log.database.is_scratch:
        return
    in_use = [source for source in log.sources().values() if source.kind in STREAMS and not source.tally.is_replaced]
    narrow = [source for source in in_use if any(_is_wider(other, source) for other in in_use)]
    if not narrow:
        return
    with new_reading(log) as reading:
        for source in narrow:
            if _is_held_by([other for other in in_use if _is_wider(other, source)], source, log, reading):
                for block in reading.blocks(source):
                    reading.offer(source, block, [])
                tally = replace(Tally(window=source.tally.window), lines=source.tally.lines, is_replaced=True)
                reading.finish(source, source.kind, tally, source.release)


def _is_wider(source: Source, than: Source) -> bool:
    wide, narrow = source.tally.window or Window(), than.tally.window
    if narrow is None or source.kind != than.kind or source.tally.window == narrow:
        return False
    return wide.since <= narrow.since and wide.start <= narrow.start and narrow.until <= wide.until


def _is_held_by(others: list[Source], source: Source, log: EventLog, reading: NewReading) -> bool:
    """Whether the others have each of its lines, under the same number. A file that grew is several sources."""
    for block in reading.blocks(source):
        first, last = block.first_line, block.first_line + block.lines - 1
        missing = log.lines(source.id, first, last)
        for other in others:
            theirs = log.lines(other.id, first, last)
            # The last line may have been half written.
            missing = {n: line for n, line in missing.items() if n not in theirs or not theirs[n].startswith(line)}
        if missing:
            return False
    return True
