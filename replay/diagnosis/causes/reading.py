"""Which events are read again for a finding. A short incident is read whole, and of a long one only what is needed."""

from collections.abc import Collection
from functools import cache

from ykreplay.eventstore.model.events import Event
from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.following import follow
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.causes.traits import TraitFinder
from ykreplay.replay.diagnosis.drift import Drift

SHORT = 20_000  # events
SAMPLE = 8_000  # events around a finding in a long incident, which hold the lives of some 500 pods
LONGEST_STRETCH = 2_000_000  # events in which a total may have gone wrong; their lives take some 400 MB

_SAMPLED_SHARE = 0.05  # of a long incident, for all its findings together
_COMPANIONS = 10  # lists and the like, which follow a dump
_LEAD_IN = 1000  # events before a chain's first link, in which its subject has most likely begun


class Reading:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._samples_left = max(2, int(len(archive) * _SAMPLED_SHARE) // SAMPLE)
        self._stretch = cache(self._read_stretch)

    def for_drift(self, drift: Drift) -> TraitFinder:
        """Every life that the total has counted since it was right."""
        if len(self._archive) <= SHORT:
            return self._stretch(1, SHORT)
        last = drift.seen_at.seq + _COMPANIONS
        return self._stretch(max(drift.right_at.seq, last - LONGEST_STRETCH), last)

    def around(self, seq: int, cited: list[int], names: Collection[str]) -> TraitFinder | None:
        """The lives with these names and events, and a sample of others. None once enough has been read."""
        if len(self._archive) <= SHORT:
            return self._stretch(1, SHORT)
        if not self._samples_left:
            return None
        self._samples_left -= 1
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

    def _read_scattered(self, around: int, cited: list[int], names: Collection[str]) -> Lives:
        archive = self._archive
        events: dict[int, Event] = {event.seq: event for event in archive.naming(names)}
        stretches = [(around - SAMPLE // 2, around + SAMPLE // 2), (max(cited), max(cited) + _COMPANIONS)]
        for first, last in stretches:
            events.update((event.seq, event) for event in archive.between(first, last))
        return follow(events[seq] for seq in sorted(events))
