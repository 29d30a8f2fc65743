from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.observations import Claim, DumpedApplication, GroupCounters
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import Mark, Pod, latest
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.evidence import STATED, Evidence, Story, as_it_is_now, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule


class WrongCounters(Evidence):
    application: str
    group: str
    dump: Mark
    counters: GroupCounters | None
    others_counted: bool  # the application has counters for another group
    alive: int
    pods: list[str]  # its placeholders, or the asks that wait for them
    recovered: list[Pod]
    too_small: Mark | None = None

    @property
    def label(self) -> str:
        return self.application

    @property
    def subjects(self) -> list[str | None]:
        return [self.application, *self.pods]

    @property
    def lives(self) -> list[str]:
        return [self.application]

    def tell(self) -> Story:
        name, group, counters = self.application, self.group, self.counters
        chain = cite(self.too_small, "a placeholder is dropped as too small, and stays counted")
        for pod in self.recovered:
            chain += cite(pod.phase_at, f"placeholder {pod.short} is recovered, but not counted")
        if counters:
            figures = f"{counters.count} made, {counters.replaced} replaced, {counters.timed_out} timed out"
            chain += cite(self.dump, f"the dump has {figures}, and {self.alive} alive")
            return Story(f"{name} counts {_left(counters)} placeholders for {group}, but has {self.alive}", chain)
        chain += cite(self.dump, f"the dump has no counters for {group}")
        summary = f"{name} has no counters for its task group {group}"
        if self.others_counted:
            return Story(f"{summary}; a crash is coming when its placeholder is replaced", chain)
        return Story(summary, chain, doubt="Harmless until another group of the application gets a new placeholder.")


class PlaceholderCount(Rule):
    name = "placeholder-count"
    invariant = "A task group's counters agree with its placeholders."
    evidence = "A state dump. The log adds the step at which the counters went wrong."
    remedy = Remedy("look", "Delete the application's pods and submit it again.")
    reports = (WrongCounters,)
    needs = (Fact.TOTALS,)
    relies_on = loggers.OF_LEDGERS

    def check_dump(self, dump: e.DumpTaken) -> None:
        if not is_whole(dump):
            return
        for dumped in dump.applications or []:
            if dumped.state not in Core.ended:
                self._check(dump, dumped)

    def _check(self, dump: e.DumpTaken, dumped: DumpedApplication) -> None:
        known = self.state.applications.get(dumped.id)
        moving = known is not None and self.state.moved_near(dump.time, known.changed.time)
        if moving:
            self.context.uphold(self.name, dumped.id)
        groups: dict[str, list[Claim]] = {}
        for claim in (*dumped.allocations, *dumped.asks):
            if claim.placeholder and claim.group:
                groups.setdefault(claim.group, []).append(claim)
        for counters in dumped.counters:
            live = groups.pop(counters.group, [])
            if not moving:
                self._compare(dump, dumped, counters, live)
        for group, claims in groups.items():
            found = self._wrong("uncounted", dump, dumped, group, claims)
            # The core guards against having no counters at all, but not against one group's being absent.
            if found.recovered or not moving:
                self.report(found, STATED if dumped.counters else suspected())

    def _wrong(
        self, pattern: str, dump: e.DumpTaken, dumped: DumpedApplication, group: str, live: list[Claim]
    ) -> WrongCounters:
        now, uids = Mark(dump.seq, dump.time), [claim.uid for claim in live]
        recovered = [as_it_is_now(pod) for pod in map(self.state.pods.get, uids) if pod and pod.recovered]
        first = latest(recovered[0].phase_at) if recovered else now
        return WrongCounters(
            pattern, first, dumped.id, group, now, None, bool(dumped.counters), len(live), uids, recovered
        )

    def _compare(
        self, dump: e.DumpTaken, dumped: DumpedApplication, counters: GroupCounters, live: list[Claim]
    ) -> None:
        left, known = _left(counters), self.state.applications.get(dumped.id)
        # Up to 1.6 the timer counts placeholders as timed out while they are still being deleted.
        if left == len(live) or (left < len(live) and counters.timed_out) or dumped.state in Core.gang_given_up:
            return
        waiting = [ask.uid for ask in dumped.asks if not ask.placeholder and ask.group == counters.group]
        if left > len(live) and not waiting:
            return  # releases differ in which endings they count, and with no ask waiting it changes nothing
        found = self._wrong("miscounted", dump, dumped, counters.group, live if left < len(live) else [])
        found.counters, found.alive, found.pods = counters, len(live), waiting
        if known and known.too_small_at:
            found.pattern, found.first, found.too_small = "too-small", known.too_small_at, known.too_small_at
        self.report(found, self.as_dump_shows())


def _left(counters: GroupCounters) -> int:
    return counters.count - counters.replaced - counters.timed_out
