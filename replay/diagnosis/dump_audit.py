"""Where a state dump contradicts itself."""

from collections.abc import Iterator
from typing import Literal

from ykreplay.eventstore.model.events import DumpTaken, UsageListed
from ykreplay.eventstore.model.observations import DumpedApplication, DumpedNode, DumpedQueue
from ykreplay.eventstore.model.resources import Resource, add_to, format_resource, minus, total, without_zeros
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import NEVER, Mark, State, within
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.drift import Book, Drift, Holder
from ykreplay.replay.diagnosis.evidence import Evidence, Story
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.wording import enumerate_some

_SUM = "{name} has {stated} as %s, but %s add up to {summed}"
_WORDING = {
    "negative": "{name} has a negative {ledger} total ({stated})",
    "application-total": _SUM % ("used", "its allocations"),
    "application-pending": _SUM % ("pending", "its asks"),
    "node-total": _SUM % ("allocated", "its allocations"),
    "node-available": "{name} has {stated} available, but its capacity less what is allocated and occupied is {summed}",
    "user-total": "in {0}, the user {name} is charged {stated}, but the user's pods add up to {summed}",
    "cluster-size": _SUM % ("maximum", "its nodes"),
    "queue-total": _SUM % ("allocated", "its {ledger}"),
    "queue-pending": _SUM % ("pending", "its {ledger}"),
    "queue-preempting": _SUM % ("being preempted", "its {ledger}"),
    "user-applications": "the user {name} is still counted as running {all}",
    "off-node": "{0} holds {pod}, which {1} does not have",
    "orphan": "{1} is charged for {pod}, which no application has there",
    "stale-reservation": "{name} is reserved for {pod}, which has no ask",
    "running-count": "{name} counts {counts[0]} running applications, but has {counts[1]}",
    "admitted-count": "{name} still counts {all} against its maximum of applications",
    "admitted-count-above": "{name} still counts {all} against its maximum of applications",
}
# For each total that lives are counted in: whose it is, and the books that go into it.
_TOTALS: dict[str, tuple[Holder, tuple[Book, ...]]] = {
    "application-total": ("application", ("application",)),
    "application-pending": ("application", ("pending",)),
    "node-total": ("node", ("node",)),
    "node-available": ("node", ("node", "occupied", "capacity")),
    "cluster-size": ("queue", ("capacity",)),
    "queue-total": ("queue", ("queue",)),
    "queue-pending": ("queue", ("pending",)),
    "queue-preempting": ("queue", ("preempting",)),
    "running-count": ("queue", ("running",)),
    "user-total": ("user", ("queue",)),
}
_ADMITTED = ("admitted-count", "admitted-count-above")


class Discrepancy(Evidence):
    name: str  # of the pod, application, node or queue
    also: tuple[str | None, ...] = ()
    stated: Resource = {}  # only the amounts that differ
    summed: Resource = {}
    ledger: str = ""
    pod: str = ""
    counts: tuple[int, int] = (0, 0)
    at_limit: bool = False  # the count has reached the queue's maximum of applications
    right_at: Mark = NEVER
    sign: Literal["", "repeated-victim", "early-swap"] = ""  # in the log, of a known way to this

    @property
    def telltale(self) -> str:
        return self.sign

    @property
    def key(self) -> str:
        return f"{self.name} {self.pattern}" + (f" {self.also[0]}" if self.pattern == "user-total" else "")

    @property
    def label(self) -> str:
        return self.name

    @property
    def subjects(self) -> list[str | None]:
        return [self.name, *self.also]

    @property
    def lives(self) -> list[str]:
        if self.pattern in ("off-node", "orphan"):
            return [self.name]
        if self.pattern in ("stale-reservation", "user-applications", *_ADMITTED):
            return [name for name in self.also if name]
        return []

    @property
    def excess(self) -> Resource:
        if self.pattern == "running-count":
            return {"applications": self.counts[0] - self.counts[1]}
        return minus(self.stated, self.summed)

    @property
    def drift(self) -> Drift | None:
        if self.pattern not in _TOTALS:
            return None
        holder, books = _TOTALS[self.pattern]
        if holder == "user":
            return Drift(books, holder, self.also[0] or "root", self.excess, self.right_at, self.first, self.name)
        return Drift(books, holder, self.name, self.excess, self.right_at, self.first)

    @property
    def held(self) -> Resource:
        if self.pattern not in ("queue-total", "node-total"):
            return {}
        return {name: amount for name, amount in self.excess.items() if amount > 0}

    @property
    def obstructs(self) -> str:
        """The core passes over a queue that seems to have nothing pending, and a node that seems full or reserved."""
        too_little = min(self.excess.values(), default=0) < 0
        hides_room = too_little and self.pattern in ("queue-pending", "node-available", "cluster-size")
        if self.held or self.at_limit or hides_room or self.pattern == "stale-reservation":
            return self.name
        if self.pattern == "user-applications":
            return self.name
        if self.pattern == "user-total" and not too_little:
            return self.also[0] or ""
        return self.name if too_little and self.pattern == "application-pending" else ""

    @property
    def scope(self) -> str:
        """Each queue's total is a finding of its own."""
        return self.name if _TOTALS.get(self.pattern, ("",))[0] == "queue" else ""

    @property
    def impossible(self) -> bool:
        """No timing could explain it."""
        return self.pattern == "negative"

    def tell(self) -> Story:
        amounts = {"stated": format_resource(self.stated), "summed": format_resource(self.summed)}
        facts = {"name": self.name, "ledger": self.ledger, "pod": self.pod, "counts": self.counts}
        facts["all"] = enumerate_some(filter(None, self.also))
        text = _WORDING[self.pattern].format(*self.also, **facts, **amounts)
        remedy = Remedy("restart", "A restart of the scheduler rebuilds every total.", can_wait=not self.obstructs)
        return Story(
            text, cite(self.first, text if self.pattern.startswith("user-") else f"in the dump, {text}"), remedy
        )


