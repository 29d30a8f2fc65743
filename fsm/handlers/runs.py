"""Runs, gaps and releases: what is forgotten, and what stops being certain."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import completeness, history
from ykreplay.fsm.handlers.quiet import listen
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import Given, Remembered, State, latest

# Two files, or two records around someone's prose, that are closer than this follow on from each other.
_SEAMLESS = 2 * SECOND
_MAX_REMEMBERED = 200_000


def begin_run(ledgers: Ledgers, seen_from_start: bool) -> None:
    """Starts an empty state, as a new scheduler process does. The pods that ran are remembered, to know them again."""
    old = ledgers.state
    if ledgers.histories is not None:
        ledgers.histories += history.living(old, old.down_at or ledgers.now)
    new = State(seq=old.seq, time=old.time, clock=ledgers.now.time, log_time=old.log_time, run=old.run + 1)
    new.whole, new.known_since, new.log_lag = seen_from_start, ledgers.now, old.log_lag
    new.given = Given(old.given.configurations, old.given.workloads, settings=old.given.settings)
    if seen_from_start:
        new.started_at, new.capacity = ledgers.now, {}
    # A crash loop can end a run before it has recovered anything.
    new.remembered = old.remembered if len(old.remembered) < _MAX_REMEMBERED else {}
    for pod in old.pods.values():
        if pod.ended_at:
            new.remembered.pop(pod.uid, None)
        elif pod.phase == "allocated":
            application = old.application_of(pod)
            user = application.user if application else None
            new.remembered[pod.uid] = Remembered(pod.name, pod.resource, pod.node, pod.group, user, pod.phase_at)
    if old.release_basis == "given":
        new.release, new.releases, new.release_basis = old.release, old.releases, "given"
    listen(new, ledgers.now, after_reload=False)
    ledgers.state = new


def name_release(state: State, release: str | None, given: bool = False) -> None:
    """Sets the run's release. One that the user gave outranks what the evidence says."""
    if release and (given or state.release_basis != "given"):
        state.release, state.releases = release, tuple(releases.nearest(release))
        state.release_basis = "given" if given else "logged"


def breaks_continuity(state: State, gap: e.Gap) -> bool:
    """Whether events may have been missed at a gap. A log follows on only from a log, which sees the most."""
    reached = state.log_time if gap.origin == "log" else state.clock
    return gap.certain or state.down_at is not None or not state.run or abs(gap.time - reached) > _SEAMLESS


def begins_run(state: State, event: e.Event) -> bool:
    """Whether the event is the first sign of another scheduler process."""
    if isinstance(event, e.DumpTaken):
        later = bool(event.started) and event.started > state.clock + SECOND
        return not state.run or (later and not (event.partial and state.log_time))
    if isinstance(event, e.ProcessStarted):
        just_begun = state.shim_visible and state.whole and not (state.nodes or state.pods or state.down_at)
        # A second sign of one start: a later line, one that a collector repeated, or a record beside the shim's lines.
        repeated = event.time == latest(state.started_at).time
        return not (just_begun and (event.inferred or repeated or event.origin == "record"))
    return isinstance(event, e.Gap) and (not state.run or state.down_at is not None)


def breaks_off(state: State, event: e.Event) -> bool:
    """Whether the evidence stops following the run here: at a gap, a stop, a crash or the next start."""
    if isinstance(event, e.Gap):
        return breaks_continuity(state, event)
    return isinstance(event, e.ProcessStopped | e.ProcessCrashed) or begins_run(state, event)


@applies(e.ProcessStarted)
def process_started(ledgers: Ledgers, event: e.ProcessStarted) -> None:
    if not begins_run(ledgers.state, event):
        return
    begin_run(ledgers, seen_from_start=True)
    ledgers.state.shim_visible, ledgers.state.plugin_mode = event.origin == "log", event.plugin_mode
    ledgers.state.simulated = event.simulated
    name_release(ledgers.state, event.release, event.given)


@applies(e.ProcessStopped, e.ProcessCrashed)
def process_ended(ledgers: Ledgers, event: e.ProcessStopped | e.ProcessCrashed) -> None:
    ledgers.state.down_at = ledgers.now
    if isinstance(event, e.ProcessCrashed) and ledgers.state.release_basis in ("", "inferred"):
        name_release(ledgers.state, event.release)


@applies(e.ReleaseIdentified)
def release_identified(ledgers: Ledgers, event: e.ReleaseIdentified) -> None:
    state = ledgers.state
    if event.given:
        name_release(state, event.since, given=True)
    elif state.release_basis in ("", "inferred"):
        state.release = releases.label(event.since, event.until)
        state.releases = tuple(releases.between(event.since, event.until) or releases.nearest(event.since))
        state.release_basis = "inferred"


@applies(e.RecoveryStarted, e.RecoveryFinished)
def recovery(ledgers: Ledgers, event: e.RecoveryStarted | e.RecoveryFinished) -> None:
    ledgers.state.recovering = type(event) is e.RecoveryStarted


@applies(e.Gap)
def gap(ledgers: Ledgers, event: e.Gap) -> None:
    state = ledgers.state
    if begins_run(state, event):
        begin_run(ledgers, seen_from_start=False)
    elif breaks_continuity(state, event):
        lose_track(ledgers)


def lose_track(ledgers: Ledgers) -> None:
    """After a gap the state is kept, but no longer known to be complete."""
    state = ledgers.state
    _close_stretch(state)
    listen(state, ledgers.now, after_reload=False)
    state.unlogged_dump = None
    state.whole, state.known_since, state.recovering, state.resizes = False, ledgers.now, False, []
    state.clock = max(state.clock, ledgers.now.time)
    for application in state.applications.values():
        application.whole = False
    for node in state.nodes.values():
        node.whole = node.occupied_known = False
        node.uncounted.clear()


def lose_sight_of_shim(state: State) -> None:
    """The log has ended and other evidence goes on, so what the log said about tasks goes stale."""
    _close_stretch(state)
    state.shim_visible = False
    for pod in state.pods.values():
        pod.task = pod.task_at = None
    for application in state.applications.values():
        application.shim_state = application.shim_at = application.submitted_at = None


def _close_stretch(state: State) -> None:
    """Ends the count of lost lines, since no line before a break in the log shows that one after it is missing."""
    state.completeness, state.seen_since = completeness.estimate(state), state.seq
    for pod in state.pods.values():
        pod.lines = 0
