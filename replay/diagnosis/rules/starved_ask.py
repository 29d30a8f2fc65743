from math import inf

from msgspec import Struct, field

from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import (
    UNSIZED,
    Application,
    Mark,
    Pod,
    latest,
    lineage,
)
from ykreplay.fsm.tables import Task
from ykreplay.replay.diagnosis.context import GRACE, PATIENCE
from ykreplay.replay.diagnosis.evidence import (
    BY_DESIGN,
    SNAPSHOT,
    PodEvidence,
    Story,
    as_it_is_now,
    full_names,
    silence,
    suspected,
)
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import COLLECT, Link, Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scheduling.obstacles import Obstacle

# With this many asks pending, a scheduler that is still placing pods may simply not have reached this one.
_BACKLOG = 500


class Oddity(Struct, omit_defaults=True):
    """What else is odd about its application or queue. It names the pattern; the fault stands without it."""

    pattern: str = "fits"
    at: Mark | None = None
    holder: Pod | None = None  # of a reservation
    sibling: Pod | None = None  # that needs the reserved or missing node
    queue: str = ""
    resources: list[str] = []

    def links(self) -> list[Link]:
        if self.holder and self.sibling:
            text = f"{self.sibling.short}, of the same application, needs that node, and the search stops at it"
            reserves = cite(self.at, f"{self.holder.short} reserves {self.holder.reserved}")
            return reserves + cite(self.sibling.asked_at, text, inferred=True)
        if self.sibling:
            needs = f"{self.sibling.short}, of the same application, needs {self.sibling.required_node}"
            return cite(self.sibling.asked_at, f"{needs}, which is gone, and the search stops at it", inferred=True)
        if self.resources:
            over = f"{self.queue} is over its maximum of {enumerate_some(self.resources)}"
            return cite(self.at, f"{over}, which this pod does not ask for")
        return cite(self.at, "its placeholder is dropped as too small")


class LongWait(PodEvidence):
    queue: str
    obstacle: str = ""
    oddity: Oddity = field(default_factory=Oddity)
    node: str = ""
    dump: Mark | None = None  # in which nothing is in its way
    unknowns: list[str] = []
    user: str | None = None
    usage_unknown: bool = False  # a limit applies to the user, and no dump shows what the core charges users

    @property
    def scope(self) -> str:
        return self.queue

    @property
    def strands(self) -> bool:
        return True

    @property
    def waits_at(self) -> list[str]:
        places = [*lineage(self.queue), self.node, self.pod.application, self.user]
        return [place for place in places if place]

    @property
    def waits_for_nothing(self) -> bool:
        return self.pattern == "fits"

    def tell(self) -> Story:
        pod = self.pod
        chain = cite(pod.asked_at, f"{pod.short} asks for {format_resource(pod.resource)}")
        if self.pattern == "too-large":
            remedy = Remedy("configure", "Make the pod smaller, or give it a queue and a node that are large enough.")
            return Story(f"{pod.label} cannot be placed: {self.obstacle}", chain, remedy)
        if self.pattern == "no-victims":
            chain = cite(pod.reserved_at, f"{pod.short} reserves {pod.reserved}")
            chain += cite(pod.refused_at, "no pod there can be preempted")
            summary = f"{pod.label} needs {pod.required_node or pod.reserved}, which is full and has no victims"
            return Story(summary, chain, Remedy("configure", "Make room on that node."), "This works as designed.")
        chain += self.oddity.links() + cite(self.dump, f"it fits {self.queue} and {self.node}, and is still pending")
        holder = Remedy("delete-pods", "Delete the pod that has the reservation.", full_names(self.oddity.holder))
        if self.pattern == "behind-missing-node":
            holder = Remedy("delete-pods", "Delete the pod whose node is gone.", full_names(self.oddity.sibling))
        doubt = f"Not checked: {enumerate_some(self.unknowns)}." if self.unknowns else ""
        if self.usage_unknown:
            doubt += (
                f" A limit applies to the user {self.user}, and the core may be charging the user too much. "
                "No dump shows that, but /ws/v1/partition/default/usage/users does, and `collect` fetches it."
            )
        doubt = doubt.strip()
        return Story(
            f"{pod.label} is not placed, although {self.obstacle}", chain, holder if holder.pods else None, doubt
        )


