"""What Kubernetes' events and descriptions say of pods.

They expire, and are sent on a best-effort basis, so beside a log, records or a whole dump they move no ledger, and
add only the reason why a pod waits. With none of those, they are all that is known of the pod.
"""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.shortages import shortage_in
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.handlers.runs import begin_run
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import enter
from ykreplay.fsm.state import Application, Mark, Pod, State, latest
from ykreplay.fsm.tables import Core

_WAITS: dict[str, str] = {"refused": "", "over-quota": "queue", "no-node": "no-node"}


def _known(state: State, event: e.Event) -> Pod | None:
    name = event.alias or ""
    if (pod := state.pods.get(event.pod or "") or state.pods.get(name)) or event.pod or not name:
        return pod
    ending = name if "/" in name else f"/{name}"
    named = [pod for pod in state.pods.values() if pod.name and pod.name.endswith(ending)]
    named = [pod for pod in named if name in (pod.name, pod.short) and not pod.gone]
    return named[0] if len(named) == 1 else None


def _begin(ledgers: Ledgers) -> None:
    if not ledgers.state.run:
        begin_run(ledgers, seen_from_start=False)


def _own_pod(ledgers: Ledgers, event: e.KubernetesEvent | e.PodDescribed) -> Pod | None:
    """The record of a pod that only kubectl tells of. None if better evidence has it, or would have it."""
    if not (key := event.pod or event.alias) or ledgers.state.is_watched:
        return None
    _begin(ledgers)
    known = _known(ledgers.state, event)
    if known and not known.only_in_kubectl:
        return None
    pod = ledgers.pod(known.uid if known else key, event.application)
    pod.only_in_kubectl, pod.name = True, pod.name or event.alias
    pod.placeholder = pod.placeholder or pod.short.startswith("tg-")
    pod.added_at = pod.added_at or Mark(event.seq, event.time)
    if pod.age is None:
        pod.age = getattr(event, "first_age", None) or event.age
    return pod


@applies(e.KubernetesEvent)
def kubernetes_event(ledgers: Ledgers, event: e.KubernetesEvent) -> None:
    at = Mark(event.seq, event.time)
    if not (event.meaning or event.application):
        return
    if pod := _own_pod(ledgers, event):
        _follow(ledgers, pod, event, at)
    elif event.application and not (event.pod or event.alias or ledgers.state.is_watched):
        _begin(ledgers)
        _follow_application(ledgers, ledgers.application(event.application), event, at)
    elif event.meaning in (*_WAITS, "cleared", "held"):
        pod = _known(ledgers.state, event)
    if pod and not pod.placed_at and not 0 < event.time < latest(pod.refused_at).time:
        _take_reason(pod, event, at)


def _take_reason(pod: Pod, event: e.KubernetesEvent, at: Mark) -> None:
    if event.meaning == "cleared" and pod.refusal_cause == event.cause:
        pod.refusal, pod.refusal_cause, pod.refused_at = "", "", None
    elif event.meaning in ("held", "other-scheduler") and pod.phase is None:
        pod.refusal, pod.refusal_cause, pod.refused_at = event.message, event.meaning, at
    elif event.meaning in _WAITS and pod.phase == "pending" and not _says_less(event, pod):
        reason = event.message.replace(f" '{pod.uid}'", "").rstrip("; ") if event.cause else ""
        pod.refusal, pod.refusal_cause, pod.refused_at = reason, event.cause or _WAITS[event.meaning], at


def _says_less(event: e.KubernetesEvent, pod: Pod) -> bool:
    """Whether it is one of the shim's two summaries, which add nothing to the core's own words for the same thing."""
    same = ("queue", "user") if event.meaning == "over-quota" else ("predicate", "no-victims")
    return event.meaning != "refused" and pod.refusal_cause in same


