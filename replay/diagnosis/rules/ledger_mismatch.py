from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import HealthFailure
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.fsm.handlers.snapshots import moved_during
from ykreplay.fsm.state import Mark, Node, Pod, within
from ykreplay.replay.diagnosis.dump_audit import Discrepancy, audit
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.diagnosis.rules.base import DUMP, GRACE, Rule, latest, names, warning


class LedgerMismatch(Rule):
    name = "ledger-mismatch"
    invariant = "Application, node and queue agree on each allocation, and each total or counter equals what it sums."
    evidence = (
        "The log shows an allocation that enters or leaves only some ledgers. Totals and counters need a state dump."
    )
    advice = "A restart of the scheduler rebuilds every ledger."
    after_kinds = (e.Notice, e.HealthChecked, e.NodeResized, e.AllocationRecovered)

    def check_pod(self, pod: Pod) -> None:
        if pod.phase == "allocated":
            if pod.on_node is None and pod.recovered and pod.node and self._is_plain(pod):
                self._recovered_off_node(pod)
        elif pod.phase == "pending":
            since = pod.on_node_at if pod.on_node else pod.task_at if pod.task in ("Allocated", "Bound") else None
            if since and self.overdue(latest(since, pod.phase_at)):
                told = f"{pod.on_node} is charged for it" if pod.on_node else f"its task becomes {pod.task}"
                chain = cite(pod.phase_at, f"{pod.short} is pending")
                chain += cite(since, f"{told}, yet the core never allocates it")
                summary = f"{pod.label} is placed and pending at once"
                self.report_pod(
                    pod, "placed-and-pending", summary, since, chain, needs=self.unless_filtered(e.Allocated)
                )
        elif pod.phase is None and (pod.on_node or pod.in_queue):
            self._left_behind(pod)

    def _is_plain(self, pod: Pod) -> bool:
        return self.overdue(pod.phase_at) or latest(self.state.dump_at).seq > latest(pod.phase_at).seq

    def _recovered_off_node(self, pod: Pod) -> None:
        recovered = pod.recovered_at or pod.changed
        chain = cite(recovered, f"{pod.short} is recovered, and charged to {pod.in_queue}")
        chain += cite(recovered, f"{pod.node or 'its node'} has no room, and silently refuses it", inferred=True)
        chain += cite(
            pod.phase_at if pod.phase is None else None,
            "it is released from its application; the queue is not credited",
        )
        summary = f"{pod.in_queue} is charged for {pod.label}, which is on no node"
        self.report_pod(
            pod, "recovered-off-node", summary, recovered, chain, scope=pod.in_queue or "", held=pod.resource or {},
            also=[pod.in_queue, pod.node],
        )  # fmt: skip

    def _left_behind(self, pod: Pod) -> None:
        since = latest(pod.phase_at, pod.on_node_at if pod.on_node else None)
        if not self.overdue(since) or self._is_from_dump(since):
            return
        if pod.recovered and pod.on_node is None:
            self._recovered_off_node(pod)
            return
        holders = " and ".join(names(pod.on_node, pod.in_queue))
        chain = cite(pod.on_node_at, f"{pod.short} is charged to {holders}")
        chain += cite(pod.phase_at, f"its application lets it go; {holders} keeps the charge")
        self.report_pod(
            pod, "charge-outlives-allocation", f"{pod.label} has no allocation, but is still charged to {holders}",
            since, chain, scope=pod.in_queue or "", held=pod.resource or {}, also=[pod.on_node, pod.in_queue],
            needs=self.unless_filtered(e.AllocationReleased) if pod.in_queue else "",
        )  # fmt: skip

    def _is_from_dump(self, mark: Mark) -> bool:
        return self.state.dump_at is not None and mark.seq == self.state.dump_at.seq

    def check_dump(self, dump: e.DumpTaken) -> None:
        now = Mark(dump.seq, dump.time)
        explained = [violation for violation in self.checker.ongoing(self.name) if violation.owner.startswith("pod:")]
        for found in audit(dump):
            if self._moved(dump, found) and not found.impossible:
                continue
            if causes := [violation for violation in explained if found.key in violation.subjects]:
                causes[0].corroboration = cite(now, f"in the dump, {found.text}")
                continue
            strength: dict[str, Any] = {} if found.impossible else self.as_dump_shows()
            chain = cite(now, f"in the dump, {found.text}")
            leak = {"held": found.excess, "scope": found.key} if found.excess else {}
            about = {"key": f"{found.key} {found.pattern}", "also": found.also}
            self.report_on(found.key, found.pattern, found.text, now, chain, **about, **leak, **strength)
        for node in dump.nodes or []:
            if any(amount < 0 for amount in (node.available or {}).values()):
                self.checker.check("node", node.name)

    def _moved(self, dump: e.DumpTaken, found: Discrepancy) -> bool:
        """Any change near the subject while the dump was written excuses it."""
        state, times = self.state, [0]
        for name in names(found.key, *found.also):
            things = (state.pods.get(name), state.applications.get(name), state.nodes.get(name))
            times += [thing.changed.time for thing in things if thing and thing.changed.seq != dump.seq]
            if name in state.queues:
                times += [queue.changed for queue in state.subtree(name)]
                inside = (found for found in state.applications.values() if within(found.queue, name))
                times += [application.changed.time for application in inside if application.changed.seq != dump.seq]
        if found.key == "root":
            times += [node.changed.time for node in state.nodes.values()]
        return bool(dump.time) and moved_during(dump, max(times))

    def check_node(self, node: Node) -> None:
        over = {name: -amount for name, amount in (node.available or {}).items() if amount < 0}
        if over and not self.state.capacity_doubted:
            chain = cite(node.changed, f"{node.name} holds {format_resource(over)} more than it has")
            summary = f"{node.name} is over-committed by {format_resource(over)}"
            doubt = "A node that shrinks, or takes a foreign pod, keeps its pods by design."
            strength = warning(doubt, advice="It clears when pods end or the capacity returns.")
            self.report_on(
                node.name, "over-committed", summary, node.changed, chain, key=f"{node.name} full", **strength
            )

    def after(self, event: e.Event) -> None:
        now = Mark(event.seq, event.time or self.state.time)
        if isinstance(event, e.HealthChecked):
            for failure in event.failures:
                self._health(failure, now, event.until)
        elif isinstance(event, e.Notice):
            if event.meaning == "negative-total":
                self._went_negative(event, now)
        elif isinstance(event, e.NodeResized):
            self.checker.recheck(f"node:{event.node}", event.time + GRACE)
        elif (pod := self.state.pods.get(event.pod or "")) and pod.on_node:
            self.checker.check("node", pod.on_node)

    def _went_negative(self, notice: e.Notice, now: Mark) -> None:
        last = self.state.pods.get(notice.pod or next(reversed(self.state.touched_pods), ""))
        application = notice.application or (last.application if last else None)
        subjects = names(notice.pod, application, notice.node, self.state.queue_of(last) if last else None)
        summary = f"the core takes more from a total than it holds: {notice.message}"
        about = {"key": notice.message, "label": application or "a queue", "subjects": subjects}
        self.report("negative", summary, now, cite(now, notice.message), **about)

    def _health(self, failure: HealthFailure, now: Mark, until: int) -> None:
        """The check is no more atomic than a dump, so only an orphan that it finds twice is proven."""
        if failure.about == "orphan":
            for uid in failure.names:
                pod = self.state.pods.get(uid) or Pod(uid)
                first = self.checker.memory.notes.setdefault(f"orphan {uid}", now)
                known = self.checker.identify(self.name, uid) in self.checker.memory.violations
                if pod.phase != "replacing" and not known and max(now.time, until) - first.time > GRACE:
                    chain = cite(first, f"the health check calls {pod.short} an orphan")
                    chain += cite(now, "and does so again")
                    self.report_pod(pod, "orphan", f"node and application disagree on {pod.label}", first, chain)
        elif failure.about != "unclassified":
            summary = f"YuniKorn's health check fails: {failure.description}"
            doubt = "The check is not atomic, and also fails for a node that has merely shrunk."
            chain = cite(now, failure.message[:200] or failure.description)
            about = {"key": failure.description, "label": "health check", "subjects": failure.names}
            strength = warning(doubt, echo=True, advice="Take a state dump while it fails.")
            self.report("unhealthy", summary, now, chain, **about, **strength)

    def missing(self, kinds: set[str]) -> str | None:
        return None if "DumpTaken" in kinds else DUMP
