from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedNode, PodInfo
from ykreplay.eventstore.model.resources import Resource, format_resource, total
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import UNSIZED, Mark, Node, latest
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.evidence import STATED, Evidence, Story, silence
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some


class Miscount(Evidence):
    node: str
    occupied: Resource
    seen: Mark  # where the total is that
    adopted: dict[str, list[Mark]]  # foreign pods that came before the node: when each was skipped, and adopted
    subtracted: str | None = None
    used: Resource | None = None  # by the foreign pods in the shim's cache
    left_out: list[str] = []

    @property
    def label(self) -> str:
        return self.node

    @property
    def is_negative(self) -> bool:
        return any(amount < 0 for amount in self.occupied.values())

    def tell(self) -> Story:
        node, occupied, chain = self.node, format_resource(self.occupied), list[Link]()
        for pod, (skipped, adopted) in self.adopted.items():
            chain += cite(skipped, f"foreign pod {pod} is seen before its node, and skipped")
            chain += cite(adopted, "the node arrives and adopts it, but does not count it")
        if self.is_negative:
            never = ", though it was never added" * (self.subtracted in self.adopted)
            what = f"{self.subtracted} is subtracted{never}; " if self.subtracted else ""
            chain += cite(self.seen, f"{what}the total is {occupied}")
            return Story(f"{node} has a negative occupied total ({occupied}), so it offers more than it has", chain)
        if self.used is None:
            return Story(f"{node} does not count the foreign pod {enumerate_some(self.adopted)}", chain)
        summary = f"{node} counts {occupied} as occupied, but its foreign pods use {format_resource(self.used)}"
        uncounted = f"the shim has {enumerate_some(self.left_out)} on {node}; the core does not count it"
        return Story(summary, chain + cite(self.seen, uncounted if self.left_out else f"in the dump, {summary}"))


class OccupiedMismatch(Rule):
    name = "occupied-mismatch"
    invariant = "A node's occupied total is the sum of its live foreign pods."
    evidence = "A log from the scheduler's start shows a negative total. Any other difference needs a state dump."
    remedy = Remedy("restart", "A restart of the scheduler counts the foreign pods again.")
    reports = (Miscount,)
    needs = (Fact.CORE_BOOKS,)
    wants = (Fact.TOTALS,)
    after_kinds = (e.ForeignPodRemoved, e.ForeignPodResized, e.OccupiedReported, e.OrphanAdopted)

    def after(self, event: e.Event) -> None:
        node = self.state.nodes.get(event.node or "")
        if node is None:
            return
        if isinstance(event, e.OrphanAdopted):
            self.context.recheck(event.time + GRACE, f"node:{node.name}")
        elif node.occupied_known and UNSIZED not in node.occupied and not self._is_known_negative(node.name):
            found = self._miscount(node.name, node.occupied, Mark(event.seq, event.time))
            found.subtracted = event.alias or "a foreign pod"
            if found.is_negative:
                self.report(found, STATED if isinstance(event, e.OccupiedReported) else silence(self.state.known_since))

    def _is_known_negative(self, name: str) -> bool:
        known = self.context.known(self.name, name)
        return known is not None and isinstance(known.evidence, Miscount) and known.evidence.is_negative

    def _miscount(self, name: str, occupied: Resource, now: Mark, pattern: str = "negative") -> Miscount:
        node = self.state.nodes.get(name)
        adopted = {pod: marks for pod, marks in node.uncounted.items() if len(marks) > 1} if node else {}
        first = min((marks[1] for marks in adopted.values()), key=lambda mark: mark.seq, default=now)
        return Miscount("adopted-uncounted" if adopted else pattern, first, name, dict(occupied), now, adopted)

    def check_node(self, node: Node) -> None:
        found = self._miscount(node.name, node.occupied, latest(node.occupied_at))
        if self._is_known_negative(node.name):
            self.context.uphold(self.name, node.name)
        elif found.adopted and self.overdue(found.first):
            self.report(found, silence(found.first, dump_tells=False))  # `check_dump` tells

    def check_dump(self, dump: e.DumpTaken) -> None:
        on_nodes: dict[str | None, list[PodInfo]] = {}
        for pod in dump.cached_pods or []:
            on_nodes.setdefault(pod.node, []).append(pod)
        for node in dump.nodes or []:
            found = self._miscount(node.name, node.occupied, Mark(dump.seq, dump.time))
            if (
                found.is_negative
                and (known := self.context.known(self.name, node.name))
                and self._is_known_negative(node.name)
            ):
                known.confirmed = known.confirmed or found.seen
                self.context.uphold(self.name, node.name)
            elif found.is_negative:
                self.report(found, STATED)
            elif dump.cached_pods is not None and is_whole(dump) and not self._is_known_negative(node.name):
                self._compare(dump, node, on_nodes.get(node.name, []))

    def _compare(self, dump: e.DumpTaken, node: DumpedNode, pods: list[PodInfo]) -> None:
        state, known = self.state, self.state.nodes.get(node.name)
        allocated, counted = ({claim.uid for claim in claims} for claims in (node.allocations, node.foreign))
        others = [pod for pod in pods if pod.uid not in allocated and (pod.uid in counted or not pod.ours)]
        foreign = [pod for pod in others if pod.live]
        # Whether a pod of this scheduler with no application id is foreign depends on the release and the mode.
        unsure = any(
            pod.ours and pod.live and pod.uid not in allocated | counted and not pod.application for pod in pods
        )
        young = any(pod.changed > dump.time - GRACE for pod in others)
        if unsure or young or (known and state.moved_near(dump.time, latest(known.occupied_at).time)):
            self.context.uphold(self.name, node.name)
            return
        used = total(*(pod.size(state.releases) or {"pods": 1} for pod in foreign))
        # The cache leaves out init containers, so its sizes are only a lower bound.
        short = any(amount > node.occupied.get(name, 0) for name, amount in used.items())
        if short or node.occupied.get("pods", 0) > len(foreign) or (node.occupied and not foreign):
            pattern = "foreign-pod-missed" if short else "foreign-pod-kept"
            found = self._miscount(node.name, node.occupied, Mark(dump.seq, dump.time), pattern)
            found.used = used
            found.left_out = (
                [pod.name for pod in foreign if pod.uid not in counted] if counted or not node.occupied else []
            )
            self.report(found, self.as_dump_shows())
