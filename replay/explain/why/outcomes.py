"""Answers about a pod that no longer waits. Each text goes on from the pod's name."""

from collections.abc import Callable
from itertools import pairwise

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Mark, Pod, State
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.explain.why.answer import Answer
from ykreplay.replay.scheduling.obstacles import is_gone


def outcome(state: State, pod: Pod, past: list[e.Event]) -> Answer | None:
    """None if it still waits. `past` are its events so far."""
    application = state.application_of(pod)
    if pod.preempted_at:
        return _preempted(state, pod)
    if application and application.state == "Rejected":
        reason = application.rejection or application.failure or "no reason is logged"
        chain = cite(application.state_at, f"the core rejects {application.id}")
        return Answer("failed", f"was failed, as its application was rejected: {reason[:300]}", chain)
    if pod.failed_at:
        reason = pod.failure or "no reason is logged"
        return Answer("failed", f"was failed: {reason[:300]}", cite(pod.failed_at, "its task fails"))
    if is_gone(pod):
        answer = _ended(state, pod, past)
        answer.chain += cite(pod.ended_at or pod.missing_at, "its pod is gone")
        return answer
    if pod.phase == "allocated":
        return _start_up(
            pod, past, "running", "runs" if pod.task in ("Bound", None) else "is placed, but not yet bound,"
        )
    return None


def _preempted(state: State, pod: Pod) -> Answer:
    chain = cite(pod.preempted_at, f"{pod.short} is chosen as a victim") + cite(pod.ended_at, "its pod ends")
    preemptor = state.pods.get(pod.preemptor or "")
    if preemptor is None:
        whom = f" by {pod.preemptor}" if pod.preemptor else "; the evidence does not say for whom"
        return Answer("preempted", f"was preempted{whom}", chain)
    chain += cite(preemptor.asked_at, f"{preemptor.short} asks for {format_resource(preemptor.resource)}")
    queue = f" of {path}" if (path := state.queue_of(preemptor)) else ""
    return Answer("preempted", f"was preempted by {preemptor.label}{queue}", chain, [preemptor])


def _ended(state: State, pod: Pod, past: list[e.Event]) -> Answer:
    application = state.application_of(pod)
    if pod.phase is not None:
        what = "allocation" if pod.phase == "allocated" else "ask"
        chain = cite(pod.phase_at, f"the core has it as {pod.phase}")
        return Answer("gone", f"no longer exists, but the core still has its {what}", chain)
    if pod.termination == "NODE_REMOVED":
        return Answer("node-removed", f"lost its node {pod.node}", cite(pod.phase_at, "its node is removed"))
    if pod.termination == "PLACEHOLDER_REPLACED":
        return Answer("replaced", "was a placeholder, and was replaced", cite(pod.phase_at, "it is replaced"))
    if application and application.timed_out_at and (pod.placeholder or application.state in ("Failing", "Failed")):
        chain = cite(application.timed_out_at, "the gang's timer runs out")
        return Answer("gang-timeout", "ended because its gang timed out", chain)
    if _last(past, lambda event: isinstance(event, e.Allocated | e.ReplacementStarted | e.AllocationRecovered)):
        return _start_up(pod, past, "ended", "has ended; it ran")
    return Answer("ended", "has ended, and the evidence shows no allocation for it")


def _last(past: list[e.Event], wanted: Callable[[e.Event], bool]) -> Mark | None:
    return next((Mark(event.seq, event.time) for event in reversed(past) if wanted(event)), None)


def _start_up(pod: Pod, past: list[e.Event], reason: str, verb: str) -> Answer:
    where = f"{verb} on {pod.node or 'an unknown node'}"
    if pod.recovered:
        return Answer(reason, f"{where}, as it did before the restart", cite(pod.recovered_at, "it is recovered"))
    bound = _last(past, lambda event: isinstance(event, e.TaskMoved) and event.to_state == "Bound")
    # Each stage: when it was reached, what happened then, and what the time before it was spent on.
    stages = [(pod.added_at, "the shim takes it on", "")]
    if pod.replacing_at:
        stages += [(pod.replacing_at, "it starts to replace a placeholder", "for its gang")]
        stages += [(bound, "it is bound", "to replace and bind")]
    else:
        stages += [(pod.asked_at, "the core has its ask", "in the shim")]
        stages += [(_last(past, lambda event: isinstance(event, e.Allocated)), "it is allocated", "for room")]
        stages += [(bound, "it is bound", "to bind")]
    seen = [(mark, text, spent) for mark, text, spent in stages if mark]
    chain = [link for mark, text, _ in seen for link in cite(mark, text)] or cite(pod.phase_at, "it is allocated")
    parts = [f"{format_duration(end.time - start.time)} {spent}" for (start, _, _), (end, _, spent) in pairwise(seen)]
    if parts:
        where += f"; start-up took {format_duration(chain[-1].time - chain[0].time)}: {', '.join(parts)}"
    return Answer(reason, where, chain)
