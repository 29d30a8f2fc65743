"""Appending to the log. A transaction holds whole pieces, so a killed writer leaves whole pieces only."""

import time
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, func, insert, select

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.batch_writer import BatchWriter
from ykreplay.eventstore.store.bulk import next_id
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.pieces import STREAMS, UNDATED, Piece, Tally, snapshot_suffix
from ykreplay.eventstore.store.scratch import WholeBatchWriter
from ykreplay.eventstore.store.seals import FIRST_READING, insert_sealed, intact_row, link, outlined, update_sealed
from ykreplay.eventstore.store.simulated import holds_simulated, is_simulated
from ykreplay.eventstore.store.versions import reader_version

_blocks, _sources = schema.blocks.c, schema.sources.c
_START_OF_LAST_BLOCK = select(func.max(_blocks.first_line)).where(_blocks.source_id == bindparam("source"))
_SOURCES_WITH_BLOCK = (
    select(_sources.id, _sources.name, _sources.tally)
    .join(schema.blocks, _blocks.source_id == _sources.id)
    .where(*(_blocks[column] == bindparam(column) for column in ("incident_id", "digest", "first_line")))
    .order_by(_sources.id.desc())
)


class Appended(NamedTuple):
    source_id: int
    first_ids: list[int] | None  # of each batch's events; None if the piece was there already


