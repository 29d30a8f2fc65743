"""A recorder's side of the log: growing sources, each with the cursor from which it goes on."""

from typing import Any, NamedTuple

import msgspec

from ykreplay.eventstore.ingest.logs import Place
from ykreplay.eventstore.ingest.reading import read_document, read_log_chunk, read_stream_chunk
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import Piece
from ykreplay.eventstore.store.rows import unpack

RECORDS = "records.ndjson"


class Stored(NamedTuple):
    source: str
    events: list[Event]


class Journal:
    def __init__(self, database: Database, name: str) -> None:
        self._appender = Appender(database, name)
        self.log = EventLog(database, name)
        self._growing = {source.name: source for source in self.log.sources().values() if source.cursor}
        self._ends = {name: (source.id, source.tally.lines) for name, source in self._growing.items()}
        self._log_name = next(
            (name for name, source in reversed(self._growing.items()) if source.kind != "records"), None
        )

    @property
    def can_resume(self) -> bool:
        return bool(self._growing)

    def saved(self, what: str, kind: Any) -> Any:
        """The cursor of `RECORDS` or of the followed log, as this journal found it."""
        source = self._growing.get(RECORDS if what == RECORDS else self._log_name or "")
        return msgspec.json.decode(source.cursor, type=kind) if source and source.cursor else kind()

    def add_records(self, lines: list[bytes], cursor: Any) -> Stored:
        return self._grow(RECORDS, "records", b"\n".join(lines) + b"\n", cursor)

    def add_log(self, name: str, text: bytes, fresh: bool, cursor: Any) -> Stored:
        """Each file of a rotation is a source of its own, so that line numbers are the file's."""
        if fresh or self._log_name is None:
            numbered = (name if not number else f"{name}~{number + 1}" for number in range(len(self._ends) + 1))
            self._log_name = next(candidate for candidate in numbered if candidate not in self._ends)
        return self._grow(self._log_name, "log", text, cursor)

    def add_document(self, name: str, data: bytes) -> Stored | None:
        """None if it is no evidence."""
        piece = read_document(name, data, None)
        if not piece.batches:
            return None
        source, _ = self._appender.append(name, piece, None)
        self._appender.finish(source, piece.digest.hex())
        return _stored(name, piece)

    def _grow(self, name: str, kind: str, text: bytes, cursor: Any) -> Stored:
        source, lines = self._ends.get(name, (None, 0))
        piece = read_recorded(kind, text, lines + 1)
        source, _ = self._appender.append(name, piece, source, msgspec.json.encode(cursor).decode())
        self._ends[name] = (source, lines + piece.tally.lines)
        return _stored(name, piece)


def read_recorded(kind: str, text: bytes, first_line: int, release: str | None = None) -> Piece:
    """What one round brought of the event records, or of the log."""
    place = Place(first_line, opens=first_line == 1, release=release)
    if kind == "records":
        return read_stream_chunk(text, place)
    piece = read_log_chunk(text, place)
    piece.kind = "log"
    return piece


def _stored(name: str, piece: Piece) -> Stored:
    return Stored(name, [event for batch in piece.batches for event in unpack(batch.rows)])
