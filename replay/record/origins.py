"""The file and line of the watcher's events, for as long as anything can still cite them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.live.journal import Stored
from ykreplay.fsm.state import Mark

_RECENT = 50_000


class Origins:
    def __init__(self, seq: int = 0, stored: Callable[[int, int], str] = lambda *_: "", incident: str = "") -> None:
        """`stored` knows the events up to `seq`, which were in `incident` when the recorder began."""
        self.seq = self._stored_until = seq
        self._stored, self._stored_in, self._incident = stored, incident, incident
        self._known: dict[int, tuple[tuple[str, str], int]] = {}
        self._limit = _RECENT

    def number(self, part: Stored) -> None:
        self._incident, file = part.incident, (part.incident, part.source)
        for event in part.events:
            self.seq += 1
            event.seq, self._known[self.seq] = self.seq, (file, event.line)

    def source_of(self, seq: int, line: int) -> str:
        """The event's `file:line`. One from an earlier day has that incident's name before it."""
        if seq <= self._stored_until and seq not in self._known:
            with suppress(StoreError):  # the incident has been removed since
                name, _, number = self._stored(seq, 0).rpartition(":")
                self._known[seq] = ((self._stored_in, name), int(number))
        if seq not in self._known:
            return ""
        (incident, name), own_line = self._known[seq]
        source = f"{name}:{line or own_line}"
        return source if incident == self._incident else f"{incident}/{source}"

    def keep_only_cited(self, *roots: Struct) -> None:
        if len(self._known) > self._limit:
            cited = {*_marks(list(roots)), *range(self.seq - _RECENT // 10, self.seq + 1)}
            self._known = {seq: origin for seq, origin in self._known.items() if seq in cited}
            self._limit = _RECENT + 2 * len(self._known)


def _marks(waiting: list[Any]) -> Iterator[int]:
    while waiting:
        value = waiting.pop()
        if type(value) is Mark:
            yield value.seq
        elif isinstance(value, Struct):
            waiting += filter(None, astuple(value))
        elif isinstance(value, dict | list | tuple):
            waiting += filter(None, value.values() if isinstance(value, dict) else value)
