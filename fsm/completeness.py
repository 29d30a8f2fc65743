"""How much of a log is missing, estimated from lines that always come together.

Only a line that another line proves to have been written counts as missing. A step that merely should have followed
does not, nor does a dump that differs from the log: that is what a fault or a race looks like. A line that a silent
logger owes is no loss either. It shows that the logger is set to WARN.
"""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.releases import LOGGER_COLUMN, NODE_LEDGER_LINES
from ykreplay.eventstore.model.times import MINUTE
from ykreplay.fsm.state import Completeness, Mark, Pod, State

# The lines of the log about one pod, as the bits of `Pod.lines`. Those before ENDED belong to its start.
(
    ADDED, INITIALISED, ASKED, CHARGED, ALLOCATED, PAIRED, SWAPPED, RECOVERED, TOLD, BINDING, BOUND,
    ENDED, STOPPED, RECEIVED, CREDITED, RELEASED, CONFIRMED, REPLACED,
    WATCHED,  # not a line: the log was there when the pod's life began
) = (1 << bit for bit in range(19))  # fmt: skip

# Not every run writes these: the node's lines begin with 1.6.1, and a plugin of kube-scheduler binds nothing itself.
_OPTIONAL = CHARGED | CREDITED | BINDING
_MAX_STRETCHES = 1000
_ADDED_BEFORE_ASKED = MINUTE  # by at most this much, unless the pod waits for its gang


class Implication(NamedTuple):
    given: int  # all of these lines
    written: int  # prove one of these
    writers: tuple[str, ...]  # the loggers of those, the likeliest first


_IMPLICATIONS = (
    Implication(WATCHED | INITIALISED, ADDED, (loggers.SHIM_CONTEXT,)),
    Implication(WATCHED | ASKED, INITIALISED, (loggers.SHIM_FSM,)),
    Implication(WATCHED | ALLOCATED, ASKED, (loggers.CORE_APPLICATION,)),
    Implication(WATCHED | PAIRED, ASKED, (loggers.CORE_APPLICATION,)),
    Implication(ASKED | ALLOCATED, CHARGED, (loggers.CORE_NODE,)),
    Implication(WATCHED | TOLD, ALLOCATED | SWAPPED | RECOVERED, (loggers.CORE_PARTITION,)),
    Implication(WATCHED | BINDING, TOLD, (loggers.SHIM_FSM,)),
    Implication(TOLD | BOUND, BINDING | RECOVERED, (loggers.SHIM_CLIENT, loggers.CORE_PARTITION)),
    Implication(ADDED | STOPPED, ENDED, (loggers.SHIM_FSM,)),
    Implication(TOLD | STOPPED, ENDED, (loggers.SHIM_FSM,)),
    Implication(TOLD | RELEASED, RECEIVED, (loggers.CORE_PARTITION,)),
    Implication(TOLD | RELEASED, CREDITED, (loggers.CORE_NODE,)),
    Implication(TOLD | RECEIVED | CREDITED, RELEASED, (loggers.CORE_PARTITION,)),
    Implication(TOLD | REPLACED, CONFIRMED, (loggers.CORE_PARTITION,)),
)
POD_LOGGERS = frozenset(logger for implication in _IMPLICATIONS for logger in implication.writers)


@cache
def _check(lines: int, never_written: int) -> tuple[int, list[Implication]]:
    """How many lines are proven to have been written, and the implications whose line is not there."""
    applying = [one for one in _IMPLICATIONS if lines & one.given == one.given and not one.written & never_written]
    proven = {one.written: one for one in applying}.values()  # a line that is proven twice counts once
    return len(proven), [one for one in proven if not lines & one.written]


def _lines_of(pod: Pod, state: State) -> int:
    watched = pod.lines & ADDED or state.known_since == state.started_at
    return pod.lines | WATCHED if watched else pod.lines


def _span_of(line: int, pod: Pod, state: State) -> tuple[Mark, Mark]:
    """Between which events that line of the pod was due."""
    if line >= ENDED:
        return pod.ended_at or pod.phase_at or pod.changed, pod.changed
    began = pod.added_at or state.known_since
    if pod.asked_at and not pod.added_at:
        began = Mark(pod.asked_at.seq, pod.asked_at.time - _ADDED_BEFORE_ASKED)
    return began, pod.bound_at or pod.changed


def count_lines_of(pod: Pod, state: State, tally: Completeness) -> None:
    """Adds a pod to the tally. It must be at rest, as several goroutines write the lines of one step."""
    expected, absent = _check(_lines_of(pod, state), _OPTIONAL & ~state.optional_lines)
    tally.expected += expected
    for implication in absent:
        after, before = _span_of(implication.written, pod, state)
        note_missing(state, implication.writers, after, before, tally=tally)


def look_for_quiet_loggers(pod: Pod, state: State) -> None:
    """Notes which silent loggers owe a line about a pod at rest, without waiting for the pod's end."""
    never_written = 0
    if not state.must_be(NODE_LEDGER_LINES):
        never_written |= CHARGED | CREDITED
    if state.plugin_mode is not False:
        never_written |= BINDING
    for implication in _check(_lines_of(pod, state), never_written & ~state.optional_lines)[1]:
        blame_silence(state, implication.writers, *_span_of(implication.written, pod, state))


def blame_silence(
    state: State, writers: Sequence[str], after: Mark, before: Mark, tally: Completeness | None = None
) -> bool:
    """Whether one of the loggers that owe a line between two events was silent then. If so, that is shown."""
    if not state.may_be(LOGGER_COLUMN):
        return False
    silences = (tally or state.completeness).silences
    found = [one for one in silences if one.logger in writers and one.overlaps(after, before)]
    if found and not any(silence.shown_by for silence in found):
        min(found, key=lambda silence: writers.index(silence.logger)).shown_by = before
    return bool(found)


def note_missing(
    state: State, writers: Sequence[str], after: Mark, before: Mark, lines: int = 1, tally: Completeness | None = None
) -> None:
    """Lines are missing between two events: either their logger was quiet, or they were lost."""
    if not blame_silence(state, writers, after, before, tally):
        note_loss(tally or state.completeness, after.seq, before.seq, lines)


def note_loss(tally: Completeness, after: int, before: int, lines: int = 1) -> None:
    """Lines were lost somewhere between those two events."""
    tally.missing += lines
    tally.stretches.append((after, before))
    if len(tally.stretches) > _MAX_STRETCHES:
        tally.stretches = [(min(first for first, _ in tally.stretches), max(last for _, last in tally.stretches))]


def is_at_rest(pod: Pod, state: State) -> bool:
    """A pod that has only just changed may be in the middle of a step."""
    return pod.changed.time < state.log_time - state.log_lag


def estimate(state: State) -> Completeness:
    """The tally for this run so far, with its living pods. The state is left as it is."""
    so_far = state.completeness
    tally = replace(
        so_far,
        stretches=list(so_far.stretches),
        silent={logger: copy(silence) for logger, silence in so_far.silent.items()},
        past_silences=[copy(silence) for silence in so_far.past_silences],
    )
    for pod in state.pods.values():
        if pod.lines and is_at_rest(pod, state):
            count_lines_of(pod, state, tally)
    return tally
