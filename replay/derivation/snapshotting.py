"""A checker that hands out a snapshot of itself every so often."""

from collections.abc import Iterable
from typing import NamedTuple

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.pieces import compress
from ykreplay.replay.derivation.histories import to_chunk
from ykreplay.replay.diagnosis.checker import Checker

SNAPSHOT_EVERY = 10_000  # events; more in a cluster so large that saving it would cost more than folding them


class Snapshot(NamedTuple):
    seq: int
    time: int
    state: bytes  # compressed
    checks: bytes
    after_seq: int  # that of the snapshot before it
    histories: bytes  # of what has left the state since then


class SnapshottingChecker:
    def __init__(self, checker: Checker, histories: bool = True) -> None:
        self.checker = checker
        self._saved = self.seq
        checker.fold.histories = [] if histories else None

    @property
    def seq(self) -> int:
        return self.checker.fold.state.seq

    def feed(self, events: Iterable[Event]) -> Snapshot | None:
        self.checker.apply_all(events)
        state = self.checker.fold.state
        due = state.seq - self._saved >= max(SNAPSHOT_EVERY, 2 * (len(state.pods) + len(state.nodes)))
        return self.snapshot() if due else None

    def snapshot(self) -> Snapshot | None:
        """None if nothing has happened since the last."""
        if self.seq == self._saved:
            return None
        state, checks = map(compress, self.checker.save())
        fold, chunk = self.checker.fold, b""
        if fold.histories is not None:
            chunk, fold.histories = to_chunk(fold.histories), []
        made = Snapshot(self.seq, fold.state.time, state, checks, self._saved, chunk)
        self._saved = self.seq
        return made