class StarvedAsk(Rule):
    name = "starved-ask"
    invariant = "An ask that fits its queue and an eligible node gets placed."
    evidence = "The log, for how long there was room, and a state dump, for limits and taints. One gives a warning."
    remedy = Remedy(
        "look",
        "Collect the evidence while the pod waits, and report it. "
        "A new copy of the pod shows whether the fault lies with this one. A restart would destroy the evidence.",
        commands=[COLLECT],
    )
    reports = (LongWait,)
    needs = (Fact.CORE_BOOKS,)
    wants = (Fact.LIMITS, Fact.NODE_RULES)
    relies_on = loggers.OF_LEDGERS
    skips_settled = True

    def check_pod(self, pod: Pod) -> None:
        asked, application = pod.asked_at, self.state.application_of(pod)
        if pod.phase != "pending" or pod.gone or asked is None or pod.refusal_cause == "pod-unknown":
            return
        if pod.task in Task.placed or pod.on_node:
            return
        queue = self.state.queue_of(pod) or ""
        if pod.refusal_cause == "no-victims" and self.overdue(asked):
            self.report(LongWait("no-victims", pod.reserved_at or pod.refused_at or asked, pod, queue), BY_DESIGN)
            return
        if application is None or not self._has_waited(asked):
            return
        if not self.context.may_scan_nodes():
            self.context.uphold(self.name, pod.uid)
            return
        # Doubling keeps the cost of a long wait in a full queue low.
        self.context.recheck(2 * self.state.clock - asked.time)
        obstacle = self.context.survey.obstacle(pod)
        if obstacle.kind == "nothing":
            if self.overdue(since := Mark(self.state.seq, max(asked.time, obstacle.room_since)), PATIENCE):
                self._starved(pod, asked, since.time, application, obstacle)
            else:
                self.context.uphold(self.name, pod.uid)
        elif obstacle.kind == "too-large":
            self.report(LongWait("too-large", asked, pod, queue, obstacle.text), BY_DESIGN)
        elif obstacle.kind != "unknown":
            self.explain_away(pod.uid)

    def _has_waited(self, asked: Mark) -> bool:
        """A dump can show that an ask from before a gap is still there."""
        return self.overdue(Mark(self.state.seq, asked.time) if self.state.whole else asked, PATIENCE)

    def _starved(self, pod: Pod, asked: Mark, room_since: int, application: Application, obstacle: Obstacle) -> None:
        state, survey = self.state, self.context.survey
        # The core tries an application's asks in order, so one that requires a node holds up only those after it.
        first_pinned = survey.once((application.id, "pinned"), lambda: self._first_pinned(application))
        may_be_behind = pod.required_node is not None or first_pinned < asked.seq
        oddity = survey.once((application.id, may_be_behind), lambda: self._oddity(application, may_be_behind))
        if oddity.holder and oddity.holder.uid == pod.uid:
            oddity = Oddity()
        unknowns = obstacle.unknowns + survey.once(application.queue, lambda: self._other_doubts(application))
        if not unknowns and latest(state.dump_at).time < room_since + GRACE:
            unknowns = ["taints and cordons since the last dump"]
        if unknowns:
            basis = suspected(Fact.LIMITS, Fact.NODE_RULES, *([Fact.POD_SPECS] if pod.info else []))
        else:  # a dump does not say since when there has been room
            basis = silence(asked, dump_tells=False) if state.shim_visible else SNAPSHOT
        odd = oddity.at if oddity.at and oddity.at.seq != latest(state.dump_at).seq else asked
        found = LongWait(
            pattern=oddity.pattern,
            first=max(asked, odd, key=lambda mark: mark.seq),
            pod=pod,
            queue=application.queue or "",
            obstacle=obstacle.text,
            oddity=oddity,
            node=obstacle.nodes[0],
            dump=None if unknowns else state.dump_at,
            unknowns=unknowns,
            user=application.user,
            usage_unknown=self._is_usage_unknown(application),
        )
        self.report(found, basis)

    def _is_usage_unknown(self, application: Application) -> bool:
        """Whether a limit names its user or a group of the user's, and no usage was given."""
        queues = [self.state.queues[path] for path in lineage(application.queue or "root") if path in self.state.queues]
        if any(queue.usages for queue in queues):
            return False
        limits = [limit for queue in queues if queue.settings for limit in queue.settings.limits]
        named = {name for limit in limits for name in (*limit.users, *limit.groups)}
        return not named.isdisjoint(("*", application.user, *application.user_groups))

    def _other_doubts(self, application: Application) -> list[str]:
        state = self.state
        queues = [state.queues[path] for path in lineage(application.queue or "root") if path in state.queues]
        doubts = (
            ["the queue's back-off"] if any(queue.settings and queue.settings.backs_off for queue in queues) else []
        )
        if self.context.survey.once(_BACKLOG, self._works_through_backlog):
            doubts.append("whether the scheduler has reached it in its backlog")
        return doubts

    def _works_through_backlog(self) -> bool:
        queues = self.state.queues.values()
        pending = sum(queue.pending.get("pods", 0) + queue.pending.get(UNSIZED, 0) for queue in queues)
        return pending >= _BACKLOG and any(queue.changed > self.state.clock - 2 * SECOND for queue in queues)

    def _behind_reservation(self, application: Application) -> Oddity | None:
        """One of its pods requires a node that is reserved, for another pod or for itself."""
        state = self.state
        for sibling in state.pods_of(application):
            node = state.nodes.get(sibling.required_node or "")
            if sibling.phase != "pending" or node is None:
                continue
            holders = sorted(node.reservations, key=lambda uid: uid == sibling.uid)
            if holder := next((state.pods[uid] for uid in holders), None):
                return Oddity("behind-reservation", holder.reserved_at, as_it_is_now(holder), as_it_is_now(sibling))
        return None

    def _behind_missing_node(self, application: Application) -> Oddity | None:
        for sibling in self.state.pods_of(application):
            if sibling.phase == "pending" and sibling.required_node and sibling.required_node not in self.state.nodes:
                return Oddity("behind-missing-node", sibling.asked_at, sibling=as_it_is_now(sibling))
        return None

    def _first_pinned(self, application: Application) -> float:
        """The position of its first pending ask that requires a node."""
        pinned = (pod for pod in self.state.pods_of(application) if pod.required_node and pod.phase == "pending")
        return min((pod.asked_at.seq for pod in pinned if pod.asked_at), default=inf)

    def _oddity(self, application: Application, may_be_behind: bool) -> Oddity:
        state = self.state
        if application.too_small_at:
            return Oddity("placeholder-too-small", application.too_small_at)
        if may_be_behind and (reservation := self._behind_reservation(application)):
            return reservation
        if state.whole and (missing := self._behind_missing_node(application)):
            return missing
        for path in lineage(application.queue or "root")[:-1]:
            limit, used = state.limit_of(path) or {}, self.context.survey.used(path) or {}
            if over := [name for name in limit if used.get(name, 0) > limit[name]]:
                return Oddity("over-in-other-resource", state.queues[path].settings_at, queue=path, resources=over)
        return Oddity()
