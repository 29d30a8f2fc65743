"""Answers about a pod of which only kubectl's output tells."""

from collections.abc import Iterator

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.shortages import readable
from ykreplay.eventstore.model.times import MINUTE, format_duration
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Pod, State
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why.answer import Answer

_MAX_ROWS = 8
_EVENTS_LAST = 60 * MINUTE
_CONDITIONS: dict[str, e.Happening] = {"queue": "over-quota", "no-node": "no-node"}


def state_from_kubectl(incident: Navigator, state: State) -> State:
    """The state that kubectl's output alone gives, for a pod that the scheduler's own evidence lacks."""
    told: list[e.Event] = [*incident.ordered.of_kind(e.KubernetesEvent, e.PodDescribed)]
    if not state.run:
        for listed in incident.ordered.of_kind(e.PodsListed):
            told += [event for info in listed.pods for event in _as_told(info, listed)]
    return Fold(State(given=state.given)).apply_all(event for event in told if event.seq <= state.seq)


def lacks_events(incident: Navigator) -> bool:
    """Whether kubectl's output is only a table of pods. Its rows have an age, which a description has not."""
    if "KubernetesEvent" in incident.ordered.kinds():
        return False
    pods = incident.ordered.of_kind(e.PodDescribed)
    return bool(pods) and all(pod.age is not None for pod in pods)


def _as_told(info: PodInfo, listed: e.PodsListed) -> Iterator[e.Event]:
    pod = e.PodDescribed(0, 0, info.uid, info.application, info.node, info.name, origin="snapshot", seq=listed.seq)
    meaning = _CONDITIONS.get(info.cause) if info.ours else "other-scheduler"
    if meaning:
        yield e.KubernetesEvent(0, 0, info.uid, alias=info.name, origin="snapshot", seq=listed.seq, meaning=meaning)
    asked = replace(pod, resource=info.resource, queue=info.queue, user=info.user, group=info.group)
    reason = "SchedulingGated" if info.gated else info.failure
    yield replace(asked, phase=info.phase, reason=reason, placeholder=info.placeholder)


def unasked(state: State, pod: Pod) -> Answer:
    """For a pod with no sign that the core has its ask, and no gang to wait for."""
    if pod.refusal_cause == "other-scheduler":
        return Answer("foreign", "another scheduler has it; YuniKorn takes only pods with schedulerName: yunikorn")
    if pod.refusal_cause == "held":
        if "scheduling gate" in pod.refusal:
            return Answer("gated", "it has a scheduling gate")
        return Answer("not-submitted", f"the shim holds it back: {pod.refusal[:300]}")
    unknowns = ["whether YuniKorn has it, and what it waits for"]
    text = "the evidence has no event of YuniKorn's for it"
    if pod.age is None or pod.age >= _EVENTS_LAST:
        text += ", and by default events expire after an hour"
    if pod.placeholder:
        text = f"it is a placeholder of a gang, and {text}"
    elif not pod.application and any(other.placeholder and not other.placed_at for other in state.pods.values()):
        text += "; some placeholders are not placed, and hold it back if they are its gang's"
    return Answer("unknown", text, unknowns=unknowns, lacks=[Fact.CORE_BOOKS])


def add_rows(answer: Answer, pod: Pod, past: list[e.Event]) -> None:
    """Its events are the chain, in their own words."""
    rows = [event for event in past if isinstance(event, e.KubernetesEvent) and not event.owner]
    rows = [row for row in rows if pod.uid in (row.pod, row.alias) or (pod.name and row.alias == pod.name)][-_MAX_ROWS:]
    cited = {row.seq for row in rows}
    answer.chain = [link for link in answer.chain if link.seq not in cited]
    answer.chain += [Link(row.seq, row.time, in_words(row)) for row in rows]
    described = [event.reason for event in past if isinstance(event, e.PodDescribed) and event.alias == pod.name]
    troubles = [
        f"{row.reason}: {row.message[:200]}" for row in rows[-3:] if row.warning and row.meaning in ("", "on-node")
    ]
    if answer.reason == "running":
        answer.text = answer.text.replace("runs on", "is placed on", 1)
        if trouble := next(filter(None, [*troubles[::-1], *described]), None):
            answer.text += f", so the scheduler has done its part; Kubernetes reports {trouble}"


def in_words(row: e.KubernetesEvent) -> str:
    when = f"{format_duration(row.age)} ago, " if row.age else ""
    reason = f"{row.reason}: " if row.reason not in ("", "Informational") else ""
    return f"{when}{reason}{readable(row.message)[:300]}" + (f" ({row.count:,} times)" if row.count > 1 else "")
