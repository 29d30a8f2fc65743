"""The fold with the rules beside it. Rules look at what changed and at deadlines, never at everything per event."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import repeat
from operator import or_
from typing import Any

import msgspec

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import completeness, saving
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.handlers import dumps, runs
from ykreplay.fsm.ledgers import MachineMove
from ykreplay.fsm.state import Application, Mark, Node, Pod, State, latest
from ykreplay.replay.diagnosis import complaints, harm
from ykreplay.replay.diagnosis.context import DUMP, GRACE, RuleContext
from ykreplay.replay.diagnosis.findings import Run
from ykreplay.replay.diagnosis.memory import Healing, Memory, MemoryOf, Pause, Violation
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.rules import RULES

_POD, _APPLICATION, _NODE = "pod", "application", "node"

_ANY_EVIDENCE: Any = reduce(or_, (kind for rule in RULES for kind in rule.reports))
decode_memory: Callable[[bytes], Memory] = msgspec.json.Decoder(MemoryOf[_ANY_EVIDENCE]).decode

Hooks = list[Callable[[Any], None]]
Subject = Pod | Application | Node


class Checker:
    def __init__(
        self, state: State | None = None, memory: Memory | None = None, rules: Iterable[type[Rule]] = RULES
    ) -> None:
        self.fold, self.memory = Fold(state, self._tick), memory or Memory()
        self.fold.on_refused, self.fold.on_break = self._refused, self._before_break
        self._context, self._patcher = RuleContext(self.fold, self.memory), saving.Patcher()
        self.rules = [rule(self._context) for rule in rules]
        self._checks = {kind: self._having(f"check_{kind}") for kind in (_POD, _APPLICATION, _NODE)}
        self._settled_checks: Hooks = [
            rule.check_pod for rule in self.rules if rule.has("check_pod") and not rule.skips_settled
        ]
        after = self.fold.after
        after((e.DumpTaken,), self._after_dump)
        after((e.PodsListed, e.NodesListed), self._after_list)
        after((e.ProcessStarted, e.Gap, e.ReleaseIdentified, e.ProcessCrashed), lambda _: self._note_run())
        after((e.Notice, e.AskRejected), lambda event: complaints.count(self.memory.complaints, event))
        after((e.LogPaused,), self._note_pause)
        for rule in self.rules:
            after(rule.after_kinds, rule.after)

    def _note_pause(self, event: e.LogPaused) -> None:
        self.memory.last_pause = Pause(Mark(event.seq, event.time), event.length)

    def _having(self, hook: str) -> Hooks:
        return [getattr(rule, hook) for rule in self.rules if rule.has(hook)]

    def _refused(self, event: e.Transition, move: MachineMove) -> None:
        for rule in self.rules:
            rule.refused(event, move)

    def save(self) -> tuple[bytes, bytes]:
        """The state may be a patch on the one that was saved before."""
        self.memory.queues.update(dict.fromkeys(self.fold.state.queues))
        return saving.to_bytes(self._patcher.save(self.fold.state)), msgspec.json.encode(self.memory)

    @classmethod
    def restore(cls, chain: Sequence[saving.Saved], memory: bytes) -> "Checker":
        return cls(saving.restored(chain), decode_memory(memory))

    def apply_all(self, events: Iterable[e.Event]) -> None:
        self.fold.apply_all(events)

    def concluded(self) -> "Checker":
        """A copy that has looked at everything once more, as if the evidence ended here."""
        copy = Checker(self.fold.state, decode_memory(msgspec.json.encode(self.memory)), map(type, self.rules))
        copy._take_stock()
        for rule in copy.rules:
            rule.check_at_end()
        return copy

    def _tick(self) -> None:
        state, memory = self.fold.state, self.memory
        pods, when = state.pods, (memory.last_tick or state.clock - SECOND) + SECOND + GRACE
        self._context.begin_round(after=memory.last_tick)
        memory.last_tick = state.clock
        every = bool(self._settled_checks)
        touched = [uid for uid in state.touched_pods if (pod := pods.get(uid)) and (every or not pod.settled)]
        if memory.open:
            touched += [uid for uid in state.touched_pods if f"{_POD}:{uid}" in memory.open]
        for kind, keys in ((_POD, touched), (_APPLICATION, list(state.touched_applications))):
            if keys:
                heapq.heappush(memory.deadlines, (when, kind, keys))
        due: dict[tuple[str, str], None] = {}
        while memory.deadlines and memory.deadlines[0][0] <= state.clock:
            _, kind, keys = heapq.heappop(memory.deadlines)
            due.update(dict.fromkeys(zip(repeat(kind), keys)))
        if state.down_at is None:
            for kind, key in due:
                self._check(kind, key)

    def _subject(self, kind: str, key: str) -> Subject | None:
        state = self.fold.state
        if kind == _POD:
            return state.pods.get(key)
        return state.nodes.get(key) if kind == _NODE else state.applications.get(key)

    def _check(self, kind: str, key: str) -> None:
        state, memory, context, owner = self.fold.state, self.memory, self._context, f"{kind}:{key}"
        subject, checks = self._subject(kind, key), self._checks[kind]
        if owner in memory.due and memory.due[owner] <= state.clock:
            del memory.due[owner]
        if type(subject) is Pod and subject.settled:
            checks = self._settled_checks
        if subject is None or (checks and type(subject) is Pod and _is_stale(subject, state)):
            checks = []
        if not checks and owner not in memory.open:
            return
        context.owner, context.reported = owner, []
        for check in checks:
            check(subject)
            context.counted_pause = None
        if owner in memory.open:
            self._close(owner, subject)
        if context.reported:
            memory.open[owner] = context.reported
        context.owner = ""

    def _close(self, owner: str, subject: Subject | None) -> None:
        """What its check no longer reports has ended or, if the belief behind it was wrong, never was."""
        for identity in self.memory.open.pop(owner):
            violation = self.memory.violations.get(identity)
            if identity in self._context.reported or violation is None or violation.owner != owner:
                continue
            corrected = latest(subject.corrected_at if subject else None).seq >= violation.noticed.seq
            passing = violation.basis.kind == "snapshot" or (corrected and violation.basis.kind != "stated")
            reappeared = violation.basis.kind == "snapshot" and _is_listed_since(subject, violation.confirmed)
            if (passing and violation.confirmed is None) or reappeared:
                self._context.withdraw(violation)
            else:
                changed = subject.changed if subject else self._context.now
                violation.heal(_healing(subject, violation), latest(changed, violation.noticed))

    def _after_list(self, event: e.PodsListed | e.NodesListed) -> None:
        # A simulated log describes pods and nodes as they come, which is no occasion to look at everything.
        if event.partial and event.origin == "log":
            return
        context, memory = self._context, self.memory
        if self.fold.state.snapshot_seq == event.seq:
            context.owner, context.reported = DUMP, []
            for rule in self.rules:
                rule.check_list(event)
            memory.open[DUMP], context.owner = memory.open.get(DUMP, []) + context.reported, ""
        self._sweep()

    def _sweep(self) -> None:
        state, context = self.fold.state, self._context
        self.memory.queues.update(dict.fromkeys(state.queues))
        if state.down_at is not None:
            return
        context.begin_round()
        owners = [(_POD, uid) for uid, pod in state.pods.items() if self._settled_checks or not pod.settled]
        owners += [(_APPLICATION, name) for name in state.applications]
        owners += [(kind, key) for kind, _, key in (owner.partition(":") for owner in self.memory.open) if key]
        owners += [(_NODE, key) for _, kind, keys in self.memory.deadlines if kind == _NODE for key in keys]
        for kind, key in dict.fromkeys(owners):
            self._check(kind, key)
        harm.attribute(context.survey, context.ongoing())

    def _take_stock(self) -> None:
        state = self.fold.state
        self._note_run()
        self._context.at_end = True
        self._sweep()
        self._context.at_end = False
        if self.memory.runs:
            self.memory.runs[-1].completeness = completeness.estimate(state)
        for violation in self._context.ongoing():
            violation.until = max(violation.until, state.clock if violation.owner != DUMP else 0)

    def _before_break(self, event: e.Event) -> None:
        state, memory = self.fold.state, self.memory
        if isinstance(event, e.DumpTaken):
            memory.dump_is_watched = dumps.is_watched(state, event) and not runs.begins_run(state, event)
        if not runs.breaks_off(state, event):
            return
        memory.gaps += isinstance(event, e.Gap) and bool(state.run and not state.down_at)
        self._take_stock()
        memory.deadlines, memory.due, memory.last_tick = [], {}, 0
        memory.open = {owner: found for owner, found in memory.open.items() if owner == DUMP}
        if not isinstance(event, e.ProcessCrashed):
            memory.notes = {}
        if runs.begins_run(state, event):
            memory.open, memory.previous_dump, memory.right_at = {}, None, {}
            for violation in self._context.ongoing():
                violation.heal("restart", Mark(event.seq, getattr(event, "started", 0) or event.time))

    def _after_dump(self, dump: e.DumpTaken) -> None:
        context, memory, whole = self._context, self.memory, dumps.is_whole(dump)
        self._note_run()
        memory.dump_is_quiet = whole and _is_quiet(dump)
        memory.whole_dumps += whole
        self._sweep()
        if whole:
            for violation in context.ongoing():
                self._confront(violation, dump)
        context.owner, context.reported, context.wrong_totals = DUMP, [], set()
        for rule in self.rules:
            rule.check_dump(dump)
        if whole:
            memory.previous_dump = Mark(dump.seq, dump.time)
            memory.right_at = {key: mark for key, mark in memory.right_at.items() if key in context.wrong_totals}
        if whole and DUMP in memory.open:
            self._close(DUMP, None)
        memory.open[DUMP], context.owner = memory.open.get(DUMP, []) + context.reported, ""
        harm.attribute(context.survey, context.ongoing())

    def _confront(self, violation: Violation, dump: e.DumpTaken) -> None:
        """A dump settles what rested on the log's silence."""
        state, now = self.fold.state, Mark(dump.seq, dump.time)
        if violation.basis.kind != "silence" or violation.confirmed or violation.owner == DUMP:
            return
        shows_pods = dump.cached_pods is not None and not state.recovering
        if not violation.owner:
            named = (self._subject(kind, key or "") for kind in (_POD, _NODE) for key in violation.evidence.subjects)
            if any(subject and subject.corrected_at == now for subject in named):
                self._context.withdraw(violation)
        elif violation.basis.dump_tells and shows_pods and violation.basis.since.seq < dump.seq:
            subject = self._subject(*violation.owner.split(":", 1))
            if subject and not state.moved_near(dump.time, subject.changed.time):
                violation.confirmed = now

    def _note_run(self) -> None:
        state, known = self.fold.state, self.memory.runs
        self.memory.start = self.memory.start or (state.time if state.run else 0)
        if state.run and (not known or known[-1].number != state.run):
            known.append(Run(state.run, state.known_since.seq, state.known_since.time))
            known[-1].simulated = state.simulated
            known[-1].from_start = state.started_at == state.known_since
        if known:
            known[-1].release, known[-1].release_basis = state.release, state.release_basis


