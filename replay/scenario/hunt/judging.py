"""Enters the result of a run in the notebook: its coverage, the bugs that it shows, or that a bug came again."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.incident import Incident
from ykreplay.replay.loading.importing import Options, import_paths
from ykreplay.replay.scenario.hunt.bugs import Bug, Mechanism, TryResult, distinct_faults, ingredients_of, suspicions
from ykreplay.replay.scenario.hunt.coverage import coverage_of
from ykreplay.replay.scenario.hunt.generator.composing import Composition
from ykreplay.replay.scenario.hunt.notebook import EVIDENCE, TICKET, SeedFolder
from ykreplay.replay.scenario.hunt.refining import Refinement, WantedTry, digest_of
from ykreplay.replay.scenario.hunt.sandboxes import TOO_SLOW
from ykreplay.replay.scenario.hunt.slicing import LONGEST_WAIT_SECONDS, cuts_for, expecting, surroundings_of
from ykreplay.replay.scenario.sandbox.verdict import Outcome

# These keep the folder's size bounded, however long the hunt runs.
_MOST_OF_A_SYMPTOM, _MOST_STARTS, _MOST_REASONS = 5, 20, 20
_UNPLACED = "a pod that must fit is not placed, and no rule says why"


def _name_of(finding: Finding) -> str:
    return re.sub(r"[^\w.-]", "-", f"{finding.rule}.{finding.pattern}")


def _waits_unexplained(applications: set[str], incident: Incident) -> bool:
    """Whether one of their pods was never placed, and no finding tells of it."""
    blamed = {name for found in incident.findings for name in (*found.subjects, *(harm.uid for harm in found.harms))}
    pods = [pod for pod in incident.pods() if pod.application in applications]
    return any(pod.placed is None and pod.uid not in blamed for pod in pods)


def _seconds_to_show(outcome: Outcome) -> float:
    """How long a scenario with fewer steps may have to wait for the finding, of which this run's steps took a part."""
    found = outcome.findings[outcome.matching[0] - 1]
    return max(outcome.watched, (found.until - found.first.time) / SECOND if found.first.time else 0)


class Bookkeeper:
    def __init__(self, folder: SeedFolder, announce: Callable[[str], None]) -> None:
        self._folder, self._notebook, self._announce = folder, folder.notebook, announce

    def enter_unplayed(self, scheduler: str, reason: str) -> None:
        counts = self._notebook.schedulers[scheduler].unplayed
        reason = re.sub(r"\d{4}-\d\d-\d\dT\S+\s*", "", reason)
        if reason not in counts and len(counts) >= _MOST_REASONS:
            reason = "other reasons"
        counts[reason] = counts.get(reason, 0) + 1
        self._folder.save()

    def enter_run(self, composition: Composition, scheduler: str, outcome: Outcome, evidence: Path) -> None:
        record, reached = self._notebook.schedulers[scheduler], composition.reached(outcome.missed)
        record.runs, record.release = record.runs + 1, outcome.release or record.release
        known = len(self._notebook.bugs)
        with import_paths([evidence], None, Options()) as incident:
            for finding in distinct_faults(incident.conclusions):
                self._enter_sighting(finding, incident, composition, scheduler, evidence)
            for warning in suspicions(incident.conclusions):
                self._keep_lead(_name_of(warning), warning.summary, composition, evidence)
            is_new = record.coverage.add(coverage_of(incident, evidence, reached))
            if _waits_unexplained(composition.must_fit(), incident):
                self._keep_lead("unplaced-pod", _UNPLACED, composition, evidence)
        self._notebook.steering.learn(reached, is_new or len(self._notebook.bugs) > known)
        self._folder.save()
        self.write_missing_tickets()

    def _enter_sighting(
        self, finding: Finding, incident: Incident, composition: Composition, scheduler: str, evidence: Path
    ) -> None:
        bug = self._same_bug(Mechanism.of(finding), ingredients_of(surroundings_of(finding, incident, composition)))
        if bug is None:
            bug = Bug(
                folder=self._new_folder(finding),
                mechanism=Mechanism.of(finding),
                summary=finding.summary,
                finding=finding.number,
                upstream=finding.upstream,
                scheduler=scheduler,
                starts=[*cuts_for(finding, incident, composition), expecting(finding, composition.scenario())],
            )
            self._folder.keep_evidence(bug.folder, evidence)
            self._folder.hand_over(bug, Refinement(bug, []).best())
            self._notebook.bugs.append(bug)
            self._announce(f"found {finding.rule}: {finding.summary}")
        elif scheduler == bug.scheduler and len(bug.starts) < _MOST_STARTS and Refinement(bug, []).needs_another_start:
            bug.starts += cuts_for(finding, incident, composition)
        bug.seen[scheduler] = bug.seen.get(scheduler, 0) + 1

    def _same_bug(self, mechanism: Mechanism, present: frozenset[str]) -> Bug | None:
        bugs = self._notebook.bugs
        if same := next((bug for bug in bugs if bug.mechanism.explains(mechanism, present)), None):
            return same
        alike = [bug for bug in bugs if bug.mechanism.has_symptom_of(mechanism)]
        return alike[-1] if len(alike) >= _MOST_OF_A_SYMPTOM else None

    def _keep_lead(self, name: str, summary: str, composition: Composition, evidence: Path) -> None:
        """Keeps the first run of each kind in which something is odd, but no fault is proven."""
        folder = f"leads/{name}"
        if folder not in self._notebook.leads:
            self._folder.keep_evidence(folder, evidence)
            self._folder.write_scenario(folder, composition.scenario())
            self._notebook.leads[folder] = summary

    def _new_folder(self, finding: Finding) -> str:
        taken, plain = {bug.folder for bug in self._notebook.bugs}, f"bugs/{_name_of(finding)}"
        return next(name for name in (plain, *(f"{plain}-{n}" for n in range(2, len(taken) + 2))) if name not in taken)

    def write_missing_tickets(self) -> None:
        """This takes seconds, so it comes after a bug is saved, and a kill may have come between the two."""
        for bug in self._notebook.bugs:
            folder = self._folder.path / bug.folder
            if (folder / EVIDENCE).is_dir() and not (folder / TICKET).exists():
                with import_paths([folder / EVIDENCE], None, Options()) as incident:
                    self._folder.write_ticket(bug, incident, incident.finding(bug.finding))

    def enter_try(self, bug: Bug, tried: WantedTry, outcome: Outcome | str) -> None:
        if outcome == TOO_SLOW:
            return
        result: TryResult = "not played"
        if isinstance(outcome, Outcome):
            result = "reproduced" if outcome.reproduced else "not reproduced"
            if outcome.reproduced:
                bug.comes_within = min(bug.comes_within or LONGEST_WAIT_SECONDS, _seconds_to_show(outcome))
        bug.note(tried.scheduler, digest_of(tried.scenario), result)
        refinement = Refinement(bug, [])
        if refinement.is_finished:
            bug.mechanism = replace(bug.mechanism, needs=ingredients_of(refinement.best()))
        if (self._folder.path / bug.folder).is_dir():
            self._folder.hand_over(bug, refinement.best())
        self._folder.save()