def audit(dump: DumpTaken) -> Iterator[Discrepancy]:
    for found in _discrepancies(dump):
        found.first = Mark(dump.seq, dump.time)
        yield found


def _discrepancies(dump: DumpTaken) -> Iterator[Discrepancy]:
    applications = [application for application in dump.applications or [] if application.state not in Core.ended]
    for node in dump.nodes or []:
        yield from _negative(node.name, "allocated", node.allocated)
    for queue in dump.queues or []:
        yield from _negative(queue.path, "allocated", queue.allocated)
        yield from _negative(queue.path, "pending", queue.pending)
    if not dump.books_unread:
        for node in dump.nodes or []:
            yield from _room(node)
    if not is_whole(dump):
        return
    for application in applications:
        yield from _application(application)
    for node in dump.nodes or []:
        yield from _node(node)
    yield from _placements(applications, dump.nodes or [])
    yield from _queues(dump.queues or [], applications)
    for root in (queue for queue in dump.queues or [] if queue.path == "root"):
        capacity = total(*(node.capacity for node in dump.nodes or []))
        yield from _sum("cluster-size", "root", root.settings.maximum, capacity)


def _negative(name: str, ledger: str, amount: Resource) -> Iterator[Discrepancy]:
    if any(value < 0 for value in amount.values()):
        yield Discrepancy("negative", NEVER, name, stated=amount, ledger=ledger)


def _sum(pattern: str, name: str, stated: Resource, summed: Resource, parts: str = "") -> Iterator[Discrepancy]:
    if differing := minus(stated, summed):
        said, found = ({key: side[key] for key in differing if key in side} for side in (without_zeros(stated), summed))
        yield Discrepancy(pattern, NEVER, name, stated=said, summed=found, ledger=parts)


def _application(application: DumpedApplication) -> Iterator[Discrepancy]:
    real = total(*(claim.resource for claim in application.allocations if not claim.placeholder))
    yield from _sum("application-total", application.id, application.used, real)
    if application.pending:  # 1.3 does not report it
        asked = total(*(claim.resource for claim in application.asks))
        yield from _sum("application-pending", application.id, application.pending, asked)


def _node(node: DumpedNode) -> Iterator[Discrepancy]:
    yield from _sum("node-total", node.name, node.allocated, total(*(claim.resource for claim in node.allocations)))


def _room(node: DumpedNode) -> Iterator[Discrepancy]:
    """A node that was cut out alone is enough for this."""
    if node.capacity is not None and node.available is not None:
        room = minus(node.capacity, total(node.allocated, node.occupied))
        yield from _sum("node-available", node.name, node.available, room)


