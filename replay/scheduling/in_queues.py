"""The obstacles in an ask's queues: their maximums, their policies, and the limits of its user and group."""

from functools import cache, cached_property

from ykreplay.eventstore.model.releases import STATE_AWARE_SORTING, USER_LIMITS
from ykreplay.eventstore.model.resources import Resource, exceeded, format_resource, total, without_zeros
from ykreplay.eventstore.model.shortages import usage
from ykreplay.fsm.state import Application, Mark, Pod, State, lineage, within
from ykreplay.replay.scheduling import limits
from ykreplay.replay.scheduling.known_settings import KnownSettings
from ykreplay.replay.scheduling.obstacles import Obstacle, uses

_RUNNING = ("Starting", "Running")


class InQueues:
    def __init__(self, state: State, settings: KnownSettings) -> None:
        self.state, self._settings = state, settings
        self.used = cache(state.queue_total)
        self._usage_under, self._running = cache(self._usage_under_limit), cache(self._counted_as_running)

    def obstacle(self, size: Resource, application: Application, queue: str) -> Obstacle | None:
        """Root's maximum is left out."""
        paths = lineage(queue)
        for path in paths:
            if found := self._in_queue(size, application, path):
                return found
        allowances = limits.allowances(self._settings.of, queue, application.user, self._group_of(application))
        for allowance in allowances if self.state.may_be(USER_LIMITS) else ():
            if found := self._under_limit(size, application, allowance):
                return found
        # Where the limits are known they have been counted above, and the scheduler's own count may be the fault.
        if application.held_by and application.state == "Accepted" and any(map(self.is_uncharted, paths)):
            by, mark = next(iter(application.held_by.items()))
            return self._too_many(application, queue, f"its {by} runs as many applications as it may", mark)
        return None

    def is_uncharted(self, path: str) -> bool:
        """What is only assumed does not count: it proves nothing, and the scheduler's own word beats it."""
        return self._settings.dumped(path) is None or not self.state.whole or self.used(path) is None

    def room_since(self, paths: list[str]) -> int:
        """When the last of them that has a limit gained room."""
        limited = [
            path for path in paths if (s := self._settings.of(path)) and path != "root" and (s.maximum or s.limits)
        ]
        return max((self._roomier.get(path, 0) for path in limited), default=0)

    @cached_property
    def _roomier(self) -> dict[str, int]:
        """When each queue, or one below it, last gained room."""
        queues = sorted(self.state.queues.values(), key=lambda queue: queue.roomier)
        return {path: queue.roomier for queue in queues for path in lineage(queue.path)}

    def over_maximum(self, size: Resource, path: str) -> Obstacle | None:
        maximum, used = self._settings.limit_of(path), self.used(path)
        if used is None and not self.state.is_watched:  # the pods that a paste shows may be enough to fill it
            used = total(*(queue.allocated for queue in self.state.subtree(path)))
        if not maximum or used is None or not (names := exceeded(size, used, maximum)):
            return None
        evidence = queue.settings_at if (queue := self.state.queues.get(path)) else None
        if exceeded(size, {}, maximum):
            text = f"it asks for {format_resource(size)}, more than the maximum of {path}"
            return Obstacle("too-large", text, path, evidence=evidence)
        return Obstacle(
            "queue", f"{path} is full ({usage(names, used, maximum)})", path, [], names,
            lambda other: within(other.in_queue, path) and uses(other, names), evidence,
        )  # fmt: skip

    def _in_queue(self, size: Resource, application: Application, path: str) -> Obstacle | None:
        queue = self.state.queues.get(path)
        if queue is None:
            return None
        if path != "root" and (found := self.over_maximum(size, path)):
            return found
        if (settings := self._settings.of(path)) is None:
            return None
        if settings.stopped:
            return Obstacle("policy", f"{path} is stopped", path, evidence=queue.settings_at)
        if application.state != "Accepted":
            return None
        if not limits.may_start(settings.max_applications, self._running(path), application.id):
            text = f"{path} runs its maximum of {settings.max_applications} application"
            return self._too_many(application, path, text + "s" * (settings.max_applications > 1), queue.settings_at)
        if settings.one_at_a_time and path == application.queue and self._starts_first(application, path):
            return Obstacle("policy", f"{path} starts one application at a time", path, evidence=queue.settings_at)
        return None

    def _starts_first(self, application: Application, path: str) -> bool:
        others = (other for other in self._by_queue[path] if other is not application)
        return self.state.may_be(STATE_AWARE_SORTING) and any(o.state in ("Starting", "Accepted") for o in others)

    @cached_property
    def _by_queue(self) -> dict[str, list[Application]]:
        found: dict[str, list[Application]] = {}
        for application in self.state.applications.values():
            for path in lineage(application.queue) if application.alive and application.queue else []:
                found.setdefault(path, []).append(application)
        return found

    @cached_property
    def _holding(self) -> dict[str | None, Resource]:
        held: dict[str | None, Resource] = {}
        for pod in self.state.pods.values():
            if pod.in_queue:
                held[pod.application] = total(held.get(pod.application), pod.resource)
        return held

    def _counted_as_running(self, path: str) -> set[str]:
        def counts(found: Application) -> bool:
            reserves = (pod.reserved for pod in self.state.pods_of(found))
            begun = found.admitted or found.id in self._holding or any(reserves)
            return found.state in _RUNNING or (begun and found.state != "Completing")

        return {found.id for found in self._by_queue.get(path, []) if counts(found)}

    def _too_many(self, application: Application, path: str, text: str, evidence: Mark | None) -> Obstacle:
        def holds(other: Pod) -> bool:
            return within(other.in_queue, path) and other.application != application.id

        return Obstacle("applications", text, path, holds=holds, evidence=evidence)

    def _group_of(self, application: Application) -> str | None:
        groups = application.user_groups
        return application.charged_group or limits.charged_group(self._settings.of, application.queue or "root", groups)

    def _usage_under_limit(self, path: str, of_group: bool, name: str) -> tuple[set[str], Resource]:
        """The applications that share an allowance, and what they hold."""
        inside = self._by_queue.get(path, [])
        sharing = {other.id for other in inside if name == (self._group_of(other) if of_group else other.user)}
        return sharing, total(*map(self._holding.get, sharing))

    def _under_limit(self, size: Resource, application: Application, allowance: limits.Allowance) -> Obstacle | None:
        path, of_group, name, limit = allowance
        who, (sharing, used) = f"{'group' if of_group else 'user'} {name}", self._usage_under(path, of_group, name)
        # A reservation gives an application its place in a queue, but not with its user.
        running = sharing & (self._running(path) - {application.id} | self._holding.keys())
        if names := exceeded(size, used, without_zeros(limit.resource) and limit.resource):
            text = f"{who} is at the limit in {path} ({usage(names, used, limit.resource)})"
        elif application.state == "Accepted" and not limits.may_start(limit.applications, running, application.id):
            text = f"{who} runs the maximum of {limit.applications} applications in {path}"
        else:
            return None
        return Obstacle(
            "user-limit", text, path, [], names,
            lambda other: other.in_queue is not None and other.application in sharing,
            self.state.queues[path].settings_at,
        )  # fmt: skip
