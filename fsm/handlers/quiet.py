"""Quiet loggers: which have been silent since the levels could last change, and what is then unknown."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.releases import NODE_LEDGER_LINES
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import completeness
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import Mark, Pod, Silence, State

# The core takes on new levels a little after the shim, so a line this soon after a reload may be under the old ones.
_RELOAD_TAKES = SECOND
_MAX_PAST_SILENCES = 500


def listen(state: State, since: Mark, after_reload: bool) -> None:
    """From here on, each logger counts as silent until it writes."""
    silent = state.completeness.silent
    for logger in loggers.LOGGERS:
        if logger not in silent:
            silent[logger] = Silence(logger, since, after_reload)
        elif after_reload:
            silent[logger].until = since


@applies(e.SettingsReloaded)
def settings_reloaded(ledgers: Ledgers, event: e.SettingsReloaded) -> None:
    state = ledgers.state
    if abs(event.time - state.reloaded_time) > _RELOAD_TAKES:
        state.reloaded_time = event.time
        listen(state, ledgers.now, after_reload=not state.recovering)


def hear(state: State, logger: str, now: Mark) -> None:
    """Ends the silence of a logger that has written a line."""
    tally = state.completeness
    silence = tally.silent.pop(logger)
    if now.time <= state.reloaded_time + _RELOAD_TAKES:
        after_reload = silence.after_reload or silence.until is not None
        tally.silent[logger] = Silence(logger, silence.until or silence.since, after_reload)
    if silence.until or silence.is_set:
        silence.until, silence.ended = silence.until or now, True
        tally.past_silences.append(silence)
        if len(tally.past_silences) > _MAX_PAST_SILENCES:
            tally.past_silences.remove(min(tally.past_silences, key=lambda past: past.shown_by is not None))
    elif silence.shown_by:
        # Its level cannot have changed, so the line that it owed was lost.
        completeness.note_loss(tally, silence.since.seq, silence.shown_by.seq)


def see_levels(state: State, dump: e.DumpTaken) -> None:
    """Takes a dump's word for which of the silent loggers are set to WARN."""
    for logger in dump.quiet_loggers:
        if (silence := state.completeness.silent.get(logger)) and not silence.is_set:
            silence.shown_by, silence.is_set = Mark(dump.seq, dump.time), True


def allow_for_quiet_loggers(ledgers: Ledgers) -> None:
    """Once a second: looks for proof that a logger is quiet, and gives up the beliefs that depend on one."""
    state = ledgers.state
    tally = state.completeness
    if not state.touched_pods or not state.log_time or state.simulated:
        return
    quiet = any(silence.shown_by for silence in tally.silent.values())
    if not quiet and not _may_owe_lines(state):
        return
    pods = [state.pods[uid] for uid in state.touched_pods if uid in state.pods]
    for pod in pods:
        if completeness.is_at_rest(pod, state):
            completeness.look_for_quiet_loggers(pod, state)
    # A dump makes the state whole again, until the next thing happens.
    if any(pod.changed.seq > state.snapshot_seq for pod in pods):
        _give_up_totals(state)
    for pod in pods:
        _infer_steps(ledgers, pod)


def _may_owe_lines(state: State) -> bool:
    """Whether a logger that writes about every pod is silent."""
    silent = state.completeness.silent.keys() & completeness.POD_LOGGERS
    if not state.may_be(NODE_LEDGER_LINES):
        silent.discard(loggers.CORE_NODE)
    return bool(silent)


def _give_up_totals(state: State) -> None:
    is_quiet = state.completeness.is_quiet
    if any(map(is_quiet, loggers.OF_LEDGERS)):
        state.whole = False
    if any(map(is_quiet, loggers.writers_of_kind(e.ForeignPodAdded, state.releases))):
        for node in state.nodes.values():
            node.occupied_known = False


def _infer_steps(ledgers: Ledgers, pod: Pod) -> None:
    """Lets the lines of one half stand in for those that the other does not write."""
    is_quiet = ledgers.state.completeness.is_quiet
    if is_quiet(loggers.SHIM_FSM):
        pod.task = pod.task_at = None
        if pod.lines & completeness.STOPPED:
            pod.ended_at = pod.ended_at or pod.changed
    if pod.ended_at is None:
        if is_quiet(loggers.CORE_PARTITION) and pod.lines & completeness.TOLD and pod.phase == "pending":
            ledgers.allocate(pod, None)
    elif is_quiet(loggers.CORE_PARTITION) or (is_quiet(loggers.CORE_APPLICATION) and pod.phase == "pending"):
        ledgers.release(pod)
