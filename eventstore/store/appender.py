"""Appending to the log. A transaction holds whole pieces, so a killed writer leaves whole pieces only."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from blake3 import blake3
from sqlalchemy import Connection, Table, func, insert, select, update

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.pieces import UNDATED, Batch, Piece, Tally, snapshot_suffix
from ykreplay.eventstore.store.rows import Rows

_ROWS_PER_STATEMENT = 250
# Texts are stored again once they drop out of memory, so a name may have several ids.
_REMEMBERED_TEXTS = 100_000
_EVENT_COLUMNS = [column.name for column in schema.event_rows.columns if column.name != "batch_id"]


def link(previous: bytes, rows_digest: bytes, block_digest: bytes, source: str, opens_track: bool) -> bytes:
    return blake3(previous + rows_digest + block_digest + bytes([opens_track]) + source.encode()).digest()


class Appended(NamedTuple):
    source_id: int
    first_ids: list[int] | None  # of each batch's events; None if the piece was there already


class Appender:
    def __init__(self, database: Database, incident: str) -> None:
        if not incident.strip() or not incident.isprintable() or len(incident) > 200:
            raise UsageError("an incident's name must be printable text of up to 200 characters")
        self.database = database
        self._names: dict[str | None, int] = {None: 0}
        self._details: dict[str, int] = {}
        database.share_with_readers()
        with database.writing() as connection:
            table, now = schema.incidents, time.time_ns()
            found = connection.scalar(select(table.c.id).where(table.c.name == incident))
            self.is_new = found is None
            self.incident_id: int = found or _next_id(connection, table)
            if found:
                connection.execute(update(table).where(table.c.id == found).values(updated_ns=now))
            else:
                values = {"name": incident, "created_ns": now, "updated_ns": now, "head": b"", "removing": False}
                connection.execute(insert(table).values(id=self.incident_id, **values))
            self._created = connection.scalar(select(table.c.created_ns).where(table.c.id == self.incident_id))

    def append(self, name: str, piece: Piece, source_id: int | None, cursor: str | None = None) -> Appended:
        """`source_id` is where the file's previous piece went. `cursor` is saved with the piece."""
        return self.append_all(name, [piece], source_id, cursor)[0]

    def append_all(
        self, name: str, pieces: list[Piece], source_id: int | None, cursor: str | None = None
    ) -> list[Appended]:
        appended = []
        try:
            with self.database.writing() as connection:
                for piece in pieces:
                    appended.append(Appended(*self._append(connection, name, piece, source_id, cursor)))
                    source_id = appended[-1].source_id
        except BaseException:
            self._forget()
            raise
        return appended

    def _forget(self) -> None:
        self._names, self._details = {None: 0}, {}

    def _append(
        self, connection: Connection, name: str, piece: Piece, source_id: int | None, cursor: str | None
    ) -> tuple[int, list[int] | None]:
        incident = schema.incidents.c.id == self.incident_id
        head = connection.scalar(
            select(schema.incidents.c.head).where(incident, schema.incidents.c.created_ns == self._created)
        )
        if head is None:
            raise StoreError(f"{self.database.label}: the incident was removed while it was being written")
        if cursor is None and (holder := self._holder(connection, name, piece)):
            return holder, None
        source_id, name = self._source(connection, name, piece, source_id, cursor)
        block_id = _next_id(connection, schema.blocks)
        connection.execute(
            insert(schema.blocks),
            {
                "id": block_id,
                "incident_id": self.incident_id,
                "source_id": source_id,
                "first_line": piece.first_line,
                "lines": piece.tally.lines,
                "digest": piece.digest,
                "text": piece.text,
            },
        )
        first_ids = []
        for batch in piece.batches:
            head = link(head, batch.digest, piece.digest, name, batch.opens_track)
            first_ids.append(self._insert_batch(connection, batch, source_id, block_id, head))
        connection.execute(update(schema.incidents).where(incident).values(head=head, updated_ns=time.time_ns()))
        return source_id, first_ids

    def _holder(self, connection: Connection, name: str, piece: Piece) -> int | None:
        blocks, sources = schema.blocks.c, schema.sources.c
        same = select(sources.id, sources.name).join(schema.blocks, blocks.source_id == sources.id)
        same = same.where(
            blocks.incident_id == self.incident_id, blocks.digest == piece.digest, blocks.first_line == piece.first_line
        )
        for source_id, known_as in connection.execute(same.order_by(sources.id.desc())):
            # Equal health results beside different dumps are different observations.
            if piece.kind not in UNDATED or snapshot_suffix(known_as) == snapshot_suffix(name):
                return int(source_id)
        return None

    def _source(
        self, connection: Connection, name: str, piece: Piece, source_id: int | None, cursor: str | None
    ) -> tuple[int, str]:
        """Goes on with the source if the piece is its next. A file that has grown or changed becomes a new one."""
        table, blocks = schema.sources, schema.blocks.c
        if source_id is not None:
            stored = connection.execute(select(table).where(table.c.id == source_id)).one()
            last = connection.scalar(select(func.max(blocks.first_line)).where(blocks.source_id == source_id))
            if stored.checksum is None and last < piece.first_line:
                tally = msgspec.json.decode(stored.tally, type=Tally)
                tally.add(piece.tally)
                values = {"tally": msgspec.json.encode(tally).decode(), "cursor": cursor}
                connection.execute(update(table).where(table.c.id == source_id).values(values))
                return source_id, stored.name
        source_id = _next_id(connection, table)
        values = {
            "name": name,
            "kind": piece.kind,
            "tally": msgspec.json.encode(piece.tally).decode(),
            "cursor": cursor,
        }
        connection.execute(insert(table).values(id=source_id, incident_id=self.incident_id, **values))
        return source_id, name

    def finish(self, source_id: int, checksum: str) -> None:
        table = schema.sources
        with self.database.writing() as connection:
            unfinished = update(table).where(table.c.id == source_id, table.c.checksum.is_(None))
            connection.execute(unfinished.values(checksum=checksum))

    def _insert_batch(self, connection: Connection, batch: Batch, source_id: int, block_id: int, chain: bytes) -> int:
        rows, count = batch.rows, len(batch.rows.times)
        if len(self._names) + len(self._details) > _REMEMBERED_TEXTS:
            self._forget()
        batch_id, first_id = _next_id(connection, schema.batches), _next_id(connection, schema.event_rows)
        name_ids, detail_ids = self._intern_names(connection, rows), self._intern_details(connection, rows)
        columns: list[Sequence[Any]] = [
            range(first_id, first_id + count),
            rows.times,
            rows.lines,
            list(map(detail_ids.__getitem__, rows.detail_column)),
            *(list(map(name_ids.__getitem__, column)) for column in rows.name_columns),
        ]
        self._insert_columns(connection, "event_rows", _EVENT_COLUMNS, columns, batch_id=batch_id)
        mentioned = sorted(filter(None, name_ids))
        self._insert_columns(connection, "mentions", ["name_id"], [mentioned], batch_id=batch_id)
        connection.execute(
            insert(schema.batches),
            {
                "id": batch_id,
                "incident_id": self.incident_id,
                "source_id": source_id,
                "block_id": block_id,
                "first_event_id": first_id,
                "events": count,
                "earliest_ns": min(filter(None, rows.times), default=0),
                "latest_ns": max(rows.times),
                "opens_track": batch.opens_track,
                "kinds": " ".join(sorted(set(map(_kind, rows.details)))),
                "chain": chain,
            },
        )
        return first_id

    def _intern_names(self, connection: Connection, rows: Rows) -> list[int]:
        known = self._names
        if new := [name for name in rows.names if name not in known and name is not None]:
            first = _next_id(connection, schema.names)
            ids = range(first, first + len(new))
            cuts = [name.rfind("/") + 1 for name in new]
            prefixes = [name[:cut] for name, cut in zip(new, cuts, strict=True)]
            bare = [name[cut:] for name, cut in zip(new, cuts, strict=True)]
            columns: list[Sequence[Any]] = [ids, prefixes, bare]
            self._insert_columns(connection, "names", ["id", "prefix", "name"], columns, incident_id=self.incident_id)
            known.update(zip(new, ids, strict=True))
        return list(map(known.__getitem__, rows.names))

    def _intern_details(self, connection: Connection, rows: Rows) -> list[int]:
        ids = {detail: self._details[detail] for detail in rows.details if detail in self._details}
        if new := [detail for detail in rows.details if detail not in ids]:
            first = _next_id(connection, schema.details)
            new_ids = range(first, first + len(new))
            columns: list[Sequence[Any]] = [new_ids, list(map(_kind, new)), new]
            self._insert_columns(connection, "details", ["id", "kind", "json"], columns, incident_id=self.incident_id)
            ids.update(zip(new, new_ids, strict=True))
            self._details.update((detail, ids[detail]) for detail in new if len(detail) < 500)
        return list(map(ids.__getitem__, rows.details))

    def _insert_columns(
        self, connection: Connection, table: str, names: list[str], columns: list[Sequence[Any]], **same: int
    ) -> None:
        """Each database's fastest way in: many rows to a statement, or COPY. Every row has the `same` values."""
        cursor: Any = connection.connection.cursor()
        target, shared = f"{table} ({', '.join([*same, *names])})", list(same.values())
        if not self.database.is_sqlite:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in zip(*columns, strict=True):
                    copy.write_row((*shared, *row))
            return
        width = len(columns)
        flat: list[Any] = [None] * (width * len(columns[0]))
        for index, column in enumerate(columns):
            flat[index::width] = column
        marks = f"({','.join([*(f'?{index + 1}' for index in range(len(shared))), *'?' * width])})"
        done = 0
        for rows in (_ROWS_PER_STATEMENT, 1):
            step = rows * width
            starts = range(done, len(flat) - step + 1, step)
            statement = f"INSERT INTO {target} VALUES {','.join([marks] * rows)}"
            cursor.executemany(statement, [shared + flat[start : start + step] for start in starts])
            done += len(starts) * step


def _kind(detail: str) -> str:
    return detail[len('{"kind":"') : detail.index('"', len('{"kind":"'))]


def _next_id(connection: Connection, table: Table) -> int:
    return int(connection.exec_driver_sql(f"SELECT max(id) FROM {table.name}").scalar() or 0) + 1
