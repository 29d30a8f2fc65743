"""Findings as they arise, from evidence in the order of its arrival, in memory that does not grow with time."""

from collections import Counter, deque
from typing import Self

from ykreplay.eventstore.live.journal import Stored
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND
from ykreplay.eventstore.store.derived import DerivedStore
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.versions import code_version
from ykreplay.fsm.tables import Task
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.memory import Violation
from ykreplay.replay.history.derived.derive import derive, fold_to_end
from ykreplay.replay.record.origins import Origins

_MAX_HELD_EVENTS = 200_000
_ENDED_STAY = 10 * MINUTE
_VIOLATIONS_PER_SECOND = 200  # judging takes longer as they mount up, so it is done less often


class Watcher:
    """Its positions are its own. The stored incident is put in order, and judged again, when it is read."""

    def __init__(self, checker: Checker, origins: Origins, kinds: set[str]) -> None:
        self._checker, self._origins, self._kinds = checker, origins, kinds
        self.findings: list[Finding] = []  # as last judged
        self._waiting: deque[Stored] = deque()
        self._snapshots: deque[list[Stored]] = deque()  # each a dump and what came with it
        self._held = 0
        self._told: set[tuple[str, str]] = set()
        self._behind: dict[int, list[str]] = {}  # the violations of each finding, by its number
        self._judged: object = None
        self._judge_at = 0.0

    @classmethod
    def after(cls, log: EventLog | None) -> Self:
        """Goes on from what an incident already holds."""
        if log is None:
            return cls(Checker(), Origins(), set())
        ordered, _ = derive(log, store := DerivedStore(log, code_version()))
        checker = fold_to_end(ordered, store, trusting=True)
        checker.fold.histories = None
        return cls(checker, Origins(len(ordered), ordered.source_at, log.name), ordered.kinds())

    @property
    def clock(self) -> int:
        return self._checker.fold.state.clock

    @property
    def log_time(self) -> int:
        return self._checker.fold.state.log_time

    @property
    def gaps(self) -> int:
        return self._checker.memory.gaps

    def take(self, stored: Stored) -> None:
        if stored.events:
            self._waiting.append(stored)
        self._held += len(stored.events)

    def take_snapshot(self, parts: list[Stored]) -> None:
        """Queues a snapshot, unless the log is so far past it that it would be taken for the present."""
        if parts[0].events[0].time >= self.log_time - MINUTE:
            self._snapshots.append(parts)

    def advance(self, dump_is_coming: bool, more_is_coming: bool) -> None:
        """Folds what is queued. Each snapshot goes where it belongs in time, so evidence may have to wait."""
        if dump_is_coming and self._held < _MAX_HELD_EVENTS:
            return
        while self._waiting:
            stored = self._waiting.popleft()
            while self._snapshots and stored.events and stored.events[-1].time >= self._snapshots[0][0].events[0].time:
                cut = _place_of(self._snapshots[0][0].events[0].time, stored.events)
                self._feed(stored._replace(events=stored.events[:cut]), *self._snapshots.popleft())
                stored = stored._replace(events=stored.events[cut:])
            self._feed(stored)
        while self._snapshots and (not more_is_coming or len(self._snapshots) > 2):
            self._feed(*self._snapshots.popleft())
        self._held = 0
        self._origins.keep_only_cited(self._checker.fold.state, self._checker.memory)

    def _feed(self, *parts: Stored) -> None:
        for part in parts:
            self._origins.number(part)
            self._kinds.update(event.kind for event in part.events)
            self._checker.apply_all(part.events)

    def judge(self, now: float) -> bool:
        """Renews `findings` if they may have changed, and says whether it did."""
        if now < self._judge_at:
            return False
        self._forget_the_ended()
        state, violations = self._checker.fold.state, self._checker.memory.violations
        standing = ({(key, v.can_prove, v.ongoing) for key, v in violations.items()}, state.snapshot_seq)
        self._judge_at = now + len(violations) // _VIOLATIONS_PER_SECOND
        if standing == self._judged:
            return False
        self._judged, by_key = standing, dict[tuple[str, str], list[str]]()
        for identity, violation in violations.items():
            by_key.setdefault((violation.rule, violation.evidence.key), []).append(identity)
        found = conclude(self._checker, self._kinds, self._origins.source_of).findings if violations else []
        self._behind = {f.number: [name for key in f.keys for name in by_key.get((f.rule, key), ())] for f in found}
        # The others would hold only if the evidence ended here.
        self.findings = [finding for finding in found if self._behind[finding.number]]
        return True

    def _forget_the_ended(self) -> None:
        """Drops violations that ended long ago.

        The last of each rule stays while its run does, as it keeps the vaguer signs of it from being reported.
        """
        state, memory = self._checker.fold.state, self._checker.memory
        told = {identity for identity, _ in self._told} if self._told else set()
        last = {violation.rule: violation for violation in memory.violations.values() if violation.run == state.run}
        for identity, violation in list(memory.violations.items()):
            age = state.clock - violation.until
            old = age > _ENDED_STAY and (identity in told or age > 6 * _ENDED_STAY)
            if old and not violation.ongoing and last.get(violation.rule) is not violation:
                del memory.violations[identity]
                pattern = f"{violation.rule} {violation.evidence.pattern}"
                memory.repeats[pattern] = max(memory.repeats.get(pattern, 0) - 1, 0)
        runs = {state.run, *(violation.run for violation in memory.violations.values())}
        memory.runs[:] = [run for run in memory.runs if run.number in runs]
        memory.queues.clear()

    def news(self) -> list[Finding]:
        """Findings that are new, have been proven, or have doubled their repeats since they were last told."""
        fresh, violations = [], self._checker.memory.violations
        self._told = {told for told in self._told if told[0] in violations}
        for finding in self.findings:
            repeats = {(identity, str(finding.severity)) for identity in self._behind[finding.number]}
            untold = repeats - self._told
            if untold and 2 * len(untold) >= len(repeats):
                self._told |= untold
                fresh.append(finding)
        return fresh

    def _ongoing(self, finding: Finding) -> list[Violation]:
        if not finding.ongoing:
            return []
        found = map(self._checker.memory.violations.get, self._behind[finding.number])
        return [violation for violation in found if violation and violation.ongoing]

    def leaked(self) -> dict[tuple[str, str, str], int]:
        """What is held by mistake, by queue, resource and severity."""
        amounts = Counter[tuple[str, str, str]]()
        for finding in self.findings:
            for violation in self._ongoing(finding):
                for resource, amount in violation.evidence.held.items():
                    amounts[finding.scope, resource, finding.severity] += amount
        return amounts

    def waits(self) -> dict[str, float]:
        """The longest wait in each queue, of the live pods that the core has yet to place or the shim holds back."""
        state, longest = self._checker.fold.state, dict[str, float]()
        for pod in state.pods.values():
            waits = pod.phase == "pending" or (pod.phase is None and pod.task in Task.waiting)
            if waits and not pod.gone and not pod.placeholder and (since := pod.added_at or pod.asked_at):
                queue, seconds = state.queue_of(pod) or "", (state.clock - (since.time or state.clock)) / SECOND
                longest[queue] = max(longest.get(queue, 0), seconds)
        return longest


def _place_of(taken: int, events: list[e.Event]) -> int:
    requested = (i + 1 for i, v in enumerate(events) if type(v) is e.DumpRequested and v.time >= taken - MILLISECOND)
    return next(requested, None) or next((i for i, event in enumerate(events) if event.time > taken), len(events))
