"""The pieces of an import, on their way into the database."""

from collections.abc import Callable
from pathlib import Path

from ykreplay.eventstore.ingest.importer import FileReport
from ykreplay.eventstore.ingest.selection import OwnFile
from ykreplay.eventstore.store import upkeep
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.derived import DerivedStore
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import Piece
from ykreplay.eventstore.store.versions import code_version
from ykreplay.replay.history.derived.derive import keep_snapshot
from ykreplay.replay.incident import Incident
from ykreplay.replay.loading.early_fold import EarlyFold
from ykreplay.replay.loading.joining import check_joining
from ykreplay.replay.loading.widening import replace_windows

# Each commit rewrites much of the index of names, so transactions grow with it.
_FEWEST_PIECES, _MOST_PIECES = 4, 24


def open_target(target: str | Path | None, notify: Callable[[str], None]) -> Database:
    return Database.scratch() if target is None else Database.open(target, True, notify)


def appender_for(database: Database, name: str, release: str | None, simulated: bool, own: list[OwnFile]) -> Appender:
    """Refuses, before anything is written, what must not join the incident of that name."""
    if name in upkeep.incident_ages(database):
        check_joining(EventLog(database, name), own)
    return Appender(database, name, release, simulated=simulated)


class ImportWriter:
    def __init__(self, appender: Appender, early_fold: EarlyFold, histories: bool) -> None:
        self._appender = appender
        self._log = EventLog(appender.database, appender.incident)
        self._store = DerivedStore(self._log, code_version(), histories)
        self._early_fold = early_fold
        if not self._appender.is_new:
            early_fold.give_up()
        self._source: int | None = None
        self._pieces: list[Piece] = []
        self._stored = 0

    def write(self, report: FileReport, piece: Piece | None) -> None:
        """Takes the file's next piece, or None at its end."""
        if piece:
            self._pieces.append(piece)
        enough = min(_FEWEST_PIECES + self._stored // 16, _MOST_PIECES)
        if self._pieces and (piece is None or len(self._pieces) >= enough):
            self._flush(report)
        if piece is None and self._source is not None:
            self._appender.finish(self._source, report.checksum)
            self._source = None

    def _flush(self, report: FileReport) -> None:
        pieces, self._pieces = self._pieces, []
        appended = self._appender.append_all(report.name, pieces, self._source)
        for piece, (self._source, first_ids) in zip(pieces, appended, strict=True):
            if first_ids is not None:
                report.new_events += piece.tally.events
            for index, batch in enumerate(piece.batches):
                self._early_fold.place(batch, first_ids[index] if first_ids else None)
        self._stored += len(pieces)
        self._keep_snapshots()

    def _keep_snapshots(self) -> None:
        for snapshot in self._early_fold.take_snapshots():
            keep_snapshot(self._store, self._early_fold.timeline, snapshot)

    def finish(self) -> Incident:
        self._log.database.settle()  # while the fold catches up
        self._early_fold.finish()
        self._keep_snapshots()
        self._early_fold.close()
        replace_windows(self._log)
        return Incident(self._log, self._store)
