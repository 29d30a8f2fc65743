"""Decides which scenario to try next for a bug, and which is the best so far.

Both follow from the results of its tries alone. The shrinker is run again each time with those for its answers, until
it asks about a scenario that was never played. So a hunt can stop at any moment, and go on.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.hunt.bugs import Bug
from ykreplay.replay.scenario.sandbox.shrinking import shrink

TRIES, ENOUGH = 5, 3  # a scenario is dependable if it reproduces in this many of those
FEW_STEPS = 15  # a scenario that is longer is shrunk before its tries are counted

_MOST_TRIES = 100  # of one bug; after these it is shrunk no further
_MOST_AT_ONCE = 3  # while shrinking, each on the guess that those before it fail
_MOST_URGENT_SLICES = 4  # a bug that has not come again by then is a race, and must not hold up the others
_SPARE_SECONDS = 15


class TryPurpose(IntEnum):
    """The most urgent first."""

    SLICE = 0
    COUNT = 1
    COMPARE = 2
    SHRINK = 3


class WantedTry(NamedTuple):
    purpose: TryPurpose
    scenario: Scenario
    scheduler: str


class _Untried(Exception):
    pass


def digest_of(scenario: Scenario) -> str:
    """It is the same however long the finding is awaited."""
    return hashlib.sha256(msgspec.json.encode(replace(scenario, expects=None))).hexdigest()[:16]


_parsed = lru_cache(maxsize=256)(parse_scenario)


class Refinement:
    def __init__(self, bug: Bug, under_way: list[WantedTry]) -> None:
        self._bug = bug
        self._under_way = [(one.scheduler, digest_of(one.scenario)) for one in under_way]
        self._starts = [_parsed(text) for text in bug.starts]
        self._chain: list[Scenario] = []  # those that have reproduced, each smaller than the one before
        self._untried: Scenario | None = None
        self._start = min(filter(self._may_be_dependable, self._starts), key=self._doubts, default=None)
        if self._start and self._hits(self._start):
            self._follow_shrinker(self._start)

    def _follow_shrinker(self, start: Scenario) -> None:
        # A scenario that is short enough already is not traded for a shorter one that comes less often.
        most_misses = self._misses(start) if len(start.steps) <= FEW_STEPS else TRIES - ENOUGH

        def reproduces(candidate: Scenario) -> bool:
            if not self._tries(candidate) and not self._playing(candidate):
                self._untried = candidate
                raise _Untried
            if self._hits(candidate) and self._misses(candidate) <= most_misses:
                self._chain.append(candidate)
                return True
            return False

        self._chain = [start]
        with suppress(_Untried):
            shrink(start, reproduces)

    @property
    def needs_another_start(self) -> bool:
        return not self._chain or len(self._chain[-1].steps) > FEW_STEPS

    @property
    def is_finished(self) -> bool:
        """Whether the best scenario is dependable, and the shrinker can drop nothing from it."""
        return bool(self._chain) and self._untried is None and self._tries(self._chain[-1]) >= TRIES

    def best(self) -> Scenario:
        """The smallest that is dependable or, with none, the one that came most often."""
        counted = [one for one in self._chain if self._tries(one) >= TRIES]
        if counted:
            return counted[-1]
        if self._chain:
            return self._chain[-1]
        # The longest start is the whole run in which it was seen.
        return max(self._starts, key=lambda start: (self._hits(start), len(start.steps)))

    def wanted(self, schedulers: list[str], is_late: bool) -> WantedTry | None:
        """`is_late` stops the shrinking, so that there is time to count the tries of what it has come to."""
        for purpose, scenario, scheduler in self._wishes(schedulers, is_late):
            return WantedTry(purpose, scenario, scheduler)
        return None

    def _wishes(self, schedulers: list[str], is_late: bool) -> Iterator[tuple[TryPurpose, Scenario, str]]:
        own = self._bug.scheduler
        tries = sum(map(len, self._bug.tries.get(own, {}).values()))
        if not self._chain:
            if self._start and not self._playing(self._start):
                yield (TryPurpose.SLICE if tries < _MOST_URGENT_SLICES else TryPurpose.SHRINK), self._start, own
            return
        smallest = self._chain[-1]
        may_shrink = not is_late and tries < _MOST_TRIES
        is_shrinking = may_shrink and (self._untried is not None or self._is_playing_other_than(self._chain))
        # While it shrinks, the first that is short enough is counted, so that there is always one to hand over.
        short = [one for one in self._chain if len(one.steps) <= FEW_STEPS]
        counted = [one for one in short or [smallest] if self._tries(one) >= TRIES]
        if counted:
            yield from self._comparisons(counted[-1], [name for name in schedulers if name != own])
        purpose = TryPurpose.SHRINK if counted else TryPurpose.COUNT
        for scenario in short[:1] if is_shrinking else [smallest]:
            if self._tries(scenario) + self._playing(scenario) < TRIES:
                yield purpose, scenario, own
        if is_shrinking and self._untried and len(self._under_way) < _MOST_AT_ONCE:
            yield (TryPurpose.SHRINK if short else TryPurpose.COUNT), self._hurried(self._untried), own

    def _comparisons(self, scenario: Scenario, others: list[str]) -> Iterator[tuple[TryPurpose, Scenario, str]]:
        for other in others:
            results = [result for some in self._bug.tries.get(other, {}).values() for result in some]
            is_playing = any(scheduler == other for scheduler, _ in self._under_way)
            if not (is_playing or self._bug.seen.get(other) or "reproduced" in results or len(results) >= ENOUGH):
                yield TryPurpose.COMPARE, scenario, other

    def _hurried(self, scenario: Scenario) -> Scenario:
        """Most of the shrinker's tries fail, so only they wait little longer than the finding has taken."""
        if self._bug.comes_within is None or scenario.expects is None:
            return scenario
        within = round(self._bug.comes_within + _SPARE_SECONDS) * SECOND
        return replace(scenario, expects=replace(scenario.expects, within=within))

    def _is_playing_other_than(self, scenarios: list[Scenario]) -> bool:
        digests = set(map(digest_of, scenarios))
        return any(scheduler == self._bug.scheduler and digest not in digests for scheduler, digest in self._under_way)

    def _playing(self, scenario: Scenario) -> int:
        return self._under_way.count((self._bug.scheduler, digest_of(scenario)))

    def _tries(self, scenario: Scenario) -> int:
        return len(self._bug.results(self._bug.scheduler, digest_of(scenario)))

    def _hits(self, scenario: Scenario) -> int:
        return self._bug.results(self._bug.scheduler, digest_of(scenario)).count("reproduced")

    def _doubts(self, start: Scenario) -> tuple[int, bool]:
        """How often it was tried in vain, and whether it is long."""
        return 0 if self._hits(start) else self._tries(start), len(start.steps) > FEW_STEPS

    def _misses(self, scenario: Scenario) -> int:
        return self._tries(scenario) - self._hits(scenario)

    def _may_be_dependable(self, scenario: Scenario) -> bool:
        return self._misses(scenario) <= TRIES - ENOUGH
