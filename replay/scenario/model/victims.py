"""Who is preempted: for an ask whose queue is under its guarantee, and for a DaemonSet's pod."""

from collections.abc import Iterable, Iterator

from ykreplay.eventstore.model.releases import FENCE_AT_EXACT_MAXIMUM, FENCE_OVER_MAXIMUM
from ykreplay.eventstore.model.resources import Resource, add_to, exceeded, fits, minus, total, without_zeros
from ykreplay.fsm.state import within
from ykreplay.replay.scenario.model.entities import Host, ModelQueue, ModelTask
from ykreplay.replay.scenario.model.hosts import Hosts, is_open_to
from ykreplay.replay.scheduling.order import Rank, queue_priority


def _can_go(task: ModelTask) -> bool:
    return task.phase == "allocated" and not (task.termination or task.shape.required_node)


def _dearness(task: ModelTask) -> tuple[bool, bool]:
    """How hard the core tries to spare a pod: most if it has opted out, then if it began its application."""
    return not task.spec.preemptible, task.app.originator is task


def _cheapest_first(tasks: Iterable[ModelTask]) -> list[ModelTask]:
    return sorted(tasks, key=lambda task: (_dearness(task), -task.asked, -task.serial))


def for_required_node(task: ModelTask, host: Host) -> list[ModelTask]:
    """The victims that make room for a DaemonSet's pod on its node. Guarantees play no part here."""
    room, victims = dict(host.available), []
    others = (other for other in host.tasks if _can_go(other) and other.shape.priority <= task.shape.priority)

    def rank(other: ModelTask) -> Rank:
        return (
            other.app.originator is other,
            not other.spec.preemptible,
            other.shape.priority,
            -other.asked,
            -other.serial,
        )

    for other in sorted(others, key=rank):
        victims.append(other)
        add_to(room, other.shape.size)
        if fits(task.shape.size, room):
            return victims
    return []


class _Guarantees:
    """What would be left of each guarantee, if the victims so far were moved to the queue that asks."""

    def __init__(self, task: ModelTask) -> None:
        self.size, self.leaf = task.shape.size, task.app.queue
        self.moved: dict[ModelQueue, Resource] = {}

    def move(self, leaf: ModelQueue, size: Resource, sign: int) -> None:
        for queue in leaf.lineage:
            add_to(self.moved.setdefault(queue, {}), size, sign)

    def left(self, leaf: ModelQueue) -> Resource:
        """What is left of the guarantees from a leaf up. Shared ancestors do not count if the asker has its own."""
        left: Resource = {}
        for queue in leaf.lineage:
            if queue is not self.leaf and self.leaf.settings.guaranteed and queue in self.leaf.lineage:
                break
            for name, amount in queue.settings.guaranteed.items():
                used = queue.allocated.get(name, 0) - queue.preempting.get(name, 0)
                amount -= used + self.moved.get(queue, {}).get(name, 0)
                left[name] = min(amount, left.get(name, amount))
        return left

    def covers(self, size: Resource) -> bool:
        left = self.left(self.leaf)
        return bool(left) and not exceeded(size, {}, left)

    def is_over(self, leaf: ModelQueue) -> bool:
        left = self.left(leaf)
        return not left or any(left.get(name, 0) < 0 for name in self.size)

    def take(self, victim: ModelTask) -> bool:
        leaf, size = victim.app.queue, victim.shape.size
        if not self.is_over(leaf):
            return False
        self.move(leaf, size, -1)
        taken = self.covers(size)
        self.move(self.leaf if taken else leaf, size, 1)
        return taken


def _is_fence(queue: ModelQueue, size: Resource, release: str) -> bool:
    """Whether an ask of this size may take victims only from inside the queue."""
    if queue.settings.preemption_policy == "fence":
        return True
    if FENCE_OVER_MAXIMUM.covers(release):
        wanted = total(queue.allocated, size)
        return any(exceeded(wanted, {}, above.settings.maximum) for above in queue.lineage)
    if FENCE_AT_EXACT_MAXIMUM.covers(release) and queue.settings.maximum:
        return without_zeros(queue.allocated) == without_zeros(queue.settings.maximum)
    return False


