"""From paths to an incident in a database. Nothing is created until some evidence is recognised."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ykreplay.eventstore.errors import NoEvidence, UsageError
from ykreplay.eventstore.ingest.importer import (
    FileReport,
    Pieces,
    ReadingOptions,
    default_name,
    is_large,
    located,
    read_files,
)
from ykreplay.eventstore.ingest.reading import REPORT
from ykreplay.eventstore.ingest.selection import Selection
from ykreplay.eventstore.ingest.window.bounds import Bounds
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.store.pieces import Piece
from ykreplay.replay.loading.early_faults import OnFaults
from ykreplay.replay.loading.early_fold import EarlyFold

if TYPE_CHECKING:
    from ykreplay.replay.incident import Incident

# Pieces for the fold before the first is stored: a few to begin with, then enough to last while SQLAlchemy is loaded.
_HEAD_START = (3, 10)


@dataclass(frozen=True)
class Options:
    name: str | None = None
    release: str | None = None
    workers: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None  # bytes on disk
    notify: Callable[[str], None] = lambda _: None
    histories: bool = True  # without, the findings come sooner, and a question that needs histories folds again
    bounds: Bounds = field(default_factory=Bounds)
    on_faults: OnFaults | None = None  # told of those found so far
    on_read: Callable[[], None] = lambda: None  # after the last byte, when much may be left to do

    def __post_init__(self) -> None:
        if self.release and not releases.version(self.release):
            raise UsageError(f"--release takes a version such as 1.5.2, not {self.release!r}")


def import_paths(paths: Sequence[str | Path], target: str | Path | None, options: Options) -> "Incident":
    """Imports the files. With no `target`, the database is temporary and goes when the incident is closed."""
    if not paths:
        raise UsageError("give at least one file or folder of evidence")
    reports: list[FileReport] = []
    writer = None
    with ExitStack() as on_failure, ExitStack() as helpers:
        found = helpers.enter_context(located(paths))
        selection = Selection(found)
        size, workers = sum(path.stat().st_size for _, path in found), options.workers if is_large(found) else 1
        reading = ReadingOptions(
            options.release, options.bounds, workers, lambda done: options.progress(done, size), options.notify
        )
        pieces = read_files(selection, reading)
        early_fold = helpers.enter_context(closing(EarlyFold(workers > 1, options.histories, options.on_faults)))
        head_start = _HEAD_START if workers > 1 else ()
        for report, piece in _folding(helpers.enter_context(closing(pieces)), early_fold, head_start):
            if piece is None:
                reports.append(report)
            elif writer is None:
                from ykreplay.eventstore.store.simulated import is_simulated
                from ykreplay.replay.loading import import_writer

                simulated = is_simulated(report.name, piece)
                name = options.name or default_name(selection.files_read)
                database = on_failure.enter_context(import_writer.open_target(target, options.notify))
                appender = import_writer.appender_for(database, name, options.release, simulated, selection.chosen)
                writer = import_writer.ImportWriter(appender, early_fold, options.histories)
            if writer is not None:
                writer.write(report, piece)
        options.on_read()
        if writer is None:
            described = any(problem.startswith(REPORT) for report in reports for problem in report.tally.problems)
            raise NoEvidence(_nothing_in(reports, paths), described)
        incident = writer.finish()
        on_failure.pop_all()
    incident.files = reports
    return incident


def _folding(pieces: Pieces, early_fold: EarlyFold, head_start: Sequence[int]) -> Pieces:
    def taken(count: int) -> list[tuple[FileReport, Piece | None]]:
        some = list(islice(pieces, count))
        early_fold.add(piece for _, piece in some if piece)
        return some

    yield from [one for count in head_start for one in taken(count)]
    while some := taken(1):
        yield from some


def _nothing_in(reports: list[FileReport], paths: Sequence[str | Path]) -> str:
    seen = [f"{report.name} is {(report.tally.problems or ['empty'])[0]}" for report in reports[:3]]
    if len(reports) > 3:
        seen.append(f"and {len(reports) - 3} more")
    return f"no YuniKorn evidence: {'; '.join(seen) or f'{paths[0]} holds no files'}"
