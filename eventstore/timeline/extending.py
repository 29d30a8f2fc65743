"""The order of an incident that has grown, without ordering again what the new evidence cannot move.

The last minutes are ordered afresh, and joined to the old order at a row that is well inside them. Whenever that
might not give what ordering everything would, everything is ordered.
"""

from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import ConfigurationReloaded, DumpTaken
from ykreplay.eventstore.model.times import MINUTE
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import UNDATED
from ykreplay.eventstore.timeline.aligning import align
from ykreplay.eventstore.timeline.ordering import CORE_KINDS, order
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.eventstore.timeline.schedulers import separate

_MARGIN = 2 * MINUTE  # more than any rule of the order reaches
_WINDOWS = (8 * MINUTE, 64 * MINUTE)


class LogSoFar(Struct):
    """What the order needs to know of the whole of a log."""

    first: BatchInfo  # with the kinds of all
    end: int


class Extent(Struct):
    """What a timeline was made from."""

    last_batch: int = 0
    last_block: int = 0
    batches: int = 0
    kinds: set[str] = set()
    logs: dict[int, LogSoFar] = {}  # by source

    def plus(self, batches: list[BatchInfo]) -> "Extent":
        logs, kinds = dict(self.logs), dict[int, set[str]]()
        for batch in batches:
            if batch.source_kind == "log":
                if batch.opens_track or batch.source not in logs:
                    logs[batch.source], kinds[batch.source] = LogSoFar(batch, 0), set()
                logs[batch.source] = LogSoFar(logs[batch.source].first, max(logs[batch.source].end, batch.latest))
                kinds.setdefault(batch.source, set()).add(batch.kinds)
        for source, texts in kinds.items():
            first = logs[source].first
            logs[source].first = replace(first, kinds=" ".join(sorted(_words({first.kinds, *texts}))))
        return Extent(
            max([self.last_batch, *(batch.id for batch in batches)]),
            max([self.last_block, *(batch.block for batch in batches)]),
            self.batches + len(batches),
            self.kinds | _words({batch.kinds for batch in batches}),
            logs,
        )


def _words(texts: set[str]) -> set[str]:
    return {word for text in texts for word in text.split()}


def order_all(log: EventLog, batches: list[BatchInfo], scheduler: int = 1) -> Timeline:
    """The order of one scheduler's events. A later reading of a block takes the place of the earlier one."""
    batches = sorted(batches, key=attrgetter("block"))
    schedulers = separate(batches, log.read)
    if scheduler > max(len(schedulers), 1):
        raise UsageError(f"there is no scheduler {scheduler}; the evidence is from {len(schedulers) or 'only one'}")
    if schedulers:
        batches = [batch for batch in batches if batch.id in schedulers[scheduler - 1].batches]
    timeline = order(batches, log.read, align(batches, log.read))
    timeline.schedulers, timeline.scheduler = schedulers, scheduler
    return timeline


def extend(log: EventLog, old: Timeline, before: Extent, new: list[BatchInfo]) -> tuple[Timeline, int] | None:
    """The timeline with the new batches, and how many positions are as they were."""
    after = before.plus(new)
    grown = [(known, after.logs[source]) for source, known in before.logs.items() if known != after.logs[source]]
    if not new:
        return old, len(old)
    if old.schedulers or min(batch.block for batch in new) <= before.last_block:
        return None
    if any(batch.has(ConfigurationReloaded) for batch in new) or any(_is_recast(*pair) for pair in grown):
        return None
    # A log that goes on after a silence has covered the time of that silence.
    times = [*(batch.earliest for batch in new if batch.source_kind not in UNDATED), *(known.end for known, _ in grown)]
    moved_from = min(times, default=0)
    if not moved_from:
        return None
    for reach in _WINDOWS:
        if old.clocks.corrects_since(moved_from - reach):
            return None
        window = [batch for batch in log.batches_since(moved_from - reach) if batch.id <= after.last_batch]
        for anchor in reversed(window):
            inside = moved_from - reach + _MARGIN <= anchor.earliest and anchor.latest <= moved_from - _MARGIN
            seq = old.seq_of(anchor.first_id) if inside and _is_dated(anchor) else None
            if seq:
                return _joined(log, old, seq, anchor, window, before)
    return None


def _is_recast(old: LogSoFar, new: LogSoFar) -> bool:
    """Whether the log now says enough to displace the event records of all its time."""
    had, has = (set(log.first.kinds.split()) for log in (old, new))
    return had.isdisjoint(CORE_KINDS) != has.isdisjoint(CORE_KINDS) or "NodeCharged" in has - had


def _is_dated(batch: BatchInfo) -> bool:
    return batch.source_kind in ("log", "records") or batch.has(DumpTaken)


def _joined(
    log: EventLog, old: Timeline, seq: int, anchor: BatchInfo, window: list[BatchInfo], before: Extent
) -> tuple[Timeline, int] | None:
    if any(row < window[0].first_id for _, row, _ in old.ranges(seq, len(old))):
        return None
    # Without the dump or the reload that it went with, a list or a configuration would now be put elsewhere.
    batches = [batch for batch in window if _is_dated(batch) or (old.seq_of(batch.first_id) or seq) >= seq]
    present = {batch.source for batch in window}
    known = (before.logs[source].first for source in present & before.logs.keys())
    openings = {first.id: first for first in known}
    part = order_all(log, list(({batch.id: batch for batch in batches} | openings).values()))
    start = part.seq_of(anchor.first_id)
    if start is None or part.clocks or part.schedulers:
        return None
    # What comes before the anchor must be just what did.
    ends = (row + count - 1 for _, row, count in part.ranges(1, start - 1))
    if not all((old.seq_of(row) or seq) < seq for row in ends if row >= anchor.first_id):
        return None
    timeline = old.until(seq - 1)
    timeline.clocks = old.clocks
    for _, row, count in part.ranges(start, len(part)):
        if (old.seq_of(row) or seq) < seq:
            return None
        timeline.extend(row, count)
    return timeline, seq - 1
