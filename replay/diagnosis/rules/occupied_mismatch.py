from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedNode, PodInfo
from ykreplay.eventstore.model.resources import Resource, format_resource, minus, total
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import UNSIZED, Mark, Node, latest
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.drift import Drift
from ykreplay.replay.diagnosis.evidence import STATED, Evidence, Story, silence
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import counted, enumerate_some


class Miscount(Evidence):
    node: str
    occupied: Resource
    seen: Mark  # where the total is that
    adopted: dict[str, list[Mark]]  # foreign pods that came before the node: when each was skipped, and adopted
    subtracted: str | None = None
    used: Resource | None = None  # by the foreign pods in the shim's cache
    left_out: list[str] = []
    dumped: Drift | None = None
    uncharged: dict[str, list[Mark]] = {}  # foreign pods by UID: when the node left, and when it came back with each
    returned: list[Mark] = []  # when the node left and came back, if that is why the total is too low

    @property
    def label(self) -> str:
        return self.node

    @property
    def drift(self) -> Drift | None:
        return None if self.adopted or self.uncharged or self.returned else self.dumped

    @property
    def held(self) -> Resource:
        excess = self.dumped.excess if self.dumped else {}
        return {name: amount for name, amount in excess.items() if amount > 0}

    @property
    def obstructs(self) -> str:
        return self.node if self.held else ""

    @property
    def is_negative(self) -> bool:
        return any(amount < 0 for amount in self.occupied.values())

    def tell(self) -> Story:
        node, occupied, chain = self.node, format_resource(self.occupied), list[Link]()
        for pod, (skipped, adopted) in self.adopted.items():
            chain += cite(skipped, f"foreign pod {pod} is seen before its node, and skipped")
            chain += cite(adopted, "the node arrives and adopts it, but does not count it")
        for uid, (left, returned) in self.uncharged.items():
            chain += cite(left, f"{node} is removed, but the core keeps its foreign pod {uid[:8]}")
            chain += cite(
                returned, f"{node} registers again, and gets {uid[:8]} back without counting it", not left.seq
            )
        if self.returned:
            chain += cite(self.returned[0], f"{node} is removed")
            chain += cite(self.returned[1], f"{node} registers again, with none of its foreign pods counted", True)
        if self.is_negative:
            never = ", though it was never added" if self.subtracted in self.adopted else ""
            what = f"{self.subtracted} is subtracted{never}; " if self.subtracted else ""
            chain += cite(self.seen, f"{what}the total is {occupied}")
            return Story(f"{node} has a negative occupied total ({occupied}), so it offers more than it has", chain)
        if self.used is None and self.uncharged:
            pods = counted(len(self.uncharged), "foreign pod")
            return Story(f"{node} has registered again and lost count of {pods}, so it offers more than it has", chain)
        if self.used is None:
            return Story(f"{node} does not count the foreign pod {enumerate_some(self.adopted)}", chain)
        summary = f"{node} counts {occupied} as occupied, but its foreign pods use {format_resource(self.used)}"
        uncounted = f"the shim has {enumerate_some(self.left_out)} on {node}; the core does not count it"
        return Story(summary, chain + cite(self.seen, uncounted if self.left_out else f"in the dump, {summary}"))


