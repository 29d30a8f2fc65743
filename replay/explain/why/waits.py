"""Answers about a pod that waits. Each text goes on from the pod's name."""

from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Application, Mark, Pod, State
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.explain.why.answer import Answer
from ykreplay.replay.explain.why.holders import foreign_use, held_by, in_queue
from ykreplay.replay.scheduling.obstacles import Obstacle, Survey, is_gone


def wait(state: State, pod: Pod) -> Answer:
    if pod.phase == "replacing":
        return _replacing(state, pod)
    if pod.phase == "pending":
        return _pending(state, pod)
    if pod.phase_at is not None and pod.task != "New":
        cause = f", as {pod.node} was removed" if pod.termination == "NODE_REMOVED" else ""
        chain = cite(pod.phase_at, "the core lets it go")
        return Answer("released", f"was let go by the core{cause}, and its pod has not ended", chain)
    chain = cite(pod.added_at, f"the shim takes on {pod.short}") or cite(pod.seen_at, "Kubernetes has the pod")
    answer = _not_asked(state, pod, state.application_of(pod) or Application(""))
    answer.chain += chain
    return answer


def _waited(state: State, since: Mark | None) -> str:
    return f"has waited {format_duration(state.time - since.time)}" if since and since.time else "waits"


def _replacing(state: State, pod: Pod) -> Answer:
    placeholder = state.pods.get(pod.partner or "")
    whose = f"its placeholder {placeholder.short}" if placeholder else "its placeholder"
    text = f"{_waited(state, pod.replacing_at)} for {whose} to be deleted"
    chain = cite(pod.replacing_at, "the replacement starts")
    return Answer("replacing", text, chain, [placeholder] if placeholder else [])


def _pending(state: State, pod: Pod) -> Answer:
    survey = Survey(state)
    obstacle, waited = survey.obstacle(pod), _waited(state, pod.asked_at)
    chain = cite(pod.asked_at, f"{pod.short} asks for {format_resource(pod.resource)}")
    chain += cite(pod.reserved_at, f"it reserves {pod.reserved}") + cite(obstacle.evidence, obstacle.text)
    if obstacle.kind in ("nothing", "unknown"):
        return _unexplained(state, pod, obstacle, chain)
    places = [obstacle.queue] if obstacle.queue else obstacle.nodes
    answer = Answer(obstacle.kind, f"{waited}: {obstacle.text}", chain, places=places)
    held_by(answer, [holder for holder in survey.holders(obstacle) if holder is not pod])
    answer.text += foreign_use(state, obstacle.nodes)
    return answer


def _unexplained(state: State, pod: Pod, obstacle: Obstacle, chain: list[Link]) -> Answer:
    waited, path = _waited(state, pod.asked_at), obstacle.queue
    if not obstacle.unknowns:
        tried = "" if pod.refused_at else ", and nothing shows that it was ever tried"
        return Answer("not-attempted", f"{waited}, although it fits {path} and {obstacle.text}{tried}", chain)
    answer = Answer("unknown", f"{waited}; why is unknown: {obstacle.text}", chain, unknowns=obstacle.unknowns)
    if path and state.limit_of(path) is None and (holders := in_queue(state, path)):
        answer.text += f", but {path} may be at its maximum"
        held_by(answer, holders)
    return answer


def _not_asked(state: State, pod: Pod, application: Application) -> Answer:
    waited, shim = _waited(state, pod.added_at), application.shim_state
    if pod.info and pod.info.gated:
        return Answer("gated", "has a scheduling gate")
    if shim in ("Failing", "Failed", "Rejected", "Completed"):
        chain = cite(application.shim_at, f"the shim's application becomes {shim}", application.shim_inferred)
        return Answer("application-ended", f"is never submitted, as {application.id} is {shim} in the shim", chain)
    if shim in ("Submitted", "Recovering") or pod.task in ("Pending", "Scheduling"):
        chain = cite(application.submitted_at if pod.task == "New" else pod.task_at, "the shim sends its request")
        return Answer("core-not-told", f"{waited}: the core has not yet answered the shim's request", chain)
    gang = [other for other in state.pods_of(application) if other.placeholder and not is_gone(other)]
    if gang and not pod.placeholder:
        return _for_gang(state, waited, gang)
    unknowns = [] if shim in ("New", "Accepted") else ["its volume claims and scheduling gates"]
    return Answer("not-submitted", f"{waited}: the shim has not submitted it", unknowns=unknowns)


def _for_gang(state: State, waited: str, gang: list[Pod]) -> Answer:
    placed = sum(pod.phase == "allocated" for pod in gang)
    text = f"{waited} for its gang, which has {placed} of {len(gang)} placeholders placed"
    stuck = next((pod for pod in gang if pod.phase == "pending"), None)
    if stuck is None:
        return Answer("gang", text)
    answer = _pending(state, stuck)
    answer.reason, answer.text = "gang", f"{text}; the next {answer.text}"
    return answer
