"""Telling a forward step of the clock from a stall or a quiet hour, which leave the same silence in a log.

Go's timers ignore the wall clock, so one that runs across the silence measures the step. Without a timer, the sign is
that parts which do not wait for each other all break off in mid-step and go on together, with nothing to catch up on.
A stall stops one part, and in a quiet hour none is in mid-step. A silence that may be a stall or a step is a pause.
"""

from collections import Counter
from itertools import dropwhile, takewhile
from statistics import median_low
from typing import NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import COMPLETING_TIMER, MILLISECOND, SECOND

LEAST_STEP = 8 * SECOND  # a smaller one is within every rule's grace

_REACH = COMPLETING_TIMER + 2 * SECOND  # how far to look on each side of a silence
_AT_ONCE = 200 * MILLISECOND
_PROMPTLY = 3 * SECOND  # the shim takes two ticks of a second to submit a new application's pod
_BUSY_SECONDS = 5  # with news from Kubernetes in so many, more must have come during a stall
_NEWS = (e.PodAdded, e.PodEnded)
_BREAKS = (e.Gap, e.ProcessStarted, e.ProcessStopped, e.ProcessCrashed, e.ClockStepped, e.RecoveryFinished)
# The part of the scheduler that leads a pod or an application from one event to its next, without waiting for room.
_PARTS: dict[tuple[type[e.Event], type[e.Event]], str] = {
    (e.ApplicationAdded, e.ApplicationSubmitted): "submitting applications",
    (e.ApplicationPlaced, e.PlaceholderCreated): "submitting applications",
    (e.PodAdded, e.TaskMoved): "submitting pods",
    (e.ApplicationSubmitted, e.ApplicationPlaced): "the core's inbox",
    (e.TaskMoved, e.AskAdded): "the core's inbox",
    (e.PodEnded, e.AskRemoved): "the core's inbox",
    (e.PodEnded, e.ReleaseReceived): "the core's inbox",
    (e.PodEnded, e.AllocationReleased): "the core's inbox",
    (e.NodeCharged, e.Allocated): "allocating",
    (e.Allocated, e.BindStarted): "binding",
    (e.BindStarted, e.TaskMoved): "binding",
    (e.ReleaseRequested, e.PodEnded): "deleting",
}
# These only ever follow other work. A quiet hour ends with news from Kubernetes, a request or a timer instead.
_FOLLOWING = (
    e.AllocationReleased,
    e.ApplicationLeftQueue,
    e.ApplicationPlaced,
    e.ApplicationSubmitted,
    e.AskAdded,
    e.AskRemoved,
    e.BindStarted,
    e.NodeCredited,
    e.PlaceholderBound,
    e.PlaceholderCreated,
    e.PlaceholderReplaced,
    e.PodFailed,
    e.ReleaseReceived,
    e.ReleaseRequested,
    e.ReplacementConfirmed,
    e.ReplacementStarted,
    e.ShimApplicationMoved,
)
_FOLLOWING_STATES = ("Accepted", "Starting", "Completing")  # of an application; a timer can lead to the others
_NEVER_WAITING = frozenset({"submitting applications", "allocating"})  # the others can stall, or wait for Kubernetes


class LogGap(NamedTuple):
    """A time without any line, not even one that gives no event."""

    start: int
    end: int
    line: int  # the first after it
    position: int  # in its track, of the first event after it


class _Timer(NamedTuple):
    set_at: int
    fired_at: int | None


class _Lateness(NamedTuple):
    by: int
    set_within: int  # from the first to the last of the timers that are so late


def mark_steps(track: list[e.Event], silences: list[LogGap]) -> None:
    """Inserts a ClockStepped for each silence that is one, and a LogPaused for each that may be."""
    inserted = 0
    for silence in silences:
        if not silence.position:  # as at the start of every chunk
            continue
        position = silence.position + inserted
        before = _near(track, range(position - 1, -1, -1), silence.start)[::-1]
        after = _near(track, range(position, len(track)), silence.end)
        if not before or not after:
            continue
        if found := _judged(silence, before, after):
            track.insert(position, found)
            inserted += 1


def _near(track: list[e.Event], positions: range, time: int) -> list[e.Event]:
    events = (track[position] for position in positions)
    near = takewhile(lambda event: abs(event.time - time) <= _REACH and type(event) not in _BREAKS, events)
    # A damaged line may hold a list where a name belongs. It is reported later, when its event is stored.
    return [event for event in near if _is_name(event.pod) and _is_name(event.application)]


def _is_name(value: object) -> bool:
    return value is None or isinstance(value, str)