class OccupiedMismatch(Rule):
    name = "occupied-mismatch"
    misstates_room = True
    invariant = "A node's occupied total is the sum of its live foreign pods."
    evidence = "A log from the scheduler's start shows a negative total. Any other difference needs a state dump."
    remedy = Remedy("restart", "A restart of the scheduler counts the foreign pods again.")
    reports = (Miscount,)
    needs = (Fact.CORE_BOOKS,)
    wants = (Fact.TOTALS,)
    after_kinds = (e.ForeignPodRemoved, e.ForeignPodResized, e.OccupiedReported, e.OrphanAdopted, e.Notice)

    def after(self, event: e.Event) -> None:
        if isinstance(event, e.Notice):
            self._after_notice(event)
            return
        node = self.state.nodes.get(event.node or "")
        if node is None:
            return
        if isinstance(event, e.OrphanAdopted):
            self.context.recheck(event.time + GRACE, f"node:{node.name}")
        elif node.occupied_known and UNSIZED not in node.occupied and not self._is_known_negative(node.name):
            found = self._miscount(node.name, node.occupied, Mark(event.seq, event.time))
            found.subtracted = event.alias or "a foreign pod"
            if found.is_negative:
                stated = isinstance(event, e.OccupiedReported) or found.uncharged
                self.report(found, STATED if stated else silence(self.state.known_since, e.ForeignPodAdded))

    def _after_notice(self, notice: e.Notice) -> None:
        if notice.meaning == "foreign-uncharged":
            for node in self.state.nodes.values():
                if notice.pod in node.uncharged:
                    self.context.recheck(notice.time, f"node:{node.name}")

    def _is_known_negative(self, name: str) -> bool:
        known = self.context.known(self.name, name)
        return known is not None and isinstance(known.evidence, Miscount) and known.evidence.is_negative

    def _miscount(self, name: str, occupied: Resource, now: Mark, pattern: str = "negative") -> Miscount:
        node = self.state.nodes.get(name) or Node(name)
        adopted = {pod: marks for pod, marks in node.uncounted.items() if len(marks) > 1}
        arrivals = [marks[1] for marks in (*adopted.values(), *node.uncharged.values())]
        first = min(arrivals, key=lambda mark: mark.seq, default=now)
        if node.returned and pattern != "foreign-pod-kept":
            return Miscount(
                "uncounted-after-return", node.returned[1], name, dict(occupied), now, {}, returned=node.returned
            )
        if node.uncharged:
            pattern = "uncounted-after-return"
        elif adopted:
            pattern = "adopted-uncounted"
        return Miscount(pattern, first, name, dict(occupied), now, adopted, uncharged=dict(node.uncharged))

    def check_node(self, node: Node) -> None:
        found = self._miscount(node.name, node.occupied, latest(node.occupied_at))
        if self._is_known_negative(node.name):
            self.context.uphold(self.name, node.name)
        elif found.uncharged:
            self.report(found, STATED)
        elif found.adopted and self.overdue(found.first):
            self.report(found, silence(found.first, e.ForeignPodAdded, dump_tells=False))  # `check_dump` tells

    def check_dump(self, dump: e.DumpTaken) -> None:
        on_nodes: dict[str | None, list[PodInfo]] = {}
        for pod in dump.cached_pods or []:
            on_nodes.setdefault(pod.node, []).append(pod)
        for node in dump.nodes or []:
            found = self._miscount(node.name, node.occupied, Mark(dump.seq, dump.time))
            foreign = self._foreign_pods(dump, node, on_nodes.get(node.name, []))
            if found.is_negative:
                self._report_negative(found, foreign)
            elif foreign is None:
                self.context.uphold(self.name, node.name)
            elif not self._is_known_negative(node.name):
                self._compare(node, found.seen, foreign)
            elif (known := self.context.known(self.name, node.name)) and isinstance(known.evidence, Miscount):
                known.evidence.dumped = self._drift(found, foreign) or known.evidence.dumped

    def _report_negative(self, found: Miscount, foreign: list[PodInfo] | None) -> None:
        """If the log has shown it already, that has the step at which it went negative."""
        found.dumped = None if foreign is None else self._drift(found, foreign)
        known = self.context.known(self.name, found.node)
        if known and isinstance(known.evidence, Miscount) and known.evidence.is_negative:
            known.confirmed = known.confirmed or found.seen
            known.evidence.dumped = found.dumped or known.evidence.dumped
            self.context.uphold(self.name, found.node)
        else:
            self.report(found, STATED)

    def _foreign_pods(self, dump: e.DumpTaken, node: DumpedNode, pods: list[PodInfo]) -> list[PodInfo] | None:
        """Those that run on the node. None if the dump cannot tell, or they have only just changed."""
        if dump.cached_pods is None or not is_whole(dump):
            return None
        state, known = self.state, self.state.nodes.get(node.name)
        allocated, counted = ({claim.uid for claim in claims} for claims in (node.allocations, node.foreign))
        others = [pod for pod in pods if pod.uid not in allocated and (pod.uid in counted or not pod.ours)]
        # Whether a pod of this scheduler with no application id is foreign depends on the release and the mode.
        unsure = any(
            pod.ours and pod.live and pod.uid not in allocated | counted and not pod.application for pod in pods
        )
        young = any(pod.changed > dump.time - GRACE for pod in others)
        if unsure or young or (known and state.moved_near(dump.time, latest(known.occupied_at).time)):
            return None
        return [pod for pod in others if pod.live]

    def _use_of(self, foreign: list[PodInfo]) -> Resource:
        return total(*(pod.size(self.state.releases) or {"pods": 1} for pod in foreign))

    def _drift(self, found: Miscount, foreign: list[PodInfo]) -> Drift | None:
        excess = minus(found.occupied, self._use_of(foreign))
        if not excess:
            return None
        return Drift(("occupied",), "node", found.node, excess, self.right_until(f"{found.node} occupied"), found.seen)

    def _compare(self, node: DumpedNode, now: Mark, foreign: list[PodInfo]) -> None:
        used = self._use_of(foreign)
        # The cache leaves out init containers, so its sizes are only a lower bound.
        short = any(amount > node.occupied.get(name, 0) for name, amount in used.items())
        if not (short or node.occupied.get("pods", 0) > len(foreign) or (node.occupied and not foreign)):
            return
        found = self._miscount(node.name, node.occupied, now, "foreign-pod-missed" if short else "foreign-pod-kept")
        found.used, found.dumped = used, self._drift(found, foreign)
        counted = {claim.uid for claim in node.foreign}
        if counted or not node.occupied:
            found.left_out = [pod.name for pod in foreign if pod.uid not in counted]
        self.report(found, self.as_dump_shows())