def _healing(subject: Subject | None, violation: Violation) -> Healing:
    if not isinstance(subject, Pod):
        return "moved-on"
    if latest(subject.ended_at).seq > violation.noticed.seq and latest(subject.placed_at).seq < violation.noticed.seq:
        return "pod-ended"
    if subject.gone and latest(subject.ended_at).seq <= violation.noticed.seq:
        return "released"
    return "placed" if subject.placed_at else "moved-on"


def _is_listed_since(subject: Subject | None, confirmed: Mark | None) -> bool:
    """The list that belongs to the confirming dump has the pod after all."""
    return (
        isinstance(subject, Pod)
        and subject.phase is not None
        and latest(subject.corrected_at).seq > latest(confirmed).seq
    )


def _is_stale(pod: Pod, state: State) -> bool:
    """Part of what is believed of it dates from before a gap, and no dump has renewed it."""
    if state.whole:
        return False
    marks = (pod.phase_at, pod.task_at, pod.on_node_at if pod.on_node else None)
    return any(mark and mark.seq < state.known_since.seq for mark in marks)


def _is_quiet(dump: e.DumpTaken) -> bool:
    """Nothing inside the dump is younger than the grace."""
    applications = dump.applications or []
    times = [application.since for application in applications]
    times += [claim.since for application in applications for claim in (*application.asks, *application.allocations)]
    times += [pod.changed for pod in dump.cached_pods or []]
    return max([dump.started, *times]) < dump.time - GRACE
