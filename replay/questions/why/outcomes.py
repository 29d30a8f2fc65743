"""Answers about a pod that does not wait. Each text goes on from the pod's name."""

from ykreplay.eventstore.model.times import SECOND, format_duration
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Application, Pod, State, latest
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import past
from ykreplay.replay.questions.why.answer import Answer, quoted
from ykreplay.replay.questions.why.preemption import preemption_of
from ykreplay.replay.questions.why.story import PodLife

_RECOVERY_TAKES = 3 * SECOND
# The core has such a pod deleted, and a binding that is under way then fails.
_ENDED_BY_THE_CORE = ("timed-out", "replaced", "node-removed")


def outcome(incident: Navigator, state: State, pod: Pod, life: PodLife, present: State) -> Answer | None:
    """None if it still waits. `state` is the last that had the pod, and `present` the one asked about."""
    history, application = life.history, state.application_of(pod) or Application("")
    is_of_earlier_run = present.run > state.run > 0
    if pod.preempted_at or pod.victim_at or history.ending == "preempted":
        answer = _preempted(incident, pod, history)
    elif application.state == Core.REJECTED and not _came_too_late(pod, application):
        reason = quoted(application.rejection or application.failure)
        chain = cite(application.state_at, f"the core rejects {application.id}")
        return Answer("failed", f"was failed, as its application was rejected: {reason}", chain)
    elif pod.failed_at and not (pod.gone and history.ending in _ENDED_BY_THE_CORE):
        answer = _failed(pod)
    elif pod.gone or (is_of_earlier_run and history.ending not in (None, "restart")):
        answer = _ended(pod, life, application)
        answer.chain += cite(pod.ended_at or pod.missing_at, "its pod is gone")
    elif is_of_earlier_run:
        answer = _lost_in_restart(pod, history, present)
    elif pod.phase == "allocated":
        answer = _running(pod, history)
    elif history.ending == "node-removed":
        chain = cite(history.released, "the core lets it go")
        answer = Answer("released", f"lost its node {pod.node}, which was removed, and its pod has not ended", chain)
    else:
        return None
    past.add_wait(incident, answer, life)
    timed_out = application.timed_out_at
    if timed_out and history.gang_until and latest(history.gang_since).seq < timed_out.seq < history.gang_until.seq:
        answer.text += "; the wait for its gang ended when the placeholders timed out"
        answer.chain += cite(timed_out, "the gang's timer runs out")
    return answer


def _came_too_late(pod: Pod, application: Application) -> bool:
    """Whether it joined an application that had already failed. Nothing fails such a pod; it just waits."""
    if pod.failed_at or pod.added_at is None or application.state_at is None:
        return False
    return pod.added_at.seq > application.state_at.seq


def _preempted(incident: Navigator, pod: Pod, history: PodHistory) -> Answer:
    history.preempted = history.preempted or pod.preempted_at or pod.victim_at
    found = preemption_of(incident, history, pod)
    holders = [found.preemptor] if found.preemptor else []
    answer = Answer("preempted", found.text, list(found.chain), holders, preemptions=[found])
    if found.lacks_guarantees:
        answer.unknowns, answer.lacks = ["the queues' guarantees at that time"], [Fact.LIMITS]
    return answer


def _failed(pod: Pod) -> Answer:
    what = "was failed"
    if pod.bind_failed:
        what = f"was allocated{f' on {pod.node}' if pod.node else ''}, and its binding failed"
    return Answer("failed", f"{what}: {quoted(pod.failure)}", cite(pod.failed_at, "its task fails"))


def _node_of(pod: Pod, history: PodHistory) -> str:
    return pod.node or history.node or "an unknown node"


def _running(pod: Pod, history: PodHistory) -> Answer:
    verb = "runs" if pod.task in (Task.BOUND, None) else "is placed, but not yet bound,"
    answer = Answer("running", f"{verb} on {_node_of(pod, history)}")
    if history.bound and history.bound.time:
        answer.chain = cite(history.bound, "it is bound")
    if pod.recovered:
        answer.text += ", as it did before the restart"
        answer.chain += cite(pod.recovered_at, "it is recovered")
    answer.chain = answer.chain or cite(pod.placed_at, "it is allocated")
    return answer


def _lost_in_restart(pod: Pod, history: PodHistory, present: State) -> Answer:
    was = f"ran on {_node_of(pod, history)}" if pod.phase == "allocated" else "was waiting"
    next_run = cite(present.started_at, "the scheduler starts again")
    chain = cite(pod.phase_at or pod.added_at, f"it {was}") + next_run
    if present.whole and not present.recovering and present.clock > latest(present.started_at).time + _RECOVERY_TAKES:
        return Answer("ended", f"{was}, and ended while the scheduler was down: the next run does not find it", chain)
    return Answer("unknown", f"{was} before the restart; nothing has named it since", chain)


def _ended(pod: Pod, life: PodLife, application: Application) -> Answer:
    history, node = life.history, _node_of(pod, life.history)
    if pod.phase is not None:
        what = "allocation" if pod.phase == "allocated" else "ask"
        chain = cite(pod.phase_at, f"the core has it as {pod.phase}")
        return Answer("gone", f"has ended or was deleted, but the core still has its {what}", chain)
    if history.ending == "node-removed":
        chain = cite(history.released, "its node is removed")
        return Answer("node-removed", f"was on {node}{_time_run(life)}, until that node was removed", chain)
    if history.ending == "replaced":
        return Answer("replaced", "was a placeholder, and was replaced", cite(pod.phase_at, "it is replaced"))
    timed_out = application.timed_out_at
    is_of_that_gang = timed_out is not None and latest(history.arrived).seq < timed_out.seq
    ends_with_gang = pod.placeholder or application.state in (Core.FAILING, Core.FAILED)
    if history.ending == "timed-out" or (is_of_that_gang and ends_with_gang):
        return Answer("gang-timeout", "ended because its gang timed out", cite(timed_out, "the gang's timer runs out"))
    if history.started:
        chain = cite(history.bound, "it is bound") or cite(history.placed, "it is allocated")
        if history.found_running:
            chain = cite(history.placed, "it is found running")
        return Answer("ended", f"has ended; it ran on {node}{_time_run(life)}", chain)
    if history.placed:
        return Answer("ended", f"has ended; it was allocated on {node}, and the evidence shows no binding")
    return Answer("ended", "has ended, and the evidence shows no allocation for it")


def _time_run(life: PodLife) -> str:
    ran = [part.duration for part in life.parts if part.reason == "running"]
    if not ran:
        return ""
    at_least = " or more" if life.history.found_running or life.history.ending == "restart" else ""
    return f" for {format_duration(sum(ran))}{at_least}"
