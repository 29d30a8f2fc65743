from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.fsm.state import ENDED_APPLICATION, FAILED_TASK, Application, Mark, Pod
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.rules.base import (
    DUMP,
    GRACE,
    PATIENCE,
    POD_LIST,
    SHIM_LOG,
    Rule,
    has_shim_log,
    latest,
    warning,
)
from ykreplay.replay.scheduling.obstacles import is_gone

_SHIM_GAVE_UP = frozenset({"Failing", "Failed", "Rejected", "Completed", "Killing", "Killed"})


class PodWithoutAsk(Rule):
    name = "pod-without-ask"
    invariant = (
        "Every live pod of this scheduler has an ask or an allocation in a live application, "
        "or is waiting for its gang."
    )
    evidence = "The log. A state dump or pod list proves that a pod which the scheduler gave up on still exists."
    advice = "Recreate the pod, or restart the scheduler."

    def check_pod(self, pod: Pod) -> None:
        if is_gone(pod) or (pod.info and (pod.info.deleted or pod.info.gated)) or pod.release_asked_at:
            return
        if pod.phase == "replacing":
            self._replacing(pod)
        elif pod.phase is not None or pod.termination == "NODE_REMOVED":
            return
        elif pod.failed_at is not None and (pod.dropped or pod.task in FAILED_TASK):
            self._given_up(pod, pod.failed_at)
        elif pod.task == "New" and pod.task_at and (application := self.state.application_of(pod)):
            self._never_submitted(pod, pod.task_at, application)
        elif pod.task in ("Scheduling", "Allocated", "Bound"):
            self._dropped_by_core(pod)
        elif pod.task is None and pod.info and pod.seen_at:
            self._only_in_kubernetes(pod, pod.info, pod.seen_at)

    def _replacing(self, pod: Pod) -> None:
        placeholder = self.state.pods.get(pod.partner or "")
        if not self.overdue(pod.replacing_at, PATIENCE) or pod.replacing_at is None:
            return
        chain = cite(pod.replacing_at, f"{pod.short} starts to replace its placeholder")
        summary = f"{pod.label} is stuck replacing its placeholder"
        gone = (placeholder.phase_at if placeholder.released else placeholder.ended_at) if placeholder else None
        if placeholder is None or self.overdue(gone):
            chain += cite(gone, "the placeholder is gone, and the swap does not follow")
            self.report_pod(pod, "replacement-stalled", summary, gone or pod.replacing_at, chain)
        elif gone is None and placeholder.release_asked_at is None and self.state.shim_visible and self.state.whole:
            chain += cite(pod.replacing_at, "the shim never deletes the placeholder", inferred=True)
            self.report_pod(pod, "replacement-stalled", summary, pod.replacing_at, chain)
        else:
            doubt = "The placeholder may only be slow to terminate."
            self.report_pod(pod, "replacement-slow", summary, pod.replacing_at, chain, **warning(doubt))

    def _given_up(self, pod: Pod, failed: Mark) -> None:
        pattern = "bind-failed" if pod.failure.startswith("bind") else "task-failed"
        chain = cite(failed, f"the task of {pod.short} fails" + (f": {pod.failure[:200]}" if pod.failure else ""))
        chain += cite(pod.phase_at, "the core releases it, and the shim never asks again")
        summary = f"the scheduler has given up on {pod.label}"
        if pod.seen_at and pod.seen_at.time >= failed.time + GRACE and not (pod.info and pod.info.node):
            chain += cite(pod.seen_at, "Kubernetes still has the pod, with no node")
            self.report_pod(pod, pattern, f"{summary}, which stays Pending", failed, chain)
        elif self.overdue(failed):
            doubt = f"Whether the pod still exists would take {POD_LIST}."
            self.report_pod(pod, pattern, summary, failed, chain, **warning(doubt))

    def _never_submitted(self, pod: Pod, added: Mark, application: Application) -> None:
        chain = cite(added, f"{pod.short} joins {application.id}, and is never submitted")
        summary = f"{pod.label} is never submitted to the core"
        shim, moved = application.shim_state, application.shim_at
        if shim in _SHIM_GAVE_UP or (application.state in ENDED_APPLICATION and shim != "Submitted"):
            ended = moved if shim in _SHIM_GAVE_UP else application.state_at
            # Pods that were there when it failed are failed with it, which takes the API server a while.
            if ended and self.overdue(latest(added, ended), GRACE if added.seq > ended.seq else PATIENCE):
                chain += self._ending(application)
                self.report_pod(
                    pod,
                    "joined-ended-application",
                    f"{summary}: {application.id} has ended",
                    latest(added, ended),
                    chain,
                )
        elif shim in (None, "Submitted", "Recovering") or not self.overdue(latest(added, moved), PATIENCE):
            return
        elif shim in ("Reserving", "Resuming") and not pod.placeholder:
            self._waiting_for_gang(pod, added, application, chain)
        elif shim != "Running":
            chain += cite(moved, f"the shim's application becomes {shim}, and stays so", application.shim_inferred)
            self.report_pod(pod, "application-stalled", summary, latest(added, moved), chain)
        else:
            self._unless_volumes(pod, summary, added, chain)

    def _unless_volumes(self, pod: Pod, summary: str, first: Mark, chain: list[Link]) -> None:
        if pod.info and pod.info.claims is False:
            self.report_pod(
                pod, "never-submitted", summary, first, chain + cite(pod.seen_at, "it has no claim or gate to wait for")
            )
        else:
            doubt = "The shim silently holds back a pod whose volume claim is missing; a pod list would tell."
            self.report_pod(pod, "never-submitted", summary, first, chain, **warning(doubt))

    def _ending(self, application: Application) -> list[Link]:
        return (
            cite(application.timed_out_at, f"the placeholders of {application.id} time out")
            + cite(application.state_at, f"the core's application becomes {application.state}")
            + cite(application.shim_at, f"the shim keeps it as {application.shim_state}", application.shim_inferred)
        )

    def _waiting_for_gang(self, pod: Pod, added: Mark, application: Application, chain: list[Link]) -> None:
        placeholders = [other for other in self.state.pods_of(application) if other.placeholder and not other.ended_at]
        busy = any(other.task != "Bound" or other.release_asked_at for other in placeholders)
        if busy or not application.whole or not self.overdue(application.changed, PATIENCE):
            self.checker.recheck(f"pod:{pod.uid}", self.state.clock + PATIENCE)
            return
        summary = f"{pod.label} waits for a gang that has no placeholder left to place"
        chain += cite(
            application.shim_at,
            f"the shim's application becomes {application.shim_state}, and stays so",
            application.shim_inferred,
        )
        if placeholders and application.state != "Accepted":
            self._unless_volumes(pod, summary, added, chain)
        else:
            self.report_pod(pod, "gang-stalled", summary, latest(added, application.shim_at), chain)

    def _dropped_by_core(self, pod: Pod) -> None:
        application = self.state.application_of(pod)
        if pod.placeholder and application and application.timed_out_at:
            return
        if pod.phase_at is not None and self.overdue(latest(pod.phase_at, pod.task_at)):
            what = "ask" if pod.task == "Scheduling" else "allocation"
            chain = cite(pod.task_at, f"the task of {pod.short} is {pod.task}")
            chain += cite(application.timed_out_at if application else None, "the gang's timer runs out")
            chain += cite(pod.phase_at, f"the core drops its {what}, although the pod lives")
            self.report_pod(
                pod, f"{what}-dropped", f"the core has dropped the {what} of {pod.label}", pod.phase_at, chain
            )
        elif pod.phase_at is None and pod.task == "Bound" and pod.task_at and self._recovery_is_over(pod):
            chain = cite(pod.task_at, f"the shim finds {pod.short} running; the core never takes it on")
            self.report_pod(
                pod, "not-recovered", f"{pod.label} runs with no allocation", pod.task_at, chain, needs="NodeAdded"
            )

    def _recovery_is_over(self, pod: Pod) -> bool:
        state = self.state
        return state.known_since == state.started_at and not state.recovering and self.overdue(pod.task_at, PATIENCE)

    def _only_in_kubernetes(self, pod: Pod, info: PodInfo, seen: Mark) -> None:
        state, application = self.state, self.state.application_of(pod)
        if (
            not info.ours
            or not state.whole
            or info.changed > seen.time - GRACE
            or latest(pod.phase_at).time > seen.time - GRACE
        ):
            return
        recovery = GRACE if state.shim_visible and not state.recovering else PATIENCE
        if (info.node and info.node not in state.nodes) or latest(state.started_at).time > seen.time - recovery:
            return
        heard_nothing = state.shim_visible and info.created > state.known_since.time
        others = list(state.pods_of(application)) if application else []
        if not heard_nothing and not info.node and any(other.placeholder for other in others):
            return
        chain = cite(seen, f"Kubernetes has {pod.short}; the core has neither ask nor allocation for it")
        summary = f"{pod.label} is {'running' if info.node else 'Pending'}, and the core does not know it"
        if heard_nothing or info.node or info.attempted or info.claims is False:
            self.report_pod(pod, "unknown-to-core", summary, seen, chain, **self.as_dump_shows())
        else:
            doubt = "It may be waiting for a volume claim; a pod list would tell."
            self.report_pod(pod, "unknown-to-core", summary, seen, chain, **warning(doubt))

    def missing(self, kinds: set[str]) -> str | None:
        if kinds & {"DumpTaken", "PodsListed"}:
            return None if "DumpTaken" in kinds else DUMP
        return POD_LIST if has_shim_log(kinds) else SHIM_LOG
