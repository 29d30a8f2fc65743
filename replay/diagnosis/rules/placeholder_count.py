from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Claim, DumpedApplication, GroupCounters
from ykreplay.fsm.handlers.snapshots import moved_during
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, Rule, warning


class PlaceholderCount(Rule):
    name = "placeholder-count"
    invariant = "A task group's counters agree with its placeholders."
    evidence = "A state dump. The log adds the step at which the counters went wrong."
    advice = "Delete the application's pods and submit it again."

    def check_dump(self, dump: e.DumpTaken) -> None:
        for dumped in dump.applications or []:
            known = self.state.applications.get(dumped.id)
            if dumped.ended or dump.partial or (known and moved_during(dump, known.changed.time)):
                continue
            groups: dict[str, list[Claim]] = {}
            for claim in (*dumped.allocations, *dumped.asks):
                if claim.placeholder and claim.group:
                    groups.setdefault(claim.group, []).append(claim)
            for counters in dumped.counters:
                self._compare(dump, dumped, counters, groups.pop(counters.group, []))
            for group, claims in groups.items():
                self._uncounted(dump, dumped, group, claims)

    def _recoveries(self, claims: list[Claim]) -> list[Link]:
        pods = [pod for claim in claims if (pod := self.state.pods.get(claim.uid)) and pod.recovered]
        return [
            link
            for pod in pods
            for link in cite(pod.phase_at, f"placeholder {pod.short} is recovered, but not counted")
        ]

    def _uncounted(self, dump: e.DumpTaken, dumped: DumpedApplication, group: str, claims: list[Claim]) -> None:
        chain = self._recoveries(claims) + cite(Mark(dump.seq, dump.time), f"the dump has no counters for {group}")
        summary = f"{dumped.id} has no counters for its task group {group}"
        # The core guards against having no counters at all, but not against one group's being absent.
        if dumped.counters:
            summary += "; a crash is coming when its placeholder is replaced"
        harmless = warning("Harmless until another group of the application gets a new placeholder.")
        first, uids = Mark(chain[0].seq, chain[0].time), [claim.uid for claim in claims]
        self.report_on(dumped.id, "uncounted", summary, first, chain, also=uids, **{} if dumped.counters else harmless)

    def _compare(
        self, dump: e.DumpTaken, dumped: DumpedApplication, counters: GroupCounters, live: list[Claim]
    ) -> None:
        left = counters.count - counters.replaced - counters.timed_out
        known = self.state.applications.get(dumped.id)
        # Up to 1.6 the timer counts placeholders as timed out while they are still being deleted.
        if left == len(live) or (left < len(live) and counters.timed_out) or dumped.state in ("Failing", "Resuming"):
            return
        waiting = [ask.uid for ask in dumped.asks if not ask.placeholder and ask.group == counters.group]
        if left > len(live) and not waiting:
            return  # releases differ in which endings they count, and with no ask waiting it changes nothing
        too_small = known.too_small_at if known else None
        chain = cite(too_small, "a placeholder is dropped as too small, and stays counted")
        chain += self._recoveries(live) if left < len(live) else []
        figures = f"{counters.count} made, {counters.replaced} replaced, {counters.timed_out} timed out"
        chain += cite(Mark(dump.seq, dump.time), f"the dump has {figures}, and {len(live)} alive")
        summary = f"{dumped.id} counts {left} placeholders for {counters.group}, but has {len(live)}"
        pattern = "too-small" if too_small else "miscounted"
        first = Mark(chain[0].seq, chain[0].time)
        self.report_on(dumped.id, pattern, summary, first, chain, also=waiting, **self.as_dump_shows())

    def missing(self, kinds: set[str]) -> str | None:
        return None if "DumpTaken" in kinds else DUMP
