"""Working out the timeline, snapshots, histories and findings from the log, and reusing what still holds."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from ykreplay.eventstore.store.derived import Derived, DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.event_log import EventLog, window_of
from ykreplay.eventstore.store.view_rows import ViewRows
from ykreplay.eventstore.timeline import ordered_events
from ykreplay.eventstore.timeline.extending import Extent, extend, order_all
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.findings import Conclusions
from ykreplay.replay.history.citing import add_citations
from ykreplay.replay.history.derived.histories import ChunkLost, Histories, leading_to
from ykreplay.replay.history.derived.keys import snapshot_key, valid_chunks, valid_snapshots
from ykreplay.replay.history.derived.snapshotting import SNAPSHOT_EVERY, Snapshot, SnapshottingChecker, read_chain


def keep_snapshot(store: DerivedStore, timeline: Timeline, snapshot: Snapshot | None) -> None:
    if snapshot is not None:
        info = SnapshotInfo(snapshot.seq, snapshot.time, snapshot_key(timeline, snapshot.seq))
        store.add_snapshot(info, snapshot.state, snapshot.checks, snapshot.after_seq, snapshot.histories)


class _Order(msgspec.Struct):
    ranges: bytes
    extent: Extent
    in_views: bool  # the SQL views show this, and not something earlier


def is_current(log: EventLog, store: DerivedStore) -> bool:
    """The views too."""
    stored = store.load()
    return bool(stored and stored.head == log.head() and msgspec.msgpack.decode(stored.timeline, type=_Order).in_views)


def derive(log: EventLog, store: DerivedStore, scheduler: int = 1) -> tuple[OrderedEvents, Conclusions]:
    """All but the rows of the SQL views, which stand on the figures, and so come later."""
    with log.database.frozen():
        head, stored = log.head(), store.load()
        known = msgspec.msgpack.decode(stored.timeline, type=_Order) if stored else None
        earlier = msgspec.json.decode(stored.conclusions, type=Conclusions) if stored else None
        if stored and known and earlier and stored.head == head:
            return OrderedEvents(log, Timeline.from_bytes(known.ranges), known.extent), earlier
        timeline, extent, settled = _ordered(log, known, scheduler)
        ordered = OrderedEvents(log, timeline, extent)
    checker = fold_to_end(ordered, store, trusting=not store.keeps_histories or is_long_recording(ordered))
    conclusions = _concluded(checker, ordered, _citing(ordered, earlier, settled))
    if timeline.clocks:
        add_citations([link for finding in conclusions.findings for link in finding.links], ordered)
    chunks = valid_chunks(store, timeline)
    keep = {*_spaced(valid_snapshots(store, timeline)), *(leading_to(len(timeline), chunks) or ())}
    made = msgspec.msgpack.encode(_Order(timeline.to_bytes(), extent, in_views=False))
    store.save(Derived(head, made, msgspec.json.encode(conclusions)), keep)
    if store.has_views and not is_long_recording(ordered):
        Histories(store, timeline, lambda: checker.fold.state).store_living()
    return ordered, conclusions


def _concluded(checker: Checker, ordered: OrderedEvents, source_of: Callable[[int, int], str]) -> Conclusions:
    # Loading these would add a tenth to a question whose findings are stored.
    from ykreplay.replay.diagnosis.conclude import conclude
    from ykreplay.replay.history.archive import StoredArchive

    window = window_of(ordered.sources.values())
    since = window.since if window else 0
    return conclude(checker, ordered.kinds(), source_of, ordered.echoes, StoredArchive(ordered), since)


def is_long_recording(ordered: OrderedEvents) -> bool:
    recorded = any(source.cursor for source in ordered.sources.values())
    return recorded and ordered.extent.batches > ordered_events.LONG_BATCHES


def fill_views(ordered: OrderedEvents, store: DerivedStore, rows: Callable[[], ViewRows]) -> None:
    """Stores the rows, if what is derived is of these events and the views do not show it yet."""
    stored = store.load() if store.has_views else None
    if stored is None:
        return
    known = msgspec.msgpack.decode(stored.timeline, type=_Order)
    if known.in_views or known.extent != ordered.extent:
        return
    known.in_views = True
    with suppress(ChunkLost):  # another process has derived the incident meanwhile
        store.save_views(stored, stored._replace(timeline=msgspec.msgpack.encode(known)), rows())


def _ordered(log: EventLog, known: _Order | None, scheduler: int) -> tuple[Timeline, Extent, int]:
    """With the number of positions that are as they were."""
    if known and known.extent.batches > ordered_events.LONG_BATCHES:
        old, new = Timeline.from_bytes(known.ranges), log.batches(after=known.extent.last_batch)
        if extended := extend(log, old, known.extent, new):
            return extended[0], known.extent.plus(new), extended[1]
    batches = log.batches()
    timeline = order_all(log, batches, scheduler)
    return timeline, Extent().plus(timeline.own(batches)), 0


def _citing(ordered: OrderedEvents, earlier: Conclusions | None, settled: int) -> Callable[[int, int], str]:
    findings = earlier.findings if earlier else []
    links = (link for finding in findings for link in finding.links)
    known = {(link.seq, link.line): link.source for link in links if link.seq <= settled}
    return lambda seq, line: known.get((seq, line)) or ordered.source_at(seq, line)


def fold_to_end(ordered: OrderedEvents, store: DerivedStore, trusting: bool = False) -> Checker:
    """If it is `trusting`, the stored histories are taken to be sound without being read."""
    timeline = ordered.timeline
    checking = SnapshottingChecker(_resumed(store, timeline, trusting), store.keeps_histories)
    for events in ordered.stretches(checking.seq + 1, len(timeline)):
        keep_snapshot(store, timeline, checking.feed(events))
    keep_snapshot(store, timeline, checking.snapshot())
    return checking.checker


def _resumed(store: DerivedStore, timeline: Timeline, trusting: bool) -> Checker:
    """From the last snapshot before which every history is stored."""
    reached = {0}
    for chunk in valid_chunks(store, timeline):
        if chunk.after_seq in reached and (trusting or store.read_chunk(chunk)):
            reached.add(chunk.seq)
    snapshots = valid_snapshots(store, timeline)
    for snapshot in reversed(snapshots):
        if snapshot.seq in reached and (saved := read_chain(store, snapshots, snapshot)):
            return Checker.restore(*saved)
    return Checker()


def _spaced(snapshots: list[SnapshotInfo]) -> list[SnapshotInfo]:
    """Each refresh of a growing incident ends in a snapshot, so those that have come too close are dropped."""
    kept: list[SnapshotInfo] = []
    for snapshot in snapshots:
        if not kept or snapshot.seq - kept[-1].seq >= SNAPSHOT_EVERY // 2 or snapshot is snapshots[-1]:
            kept.append(snapshot)
    return kept
