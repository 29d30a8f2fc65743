"""Folding a log while it is being imported, on the guess that its order is the timeline's.

The only result is snapshots. Each is keyed by the events that led to it, so a wrong guess costs time and nothing else.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor

import msgspec

from ykreplay.eventstore.ingest.workers import serve_parent
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.pieces import Batch
from ykreplay.eventstore.store.rows import Rows, unpack
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.replay.derivation.snapshotting import Snapshot, SnapshottingChecker
from ykreplay.replay.diagnosis.checker import Checker

_MAX_WAITING = 12

_decode = msgspec.msgpack.Decoder(Rows).decode
_in_helper: SnapshottingChecker


class EarlyFold:
    def __init__(self, keep: Callable[[Timeline, Snapshot], None], apart: bool, histories: bool) -> None:
        """`apart` gives the fold a process of its own."""
        self._keep, self._timeline, self._reached = keep, Timeline(), 0
        self._here = SnapshottingChecker(Checker(), histories)
        self._helper = ProcessPoolExecutor(1, initializer=_begin_helping, initargs=(histories,)) if apart else None
        self._waiting: deque[Future[Snapshot | None]] = deque()
        self._in_order = True

    def add(self, batch: Batch, first_id: int) -> None:
        times = batch.rows.times
        self._in_order &= not batch.opens_track and times[0] >= self._reached - JUMP_BACK
        if not self._in_order:
            return
        self._reached = max(self._reached, times[-1])
        self._timeline.extend(first_id, len(times))
        if self._helper is None:
            self._store(_fold(self._here, batch.rows))
            return
        self._waiting.append(self._helper.submit(_fold_in_helper, msgspec.msgpack.encode(batch.rows)))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > _MAX_WAITING):
            self._store(self._waiting.popleft().result())

    def finish(self) -> None:
        if self._helper is not None:
            self._waiting.append(self._helper.submit(_fold_in_helper, None))
        for waiting in self._waiting:
            self._store(waiting.result())
        self._store(self._here.snapshot())

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown(cancel_futures=True)

    def _store(self, snapshot: Snapshot | None) -> None:
        if snapshot is not None:
            self._keep(self._timeline, snapshot)


def _fold(checking: SnapshottingChecker, rows: Rows) -> Snapshot | None:
    return checking.feed(unpack(rows, first_seq=checking.seq + 1))


def _begin_helping(histories: bool) -> None:
    global _in_helper
    _in_helper = SnapshottingChecker(Checker(), histories)
    serve_parent()


def _fold_in_helper(rows: bytes | None) -> Snapshot | None:
    return _in_helper.snapshot() if rows is None else _fold(_in_helper, _decode(rows))
