"""Which events are read again for a finding. A short incident is read whole, and of a long one only what is needed."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain

from ykreplay.eventstore.model.events import ApplicationPlaced, DumpTaken, Event
from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.following import follow
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.causes.traits import TraitFinder
from ykreplay.replay.diagnosis.drift import Drift

SHORT = 20_000  # events
SAMPLE = 8_000  # events around a finding in a long incident, which hold the lives of some 500 pods
LONGEST_STRETCH = 2_000_000  # events in which a total may have gone wrong; their lives take some 400 MB

_SAMPLED_SHARE = 0.05  # of a long incident, for all its findings together
_FEWEST_SAMPLES = 4
_COMPANIONS = 10  # lists and the like, which follow a dump
_LEAD_IN = 1000  # events before a chain's first link, in which its subject has most likely begun


class Reading:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._samples = 0
        self._stretch, self._places = cache(self._read_stretch), cache(self._read_places)

    def for_drift(self, drift: Drift, every: Collection[Drift]) -> TraitFinder:
        """Every life that the total has counted since it was right, and those of the dump's other wrong totals."""
        if len(self._archive) <= SHORT:
            return self._stretch(1, SHORT)
        last = drift.seen_at.seq + _COMPANIONS
        first = max(drift.right_at.seq, last - LONGEST_STRETCH)
        if last - first <= SHORT or drift.of == "node":
            return self._stretch(first, last)
        alike = (other for other in every if (other.of, other.seen_at) == (drift.of, drift.seen_at))
        return self._places(first, last, frozenset(other.place for other in (drift, *alike)))

    def can_afford(self, is_known_issue: bool) -> bool:
        """Whether to take one more sample. The first few are worth it for any fault that no table explains."""
        if len(self._archive) <= SHORT or (self._samples < _FEWEST_SAMPLES and not is_known_issue):
            return True
        return (self._samples + 1) * SAMPLE <= len(self._archive) * _SAMPLED_SHARE

    def around(self, seq: int, cited: list[int], names: Collection[str]) -> TraitFinder:
        """The lives with these names and events, and a sample of others."""
        if len(self._archive) <= SHORT:
            return self._stretch(1, SHORT)
        self._samples += 1
        told = [seq, *cited]
        first, last = max(min(told) - _LEAD_IN, 1), max(told) + _COMPANIONS
        if last - first <= SAMPLE:
            first = max(first - (SAMPLE - (last - first)) // 2, 1)
            return self._stretch(first, first + SAMPLE)
        return TraitFinder(self._read_scattered(seq, told, names))

    def _read_stretch(self, first: int, last: int) -> TraitFinder:
        # Reading the lines that are no event doubles the time, which only a short stretch can afford.
        with_remarks = self._archive if last - first <= SHORT else None
        return TraitFinder(follow(self._archive.between(first, last), with_remarks))

    def _read_places(self, first: int, last: int, places: frozenset[str]) -> TraitFinder:
        """The last events are all read, to see what the same traits do elsewhere."""
        narrowed = _in_places(self._archive.between(first, last - SAMPLE), places)
        return TraitFinder(follow(chain(narrowed, self._archive.between(last - SAMPLE + 1, last))))

    def _read_scattered(self, around: int, cited: list[int], names: Collection[str]) -> Lives:
        archive = self._archive
        events: dict[int, Event] = {event.seq: event for event in archive.naming(names)}
        stretches = [(around - SAMPLE // 2, around + SAMPLE // 2), (max(cited), max(cited) + _COMPANIONS)]
        for first, last in stretches:
            events.update((event.seq, event) for event in archive.between(first, last))
        return follow(events[seq] for seq in sorted(events))


def _in_places(events: Iterable[Event], places: frozenset[str]) -> Iterator[Event]:
    """Those about these queues or applications, and those about no application at all."""
    applications, pods = set(places), set[str | None]()
    for event in events:
        if isinstance(event, DumpTaken):
            inside = [found for found in event.applications or [] if _is_in(found.queue, places) or found.id in places]
            applications.update(found.id for found in inside)
            pods.update(name for found in inside for one in found.allocations for name in (one.uid, one.allocation_id))
        elif type(event) is ApplicationPlaced and _is_in(event.queue, places):
            applications.add(event.application or "")
        if event.application in applications:
            pods.update((event.pod, event.alias))
            yield event
        elif event.application is None and (event.pod is None or event.pod in pods):
            yield event


def _is_in(queue: str | None, places: frozenset[str]) -> bool:
    return queue is not None and not places.isdisjoint(lineage(queue))
