"""Which lines count as lost, and between which events."""

import pytest

from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import completeness as line
from ykreplay.fsm.state import Completeness, Mark, Pod, Silence, State

UNASKED = line.ADDED | line.INITIALISED | line.ALLOCATED
UNENDED = line.ADDED | line.STOPPED


def at(seq):
    return Mark(seq, seq * SECOND)


def with_pod(lines, *silences, from_start=True, changed=500, **marks):
    pod = Pod("uid", changed=at(changed), lines=lines, **{name: at(seq) for name, seq in marks.items()})
    state = State(log_time=1000 * SECOND, known_since=at(1), started_at=at(1) if from_start else None)
    state.pods["uid"], state.completeness = pod, Completeness(past_silences=list(silences))
    return state


def silent(logger, since, until, shown_by=None):
    return Silence(logger, at(since), True, at(until), True, shown_by)


@pytest.mark.parametrize(
    ("lines", "marks", "stretch"),
    [
        (UNASKED, {"added_at": 10, "bound_at": 20}, (10, 20)),
        (UNASKED, {"added_at": 10, "asked_at": 15}, (10, 500)),
        (line.INITIALISED, {}, (1, 500)),
        (line.INITIALISED, {"asked_at": 15}, (15, 500)),
        (UNENDED, {"added_at": 10, "phase_at": 30, "ended_at": 40}, (40, 500)),
        (UNENDED, {"added_at": 10, "phase_at": 30}, (30, 500)),
        (UNENDED, {"added_at": 10}, (500, 500)),
    ],
)
def test_a_lost_line_lies_in_the_start_or_the_end_of_its_pod(lines, marks, stretch):
    assert line.estimate(with_pod(lines, **marks)).stretches == [stretch]


@pytest.mark.parametrize(("lines", "missing"), [(UNASKED, 1), (UNASKED & ~line.ADDED, 0)])
def test_in_mid_run_only_a_pod_that_was_seen_to_arrive_owes_its_first_lines(lines, missing):
    assert line.estimate(with_pod(lines, from_start=False)).missing == missing


@pytest.mark.parametrize(("changed", "missing"), [(998, 1), (999, 0)])
def test_a_pod_that_has_just_changed_may_be_in_the_middle_of_a_step(changed, missing):
    assert line.estimate(with_pod(UNASKED, changed=changed)).missing == missing


@pytest.mark.parametrize(("until", "missing"), [(140, 0), (139, 1)])
def test_a_pod_may_have_arrived_in_a_silence_of_the_minute_before_its_ask(until, missing):
    state = with_pod(line.INITIALISED, silent(loggers.SHIM_CONTEXT, 100, until), asked_at=200)
    tally = line.estimate(state)
    assert (tally.missing, tally.silences[0].shown_by is None) == (missing, bool(missing))
    assert state.completeness.silences[0].shown_by is None


def test_a_logger_that_is_known_to_be_quiet_takes_the_blame_from_another():
    client, partition = silent(loggers.SHIM_CLIENT, 1, 9), silent(loggers.CORE_PARTITION, 1, 9, shown_by=at(2))
    assert line.blame_silence(with_pod(0, client, partition), [client.logger, partition.logger], at(3), at(4))
    assert client.shown_by is None


def test_very_many_losses_become_one_stretch():
    tally = Completeness()
    for seq in range(1000):
        line.note_loss(tally, seq, seq + 1)
    assert len(tally.stretches) == 1000
    line.note_loss(tally, 5, 6)
    assert (tally.missing, tally.stretches) == (1001, [(0, 1000)])
