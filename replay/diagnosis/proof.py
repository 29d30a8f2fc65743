"""From what a violation rests on to its severity. Silence is proof only where the log is shown to be whole."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.completeness import note_loss
from ykreplay.fsm.state import Completeness
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.evidence import PodEvidence
from ykreplay.replay.diagnosis.findings import Run, Severity
from ykreplay.replay.diagnosis.memory import Violation

Echoes = Callable[[Iterable[str]], list[Event]]  # the event records about some names, from where a log speaks instead

_LOSSY = 1 / 2000  # of a run's lines; below this, a loss casts doubt only on the events around it
_AROUND = 2000  # events
_ENOUGH_TO_SHOW = 5  # losses that a run would be expected to have, at the rate of the whole evidence
_CORE_KINDS = frozenset({"QueueAdded", "NodeAdded"})


class Verdict(NamedTuple):
    severity: Severity
    basis: str
    doubt: str = ""


def unrefuted(violations: list[Violation], runs: dict[int, Run], echoes: Echoes) -> list[Violation]:
    """Without those whose missing line an event record has. Each of them is a loss in its log."""
    silent = [v for v in violations if v.basis.absent and not v.confirmed]
    if not silent:
        return violations
    records: dict[str | None, list[Event]] = {}
    for record in echoes({name for violation in silent for name in _names(violation)}):
        records.setdefault(record.pod or record.application, []).append(record)
    refuted = [v for v in silent if any(_breaks(v, found) for name in _names(v) for found in records.get(name, ()))]
    for violation in refuted:
        note_loss(runs[violation.run].completeness, violation.basis.since.seq, violation.noticed.seq)
    gone = set(map(id, refuted))
    return [violation for violation in violations if id(violation) not in gone]


def _names(violation: Violation) -> list[str]:
    evidence = violation.evidence
    of_pod = [evidence.pod.uid, evidence.pod.allocation_id] if isinstance(evidence, PodEvidence) else None
    return list(filter(None, of_pod or evidence.subjects))


def _breaks(violation: Violation, record: Event) -> bool:
    """A pod takes each step once. An application's record of the step that began the silence does not count."""
    since = violation.basis.since.time + (-2 if record.pod else 2) * SECOND
    return record.kind in violation.basis.absent and since <= record.time <= violation.noticed.time


class Judge:
    def __init__(self, runs: dict[int, Run], kinds: Collection[str], given: Collection[str]) -> None:
        self._runs, self._kinds, self._given = runs, kinds, given
        tallies = [run.completeness for run in runs.values()]
        self._overall = Completeness(sum(t.expected for t in tallies), sum(t.missing for t in tallies))

    def __call__(self, violation: Violation) -> Verdict:
        basis = violation.basis
        if basis.kind in ("suspected", "design"):
            wanted = facts.in_words(facts.sources_for(basis.lacks, self._given))
            return Verdict("warning", basis.kind, f"{wanted.capitalize()} would tell more." if wanted else "")
        doubt = self._doubt_of_silence(violation) if basis.kind == "silence" else ""
        if basis.kind == "snapshot":
            doubt = "The cluster may have changed while the snapshot was taken; a later one would settle it."
        if not doubt:
            return Verdict("fault", basis.kind)
        return Verdict("fault", "confirmed") if violation.confirmed else Verdict("warning", basis.kind, doubt)

    def _doubt_of_silence(self, violation: Violation) -> str:
        basis, run = violation.basis, self._runs[violation.run]
        if tally := self._lossy(run.completeness, basis.since.seq, violation.noticed.seq):
            return f"It rests on lines that are not there, and {wording.loss(tally)}."
        # A log from the start that has any line of the core's is taken to have every kind.
        unfiltered = run.from_start and not _CORE_KINDS.isdisjoint(self._kinds)
        if basis.absent and not unfiltered and not any(kind in self._kinds for kind in basis.absent):
            return "The evidence has no line of the kind that is missing here, so the log may have been filtered."
        return ""

    def _lossy(self, tally: Completeness, first: int, last: int) -> Completeness | None:
        nearby = any(after <= last + _AROUND and first - _AROUND <= before for after, before in tally.stretches)
        if nearby or _share(tally) >= _LOSSY:
            return tally
        # One collector wrote all runs, and a short one cannot show that it fared better than the others.
        overall = _share(self._overall)
        return self._overall if overall >= _LOSSY and tally.expected * overall < _ENOUGH_TO_SHOW else None


def _share(tally: Completeness) -> float:
    return tally.missing / max(tally.expected, 1)
