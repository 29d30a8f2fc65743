"""Where a state dump contradicts itself."""

from collections.abc import Iterator
from typing import NamedTuple

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.observations import DumpedApplication, DumpedNode, DumpedQueue
from ykreplay.eventstore.model.resources import Resource, format_resource, minus, total, without_zeros
from ykreplay.fsm.state import within


class Discrepancy(NamedTuple):
    pattern: str
    key: str
    text: str
    also: tuple[str | None, ...] = ()
    impossible: bool = False  # no timing could explain it
    excess: Resource = {}  # of a queue's allocated total


def audit(dump: DumpTaken) -> Iterator[Discrepancy]:
    applications = [application for application in dump.applications or [] if not application.ended]
    for node in dump.nodes or []:
        yield from _negative(node.name, "allocated", node.allocated)
    for queue in dump.queues or []:
        yield from _negative(queue.path, "allocated", queue.allocated)
        yield from _negative(queue.path, "pending", queue.pending)
    if dump.partial:
        return
    for application in applications:
        yield from _application(application)
    allocatable = {node.name: node.allocatable for node in dump.cached_nodes or []}
    for node in dump.nodes or []:
        yield from _node(node)
        if node.capacity is not None and node.name in allocatable:
            yield from _sum(
                "node-capacity", node.name, "capacity", node.capacity, allocatable[node.name], "the shim's figures"
            )
    yield from _placements(applications, dump.nodes or [])
    yield from _queues(dump.queues or [], applications)
    for root in (queue for queue in dump.queues or [] if queue.path == "root"):
        capacity = total(*(node.capacity for node in dump.nodes or []))
        yield from _sum("cluster-size", "root", "maximum", root.settings.maximum, capacity, "its nodes")


def _negative(key: str, ledger: str, amount: Resource) -> Iterator[Discrepancy]:
    if any(value < 0 for value in amount.values()):
        yield Discrepancy(
            "negative", key, f"{key} has a negative {ledger} total ({format_resource(amount)})", impossible=True
        )


def _sum(pattern: str, key: str, ledger: str, stated: Resource, summed: Resource, parts: str) -> Iterator[Discrepancy]:
    if without_zeros(stated) != summed:
        names = minus(stated, summed)
        said, found = (
            format_resource({name: side[name] for name in names if name in side}) for side in (stated, summed)
        )
        excess = {name: amount for name, amount in names.items() if amount > 0} if pattern == "queue-total" else {}
        yield Discrepancy(pattern, key, f"{key} has {said} as {ledger}, but {parts} add up to {found}", excess=excess)


def _application(application: DumpedApplication) -> Iterator[Discrepancy]:
    real = total(*(claim.resource for claim in application.allocations if not claim.placeholder))
    yield from _sum("application-total", application.id, "used", application.used, real, "its allocations")
    if application.pending:  # 1.3 does not report it
        asked = total(*(claim.resource for claim in application.asks))
        yield from _sum("application-pending", application.id, "pending", application.pending, asked, "its asks")


def _node(node: DumpedNode) -> Iterator[Discrepancy]:
    summed = total(*(claim.resource for claim in node.allocations))
    yield from _sum("node-total", node.name, "allocated", node.allocated, summed, "its allocations")
    if node.capacity is not None and node.available is not None:
        room = minus(node.capacity, total(node.allocated, node.occupied))
        yield from _sum("node-available", node.name, "available", node.available, room, "its other totals")


def _placements(applications: list[DumpedApplication], nodes: list[DumpedNode]) -> Iterator[Discrepancy]:
    held = {claim.uid: (claim, application) for application in applications for claim in application.allocations}
    asked = {claim.uid for application in applications for claim in application.asks}
    placed = {(claim.uid, node.name) for node in nodes for claim in node.allocations}
    for uid, (claim, application) in held.items():
        if (uid, claim.node) not in placed:
            text = f"{application.id} holds {claim.name or uid}, which {claim.node} does not have"
            yield Discrepancy("off-node", uid, text, (application.id, claim.node))
    gangs = {
        application.id for application in applications if any(claim.placeholder for claim in application.allocations)
    }
    for node in nodes:
        for claim in node.allocations:
            # A real pod is charged to another node as soon as it starts to replace its placeholder.
            in_flight = claim.application in gangs and not claim.placeholder and claim.uid not in held
            if not in_flight and (claim.uid not in held or held[claim.uid][0].node != node.name):
                text = f"{node.name} is charged for {claim.name or claim.uid}, which no application has there"
                yield Discrepancy("orphan", claim.uid, text, (claim.application, node.name))
        for uid in node.reservations:
            if uid not in asked:
                yield Discrepancy(
                    "stale-reservation", node.name, f"{node.name} is reserved for {uid}, which has no ask", (uid,)
                )


def _queues(queues: list[DumpedQueue], applications: list[DumpedApplication]) -> Iterator[Discrepancy]:
    """Each queue against what is directly in it, so that one leak is one discrepancy."""
    children: dict[str, list[DumpedQueue]] = {}
    members: dict[str | None, list[DumpedApplication]] = {}
    for queue in queues:
        children.setdefault(queue.path.rpartition(".")[0], []).append(queue)
    for application in applications:
        members.setdefault(application.queue, []).append(application)
    for queue in queues:
        below, own = children.get(queue.path, []), members.get(queue.path, [])
        parts = "its queues" if below else "its applications"
        allocations = [claim for application in own for claim in application.allocations]
        allocated = total(*(child.allocated for child in below), *(claim.resource for claim in allocations))
        pending = total(*(child.pending for child in below), *(claim.resource for a in own for claim in a.asks))
        yield from _sum("queue-total", queue.path, "allocated", queue.allocated, allocated, parts)
        yield from _sum("queue-pending", queue.path, "pending", queue.pending, pending, parts)
        victims = total(*(child.preempting for child in below), *(c.resource for c in allocations if c.preempted))
        yield from _sum("queue-preempting", queue.path, "being preempted", queue.preempting, victims, parts)
        if not below:
            yield from _running(queue, own)
        elif (queue.running or 0) > sum(child.running or 0 for child in below):
            yield from _running(queue, [a for a in applications if within(a.queue, queue.path)])


def _running(queue: DumpedQueue, applications: list[DumpedApplication]) -> Iterator[Discrepancy]:
    running = sum(application.state in ("Starting", "Running") for application in applications)
    if queue.running is not None and queue.running > running:
        text = f"{queue.path} counts {queue.running} running applications, but has {running}"
        yield Discrepancy("running-count", queue.path, text)
    live = {application.id for application in applications}
    if gone := [name for name in queue.admitted if name not in live]:
        text = f"{queue.path} still counts {gone[0]} against its maximum of applications"
        yield Discrepancy("admitted-count", queue.path, text, tuple(gone))
