from typing import Any

from ykreplay.eventstore.model.resources import format_resource, total
from ykreplay.fsm.state import Mark, Pod, lineage
from ykreplay.replay.diagnosis.findings import Link, Violation, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, SHIM_LOG, Rule, has_shim_log, latest
from ykreplay.replay.scheduling.obstacles import usage


class AllocationWithoutPod(Rule):
    name = "allocation-without-pod"
    invariant = "Every allocation has a live pod."
    evidence = "The log, or a state dump with the shim's pod cache."
    advice = "A restart of the scheduler frees the capacity."

    def check_pod(self, pod: Pod) -> None:
        if pod.phase != "allocated" or pod.phase_at is None:
            return
        if pod.ended_at is not None:
            if self.overdue(latest(pod.ended_at, pod.phase_at)):
                pattern, chain = _story(pod, pod.ended_at, pod.phase_at)
                self._report(pod, pattern, pod.ended_at, chain)
        elif pod.missing_at is not None:
            chain = cite(pod.phase_at, f"{pod.short} is allocated{_on(pod)}")
            chain += cite(pod.missing_at, "Kubernetes no longer has the pod")
            self._report(
                pod,
                "pod-absent",
                pod.missing_at,
                chain,
                **({} if self.overdue(pod.missing_at) else self.as_dump_shows()),
            )

    def _report(self, pod: Pod, pattern: str, first: Mark, chain: list[Link], **strength: Any) -> None:
        queue = self.state.queue_of(pod) or ""
        limits = (self.state.limit_of(path) for path in lineage(queue) if path != "root")
        self.report_pod(
            pod, pattern, f"{pod.label} no longer exists, but keeps its allocation{_on(pod)}", first, chain,
            scope=queue, held=pod.resource or {}, limit=next(filter(None, limits), {}), also=[queue], **strength,
        )  # fmt: skip

    def summarise(self, violations: list[Violation]) -> str:
        counted = [violation for violation in violations if violation.ongoing] or violations
        held, limit, queue = total(*(v.held for v in counted)), counted[-1].limit, counted[0].scope
        if full := [name for name in held if name in limit and held[name] >= limit[name]]:
            return f"{queue} is full of pods that no longer exist ({usage(full, held, limit)})"
        if len(violations) == 1:
            return violations[0].summary + (f" ({format_resource(held)})" if held else "")
        amount = format_resource({name: held[name] for name in held if name != "pods"}) if held else "allocations"
        verb = "hold" if counted[0].ongoing else "held"
        return f"{len(counted):,} pods that no longer exist {verb} {amount}" + (f" in {queue}" if queue else "")

    def missing(self, kinds: set[str]) -> str | None:
        return None if has_shim_log(kinds) or "DumpTaken" in kinds else f"{SHIM_LOG} or {DUMP}"


def _on(pod: Pod) -> str:
    return f" on {pod.node}" if pod.node else ""


def _story(pod: Pod, ended: Mark, allocated: Mark) -> tuple[str, list[Link]]:
    if ended.seq > allocated.seq:
        return "never-released", (
            cite(allocated, f"{pod.short} is allocated{_on(pod)}")
            + cite(ended, "its pod ends; the core does not release it")
        )
    if pod.replacing_at:
        return "ended-while-replacing", (
            cite(pod.replacing_at, f"{pod.short} starts to replace its placeholder")
            + cite(ended, "its pod ends; the replacement is not cancelled")
            + cite(allocated, f"the core allocates it{_on(pod)}, and never releases")
        )
    verb = "recovers" if pod.recovered else "allocates"
    return "ended-before-recovery" if pod.recovered else "ended-before-allocation", (
        cite(pod.added_at, f"the shim takes on {pod.short}")
        + cite(ended, "its pod ends before the core has answered")
        + cite(allocated, f"the core {verb} it{_on(pod)} all the same, and does not release")
    )
