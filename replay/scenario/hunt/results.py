"""What the hunts in a folder have found together: one entry for each mechanism, and how much was covered."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.scenario.hunt.bugs import Bug, TryResult
from ykreplay.replay.scenario.hunt.coverage import edges_of
from ykreplay.replay.scenario.hunt.notebook import EVIDENCE, TICKET, SchedulerRecord, read_notebooks
from ykreplay.replay.scenario.hunt.refining import ENOUGH, TRIES

Presence = Literal["present", "absent", "unknown"]
UpgradeEffect = Literal["cured", "brought", "stays", "unknown"]


@dataclass
class BugEntry:
    """A mechanism, with what each seed that saw it has. The first has the best scenario."""

    sightings: list[tuple[Path, Bug]]

    @property
    def bug(self) -> Bug:
        return self.sightings[0][1]

    @property
    def folder(self) -> Path:
        return self.sightings[0][0] / self.bug.folder

    @property
    def seen(self) -> int:
        return sum(sum(bug.seen.values()) for _, bug in self.sightings)

    @property
    def tickets(self) -> list[str]:
        return [ticket for issue in self.bug.upstream for ticket in issue.tickets]

    @property
    def tries(self) -> list[TryResult]:
        return self.bug.results(self.bug.scheduler, self.bug.digest)

    def is_also(self, folder: Path, bug: Bug) -> bool:
        """One hunt has a reason for keeping two bugs apart, which only their least scenarios can overturn."""
        is_unsettled = bug.mechanism.needs is None or self.bug.mechanism.needs is None
        if is_unsettled and any(folder == seed for seed, _ in self.sightings):
            return False
        return self.bug.mechanism.is_same_as(bug.mechanism)

    def presence(self, scheduler: str) -> Presence:
        """It is absent only where a dependable scenario was played several times, and never gave it."""
        bugs = [bug for _, bug in self.sightings]
        results = [result for bug in bugs for some in bug.tries.get(scheduler, {}).values() for result in some]
        if "reproduced" in results or any(bug.seen.get(scheduler) for bug in bugs):
            return "present"
        return "absent" if results.count("not reproduced") >= ENOUGH else "unknown"

    def upgrade(self, old: str, new: str) -> UpgradeEffect:
        effects: dict[tuple[Presence, Presence], UpgradeEffect] = {
            ("present", "absent"): "cured",
            ("absent", "present"): "brought",
            ("present", "present"): "stays",
        }
        return effects.get((self.presence(old), self.presence(new)), "unknown")


@dataclass
class HuntResults:
    seeds: list[int] = field(default_factory=list)
    seconds: float = 0
    schedulers: dict[str, SchedulerRecord] = field(default_factory=dict)  # in the order given
    possible_aims: set[str] = field(default_factory=set)
    entries: list[BugEntry] = field(default_factory=list)  # new bugs first
    leads: dict[str, tuple[Path, str]] = field(default_factory=dict)  # a folder and a summary, for each kind

    @property
    def runs(self) -> int:
        return sum(record.runs for record in self.schedulers.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            "seeds": self.seeds,
            "seconds": round(self.seconds),
            "bugs": list(map(self._bug_json, self.entries)),
            "schedulers": {name: self._scheduler_json(record) for name, record in self.schedulers.items()},
            "leads": [{"summary": summary, "evidence": str(path / EVIDENCE)} for path, summary in self.leads.values()],
        }

    def _bug_json(self, entry: BugEntry) -> dict[str, Any]:
        bug, names = entry.bug, list(self.schedulers)
        return {
            "rule": bug.mechanism.rule,
            "pattern": bug.mechanism.pattern,
            "summary": bug.summary,
            "trigger": bug.mechanism.trigger or None,
            "needs": None if bug.mechanism.needs is None else sorted(bug.mechanism.needs),
            "known": bool(bug.upstream),
            "known_issues": entry.tickets,
            "seen": entry.seen,
            "steps": bug.steps,
            "tries": len(entry.tries),
            "reproduced": entry.tries.count("reproduced"),
            "schedulers": {name: entry.presence(name) for name in names},
            "upgrade": entry.upgrade(names[0], names[-1]) if len(names) > 1 else None,
            "scenario": str(entry.folder / bug.file),
            "evidence": str(entry.folder / EVIDENCE),
            "ticket": str(entry.folder / TICKET),
        }

    def _scheduler_json(self, record: SchedulerRecord) -> dict[str, Any]:
        coverage, edges = record.coverage, edges_of(record.release)
        return {
            "release": record.release,
            "runs": record.runs,
            "unplayed": record.unplayed,
            "edges": {"reached": len(coverage.edges & edges), "not_reached": sorted(edges - coverage.edges)},
            "call_sites": {"reached": len(coverage.call_sites)},
            "pairs": {"reached": len(coverage.aims), "not_reached": sorted(self.possible_aims - coverage.aims)},
        }


def results_in(output: Path) -> HuntResults:
    results = HuntResults()
    for folder, notebook in read_notebooks(output).items():
        results.seeds.append(notebook.seed)
        results.seconds += notebook.seconds
        results.possible_aims.update(notebook.possible_aims)
        results.leads |= {name: (folder / name, summary) for name, summary in notebook.leads.items()}
        for name, record in notebook.schedulers.items():
            if record.runs or record.unplayed:
                _add(results.schedulers.setdefault(name, SchedulerRecord(record.checksum)), record, folder, name)
        for bug in notebook.bugs:
            same = next((entry for entry in results.entries if entry.is_also(folder, bug)), None)
            if same:
                same.sightings.append((folder, bug))
                same.sightings.sort(key=lambda sighting: _shortcomings(sighting[1]))
            else:
                results.entries.append(BugEntry([(folder, bug)]))
    results.seeds.sort()
    results.entries.sort(key=lambda entry: (bool(entry.bug.upstream), -entry.seen))
    return results


def _add(joined: SchedulerRecord, record: SchedulerRecord, folder: Path, name: str) -> None:
    if joined.checksum != record.checksum:
        raise UsageError(f"{folder} hunted on another build of {name} than the seeds beside it; move it elsewhere")
    joined.runs, joined.release = joined.runs + record.runs, joined.release or record.release
    joined.unplayed = dict(Counter(joined.unplayed) + Counter(record.unplayed))
    joined.coverage.add(record.coverage)


def _shortcomings(bug: Bug) -> tuple[bool, bool, int]:
    results = bug.results(bug.scheduler, bug.digest)
    return results.count("reproduced") < ENOUGH, len(results) < TRIES, bug.steps