class Appender:
    def __init__(self, database: Database, incident: str, release: str | None = None, simulated: bool = False) -> None:
        """Opens the incident, or creates it.

        `release` is the one that the user gave the readers, which a later reading needs too.
        `simulated` says what the events to come are. An incident that holds the other kind is refused.
        """
        if not incident.strip() or not incident.isprintable() or len(incident) > 200:
            raise UsageError("an incident's name must be printable text of up to 200 characters")
        self.database, self._release = database, release or ""
        self.incident, self._simulated, self._kind_agrees = incident, simulated, False
        database.share_with_readers()
        with database.writing() as connection:
            table, now = schema.incidents, time.time_ns()
            found = connection.scalar(select(table.c.id).where(table.c.name == incident))
            self.is_new = found is None
            self.incident_id: int = found or next_id(connection, table)
            if found:
                self._check_kind_of_incident(connection, intact_row(connection, table, found)["head"])
                update_sealed(connection, table, intact_row(connection, table, found), updated_ns=now)
            else:
                values = {"name": incident, "created_ns": now, "updated_ns": now, "head": b"", "removing": False}
                insert_sealed(connection, table, id=self.incident_id, **values)
            self._created = connection.scalar(select(table.c.created_ns).where(table.c.id == self.incident_id))
        self._batches = (WholeBatchWriter if database.is_scratch else BatchWriter)(self.incident_id)

    def append(self, name: str, piece: Piece, source_id: int | None, cursor: str | None = None) -> Appended:
        """Appends one piece. `source_id` is where the file's previous piece went. `cursor` is saved with the piece."""
        return self.append_all(name, [piece], source_id, cursor)[0]

    def append_all(
        self, name: str, pieces: list[Piece], source_id: int | None, cursor: str | None = None
    ) -> list[Appended]:
        try:
            with self.database.writing() as connection:
                appended = self._append(connection, name, pieces, source_id, cursor)
        except BaseException:
            self._batches.forget()
            raise
        self._kind_agrees |= any(one.first_ids for one in appended)
        return appended

    def _append(
        self, connection: Connection, name: str, pieces: list[Piece], source_id: int | None, cursor: str | None
    ) -> list[Appended]:
        incident = intact_row(connection, schema.incidents, self.incident_id)
        if incident["created_ns"] != self._created:
            raise StoreError("the incident was removed while it was being written")
        appended, head = list[Appended](), incident["head"]
        self._check_kind_of_incident(connection, head)
        for piece in pieces:
            if is_simulated(name, piece, self._simulated and source_id is not None) != self._simulated:
                raise UsageError(f"with {name}, simulated and real events would be one incident; give them apart")
            if not cursor and (holder := self._holder(connection, name, piece)):
                appended.append(Appended(source_id := holder, None))
                continue
            source = self._continued(connection, piece, source_id) or self._new_source(connection, name, piece)
            block_id, source_id, first_ids = self._add_block(connection, source, piece, cursor), source["id"], []
            place = {"source_id": source_id, "block_id": block_id, "reading": FIRST_READING}
            for batch in piece.batches:
                head = link(head, batch.digest, piece.digest, source["name"], batch.opens_track, FIRST_READING)
                first_ids.append(self._batches.write(connection, batch, chain=head, **place))
            appended.append(Appended(source["id"], first_ids))
        if any(one.first_ids is not None for one in appended):
            update_sealed(connection, schema.incidents, incident, head=head, updated_ns=time.time_ns())
        return appended

    def _check_kind_of_incident(self, connection: Connection, head: bytes) -> None:
        """Refuses to mix simulated and real events. An incident without events may yet become either."""
        if self._kind_agrees or not head:
            return
        if holds_simulated(connection, self.incident_id) != self._simulated:
            held, given = ("real", "simulated") if self._simulated else ("simulated", "real")
            raise UsageError(f"{self.incident} holds {held} events, and {given} ones cannot join it; use another name")
        self._kind_agrees = True

    def _holder(self, connection: Connection, name: str, piece: Piece) -> int | None:
        block = {"incident_id": self.incident_id, "digest": piece.digest, "first_line": piece.first_line}
        for source_id, known_as, tally in connection.execute(_SOURCES_WITH_BLOCK, block):
            # The same text gives other events in another window.
            if piece.kind in STREAMS and msgspec.json.decode(tally, type=Tally).window != piece.tally.window:
                continue
            # Equal health results beside different dumps are different observations.
            if piece.kind not in UNDATED or snapshot_suffix(known_as) == snapshot_suffix(name):
                return int(source_id)
        return None

    def _continued(self, connection: Connection, piece: Piece, source_id: int | None) -> dict[str, Any] | None:
        """The source, if the piece is its next. A file that has grown or changed becomes a new one."""
        if source_id is None:
            return None
        source = intact_row(connection, schema.sources, source_id)
        last = connection.scalar(_START_OF_LAST_BLOCK, {"source": source_id})
        return source if source["checksum"] is None and last < piece.first_line else None

    def _new_source(self, connection: Connection, name: str, piece: Piece) -> dict[str, Any]:
        source = {"id": next_id(connection, schema.sources), "incident_id": self.incident_id, "name": name}
        source |= {"kind": piece.kind, "checksum": None, "tally": "{}", "cursor": None, "outline": b""}
        source |= {"reader": reader_version(), "release": self._release}
        insert_sealed(connection, schema.sources, **source)
        return source

    def _add_block(self, connection: Connection, source: dict[str, Any], piece: Piece, cursor: str | None) -> int:
        block_id, lines = next_id(connection, schema.blocks), piece.tally.lines
        identity = {"id": block_id, "incident_id": self.incident_id, "source_id": source["id"]}
        content = {"first_line": piece.first_line, "lines": lines, "digest": piece.digest, "text": piece.text}
        connection.execute(insert(schema.blocks), identity | content)
        tally = msgspec.json.decode(source["tally"], type=Tally)
        tally.add(piece.tally)
        update_sealed(
            connection,
            schema.sources,
            source,
            tally=msgspec.json.encode(tally).decode(),
            cursor=cursor,
            outline=outlined(source["outline"], block_id, piece.first_line, lines, piece.digest),
            reader=source["reader"] if source["reader"] == reader_version() else "",  # two readers are no one version
        )
        return block_id

    def finish(self, source_id: int, checksum: str) -> None:
        with self.database.writing() as connection:
            source = intact_row(connection, schema.sources, source_id)
            if source["checksum"] is None:
                update_sealed(connection, schema.sources, source, checksum=checksum)
