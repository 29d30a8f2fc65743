"""Answers about a pod that no longer waits. Each text goes on from the pod's name."""

from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.shortages import readable, usage
from ykreplay.eventstore.model.times import SECOND, format_duration
from ykreplay.fsm import history
from ykreplay.fsm.state import Mark, Pod, State, latest
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.hindsight import state_at_time
from ykreplay.replay.scheduling.survey import Survey

# For each interval before it runs: what began it, and what the time was spent on.
_STAGES = {
    "shim": ("the shim has it", "in the shim"),
    "gang": ("it waits for its gang", "for its gang"),
    "pending": ("the core has its ask", "pending"),
    "replacing": ("it starts to replace a placeholder", "to replace its placeholder"),
    "binding": ("it is allocated", "to bind"),
}
_WORTH_EXPLAINING = 3 * SECOND


def outcome(incident: Navigator, state: State, pod: Pod, present: State) -> Answer | None:
    """None if it still waits. `state` is the last that had the pod, and `present` the one asked about."""
    application = state.application_of(pod)
    if pod.preempted_at:
        return preempted(incident, pod)
    if application and application.state == Core.REJECTED:
        reason = application.rejection or application.failure or "no reason is logged"
        chain = cite(application.state_at, f"the core rejects {application.id}")
        return Answer("failed", f"was failed, as its application was rejected: {readable(reason)[:300]}", chain)
    if pod.failed_at:
        what = (
            f"was allocated{f' on {pod.node}' if pod.node else ''}, and its binding failed"
            if pod.bind_failed
            else "was failed"
        )
        return Answer(
            "failed",
            f"{what}: {readable(pod.failure)[:300] or 'no reason is logged'}",
            cite(pod.failed_at, "its task fails"),
        )
    if pod.gone:
        answer = _ended(incident, state, pod)
        answer.chain += cite(pod.ended_at or pod.missing_at, "its pod is gone")
        return answer
    if present.run > state.run > 0:
        return _lost_in_restart(pod, present)
    if pod.phase == "allocated":
        verb = "runs" if pod.task in (Task.BOUND, None) else "is placed, but not yet bound,"
        return _start_up(incident, state, pod, "running", verb)
    return None


def preempted(incident: Navigator, pod: Pod) -> Answer:
    """As things stood when it was chosen."""
    chosen = latest(pod.preempted_at)
    chain = cite(chosen, f"{pod.short} is chosen as a victim") + cite(pod.ended_at, "its pod ends")
    state = state_at_time(incident, chosen.seq)
    preemptor = state.pods.get(pod.preemptor or "")
    if preemptor is None:
        whom = (
            f" by {incident.naming.label(pod.preemptor)}" if pod.preemptor else "; the evidence does not say for whom"
        )
        return Answer(
            "preempted", f"was preempted{' for a lowered maximum of its queue' if pod.quota_preempted else whom}", chain
        )
    chain += cite(preemptor.asked_at, f"{preemptor.short} asks for {format_resource(preemptor.resource)}")
    path = state.queue_of(preemptor)
    text = f"was preempted by {preemptor.label}" + (f" of {path}" if path else "")
    queue, used = state.queues.get(path or ""), state.queue_total(path or "")
    if queue and queue.settings and used is not None:
        guaranteed = queue.settings.guaranteed
        if short := [name for name in guaranteed if used.get(name, 0) < guaranteed[name]]:
            text += f", which was below its guarantee ({usage(short, used, guaranteed)})"
            chain += cite(queue.settings_at, f"{path} is guaranteed {format_resource(guaranteed)}")
    return Answer("preempted", text, chain, [preemptor])


def _lost_in_restart(pod: Pod, present: State) -> Answer:
    was = f"ran on {pod.node or 'an unknown node'}" if pod.phase == "allocated" else "was waiting"
    chain = cite(pod.phase_at or pod.added_at, f"it {was}") + cite(present.started_at, "the scheduler starts again")
    if present.whole and not present.recovering and present.clock > latest(present.started_at).time + _WORTH_EXPLAINING:
        return Answer("ended", f"{was}, and ended while the scheduler was down: the next run does not find it", chain)
    return Answer("unknown", f"{was} before the restart; nothing has named it since", chain)


