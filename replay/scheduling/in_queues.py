"""The obstacles in an ask's queues at one moment: the quotas that admission.py gives it, and the queues' policies."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

from ykreplay.eventstore.model.releases import STATE_AWARE_SORTING
from ykreplay.eventstore.model.resources import Resource, format_resource, total
from ykreplay.eventstore.model.shortages import usage
from ykreplay.fsm.state import Application, Mark, Pod, State, lineage, within
from ykreplay.fsm.tables import Core
from ykreplay.replay.scheduling import admission
from ykreplay.replay.scheduling.admission import Applicant, Pool, Progress, Quota
from ykreplay.replay.scheduling.known_settings import KnownSettings
from ykreplay.replay.scheduling.obstacles import Obstacle, uses


class InQueues:
    """Adds up what each pool has in use. Valid while the state stands still, as a Survey is."""

    def __init__(self, state: State, settings: KnownSettings) -> None:
        self.state, self._settings = state, settings
        self.used = cache(state.queue_total)
        self._quotas = cache(partial(admission.quotas, cache(settings.with_known_maximum)))
        self._used_by = cache(self._add_up_use)
        self._running_in = cache(self._count_running)

    def obstacles(self, size: Resource, application: Application, queue: str) -> Iterator[Obstacle]:
        """Every one that there is, apart from root's maximum."""
        for quota in self._quotas(_applicant(application, queue)):
            if found := self._lack_of_room(size, quota):
                yield found
            if found := self._too_many_applications(application, quota):
                yield found
        yield from self._policies(application, queue)
        # Where the limits are known they have been counted above, and the scheduler's own count may be the fault.
        if application.state == Core.ACCEPTED and application.held_by and self.has_unknown_limits(queue):
            for by, mark in application.held_by.items():
                text = f"its {by} runs as many applications as it may"
                yield Obstacle("applications", text, queue, holds=_of_others_in(queue, application), evidence=mark)

    def over_capacity(self, size: Resource) -> Obstacle | None:
        return self._lack_of_room(size, admission.of_cluster(self.state.capacity or {}))

    def has_unknown_limits(self, queue: str) -> bool:
        """Whether a limit or a total is unknown, here or above. A configuration that is only assumed proves none."""
        if not self.state.whole:
            return True
        return any(self._settings.dumped(path) is None or self.used(path) is None for path in lineage(queue))

    def room_since(self, queue: str) -> int:
        """When the last of its queues that limits resources gained room."""
        limited = filter(self._limits_resources, lineage(queue)[:-1])
        return max((self._roomier.get(path, 0) for path in limited), default=0)

    def _limits_resources(self, path: str) -> bool:
        if (settings := self._settings.of(path)) is None:
            return False
        return admission.has_owner_quotas(settings) or any(own.resources for own in admission.of_queue(path, settings))

    @cached_property
    def _roomier(self) -> dict[str, int]:
        """When each queue, or one below it, last gained room."""
        queues = sorted(self.state.queues.values(), key=lambda queue: queue.roomier)
        return {path: queue.roomier for queue in queues for path in lineage(queue.path)}

    # Quotas

    def _lack_of_room(self, size: Resource, quota: Quota) -> Obstacle | None:
        pool = quota.pool
        used = self._used_by(pool) if quota.resources else None
        if used is None:
            return None
        names = quota.short_of(size, used)
        if not names:
            return None
        too_large = quota.short_of(size, {})
        figures = usage(names, used, quota.resources)
        if too_large and pool.is_whole_queue:
            found = self._obstacle(quota, f"it asks for {format_resource(size)}, more than the maximum of {pool.queue}")
            found.kind = "too-large"
        elif too_large:
            text = f"it asks for {format_resource(size)}, more than {pool.label} may have in {pool.queue}"
            found = self._obstacle(quota, text)
        elif pool.is_whole_queue:
            found = self._obstacle(quota, f"{pool.queue} is full ({figures})")
            found.holds = lambda other: within(other.in_queue, pool.queue) and uses(other, names)
        else:
            found = self._obstacle(quota, f"{pool.label} is at the limit in {pool.queue} ({figures})")
            found.holds = lambda other: self._is_held_in(pool, other)
        found.short_of, found.never_fits = too_large or names, bool(too_large)
        found.limit_text = f"{pool.label_in_queue} may have {_amounts(found.short_of, quota.resources)}"
        if not too_large:
            found.use_text = f"{pool.label_in_queue} has {_amounts(names, used)} in use"
        return found

    def _too_many_applications(self, application: Application, quota: Quota) -> Obstacle | None:
        pool, most = quota.pool, quota.applications
        if not most or application.state != Core.ACCEPTED:
            return None
        if not quota.holds_back(self._progress(application), self._running_in(pool)):
            return None
        counted = "1 application" if most == 1 else f"{most} applications"
        if pool.is_whole_queue:
            found = self._obstacle(quota, f"{pool.queue} runs its maximum of {counted}")
            found.holds = _of_others_in(pool.queue, application)
        else:
            found = self._obstacle(quota, f"{pool.label} runs the maximum of {counted} in {pool.queue}")
            found.holds = lambda other: self._is_held_in(pool, other)
        found.limit_text = f"{pool.label_in_queue} may run {counted}"
        return found

    def _obstacle(self, quota: Quota, text: str) -> Obstacle:
        path = quota.pool.queue
        return Obstacle(quota.reason, text, path, evidence=self._settings_at(path), setting=quota.setting)

    def _settings_at(self, path: str) -> Mark | None:
        queue = self.state.queues.get(path)
        return queue.settings_at if queue else None

    # What each pool has in use

    def _add_up_use(self, pool: Pool) -> Resource | None:
        if not pool.is_whole_queue:
            return total(*map(self._holdings.get, self._members(pool)))
        used = self.used(pool.queue)
        if used is None and not self.state.is_watched:  # the pods that a paste shows may be enough to fill it
            return total(*(queue.allocated for queue in self.state.subtree(pool.queue)))
        return used

    def _count_running(self, pool: Pool) -> int:
        return sum(self._progress(member) >= pool.counts_from for member in self._members(pool).values())

    def _progress(self, application: Application) -> Progress:
        if application.state == Core.COMPLETING:
            return Progress.WAITING
        if application.state in Core.running or application.id in self._holdings:
            return Progress.PLACED
        if application.admitted or any(pod.reserved for pod in self.state.pods_of(application)):
            return Progress.RESERVED
        return Progress.WAITING

    def _is_held_in(self, pool: Pool, pod: Pod) -> bool:
        return pod.in_queue is not None and pod.application in self._members(pool)

    def _members(self, pool: Pool) -> dict[str, Application]:
        return self._by_queue[pool.queue] if pool.is_whole_queue else self._by_owner[pool]

    @cached_property
    def _by_queue(self) -> dict[str, dict[str, Application]]:
        found: dict[str, dict[str, Application]] = defaultdict(dict)
        for application in self.state.applications.values():
            if application.alive and application.queue:
                for path in lineage(application.queue):
                    found[path][application.id] = application
        return found

    @cached_property
    def _by_owner(self) -> dict[Pool, dict[str, Application]]:
        found: dict[Pool, dict[str, Application]] = defaultdict(dict)
        for application in self.state.applications.values():
            if application.alive and application.queue:
                for pool in admission.owners_pools(self._quotas(_applicant(application, application.queue))):
                    found[pool][application.id] = application
        return found

    @cached_property
    def _holdings(self) -> dict[str | None, Resource]:
        held: dict[str | None, Resource] = {}
        for pod in self.state.pods.values():
            if pod.in_queue:
                held[pod.application] = total(held.get(pod.application), pod.resource)
        return held

    # Policies

    def _policies(self, application: Application, queue: str) -> Iterator[Obstacle]:
        for path in lineage(queue):
            settings = self._settings.of(path)
            if settings and settings.stopped:
                yield self._policy(path, f"{path} is stopped")
            elif settings and settings.one_at_a_time and path == queue and self._waits_its_turn(application, queue):
                yield self._policy(path, f"{path} starts one application at a time")

    def _policy(self, path: str, text: str) -> Obstacle:
        return Obstacle("policy", text, path, evidence=self._settings_at(path), setting="properties")

    def _waits_its_turn(self, application: Application, queue: str) -> bool:
        if application.state != Core.ACCEPTED or not self.state.may_be(STATE_AWARE_SORTING):
            return False
        others = (other for other in self._by_queue[queue].values() if other is not application)
        return any(other.state in (Core.STARTING, Core.ACCEPTED) for other in others)


def _applicant(application: Application, queue: str) -> Applicant:
    return Applicant(queue, application.user, tuple(application.user_groups), application.charged_group)


def _amounts(names: list[str], resource: Resource) -> str:
    return format_resource({name: resource.get(name, 0) for name in names})


def _of_others_in(queue: str, application: Application) -> Callable[[Pod], bool]:
    return lambda pod: within(pod.in_queue, queue) and pod.application != application.id
