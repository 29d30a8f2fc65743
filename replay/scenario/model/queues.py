"""The queue tree: its settings, the limits of its applications, and the order of its leaves."""

from collections.abc import Iterator
from functools import cache
from random import Random

from ykreplay.eventstore.model.configuration import Configuration, Partition
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.releases import SHARE_OF_MAXIMUM
from ykreplay.eventstore.model.resources import Resource, add_to, format_resource, total
from ykreplay.fsm.state import lineage
from ykreplay.replay.scenario.model.entities import Limits, ModelApp, ModelQueue, PoolUse
from ykreplay.replay.scheduling import admission, order
from ykreplay.replay.scheduling.admission import Applicant, Pool, Quota


class Queues:
    """The tree as it stands, with the queues that placement has created."""

    def __init__(self, release: str, chance: Random) -> None:
        self.by_path: dict[str, ModelQueue] = {}
        self.waiting: dict[ModelQueue, None] = {}  # the leaves with something pending
        self.configuration: Configuration | None = None
        self.partition = Partition()
        self._release, self._chance = release, chance
        self._of_maximum = SHARE_OF_MAXIMUM.covers(release)
        self._configured: dict[str, bool] = {}  # whether each is a leaf
        self._creates = True
        self._cluster = admission.of_cluster({})
        self._owners: dict[Pool, PoolUse] = {}
        self._limits: dict[object, Limits] = {}  # by the quotas in them
        self._terms = cache(self._find_terms)
        self._measures: dict[object, int] = {}
        self.root = self.get("root")

    def configure(self, configuration: Configuration | None) -> None:
        self.configuration = configuration
        self.partition = configuration.partition if configuration else Partition()
        self._configured = {path: queue.is_leaf for path, queue in self.partition.walk()}
        self._creates = configuration is None or any(rule.create for rule in self.partition.placement_rules)
        self._owners, self._limits = {}, {}
        self._terms.cache_clear()
        capacity = self.root.settings.maximum
        for path in self._configured:
            self.get(path)
        for path, queue in self.by_path.items():
            queue.settings = settings_of(self.partition, path, self._release, not queue.children)
            self._measure(queue)
        self.resize(capacity)

    def resize(self, capacity: Resource) -> None:
        self.root.settings.maximum = self._cluster.resources = capacity
        for queue in self.by_path.values():
            queue.ranks.clear()

    def get(self, path: str, leaf: bool = True) -> ModelQueue:
        if path not in self.by_path:
            above = self.get(path.rpartition(".")[0], False).lineage if "." in path else []
            queue = self.by_path[path] = ModelQueue(path, settings_of(self.partition, path, self._release, leaf))
            queue.lineage = [queue, *above]
            self._measure(queue)
            if above:
                above[0].children.append(queue)
        return self.by_path[path]

    def _measure(self, queue: ModelQueue) -> None:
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
        if gang and any(quota.rejects_gang(gang) for quota in admission.quotas(self._settings, Applicant(path))):
            return f"its gang needs {format_resource(gang)}, more than the maximum of {path}"
        return None

    def _settings(self, path: str) -> QueueSettings:
        return self.by_path[path].settings

    def bind_to_limits(self, app: ModelApp) -> None:
        """Gives an application its quotas. After a new configuration, it may already hold something."""
        groups = admission.default_groups(app.spec.user, app.spec.user_groups)
        app.group, app.limits = self._terms(Applicant(app.queue.path, app.spec.user, groups))
        if app.holding:
            held = total(*(task.shape.size for task in app.tasks if task.phase == "allocated"))
            for use in app.limits.owners:
                use.running.add(app.name)
                add_to(use.used, held)

    def _find_terms(self, applicant: Applicant) -> tuple[str | None, Limits]:
        """The group that it is charged to, and its limits."""
        quotas = admission.quotas(self._settings, applicant)
        key = tuple((quota.pool, quota.setting) for quota in quotas)
        if key not in self._limits:
            self._limits[key] = Limits(
                on_resources=[
                    *(self._with_use(quota) for quota in quotas if quota.resources),
                    self._with_use(self._cluster),
                ],
                on_applications=[self._with_use(quota) for quota in quotas if quota.applications],
                owners=[self._owners.setdefault(pool, PoolUse()) for pool in admission.owners_pools(quotas)],
            )
        return admission.charged_group(self._settings, applicant), self._limits[key]

    def _with_use(self, quota: Quota) -> tuple[Quota, PoolUse]:
        if quota.pool.is_whole_queue:
            queue = self.by_path[quota.pool.queue]
            return quota, PoolUse(queue.allocated, queue.counted)
        return quota, self._owners.setdefault(quota.pool, PoolUse())

    def in_order(self, leaves: list[ModelQueue], depth: int = 2) -> Iterator[ModelQueue]:
        """The leaves as the core comes to them. They share their ancestors above `depth`, where root's is 1."""
        if len(leaves) < 2:
            yield from leaves
            return
        branches: dict[ModelQueue, list[ModelQueue]] = {}
        for leaf in leaves:
            branches.setdefault(leaf.lineage[-depth], []).append(leaf)
        siblings = list(branches)
        if len(siblings) > 1:
            siblings = [child for child in siblings[0].lineage[1].children if child.pending]
            self._chance.shuffle(siblings)
            order.sort_siblings(siblings, self._rank)
        for sibling in siblings:
            yield from self.in_order(branches.get(sibling, []), depth + 1)

    def _rank(self, queue: ModelQueue, place: ModelQueue) -> order.Rank:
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


def _priority(queue: ModelQueue) -> int:
    below = [_priority(child) for child in queue.children if child.pending]
    return order.queue_priority(queue.settings, max(below or queue.priorities))
