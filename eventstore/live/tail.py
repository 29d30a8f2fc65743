"""A log that is still being written: a file across its rotations, or standard input."""

import os
import re
import threading
from pathlib import Path
from queue import Empty, Queue
from typing import IO

from blake3 import blake3
from msgspec import Struct

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits

_READ_BYTES = 2 * limits.MEGABYTE
_HEAD_BYTES = 200
_RECORD = re.compile(rb"\d\d:\d\d:\d\d\.\d{3}\S*\s+(?:DEBUG|INFO|WARN|ERROR)")


class Bookmark(Struct):
    """A file is known by its first bytes, since inodes are reused."""

    head: str = ""
    offset: int = 0


def _fingerprint(stream: IO[bytes], length: int) -> str:
    return blake3(os.pread(stream.fileno(), min(length, _HEAD_BYTES), 0)).hexdigest()[:16]


class Tail:
    """`read` gives whole lines. `fresh` says that they begin a file."""

    def __init__(self, path: str, bookmark: Bookmark) -> None:
        self.name = "stdin" if path == "-" else Path(path).name
        self.bookmark, self.behind = bookmark, False
        self._path, self._held = Path(path), b""
        self._file: IO[bytes] | None = None
        self._piped: Queue[bytes] | None = None
        if path == "-":
            self.bookmark, self._piped = Bookmark(), Queue(maxsize=256)
            threading.Thread(target=self._listen, args=(self._piped,), daemon=True).start()

    @staticmethod
    def _listen(piped: "Queue[bytes]") -> None:
        while data := os.read(0, 65536):
            piped.put(data)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def read(self) -> tuple[bytes, bool]:
        data = self._from_pipe(self._piped) if self._piped else self._from_file()
        self.behind = len(data) >= _READ_BYTES
        self._held += data
        end = self._held.rfind(b"\n") + 1
        if len(self._held) - end > limits.LINE_BYTES:
            raise LimitExceeded(f"{self.name} has a line of more than {limits.LINE_BYTES // limits.MEGABYTE} MB")
        # While lines still arrive, a trace at the end may be only half written.
        while data and end and not _RECORD.search(self._held, start := self._held.rfind(b"\n", 0, end - 1) + 1, end):
            end = start
        if not end and len(self._held) > _READ_BYTES:
            end = self._held.rfind(b"\n") + 1
        lines, self._held, fresh = self._held[:end], self._held[end:], not self.bookmark.offset
        self.bookmark.offset += end
        if self._file:
            self.bookmark.head = _fingerprint(self._file, self.bookmark.offset)
        return lines, fresh

    @staticmethod
    def _from_pipe(piped: "Queue[bytes]") -> bytes:
        data = b""
        while len(data) < _READ_BYTES:
            try:
                data += piped.get_nowait()
            except Empty:
                break
        return data

    def _from_file(self) -> bytes:
        if self._file is None and not self._open():
            return b""
        assert self._file
        if not self._is_bookmarked(self._file):  # truncated in place
            self.bookmark, self._held = Bookmark(), b""
            self._file.seek(0)
        if (data := self._file.read(_READ_BYTES)) or b"\n" in self._held:
            return data
        if self._path.exists() and not os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
            if self._held:
                return b"\n"
            self._file.close()
            self._file, self.bookmark = None, Bookmark()
            return self._from_file()
        return b""

    def _is_bookmarked(self, stream: IO[bytes]) -> bool:
        offset = self.bookmark.offset
        return not offset or (
            os.fstat(stream.fileno()).st_size >= offset and _fingerprint(stream, offset) == self.bookmark.head
        )

    def _open(self) -> bool:
        """After our own restart, the file that we were reading may have been rotated to a name beside it."""
        beside = sorted(self._path.parent.glob(f"{self._path.stem}*")) if self.bookmark.offset else []
        for candidate in (path for path in (self._path, *beside) if path.is_file()):
            stream = candidate.open("rb", buffering=0)
            if self._is_bookmarked(stream):
                stream.seek(self.bookmark.offset)
                self._file = stream
                return True
            stream.close()
        if self.bookmark.offset:
            self.bookmark = Bookmark()
            return self._open()
        return False