def _ceilings(task: ModelTask, release: str) -> dict[ModelQueue, float]:
    """For each leaf inside the asker's fence, the highest priority that may be preempted there."""
    priority, own = task.shape.priority, {}
    for fence in task.app.queue.lineage:
        own[fence] = priority = queue_priority(fence.settings, priority)
        if _is_fence(fence, task.shape.size, release):
            break

    def below(queue: ModelQueue, ceiling: float) -> Iterator[tuple[ModelQueue, float]]:
        if not queue.children and queue is not task.app.queue and queue.settings.preemption_policy != "disabled":
            yield queue, ceiling
        for child in queue.children:
            offset = child.settings.priority_offset
            if child in own:
                yield from below(child, own[child])
            elif not child.settings.priority_fence:
                yield from below(child, ceiling - offset)
            elif offset <= ceiling:
                yield from below(child, float("inf"))

    return dict(below(fence, priority))


def for_guarantee(task: ModelTask, hosts: Hosts, release: str) -> tuple[Host, list[ModelTask]] | None:
    """The node where the fewest and cheapest victims make room, and those victims."""
    size, now = task.shape.size, _Guarantees(task)
    if not (task.reserved or hosts.unreserved) or (task.app.queue.settings.guaranteed and not now.covers(size)):
        return None
    ceilings = {leaf: most for leaf, most in _ceilings(task, release).items() if leaf.allocated and now.is_over(leaf)}
    if not ceilings:
        return None

    def candidates(host: Host) -> Iterator[ModelTask]:
        for other in host.tasks:
            if other.app.queue in ceilings and other.shape.priority <= ceilings[other.app.queue] and _can_go(other):
                yield other

    own = [task.reserved] if task.reserved and len(task.reserved.reservations) == 1 else []
    best: tuple[tuple[tuple[bool, bool], int], Host, list[ModelTask], _Guarantees] | None = None
    for host in sorted([*own, *hosts.unreserved], key=lambda host: host.info.name):
        if is_open_to(host, task.shape):
            guarantees = _Guarantees(task)
            victims = _make_room(size, dict(host.available), _cheapest_first(candidates(host)), guarantees)
            if victims is None:
                continue
            cost = max(map(_dearness, victims), default=(False, False)), len(victims)
            if best is None or cost < best[0]:
                best = cost, host, victims, guarantees
            if cost <= ((False, False), 1):
                break
    if best is None:
        return None
    _, host, victims, guarantees = best

    def others(places: Iterable[Host]) -> Iterator[ModelTask]:
        return (other for place in places for other in candidates(place) if other not in victims)

    everywhere = hosts.by_name.values()
    enough = _match_size(size, victims, others([host] if victims else everywhere), guarantees)
    enough = enough and _make_headroom(task, victims, others(everywhere), guarantees)
    return (host, victims) if enough else None


def _match_size(size: Resource, victims: list[ModelTask], others: Iterable[ModelTask], guarantees: _Guarantees) -> bool:
    """Adds victims until they are together as large as the ask. The core wants that even if the node has room."""

    def is_short() -> bool:
        freed = total(*(victim.shape.size for victim in victims))
        return not fits(size, freed) and not exceeded(freed, {}, size)

    if not is_short():
        return True
    for other in _cheapest_first(others):
        if guarantees.take(other):
            victims.append(other)
            if not is_short():
                return True
    return False


def _make_room(
    size: Resource, room: Resource, candidates: list[ModelTask], guarantees: _Guarantees
) -> list[ModelTask] | None:
    victims = []
    for other in candidates:
        short = [name for name, amount in size.items() if amount > room.get(name, 0)]
        if not short:
            break
        if any(other.shape.size.get(name) for name in short) and guarantees.take(other):
            victims.append(other)
            add_to(room, other.shape.size)
    return victims if fits(size, room) else None


def _make_headroom(
    task: ModelTask, victims: list[ModelTask], others: Iterable[ModelTask], guarantees: _Guarantees
) -> bool:
    """Adds victims, on any node, below each parent that is at its maximum. False if they do not suffice."""
    size = task.shape.size

    def full_queue() -> str | None:
        """The lowest that would still refuse the ask once the victims have gone."""
        for quota, use in task.app.limits.on_resources:
            if quota.pool.is_whole_queue:
                leaving = (victim.shape.size for victim in victims if within(victim.app.queue.path, quota.pool.queue))
                if quota.short_of(size, minus(use.used, total(*leaving))):
                    return quota.pool.queue
        return None

    full = full_queue()
    if full:
        for other in _cheapest_first(others):
            if within(other.app.queue.path, full) and guarantees.take(other):
                victims.append(other)
                full = full_queue()
                if not full:
                    break
    after = _Guarantees(task)
    for victim in victims:
        after.move(victim.app.queue, victim.shape.size, -1)
    return not full and after.covers(size)
