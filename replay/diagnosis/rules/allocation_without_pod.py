from collections.abc import Sequence
from typing import Self

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.resources import Resource, format_resource, total
from ykreplay.eventstore.model.shortages import usage
from ykreplay.fsm.state import (
    Mark,
    Pod,
    latest,
    lineage,
)
from ykreplay.replay.diagnosis.evidence import (
    Basis,
    PodEvidence,
    Story,
    full_names,
    silence,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, Retained, cite
from ykreplay.replay.diagnosis.rule import Rule


class Leak(PodEvidence):
    queue: str
    limit: Resource
    ended_as: str = ""  # Succeeded or Failed, if Kubernetes is seen to have it still

    @property
    def subjects(self) -> list[str | None]:
        return [self.pod.uid, self.pod.application, self.queue]

    @property
    def scope(self) -> str:
        return self.queue

    @property
    def retains(self) -> Retained:
        return "pod"

    @property
    def held(self) -> Resource:
        return self.pod.resource or {}

    def tell(self) -> Story:
        pod = self.pod
        on = f" on {pod.node}" if pod.node else ""
        match self.pattern:
            case "pod-absent" | "never-released":
                chain = cite(pod.phase_at, f"{pod.short} is allocated{on}")
                chain += cite(pod.ended_at, "its pod ends; the core does not release it")
                chain += cite(None if pod.ended_at else pod.missing_at, "the pod has ended")
                chain += cite(pod.listed_at if self.ended_as else None, f"Kubernetes still has it, as {self.ended_as}")
            case "ended-while-replacing":
                chain = cite(pod.replacing_at, f"{pod.short} starts to replace its placeholder")
                chain += cite(pod.ended_at, "its pod ends; the replacement is not cancelled")
                chain += cite(pod.phase_at, f"the core allocates it{on}, and never releases")
            case _:
                verb = "recovers" if pod.recovered else "allocates"
                chain = cite(pod.added_at, f"the shim takes on {pod.short}")
                chain += cite(pod.ended_at, "its pod ends before the core has answered")
                chain += cite(pod.phase_at, f"the core {verb} it{on} all the same, and does not release")
        summary = f"{pod.label} {self._fate}, but keeps its allocation{on}"
        if self.ended_as and not pod.ended_at:
            text = "Delete the pods, so that the shim hears of them again. If the capacity stays held, restart."
            return Story(summary, chain, Remedy("delete-pods", text, full_names(pod)))
        return Story(summary, chain)

    @property
    def _fate(self) -> str:
        return f"has ended as {self.ended_as}" if self.ended_as else "has ended"

    @classmethod
    def summarise(cls, repeats: Sequence[Self], ongoing: bool) -> str:
        held, limit, queue = total(*(leak.held for leak in repeats)), repeats[-1].limit, repeats[0].queue
        if full := [name for name in held if name in limit and held[name] >= limit[name]]:
            return f"{queue} {'is' if ongoing else 'was'} full of pods that have ended ({usage(full, held, limit)})"
        if len(repeats) == 1:
            return repeats[0].tell().summary + (f" ({format_resource(held)})" if held else "")
        amount = format_resource({name: held[name] for name in held if name != "pods"}) if held else "allocations"
        where = f" in {queue}" if queue else ""
        phases = {leak.ended_as for leak in repeats}
        ended = f"have ended as {repeats[0].ended_as}" if len(phases) == 1 and repeats[0].ended_as else "have ended"
        return f"{len(repeats):,} pods that {ended} {'still hold' if ongoing else 'held'} {amount}{where}"


class AllocationWithoutPod(Rule):
    name = "allocation-without-pod"
    invariant = "Every allocation has a live pod."
    evidence = "The log, or a state dump with the shim's pod cache."
    remedy = Remedy("restart", "A restart of the scheduler frees the capacity.")
    reports = (Leak,)
    needs = (Fact.CORE_BOOKS, Fact.POD_ENDS)
    relies_on = (loggers.CORE_PARTITION,)
    skips_settled = True

    def check_pod(self, pod: Pod) -> None:
        if pod.phase != "allocated" or pod.phase_at is None:
            return
        releases = (e.AllocationReleased, e.PlaceholderReplaced)
        if pod.ended_at is not None:
            if self.overdue(since := latest(pod.ended_at, pod.phase_at)):
                self._report(pod, _pattern(pod, pod.ended_at, pod.phase_at), pod.ended_at, silence(since, *releases))
        elif pod.missing_at is not None:
            self._report(pod, "pod-absent", pod.missing_at, self.as_absence_shows(pod, pod.missing_at, *releases))

    def _report(self, pod: Pod, pattern: str, first: Mark, basis: Basis) -> None:
        queue = self.state.queue_of(pod) or ""
        limits = (self.state.limit_of(path) for path in lineage(queue) if path != "root")
        ended_as = pod.info.phase if pod.info and not pod.info.live else ""
        self.report(Leak(pattern, first, pod, queue, next(filter(None, limits), {}), ended_as), basis)


def _pattern(pod: Pod, ended: Mark, allocated: Mark) -> str:
    if ended.seq > allocated.seq:
        return "never-released"
    if pod.replacing_at:
        return "ended-while-replacing"
    return "ended-before-recovery" if pod.recovered else "ended-before-allocation"
