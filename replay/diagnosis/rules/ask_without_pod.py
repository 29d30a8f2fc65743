from collections.abc import Sequence
from typing import Self

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Mark, Pod, latest
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.evidence import STATED, Basis, PodEvidence, Story, silence
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, Retained, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some


class DeadAsk(PodEvidence):
    @property
    def telltale(self) -> str:
        asked, ended = self.pod.asked_at, self.pod.ended_at
        return "asked-after-its-end" if asked and ended and asked.seq > ended.seq else ""

    @property
    def retains(self) -> Retained:
        return "pod"

    @property
    def obstructs(self) -> str:
        return self.pod.reserved or ""

    def tell(self) -> Story:
        pod, asked = self.pod, latest(self.pod.asked_at or self.pod.phase_at)
        sign = {
            "pod-ended": f"{pod.short} ends; its ask is not removed",
            "pod-unknown": f"{format_duration(self.first.time - asked.time)} later the shim does not know that pod",
            "pod-absent": "the pod has ended, or is deleted",
        }[self.pattern]
        chain = cite(asked, f"the core has an ask for {pod.short}") + cite(self.first, sign)
        return Story(f"the core tries to place {pod.label}, which has ended", chain)

    @classmethod
    def summarise(cls, repeats: Sequence[Self], ongoing: bool) -> str:
        if len(repeats) == 1:
            return repeats[0].tell().summary
        owners = enumerate_some(ask.pod.application for ask in repeats if ask.pod.application)
        tries = f"the core {'tries' if ongoing else 'tried'} to place {len(repeats):,} pods that have ended"
        return tries + (f", of {owners}" if owners else "")


class AskWithoutPod(Rule):
    name = "ask-without-pod"
    invariant = "Every ask has a live pod."
    evidence = "The log, or a state dump with the shim's pod cache. At DEBUG, a few lines can be enough."
    remedy = Remedy("restart", "If the asks do not drain by themselves, restart the scheduler.")
    reports = (DeadAsk,)
    needs = (Fact.CORE_BOOKS, Fact.POD_ENDS)
    relies_on = loggers.OF_LEDGERS
    skips_settled = True

    def check_pod(self, pod: Pod) -> None:
        if pod.phase != "pending":
            return
        asked, refused = pod.asked_at or pod.phase_at, pod.refused_at
        if pod.ended_at is not None:
            if self.overdue(since := latest(pod.ended_at, pod.phase_at)):
                self.report(DeadAsk("pod-ended", pod.ended_at, pod), silence(since, e.AskRemoved, e.Allocated))
        elif pod.refusal_cause == "pod-unknown" and refused and asked and not _is_seen_since(pod, refused):
            if refused.time - asked.time > GRACE:
                self.report(DeadAsk("pod-unknown", refused, pod), self._as_refusal_shows(pod, refused))
        elif pod.missing_at is not None:
            basis = self.as_absence_shows(pod, pod.missing_at, e.AskRemoved, e.Allocated)
            self.report(DeadAsk("pod-absent", pod.missing_at, pod), basis)

    def _as_refusal_shows(self, pod: Pod, refused: Mark) -> Basis:
        """An old ask misses its pod once or twice as the pod is deleted, which proves nothing until it goes on."""
        goes_on = pod.first_refused_at is not None and refused.time > pod.first_refused_at.time + GRACE
        # With no line of the shim's about the pod, its deletion lies before the evidence.
        in_excerpt = self.state.log_time and not self.state.whole and pod.task is None
        return STATED if goes_on or in_excerpt else self.as_absence_shows(pod, pod.missing_at or refused, e.AskRemoved)


def _is_seen_since(pod: Pod, refused: Mark) -> bool:
    return pod.missing_at is None and latest(pod.seen_at).time > refused.time