def _placements(applications: list[DumpedApplication], nodes: list[DumpedNode]) -> Iterator[Discrepancy]:
    held = {claim.uid: (claim, application) for application in applications for claim in application.allocations}
    asked = {claim.uid for application in applications for claim in application.asks}
    placed = {(claim.uid, node.name) for node in nodes for claim in node.allocations}
    for uid, (claim, application) in held.items():
        if (uid, claim.node) not in placed:
            yield Discrepancy("off-node", NEVER, uid, (application.id, claim.node), pod=claim.name or uid)
    gangs = {found.id for found in applications if any(claim.placeholder for claim in found.allocations)}
    for node in nodes:
        for claim in node.allocations:
            # A real pod is charged to another node as soon as it starts to replace its placeholder.
            in_flight = claim.application in gangs and not claim.placeholder and claim.uid not in held
            if not in_flight and (claim.uid not in held or held[claim.uid][0].node != node.name):
                yield Discrepancy(
                    "orphan", NEVER, claim.uid, (claim.application, node.name), pod=claim.name or claim.uid
                )
        for uid in node.reservations:
            if uid not in asked:
                yield Discrepancy("stale-reservation", NEVER, node.name, (uid,), pod=uid)


def _queues(queues: list[DumpedQueue], applications: list[DumpedApplication]) -> Iterator[Discrepancy]:
    """Each queue against what is directly in it, so that one leak is one discrepancy."""
    children: dict[str, list[DumpedQueue]] = {}
    members: dict[str | None, list[DumpedApplication]] = {}
    for queue in queues:
        children.setdefault(queue.path.rpartition(".")[0], []).append(queue)
    for application in applications:
        members.setdefault(application.queue, []).append(application)
    live = {application.id for application in applications}
    for queue in queues:
        below, own = children.get(queue.path, []), members.get(queue.path, [])
        parts = "queues" if below else "applications"
        allocations = [claim for application in own for claim in application.allocations]
        allocated = total(*(child.allocated for child in below), *(claim.resource for claim in allocations))
        pending = total(*(child.pending for child in below), *(claim.resource for a in own for claim in a.asks))
        victims = total(*(child.preempting for child in below), *(c.resource for c in allocations if c.preempted))
        yield from _sum("queue-total", queue.path, queue.allocated, allocated, parts)
        yield from _sum("queue-pending", queue.path, queue.pending, pending, parts)
        yield from _sum("queue-preempting", queue.path, queue.preempting, victims, parts)
        if not below:
            yield from _running(queue, own)
        elif (queue.running or 0) > sum(child.running or 0 for child in below):
            yield from _running(queue, [a for a in applications if within(a.queue, queue.path)])
        # Every release leaves these behind in parents, which does harm only under a maximum.
        gone = tuple(name for name in queue.admitted if name not in live)
        is_parent = bool(below) or queue.is_empty_parent
        if gone and (not is_parent or queue.settings.max_applications):
            pattern = "admitted-count-above" if is_parent else "admitted-count"
            yield Discrepancy(pattern, NEVER, queue.path, gone, at_limit=_is_at_limit(queue))


def _running(queue: DumpedQueue, applications: list[DumpedApplication]) -> Iterator[Discrepancy]:
    """A state that the table does not know may count as running."""
    running = sum(found.state in Core.running or found.state not in Core.table.properties for found in applications)
    if queue.running is not None and queue.running > running:
        counts = (queue.running, running)
        yield Discrepancy("running-count", NEVER, queue.path, counts=counts, at_limit=_is_at_limit(queue))


def _is_at_limit(queue: DumpedQueue) -> bool:
    return 0 < queue.settings.max_applications <= (queue.running or 0) + len(queue.admitted)


def audit_users(listed: UsageListed, state: State) -> Iterator[Discrepancy]:
    """What the core charges each user in a leaf queue, against the pods that the state has."""
    used: dict[tuple[str | None, str | None], Resource] = {}
    for pod in state.pods.values():
        if pod.in_queue and (application := state.application_of(pod)):
            add_to(used.setdefault((application.user, pod.in_queue), {}), pod.resource or {})
    alive = {application.id for application in state.applications.values() if application.alive}
    for usage in listed.usages:
        ended = tuple(name for name in usage.admitted if name not in alive)
        if usage.user and usage.queue == "root" and ended:
            yield Discrepancy("user-applications", Mark(listed.seq, state.clock), usage.user, ended)
    parents = {usage.queue.rpartition(".")[0] for usage in listed.usages}
    for usage in listed.usages:
        if usage.user and usage.queue not in parents and usage.queue != "root":
            for found in _sum("user-total", usage.user, usage.resource, used.get((usage.user, usage.queue), {})):
                found.also, found.first = (usage.queue,), Mark(listed.seq, state.clock)
                yield found
