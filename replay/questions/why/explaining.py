"""From a name and a position to the answer."""

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.events import Event, Notice
from ykreplay.eventstore.model.shortages import readable
from ykreplay.fsm.history import PodHistory, of_pod
from ykreplay.fsm.state import Pod, State
from ykreplay.replay.diagnosis import complaints, facts
from ykreplay.replay.diagnosis.findings import Link
from ykreplay.replay.history.describe import describe
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import applications, blame, holders, kubectl_only, lives, outcomes, past, waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.critical_path import critical_path
from ykreplay.replay.questions.why.next_dump import use_next_dump
from ykreplay.replay.questions.why.story import PodLife
from ykreplay.replay.scheduling.survey import Survey


def explain(incident: Navigator, identifier: str, seq: int, time: int = 0) -> Answer:
    """`time` is the moment asked about, which in a quiet log can be long after the event at `seq`."""
    focus, state = incident.focus(identifier), incident.cursor().seek(seq)
    state.time = max(state.time, min(time, incident.conclusions.end))
    if focus.queue is not None or (focus.nodes and not focus.uids):
        use_next_dump(incident.ordered, state)
        answer = holders.who_holds(incident, state, focus, focus.queue or identifier.strip())
    else:
        answer = _about_pods(incident, focus, state)
    answer.seq = seq
    blame.add_changed_setting(incident, state, answer)
    blame.add_findings(incident, answer, state.time)
    answer.attributes = {name: incident.pod_attributes.get(answer.uid or "", {}).get(name) for name in ATTRIBUTES}
    answer.needs = facts.sources_for(answer.lacks, incident.conclusions.given)
    if answer.needs and facts.is_thin(incident.conclusions.given):
        answer.thin, answer.needs = True, ["events" if kubectl_only.lacks_events(incident) else "dump"]
    answer.chain = past.in_order(incident, answer.chain)
    return answer


def _about_pods(incident: Navigator, focus: Focus, state: State) -> Answer:
    events = [event for event in focus.events if event.seq <= state.seq]
    pod = _choose(state, focus)
    if not events and pod is None:
        return _absent(incident, focus, events)
    if pod is None and all(event.origin == "snapshot" for event in events):
        told = kubectl_only.state_from_kubectl(incident, state)
        if pod := _choose(told, focus):
            state = told
    if not (focus.applications and events):
        return _about_pod(incident, focus, state, pod, events)
    name = min(focus.applications)
    members = lives.histories(incident, "application", name, _times(focus), state.seq)
    path = critical_path(incident, name, members, state.time)
    if focus.uids or (pod and waits.is_waiting(pod)):
        answer = _about_pod(incident, focus, state, pod, events)
    else:
        answer = applications.reserved_again(name, events) or applications.summary(
            incident, state, name, events, members, path
        )
    answer.path = path
    return answer


def _about_pod(incident: Navigator, focus: Focus, present: State, pod: Pod | None, events: list[Event]) -> Answer:
    state = present
    if pod is None:  # it has left the state, which still had it at its last event
        own = [event for event in events if event.pod in focus.uids] if focus.applications else []
        state = incident.cursor().seek((own or events)[-1].seq)
        pod = _choose(state, focus)
    if pod is None:
        return _absent(incident, focus, events)
    life = _life(incident, focus, state, pod, present)
    state, pod = _where_it_ended(incident, life.history, events) or (state, pod)
    pod.name = pod.name or life.history.name or incident.naming.name(pod.uid)
    life.history.name = pod.name
    answer = outcomes.outcome(incident, state, pod, life, present)
    if answer is None:
        use_next_dump(incident.ordered, state)
        answer = waits.wait(Survey(state), pod, life.history.arrived)
    if pod.only_in_kubectl:
        kubectl_only.add_rows(answer, pod, events)
    else:
        past.add_victims(incident, answer, life.history, present.time)
    answer.subject, answer.text, answer.life = pod.label, f"{pod.label} {answer.text}", life
    answer.uid = None if pod.uid == pod.name else pod.uid
    return answer


def _times(focus: Focus) -> list[int]:
    return [event.time for event in focus.events] or [0]


def _life(incident: Navigator, focus: Focus, state: State, pod: Pod, present: State) -> PodLife:
    found = [] if pod.only_in_kubectl else lives.histories(incident, "uid", pod.uid, _times(focus), present.seq)
    if not found:
        return PodLife(of_pod(state, pod) or PodHistory(pod.uid, state.run))
    return PodLife(found[0], lives.parts_of(incident, found[0], present.time))


def _where_it_ended(incident: Navigator, history: PodHistory, events: list[Event]) -> tuple[State, Pod] | None:
    """The last state that names it in the run in which its life ended, if a later run names it too."""
    if history.left is None or history.ending == "restart":
        return None
    next_run = next((run.seq for run in incident.conclusions.runs if run.seq > history.left.seq), None)
    if next_run is None or not events or events[-1].seq < next_run:
        return None
    state = incident.cursor().seek(max([history.left.seq, *(event.seq for event in events if event.seq < next_run)]))
    return (state, state.pods[history.uid]) if history.uid in state.pods else None


def _choose(state: State, focus: Focus) -> Pod | None:
    """Of pods that share a name, or of an application's pods, the one that waits; else the newest."""
    pods = [state.pods[uid] for uid in focus.uids if uid in state.pods]
    if not (pods or focus.applications):  # kubectl's tables name a pod without its UID
        pods = [pod for pod in state.pods.values() if pod.name in focus.pods or focus.label == pod.short]
    names = {pod.name for pod in pods if pod.name and not pod.gone}
    if len(names) > 1:
        raise UsageError(f"{focus.label} could be any of {', '.join(sorted(names))}")
    if not pods:
        for name in focus.applications & state.applications.keys():
            pods += state.pods_of(state.applications[name])
    return waits.most_telling(pods)


def _absent(incident: Navigator, focus: Focus, events: list[Event]) -> Answer:
    """For a name of which the state has no pod."""
    chain = [Link(event.seq, event.time, describe(event, incident.naming)) for event in events[-5:]]
    if not events:
        when = f", at event {focus.events[0].seq}" if focus.events else ""
        text = f"unknown: the evidence first names {focus.label} later{when}"
    elif isinstance(last := events[-1], Notice) and last.meaning == "refusal":
        text = f"{focus.label} was waiting: {readable(last.fields)}"
        return Answer("refused", text, chain[-1:], unknowns=["what became of it"], subject=focus.label, uid=last.pod)
    elif isinstance(last, Notice) and all(isinstance(event, Notice) for event in events):
        said = f"{last.message}: {complaints.detail_of(last.message, last.fields)[:400]}".rstrip(": ")
        text = f"unknown: the log has no step of {focus.label}, and says only: {said}"
    elif focus.uids or focus.applications:
        text = f"unknown: the scheduler has no pod for {focus.label} here"
    else:
        text = f"{focus.label} belongs to another scheduler, so YuniKorn only counts it on its node"
    return Answer("unknown", text, chain, subject=focus.label)
