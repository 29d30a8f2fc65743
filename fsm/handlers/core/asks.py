"""Asks, and the nodes that they reserve."""

from ykreplay.eventstore.model import events as e
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import Mark


@applies(e.AskAdded)
def ask_added(ledgers: Ledgers, event: e.AskAdded) -> None:
    if not event.pod:
        return
    pod = ledgers.pod(event.pod, event.application)
    if event.origin == "log":
        pod.lines |= line.ASKED
    if event.placeholder is not None:
        pod.placeholder = event.placeholder
    if pod.phase is None:
        if pod.on_node is None and pod.in_queue is None:
            pod.resource = event.resource if event.resource is not None else pod.resource
        ledgers.set_phase(pod, "pending")
        pod.asked_at, pod.released = ledgers.now, False
    if event.user and (application := ledgers.state.applications.get(pod.application or "")):
        application.user = event.user


@applies(e.AskRemoved)
def ask_removed(ledgers: Ledgers, event: e.AskRemoved) -> None:
    if event.pod:
        pods = [ledgers.pod(event.pod, event.application)]
    else:
        application = ledgers.state.applications.get(event.application or "")
        pods = [ledgers.pod(pod.uid) for pod in ledgers.state.pods_of(application)] if application else []
    for pod in pods:
        if pod.phase == "pending":
            ledgers.set_phase(pod, None)
        elif pod.phase_at is None and not ledgers.state.whole:
            pod.unseen_ask_removed = True


@applies(e.AskWaiting)
def ask_waiting(ledgers: Ledgers, event: e.AskWaiting) -> None:
    if not event.pod:
        if application := ledgers.state.applications.get(event.application or ""):
            application.backed_off_at = Mark(event.seq, event.until or ledgers.now.time)
        return
    pod = ledgers.pod(event.pod, event.application)
    # In an excerpt, the attempt to place an ask may be the only sign of it.
    if pod.phase_at is None and not ledgers.state.whole and event.origin == "log":
        ledgers.set_phase(pod, "pending")
    if event.cause == "age":
        pod.asked_at = pod.asked_at or Mark(event.seq, event.asked)
        return
    if event.cause == "cleared":
        if pod.refusal_cause == event.clears:
            pod.refusal, pod.refusal_cause, pod.refused_at = "", "", None
        return
    if pod.refusal_cause != event.cause:
        pod.first_refused_at = ledgers.now
    pod.refusal, pod.refusal_cause = event.reason, event.cause
    pod.refused_at = Mark(event.seq, event.until or ledgers.now.time)
    if event.cause == "no-victims":
        pod.required_node = event.node or pod.reserved


@applies(e.PodResized)
def pod_resized(ledgers: Ledgers, event: e.PodResized) -> None:
    if event.pod:
        pod = ledgers.pod(event.pod, event.application)
        ledgers.set_size(pod, event.resource)
        if pod.on_node:
            ledgers.node(pod.on_node).roomier = ledgers.now.time


@applies(e.Reserved)
def reserved(ledgers: Ledgers, event: e.Reserved) -> None:
    if event.pod and event.node:
        ledgers.reserve(ledgers.pod(event.pod, event.application), event.node, ledgers.now)
        ledgers.admit(event.application)


@applies(e.Unreserved)
def unreserved(ledgers: Ledgers, event: e.Unreserved) -> None:
    if event.pod and (pod := ledgers.pod(event.pod, event.application)).reserved == (event.node or pod.reserved):
        ledgers.unreserve(pod)
