"""The fold with the rules beside it. Rules look at what changed and at deadlines, never at everything per event."""

import heapq
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.fsm import fold
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.handlers import runs, snapshots
from ykreplay.fsm.ledgers import Move
from ykreplay.fsm.state import Mark, Pod, State
from ykreplay.replay.diagnosis import harm
from ykreplay.replay.diagnosis.findings import Run, Violation
from ykreplay.replay.diagnosis.rules import RULES
from ykreplay.replay.diagnosis.rules.base import GRACE, Rule
from ykreplay.replay.scheduling.obstacles import Survey

MAX_REPEATS = 5000  # of one pattern; further ones are only counted
_SCAN_SPACING_PER_NODE = 20 * MILLISECOND
_POD, _APPLICATION, _NODE = "pod", "application", "node"
_ENDING = (e.ProcessStarted, e.ProcessStopped, e.ProcessCrashed, e.Gap, e.DumpTaken)

Hooks = list[Callable[[Any], None]]


class Memory(Struct):
    """All that the checker knows besides the state, so that it can resume from a snapshot."""

    violations: dict[str, Violation] = {}
    repeats: dict[str, int] = {}
    open: dict[str, list[str]] = {}  # violations by the pod or application whose check reported them
    deadlines: list[tuple[int, str, list[str]]] = []  # a heap
    due: dict[str, int] = {}
    last_tick: int = 0
    runs: list[Run] = []
    queues: dict[str, None] = {}
    gaps: int = 0
    whole_dumps: int = 0
    start: int = 0
    dump_is_proof: bool = False
    notes: dict[str, Mark] = {}  # for the rules' own use