def _follow(ledgers: Ledgers, pod: Pod, event: e.KubernetesEvent, at: Mark) -> None:
    application = ledgers.state.application_of(pod)
    match event.meaning:
        case "queued":
            if pod.phase != "pending":
                pod.refusal, pod.refusal_cause, pod.refused_at = "", "", None
            if pod.placed_at or pod.gone or pod.failed_at:  # another pod of the same name
                ledgers.release(pod)
                pod.placed_at = pod.bound_at = pod.ended_at = pod.failed_at = pod.asked_at = pod.node = None
                pod.age = event.age
            _ask(ledgers, pod, at)
        case "refused" | "over-quota" | "no-node" | "cleared" if not (pod.placed_at or pod.gone):
            _ask(ledgers, pod, at)
            if shortage := shortage_in(event.message):
                ledgers.set_size(pod, shortage.asked)
        case "assigned" | "bound" | "on-node" if not (pod.gone or pod.failed_at):
            _place(ledgers, pod, event.node, at)
        case "bind-failed" | "failed" | "application-failed":
            if event.meaning == "bind-failed":
                pod.bind_failed = True
            _fail(ledgers, pod, event.message, at)
        case "completed":
            _end(ledgers, pod, at)
        case "preempted":
            pod.preemptor, pod.preempted_at, pod.quota_preempted = event.peer, at, not event.peer
    if application:
        ledgers.set_queue(application, event.queue)
        _follow_application(ledgers, application, event, at)


def _follow_application(ledgers: Ledgers, application: Application, event: e.KubernetesEvent, at: Mark) -> None:
    if event.meaning == "application-failed":
        _, rejected, reason = event.message.partition("ApplicationRejected: ")
        application.rejection, application.failure = reason, event.message.partition("reason: ")[2]
        if not rejected and event.reason == "ApplicationRejected":  # the core's own words, with nothing around them
            rejected = application.rejection = application.failure = event.message
        enter(ledgers, application, Core.REJECTED if rejected else Core.FAILED, at)
    elif event.meaning == "gang-reserving":
        application.gang_at = application.gang_at or at
    elif event.meaning in ("gang-complete", "gang-given-up"):
        application.gang_over_at = at
    elif event.meaning == "gang-timeout":
        application.timed_out_at = at


def _ask(ledgers: Ledgers, pod: Pod, at: Mark) -> None:
    if pod.phase is None:
        ledgers.set_phase(pod, "pending")
        pod.asked_at = pod.phase_at = at
    if (application := ledgers.state.application_of(pod)) and application.state is None:
        enter(ledgers, application, Core.ACCEPTED, at)


def _place(ledgers: Ledgers, pod: Pod, node: str | None, at: Mark) -> None:
    first = pod.placed_at or at
    ledgers.allocate(pod, node)
    pod.placed_at = pod.bound_at = pod.phase_at = first
    application = ledgers.state.application_of(pod)
    if application and application.state in (None, Core.ACCEPTED) and not pod.placeholder:
        enter(ledgers, application, Core.RUNNING, first)


def _fail(ledgers: Ledgers, pod: Pod, reason: str, at: Mark) -> None:
    ledgers.release(pod)
    if not pod.failed_at:
        pod.failed_at, pod.failure = at, reason


def _end(ledgers: Ledgers, pod: Pod, at: Mark) -> None:
    ledgers.release(pod)
    pod.ended_at = pod.ended_at or at


@applies(e.PodDescribed)
def pod_described(ledgers: Ledgers, event: e.PodDescribed) -> None:
    if (pod := _own_pod(ledgers, event)) is None:
        return
    at = Mark(event.seq, event.time)
    pod.group, pod.placeholder = event.group or pod.group, pod.placeholder or event.placeholder
    ledgers.set_size(pod, pod.resource or event.resource)
    if (application := ledgers.state.application_of(pod)) and pod.refusal_cause != "other-scheduler":
        # Placement rules may put it elsewhere, so the queue that the scheduler names comes first.
        asked = event.queue and (event.queue if event.queue.startswith("root.") else f"root.{event.queue}")
        ledgers.set_queue(application, application.queue or asked)
        application.user = application.user or event.user
    if event.phase == "Failed":
        _fail(ledgers, pod, event.reason or "Kubernetes has it as Failed", at)
    elif event.phase == "Succeeded" or event.reason == "Terminating":
        _end(ledgers, pod, at)
    elif (event.node or event.phase == "Running") and not (pod.gone or pod.failed_at):
        _place(ledgers, pod, event.node, at)
    elif event.reason == "SchedulingGated" and not pod.refused_at:
        pod.refusal, pod.refusal_cause, pod.refused_at = "waiting for scheduling gates", "held", at
