"""Folding a log while it is being imported, on the guess that its order is the timeline's.

The only result is snapshots. Each is keyed by the events that led to it, so a wrong guess costs time and nothing else.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor

from ykreplay.eventstore.ingest.workers import serve_parent
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.pieces import Batch, Piece
from ykreplay.eventstore.store.rows import from_bytes, unpack
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.history.derived.snapshotting import Snapshot, SnapshottingChecker

_MAX_WAITING = 16

_in_helper: SnapshottingChecker


class EarlyFold:
    def __init__(self, apart: bool, histories: bool) -> None:
        """`apart` gives the fold a process of its own."""
        self.timeline = Timeline()
        self._reached, self._in_order, self._all_stored = 0, True, True
        self._here = SnapshottingChecker(Checker(), histories)
        self._helper = ProcessPoolExecutor(1, initializer=_begin_helping, initargs=(histories,)) if apart else None
        self._waiting: deque[Future[Snapshot | None]] = deque()
        self._unplaced: deque[Batch] = deque()
        self._made: deque[Snapshot] = deque()

    def add(self, pieces: Iterable[Piece]) -> None:
        """Folds the pieces before they are stored, so that the fold never waits for the database."""
        for batch in (batch for piece in pieces if piece.kind == "log" for batch in piece.batches):
            self._in_order &= not batch.opens_track and batch.summary["earliest_ns"] >= self._reached - JUMP_BACK
            if self._in_order:
                self._reached = max(self._reached, batch.summary["latest_ns"])
                self._unplaced.append(batch)
                self._begin(batch.packed)

    def _begin(self, rows: bytes) -> None:
        if self._helper is None:
            self._note(_fold(self._here, rows))
            return
        self._waiting.append(self._helper.submit(_fold_in_helper, rows))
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
            self._waiting.append(self._helper.submit(_fold_in_helper, None))
        while self._waiting:
            self._note(self._waiting.popleft().result())
        self._note(self._here.snapshot())

    def take_snapshots(self) -> Iterator[Snapshot]:
        """Hands out the snapshots whose events have all been stored."""
        while self._made and self._made[0].seq <= len(self.timeline):
            yield self._made.popleft()

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown(cancel_futures=True)

    def _note(self, snapshot: Snapshot | None) -> None:
        if snapshot is not None:
            self._made.append(snapshot)


def _fold(checking: SnapshottingChecker, rows: bytes) -> Snapshot | None:
    return checking.feed(unpack(from_bytes(rows), first_seq=checking.seq + 1))


def _begin_helping(histories: bool) -> None:
    global _in_helper
    _in_helper = SnapshottingChecker(Checker(), histories)
    serve_parent()


def _fold_in_helper(rows: bytes | None) -> Snapshot | None:
    return _in_helper.snapshot() if rows is None else _fold(_in_helper, rows)
