"""Working out the timeline, snapshots and findings from the log, and reusing what still holds."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from eventstore.derived import DerivedStore, SnapshotInfo
from eventstore.events import Event
from eventstore.log import EventLog
from eventstore.ordering import order
from eventstore.timeline import Timeline
from eventstore.times import format_time
from replay.checker import Checker
from replay.conclude import conclude
from replay.findings import Conclusions, Finding
from replay.history import History

SNAPSHOT_EVERY = 12_000  # events; more in a cluster so large that saving it would cost more than folding them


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


class Derivation:
    """A checker part of the way along a timeline, which leaves snapshots behind it."""

    def __init__(self, store: DerivedStore, timeline: Timeline, checker: Checker | None = None) -> None:
        self.store, self.timeline, self.checker = store, timeline, checker or Checker()
        self._saved = self.seq

    @property
    def seq(self) -> int:
        return self.checker.fold.state.seq

    def feed(self, events: Sequence[Event]) -> None:
        self.checker.apply_all(events)
        state = self.checker.fold.state
        if state.seq - self._saved >= max(SNAPSHOT_EVERY, len(state.pods) + len(state.nodes)):
            self.snapshot()

    def snapshot(self) -> None:
        if self.seq > self._saved:
            info = SnapshotInfo(self.seq, self.checker.fold.state.time, snapshot_key(self.timeline, self.seq))
            self.store.add_snapshot(info, *self.checker.save())
            self._saved = self.seq


def derive(log: EventLog, store: DerivedStore, begun: Derivation | None = None) -> tuple[History, Conclusions]:
    """`begun` has folded what an import guessed the timeline to be, and is used if the guess was right."""
    head, stored = log.head(), store.load()
    batches = log.batches()
    if stored is not None:
        return History(log, stored[0], batches), msgspec.msgpack.decode(stored[1], type=Conclusions)
    history = History(log, order(batches, log.read), batches)
    timeline = history.timeline
    guessed = (
        begun
        and begun.seq <= len(timeline)
        and begun.timeline.fingerprint(begun.seq) == timeline.fingerprint(begun.seq)
    )
    derivation = begun if begun and guessed else _resumed(store, timeline)
    derivation.timeline = timeline
    for events in history.stretches(derivation.seq + 1, len(timeline)):
        derivation.feed(events)
    derivation.snapshot()
    conclusions = conclude(derivation.checker, history.kinds(), lambda seq: history.source_of(history.event(seq)))
    # Each refresh of a growing incident ends in a snapshot, so those that have come too close are dropped.
    keep, last = set(), -SNAPSHOT_EVERY
    for snapshot in valid_snapshots(store, timeline):
        if snapshot.seq - last >= SNAPSHOT_EVERY // 2 or snapshot.seq == len(timeline):
            keep.add(snapshot.key)
            last = snapshot.seq
    store.save(head, timeline, msgspec.msgpack.encode(conclusions), list(map(_row, conclusions.findings)), keep)
    return history, conclusions


def _resumed(store: DerivedStore, timeline: Timeline) -> Derivation:
    for snapshot in reversed(valid_snapshots(store, timeline)):
        if saved := store.read_snapshot(snapshot):
            return Derivation(store, timeline, Checker.restore(*saved))
    return Derivation(store, timeline)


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
