"""The queue tree: its settings, its ledgers, what its limits leave, and the order of its leaves."""

from collections.abc import Iterator
from random import Random

from ykreplay.eventstore.model.configuration import Configuration, Partition
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.releases import USER_LIMITS
from ykreplay.eventstore.model.resources import Resource, add_to, exceeded, format_resource, total
from ykreplay.fsm.state import lineage
from ykreplay.replay.scenario.model.things import App, Queue, Share
from ykreplay.replay.scheduling import limits, order


def within_limits(size: Resource, room: Resource, shares: tuple[Share, ...]) -> bool:
    for name, left in room.items():
        if size.get(name, 0) > left:
            return False
    return not shares or not any(exceeded(size, share.used, share.limit.resource) for share in shares)


def headroom(leaf: Queue) -> Resource:
    room: Resource = {}
    for queue in leaf.lineage:
        for name, most in queue.settings.maximum.items():
            left = most - queue.allocated.get(name, 0)
            if left < room.get(name, most + 1):
                room[name] = left if left > 0 else 0
    return room


def may_run(app: App) -> bool:
    """Limits on the number of applications hold back only one that is Accepted."""
    if app.state != "Accepted":
        return True
    for queue in app.queue.lineage:
        if not limits.may_start(queue.settings.max_applications, queue.counted, app.name):
            return False
    return all(limits.may_start(share.limit.applications, share.applications, app.name) for share in app.shares)


class Queues:
    def __init__(self, release: str, chance: Random) -> None:
        self.by_path: dict[str, Queue] = {}
        self.waiting: dict[Queue, None] = {}  # the leaves with something pending
        self.configuration: Configuration | None = None
        self.partition = Partition()
        self._release, self._chance = release, chance
        self._of_maximum = order.SHARE_OF_MAXIMUM.covers(release)
        self._configured: dict[str, bool] = {}  # whether each is a leaf
        self._creates = True
        self._shares: dict[tuple[str, bool, str], Share] = {}
        self._measures: dict[object, int] = {}
        self.root = self.get("root")

    def configure(self, configuration: Configuration | None) -> None:
        self.configuration = configuration
        self.partition = configuration.partition if configuration else Partition()
        self._configured = {path: queue.is_leaf for path, queue in self.partition.walk()}
        self._creates = configuration is None or any(rule.create for rule in self.partition.placement_rules)
        self._shares = {}
        capacity = self.root.settings.maximum
        for path in self._configured:
            self.get(path)
        for path, queue in self.by_path.items():
            queue.settings = settings_of(self.partition, path, self._release, not queue.children)
            self._measure(queue)
        self.resize(capacity)

    def resize(self, capacity: Resource) -> None:
        self.root.settings.maximum = capacity
        for queue in self.by_path.values():
            queue.ranks.clear()

    def get(self, path: str, leaf: bool = True) -> Queue:
        if path not in self.by_path:
            above = self.get(path.rpartition(".")[0], False).lineage if "." in path else []
            queue = self.by_path[path] = Queue(path, settings_of(self.partition, path, self._release, leaf))
            queue.lineage = [queue, *above]
            self._measure(queue)
            if above:
                above[0].children.append(queue)
        return self.by_path[path]

    def _measure(self, queue: Queue) -> None:
        queue.measure = self._measures.setdefault(frozenset(queue.settings.maximum.items()), len(self._measures))

    def refusal(self, path: str, gang: Resource) -> str | None:
        """Why the core would reject an application."""
        nearest = next((above for above in lineage(path) if above in self._configured), None)
        if nearest is None or (nearest != path and (self._configured[nearest] or not self._creates)):
            return f"there is no queue {path}, and no placement rule creates it"
        queue = self.get(path)
        if queue.children or self._configured.get(path) is False:
            return f"{path} is not a leaf queue"
        if gang and queue.settings.sort_policy == "fair":
            return f"{path} sorts applications fairly, and so takes no gang"
        if any(exceeded(gang, {}, above.settings.maximum) for above in queue.lineage[:-1]):
            return f"its gang needs {format_resource(gang)}, more than the maximum of {path}"
        return None

    def _settings(self, path: str) -> QueueSettings:
        return self.by_path[path].settings

    def bind_to_limits(self, app: App) -> None:
        """Also after a new configuration, when the application may already hold something."""
        if not USER_LIMITS.covers(self._release):
            return
        path = app.queue.path
        app.group = limits.charged_group(self._settings, path, app.spec.user_groups or [app.spec.user])
        found = limits.allowances(self._settings, path, app.spec.user, app.group)
        app.shares = tuple(self._shares.setdefault(one[:3], Share(one.limit)) for one in found)
        for share in app.shares if app.holding else ():
            share.applications.add(app.name)
            add_to(share.used, total(*(task.shape.size for task in app.tasks if task.phase == "allocated")))

    def in_order(self, leaves: list[Queue], depth: int = 2) -> Iterator[Queue]:
        """As the core comes to them. They share their ancestors above `depth`, where root's is 1."""
        if len(leaves) < 2:
            yield from leaves
            return
        branches: dict[Queue, list[Queue]] = {}
        for leaf in leaves:
            branches.setdefault(leaf.lineage[-depth], []).append(leaf)
        siblings = list(branches)
        if len(siblings) > 1:
            siblings = [child for child in siblings[0].lineage[1].children if child.pending]
            self._chance.shuffle(siblings)
            order.sort_siblings(siblings, self._rank)
        for sibling in siblings:
            yield from self.in_order(branches.get(sibling, []), depth + 1)

    def _rank(self, queue: Queue, place: Queue) -> order.Rank:
        rank = queue.ranks.get(place.measure)
        if rank is None:
            share: object
            if self._of_maximum:
                maximums = (above.settings.maximum for above in place.lineage)
                share = order.dominant_share(queue.allocated, queue.settings.guaranteed, maximums)
            else:
                share = order.shares(queue.allocated, queue.settings.guaranteed)
            rank = order.queue_rank(queue.lineage[1].settings, _priority(queue), share, queue.pending)
            queue.ranks[place.measure] = rank
        return rank


def _priority(queue: Queue) -> int:
    below = [_priority(child) for child in queue.children if child.pending]
    return order.queue_priority(queue.settings, max(below or queue.priorities))
