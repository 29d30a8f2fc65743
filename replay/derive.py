"""Working out the timeline, snapshots and findings from the log, and reusing what still holds."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from eventstore.derived import DerivedStore, SnapshotInfo
from eventstore.log import EventLog
from eventstore.ordering import order
from eventstore.timeline import Timeline
from eventstore.times import format_time
from replay.checker import Checker
from replay.conclude import conclude
from replay.findings import Conclusions, Finding
from replay.history import History
from replay.stepwise import SNAPSHOT_EVERY, Snapshot, Stepwise


@cache
def code_version() -> str:
    """Changes with any code that could change what is derived."""
    root, digest = Path(__file__).parent.parent, blake3()
    for pattern in ("eventstore/*.py", "fsm/*.py", "replay/*.py", "replay/rules/*.py"):
        for path in sorted(root.glob(pattern)):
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


def derive(log: EventLog, store: DerivedStore) -> tuple[History, Conclusions]:
    head, stored = log.head(), store.load()
    batches = log.batches()
    if stored is not None:
        return History(log, stored[0], batches), msgspec.json.decode(stored[1], type=Conclusions)
    history = History(log, order(batches, log.read), batches)
    timeline = history.timeline
    stepwise = Stepwise(_resumed(store, timeline))
    for events in history.stretches(stepwise.seq + 1, len(timeline)):
        keep_snapshot(store, timeline, stepwise.feed(events))
    keep_snapshot(store, timeline, stepwise.snapshot())
    conclusions = conclude(stepwise.checker, history.kinds(), lambda seq: history.source_of(history.event(seq)))
    # Each refresh of a growing incident ends in a snapshot, so those that have come too close are dropped.
    keep, last = set(), -SNAPSHOT_EVERY
    for snapshot in valid_snapshots(store, timeline):
        if snapshot.seq - last >= SNAPSHOT_EVERY // 2 or snapshot.seq == len(timeline):
            keep.add(snapshot.key)
            last = snapshot.seq
    store.save(head, timeline, msgspec.json.encode(conclusions), list(map(_row, conclusions.findings)), keep)
    return history, conclusions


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
