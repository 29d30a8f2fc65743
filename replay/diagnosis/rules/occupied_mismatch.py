from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedNode, PodInfo
from ykreplay.eventstore.model.resources import Resource, format_resource, total
from ykreplay.fsm.handlers.snapshots import moved_during
from ykreplay.fsm.state import UNSIZED, Mark, Node
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, GRACE, Rule, enumerate_some, latest


class OccupiedMismatch(Rule):
    name = "occupied-mismatch"
    invariant = "A node's occupied total is the sum of its live foreign pods."
    evidence = "A log from the scheduler's start shows a negative total. Any other difference needs a state dump."
    advice = "A restart of the scheduler counts the foreign pods again."
    after_kinds = (e.ForeignPodRemoved, e.ForeignPodResized, e.OccupiedReported, e.OrphanAdopted)

    def after(self, event: e.Event) -> None:
        node = self.state.nodes.get(event.node or "")
        if node is None:
            return
        if isinstance(event, e.OrphanAdopted):
            self.checker.recheck(f"node:{node.name}", event.time + GRACE)
        elif node.occupied_known and UNSIZED not in node.occupied and not self._is_known(node.name):
            pod = event.alias or "a foreign pod"
            subtraction = (
                f"{pod} is subtracted, though it was never added"
                if event.alias in node.uncounted
                else f"{pod} is subtracted"
            )
            self._if_negative(node.name, node.occupied, Mark(event.seq, event.time), f"{subtraction}; the total")

    def _is_known(self, name: str) -> bool:
        known = self.checker.memory.violations.get(self.checker.identify(self.name, name))
        return known is not None and "negative" in known.summary

    def _if_negative(self, name: str, occupied: Resource, now: Mark, what: str) -> bool:
        if all(amount >= 0 for amount in occupied.values()):
            return False
        missed = self._missed(self.state.nodes.get(name))
        chain = missed + cite(now, f"{what} is {format_resource(occupied)}")
        first = Mark(missed[-1].seq, missed[-1].time) if missed else now
        summary = f"{name} has a negative occupied total ({format_resource(occupied)}), so it offers more than it has"
        self.report_on(name, "adopted-uncounted" if missed else "negative", summary, first, chain)
        return True

    def _missed(self, node: Node | None) -> list[Link]:
        links = []
        for pod, marks in node.uncounted.items() if node else ():
            if len(marks) > 1:
                links += cite(marks[0], f"foreign pod {pod} is seen before its node, and skipped")
                links += cite(marks[1], "the node arrives and adopts it, but does not count it")
        return links

    def check_node(self, node: Node) -> None:
        adopted = {pod: marks[1] for pod, marks in node.uncounted.items() if len(marks) > 1}
        if not adopted or not self.overdue(first := min(adopted.values(), key=lambda mark: mark.seq)):
            return
        if not self._if_negative(node.name, node.occupied, latest(node.occupied_at), "the total"):
            summary = f"{node.name} does not count the foreign pod {enumerate_some(adopted)}"
            self.report_on(node.name, "adopted-uncounted", summary, first, self._missed(node), needs="NodeAdded")

    def check_dump(self, dump: e.DumpTaken) -> None:
        on_nodes: dict[str | None, list[PodInfo]] = {}
        for pod in dump.cached_pods or []:
            on_nodes.setdefault(pod.node, []).append(pod)
        for node in dump.nodes or []:
            if self._is_known(node.name):
                continue
            negative = self._if_negative(node.name, node.occupied, Mark(dump.seq, dump.time), "in the dump, the total")
            if not negative and dump.cached_pods is not None and not dump.partial:
                self._compare(dump, node, on_nodes.get(node.name, []))

    def _compare(self, dump: e.DumpTaken, node: DumpedNode, pods: list[PodInfo]) -> None:
        known = self.state.nodes.get(node.name)
        allocated = {claim.uid for claim in node.allocations}
        # Whether a pod of this scheduler with no application id is foreign depends on the release.
        unsure = any(pod.ours and pod.live and pod.uid not in allocated and not pod.application for pod in pods)
        foreign = [pod for pod in pods if pod.live and not pod.ours and pod.uid not in allocated]
        changed = max((pod.changed for pod in pods if not pod.ours), default=0)
        if unsure or changed > dump.time - GRACE or (known and moved_during(dump, latest(known.occupied_at).time)):
            return
        expected = total(*(pod.resource for pod in foreign))
        # The cache leaves out init containers, so its sizes are only a lower bound.
        short = any(amount > node.occupied.get(name, 0) for name, amount in expected.items())
        if not short and node.occupied.get("pods", 0) <= len(foreign) and (foreign or not node.occupied):
            return
        now = Mark(dump.seq, dump.time)
        counted = {claim.uid for claim in node.foreign}
        left_out = [pod.name for pod in foreign if pod.uid not in counted] if counted or not node.occupied else []
        stated, used = format_resource(node.occupied), format_resource(expected)
        summary = f"{node.name} counts {stated} as occupied, but its foreign pods use {used}"
        missed = self._missed(known)
        text = (
            f"the shim has {enumerate_some(left_out)} on {node.name}; the core does not count it"
            if left_out
            else f"in the dump, {summary}"
        )
        pattern = "adopted-uncounted" if missed else "foreign-pod-missed" if short else "foreign-pod-kept"
        self.report_on(node.name, pattern, summary, now, missed + cite(now, text), **self.as_dump_shows())

    def missing(self, kinds: set[str]) -> str | None:
        return None if "DumpTaken" in kinds else DUMP
