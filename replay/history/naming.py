"""Pod names for UIDs and allocation ids, which is what most lines of the log lack."""

from collections.abc import Iterable
from functools import cached_property

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents

_MAX_NAMES = 200_000
_MAX_DUMPS = 5
_LINKING: tuple[type[e.Event], ...] = (
    e.TaskMoved,
    e.PodEnded,
    e.Allocated,
    e.ReplacementStarted,
    e.PodAdded,
    e.KubernetesEvent,
)


class Naming:
    def __init__(self, ordered: OrderedEvents) -> None:
        self._ordered = ordered
        self._names: dict[str, str | None] = {}
        self._uids: dict[str, str] = {}  # by allocation id
        self._learnt: set[int] = set()
        self._has_links = not ordered.kinds().isdisjoint(kind.__name__ for kind in _LINKING)

    def name(self, key: str) -> str | None:
        """`namespace/name`, if any evidence gives it."""
        if key not in self._names and key not in self._uids:
            self._look_up(key)
        key = self._uids.get(key, key)
        if key not in self._names:
            self._look_up(key)
        if key not in self._names:
            self._names[key] = self._in_dumps.get(key)
        return self._names[key]

    def label(self, key: str) -> str:
        """The name beside the short UID."""
        name, short = self.name(key), self.short_uid(key)
        return f"{name} ({short})" if name else short

    def short(self, key: str) -> str:
        return (self.name(key) or self.short_uid(key)).rpartition("/")[2]

    def short_uid(self, key: str) -> str:
        uid = self._uids.get(key, key)
        return uid[:8] if len(uid) == 36 and uid.count("-") == 4 else uid

    def _look_up(self, key: str) -> None:
        if len(self._names) > _MAX_NAMES:
            self._names, self._uids, self._learnt = {}, {}, set()
        unread = self._ordered.log.batches_naming([key]) - self._learnt if self._has_links else set()
        if not unread:
            return
        for batch in self._ordered.batches_among(unread):
            if key not in self._names and any(map(batch.has, _LINKING)):
                self._learnt.add(batch.id)
                self._learn(self._ordered.log.read(batch))

    def _learn(self, events: Iterable[e.Event]) -> None:
        for event in events:
            if event.alias and event.pod and isinstance(event, _LINKING):
                if "/" in event.alias:
                    self._names[event.pod] = event.alias
                elif event.alias != event.pod:
                    self._uids[event.alias] = event.pod

    @cached_property
    def _in_dumps(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for batch in self._ordered.batches_with(e.DumpTaken)[-_MAX_DUMPS:]:
            for dump in self._ordered.log.read(batch):
                if isinstance(dump, e.DumpTaken):
                    names |= {
                        c.uid: c.name for found in dump.applications or [] for c in (*found.asks, *found.allocations)
                    }
                    names |= {pod.uid: pod.name for pod in dump.cached_pods or []}
        return names
