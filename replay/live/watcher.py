"""Findings as they arise, from evidence in the order of its arrival."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable

from ykreplay.eventstore.live.journal import Stored
from ykreplay.eventstore.model import events as e
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Finding


class Watcher:
    """Its positions are its own. The stored incident is put in order, and judged again, when it is read."""

    def __init__(self) -> None:
        self._checker = Checker()
        self._kinds: set[str] = set()
        self._starts: list[int] = []
        self._sources: list[str] = []
        self._lines = array("I")
        self._told: set[tuple[str, str, str]] = set()
        self._judged: set[tuple[str, bool]] = set()
        self._unjudged = False

    def take(self, stored: Stored, snapshots: Iterable[Stored] = ()) -> None:
        """The snapshots go where the first of them belongs in time."""
        snapshots = list(snapshots)
        taken = snapshots[0].events[0].time if snapshots else 0
        requested = (
            i + 1 for i, v in enumerate(stored.events) if type(v) is e.DumpRequested and v.time >= taken - 10**6
        )
        later = (i for i, event in enumerate(stored.events) if event.time > taken)
        cut = next(requested, None) or next(later, len(stored.events))
        for part in (
            Stored(stored.source, stored.events[:cut]),
            *snapshots,
            Stored(stored.source, stored.events[cut:]),
        ):
            self._feed(part)

    def _feed(self, part: Stored) -> None:
        if not part.events:
            return
        if not self._sources or self._sources[-1] != part.source:
            self._starts.append(len(self._lines) + 1)
            self._sources.append(part.source)
        for seq, event in enumerate(part.events, len(self._lines) + 1):
            event.seq = seq
        self._lines.extend(event.line for event in part.events)
        self._kinds.update(event.kind for event in part.events)
        self._checker.apply_all(part.events)
        self._unjudged = True

    def news(self) -> list[Finding]:
        """Findings that are new, have more repeats, or have been proven since they were last told."""
        violations = self._checker.memory.violations
        if not self._unjudged or (standing := {(key, v.can_prove) for key, v in violations.items()}) <= self._judged:
            return []
        self._judged = standing
        self._unjudged, fresh = False, []
        for finding in conclude(self._checker, self._kinds, self._source_of).findings:
            if untold := {(finding.rule, key, finding.severity) for key in finding.keys} - self._told:
                self._told |= untold
                fresh.append(finding)
        return fresh

    def _source_of(self, seq: int, line: int) -> str:
        return f"{self._sources[bisect_right(self._starts, seq) - 1]}:{line or self._lines[seq - 1]}"
