"""Folding a log while it is being imported, on the guess that its order is the timeline's.

The only result is snapshots. Each is keyed by the events that led to it, so a wrong guess costs time and nothing else.
"""

from collections import deque
from concurrent.futures import Future, ProcessPoolExecutor

import msgspec

from ykreplay.eventstore.ingest.workers import serve_parent
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.derived import DerivedStore
from ykreplay.eventstore.store.pieces import Batch
from ykreplay.eventstore.store.rows import Rows, unpack
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.derivation.derive import keep_snapshot
from ykreplay.replay.derivation.snapshotting import Snapshot, SnapshottingChecker
from ykreplay.replay.diagnosis.checker import Checker

_MAX_WAITING = 12

_decode = msgspec.msgpack.Decoder(Rows).decode
_in_helper: SnapshottingChecker


class EarlyFold:
    def __init__(self, apart: bool, histories: bool) -> None:
        """`apart` gives the fold a process of its own."""
        self._timeline, self._reached, self._in_order, self._all_stored = Timeline(), 0, True, True
        self._here = SnapshottingChecker(Checker(), histories)
        self._helper = ProcessPoolExecutor(1, initializer=_begin_helping, initargs=(histories,)) if apart else None
        self._waiting: deque[Future[Snapshot | None]] = deque()
        self._unplaced: deque[Batch] = deque()
        self._made: deque[Snapshot] = deque()

    def add(self, batch: Batch) -> None:
        """Before it is stored, so that the fold never waits for the database."""
        times = batch.rows.times
        self._in_order &= not batch.opens_track and times[0] >= self._reached - JUMP_BACK
        if not self._in_order:
            return
        self._reached = max(self._reached, times[-1])
        self._unplaced.append(batch)
        if self._helper is None:
            self._note(_fold(self._here, batch.rows))
            return
        self._waiting.append(self._helper.submit(_fold_in_helper, msgspec.msgpack.encode(batch.rows)))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MAX_WAITING):
            self._note(self._waiting.popleft().result())

    def place(self, batch: Batch, first_id: int | None) -> None:
        """With no id it was there already, and all that has been folded since is wrong."""
        if self._unplaced and self._unplaced[0] is batch:
            self._unplaced.popleft()
            if first_id is None:
                self._in_order = self._all_stored = False
            elif self._all_stored:
                self._timeline.extend(first_id, len(batch.rows.times))

    def finish(self) -> None:
        if self._helper is not None:
            self._waiting.append(self._helper.submit(_fold_in_helper, None))
        while self._waiting:
            self._note(self._waiting.popleft().result())
        self._note(self._here.snapshot())

    def keep_snapshots(self, store: DerivedStore) -> None:
        """Those whose events have all been placed."""
        while self._made and self._made[0].seq <= len(self._timeline):
            keep_snapshot(store, self._timeline, self._made.popleft())

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown(cancel_futures=True)

    def _note(self, snapshot: Snapshot | None) -> None:
        if snapshot is not None:
            self._made.append(snapshot)


def _fold(checking: SnapshottingChecker, rows: Rows) -> Snapshot | None:
    return checking.feed(unpack(rows, first_seq=checking.seq + 1))


def _begin_helping(histories: bool) -> None:
    global _in_helper
    _in_helper = SnapshottingChecker(Checker(), histories)
    serve_parent()


def _fold_in_helper(rows: bytes | None) -> Snapshot | None:
    return _in_helper.snapshot() if rows is None else _fold(_in_helper, _decode(rows))
