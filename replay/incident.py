"""One incident, open for questions. This is the object of the Python API."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ykreplay.eventstore.model.events import ConfigurationReloaded, DumpTaken, Event, ProcessStarted, QueueLimited
from ykreplay.eventstore.store.derived import DerivedStore, TransientStore
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.versions import code_version
from ykreplay.eventstore.store.view_rows import ViewRows
from ykreplay.replay.diagnosis.findings import Twin
from ykreplay.replay.history.derived.derive import fill_views, is_long_recording
from ykreplay.replay.history.navigator import Navigator, Position
from ykreplay.replay.questions import configuration, corrections, unrelated_runs, window
from ykreplay.replay.questions.code import Backtrace, Location, backtrace, location
from ykreplay.replay.questions.gate import Gate, gate
from ykreplay.replay.questions.pending import Pending, pending
from ykreplay.replay.questions.why.answer import Answer

if TYPE_CHECKING:
    from ykreplay.replay.questions.compare import Contrast
    from ykreplay.replay.questions.stats.statistics import Statistics

Range = tuple[Position, Position]

_OF_SETTINGS = (ConfigurationReloaded, DumpTaken, ProcessStarted, QueueLimited)


class Incident(Navigator):
    def __init__(self, log: EventLog, store: DerivedStore | None = None, scheduler: int = 1) -> None:
        super().__init__(log, store, scheduler)
        # Filling the views takes as long as the incident is, so for a long recording they wait to be asked for.
        if not is_long_recording(self.ordered):
            self.fill_views()

    def fill_views(self) -> None:
        """Brings the SQL views up to date."""
        fill_views(self.ordered, self.store, self._view_rows)

    def why(self, identifier: str, at: Position = "end") -> Answer:
        from ykreplay.replay.questions.why.explaining import explain  # which loads numpy, as `stats` does

        return explain(self, identifier, self.position(at), self.time_of(at) or 0)

    def pending(self, at: Position = "end") -> Pending:
        return pending(self, self.position(at), self.time_of(at) or 0)

    def twin(self, identifier: str, at: Position = "end") -> Twin:
        from ykreplay.replay.questions.twin import twin_of  # which loads the log's readers

        return twin_of(self, identifier, self.position(at))

    def configuration_changes(self) -> list[configuration.ConfigurationChange]:
        return list(self._changes.values())

    def configuration_change(self, event: Event) -> configuration.ConfigurationChange | None:
        """What that event changed, or first showed to have changed."""
        return self._changes.get(event.seq) if isinstance(event, _OF_SETTINGS) and event.seq > 1 else None

    @cached_property
    def _changes(self) -> dict[int, configuration.ConfigurationChange]:
        return {change.at.seq: change for change in configuration.changes(self.settings_history)}

    def code(self, at: Position) -> Location | None:
        seq = self.position(at)
        return location(self, self.ordered.event(seq)) if seq else None

    def backtrace(self, at: Position = "start", goroutine: int | None = None) -> Backtrace:
        seq = self.position(at)
        return backtrace(self, self.ordered.event(seq) if seq else None, goroutine)

    def gate(self, fail_on: str = "fault", ignore: Iterable[str] = ()) -> Gate:
        return gate(self.conclusions, fail_on, ignore)

    def choice(self) -> list[str]:
        """A sentence that names this incident, if it is the default among several."""
        among = self.ordered.log.picked_from
        if among == 1:
            return []
        return [f"this answer is for {self.name}, the latest of {among} incidents in the database"]

    def notices(self) -> list[str]:
        arrangement = corrections.notices(self.ordered) + unrelated_runs.notices(self)
        return self.choice() + self._files_left_out() + window.notices(self) + super().notices() + arrangement

    def schedulers(self) -> list[str]:
        """The files of each scheduler, in words. Empty unless the evidence is from several."""
        return corrections.schedulers(self.ordered)

    def of_scheduler(self, number: int) -> "Incident":
        """The same evidence, as far as it is from that scheduler. It shares this incident's database."""
        if number == self.ordered.timeline.scheduler:
            return self
        log = self.ordered.log
        return Incident(log, TransientStore(log, code_version()), number)

    def _files_left_out(self) -> list[str]:
        return [
            f"{report.name}: left out beside other evidence, as it is ykreplay's own: {report.left_out_as.value}"
            for report in self.files
            if report.left_out_as
        ]

    # These import when called, as numpy takes a tenth of a second.

    def _view_rows(self) -> ViewRows:
        from ykreplay.replay.questions.view_rows import view_rows

        return view_rows(self)

    def rows(self, of: str = "pods") -> list[dict[str, Any]]:
        """A flat row for each of the pods, applications, nodes, queues or findings."""
        from ykreplay.replay.questions.view_rows import plain_rows

        return plain_rows(self, of)

    def stats(self, by: str = "queue", start: Position = "start", end: Position = "end") -> "Statistics":
        from ykreplay.replay.questions.stats.statistics import Statistics

        return Statistics(self, by, start, end)

    def compare(
        self,
        other: "Incident | None" = None,
        by: str = "queue",
        a: Range = ("start", "end"),
        b: Range = ("start", "end"),
    ) -> "Contrast":
        """`a` is a range of this incident, and `b` one of the other or, with none, of this one too."""
        from ykreplay.replay.questions.compare import contrast

        return contrast(self.stats(by, *a), (self if other is None else other).stats(by, *b))
