"""A queue's settings as a dump shows them or, failing that, as the given configuration has them."""

from functools import cache, cached_property

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import effective_queue, settings_of
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.state import GivenConfiguration, Mark, State, lineage
from ykreplay.replay.scheduling.preflight import in_force


class KnownSettings:
    def __init__(self, state: State) -> None:
        self._state = state
        self._assumed_settings = cache(self._settings_on_paper)

    def of(self, path: str) -> QueueSettings | None:
        return self.dumped(path) or self._assumed_settings(path)

    def dumped(self, path: str) -> QueueSettings | None:
        return queue.settings if (queue := self._state.queues.get(path)) else None

    @cached_property
    def assumed(self) -> GivenConfiguration | None:
        return in_force.assumed(self._state)

    @cached_property
    def _parents(self) -> set[str]:
        return {above for path in self._state.queues for above in lineage(path)[1:]}

    def _settings_on_paper(self, path: str) -> QueueSettings | None:
        if self.assumed is None:
            return None
        partition, release = self.assumed.configuration.partition, in_force.likeliest_release(self._state)
        return settings_of(partition, path, release, path not in self._parents)

    def limit_of(self, path: str) -> Resource | None:
        """The state's or, failing that, the given configuration's."""
        known = self._state.limit_of(path)
        return settings.maximum if known is None and path != "root" and (settings := self.of(path)) else known

    def assumed_source(self, path: str, key: str = "max") -> tuple[Mark, int] | None:
        """The file and line of a queue's setting, if nothing but the given configuration tells of it."""
        known = self._state.limit_of(path) is not None or path == "root" if key == "max" else self.dumped(path)
        if known or self.assumed is None:
            return None
        queue = effective_queue(self.assumed.configuration.partition, path)
        return self.assumed.at, queue.line_of(key) or self.assumed.configuration.line
