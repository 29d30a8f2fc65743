"""From what a violation rests on to its severity. Silence is proof only where the log is shown to be whole."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ykreplay.eventstore.model.events import KINDS, Event
from ykreplay.eventstore.model.loggers import writers_of_kind
from ykreplay.eventstore.model.releases import LOGGER_COLUMN
from ykreplay.eventstore.model.times import SECOND, format_duration, format_time
from ykreplay.fsm.completeness import note_loss
from ykreplay.fsm.state import Completeness, Silence
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.evidence import PodEvidence
from ykreplay.replay.diagnosis.findings import Run, Severity
from ykreplay.replay.diagnosis.memory import Pause, Violation
from ykreplay.replay.diagnosis.rules import RULES

Echoes = Callable[[Iterable[str]], list[Event]]  # the event records about some names, from where a log speaks instead

_LOSSY = 1 / 2000  # of a run's lines; below this, a loss casts doubt only on the events around it
_AROUND = 2000  # events
_ENOUGH_TO_SHOW = 5  # losses that a run would be expected to have, at the rate of the whole evidence
_CORE_KINDS = frozenset({"QueueAdded", "NodeAdded"})
_RELIED_ON = {rule.name: rule.relies_on for rule in RULES}


class Verdict(NamedTuple):
    severity: Severity
    basis: str
    doubt: str = ""


def unrefuted(violations: list[Violation], runs: dict[int, Run], echoes: Echoes) -> list[Violation]:
    """The violations that neither a quiet logger nor an event record explains. The runs are told what was found."""
    kept = [found for found in violations if not _blame_quiet_logger(found, runs.get(found.run))]
    silent = [found for found in kept if found.basis.absent and not found.confirmed]
    if not silent:
        return kept
    records: dict[str | None, list[Event]] = {}
    for record in echoes({name for violation in silent for name in _names(violation)}):
        records.setdefault(record.pod or record.application, []).append(record)
    refuted = set()
    for violation in silent:
        if any(_breaks(violation, record) for name in _names(violation) for record in records.get(name, ())):
            note_loss(runs[violation.run].completeness, violation.basis.since.seq, violation.noticed.seq)
            refuted.add(id(violation))
    return [violation for violation in kept if id(violation) not in refuted]


def _blame_quiet_logger(violation: Violation, run: Run | None) -> bool:
    """Whether it may only look wrong because a logger was set to WARN."""
    if run is None or violation.basis.kind == "stated" or violation.confirmed:
        return False
    silences = _silences_behind(violation, run)
    if any(silence.shown_by for silence in silences):
        return True
    # A logger that stops at one reload and resumes after another is shown to be quiet by the line that it owes.
    for silence in silences:
        if silence.ended and _holds_missing_line(silence, violation):
            silence.shown_by = violation.noticed
            return True
    return False


def _silences_behind(violation: Violation, run: Run) -> list[Silence]:
    """The silences in which the lines that would have prevented it may lie."""
    basis = violation.basis
    if basis.kind == "design" or run.simulated or LOGGER_COLUMN.holds(violation.releases) is False:
        return []
    if basis.absent:
        writers = {logger for kind in basis.absent for logger in writers_of_kind(KINDS[kind], violation.releases)}
        first = basis.since
    else:
        writers = set(_RELIED_ON.get(violation.rule, ()))
        first = basis.since if 0 < basis.since.seq < violation.first.seq else violation.first
    silences = [silence for silence in run.completeness.silences if silence.logger in writers]
    return [silence for silence in silences if silence.overlaps(first, violation.noticed)]


def _holds_missing_line(silence: Silence, violation: Violation) -> bool:
    """Whether the silence began at a reload, before the line that the violation rests on was due."""
    return silence.after_reload and bool(violation.basis.absent) and silence.since.seq < violation.basis.since.seq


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
        if violation.pause:
            return Verdict("warning", basis.kind, _doubt_of_pause(violation.pause))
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
        for silence in _silences_behind(violation, run):
            if _holds_missing_line(silence, violation):
                return (
                    f"The logger {silence.logger} would write the missing line. It has been silent since the reload "
                    f"at {format_time(silence.since.time)}, which may have set it to WARN."
                )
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


def _doubt_of_pause(pause: Pause) -> str:
    return (
        f"It is late only by the {format_duration(pause.length)} from {format_time(pause.at.time)} in which the log "
        "has no line at all. The scheduler may have stalled, or its clock may have stepped forward."
    )


def _share(tally: Completeness) -> float:
    return tally.missing / max(tally.expected, 1)
