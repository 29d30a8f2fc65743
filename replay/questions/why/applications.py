"""Answers about an application of which no pod waits."""

from collections import Counter

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Application, State
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.wording import counted
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import past
from ykreplay.replay.questions.why.answer import Answer, quoted
from ykreplay.replay.questions.why.preemption import preemption_of
from ykreplay.replay.questions.why.story import CriticalPath, totals

_MAX_TOLD = 3  # preemptions
_WORTH_NAMING = 0.02  # of the whole time


def summary(
    incident: Navigator,
    state: State,
    name: str,
    events: list[e.Event],
    pods: list[PodHistory],
    path: CriticalPath | None,
) -> Answer:
    """`events` are those about it so far, and `pods` its own."""
    answer = _state_of(incident, state, name, events[-1])
    if path:
        _add_path(incident, answer, path)
        # An id can be used again, and the path is that of its last holder.
        pods = [pod for pod in pods if not (pod.left and 0 < pod.left.time < path.since)]
    _add_pods(answer, [pod for pod in pods if not pod.placeholder])
    _add_preemptions(incident, answer, [pod for pod in pods if pod.preempted])
    if not answer.chain:
        answer.chain = [Link(events[-1].seq, events[-1].time, "the evidence last names it")]
    return answer


def _state_of(incident: Navigator, state: State, name: str, last_event: e.Event) -> Answer:
    has_left = name not in state.applications or state.applications[name].state is None
    last = incident.cursor().seek(last_event.seq) if has_left else state
    application = last.applications.get(name) or Application(name)
    chain = cite(application.state_at, f"{name} becomes {application.state}")
    if application.state == Core.REJECTED:
        text = f"{name} was rejected: {quoted(application.rejection or application.failure)}"
        return Answer("failed", text, chain, subject=name)
    verb = "was" if has_left and application.alive else "is"
    unknown = "unknown to the core" if state.whole else "in a state that the evidence does not give"
    answer = Answer("ended", f"{name} {verb} {application.state or unknown}", chain, subject=name)
    if application.queue:
        answer.text += f" in {application.queue}"
    if application.alive and last.run < state.run:
        answer.text += f" when run {last.run} ended"
    if application.alive and not has_left:
        answer.reason = "running"
    elif application.state == Core.FAILED:
        answer.reason = "failed"
        if application.failure:
            answer.text += f" ({quoted(application.failure)})"
    if application.timed_out_at and application.gang_at:
        answer.text += ", after its gang timed out"
        answer.chain += cite(application.timed_out_at, "the gang's timer runs out")
    return answer


def _add_path(incident: Navigator, answer: Answer, path: CriticalPath) -> None:
    took = f"it {'took' if path.is_finished else 'has taken'} {format_duration(path.duration)}"
    if not path.is_from_start:
        took += " since the evidence first shows it"
    main = [(words, time) for words, time in totals(path.parts).most_common() if time >= path.duration * _WORTH_NAMING]
    answer.text += f"; {took}: " + ", ".join(f"{format_duration(time)} {words}" for words, time in main)
    past.add_path(incident, answer, path)


def _add_pods(answer: Answer, pods: list[PodHistory]) -> None:
    fates = Counter(map(_fate, pods))
    if fates:
        listed = ", ".join(f"{number:,} {fate}" for fate, number in sorted(fates.items()))
        answer.text += f"; of its {counted(len(pods), 'pod')}, {listed}"


def _fate(pod: PodHistory) -> str:
    if pod.ending is None:
        return "running" if pod.placed else "waiting"
    return {"node-removed": "lost with a node", "restart": "lost in a restart"}.get(pod.ending, pod.ending)


def _add_preemptions(incident: Navigator, answer: Answer, victims: list[PodHistory]) -> None:
    for victim in victims[:_MAX_TOLD]:
        found = preemption_of(incident, victim)
        answer.text += f"; {found.victim.short} {found.text}"
        answer.chain += found.chain
        answer.preemptions.append(found)


def reserved_again(name: str, events: list[e.Event]) -> Answer | None:
    """If the last that is known of it is that the core keeps reserving a node which it has already reserved."""
    loop = [event for event in events if isinstance(event, e.Notice) and event.meaning == "reserved-again"]
    if not loop:
        return None
    first, last = loop[0], loop[-1]
    if any(isinstance(event, e.Allocated | e.AskRemoved | e.Unreserved) and event.seq > last.seq for event in events):
        return None
    text = f"{name} has a pod that waits for room on {last.node}, which it has reserved"
    times = sum(event.count for event in loop)
    if times > 1:
        since, until = format_time(first.time), format_time(max(last.time, last.until))
        text += f"; from {since} to {until} it is reserved again {times:,} times, and never placed"
    chain = [Link(event.seq, event.time, f"it is already reserved on {event.node}") for event in (first, last)]
    return Answer("reservation", text, chain, unknowns=[f"what holds {last.node}"], subject=name, lacks=[Fact.TOTALS])
