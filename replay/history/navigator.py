"""One incident, open: its events, findings and states, by position and by name."""

import shlex
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.derived import DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.event_log import EventLog, Source, window_of
from ykreplay.eventstore.store.versions import code_version, reader_version
from ykreplay.fsm import history
from ykreplay.fsm.circumstances import PodAttributes, joined_attributes
from ykreplay.fsm.history import ApplicationHistory, NodeHistory, PodHistory, SettingsHistory
from ykreplay.fsm.view import view
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history import positions
from ykreplay.replay.history.cursor import Cursor
from ykreplay.replay.history.derived.chunks import Part, parts_in
from ykreplay.replay.history.derived.derive import derive, fold_to_end
from ykreplay.replay.history.derived.histories import ChunkLost, Histories
from ykreplay.replay.history.derived.keys import valid_snapshots
from ykreplay.replay.history.focus import Focus, find_focus
from ykreplay.replay.history.naming import Naming
from ykreplay.replay.history.steps import Step, step_at
from ykreplay.replay.history.verify import DumpComparison, compare_dumps

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.importer import FileReport

Position = int | str
Result = TypeVar("Result")


class Navigator:
    def __init__(self, log: EventLog, store: DerivedStore | None = None, scheduler: int = 1) -> None:
        self.name = log.name
        self.files: list[FileReport] = []  # what the import that opened it read
        self.store = store or DerivedStore(log, code_version())
        self.ordered, self.conclusions = derive(log, self.store, scheduler=scheduler)
        self.naming = Naming(self.ordered)
        self.window = window_of(self.ordered.sources.values())
        self._known_histories: Histories | None = None
        self._latest: tuple[object, Any] | None = None

    def __repr__(self) -> str:
        return f"<Incident {self.name}: {len(self):,} events; {wording.verdict(self.conclusions)}>"

    def close(self) -> None:
        self._latest = None
        self.ordered.log.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.ordered)

    @cached_property
    def snapshots(self) -> list[SnapshotInfo]:
        return valid_snapshots(self.store, self.ordered.timeline)

    def cursor(self) -> Cursor:
        return Cursor(self.ordered, self.store, self.snapshots)

    def remembered(self, key: object, work_out: Callable[[], Result]) -> Result:
        """The result of `work_out`, which is called unless the key is the same as last time."""
        if self._latest is None or self._latest[0] != key:
            self._latest = key, work_out()
        result: Result = self._latest[1]
        return result

    def position(self, at: Position) -> int:
        """The event number that a position stands for. 0 is before the first event."""
        text = str(at).strip()
        if text in ("start", "end"):
            return 0 if text == "start" else len(self)
        if text.isdecimal() and len(text) < 19:
            if int(text) > len(self):
                raise UsageError(f"there is no event {text}; the last is {len(self)}")
            return int(text)
        time = self.time_of(text)
        if time is not None:
            is_covered = self.conclusions.start <= time <= self.conclusions.end  # by a corrected clock, perhaps
            if self.window and not (is_covered or self.window.reads(time)):
                raise UsageError(f"{text} is outside what was read, which is the evidence {self.window.in_words()}")
            return self.position_at(time)
        if (seq := positions.at_source(self.ordered, text)) is not None:
            return seq
        example = next(iter(self.ordered.sources.values())).name if self.ordered.sources else "FILE"
        raise UsageError(
            f"{text!r} is no position; give an event number, an ISO 8601 time, {example}:LINE, start or end"
        )

    def position_at(self, time: int) -> int:
        return positions.at_time(self.ordered, self.snapshots, time)

    def time_of(self, at: Position) -> int | None:
        time = None if str(at).isdecimal() else positions.read_time(str(at), self.conclusions.start)
        return time and self.ordered.timeline.clocks.of_stamp(time)

    def span(self, start: Position, end: Position) -> range:
        """From a time, the span begins with the first event at or after it. So it does from a window's start."""
        time = self.time_of(start)
        if self.window and self.window.dump and str(start).strip() == "start":
            time = self.window.since
        first = self.position(start) if time is None else self.position_at(time - 1) + 1
        return range(max(first, 1), self.position(end) + 1)

    def focus(self, identifier: str) -> Focus:
        return find_focus(self.ordered, self.conclusions.queues, identifier)

    def state(self, at: Position = "end") -> dict[str, Any]:
        """What the scheduler believed there, as `ykreplay state --json` gives it."""
        return view(self.cursor().seek(self.position(at)))

    def events(self, about: str | None = None, start: Position = "start", end: Position = "end") -> Iterator[Event]:
        span = self.span(start, end)
        if about is None:
            return self.ordered.between(span.start, span.stop - 1)
        return (event for event in self.focus(about).story() if event.seq in span)

    def replay(self, about: str | None = None, start: Position = "start", end: Position = "end") -> Iterator[Step]:
        cursor = self.cursor()
        return (step_at(cursor, event) for event in self.events(about, start, end))

    def source(self, event: Event) -> str:
        return self.ordered.source_of(event)

    @property
    def findings(self) -> list[Finding]:
        return self.conclusions.findings

    def finding(self, number: int) -> Finding:
        if not 1 <= number <= len(self.findings):
            raise UsageError(f"there is no finding {number}; the incident has {len(self.findings)}")
        return self.findings[number - 1]

    def pods(self) -> list[PodHistory]:
        """Every pod of the incident, ended or not. Each call reads them afresh."""
        return self._histories().pods()

    def each_pod(self) -> Iterator[PodHistory]:
        """The same pods in another order, without holding them all, which is also quicker."""
        return self._histories().each_pod()

    def applications(self) -> list[ApplicationHistory]:
        return history.joined_applications(self._histories().parts(ApplicationHistory))

    def nodes(self) -> list[NodeHistory]:
        return history.joined_nodes(self._histories().parts(NodeHistory))

    def each_application(self) -> Iterator[ApplicationHistory]:
        return self._histories().each_application()

    def history_chunks(self) -> list[bytes]:
        """Still compressed, for a question that reads several kinds of history."""
        return self._chunks

    @cached_property
    def _chunks(self) -> list[bytes]:
        try:
            return list(self._stored_histories().chunks())
        except ChunkLost:
            return list(self._histories().chunks())

    def history_parts(self, kind: type[Part]) -> list[Part]:
        """In the order in which the fold handed them out."""
        return [part for chunk in self.history_chunks() for part in parts_in(chunk, kind)]

    @cached_property
    def settings_history(self) -> list[SettingsHistory]:
        return self.history_parts(SettingsHistory)

    @cached_property
    def pod_attributes(self) -> dict[str, dict[str, str]]:
        """The attributes that the evidence gives each pod, by its UID."""
        return joined_attributes(self.history_parts(PodAttributes))

    def _stored_histories(self) -> Histories:
        if self._known_histories is None:
            self._known_histories = Histories(self.store, self.ordered.timeline, lambda: self.cursor().seek(len(self)))
        return self._known_histories

    def _histories(self) -> Histories:
        """If another process has replaced the stored ones, those that are missing are folded again in memory."""
        if not self._stored_histories().is_whole():
            own = self.store.private()
            state = fold_to_end(self.ordered, own).fold.state
            self._known_histories = Histories(own, self.ordered.timeline, lambda: state)
        return self._stored_histories()

    def verify(self) -> list[DumpComparison]:
        return compare_dumps(self.cursor())

    def notices(self) -> list[str]:
        return wording.notices(self.conclusions) + stale_reading(self.name, self.ordered.sources.values())


def stale_reading(incident: str, sources: Collection[Source]) -> list[str]:
    """A notice, if other readers than today's made some of its events."""
    stale = sum(source.reader != reader_version() for source in sources)
    if not stale:
        return []
    some = f"{stale} of the {len(sources)} files of " if stale < len(sources) else ""
    command = f"ykreplay reread --incident {shlex.quote(incident)}"
    return [f"another version of ykreplay read {some}{incident}; `{command}` applies today's readers"]
