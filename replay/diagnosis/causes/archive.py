"""The events that the search for a cause reads again, wherever they are kept."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from ykreplay.eventstore.model import events as e


class Archive(Protocol):
    def __len__(self) -> int: ...

    def between(self, first: int, last: int) -> Iterator[e.Event]: ...

    def naming(self, names: Collection[str]) -> list[e.Event]:
        """The events that have one of these names of a pod, an application or a node."""

    def remarks_between(self, earlier: e.Event, later: e.Event) -> list[e.Notice]:
        """The lines between two events of one log that are no event themselves."""


class EventList:
    """An archive of events that are in memory, and numbered from 1."""

    def __init__(self, events: Sequence[e.Event]) -> None:
        self._events = events

    def __len__(self) -> int:
        return len(self._events)

    def between(self, first: int, last: int) -> Iterator[e.Event]:
        return iter(self._events[max(first, 1) - 1 : last])

    def naming(self, names: Collection[str]) -> list[e.Event]:
        return [event for event in self._events if has_name(event, names)]

    def remarks_between(self, earlier: e.Event, later: e.Event) -> list[e.Notice]:
        return []


def has_name(event: e.Event, names: Collection[str]) -> bool:
    """A node's events are those about the node itself, and not about the pods that come and go on it."""
    if event.pod in names or event.alias in names or event.peer in names:
        return True
    return event.pod is None and (event.application in names or event.node in names)
