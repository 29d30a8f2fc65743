"""The faults of a log that is still being read, to show while the user waits."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ykreplay.eventstore.model.events import ClockStepped
from ykreplay.replay.diagnosis.checker import Checker

_REST = 20  # times as long as a look took, before the next; so looking costs at most a twentieth of the fold


class EarlyFault(NamedTuple):
    rule: str
    time: int  # of the first wrong step
    summary: str


OnFaults = Callable[[list[EarlyFault]], None]


class FaultsSoFar:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._kinds: set[str] = set()
        self._next_look = 0.0

    def after(self, kinds: Iterable[str]) -> list[EarlyFault] | None:
        """The faults, now that events of those kinds have been folded too. None if it is too soon to look again."""
        self._kinds.update(kinds)
        if ClockStepped.__name__ in self._kinds:  # until it is corrected, the step looks like a long wait
            return None
        if not self._checker.memory.violations:
            return []
        began = time.monotonic()
        if began < self._next_look:
            return None
        faults = faults_of(self._checker, self._kinds)
        self._next_look = began + (_REST + 1) * (time.monotonic() - began)
        return faults


def faults_of(checker: Checker, kinds: set[str]) -> list[EarlyFault]:
    """What `diagnose` would call a fault if the evidence ended here, with no search for causes."""
    from ykreplay.replay.diagnosis.conclude import conclude  # which a healthy log's reading need not wait for

    conclusions = conclude(checker, kinds, source_of=lambda seq, line: "")
    return [EarlyFault(fault.rule, fault.first.time, fault.summary) for fault in conclusions.faults]
