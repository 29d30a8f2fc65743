from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Pod
from ykreplay.replay.diagnosis.findings import Violation, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, GRACE, SHIM_LOG, Rule, enumerate_some, has_shim_log, latest


class AskWithoutPod(Rule):
    name = "ask-without-pod"
    invariant = "Every ask has a live pod."
    evidence = "The log, or a state dump with the shim's pod cache. At DEBUG, a few lines can be enough."
    advice = "If the asks do not drain by themselves, restart the scheduler."

    def check_pod(self, pod: Pod) -> None:
        if pod.phase != "pending":
            return
        asked = pod.asked_at or pod.phase_at
        summary = f"the core tries to place {pod.label}, which no longer exists"
        chain = cite(asked, f"the core has an ask for {pod.short}")
        if pod.ended_at is not None:
            if self.overdue(latest(pod.ended_at, pod.phase_at)):
                chain += cite(pod.ended_at, f"{pod.short} ends; its ask is not removed")
                self.report_pod(pod, "pod-ended", summary, pod.ended_at, chain)
        elif pod.refusal_cause == "pod-unknown" and pod.refused_at and asked and not self._seen_since(pod):
            if (age := pod.refused_at.time - asked.time) > GRACE:
                chain += cite(pod.refused_at, f"{format_duration(age)} later the shim does not know that pod")
                self.report_pod(pod, "pod-unknown", summary, pod.refused_at, chain)
        elif pod.missing_at is not None:
            chain += cite(pod.missing_at, "Kubernetes no longer has the pod")
            strength = {} if self.overdue(pod.missing_at) else self.as_dump_shows()
            self.report_pod(pod, "pod-absent", summary, pod.missing_at, chain, **strength)

    def _seen_since(self, pod: Pod) -> bool:
        return pod.missing_at is None and latest(pod.seen_at).time > latest(pod.refused_at).time

    def summarise(self, violations: list[Violation]) -> str:
        if len(violations) == 1:
            return violations[0].summary
        owners = enumerate_some(violation.subjects[1] for violation in violations if len(violation.subjects) > 1)
        return f"the core tries to place {len(violations):,} pods that no longer exist" + (
            f", of {owners}" if owners else ""
        )

    def missing(self, kinds: set[str]) -> str | None:
        return None if has_shim_log(kinds) or kinds & {"DumpTaken", "AskWaiting"} else f"{SHIM_LOG} or {DUMP}"
