from typing import Any

from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import UNSIZED, Application, Mark, Pod, lineage
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, GRACE, PATIENCE, Rule, enumerate_some, latest, warning
from ykreplay.replay.scheduling.obstacles import Obstacle, is_gone

# With this many asks pending, a scheduler that is still placing pods may simply not have reached this one.
_BACKLOG = 500


class StarvedAsk(Rule):
    name = "starved-ask"
    invariant = "An ask that fits its queue and an eligible node gets placed."
    evidence = "The log, for how long there was room, and a state dump, for limits and taints. One gives a warning."
    advice = "See what `ykreplay why` says of the pod. If nothing is in its way, restart the scheduler."

    def check_pod(self, pod: Pod) -> None:
        asked, application = pod.asked_at, self.state.application_of(pod)
        if pod.phase != "pending" or is_gone(pod) or asked is None or pod.refusal_cause == "pod-unknown":
            return
        if pod.task in ("Allocated", "Bound") or pod.on_node:
            return
        if pod.refusal_cause == "no-victims" and self.overdue(asked):
            self._no_victims(pod, asked)
        if application is None or not self._has_waited(asked) or not self.checker.may_scan_nodes():
            return
        # Doubling keeps the cost of a long wait in a full queue low.
        self.checker.recheck(f"pod:{pod.uid}", 2 * self.state.clock - asked.time)
        obstacle = self.checker.survey.obstacle(pod)
        if obstacle.kind == "nothing":
            if self.overdue(Mark(self.state.seq, max(asked.time, obstacle.room_since)), PATIENCE):
                self._starved(pod, asked, application, obstacle)
        elif obstacle.kind != "unknown":
            self.checker.retract(self.name, pod.uid)
            if obstacle.kind == "too-large":
                chain = cite(asked, f"{pod.short} asks for {format_resource(pod.resource)}")
                self.report_pod(
                    pod,
                    "too-large",
                    f"{pod.label} cannot be placed: {obstacle.text}",
                    asked,
                    chain,
                    **warning(advice="Make the pod smaller, or the limit larger."),
                )

    def _has_waited(self, asked: Mark) -> bool:
        """A dump can show that an ask from before a gap is still there."""
        return self.overdue(Mark(self.state.seq, asked.time) if self.state.whole else asked, PATIENCE)

    def _no_victims(self, pod: Pod, asked: Mark) -> None:
        chain = cite(pod.reserved_at, f"{pod.short} reserves {pod.reserved}") + cite(
            pod.refused_at, "no pod there can be preempted"
        )
        summary = f"{pod.label} needs {pod.required_node}, which is full and has no victims"
        doubt, advice = "This works as designed.", "Make room on that node."
        self.report_pod(
            pod,
            "no-victims",
            summary,
            pod.reserved_at or pod.refused_at or asked,
            chain,
            **warning(doubt, advice=advice),
        )

    def _starved(self, pod: Pod, asked: Mark, application: Application, obstacle: Obstacle) -> None:
        state = self.state
        pinned = pod.required_node is not None
        pattern, causes = self.checker.survey.once((application.id, pinned), lambda: self._cause(application, pinned))
        chain = cite(asked, f"{pod.short} asks for {format_resource(pod.resource)}") + causes
        summary = f"{pod.label} is not placed, although {obstacle.text}"
        unknowns = obstacle.unknowns + self.checker.survey.once(
            application.queue, lambda: self._other_doubts(application)
        )
        if not unknowns and latest(state.dump_at).time < max(asked.time, obstacle.room_since) + GRACE:
            unknowns = ["taints and cordons since the last dump"]
        strength: dict[str, Any] = {}
        if unknowns:
            strength = warning(f"Not checked: {enumerate_some(unknowns)}.", tentative=True)
        elif not state.shim_visible:
            doubt = "A dump does not say since when there has been room; a second one, or the log, would."
            strength = warning(doubt, tentative=True, confirmable=True)
        if not unknowns:
            chain += cite(state.dump_at, f"it fits {application.queue} and {obstacle.nodes[0]}, and is still pending")
        first = max(
            [asked, *(Mark(link.seq, link.time) for link in causes[:1] if link.seq != latest(state.dump_at).seq)],
            key=lambda mark: mark.seq,
        )
        self.report_pod(pod, pattern, summary, first, chain, **strength)

    def _other_doubts(self, application: Application) -> list[str]:
        state = self.state
        queues = [state.queues[path] for path in lineage(application.queue or "root") if path in state.queues]
        doubts = (
            ["the queue's back-off"] if any(queue.settings and queue.settings.backs_off for queue in queues) else []
        )
        pending = sum(queue.pending.get("pods", 0) + queue.pending.get(UNSIZED, 0) for queue in state.queues.values())
        if pending >= _BACKLOG and any(queue.changed > state.clock - 2 * SECOND for queue in state.queues.values()):
            doubts.append("whether the scheduler has reached it in its backlog")
        return doubts

    def _cause(self, application: Application, pinned: bool) -> tuple[str, list[Link]]:
        """What else is odd about its application or queue. These name the pattern; the fault stands without them."""
        state = self.state
        if application.too_small_at:
            return "placeholder-too-small", cite(application.too_small_at, "its placeholder is dropped as too small")
        for sibling in state.pods_of(application) if pinned else ():
            node = state.nodes.get(sibling.required_node or "") if sibling.phase == "pending" else None
            for holder in (state.pods[uid] for uid in (node.reservations if node else ()) if uid != sibling.uid):
                links = cite(holder.reserved_at, f"{holder.short} reserves {holder.reserved}")
                text = f"{sibling.short}, of the same application, needs that node, and the search stops at it"
                return "behind-reservation", links + cite(sibling.asked_at, text, inferred=True)
        for path in lineage(application.queue or "root")[:-1]:
            limit, used = state.limit_of(path) or {}, self.checker.survey.used(path) or {}
            if over := [name for name in limit if used.get(name, 0) > limit[name]]:
                text = f"{path} is over its maximum of {enumerate_some(over)}, which this pod does not ask for"
                return "over-in-other-resource", cite(state.queues[path].settings_at, text)
        return "fits", []

    def missing(self, kinds: set[str]) -> str | None:
        return None if "DumpTaken" in kinds else DUMP
