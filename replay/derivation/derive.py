"""Working out the timeline, snapshots and findings from the log, and reusing what still holds."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from ykreplay.eventstore.model.times import format_time
from ykreplay.eventstore.store.derived import DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.eventstore.timeline.ordering import order
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.derivation.snapshotting import SNAPSHOT_EVERY, Snapshot, SnapshottingChecker
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Conclusions, Finding


@cache
def code_version() -> str:
    """Changes with any code that could change what is derived."""
    root, digest = Path(__file__).parents[2], blake3()
    for package in ("eventstore", "fsm", "replay"):
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def snapshot_key(timeline: Timeline, seq: int) -> str:
    return f"{code_version()} {timeline.fingerprint(seq)}"


def valid_snapshots(store: DerivedStore, timeline: Timeline) -> list[SnapshotInfo]:
    return [s for s in store.snapshots() if s.seq <= len(timeline) and s.key == snapshot_key(timeline, s.seq)]


def keep_snapshot(store: DerivedStore, timeline: Timeline, snapshot: Snapshot | None) -> None:
    if snapshot is not None:
        info = SnapshotInfo(snapshot.seq, snapshot.time, snapshot_key(timeline, snapshot.seq))
        store.add_snapshot(info, snapshot.state, snapshot.checks)


def derive(log: EventLog, store: DerivedStore) -> tuple[OrderedEvents, Conclusions]:
    head, stored = log.head(), store.load()
    batches = log.batches()
    if stored is not None:
        return OrderedEvents(log, Timeline.from_bytes(stored[0]), batches), msgspec.json.decode(
            stored[1], type=Conclusions
        )
    ordered = OrderedEvents(log, order(batches, log.read), batches)
    timeline = ordered.timeline
    checking = SnapshottingChecker(_resumed(store, timeline))
    for events in ordered.stretches(checking.seq + 1, len(timeline)):
        keep_snapshot(store, timeline, checking.feed(events))
    keep_snapshot(store, timeline, checking.snapshot())
    conclusions = conclude(checking.checker, ordered.kinds(), lambda seq: ordered.source_of(ordered.event(seq)))
    # Each refresh of a growing incident ends in a snapshot, so those that have come too close are dropped.
    keep, last = set(), -SNAPSHOT_EVERY
    for snapshot in valid_snapshots(store, timeline):
        if snapshot.seq - last >= SNAPSHOT_EVERY // 2 or snapshot.seq == len(timeline):
            keep.add(snapshot.key)
            last = snapshot.seq
    store.save(head, timeline.to_bytes(), msgspec.json.encode(conclusions), list(map(_row, conclusions.findings)), keep)
    return ordered, conclusions


def _resumed(store: DerivedStore, timeline: Timeline) -> Checker:
    for snapshot in reversed(valid_snapshots(store, timeline)):
        if saved := store.read_snapshot(snapshot):
            return Checker.restore(*saved)
    return Checker()


def _row(finding: Finding) -> dict[str, Any]:
    return {
        "number": finding.number,
        "rule": finding.rule,
        "severity": finding.severity,
        "summary": finding.summary.replace("\0", ""),
        "subjects": msgspec.json.encode(finding.subjects).decode(),
        "known_issues": " ".join(finding.known_issues),
        "first_seq": finding.first.seq,
        "first_time": format_time(finding.first.time),
        "first_source": finding.first.source,
    }
