"""Virtual time: what is due, in order. Things that are due together keep the order in which they were set."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any


class Clock:
    def __init__(self, now: int) -> None:
        self.now = now
        self._due: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._serial = count()

    def at(self, time: int, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._due, (max(time, self.now), next(self._serial), action, arguments))

    def after(self, delay: int, action: Callable[..., None], *arguments: Any) -> None:
        self.at(self.now + delay, action, *arguments)

    @property
    def next(self) -> int | None:
        return self._due[0][0] if self._due else None

    def advance(self) -> None:
        """Does all that is due at the next moment."""
        due = self._due
        self.now = now = due[0][0]
        while due and due[0][0] == now:
            _, _, action, arguments = heappop(due)
            action(*arguments)
