from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.shortages import shortage_in, usage
from ykreplay.fsm.state import (
    Mark,
    Overtaking,
    latest,
)
from ykreplay.replay.diagnosis.evidence import BY_DESIGN, Evidence, Story, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule


class Excess(Evidence):
    queue: str
    used: Resource
    limit: Resource
    dump: Mark
    overtaking: Overtaking | None

    @property
    def label(self) -> str:
        return self.queue

    @property
    def scope(self) -> str:
        return self.queue

    def tell(self) -> Story:
        amount = usage(_over(self.used, self.limit), self.used, self.limit)
        summary, chain = f"{self.queue} is over its maximum ({amount})", cite(self.dump, f"the dump has {amount}")
        if not self.overtaking:
            return Story(summary, chain, doubt="A queue keeps its pods when its maximum is lowered, and on a restart.")
        early, placed, late, counted = self.overtaking
        chain += cite(placed, f"{early} has a pod placed before recovery has ended")
        chain += cite(counted, f"a running pod of {late} is counted only now, with no check")
        return Story(f"{summary} since the restart", chain, doubt="Recovery checks no limit, by design.")


class Refusing(Evidence):
    queue: str
    told: str

    @property
    def key(self) -> str:
        return f"{self.queue} refuses"

    @property
    def label(self) -> str:
        return self.queue

    @property
    def superseded_by(self) -> tuple[str, ...]:
        return ("starved-ask",)

    def tell(self) -> Story:
        chain = cite(self.first, f"{self.queue} refuses an allocation that a node has taken")
        if self.queue != "root":
            return Story(self.told, chain)
        text = "Root's maximum is the sum of the nodes. Give them that resource back, or end the pods that hold it."
        return Story(self.told, chain, Remedy("configure", text), overrules_known_issue=True)


class QueueOverMaximum(Rule):
    name = "queue-over-maximum"
    misstates_room = True
    invariant = "A queue holds no more than its maximum."
    evidence = "A state dump, or the line in which a queue refuses a pod. The log shows whether recovery let it happen."
    remedy = Remedy("none", "The queue takes no more pods until enough of its own have ended.")
    reports = (Excess, Refusing)
    needs = (Fact.LIMITS,)
    after_kinds = (e.Notice,)

    def check_at_end(self) -> None:
        """Either ends when the queue is under its maximum again, or takes a pod."""
        for violation in self.context.ongoing(self.name):
            found = violation.evidence
            if isinstance(found, Excess):
                used, queue = self.state.queue_total(found.queue), self.state.queues.get(found.queue)
                if queue and used is not None and not _over(used, found.limit) and queue.touched > found.dump.seq:
                    violation.heal("moved-on", Mark(queue.touched, queue.changed))
            elif isinstance(found, Refusing) and (placed := self._last_placing(found.queue)).seq > found.first.seq:
                violation.heal("moved-on", placed)

    def _last_placing(self, path: str) -> Mark:
        pods = (self.state.pods.get(queue.last_placed or "") for queue in self.state.subtree(path))
        return latest(*(pod.placed_at for pod in pods if pod))

    def after(self, notice: e.Notice) -> None:
        shortage = shortage_in(notice.fields)
        if shortage and shortage.queue and shortage.over_elsewhere:
            now = Mark(notice.seq, notice.time)
            self.report(Refusing("refuses-others", now, shortage.queue, shortage.in_words()), suspected())

    def check_dump(self, dump: e.DumpTaken) -> None:
        now = Mark(dump.seq, dump.time)
        # Root's maximum is the sum of the nodes, and so falls when one goes.
        for queue in (queue for queue in dump.queues or [] if queue.path != "root"):
            if _over(queue.allocated, limit := queue.settings.maximum):
                overtaking = self.state.queues[queue.path].overtaking if queue.path in self.state.queues else None
                pattern, first = ("in-recovery", overtaking.placed) if overtaking else ("over", now)
                self.report(Excess(pattern, first, queue.path, queue.allocated, limit, now, overtaking), BY_DESIGN)


def _over(used: Resource, limit: Resource) -> list[str]:
    return [name for name in limit if used.get(name, 0) > limit[name]]
