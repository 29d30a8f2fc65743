"""One run of a scenario, from an empty folder to its outcome. This is what runs inside the namespaces."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ykreplay.eventstore.errors import NoEvidence
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis.findings import Finding, Remedy
from ykreplay.replay.loading.importing import Options, import_paths
from ykreplay.replay.scenario.format.steps import RestartScheduler
from ykreplay.replay.scenario.format.wording import action_in_words, expected_in_words
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.sandbox.cluster import SandboxCluster
from ykreplay.replay.scenario.sandbox.control_plane import Pulse, control_plane
from ykreplay.replay.scenario.sandbox.player import Player
from ykreplay.replay.scenario.sandbox.programs import SandboxError
from ykreplay.replay.scenario.sandbox.proxy import Proxy
from ykreplay.replay.scenario.sandbox.scheduler import Scheduler, check_port
from ykreplay.replay.scenario.sandbox.sightings import Sightings
from ykreplay.replay.scenario.sandbox.verdict import Outcome, left_or_new, matching

Cure = Literal["restart", "remedy"]

# The rules give the scheduler's halves 10 s to agree, and count a lack of progress after 60 s.
SHORT_WATCH_SECONDS, LONG_WATCH_SECONDS = 15, 70
_LOOK_EVERY_SECONDS = 4


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    scheduler: str
    etcd: str
    apiserver: str
    evidence: Path | None
    then: Cure | None
    speed: float
    watch: float | None = None  # diagnose once, this many seconds after the last step, and not at the first fault

    def __call__(self, home: Path, progress: Callable[[str], None]) -> Outcome:
        check_port()
        (evidence := self.evidence or home / "evidence").mkdir(parents=True, exist_ok=True)
        progress("start etcd and kube-apiserver")
        with control_plane(self.etcd, self.apiserver, home) as api:
            sightings = Sightings(self.speed)
            proxy = Proxy(api.http, sightings.is_meant)
            scheduler = Scheduler(self.scheduler, api, proxy, home, evidence)
            cluster = SandboxCluster(api, sightings, sightings.seconds(self.scenario.timing.placeholder_deletion))
            player = Player(self.scenario, cluster, scheduler, proxy, sightings, progress)
            outcome, pulse = Outcome(scheduler=self.scheduler, evidence=self.evidence), Pulse(api)
            try:
                _Judge(player, progress, outcome, self.watch).run(self.then)
            finally:
                scheduler.kill()
            outcome.stalled = pulse.longest_gap
        unused = proxy.unused()
        outcome.notes += [
            f"the scheduler never made the call for this step: {action_in_words(step)}" for step in unused
        ]
        outcome.missed = [
            number
            for number, step in enumerate(self.scenario.steps, 1)
            if number not in player.on_cue or step in unused
        ]
        return outcome


class _Judge:
    def __init__(self, player: Player, progress: Callable[[str], None], outcome: Outcome, watch: float | None) -> None:
        self._player, self._scheduler, self._progress, self._outcome = player, player.scheduler, progress, outcome
        self._expected, self._whole_watch = player.scenario.expects, watch
        outcome.notes = player.notes

    def run(self, then: Cure | None) -> None:
        outcome = self._outcome
        outcome.findings = self._play_and_watch()
        found = self._matching(outcome.findings)
        outcome.matching, outcome.remains = [finding.number for finding in found], bool(found)
        if found and then:
            self._progress(f"then apply the {then}")
            self._scheduler.keep_snapshot()
            outcome.cure = self._cure(then, found)
        if outcome.cure:
            outcome.afterwards = left_or_new(outcome.findings, self._watch_afterwards())
            outcome.remains = bool(self._matching(outcome.afterwards))
        elif found and then:
            outcome.afterwards = left_or_new(outcome.findings, outcome.findings)

    def _matching(self, findings: list[Finding]) -> list[Finding]:
        return matching(findings, self._expected, self._player.seen.uids)

    def _play_and_watch(self) -> list[Finding]:
        try:
            self._player.play()
        except SandboxError:
            if self._scheduler.is_yunikorn and self._matching(findings := self._diagnose()):
                return findings  # the fault itself has cut the steps short
            raise
        if not self._scheduler.is_yunikorn:
            if self._expected or self._whole_watch:
                raise SandboxError("the program writes no YuniKorn log, so the run cannot be diagnosed")
            self._outcome.notes.append("the program writes no YuniKorn log, so no rule was checked")
            self._scheduler.snapshot()
            return []
        seconds, begun = self._whole_watch or self._patience(), time.monotonic()
        self._progress(f"watch up to {seconds:g} s for {expected_in_words(self._expected)}")
        findings = self._watch(seconds, self._whole_watch or _LOOK_EVERY_SECONDS)
        self._outcome.watched = time.monotonic() - begun
        if not self._matching(findings) and not self._scheduler.running and self._scheduler.process:
            raise SandboxError(self._scheduler.process.last_words())
        return findings

    def _patience(self) -> float:
        if self._expected:
            return LONG_WATCH_SECONDS if self._expected.within is None else self._expected.within / SECOND
        if not self._player.cluster.has_waiting_pods:
            return SHORT_WATCH_SECONDS
        still = time.monotonic() - self._player.seen.latest
        return max(SHORT_WATCH_SECONDS, round(LONG_WATCH_SECONDS - still))

    def _cure(self, then: Cure, found: list[Finding]) -> list[str]:
        try:
            return apply_cure(then, found, self._player)
        except SandboxError:
            if self._scheduler.running:
                raise
            return ["restart the scheduler, which dies as it starts"]

    def _watch_afterwards(self) -> list[Finding]:
        player, begun = self._player, time.monotonic()
        self._progress("watch whether the fault remains")
        within = self._expected.within if self._expected else None
        slow = within is None or within / SECOND > LONG_WATCH_SECONDS - SHORT_WATCH_SECONDS
        player.pause(SHORT_WATCH_SECONDS)
        while (slow or player.cluster.has_waiting_pods) and self._scheduler.running:
            if time.monotonic() > begun + LONG_WATCH_SECONDS:
                break
            player.pause(1)
        return self._diagnose()

    def _watch(self, seconds: float, interval: float) -> list[Finding]:
        end = time.monotonic() + seconds
        while True:
            self._player.pause(min(interval, end - time.monotonic()))
            last = time.monotonic() >= end or not self._scheduler.running
            findings = self._diagnose()
            if last or self._matching(findings):
                return findings

    def _diagnose(self) -> list[Finding]:
        self._scheduler.snapshot()
        with suppress(NoEvidence), import_paths([self._scheduler.evidence], None, Options()) as incident:
            self._outcome.release = next((run.release for run in incident.conclusions.runs), None)
            return incident.findings
        return []


def apply_cure(cure: Cure, findings: list[Finding], player: Player) -> list[str]:
    """Restarts, or applies each remedy, and says what was done. A remedy that needs a person gives a note."""
    remedies = [Remedy("restart", "")] if cure == "restart" else [finding.remedy for finding in findings]
    pods = list(dict.fromkeys(pod for remedy in remedies if remedy.action == "delete-pods" for pod in remedy.pods))
    done = [f"delete {', '.join(pods)}"] if pods else []
    player.delete_and_await(pods)
    if any(remedy.action == "restart" for remedy in remedies) or (done and not player.scheduler.running):
        done.append("restart the scheduler")
        player.do(RestartScheduler())
    if not done:
        player.notes += [f"this remedy cannot be applied: {remedy.text.rstrip('.')}" for remedy in remedies]
    return done
