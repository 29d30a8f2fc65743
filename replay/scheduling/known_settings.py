"""A queue's settings as a dump shows them or, failing that, as the given configuration has them."""

from functools import cache, cached_property

from msgspec.structs import replace

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import effective_queue, settings_of
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.state import GivenConfiguration, Mark, State, lineage
from ykreplay.replay.scheduling.preflight import in_force


class KnownSettings:
    """Valid while the state stands still."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._assumed_settings = cache(self._read_assumed)

    def of(self, path: str) -> QueueSettings | None:
        return self.dumped(path) or self._assumed_settings(path)

    def dumped(self, path: str) -> QueueSettings | None:
        queue = self._state.queues.get(path)
        return queue.settings if queue else None

    def with_known_maximum(self, path: str) -> QueueSettings:
        """The settings as far as they are known. A log or an event record can give the maximum alone."""
        return replace(self.of(path) or QueueSettings(), maximum=self.limit_of(path) or {})

    @cached_property
    def assumed(self) -> GivenConfiguration | None:
        return in_force.assumed(self._state)

    @cached_property
    def _parents(self) -> set[str]:
        return {above for path in self._state.queues for above in lineage(path)[1:]}

    def _read_assumed(self, path: str) -> QueueSettings | None:
        if self.assumed is None:
            return None
        partition, release = self.assumed.configuration.partition, in_force.likeliest_release(self._state)
        return settings_of(partition, path, release, leaf=path not in self._parents)

    def limit_of(self, path: str) -> Resource | None:
        """The queue's maximum: the state's or, failing that, the given configuration's."""
        known = self._state.limit_of(path)
        if known is not None or path == "root":
            return known
        settings = self.of(path)
        return settings.maximum if settings else None

    def assumed_source(self, path: str, key: str = "max") -> tuple[Mark, int] | None:
        """The file and line of a queue's setting, if nothing but the given configuration tells of it."""
        if key == "max":
            is_known = path == "root" or self._state.limit_of(path) is not None
        else:
            is_known = self.dumped(path) is not None
        if is_known or self.assumed is None:
            return None
        queue = effective_queue(self.assumed.configuration.partition, path)
        return self.assumed.at, queue.line_of(key) or self.assumed.configuration.line
