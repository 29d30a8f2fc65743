"""Backing off from something that fails, and saying so once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ykreplay.eventstore.live.endpoint import Unavailable


class Retry:
    def __init__(self, name: str, shortest: float, longest: float, notify: Callable[[str], None]) -> None:
        self._name, self._shortest, self._longest, self._notify = name, shortest, longest, notify
        self.pause = self._due = 0.0

    @property
    def up(self) -> bool:
        return not self.pause

    def is_due(self, now: float) -> bool:
        return now >= self._due

    @contextmanager
    def attempt(self, now: float, *also: type[Exception]) -> Iterator[None]:
        """Runs one try. Unavailable, or an error in `also`, is swallowed and puts off the next."""
        passing: tuple[type[Exception], ...] = (Unavailable, *also)
        try:
            yield
        except passing as error:
            if self.up:
                self._notify(f"{error}; trying again")
            self.pause = min(2 * self.pause or self._shortest, self._longest)
            self._due = now + self.pause

    def succeeded(self) -> None:
        if not self.up:
            self._notify(f"{self._name} answers again")
        self.pause = self._due = 0