def _ended(incident: Navigator, state: State, pod: Pod) -> Answer:
    application = state.application_of(pod)
    if pod.phase is not None:
        what = "allocation" if pod.phase == "allocated" else "ask"
        chain = cite(pod.phase_at, f"the core has it as {pod.phase}")
        return Answer("gone", f"no longer exists, but the core still has its {what}", chain)
    if pod.termination == "NODE_REMOVED":
        return Answer("node-removed", f"lost its node {pod.node}", cite(pod.phase_at, "its node is removed"))
    if pod.termination == "PLACEHOLDER_REPLACED":
        return Answer("replaced", "was a placeholder, and was replaced", cite(pod.phase_at, "it is replaced"))
    if (
        application
        and application.timed_out_at
        and (pod.placeholder or application.state in (Core.FAILING, Core.FAILED))
    ):
        chain = cite(application.timed_out_at, "the gang's timer runs out")
        return Answer("gang-timeout", "ended because its gang timed out", chain)
    if pod.placed_at:
        return _start_up(incident, state, pod, "ended", "has ended; it ran")
    return _with_its_wait(
        incident, state, pod, Answer("ended", "has ended, and the evidence shows no allocation for it")
    )


def _start_up(incident: Navigator, state: State, pod: Pod, reason: str, verb: str) -> Answer:
    answer = Answer(reason, f"{verb} on {pod.node or 'an unknown node'}")
    if pod.recovered:
        answer.text, answer.chain = (
            f"{answer.text}, as it did before the restart",
            cite(pod.recovered_at, "it is recovered"),
        )
        return answer
    answer.chain = cite(pod.bound_at, "it is bound") or cite(pod.placed_at, "it is allocated")
    return _with_its_wait(incident, state, pod, answer)


def _with_its_wait(incident: Navigator, state: State, pod: Pod, answer: Answer) -> Answer:
    """How the time was spent, and for the longest part what `why` would have said half-way through it."""
    life = None if pod.hearsay else history.of_pod(state, pod)
    spells = [
        (found.reason, found.since, found.until)
        for found in (life.intervals() if life else [])
        if found.reason in _STAGES and found.until and found.until.time >= found.since.time > 0
    ]
    if not spells:
        return answer
    spent: dict[str, int] = {}
    for reason, since, until in spells:
        answer.chain += [] if reason in spent else cite(since, _STAGES[reason][0])
        spent[reason] = spent.get(reason, 0) + until.time - since.time
    parts = ", ".join(f"{format_duration(time)} {_STAGES[reason][1]}" for reason, time in spent.items())
    answer.text += (
        f"; {'start-up took' if pod.placed_at else 'it waited'} {format_duration(sum(spent.values()))}: {parts}"
    )
    _, since, until = max(spells, key=lambda spell: spell[2].time - spell[1].time)
    if until.time - since.time >= _WORTH_EXPLAINING:
        _add_cause(incident, pod, since, until, answer)
    application = state.application_of(pod)
    if (
        "gang" in spent
        and application
        and (timed_out := application.timed_out_at)
        and timed_out.seq < latest(pod.gang_until).seq
    ):
        answer.text += "; that wait ended when the placeholders timed out"
        answer.chain += cite(timed_out, "the gang's timer runs out")
    return answer


def _add_cause(incident: Navigator, pod: Pod, since: Mark, until: Mark, answer: Answer) -> None:
    halfway = (since.time + until.time) // 2
    state = state_at_time(incident, max(since.seq, min(incident.position_at(halfway), until.seq - 1)), halfway)
    if (waiting := state.pods.get(pod.uid)) and waits.is_waiting(waiting):
        then = waits.wait(Survey(state), waiting)
        answer.text += f"; half-way through, {then.cause}" if then.cause else ""
        answer.chain, answer.places, answer.waited_at = answer.chain + then.chain, then.places, halfway
        answer.waited_for, answer.unknowns, answer.lacks = then.reason, then.unknowns, then.lacks
