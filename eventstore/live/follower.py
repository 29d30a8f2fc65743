"""Each event record exactly once, in order.

Batches give records their ids, so they decide what is new. The stream has no ids, but is matched to
the batches by whole records; it then delivers what a batch never could: the last moments before a crash.
"""

import threading
from collections import deque
from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec import Struct

from ykreplay.eventstore.errors import ReplayError
from ykreplay.eventstore.ingest.records import LOST_RECORDS
from ykreplay.eventstore.live.background import BackgroundCall
from ykreplay.eventstore.live.client import Client, Page

_REMEMBERED = 20_000
_MAX_STREAMED = 200_000
_MAX_RECORD_BYTES = 10_000  # a longer one comes with the batches
_PAGES_PER_ROUND = 20
_MAX_RECONNECT_SECONDS = 30

_encode = msgspec.json.Encoder().encode


class ResumePoint(Struct):
    """Saved with each piece, so that a recorder resumes exactly."""

    instance: str = ""
    next_id: int = 0


class Follower:
    def __init__(self, client: Client, progress: ResumePoint, stop: threading.Event) -> None:
        self.progress, self.available, self.behind = progress, True, False
        self.restarts = self.lost = 0
        self._client, self._stop = client, stop
        self._heard: deque[bytes | None] = deque()  # from the stream's thread; None ends a connection
        self._streamed: deque[bytes] = deque()
        self._stream_id: int | None = None  # of the first record in `_streamed`
        self._ids: dict[bytes, int] = {}
        self._remarks: list[bytes] = []  # lines that go before the next record
        self._call = BackgroundCall[tuple[int, Page | None]]()
        self._aim = self._lead = self._highest = 0
        self._first_contact = False  # what the ring dropped before it is no loss

    def start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        delay = 0.2
        while not self._stop.is_set():
            try:
                for record in self._client.stream():
                    line = _encode(record)
                    if len(self._heard) > _MAX_STREAMED or len(line) > _MAX_RECORD_BYTES:
                        break
                    self._heard.append(line)
                    delay = 0.2
            except (ReplayError, RuntimeError):  # the batches report the trouble; RuntimeError is a closed client
                pass
            self._heard.append(None)
            self._stop.wait(delay)
            delay = min(2 * delay, _MAX_RECONNECT_SECONDS)

    def from_stream(self) -> list[bytes]:
        """The lines to store, of what the stream has brought."""
        lines = []
        for _ in range(len(self._heard)):
            if (heard := self._heard.popleft()) is not None:
                self._streamed.append(heard)
                continue
            lines += self._drain()
            self._streamed, self._stream_id = deque(), None
        return lines + self._drain()

    def _drain(self) -> list[bytes]:
        if self._stream_id is None:
            matches = (self._ids[line] - index for index, line in enumerate(self._streamed) if line in self._ids)
            self._stream_id = next(matches, None)
        if self._stream_id is None or self._stream_id > self.progress.next_id:
            while self._stream_id is None and len(self._streamed) > _MAX_STREAMED:
                self._streamed.popleft()
            return []
        fresh = list(self._streamed)[self.progress.next_id - self._stream_id :]
        self._stream_id += len(self._streamed)
        self._streamed.clear()
        return self._accept(fresh)

    def _accept(self, records: list[bytes]) -> list[bytes]:
        if not records:
            return []
        if len(self._ids) > 2 * _REMEMBERED:
            self._ids = dict(list(self._ids.items())[-_REMEMBERED:])
        self._ids.update(zip(records, range(self.progress.next_id, self.progress.next_id + len(records)), strict=True))
        self.progress.next_id += len(records)
        lines, self._remarks = self._remarks + records, []
        return lines

    @property
    def busy(self) -> bool:
        return self._call.busy

    @property
    def unread(self) -> int:
        return max(self._highest + 1 - self.progress.next_id, 0) if self.behind else 0

    def from_batches(self) -> Iterator[list[bytes]]:
        """Yields the lines to store, page by page, and moves `progress` with them. Raises Unavailable and NotYet."""
        self.behind, progress = True, self.progress
        for _ in range(_PAGES_PER_ROUND):
            asked, page = self._call.result(partial(self._ask, max(progress.next_id, self._aim)))
            self.available = page is not None
            if page is None:
                break
            self._highest = page.highest
            if page.instance != progress.instance or asked < page.lowest or asked > progress.next_id:
                yield self.from_stream()
            if page.instance != progress.instance:
                self._begin_run(page)
                if asked:
                    continue
            if asked < page.lowest:
                self._aim_ahead(asked, page)
                continue
            if page.records:
                self._skip_to(asked)
                yield self._accept(list(map(_encode, page.records[progress.next_id - asked :])))
            self._aim, self._lead, self._first_contact = 0, 0, False
            if not page.records or progress.next_id > page.highest:
                break
        else:
            return
        self.behind = False

    def _ask(self, start: int) -> tuple[int, Page | None]:
        return start, self._client.page(start)

    def _begin_run(self, page: Page) -> None:
        progress = self.progress
        self.restarts += bool(progress.instance)
        self._remarks = [_encode({"InstanceUUID": name}) for name in (progress.instance, page.instance) if name]
        self._ids, self._stream_id, self._aim, self._lead = {}, None, 0, 0
        self._first_contact, progress.instance, progress.next_id = not progress.instance, page.instance, 0

    def _aim_ahead(self, asked: int, page: Page) -> None:
        """Asks further ahead after each miss, as a full ring drops its oldest record before it can be read."""
        if self.progress.next_id < page.lowest:  # unless the stream has brought them
            self._lead = 2 * max(self._lead, page.lowest - asked) if self._aim else 0
            self._aim = min(page.lowest + self._lead, page.highest)

    def _skip_to(self, start: int) -> None:
        lost = start - self.progress.next_id
        if lost > 0:
            self.progress.next_id = start
            if not self._first_contact:
                self._remarks.append(_encode({LOST_RECORDS: lost}))
                self.lost += lost
