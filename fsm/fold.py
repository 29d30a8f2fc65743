"""Events in, state out. The fold mirrors the scheduler: it never throws on a mistake, and never repairs one."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import circumstances, completeness, history
from ykreplay.fsm.handlers import cluster, dumps, given, kubectl, lists, quiet, runs, shim
from ykreplay.fsm.handlers.core import allocations, applications, asks, replacements
from ykreplay.fsm.handlers.registry import HANDLERS, Handler
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import LOG_LAG, Mark, Pod, State
from ykreplay.fsm.tables import Shim, Task

# Importing them fills the registry.
HANDLER_MODULES = (
    allocations,
    applications,
    asks,
    cluster,
    dumps,
    given,
    kubectl,
    lists,
    quiet,
    replacements,
    runs,
    shim,
)

# A finished pod stays for longer than the rules' grace, since late lines still name it.
_KEEP_FINISHED = 15 * SECOND
# A pod or application that ended oddly may be named again at any time, so these are limited by number.
_MAX_LINGERING_PODS = 10_000
_MAX_FAILED_APPLICATIONS = 2_000
_DUMP_TAKES = 10 * SECOND  # from its timestamp to the line that the shim writes for it, at the most

# Event records that report a change, and so show that nothing else changed before them.
_DRIVING = (e.ApplicationPlaced, e.ApplicationMoved, e.AskAdded, e.AskRemoved, e.Allocated, e.AllocationReleased)
# These may follow a silence in which anything could have happened.
_AFTER_SILENCE = frozenset({e.Gap, e.ProcessStarted})
_BREAKS = _AFTER_SILENCE | {e.ProcessStopped, e.ProcessCrashed, e.DumpTaken}

_HANDLERS: dict[type[e.Event], Handler] = dict.fromkeys(e.KINDS.values(), lambda *_: None) | HANDLERS
_WRITERS = dict.fromkeys(e.KINDS.values(), "") | loggers.WRITERS


class Fold(Ledgers):
    """Applies events to a state, moves its clock on, and drops what has finished."""

    def __init__(self, state: State | None = None, on_tick: Callable[[], None] | None = None) -> None:
        """`on_tick` runs once for each second of evidence, with the clock moved on and the state not yet changed."""
        super().__init__(state or State())
        self._on_tick = on_tick
        self.on_break: Callable[[e.Event], None] | None = None  # runs before an event that may end what is known
        self._handlers = _HANDLERS.copy()
        for kind in loggers.SHARED_KINDS:
            self._handlers[kind] = partial(_heard_first, self._handlers[kind])
        for kinds, source in circumstances.SOURCES:
            self.after(kinds, partial(self._hand_out_from, source))

    def _hand_out_from(self, source: circumstances.Source, event: e.Event) -> None:
        if self.histories is not None:
            self.histories.extend(source(self.state, event))

    def after(self, kinds: Iterable[type[e.Event]], hook: Callable[[Any], None]) -> None:
        """Has the hook called after each event of those kinds."""
        for kind in kinds:
            self._handlers[kind] = partial(_followed, self._handlers[kind], hook)

    def apply(self, event: e.Event) -> None:
        self.apply_all((event,))

    def apply_all(self, events: Iterable[e.Event]) -> State:
        for event in events:
            state, kind = self.state, type(event)
            seq, time = event.seq, event.time
            if event.origin == "log" and state.run and kind not in _BREAKS:
                if time > state.log_time:
                    state.log_time = time
                    self._advance(time)
                self.now, state.seq = Mark(seq, time), seq
                writer = _WRITERS[kind]
                if writer in state.completeness.silent:
                    quiet.hear(state, writer, self.now)
            else:
                if self.on_break and kind in _BREAKS:
                    self.on_break(event)
                self._approach(event)
                self.state.seq = seq
            self._handlers[kind](self, event)
        return self.state

    def _approach(self, event: e.Event) -> None:
        """Moves the clocks on to an event that is not simply the next line of a running log."""
        state, time = self.state, event.time
        state.time = max(state.time, time)
        self.now = Mark(event.seq, time or state.time)
        if event.origin == "log" and time % SECOND:
            state.log_lag = LOG_LAG
        if event.origin == "log" and type(event) is not e.Gap:
            state.log_time = max(state.log_time, time)
        if not state.run and event.origin != "snapshot" and type(event) not in _AFTER_SILENCE:
            runs.begin_run(self, seen_from_start=False)
        elif event.origin == "record" and type(event) in _DRIVING and time > state.log_time + SECOND:
            if state.shim_visible:
                runs.lose_sight_of_shim(state)
                state.known_since = self.now  # the log may have ended in the middle of a step
            self._advance(time)

    def _advance(self, time: int) -> None:
        state = self.state
        if time > state.clock:
            state.clock = time
            if time > state.time:
                state.time = time
            if time >= state.next_tick:
                self.tick()

    def tick(self) -> None:
        state = self.state
        state.next_tick = state.clock + SECOND
        if state.unlogged_dump and state.log_time > state.unlogged_dump.time + _DUMP_TAKES:
            now = Mark(state.seq + 1, state.log_time)
            completeness.note_missing(state, [loggers.SHIM_CONTEXT], state.unlogged_dump, now)
            state.unlogged_dump = None
        quiet.allow_for_quiet_loggers(self)
        if self._on_tick:
            self._on_tick()
        self._drop_finished()

    def _drop_finished(self) -> None:
        state, now = self.state, self.state.clock
        pods, finished, lingering = state.pods, state.finished, state.lingering
        for uid in state.touched_pods:
            pod = pods.get(uid)
            if pod is not None and pod.phase is None:
                finished.pop(uid, None)
                if not _is_idle(pod):
                    continue
                if pod.phase_at is not None and (pod.ended_at is not None or pod.task is None):  # both halves agree
                    finished[uid] = now
                    lingering.pop(uid, None)
                else:
                    lingering[uid] = None
        for uid in _pop_expired(finished, now - _KEEP_FINISHED):
            self._forget(uid)
        while len(lingering) > _MAX_LINGERING_PODS:
            self._forget(_pop_oldest(lingering))
        self._drop_finished_applications()
        state.touched_pods, state.touched_applications = {}, {}

    def _forget(self, uid: str) -> None:
        state = self.state
        if (pod := state.pods.get(uid)) and _is_idle(pod):
            completeness.count_lines_of(pod, state, state.completeness)
            if self.histories is not None and (part := history.of_pod(state, pod)):
                self.histories.append(part)
            del state.pods[uid]
            if pod.allocation_id and state.allocation_ids.get(pod.allocation_id) == uid:
                del state.allocation_ids[pod.allocation_id]
            state.remembered.pop(uid, None)
            if application := state.applications.get(pod.application or ""):
                application.pods.pop(uid, None)
                if not application.pods:
                    state.touched_applications[application.id] = None

    def _drop_finished_applications(self) -> None:
        state = self.state
        finished = state.finished_applications
        for name in state.touched_applications:
            if (application := state.applications.get(name)) and not application.alive and not application.pods:
                finished.setdefault(name, state.clock)
        for name in _pop_expired(finished, state.clock - _KEEP_FINISHED):
            application = state.applications.get(name)
            if application is None or application.alive or application.pods:
                continue
            self.hand_out_application(application)
            # Up to 1.4 the shim keeps a failed application, and new pods join it.
            if application.shim_state == Shim.FAILED:
                state.failed_applications[name] = None
            else:
                del state.applications[name]
        while len(state.failed_applications) > _MAX_FAILED_APPLICATIONS:
            name = _pop_oldest(state.failed_applications)
            if (application := state.applications.get(name)) and not application.alive and not application.pods:
                del state.applications[name]


def _followed(handler: Handler, hook: Callable[[Any], None], ledgers: Ledgers, event: e.Event) -> None:
    handler(ledgers, event)
    hook(event)


def _heard_first(handler: Handler, ledgers: Ledgers, event: e.Event) -> None:
    """Ends the silence of the logger of an event whose kind alone does not tell it, and then applies the event."""
    state = ledgers.state
    if event.origin == "log":
        for logger in loggers.writers_of(event, state.releases):
            if logger in state.completeness.silent:
                quiet.hear(state, logger, ledgers.now)
    handler(ledgers, event)


def _is_idle(pod: Pod) -> bool:
    """Whether no ledger has it, and the shim does not count it as alive."""
    if pod.phase is not None or pod.on_node is not None or pod.in_queue is not None or pod.reserved is not None:
        return False
    return pod.ended_at is not None or pod.dropped or pod.task in (None, Task.FAILED)


def _pop_oldest(names: dict[str, None]) -> str:
    oldest = next(iter(names))
    del names[oldest]
    return oldest


def _pop_expired(since: dict[str, int], before: int) -> list[str]:
    """Takes out the names from before that time. The dict is in order of time."""
    names = []
    for name, time in since.items():
        if time >= before:
            break
        names.append(name)
    for name in names:
        del since[name]
    return names
