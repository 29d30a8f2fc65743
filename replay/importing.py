"""From paths to an incident in a database. Nothing is created until some evidence is recognised."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from eventstore import releases
from eventstore.appender import Appender
from eventstore.database import Database
from eventstore.derived import DerivedStore
from eventstore.errors import NoEvidence, UsageError
from eventstore.ingest.importer import FileReport, default_name, located, read_files
from eventstore.log import EventLog
from eventstore.ordering import JUMP_BACK
from eventstore.pieces import Piece
from eventstore.rows import unpack
from eventstore.timeline import Timeline
from replay.derive import Derivation, code_version
from replay.incident import Incident


@dataclass(frozen=True)
class Options:
    name: str | None = None
    release: str | None = None
    workers: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None  # bytes on disk
    notify: Callable[[str], None] = lambda _: None


class _Writer:
    """Appends pieces and, while they look like the timeline, folds them without reading them back."""

    def __init__(self, database: Database, name: str) -> None:
        self.appender = Appender(database, name)
        self.log = EventLog(database, name)
        self.derivation = Derivation(DerivedStore(self.log, code_version()), Timeline())
        self._in_order = self.appender.is_new
        self._source: int | None = None

    def write(self, report: FileReport, piece: Piece | None) -> None:
        if piece is None:
            if self._source is not None:
                self.appender.finish(self._source, report.checksum)
            self._source = None
            return
        self._source, first_ids = self.appender.append(report.name, piece, self._source)
        if first_ids is not None:
            report.new_events += piece.tally.events
            if piece.kind == "log":
                self._fold(piece, first_ids)

    def _fold(self, piece: Piece, first_ids: list[int]) -> None:
        timeline = self.derivation.timeline
        for batch, first_id in zip(piece.batches, first_ids, strict=True):
            reached = self.derivation.checker.fold.state.time
            self._in_order &= not batch.opens_track and batch.rows.times[0] >= reached - JUMP_BACK
            if self._in_order:
                events = unpack(batch.rows, first_seq=len(timeline) + 1)
                timeline.extend(first_id, len(events))
                self.derivation.feed(events)


def import_paths(paths: Sequence[str | Path], target: str | Path | None, options: Options) -> Incident:
    """With no `target`, into a database that is gone when the incident is closed."""
    if options.release and not releases.version(options.release):
        raise UsageError(f"--release takes a version such as 1.5.2, not {options.release!r}")
    if target is not None:
        with Database(target) as existing:
            existing.known_revision()
    reports: list[FileReport] = []
    writer: _Writer | None = None
    with located(paths) as found, ExitStack() as on_failure:
        size = sum(path.stat().st_size for _, path in found)
        for report, piece in read_files(
            found, options.release, options.workers, lambda done: options.progress(done, size)
        ):
            if piece is None:
                reports.append(report)
            elif writer is None:
                database = Database.scratch() if target is None else Database.open(target, True, options.notify)
                writer = _Writer(on_failure.enter_context(database), options.name or default_name(found))
            if writer is not None:
                writer.write(report, piece)
        if writer is None:
            raise NoEvidence(_nothing_in(reports, paths), wordy=any(report.tally.lines > 5 for report in reports))
        incident = Incident(writer.log, writer.derivation)
        on_failure.pop_all()
    incident.files = reports
    return incident


def _nothing_in(reports: list[FileReport], paths: Sequence[str | Path]) -> str:
    seen = [f"{report.name} is {(report.tally.problems or ['empty'])[0]}" for report in reports[:3]]
    seen += [f"and {len(reports) - 3} more"] if len(reports) > 3 else []
    return f"no YuniKorn evidence: {'; '.join(seen) or f'{paths[0]} holds no files'}"
