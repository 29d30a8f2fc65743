"""Answers about a pod that waits. Each text goes on from the pod's name."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Application, Mark, Pod, State, latest
from ykreplay.fsm.tables import Shim, Task
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.questions.why import kubectl_only
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.holders import foreign_use, held_by, in_queue
from ykreplay.replay.scheduling.obstacles import ASSUMED, Obstacle
from ykreplay.replay.scheduling.survey import Survey


def is_waiting(pod: Pod) -> bool:
    if pod.gone or pod.failed_at or pod.preempted_at:
        return False
    if pod.phase is not None or pod.placed_at:
        return pod.phase in ("pending", "replacing")
    return bool(pod.task or pod.only_in_kubectl or (pod.info and not pod.info.node))


def most_telling(pods: Iterable[Pod]) -> Pod | None:
    """The one that waits; else the newest."""

    def interest(pod: Pod) -> tuple[bool, bool, bool, int]:
        return not pod.gone, is_waiting(pod), not pod.placeholder, latest(pod.added_at).seq

    return max(pods, key=interest, default=None)


def wait(survey: Survey, pod: Pod, arrived: Mark | None) -> Answer:
    """How long it has waited since it `arrived`, which may have been in an earlier run, and why."""
    answer, state = cause(survey, pod), survey.state
    answer.cause = answer.text
    waited = time_waited(state, pod, arrived)
    if waited is None:
        answer.text = f"waits: {answer.cause}"
    elif pod.age or (state.time and not pod.only_in_kubectl):
        answer.text = f"has waited {format_duration(waited)}: {answer.cause}"
    else:
        answer.text = f"has waited {format_duration(waited)} or more: {answer.cause}"
    return answer


def time_waited(state: State, pod: Pod, arrived: Mark | None) -> int | None:
    if pod.age:
        return pod.age
    # A single REST answer has no time of its own, but was given after the last attempt in it.
    now = max(state.time, latest(pod.refused_at).time)
    if arrived is None or not 0 < arrived.time <= now or (pod.only_in_kubectl and arrived.time == now):
        return None
    return now - arrived.time


def cause(survey: Survey, pod: Pod) -> Answer:
    """The answer whose text says only what is in its way."""
    if pod.phase == "replacing":
        return _replacing(survey.state, pod)
    if pod.phase == "pending":
        return _pending(survey, pod)
    if pod.phase_at is not None and pod.task != Task.NEW:
        chain = cite(pod.phase_at, "the core lets it go")
        return Answer("released", "the core has let it go, and its pod has not ended", chain)
    answer = _not_asked(survey, pod, survey.state.application_of(pod) or Application(""))
    taken_on = cite(
        pod.added_at, f"kubectl names {pod.short}" if pod.only_in_kubectl else f"the shim takes on {pod.short}"
    )
    answer.chain += taken_on or cite(pod.seen_at, "Kubernetes has the pod")
    return answer


def _add_holders(survey: Survey, answer: Answer, key: Hashable, find: Callable[[], list[Pod]]) -> None:
    """Many pods wait behind the same holders, who are found and put into words once."""
    shared = survey.once(("holders", key), lambda: held_by(Answer("", ""), find()))
    answer.holders, answer.text, answer.chain = shared.holders, answer.text + shared.text, answer.chain + shared.chain


def _replacing(state: State, pod: Pod) -> Answer:
    placeholder = state.pods.get(pod.partner or "")
    text = f"its placeholder{f' {placeholder.short}' if placeholder else ''} is still to be deleted"
    return Answer(
        "replacing", text, cite(pod.replacing_at, "the replacement starts"), [placeholder] if placeholder else []
    )


def _pending(survey: Survey, pod: Pod) -> Answer:
    obstacles = survey.obstacles(pod)
    first = obstacles[0]
    chain = cite(pod.asked_at, f"{pod.short} asks for {format_resource(pod.resource)}")
    chain += cite(pod.reserved_at, f"it reserves {pod.reserved}")
    for obstacle in obstacles:
        chain += _evidence_for(survey, obstacle)
    if first.kind in ("nothing", "unknown"):
        return _unexplained(survey, pod, first, chain)
    answer = Answer(first.kind, first.text, chain, places=[first.queue] if first.queue else first.nodes)
    answer.obstacles = obstacles
    if first.kind == "nodes" and not first.nodes:
        answer.unknowns, answer.lacks = ["whether the nodes are full, or closed to it"], [Fact.NODE_RULES]
    key = _key_to_holders(survey, pod, first)
    _add_holders(survey, answer, key, lambda: [holder for holder in survey.holders(first) if holder is not pod])
    answer.text += foreign_use(survey.state, first.nodes)
    if others := [obstacle.text for obstacle in obstacles[1:]]:
        answer.text += f"; besides, {', and '.join(others)}"
    if any(obstacle.assumed_line for obstacle in obstacles):
        answer.text += f"; {ASSUMED}"
    return answer


def _evidence_for(survey: Survey, obstacle: Obstacle) -> list[Link]:
    """A dump or a file gives a limit. What is in use is a sum, up to the last event that touched the queue."""
    links = cite(obstacle.evidence, obstacle.limit_text or obstacle.text, line=obstacle.assumed_line)
    if obstacle.use_text and obstacle.queue:
        path = obstacle.queue
        touched = survey.once(("touched", path), lambda: _last_touched(survey.state, path))
        dump = survey.state.dump_at
        if touched and dump and touched.seq == dump.seq:
            return links + cite(dump, obstacle.use_text)
        links += cite(touched, obstacle.use_text, inferred=True)
    return links


def _last_touched(state: State, path: str) -> Mark | None:
    marks = (Mark(queue.touched, queue.changed) for queue in state.subtree(path))
    return max(marks, key=lambda mark: mark.seq, default=None)


def _key_to_holders(survey: Survey, pod: Pod, obstacle: Obstacle) -> Hashable:
    """The same for pods that have the same holders."""
    key = obstacle.kind, obstacle.queue, _token_for_nodes(survey, obstacle), tuple(obstacle.short_of)
    if obstacle.holds(pod):
        return key, pod.uid
    if obstacle.kind == "user-limit":
        return key, obstacle.text
    if obstacle.kind == "applications":
        return key, _holding(survey, pod)
    return key


def _token_for_nodes(survey: Survey, obstacle: Obstacle) -> object:
    """The same for the same nodes, and quick to hash. Thousands of pods can share an obstacle that names every node."""
    return survey.once(obstacle, lambda: survey.once(("nodes", *obstacle.nodes), object))


def _holding(survey: Survey, pod: Pod) -> str | None:
    """Its application, if that holds anything."""
    holding = survey.once(
        "holding", lambda: {other.application for other in survey.state.pods.values() if other.in_queue}
    )
    return pod.application if pod.application in holding else None


def _unexplained(survey: Survey, pod: Pod, obstacle: Obstacle, chain: list[Link]) -> Answer:
    path = obstacle.queue
    if not obstacle.unknowns:
        tried = "" if pod.refused_at else ", yet nothing shows that it was ever tried"
        return Answer("not-attempted", f"it fits {path} and {obstacle.text}{tried}", chain)
    if pod.only_in_kubectl:
        obstacle = replace(obstacle, text="it is queued, and no event gives a reason", unknowns=["what it waits for"])
    answer = Answer("unknown", f"the evidence shows no obstacle: {obstacle.text}", chain, unknowns=obstacle.unknowns)
    answer.lacks = [Fact.LIMITS, Fact.NODE_RULES, Fact.POD_SPECS]
    if not path or survey.settings.limit_of(path) is not None:
        return answer
    if holders := survey.once(("in", path), lambda: in_queue(survey.state, path)):
        answer.text += f", but {path} may be at its maximum"
        _add_holders(survey, answer, path, lambda: holders)
    return answer


def _not_asked(survey: Survey, pod: Pod, application: Application) -> Answer:
    shim = application.shim_state
    if pod.only_in_kubectl:
        return _known_from_kubectl(survey, pod, application)
    if pod.info and pod.info.gated:
        return Answer("gated", "it has a scheduling gate")
    if shim in Shim.given_up:
        chain = cite(application.shim_at, f"the shim's application becomes {shim}", application.shim_inferred)
        return Answer(
            "application-ended", f"the shim will not submit it, as {application.id} is already {shim} there", chain
        )
    if shim in Shim.awaiting_core or pod.task in (Task.PENDING, Task.SCHEDULING):
        chain = cite(application.submitted_at if pod.task == Task.NEW else pod.task_at, "the shim sends its request")
        return Answer("core-not-told", "the core has not yet answered the shim's request", chain)
    if not pod.placeholder and (gang := survey.once(("gang", application.id), lambda: _for_gang(survey, application))):
        return replace(gang, chain=list(gang.chain))
    answer = Answer("not-submitted", "the shim has not submitted it")
    if pod.info and pod.info.claims:
        answer.text += "; it has volume claims, and is held back while one of them is missing"
    elif shim not in Shim.passing and not (pod.info and pod.info.complete):
        answer.unknowns, answer.lacks = ["its volume claims and scheduling gates"], [Fact.POD_SPECS]
    return answer


def _known_from_kubectl(survey: Survey, pod: Pod, application: Application) -> Answer:
    gang = [other for other in survey.state.pods_of(application) if other.placeholder and not other.gone]
    if pod.refusal_cause or pod.placeholder or application.gang_over_at or not (gang or application.gang_at):
        return kubectl_only.unasked(survey.state, pod)
    if answer := _for_gang(survey, application):
        answer.text = f"as far as kubectl's output goes, {answer.text}"
        if not any(other.phase == "pending" for other in gang) and any(other.phase is None for other in gang):
            answer.unknowns, answer.lacks = ["why the other placeholders are not placed"], [Fact.TOTALS]
        return answer
    unknowns = ["which placeholders are not placed, and why"]
    text = "it is held until all the placeholders of its gang are placed"
    return Answer("gang", text, unknowns=unknowns, lacks=[Fact.TOTALS])


def _for_gang(survey: Survey, application: Application) -> Answer | None:
    gang = [other for other in survey.state.pods_of(application) if other.placeholder and not other.gone]
    if not gang:
        return None
    placed = sum(pod.phase == "allocated" for pod in gang)
    text = f"its gang has {placed} of {len(gang)} placeholders placed"
    stuck = next((pod for pod in gang if pod.phase == "pending"), None)
    if stuck is None:
        return Answer("gang", text)
    answer = _pending(survey, stuck)
    answer.reason, answer.text = "gang", f"{text}, and for the next {answer.text}"
    return answer
