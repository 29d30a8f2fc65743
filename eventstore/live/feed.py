"""What the recorder needs of a log that is still being written, wherever it comes from."""

import os
import re
import threading
from queue import Empty, Queue
from typing import Any

from ykreplay.eventstore.ingest import limits

READ_BYTES = 2 * limits.MEGABYTE
RECORD = re.compile(rb"\d\d:\d\d:\d\d\.\d{3}\S*\s+(?:DEBUG|INFO|WARN|ERROR)")


class Feed:
    repeats = False  # it may begin with lines that an earlier recorder has stored

    def __init__(self, name: str, bookmark: Any) -> None:
        self.name, self.bookmark = name, bookmark  # saved with the lines, to go on from
        self.behind = self.ended = False
        self.up = True
        self.notices: list[str] = []

    def read(self) -> tuple[bytes, bool]:
        """Whole lines, and whether they begin a file or follow a gap."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class Lines:
    """Cuts bytes into whole lines."""

    def __init__(self, notices: list[str]) -> None:
        self.held, self._notices = b"", notices
        self.taken = 0  # the bytes that the last cut accounts for
        self._skipped = 0

    def cut(self, data: bytes, last: bool = False) -> bytes:
        if self._skipped and b"\n" not in data and not last:
            self._skipped, self.taken = self._skipped + len(data), 0
            return b""
        rest = max(data.find(b"\n"), 0) if self._skipped else 0
        held, skipped, self._skipped = self.held + data[rest:], self._skipped + rest, 0
        end = len(held) if last else held.rfind(b"\n") + 1
        if not end and len(held) > limits.LINE_BYTES:
            self._notices.append(f"left out a log line of more than {limits.LINE_BYTES // limits.MEGABYTE} MB")
            held, self._skipped = b"", len(held)
        # While lines still arrive, a trace at the end may be only half written.
        while data and end and not last and not skipped:
            if RECORD.search(held, start := held.rfind(b"\n", 0, end - 1) + 1, end):
                break
            end = start
        if not end and len(held) > READ_BYTES:
            end = held.rfind(b"\n") + 1
        lines, self.held, self.taken = held[:end], held[end:], end + skipped
        return lines + b"\n" if lines and not lines.endswith(b"\n") else lines


class Pipe(Feed):
    repeats = True

    def __init__(self, descriptor: int = 0) -> None:
        super().__init__("stdin", {})
        self._lines, self._fresh = Lines(self.notices), True
        self._piped: Queue[bytes] = Queue(maxsize=256)
        threading.Thread(target=self._listen, args=(descriptor,), daemon=True).start()

    def _listen(self, descriptor: int) -> None:
        try:
            while data := os.read(descriptor, 65536):
                self._piped.put(data)
        finally:
            self._piped.put(b"")

    def read(self) -> tuple[bytes, bool]:
        data = b""
        while len(data) < READ_BYTES and not self.ended:
            try:
                data += (part := self._piped.get_nowait())
            except Empty:
                break
            if not part:
                self.ended, self.up = True, False
                self.notices.append("the log on standard input has ended; going on with event records and dumps")
        self.behind, lines, fresh = len(data) >= READ_BYTES, self._lines.cut(data, self.ended), self._fresh
        self._fresh &= not lines
        return lines, fresh
