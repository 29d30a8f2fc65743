"""A recorder's side of the log: growing sources, each with the cursor from which it goes on."""

from collections.abc import Callable, Iterable
from itertools import count
from operator import call
from typing import Any, NamedTuple

import msgspec

from ykreplay.eventstore.ingest.logs import ChunkPlace
from ykreplay.eventstore.ingest.reading import read_document, read_log_chunk, read_stream_chunk
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.pieces import Piece
from ykreplay.eventstore.store.provenance import WHOLE_DOCUMENT
from ykreplay.eventstore.store.rows import unpack

RECORDS = "records.ndjson"

KeepTrying = Callable[[Callable[[], Any]], Any]  # calls it until the database is there


class Stored(NamedTuple):
    incident: str
    source: str
    events: list[Event]


def _growing(log: EventLog, records: bool) -> list[Source]:
    return [source for source in log.sources().values() if source.cursor and (source.kind == "records") == records]


def saved_cursor(logs: Iterable[EventLog], kind: Any, records: bool) -> Any:
    """Where to resume the event records or the log, from the first of the incidents that says."""
    cursors = (source.cursor for log in logs for source in reversed(_growing(log, records)))
    return msgspec.json.decode(next(cursors, None) or "{}", type=kind)


class Journal:
    def __init__(self, database: Database, name: str, keep_trying: KeepTrying = call) -> None:
        self._appender, self._keep_trying = Appender(database, name), keep_trying
        self.log = EventLog(database, name)
        self._ends = self._stored_ends()
        self._log_name = next((source.name for source in reversed(_growing(self.log, records=False))), None)

    def _stored_ends(self) -> dict[str, tuple[int, int]]:
        return {source.name: (source.id, source.tally.lines) for source in self.log.sources().values() if source.cursor}

    def add_records(self, lines: list[bytes], cursor: Any) -> Stored:
        return self._grow(RECORDS, "records", b"\n".join(lines) + b"\n", cursor)

    def add_log(self, name: str, text: bytes, fresh: bool, cursor: Any) -> Stored:
        """Stores log lines. Each file of a rotation is a source of its own, so that line numbers are the file's."""
        if fresh or self._log_name is None:
            numbered = (name if number == 1 else f"{name}~{number}" for number in count(1))
            self._log_name = next(candidate for candidate in numbered if candidate not in self._ends)
        return self._grow(self._log_name, "log", text, cursor)

    def add_document(self, name: str, data: bytes) -> Stored | None:
        """Stores a document, unless it is stored already. None if it is no evidence."""
        piece = read_document(name, data, None)
        if not piece.batches:
            return None
        source, _ = self._keep_trying(lambda: self._appender.append(name, piece, None, WHOLE_DOCUMENT))
        self._keep_trying(lambda: self._appender.finish(source, piece.digest.hex()))
        return self._stored(name, piece)

    def _grow(self, name: str, kind: str, text: bytes, cursor: Any) -> Stored:
        source, lines = self._ends.get(name, (None, 0))
        piece, tries = read_recorded(kind, text, lines + 1), count()

        def append() -> int:
            # A commit may have gone through, although its answer was lost.
            if next(tries) and (stored := self._stored_ends().get(name)) and stored[1] > lines:
                return stored[0]
            return self._appender.append(name, piece, source, msgspec.json.encode(cursor).decode()).source_id

        self._ends[name] = (self._keep_trying(append), lines + piece.tally.lines)
        return self._stored(name, piece)

    def _stored(self, name: str, piece: Piece) -> Stored:
        return Stored(self.log.name, name, [event for batch in piece.batches for event in unpack(batch.rows)])


def read_recorded(kind: str, text: bytes, first_line: int, release: str | None = None) -> Piece:
    """What one round brought of the event records, or of the log."""
    place = ChunkPlace(first_line, opens=first_line == 1, release=release)
    if kind == "records":
        return read_stream_chunk(text, place)
    piece = read_log_chunk(text, place)
    piece.kind = "log"
    return piece
