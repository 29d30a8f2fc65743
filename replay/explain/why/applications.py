"""Answers about an application of which no pod waits."""

from collections import Counter

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.state import Application, State
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.explain.why.answer import Answer
from ykreplay.replay.explain.why.outcomes import preempted
from ykreplay.replay.navigation.navigator import Navigator

_MAX_TOLD = 3


def summary(incident: Navigator, state: State, name: str, past: list[e.Event]) -> Answer:
    """`past` are the events about it so far."""
    application = state.applications.get(name)
    gone = application is None or application.state is None
    last = incident.cursor().seek(past[-1].seq) if gone else state
    application = last.applications.get(name) or Application(name)
    chain = cite(application.state_at, f"{name} becomes {application.state}")
    if application.state == "Rejected":
        reason = application.rejection or application.failure or "no reason is logged"
        return Answer("failed", f"{name} was rejected: {reason[:300]}", chain, subject=name)
    verb = "was" if gone and application.alive else "is"
    text = f"{name} {verb} {application.state or 'unknown to the core'}" + (
        f" in {application.queue}" if application.queue else ""
    )
    text += f" when run {last.run} ended" if last.run < state.run and application.alive else ""
    running = application.alive and not gone
    answer = Answer(
        "running" if running else "failed" if application.state == "Failed" else "ended", text, chain, subject=name
    )
    if application.timed_out_at and application.gang_at:
        answer.text += ", after its gang timed out"
        answer.chain += cite(application.timed_out_at, "the gang's timer runs out")
    _add_pods(incident, state, application, past, answer)
    return answer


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
