"""What a rule may ask for: the time, another look later, and the record of violations."""

import heapq
from itertools import takewhile

from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.evidence import Basis, Evidence
from ykreplay.replay.diagnosis.memory import Memory, Pause, Violation
from ykreplay.replay.scheduling.survey import Survey

GRACE = 10 * SECOND  # for the shim and the core to agree
PATIENCE = MINUTE  # before a lack of progress counts
MAX_REPEATS = 5000  # of one pattern; further ones are only counted
DUMP = "dump"  # the owner of what is reported while a dump is checked

_SCAN_SPACING_PER_NODE = 20 * MILLISECOND


def identity_of(rule: str, run: int, key: str) -> str:
    return f"{rule} {run} {key}"


class RuleContext:
    def __init__(self, fold: Fold, memory: Memory) -> None:
        self.fold, self.memory = fold, memory
        self.owner = ""  # `pod:UID`, `application:ID`, `node:NAME` or `dump`, while that is being checked
        self.reported: list[str] = []
        self.counted_pause: Pause | None = None  # what the running check found overdue is so only by this pause
        self.at_end = False  # the evidence breaks off here, so no later check will come
        self.wrong_totals: set[str] = set()  # in the dump being checked
        self._survey: Survey | None = None
        self._scanning = True

    @property
    def now(self) -> Mark:
        return Mark(self.fold.state.seq, self.fold.state.clock)

    @property
    def survey(self) -> Survey:
        self._survey = self._survey or Survey(self.fold.state)
        return self._survey

    def begin_round(self, after: int | None = None) -> None:
        """`after` is the time of the round before, for one that need not scan the nodes."""
        interval = self._scan_interval()
        self._survey, self._scanning = None, after is None or self.fold.state.clock // interval != after // interval

    def _scan_interval(self) -> int:
        return 1 + len(self.fold.state.nodes) * _SCAN_SPACING_PER_NODE

    def may_scan_nodes(self) -> bool:
        """In a large cluster, the checks that look at every node wait for each other and share one pass."""
        if not self._scanning:
            self.recheck((self.fold.state.clock // self._scan_interval() + 1) * self._scan_interval())
        return self._scanning

    def has_watched_since(self, mark: Mark, limit: int) -> bool:
        state = self.fold.state
        if mark.seq < state.known_since.seq or not mark.time:
            return False
        limit += SECOND * (state.log_time > 0 and state.log_lag > SECOND)  # such a stamp stands for its whole second
        due, pause = mark.time + limit, self.memory.last_pause
        if state.clock < due:
            self.recheck(due)
            return False
        if pause and mark.time <= pause.at.time < due and state.clock < due + pause.length:
            self.counted_pause = pause
            self.recheck(due + pause.length)
        return True

    def recheck(self, when: int, owner: str = "") -> None:
        due, owner = self.memory.due, owner or self.owner
        if ":" in owner and not self.fold.state.clock < due.get(owner, 0) <= when:
            due[owner] = when
            kind, _, key = owner.partition(":")
            heapq.heappush(self.memory.deadlines, (when, kind, [key]))

    def _identify(self, rule: str, key: str, run: int | None = None) -> str:
        return identity_of(rule, run or self.fold.state.run, key)

    def known(self, rule: str, key: str, run: int | None = None) -> Violation | None:
        """In this run, unless another is given."""
        return self.memory.violations.get(self._identify(rule, key, run))

    def ongoing(self, rule: str | None = None) -> list[Violation]:
        """Those of this run, which are the last that were recorded."""
        run = self.fold.state.run
        own = takewhile(lambda violation: violation.run == run, reversed(self.memory.violations.values()))
        return [violation for violation in own if violation.ongoing and rule in (None, violation.rule)][::-1]

    def record(self, rule: str, evidence: Evidence, basis: Basis) -> None:
        state, memory, identity = self.fold.state, self.memory, self._identify(rule, evidence.key)
        if self.owner:
            self.reported.append(identity)
        if violation := memory.violations.get(identity):
            self._renew(violation, evidence, basis)
            if not self.counted_pause:
                violation.pause = None
        else:
            pattern = f"{rule} {evidence.pattern}"
            memory.repeats[pattern] = memory.repeats.get(pattern, 0) + 1
            if memory.repeats[pattern] > MAX_REPEATS:
                return
            violation = memory.violations[identity] = Violation(rule, evidence, basis, state.run, self.now)
            violation.pause = self.counted_pause
        violation.owner, violation.until, violation.healing, violation.healed_at = self.owner, state.clock, None, None
        violation.release, violation.releases = state.release, state.releases

    def _renew(self, violation: Violation, evidence: Evidence, basis: Basis) -> None:
        """What could be proven stays so, and what one snapshot suggested is proven when a later dump agrees."""
        dump = self.fold.state.dump_at
        if violation.can_prove and not basis.can_prove and basis.kind != "snapshot":
            return
        again = dump is not None and dump.seq > violation.noticed.seq and dump.time >= violation.noticed.time + GRACE
        from_snapshots = self.owner == DUMP or "snapshot" in (basis.kind, violation.basis.kind)
        if again and from_snapshots and basis.kind not in ("suspected", "design"):
            violation.confirmed = violation.confirmed or dump
        if basis.can_prove and not violation.basis.can_prove:
            violation.noticed = self.now
        # One thing has led to another, or the same is seen again. Either way it began where it first did.
        if violation.earlier is None and violation.evidence.first.seq < evidence.first.seq:
            violation.earlier = violation.evidence
        violation.evidence = evidence
        violation.basis = basis if basis.can_prove or not violation.basis.can_prove else violation.basis

    def uphold(self, rule: str, key: str) -> None:
        """This check cannot tell whether it goes on, so it has not been seen to end."""
        if (violation := self.known(rule, key)) and violation.ongoing and violation.owner == self.owner:
            self.reported.append(self._identify(rule, key))

    def has_reported(self, rule: str) -> bool:
        return any(pattern.startswith(rule) for pattern in self.memory.repeats)

    def end(self, violation: Violation, at: Mark) -> None:
        """It no longer holds. If only one snapshot suggested it, it may never have."""
        if violation.basis.kind == "snapshot" and not violation.confirmed:
            self.withdraw(violation)
        else:
            violation.heal("moved-on", at)

    def withdraw(self, violation: Violation) -> None:
        """Later evidence has explained it."""
        del self.memory.violations[identity_of(violation.rule, violation.run, violation.evidence.key)]
