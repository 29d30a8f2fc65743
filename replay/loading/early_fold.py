"""Folding a log while it is being imported, on the guess that its order is the timeline's.

Its result is snapshots. Each is keyed by the events that led to it, so a wrong guess costs time and nothing else.
On the way it can tell of the faults that it has seen so far.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import NamedTuple

from ykreplay.eventstore.ingest.workers import serve_parent
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.pieces import Batch, Piece
from ykreplay.eventstore.store.rows import from_bytes, unpack
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.history.derived.snapshotting import Snapshot, SnapshottingChecker
from ykreplay.replay.loading.early_faults import EarlyFault, FaultsSoFar, OnFaults

_MAX_WAITING = 16


class _Folded(NamedTuple):
    snapshot: Snapshot | None
    faults: list[EarlyFault] | None = None  # None if they were not looked at


class _Folder:
    """The part that may run in a process of its own."""

    def __init__(self, histories: bool, finds_faults: bool) -> None:
        self._checking = SnapshottingChecker(Checker(), histories)
        self._faults = FaultsSoFar(self._checking.checker) if finds_faults else None

    def fold(self, rows: bytes, kinds: str) -> _Folded:
        snapshot = self._checking.feed(unpack(from_bytes(rows), first_seq=self._checking.seq + 1))
        return _Folded(snapshot, self._faults.after(kinds.split()) if self._faults else None)

    def finish(self) -> _Folded:
        return _Folded(self._checking.snapshot())


_in_helper: _Folder


class EarlyFold:
    def __init__(self, apart: bool, histories: bool, on_faults: OnFaults | None = None) -> None:
        """`apart` gives the fold a process of its own. `on_faults` is told of the faults so far when they change."""
        self.timeline = Timeline()
        self._reached, self._in_order, self._all_stored = 0, True, True
        self._on_faults, self._faults = on_faults, list[EarlyFault]()
        settings = (histories, on_faults is not None)
        self._here = _Folder(*settings)
        self._helper = ProcessPoolExecutor(1, initializer=_begin_helping, initargs=settings) if apart else None
        self._waiting: deque[Future[_Folded]] = deque()
        self._unplaced: deque[Batch] = deque()
        self._made: deque[Snapshot] = deque()

    def add(self, pieces: Iterable[Piece]) -> None:
        """Folds the pieces before they are stored, so that the fold never waits for the database."""
        for batch in (batch for piece in pieces if piece.kind == "log" for batch in piece.batches):
            self._in_order &= not batch.opens_track and batch.summary["earliest_ns"] >= self._reached - JUMP_BACK
            if self._in_order:
                self._reached = max(self._reached, batch.summary["latest_ns"])
                self._unplaced.append(batch)
                self._begin(batch.packed, batch.summary["kinds"])

    def _begin(self, rows: bytes, kinds: str) -> None:
        if self._helper is None:
            self._note(self._here.fold(rows, kinds))
            return
        self._waiting.append(self._helper.submit(_fold_in_helper, rows, kinds))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MAX_WAITING):
            self._note(self._waiting.popleft().result())

    def give_up(self) -> None:
        """Stops folding, as the guess is wrong after the last batch that was placed."""
        self._in_order = self._all_stored = False

    def place(self, batch: Batch, first_id: int | None) -> None:
        """Notes where a batch was stored. With no id, it was in the database already."""
        if self._unplaced and self._unplaced[0] is batch:
            self._unplaced.popleft()
            if first_id is None:
                self.give_up()
            elif self._all_stored:
                self.timeline.extend(first_id, batch.events)

    def finish(self) -> None:
        if self._helper is not None:
            self._waiting.append(self._helper.submit(_finish_in_helper))
        while self._waiting:
            self._note(self._waiting.popleft().result())
        self._note(self._here.finish())

    def take_snapshots(self) -> Iterator[Snapshot]:
        """Hands out the snapshots whose events have all been stored."""
        while self._made and self._made[0].seq <= len(self.timeline):
            yield self._made.popleft()

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown(cancel_futures=True)

    def _note(self, folded: _Folded) -> None:
        if folded.snapshot is not None:
            self._made.append(folded.snapshot)
        if self._on_faults and folded.faults is not None and folded.faults != self._faults:
            self._faults = folded.faults
            self._on_faults(folded.faults)


def _begin_helping(histories: bool, finds_faults: bool) -> None:
    global _in_helper
    _in_helper = _Folder(histories, finds_faults)
    serve_parent()


def _fold_in_helper(rows: bytes, kinds: str) -> _Folded:
    return _in_helper.fold(rows, kinds)


def _finish_in_helper() -> _Folded:
    return _in_helper.finish()
