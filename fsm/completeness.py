"""How much of a log is missing, estimated from lines that always come together.

Only a line that another line proves to have been written counts as missing. A step that merely should have
followed does not: that is what a fault looks like.
"""

from functools import cache
from typing import NamedTuple

from ykreplay.fsm.state import Completeness, Pod, State

# The lines of the log about one pod, as the bits of `Pod.lines`.
(
    ADDED, INITIALISED, ASKED, CHARGED, ALLOCATED, PAIRED, SWAPPED, RECOVERED, TOLD, BINDING, BOUND,
    ENDED, STOPPED, RECEIVED, CREDITED, RELEASED, CONFIRMED, REPLACED,
    WATCHED,  # not a line: the log was there when the pod's life began
) = (1 << bit for bit in range(19))  # fmt: skip

# Not every run writes these: the node's lines begin with 1.6.1, and a plugin of kube-scheduler binds nothing itself.
_OPTIONAL = CHARGED | CREDITED | BINDING
_MAX_STRETCHES = 1000


class Implication(NamedTuple):
    given: int  # all of these lines
    written: int  # prove one of these


_IMPLICATIONS = (
    Implication(WATCHED | INITIALISED, ADDED),
    Implication(WATCHED | ALLOCATED, ASKED),
    Implication(WATCHED | PAIRED, ASKED),
    Implication(ASKED | ALLOCATED, CHARGED),
    Implication(WATCHED | TOLD, ALLOCATED | SWAPPED | RECOVERED),
    Implication(TOLD | BOUND, BINDING | RECOVERED),
    Implication(ADDED | STOPPED, ENDED),
    Implication(TOLD | RELEASED, RECEIVED),
    Implication(TOLD | RELEASED, CREDITED),
    Implication(TOLD | RECEIVED | CREDITED, RELEASED),
    Implication(TOLD | REPLACED, CONFIRMED),
)


@cache
def _missing(lines: int, never_written: int) -> tuple[int, int, int]:
    """How many lines were proven to be written, and how many are not there, from the pod's start and from its end."""
    proven = [
        found.written
        for found in _IMPLICATIONS
        if lines & found.given == found.given and not found.written & never_written
    ]
    absent = [written for written in proven if not lines & written]
    early = sum(written < ENDED for written in absent)
    return len(proven), early, len(absent) - early


def count_lines_of(pod: Pod, state: State, tally: Completeness) -> None:
    """For a pod at rest: the lines of one step come from several goroutines, in no fixed order."""
    lines = pod.lines | (WATCHED if pod.lines & ADDED or state.known_since == state.started_at else 0)
    expected, early, late = _missing(lines, _OPTIONAL & ~state.optional_lines)
    tally.expected += expected
    if early:
        started = pod.added_at or pod.asked_at or state.known_since
        note_loss(tally, started.seq, (pod.bound_at or pod.changed).seq, early)
    if late:
        note_loss(tally, (pod.ended_at or pod.phase_at or pod.changed).seq, pod.changed.seq, late)


def note_loss(tally: Completeness, after: int, before: int, lines: int = 1) -> None:
    """Lines are missing somewhere between those two events."""
    tally.missing += lines
    tally.stretches.append((after, before))
    if len(tally.stretches) > _MAX_STRETCHES:
        tally.stretches = [(min(first for first, _ in tally.stretches), max(last for _, last in tally.stretches))]


def estimate(state: State) -> Completeness:
    """For this run so far. A pod that has only just changed may be in the middle of a step."""
    tally = Completeness(state.completeness.expected, state.completeness.missing, list(state.completeness.stretches))
    for pod in state.pods.values():
        if pod.lines and pod.changed.time < state.log_time - state.log_lag:
            count_lines_of(pod, state, tally)
    return tally
