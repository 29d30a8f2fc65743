"""Why a pod or an application is as it is at some position, and who holds a queue or a node."""

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.events import Event, Notice
from ykreplay.eventstore.model.shortages import readable
from ykreplay.fsm.state import Pod, State, latest
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.diagnosis.findings import Finding, Link
from ykreplay.replay.history.describe import describe
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import applications, hearsay, holders, outcomes, settings, waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.hindsight import use_next_dump
from ykreplay.replay.scheduling.survey import Survey

__all__ = ["Answer", "explain"]

_LEDGER_RULES = ("ledger-mismatch", "occupied-mismatch")


def explain(incident: Navigator, identifier: str, seq: int, time: int = 0) -> Answer:
    """`time` is the moment asked about, which in a quiet log can be long after the event at `seq`."""
    focus, state = incident.focus(identifier), incident.cursor().seek(seq)
    now = state.time = max(state.time, min(time, incident.conclusions.end))
    if focus.queue is not None or (focus.nodes and not focus.uids):
        use_next_dump(incident.ordered, state)
        answer = holders.who_holds(incident, state, focus, focus.queue or identifier.strip())
    else:
        answer = _about_pods(incident, focus, state)
    settings.blame(incident, state, answer)
    answer.attributes = {name: incident.pod_attributes.get(answer.uid or "", {}).get(name) for name in ATTRIBUTES}
    answer.seq, answer.needs = seq, facts.sources_for(answer.lacks, incident.conclusions.given)
    if answer.needs and facts.is_thin(incident.conclusions.given):
        answer.thin, answer.needs = True, ["dump"]
    answer.findings = [fault for fault in incident.conclusions.faults if is_to_blame(fault, answer, now)]
    answer.chain = sorted({(link.seq, link.text): link for link in answer.chain}.values(), key=lambda link: link.seq)
    for link in answer.chain:
        link.source = incident.ordered.source_at(link.seq, link.line)
    return answer


def _about_pods(incident: Navigator, focus: Focus, state: State) -> Answer:
    past, present = [event for event in focus.events if event.seq <= state.seq], state
    pod = _choose(state, focus)
    if pod is None and past and all(event.origin == "snapshot" for event in past):
        told = hearsay.told_by_kubectl(incident, state)
        if pod := _choose(told, focus):
            state = present = told
    if focus.applications and not focus.uids and past and not (pod and waits.is_waiting(pod)):
        name = min(focus.applications)
        return applications.reserved_again(name, past) or applications.summary(incident, state, name, past)
    if pod is None and past:  # it has left the state, which still had it at its last event
        state = incident.cursor().seek(past[-1].seq)
        pod = _choose(state, focus)
    if pod is None:
        return _absent(incident, focus, past)
    pod.name = pod.name or incident.naming.name(pod.uid)
    answer = outcomes.outcome(incident, state, pod, present)
    if answer is None:
        use_next_dump(incident.ordered, state)
        answer = waits.wait(Survey(state), pod)
    if pod.hearsay:
        hearsay.add_rows(answer, pod, past)
    answer.subject, answer.uid, answer.text = (
        pod.label,
        None if pod.uid == pod.name else pod.uid,
        f"{pod.label} {answer.text}",
    )
    return answer


def _choose(state: State, focus: Focus) -> Pod | None:
    """Of pods that share a name, or of an application's pods, the one that waits; else the newest."""
    pods = [state.pods[uid] for uid in focus.uids if uid in state.pods]
    if not (pods or focus.applications):  # kubectl's tables name a pod without its UID
        pods = [pod for pod in state.pods.values() if pod.name in focus.pods or focus.label == pod.short]
    if len(names := {pod.name for pod in pods if pod.name and not pod.gone}) > 1:
        raise UsageError(f"{focus.label} could be any of {', '.join(sorted(names))}")
    for name in () if pods else focus.applications & state.applications.keys():
        pods += state.pods_of(state.applications[name])

    def interest(pod: Pod) -> tuple[bool, bool, bool, int]:
        return not pod.gone, waits.is_waiting(pod), not pod.placeholder, latest(pod.added_at).seq

    return max(pods, key=interest, default=None)


def _absent(incident: Navigator, focus: Focus, past: list[Event]) -> Answer:
    if refusal := next((v for v in past[-1:] if isinstance(v, Notice) and v.meaning == "refusal"), None):
        chain = [Link(refusal.seq, refusal.time, describe(refusal, incident.naming))]
        text = f"{focus.label} was waiting: {readable(refusal.fields)}"
        return Answer("refused", text, chain, unknowns=["what became of it"], subject=focus.label, uid=refusal.pod)
    if not past:
        when = f", at event {focus.events[0].seq}" if focus.events else ""
        text = f"unknown: the evidence first names {focus.label} later{when}"
    elif focus.uids or focus.applications:
        text = f"unknown: the scheduler has no pod for {focus.label} here"
    else:
        text = f"{focus.label} belongs to another scheduler, so YuniKorn only counts it on its node"
    chain = [Link(event.seq, event.time, describe(event, incident.naming)) for event in past[-5:]]
    return Answer("unknown", text, chain, subject=focus.label)


def is_to_blame(fault: Finding, answer: Answer, now: int) -> bool:
    # A fault that only a dump shows began at some unknown time before that dump.
    begun = fault.first.seq <= answer.seq or fault.first.seq == fault.noticed
    over = (
        not fault.ongoing
        and fault.until < (answer.waited_at or now)
        and answer.reason not in ("failed", "ended", "gone")
    )
    if not begun or over:
        return False
    if fault.rule == "gang-deadlock":
        return any(pod.placeholder and pod.application in fault.keys for pod in answer.holders)
    dead = {pod.uid for pod in answer.holders if pod.gone or pod.phase is None}
    in_the_way = fault.rule in _LEDGER_RULES and not set(answer.places).isdisjoint(fault.labels)
    return (answer.uid or answer.subject) in fault.subjects or not dead.isdisjoint(fault.keys) or in_the_way