def _judged(silence: LogGap, before: list[e.Event], after: list[e.Event]) -> e.ClockStepped | e.LogPaused | None:
    length, timers = silence.end - silence.start, _timers_across(silence, before, after)
    fired = [(timer.set_at, timer.fired_at) for timer in timers if timer.fired_at]
    lateness = _shared_lateness(silence, fired) if fired else None
    if lateness and _shows_a_step(silence, lateness, fired[0][1], after):
        return e.ClockStepped(silence.end, silence.line, by=min(lateness.by, length), basis="timer")
    if _catches_up(silence, before, after):
        return None
    in_mid_step = _parts_in_mid_step(silence, before, after)
    parts = set(in_mid_step)
    # A timer that is late may also be one that the log ends too soon for, once the silence is taken out.
    if fired or any(after[-1].time - length < timer.set_at + COMPLETING_TIMER < silence.end for timer in timers):
        parts.add("a timer")
    if parts and _has_news_soon(silence, before, after):
        parts.add("Kubernetes")
    timers_deny_it = bool(fired) and lateness is None
    if not timers_deny_it and (len(parts) > 1 or parts & _NEVER_WAITING):
        return e.ClockStepped(silence.end, silence.line, by=length, basis="pace")
    if in_mid_step or _only_follows(after[0]):
        return e.LogPaused(silence.start, silence.line, length=length)
    return None


def _precision(silence: LogGap) -> int:
    return _AT_ONCE if silence.start % SECOND or silence.end % SECOND else SECOND


def _shared_lateness(silence: LogGap, fired: list[tuple[int, int]]) -> _Lateness | None:
    """By when each timer was set and fired. None unless most are late alike, by no more than the silence."""
    lateness = {set_at: fired_at - set_at - COMPLETING_TIMER for set_at, fired_at in fired}
    late, precision = median_low(lateness.values()), _precision(silence)
    agreeing = [set_at for set_at, its in lateness.items() if abs(its - late) <= precision]
    if len(agreeing) * 2 <= len(lateness) or not LEAST_STEP <= late <= silence.end - silence.start + precision:
        return None
    return _Lateness(late, set_within=max(agreeing) - min(agreeing))


def _shows_a_step(silence: LogGap, lateness: _Lateness, first_fired: int, after: list[e.Event]) -> bool:
    """At the end of a stall all that was held up comes at once, whenever it was due."""
    precision = _precision(silence)
    is_spread = lateness.set_within > 2 * precision
    is_alone = not any(event.pod and abs(event.time - first_fired) <= precision for event in after)
    fills_the_silence = silence.end - silence.start - lateness.by <= SECOND and first_fired > silence.end + SECOND
    return is_spread or is_alone or fills_the_silence


def _only_follows(event: e.Event) -> bool:
    if isinstance(event, e.TaskMoved):
        return event.to_state != "Completed"
    if isinstance(event, e.ApplicationMoved):
        return event.to_state in _FOLLOWING_STATES
    return isinstance(event, _FOLLOWING)


def _timers_across(silence: LogGap, before: list[e.Event], after: list[e.Event]) -> list[_Timer]:
    """Those of applications that were Completing when the silence began, and got no new work."""
    last = {event.application: event for event in before if isinstance(event, e.ApplicationMoved)}
    following = {event.application: event for event in reversed(after) if isinstance(event, e.ApplicationMoved)}
    timers = []
    for application, move in last.items():
        if move.to_state != "Completing" or move.time + COMPLETING_TIMER < silence.start:
            continue
        if application not in following:
            timers.append(_Timer(move.time, None))
        elif following[application].to_state == "Completed":
            timers.append(_Timer(move.time, following[application].time))
    return timers


def _parts_in_mid_step(silence: LogGap, before: list[e.Event], after: list[e.Event]) -> set[str]:
    pending: set[tuple[type[e.Event], str | None]] = set()
    for event in dropwhile(lambda event: event.time < silence.start - _PROMPTLY, before):
        pending -= {(first, _subject(event)) for first, second in _PARTS if second is type(event)}
        pending.add((type(event), _subject(event)))
    gangs = {event.application for event in before if type(event) is e.PlaceholderCreated}
    parts, may_be_settled = set(), False
    for event in takewhile(lambda event: event.time <= silence.end + _PROMPTLY, after):
        may_be_settled |= type(event) in (e.Allocated, e.PlaceholdersTimedOut)
        for (first, second), part in _PARTS.items():
            if second is not type(event) or (first, _subject(event)) not in pending:
                continue
            if first is not e.PodAdded or event.application not in gangs:
                parts.add(part)
            elif not may_be_settled:  # so it is not a pod that waited for its gang
                parts.add("submitting applications")
    return parts


def _subject(event: e.Event) -> str | None:
    return event.application if type(event) is e.PlaceholderCreated else event.pod or event.application


def _has_news_soon(silence: LogGap, before: list[e.Event], after: list[e.Event]) -> bool:
    """Whether a pod comes or goes just after the silence, other than at the scheduler's own request."""
    asked_for = [event for event in (*before, *after) if type(event) in (e.ReleaseRequested, e.PlaceholderCreated)]
    deleted = {event.pod for event in asked_for}
    gangs = {event.application for event in asked_for if type(event) is e.PlaceholderCreated}
    soon = (event for event in after if type(event) in _NEWS and event.time <= silence.end + _PROMPTLY)
    return any(event.pod not in deleted and event.application not in gangs for event in soon)


def _catches_up(silence: LogGap, before: list[e.Event], after: list[e.Event]) -> bool:
    """Whether steady news from Kubernetes is followed by a heap of it."""
    by_second = Counter(event.time // SECOND for event in before if type(event) in _NEWS)
    heap = sum(type(event) in _NEWS and event.time <= silence.end + SECOND for event in after)
    return len(by_second) >= _BUSY_SECONDS and heap > 2 * max(by_second.values())
