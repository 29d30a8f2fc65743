from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.resources import Resource, format_resource
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import Mark, Node, Pod, latest, within
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.dump_audit import Discrepancy, audit, audit_users
from ykreplay.replay.diagnosis.evidence import (
    BY_DESIGN,
    SNAPSHOT,
    STATED,
    Evidence,
    PodEvidence,
    Story,
    silence,
    suspected,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, Retained, cite
from ykreplay.replay.diagnosis.rule import Rule


class StrayCharge(PodEvidence):
    """An allocation that entered or left only some of the ledgers."""

    ended_at: Mark | None = None  # of its application, or of the health check that named it again

    @property
    def subjects(self) -> list[str | None]:
        pod = self.pod
        return [pod.uid, pod.application, *([pod.in_queue, pod.on_node or pod.node] if self.held else [])]

    @property
    def scope(self) -> str:
        return (self.pod.in_queue or "") if self.held else ""

    @property
    def retains(self) -> Retained:
        return "charge" if self.scope else "pod"

    @property
    def held(self) -> Resource:
        return {} if self.pattern in ("placed-and-pending", "orphan") else self.pod.resource or {}

    def tell(self) -> Story:
        pod = self.pod
        if self.pattern == "placed-and-pending":
            told = f"{pod.on_node} is charged for it" if pod.on_node else f"its task becomes {pod.task}"
            chain = cite(pod.phase_at, f"{pod.short} is pending")
            chain += cite(self.first, f"{told}, yet the core never allocates it")
            return Story(f"{pod.label} is placed and pending at once", chain)
        if self.pattern == "orphan":
            chain = cite(self.first, f"the health check calls {pod.short} an orphan")
            return Story(
                f"node and application disagree on {pod.label}", chain + cite(self.ended_at, "and does so again")
            )
        if self.pattern == "recovered-off-node":
            chain = cite(self.first, f"{pod.short} is recovered, and charged to {pod.in_queue}")
            chain += cite(self.first, f"{pod.node or 'its node'} has no room, and silently refuses it", inferred=True)
            chain += cite(
                None if pod.phase else pod.phase_at, "it is released from its application; the queue is not credited"
            )
            return Story(f"{pod.in_queue} is charged for {pod.label}, which is on no node", chain)
        holders = " and ".join(filter(None, (pod.on_node, pod.in_queue)))
        chain = cite(pod.on_node_at, f"{pod.short} is charged to {holders}")
        if self.pattern == "completed-in-swap":
            chain += cite(pod.replacing_at, f"{pod.short} starts to replace its placeholder")
            chain += cite(self.ended_at, f"{pod.application} becomes Completed, although {pod.short} is on its way in")
        else:
            chain += cite(self.ended_at, f"{pod.application} fails, although it still holds {pod.short}")
        chain += cite(pod.phase_at, f"its application lets it go; the charge stays on {holders}")
        return Story(f"{pod.label} has no allocation, but is still charged to {holders}", chain)


class Complaint(Evidence):
    """The scheduler's own word that a total is wrong."""

    name: str
    message: str
    detail: str
    about: list[str | None]

    @property
    def key(self) -> str:
        return self.message

    @property
    def label(self) -> str:
        return self.name

    @property
    def subjects(self) -> list[str | None]:
        return self.about

    @property
    def superseded_by(self) -> tuple[str, ...]:
        return ("ledger-mismatch", "occupied-mismatch") if self.pattern == "unhealthy" else ()

    def tell(self) -> Story:
        chain = cite(self.first, self.detail[:200] or self.message)
        if self.pattern == "negative":
            return Story(f"the core takes more from a total than it holds: {self.message}", chain)
        doubt = "The check is not atomic, and also fails for a node that has merely shrunk."
        remedy = Remedy("look", "Take a state dump while it fails.")
        return Story(f"YuniKorn's health check fails: {self.message}", chain, remedy, doubt)


class OverCommitment(Evidence):
    node: str
    over: Resource

    @property
    def key(self) -> str:
        return f"{self.node} full"

    @property
    def label(self) -> str:
        return self.node

    def tell(self) -> Story:
        return Story(
            f"{self.node} is over-committed by {format_resource(self.over)}",
            cite(self.first, f"{self.node} holds {format_resource(self.over)} more than it has"),
            Remedy("none", "It clears when pods end or the capacity returns."),
            "A node that shrinks, or takes a foreign pod, keeps its pods by design.",
        )


class LedgerMismatch(Rule):
    name = "ledger-mismatch"
    misstates_room = True
    invariant = "Application, node and queue agree on each allocation, and each total or counter equals what it sums."
    evidence = (
        "The log shows an allocation that enters or leaves only some ledgers. Totals and counters need a state dump."
    )
    remedy = Remedy("restart", "A restart of the scheduler rebuilds every ledger.")
    reports = (StrayCharge, Discrepancy, Complaint, OverCommitment)
    needs = (Fact.CORE_BOOKS,)
    wants = (Fact.TOTALS,)
    relies_on = (*loggers.OF_LEDGERS, loggers.CORE_FSM)
    after_kinds = (e.Notice, e.HealthChecked, e.NodeResized, e.AllocationRecovered, e.UsageListed, e.ApplicationMoved)
    skips_settled = True

    def check_pod(self, pod: Pod) -> None:
        state = self.state
        if pod.phase == "pending":
            since = _placed_since(pod)
            if since and self.overdue(latest(since, pod.phase_at)):
                self.report(StrayCharge("placed-and-pending", since, pod), silence(since, e.Allocated))
        elif pod.recovered_at and pod.in_queue and pod.on_node is None and pod.node in state.nodes:
            if self.overdue(pod.phase_at) or (pod.phase and latest(state.dump_at).seq > latest(pod.phase_at).seq):
                # That the node had no room follows from every line since the start.
                absent = [] if pod.phase else [e.AllocationReleased]
                self.report(
                    StrayCharge("recovered-off-node", pod.recovered_at, pod), silence(state.known_since, *absent)
                )
        elif pod.phase is None and (pod.on_node or pod.in_queue):
            self._left_behind(pod)

    def _left_behind(self, pod: Pod) -> None:
        since, application = (
            latest(pod.phase_at, pod.on_node_at if pod.on_node else None),
            self.state.application_of(pod),
        )
        if not self.overdue(since) or since.seq == latest(self.state.dump_at).seq:
            return
        if completed := self.context.memory.notes.get(f"completed {pod.uid}"):
            charge = StrayCharge("completed-in-swap", completed, pod, completed)
        elif application and application.state == Core.FAILED and application.state_at and not pod.in_queue:
            charge = StrayCharge("failed-with-allocations", application.state_at, pod, application.state_at)
        else:
            charge = StrayCharge("charge-outlives-allocation", since, pod)
        charged = pod.on_node_at or since  # its release can have come at any time since
        self.report(charge, silence(charged, e.AllocationReleased, e.NodeCredited, e.ApplicationRemoved))

    def check_dump(self, dump: e.DumpTaken) -> None:
        explained = [violation for violation in self.context.ongoing(self.name) if violation.owner.startswith("pod:")]
        for found in audit(dump):
            self._add_sign(found)
            found.right_at = self.right_until(found.key)
            if named := self.state.pods.get(found.pod):
                found.pod = named.name or found.pod
            if not found.impossible and self._moved(dump, found):
                self.context.uphold(self.name, found.key)
            elif causes := [violation for violation in explained if found.name in violation.evidence.subjects]:
                causes[0].corroboration = found
            elif found.impossible:
                self.report(found, STATED)
            else:
                self.report(found, self.as_dump_shows() if is_whole(dump) else SNAPSHOT)
        for node in dump.nodes or []:
            if any(amount < 0 for amount in (node.available or {}).values()):
                self.context.recheck(self.state.clock, f"node:{node.name}")

    def _add_sign(self, found: Discrepancy) -> None:
        if found.pattern == "queue-preempting":
            if any(queue.has_repeated_victim for queue in self.state.subtree(found.name)):
                found.sign = "repeated-victim"
        elif found.pattern == "node-total" and (node := self.state.nodes.get(found.name)):
            is_overcharged = all(amount > 0 for amount in found.excess.values())
            if node.has_early_swap and is_overcharged:
                found.sign = "early-swap"

    def _moved(self, dump: e.DumpTaken, found: Discrepancy) -> bool:
        """Any change near the subject while the dump was written excuses it."""
        state, times = self.state, [0]
        for name in filter(None, found.subjects):
            records = (state.pods.get(name), state.applications.get(name), state.nodes.get(name))
            times += [record.changed.time for record in records if record and record.changed.seq != dump.seq]
            if name in state.queues:
                times += [queue.changed for queue in state.subtree(name)]
                inside = (found for found in state.applications.values() if within(found.queue, name))
                times += [application.changed.time for application in inside if application.changed.seq != dump.seq]
        if found.name == "root":
            times += [state.node_removed_time, *(node.changed.time for node in state.nodes.values())]
        return bool(dump.time) and state.moved_near(dump.time, max(times))

    def check_node(self, node: Node) -> None:
        over = {name: -amount for name, amount in (node.available or {}).items() if amount < 0}
        if over and not self.state.capacity_doubted:
            self.report(OverCommitment("over-committed", node.changed, node.name, over), BY_DESIGN)

    def after(self, event: e.Event) -> None:
        now = Mark(event.seq, event.time or self.state.time)
        if isinstance(event, e.ApplicationMoved):
            if event.to_state == Core.COMPLETED:
                self._note_unfinished_swaps(event.application or "", now)
        elif isinstance(event, e.HealthChecked):
            self._health(event, now)
        elif isinstance(event, e.Notice):
            if event.meaning == "negative-total":
                self._went_negative(event, now)
        elif isinstance(event, e.UsageListed):
            self._check_users(event)
        elif isinstance(event, e.NodeResized):
            self.context.recheck(event.time + GRACE, f"node:{event.node}")
        elif (pod := self.state.pods.get(event.pod or "")) and pod.on_node:
            self.context.recheck(event.time, f"node:{pod.on_node}")

    def _note_unfinished_swaps(self, name: str, completed: Mark) -> None:
        """By the time that their charge is overdue, another application may have the id."""
        application = self.state.applications.get(name)
        for pod in self.state.pods_of(application) if application else ():
            if pod.phase == "replacing":
                self.context.memory.notes[f"completed {pod.uid}"] = completed

    def _check_users(self, listed: e.UsageListed) -> None:
        """The answer has no time, so it is held only against a dump beside it in which nothing moved."""
        state, memory = self.state, self.context.memory
        if not memory.dump_is_quiet or state.clock > latest(state.dump_at).time + GRACE:
            return
        for found in audit_users(listed, state):
            found.right_at = Mark(memory.runs[-1].seq, memory.runs[-1].time)
            self.report(found, SNAPSHOT)

    def _went_negative(self, notice: e.Notice, now: Mark) -> None:
        last = self.state.pods.get(notice.pod or next(reversed(self.state.touched_pods), ""))
        application = notice.application or (last.application if last else None)
        about = [notice.pod, application, notice.node, self.state.queue_of(last) if last else None]
        self.report(Complaint("negative", now, application or "a queue", notice.message, "", about), STATED)

    def _health(self, checked: e.HealthChecked, now: Mark) -> None:
        """The check is no more atomic than a dump, so only an orphan that it finds twice is proven."""
        for violation in self.context.ongoing(self.name):
            if violation.evidence.pattern == "unhealthy" and not checked.failures:
                violation.heal("moved-on", now)
        for failure in checked.failures:
            if failure.about == "orphan":
                for uid in failure.names:
                    self._orphan(self.state.pods.get(uid) or Pod(uid), now, checked.until)
            elif failure.about != "unclassified" and not self._are_over_committed(failure.names):
                about: list[str | None] = list(failure.names)
                self.report(
                    Complaint("unhealthy", now, "health check", failure.description, failure.message, about),
                    suspected(),
                )

    def _are_over_committed(self, names: list[str]) -> bool:
        """The check fails for such nodes by design, and `check_node` tells of one that stays so."""
        nodes = [self.state.nodes.get(name) for name in names]
        return bool(nodes) and all(node and min((node.available or {}).values(), default=0) < 0 for node in nodes)

    def _orphan(self, pod: Pod, now: Mark, until: int) -> None:
        first = self.context.memory.notes.setdefault(f"orphan {pod.uid}", now)
        # Upstream's check takes a replacement in flight for an orphan, and only a log shows one.
        if pod.replacing_at or self.context.known(self.name, pod.uid) or max(now.time, until) - first.time <= GRACE:
            return
        self.report(
            StrayCharge("orphan", first, pod, now),
            silence(first, dump_tells=False) if pod.task else suspected(Fact.SHIM_STEPS),
        )


def _placed_since(pod: Pod) -> Mark | None:
    """When a node was charged for it or, failing that, when the shim heard of its node."""
    if pod.on_node:
        return pod.on_node_at
    return pod.task_at if pod.task in Task.placed else None
