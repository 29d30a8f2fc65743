"""Answers about an application of which no pod waits."""

from collections import Counter

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.shortages import readable
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import Application, State
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.outcomes import preempted

_MAX_TOLD = 3


def summary(incident: Navigator, state: State, name: str, past: list[e.Event]) -> Answer:
    """`past` are the events about it so far."""
    application = state.applications.get(name)
    gone = application is None or application.state is None
    last = incident.cursor().seek(past[-1].seq) if gone else state
    application = last.applications.get(name) or Application(name)
    chain = cite(application.state_at, f"{name} becomes {application.state}")
    if application.state == Core.REJECTED:
        reason = application.rejection or application.failure or "no reason is logged"
        return Answer("failed", f"{name} was rejected: {readable(reason)[:300]}", chain, subject=name)
    verb = "was" if gone and application.alive else "is"
    unknown = "unknown to the core" if state.whole else "in a state that the evidence does not give"
    text = f"{name} {verb} {application.state or unknown}" + (f" in {application.queue}" if application.queue else "")
    text += f" when run {last.run} ended" if last.run < state.run and application.alive else ""
    running = application.alive and not gone
    answer = Answer(
        "running" if running else "failed" if application.state == Core.FAILED else "ended", text, chain, subject=name
    )
    if application.state == Core.FAILED and application.failure:
        answer.text += f" ({readable(application.failure)[:300]})"
    if application.timed_out_at and application.gang_at:
        answer.text += ", after its gang timed out"
        answer.chain += cite(application.timed_out_at, "the gang's timer runs out")
    _add_pods(incident, state, application, past, answer)
    return answer


def reserved_again(name: str, past: list[e.Event]) -> Answer | None:
    """If the last that is known of it is that the core keeps reserving a node which it has already reserved."""
    loop = [event for event in past if isinstance(event, e.Notice) and event.meaning == "reserved-again"]
    if not loop or any(isinstance(v, e.Allocated | e.AskRemoved | e.Unreserved) for v in past if v.seq > loop[-1].seq):
        return None
    since, until = format_time(loop[0].time), format_time(max(loop[-1].time, loop[-1].until))
    times = sum(event.count for event in loop)
    text = f"{name} has a pod that waits for room on {loop[-1].node}, which it has reserved"
    text += f"; from {since} to {until} it is reserved again {times:,} times, and never placed" * (times > 1)
    chain = [Link(event.seq, event.time, f"it is already reserved on {event.node}") for event in (loop[0], loop[-1])]
    unknowns = [f"what holds {loop[-1].node}"]
    return Answer("reservation", text, chain, unknowns=unknowns, subject=name, lacks=[Fact.TOTALS])


def _add_pods(incident: Navigator, state: State, application: Application, past: list[e.Event], answer: Answer) -> None:
    seen = {event.pod for event in past if isinstance(event, e.PodAdded | e.AskAdded | e.AllocationRecovered)}
    held = {uid: pod for uid in application.pods if (pod := state.pods.get(uid))}
    placeholders = {event.pod for event in past if getattr(event, "placeholder", None)}
    real = (seen | held.keys()) - placeholders - {uid for uid, pod in held.items() if pod.placeholder}
    victims = {event.pod: event for event in past if isinstance(event, e.Preempted) and event.pod in real}
    fates: Counter[str] = Counter()
    for uid in real - victims.keys():
        pod = held.get(uid or "")
        running = pod is not None and pod.phase == "allocated" and not pod.gone
        fates["running" if running else "failed" if pod and pod.failed_at else "ended"] += 1
    if fates := fates + Counter(preempted=len(victims)):
        answer.text += f"; of its {len(real):,} pod{'s' * (len(real) > 1)}, " + ", ".join(
            f"{n:,} {fate}" for fate, n in sorted(fates.items())
        )
    for uid, event in list(victims.items())[:_MAX_TOLD]:
        if victim := incident.cursor().seek(event.seq).pods.get(uid or ""):
            told = preempted(incident, victim)
            answer.text += f"; {victim.short} {told.text}"
            answer.chain += told.chain
    if not answer.chain:
        answer.chain = [Link(past[-1].seq, past[-1].time, "the evidence last names it")]
