"""One incident, open for questions. This is the object of the Python API."""

from typing import TYPE_CHECKING

from ykreplay.replay.explain import configuration
from ykreplay.replay.explain.pending import Pending, pending
from ykreplay.replay.explain.why import Answer, explain
from ykreplay.replay.navigation.navigator import Navigator, Position

if TYPE_CHECKING:
    from ykreplay.replay.explain.compare import Contrast
    from ykreplay.replay.explain.stats.statistics import Statistics

Range = tuple[Position, Position]


class Incident(Navigator):
    def why(self, identifier: str, at: Position = "end") -> Answer:
        return explain(self, identifier, self.position(at), self.time_of(at) or 0)

    def pending(self, at: Position = "end") -> Pending:
        return pending(self, self.position(at), self.time_of(at) or 0)

    def configuration_changes(self) -> list[configuration.Change]:
        return configuration.changes(self.settings_history)

    # These two import when called, as numpy takes a tenth of a second.

    def stats(self, by: str = "queue", start: Position = "start", end: Position = "end") -> "Statistics":
        from ykreplay.replay.explain.stats.statistics import Statistics

        return Statistics(self, by, start, end)

    def compare(
        self,
        other: "Incident | None" = None,
        by: str = "queue",
        a: Range = ("start", "end"),
        b: Range = ("start", "end"),
    ) -> "Contrast":
        """`a` is a range of this incident, and `b` one of the other or, with none, of this one too."""
        from ykreplay.replay.explain.compare import contrast

        return contrast(self.stats(by, *a), (self if other is None else other).stats(by, *b))
