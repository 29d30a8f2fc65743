"""Processes that turn chunks into pieces. Both go through shared memory: a pipe costs as much as parsing."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle
from typing import Any

import msgspec

from ykreplay.eventstore.ingest.reading import CHUNK_BYTES, Job
from ykreplay.eventstore.store.pieces import Piece

_SLOT_BYTES = CHUNK_BYTES + CHUNK_BYTES // 4
_NICENESS = 10  # folding is the longest job and cannot be shared out, so with few cores it should never wait for one

_decode = msgspec.msgpack.Decoder(Piece).decode
_shared = memoryview(b"")  # in a worker, the parent's slots


class Workers:
    """At most `in_flight` jobs may be unclaimed at once, and they are claimed in order."""

    def __init__(self, count: int, in_flight: int) -> None:
        memory = multiprocessing.RawArray("B", in_flight * _SLOT_BYTES)
        self._memory, self._slots = memoryview(memory).cast("B"), cycle(range(0, len(memory), _SLOT_BYTES))
        self._pool = ProcessPoolExecutor(count, initializer=_attach, initargs=(memory,))

    def submit(self, job: Job) -> Callable[[], Piece]:
        if len(job.data) > _SLOT_BYTES:
            return job
        start = next(self._slots)
        self._memory[start : start + len(job.data)] = job.data
        future = self._pool.submit(_work, replace(job, data=b""), start, len(job.data))
        return lambda: self._claim(start, future.result())

    def _claim(self, start: int, result: int | bytes) -> Piece:
        return _decode(result if isinstance(result, bytes) else self._memory[start : start + result])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _work(job: Job, start: int, length: int) -> int | bytes:
    """Reads one chunk. If the piece fits in the chunk's slot it is put there, and only its length is returned."""
    piece = msgspec.msgpack.encode(replace(job, data=bytes(_shared[start : start + length]))())
    if len(piece) > _SLOT_BYTES:
        return piece
    _shared[start : start + len(piece)] = piece
    return len(piece)


def _attach(memory: Any) -> None:
    global _shared
    _shared = memoryview(memory).cast("B")
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    serve_parent()


def serve_parent() -> None:
    """Makes this process ignore Ctrl-C, which its parent handles, and end when its parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
