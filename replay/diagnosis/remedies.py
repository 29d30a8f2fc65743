"""What to do about a finding now: the command, with real names, and whether a restart is safe."""

import shlex
from collections.abc import Iterator
from functools import cache

from ykreplay.eventstore.model.releases import (
    HALF_PLACED_GANG_CRASHES_RECOVERY,
    NODES_REFUSE_RECOVERED_PODS,
    RECOVERY_BEFORE_SCHEDULING,
    RECOVERY_CAN_REJECT,
)
from ykreplay.fsm.state import Application, Pod, State
from ykreplay.replay.diagnosis.findings import COLLECT, Finding, Remedy
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scheduling.survey import Survey

_RESTART = "kubectl --namespace=yunikorn rollout restart deployment/yunikorn-scheduler"
_COLLECT_AGAIN = "A new log, state dump and pod list would show whether it lasts."
_MAX_NAMED = 20
_MAX_EXAMINED = 2000


def prescribe(findings: list[Finding], state: State) -> None:
    """Until now each finding's remedy is what would cure it, if it were proven and going on. `state` is the last."""
    leaders = {finding.number: finding for finding in findings if finding.number == finding.cause}
    hazards = cache(lambda: list(_restart_hazards(state)))
    harmful = {finding.cause for finding in findings if finding.ongoing and (finding.strands or finding.harms)}
    for leader in leaders.values():
        leader.remedy = _remedy_now(leader, keeps_pods_waiting=leader.number in harmful)
        if leader.remedy.action == "restart":
            leader.remedy.hazards = hazards()
            leader.remedy.restart_is_safe = _restart_is_safe(hazards(), state)
    for finding in findings:
        leader = leaders[finding.cause]
        if finding is not leader:
            shares_remedy = finding.ongoing and leader.ongoing and finding.remedy.action != "resubmit"
            finding.remedy = leader.remedy if shares_remedy else _remedy_now(finding, keeps_pods_waiting=False)


def _remedy_now(finding: Finding, keeps_pods_waiting: bool) -> Remedy:
    cure = finding.remedy
    if cure.action == "resubmit":  # no later run brings failed pods back
        return cure
    if not finding.ongoing:
        text = "It has ended, so there is nothing to do now."
        if finding.severity == "fault" and not finding.upstream:
            text += " No known issue matches, so it is worth a ticket."
        return Remedy("none", text)
    if cure.action == "restart" and finding.severity != "fault":
        return Remedy("look", f"Change nothing until it is proven. {_COLLECT_AGAIN}", commands=[COLLECT])
    if cure.action == "restart" and cure.can_wait and not keeps_pods_waiting:
        text = "No pod is known to wait because of it, so do not restart now. Collect the evidence, and report it."
        return Remedy("look", _with_outlook(text, finding), commands=[COLLECT])
    if cure.action == "restart":
        text = f"Collect the evidence first, as a restart destroys it. {cure.text}"
        return Remedy("restart", _with_outlook(text, finding), commands=[COLLECT, _RESTART])
    verb = "delete" if cure.action == "delete-pods" else "describe"
    return Remedy(cure.action, _with_outlook(cure.text, finding), cure.pods, cure.commands + _kubectl(verb, cure.pods))


def _with_outlook(text: str, finding: Finding) -> str:
    """Says whether the trigger is still there. For a known issue its own remedy does."""
    explanation = finding.explanation
    if finding.upstream or explanation is None:
        return text
    if explanation.status == "unknown":
        return f"{text} As the cause is unknown, it may come back."
    if not explanation.trigger:
        return text
    text += f" Expect it again whenever {explanation.trigger}."
    if explanation.still_there:
        text += f" That is already so for {enumerate_some(explanation.still_there)}."
    return text


def _restart_is_safe(hazards: list[str], state: State) -> bool | None:
    if hazards:
        return False
    return True if state.whole else None


def _kubectl(verb: str, pods: list[str]) -> list[str]:
    """No name can be read as a flag, or by the shell."""
    by_namespace: dict[str, list[str]] = {}
    for pod in pods[:_MAX_NAMED]:
        namespace, _, name = pod.partition("/")
        by_namespace.setdefault(namespace, []).append(name)
    return [
        shlex.join(["kubectl", f"--namespace={namespace}", verb, "pod", "--", *names])
        for namespace, names in by_namespace.items()
    ]


def _restart_hazards(state: State) -> Iterator[str]:
    live = {
        name: [pod for pod in state.pods_of(found) if not pod.gone]
        for name, found in state.applications.items()
        if found.alive
    }
    if state.may_be(HALF_PLACED_GANG_CRASHES_RECOVERY) and (
        gangs := [name for name in live if _is_half_placed(live[name])]
    ):
        yield f"Up to 1.5.0 a half-placed gang can crash every start: first delete the pods of {enumerate_some(gangs)}."
    if not state.must_be(RECOVERY_BEFORE_SCHEDULING):
        if gangs := [name for name in live if _may_be_failed(state.applications[name], live[name])]:
            yield f"A start fails the running pods of a Hard gang past its timeout: check {enumerate_some(gangs)}."
        if queues := _contended_queues(state, [pod for pods in live.values() for pod in pods]):
            yield f"A start can place new pods before it counts running ones, and overfill {enumerate_some(queues)}."
    draining = {path for path, queue in state.queues.items() if queue.status == "Draining"}
    if state.may_be(RECOVERY_CAN_REJECT) and (lost := [n for n in live if state.applications[n].queue in draining]):
        yield f"1.5 fails the running pods of a queue that is no longer configured: those of {enumerate_some(lost)}."
    if state.may_be(NODES_REFUSE_RECOVERED_PODS) and (nodes := _shrunk_nodes(state)):
        yield f"Up to 1.5.2 a running pod that no longer fits leaks quota: first make room on {enumerate_some(nodes)}."


def _is_half_placed(pods: list[Pod]) -> bool:
    return {"allocated", "pending"} <= {pod.phase for pod in pods if pod.placeholder}


def _may_be_failed(application: Application, pods: list[Pod]) -> bool:
    styles = {pod.info.gang.style for pod in pods if pod.info and pod.info.gang}
    running = any(pod.phase == "allocated" and not pod.placeholder for pod in pods)
    return running and ("Hard" in styles if styles else application.gang_at is not None)


def _contended_queues(state: State, pods: list[Pod]) -> list[str]:
    survey, waiting = Survey(state), [pod for pod in pods if pod.phase == "pending"]
    full = {found.queue: found for found in map(survey.obstacle, waiting[:_MAX_EXAMINED]) if found.kind == "queue"}
    return [path for path, obstacle in full.items() if path and any(map(obstacle.holds, pods))]


def _shrunk_nodes(state: State) -> list[str]:
    over = [name for name, node in state.nodes.items() if min((node.available or {}).values(), default=0) < 0]
    refused = [pod for pod in state.pods.values() if pod.phase == "allocated" and pod.recovered and not pod.on_node]
    return over + [pod.node for pod in refused if pod.node and not pod.gone]
