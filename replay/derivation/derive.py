"""Working out the timeline, snapshots, histories and findings from the log, and reusing what still holds."""

from contextlib import suppress
from operator import attrgetter

import msgspec

from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.versions import code_version
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.eventstore.timeline.ordering import order
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.derivation.histories import ChunkLost, Histories
from ykreplay.replay.derivation.snapshotting import SNAPSHOT_EVERY, Snapshot, SnapshottingChecker
from ykreplay.replay.derivation.tables import view_rows
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Conclusions


def snapshot_key(timeline: Timeline, seq: int) -> str:
    return f"{code_version()} {timeline.fingerprint(seq)}"


def _fits(info: SnapshotInfo | ChunkInfo, timeline: Timeline) -> bool:
    return info.seq <= len(timeline) and info.key == snapshot_key(timeline, info.seq)


def valid_snapshots(store: DerivedStore, timeline: Timeline) -> list[SnapshotInfo]:
    return [snapshot for snapshot in store.snapshots() if _fits(snapshot, timeline)]


def valid_chunks(store: DerivedStore, timeline: Timeline) -> list[ChunkInfo]:
    return [chunk for chunk in store.chunks() if _fits(chunk, timeline)]


def keep_snapshot(store: DerivedStore, timeline: Timeline, snapshot: Snapshot | None) -> None:
    if snapshot is not None:
        info = SnapshotInfo(snapshot.seq, snapshot.time, snapshot_key(timeline, snapshot.seq))
        store.add_snapshot(info, snapshot.state, snapshot.checks, snapshot.after_seq, snapshot.histories)


def derive(log: EventLog, store: DerivedStore) -> tuple[OrderedEvents, Conclusions]:
    with log.database.frozen():
        head, stored, batches = log.head(), store.load(), log.batches()
    if stored is not None:
        conclusions = msgspec.json.decode(stored[1], type=Conclusions)
        return OrderedEvents(log, Timeline.from_bytes(stored[0]), batches), conclusions
    # A later reading of a block takes the place of the earlier one.
    ordered = OrderedEvents(log, order(sorted(batches, key=attrgetter("block")), log.read), batches)
    timeline, checker = ordered.timeline, fold_to_end(ordered, store)
    histories = Histories(store, valid_chunks(store, timeline), checker.fold.state)
    conclusions = conclude(checker, ordered.kinds(), ordered.source_at, ordered.echoes)
    keep = {*_spaced(valid_snapshots(store, timeline)), *(histories.chain or ())}
    rows = view_rows(conclusions.findings, histories)
    with suppress(ChunkLost):  # another process has derived the incident meanwhile
        store.save(head, timeline.to_bytes(), msgspec.json.encode(conclusions), rows, keep)
    return ordered, conclusions


def fold_to_end(ordered: OrderedEvents, store: DerivedStore) -> Checker:
    timeline = ordered.timeline
    checking = SnapshottingChecker(_resumed(store, timeline))
    for events in ordered.stretches(checking.seq + 1, len(timeline)):
        keep_snapshot(store, timeline, checking.feed(events))
    keep_snapshot(store, timeline, checking.snapshot())
    return checking.checker


def _resumed(store: DerivedStore, timeline: Timeline) -> Checker:
    """From the last snapshot before which every history is stored."""
    reached = {0}
    for chunk in valid_chunks(store, timeline):
        if chunk.after_seq in reached and store.read_chunk(chunk):
            reached.add(chunk.seq)
    for snapshot in reversed(valid_snapshots(store, timeline)):
        if snapshot.seq in reached and (saved := store.read_snapshot(snapshot)):
            return Checker.restore(*saved)
    return Checker()


def _spaced(snapshots: list[SnapshotInfo]) -> list[SnapshotInfo]:
    """Each refresh of a growing incident ends in a snapshot, so those that have come too close are dropped."""
    kept: list[SnapshotInfo] = []
    for snapshot in snapshots:
        if not kept or snapshot.seq - kept[-1].seq >= SNAPSHOT_EVERY // 2 or snapshot is snapshots[-1]:
            kept.append(snapshot)
    return kept
