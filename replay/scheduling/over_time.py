"""The obstacles that totals alone prove, for whole stretches of time at once. survey.py has all, for one moment."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.resources import Resource, without_zeros
from ykreplay.fsm.state import lineage
from ykreplay.replay.scheduling import limits

Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

KINDS = ("queue", "applications", "user-limit", "nodes", "reservation")  # in the order in which a Survey looks


class Series(NamedTuple):
    """A value that is zero at first, and holds from each of these times to the next."""

    times: Times
    values: NDArray[np.float64]

    def at(self, times: Times) -> NDArray[np.float64]:
        return np.append(0.0, self.values)[np.searchsorted(self.times, times, "right")]


class Ask(NamedTuple):
    queue: str
    user: str | None
    size: Resource
    accepted: bool  # its application has not begun, and so can be held back


class Books(Protocol):
    def used(self, queue: str, user: str | None, resource: str) -> Series: ...

    def running(self, queue: str, user: str | None) -> Series: ...

    def nodes_with_room(self, size: Resource, unreserved: bool) -> Series: ...

    def settings(self, times: Times) -> Iterator[tuple[slice, dict[str, QueueSettings]]]:
        """Cuts these ordered times where the settings change."""


def obstacles(books: Books, ask: Ask, times: Times) -> Times:
    """For each time an index into KINDS, or -1. A group's limit is left out, as histories do not have groups."""
    found = np.full(len(times), -1)
    for part, settings in books.settings(times):
        for kind, blocked in _limits(books, ask, times[part], settings):
            found[part][blocked & (found[part] < 0)] = KINDS.index(kind)
    for kind in ("nodes", "reservation"):
        if (found < 0).any():
            roomy = books.nodes_with_room(ask.size, unreserved=kind == "reservation")
            found[(found < 0) & (roomy.at(times) == 0)] = KINDS.index(kind)
    return found


def _limits(books: Books, ask: Ask, times: Times, settings: dict[str, QueueSettings]) -> Iterator[tuple[str, Mask]]:
    def exceeds(kind: str, path: str, user: str | None, limit: Resource) -> Iterator[tuple[str, Mask]]:
        for name in limit.keys() & without_zeros(ask.size).keys():
            yield kind, books.used(path, user, name).at(times) + ask.size[name] > limit[name]

    for path in (path for path in lineage(ask.queue) if path in settings):
        yield from exceeds("queue", path, None, settings[path].maximum if path != "root" else {})
        if ask.accepted and (most := settings[path].max_applications):
            yield "applications", books.running(path, None).at(times) >= most
    for path, _, user, limit in limits.allowances(settings.get, ask.queue, ask.user, None):
        yield from exceeds("user-limit", path, user, without_zeros(limit.resource) and limit.resource)
        if ask.accepted and limit.applications:
            yield "user-limit", books.running(path, user).at(times) >= limit.applications