class Checker:
    def __init__(self, state: State | None = None, memory: Memory | None = None) -> None:
        self.fold = Fold(state, self._tick)
        self.memory = memory or Memory()
        self.rules: list[Rule] = [rule(self) for rule in RULES]
        self.fold.on_refused = self._refused
        self._watched = False  # a log covers the dump that is being checked
        self._owner = ""
        self._reported: list[str] = []
        self._survey: Survey | None = None
        self._scanning = True
        self._checks = {
            kind: [getattr(rule, name) for rule in self.rules if getattr(type(rule), name) is not getattr(Rule, name)]
            for kind, name in ((_POD, "check_pod"), (_APPLICATION, "check_application"), (_NODE, "check_node"))
        }
        self._hooks: dict[type[e.Event], tuple[Hooks, Hooks]] = {}
        self._hook(_ENDING, 0, self._before_break)
        self._hook((e.DumpTaken,), 1, self._after_dump)
        self._hook((e.PodsListed, e.NodesListed), 1, lambda _: self._sweep())
        self._hook((e.ProcessStarted, e.Gap, e.ReleaseIdentified, e.ProcessCrashed), 1, lambda _: self._note_run())
        for rule in self.rules:
            self._hook(rule.before_kinds, 0, rule.before)
            self._hook(rule.after_kinds, 1, rule.after)

    def _hook(self, kinds: Iterable[type[e.Event]], side: int, hook: Callable[[Any], None]) -> None:
        for kind in kinds:
            self._hooks.setdefault(kind, ([], []))[side].append(hook)

    def _refused(self, event: e.Transition, move: Move) -> None:
        for rule in self.rules:
            rule.refused(event, move)

    def save(self) -> tuple[bytes, bytes]:
        self.memory.queues.update(dict.fromkeys(self.fold.state.queues))
        return fold.to_bytes(self.fold.state), msgspec.json.encode(self.memory)

    @classmethod
    def restore(cls, state: bytes, memory: bytes) -> "Checker":
        return cls(fold.from_bytes(state), msgspec.json.decode(memory, type=Memory))

    def apply_all(self, events: Iterable[e.Event]) -> None:
        apply, hooks_of = self.fold.apply, self._hooks.get
        for event in events:
            hooks = hooks_of(type(event))
            if hooks is None:
                apply(event)
                continue
            for hook in hooks[0]:
                hook(event)
            apply(event)
            for hook in hooks[1]:
                hook(event)

    def concluded(self) -> "Checker":
        """A copy that has looked at everything once more, as if the evidence ended here."""
        copy = Checker(self.fold.state, msgspec.json.decode(msgspec.json.encode(self.memory), type=Memory))
        copy._note_run()
        copy._sweep()
        for violation in copy.ongoing():
            violation.until = max(violation.until, copy.now.time if not violation.owner else 0)
        return copy

    # What rules use

    @property
    def survey(self) -> Survey:
        self._survey = self._survey or Survey(self.fold.state)
        return self._survey

    @property
    def now(self) -> Mark:
        return Mark(self.fold.state.seq, self.fold.state.clock)

    @property
    def dump_is_proof(self) -> bool:
        return self.memory.dump_is_proof

    def has_watched_since(self, mark: Mark, limit: int) -> bool:
        state = self.fold.state
        if mark.seq < state.known_since.seq or not mark.time:
            return False
        if state.clock >= mark.time + limit:
            return True
        self.recheck(self._owner, mark.time + limit)
        return False

    def may_scan_nodes(self) -> bool:
        """In a large cluster, the checks that look at every node wait for each other and share one pass."""
        state = self.fold.state
        interval = 1 + len(state.nodes) * _SCAN_SPACING_PER_NODE
        if self._scanning:
            return True
        self.recheck(self._owner, (state.clock // interval + 1) * interval)
        return False

    def recheck(self, owner: str, when: int) -> None:
        """`owner` is `pod:UID`, `application:ID` or `node:NAME`."""
        due = self.memory.due
        if ":" in owner and not self.fold.state.clock < due.get(owner, 0) <= when:
            due[owner] = when
            kind, _, key = owner.partition(":")
            heapq.heappush(self.memory.deadlines, (when, kind, [key]))

    def identify(self, rule: str, key: str) -> str:
        return f"{rule} {self.fold.state.run} {key}"

    def record(self, violation: Violation) -> None:
        state, memory = self.fold.state, self.memory
        identity = self.identify(violation.rule, violation.key)
        self._reported += [identity] if self._owner else []
        earlier = memory.violations.get(identity)
        if earlier is None:
            pattern = f"{violation.rule} {violation.pattern} {violation.severity}"
            memory.repeats[pattern] = memory.repeats.get(pattern, 0) + 1
            if memory.repeats[pattern] > MAX_REPEATS:
                return
        violation.noticed = self.now
        if earlier is not None:
            violation = _merged(earlier, violation, self.now)
        violation.owner, violation.run, violation.until, violation.ongoing = self._owner, state.run, state.clock, True
        violation.release, violation.releases = state.release, state.releases
        memory.violations[identity] = violation

    def ongoing(self, rule: str | None = None) -> list[Violation]:
        run = self.fold.state.run
        return [v for v in self.memory.violations.values() if v.ongoing and v.run == run and rule in (None, v.rule)]

    def retract(self, rule: str, key: str) -> None:
        """Takes back a suspicion that the evidence has now explained."""
        identity = self.identify(rule, key)
        if (violation := self.memory.violations.get(identity)) and violation.tentative:
            del self.memory.violations[identity]

    # When rules run

    def _tick(self) -> None:
        state, memory = self.fold.state, self.memory
        pods, when = state.pods, (memory.last_tick or state.clock - SECOND) + SECOND + GRACE
        interval = 1 + len(state.nodes) * _SCAN_SPACING_PER_NODE
        self._scanning = state.clock // interval != memory.last_tick // interval
        memory.last_tick = state.clock
        unsettled = [uid for uid in state.touched_pods if (pod := pods.get(uid)) and not is_settled(pod)]
        if memory.open:
            unsettled += [uid for uid in state.touched_pods if f"{_POD}:{uid}" in memory.open]
        for kind, keys in ((_POD, unsettled), (_APPLICATION, list(state.touched_applications))):
            if keys:
                heapq.heappush(memory.deadlines, (when, kind, keys))
        self._survey = None
        due: dict[tuple[str, str], None] = {}
        while memory.deadlines and memory.deadlines[0][0] <= state.clock:
            _, kind, keys = heapq.heappop(memory.deadlines)
            due.update(((kind, key), None) for key in keys)
        for kind, key in due if state.down_at is None else ():
            self.check(kind, key)

    def check(self, kind: str, key: str) -> None:
        state, memory, owner = self.fold.state, self.memory, f"{kind}:{key}"
        subject: Any = (state.pods if kind == _POD else state.nodes if kind == _NODE else state.applications).get(key)
        if memory.due.get(owner, state.clock + 1) <= state.clock:
            del memory.due[owner]
        outer, self._owner, self._reported = (self._owner, self._reported), owner, []
        if subject is not None and not (kind == _POD and (is_settled(subject) or _is_stale(subject, state))):
            for check in self._checks[kind]:
                check(subject)
        for identity in memory.open.pop(owner, ()):
            if identity not in self._reported and (healed := memory.violations.get(identity)) and healed.owner == owner:
                healed.ongoing = False
                healed.until = max(healed.until, subject.changed.time if subject else 0)
                if healed.confirmable:
                    del memory.violations[identity]
        if self._reported:
            memory.open[owner] = self._reported
        self._owner, self._reported = outer

    def _sweep(self) -> None:
        state, self._survey, self._scanning = self.fold.state, None, True
        self.memory.queues.update(dict.fromkeys(state.queues))
        if state.down_at is not None:
            return
        owners = [(_POD, uid) for uid, pod in state.pods.items() if not is_settled(pod)]
        owners += [(_APPLICATION, name) for name in state.applications]
        owners += [(kind, key) for kind, _, key in (owner.partition(":") for owner in self.memory.open)]
        for kind, key in dict.fromkeys(owners):
            self.check(kind, key)
        harm.attribute(self.survey, self.ongoing())

    def _before_break(self, event: e.Event) -> None:
        state, memory = self.fold.state, self.memory
        if isinstance(event, e.DumpTaken):
            self._watched = snapshots.is_watched(state, event) and not snapshots.is_of_another_run(state, event)
            if event.partial or not snapshots.is_of_another_run(state, event):
                return
        elif isinstance(event, e.Gap):
            if not runs.breaks_continuity(state, event):
                return
            memory.gaps += bool(state.run and not state.down_at)
        self._note_run()
        self._sweep()
        memory.open, memory.deadlines, memory.due, memory.last_tick = {}, [], {}, 0
        if not isinstance(event, e.ProcessCrashed):
            memory.notes = {}
        if not isinstance(event, e.Gap):
            for violation in self.ongoing():
                violation.until = max(violation.until, state.clock)
                violation.ongoing = not isinstance(event, e.ProcessStarted | e.DumpTaken)

    def _after_dump(self, dump: e.DumpTaken) -> None:
        self._note_run()
        self._survey = None
        self.memory.dump_is_proof = self._watched or _is_quiet(dump)
        earlier = [violation for violation in self.ongoing() if violation.owner == "dump" and not dump.partial]
        self._sweep()
        self._owner = "dump"
        for rule in self.rules:
            rule.check_dump(dump)
        self._owner = ""
        for violation in earlier:
            if (identity := self.identify(violation.rule, violation.key)) not in self._reported:
                violation.ongoing = False
                if violation.confirmable:
                    del self.memory.violations[identity]
        self._reported = []
        self.memory.whole_dumps += not dump.partial
        harm.attribute(self.survey, self.ongoing())

    def _note_run(self) -> None:
        state, known = self.fold.state, self.memory.runs
        self.memory.start = self.memory.start or (state.time if state.run else 0)
        if state.run and (not known or known[-1].number != state.run):
            known.append(Run(state.run, state.known_since.seq, state.known_since.time))
            known[-1].from_start = state.started_at == state.known_since
        if known:
            known[-1].release, known[-1].release_basis = state.release, state.release_basis


def is_settled(pod: Pod) -> bool:
    """Running with everyone agreed, or gone from every book. No rule needs to look at these."""
    if pod.phase == "allocated":
        alive = pod.ended_at is None and pod.missing_at is None and pod.preempted_at is None
        return alive and pod.on_node is not None and pod.task in ("Bound", None)
    if pod.phase is not None or pod.on_node is not None or pod.in_queue is not None:
        return False
    return pod.ended_at is not None or (pod.task is None and pod.info is None)


def _is_stale(pod: Pod, state: State) -> bool:
    """Part of what is believed of it dates from before a gap, and no dump has renewed it."""
    marks = (pod.phase_at, pod.task_at, pod.on_node_at if pod.on_node else None)
    return not state.whole and any(mark and mark.seq < state.known_since.seq for mark in marks)


def _merged(earlier: Violation, later: Violation, now: Mark) -> Violation:
    """A fault stays one, and a suspicion from one dump becomes one when a later dump agrees."""
    if earlier.severity == "fault" and later.severity == "warning":
        return earlier
    if earlier.confirmable and later.confirmable and earlier.noticed and now.time >= earlier.noticed.time + GRACE:
        cited = {link.seq for link in earlier.chain}
        if news := [link for link in later.chain if link.seq not in cited]:
            later.severity, later.doubt, later.confirmable, later.tentative = "fault", "", False, False
            later.chain = earlier.chain + news
    if later.severity == earlier.severity:
        later.noticed = earlier.noticed
    if earlier.first.seq < later.first.seq:
        # One thing has led to another, or the same is seen again. Either way it began where it first did.
        cited = {link.seq for link in later.chain}
        kept = [link for link in earlier.chain if earlier.pattern != later.pattern or link.seq == earlier.first.seq]
        later.first, later.chain = earlier.first, [link for link in kept if link.seq not in cited] + later.chain
    later.harms, later.corroboration = earlier.harms, earlier.corroboration
    return later


def _is_quiet(dump: e.DumpTaken) -> bool:
    """Nothing inside the dump is younger than the grace."""
    applications = dump.applications or []
    times = [application.since for application in applications]
    times += [claim.since for application in applications for claim in (*application.asks, *application.allocations)]
    times += [pod.changed for pod in dump.cached_pods or []]
    return not dump.partial and max([dump.started, *times]) < dump.time - GRACE
