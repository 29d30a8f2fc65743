"""Storage for what is worked out from the log: timeline, snapshots, histories, findings. The bytes are opaque here."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Table, bindparam, delete, false, select

from ykreplay.eventstore.errors import StoreError, StoreFull
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.event_log import EventLog, slices
from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.eventstore.store.seals import insert_sealed, is_intact
from ykreplay.eventstore.store.view_rows import ViewRows, replace_rows


class SnapshotInfo(NamedTuple):
    seq: int
    time: int
    key: str  # names the code and the exact events that led to it, so it can never be used for others


class ChunkInfo(NamedTuple):
    """The histories that were handed out after one position, up to that of a snapshot, whose key it shares."""

    seq: int
    after_seq: int
    key: str


class Derived(NamedTuple):
    head: bytes  # of the log that it was made from
    timeline: bytes
    conclusions: bytes


@cache
def _row_query(table: Table, *columns: str) -> Select[Any]:
    """Built once, as building it takes longer than running it."""
    return select(table).filter_by(**{column: bindparam(column) for column in columns})


class DerivedStore:
    """If the database cannot be written, as on a read-only or full disk, what is derived stays in memory."""

    def __init__(self, log: EventLog, version: str, keeps_histories: bool = True) -> None:
        self._log, self._database, self.version = log, log.database, version
        self.keeps_histories = keeps_histories  # if not, its chunks are empty
        self._unsaved: dict[Table, dict[str, dict[str, Any]]] = {schema.snapshots: {}, schema.history_chunks: {}}
        self._must_write = False

    def load(self) -> Derived | None:
        """What this code last made of the log, which may have grown since."""
        row = self._stored_row(schema.timelines, version=self.version)
        return Derived(row["head"], decompress(row["ranges"]), decompress(row["conclusions"])) if row else None

    @property
    def has_views(self) -> bool:
        return self.keeps_histories and not self._database.is_scratch

    def save(self, derived: Derived, keep: Collection[Any]) -> None:
        """Stores it, and drops the snapshots and chunks that are not in `keep`. The views stay as they are."""
        incident = self._log.id
        with self._unless_unwritable(), self._database.writing() as connection:
            kept = self._stored_row(schema.timelines)
            digest = kept["rows_digest"] if kept else replace_rows(connection, incident, {})
            for table, known in ((schema.snapshots, self.snapshots()), (schema.history_chunks, self.chunks())):
                for keys in slices([info.key for info in known if info not in keep]):
                    connection.execute(delete(table).where(table.c.incident_id == incident, table.c.key.in_(keys)))
            self._put(connection, derived, digest)

    def save_views(self, old: Derived, new: Derived, rows: ViewRows) -> None:
        """Stores the rows, and `new` in place of `old`, unless another process has replaced that meanwhile."""
        with self._unless_unwritable(), self._database.writing() as connection:
            if self.load() == old:
                self._put(connection, new, replace_rows(connection, self._log.id, rows))

    def _put(self, connection: Connection, derived: Derived, rows_digest: bytes) -> None:
        connection.execute(delete(schema.timelines).filter_by(incident_id=self._log.id))
        insert_sealed(
            connection,
            schema.timelines,
            incident_id=self._log.id,
            version=self.version,
            head=derived.head,
            ranges=compress(derived.timeline),
            conclusions=compress(derived.conclusions),
            rows_digest=rows_digest,
        )

    def discard(self) -> None:
        with self._database.writing() as connection:
            for table in (schema.timelines, *self._unsaved, *schema.VIEW_TABLES):
                connection.execute(delete(table).filter_by(incident_id=self._log.id))

    def private(self) -> "DerivedStore":
        """A store that starts from what this one has stored, and whose chunks no other process can take away."""
        return _PrivateStore(self._log, self.version)

    def require_writable(self) -> None:
        """From here on, a write that fails is an error."""
        self._must_write = True
        with self._database.writing() as connection:
            connection.execute(delete(schema.timelines).where(false()))

    def snapshots(self) -> list[SnapshotInfo]:
        return [SnapshotInfo(*row) for row in self._listed(schema.snapshots, "seq", "time_ns", "key")]

    def add_snapshot(self, info: SnapshotInfo, state: bytes, checks: bytes, after_seq: int, histories: bytes) -> None:
        """Stores a snapshot with the histories since the one at `after_seq`. All three come compressed."""
        rows = {
            schema.snapshots: {"seq": info.seq, "time_ns": info.time, "state": state, "checks": checks},
            schema.history_chunks: {"seq": info.seq, "after_seq": after_seq, "parts": histories},
        }
        self._add(info.key, rows)

    def add_chunk(self, info: ChunkInfo, histories: bytes) -> None:
        """Stores a chunk that belongs to no snapshot. It lasts until the next `save`."""
        self._add(info.key, {schema.history_chunks: {"seq": info.seq, "after_seq": info.after_seq, "parts": histories}})

    def _add(self, key: str, rows: dict[Table, dict[str, Any]]) -> None:
        if not self._write(key, rows):
            for table, row in rows.items():
                self._unsaved[table][key] = row | {"key": key}

    def read_snapshot(self, info: SnapshotInfo) -> tuple[bytes, bytes] | None:
        """Its state and checks. None if it is damaged, or another process has dropped it since."""
        row = self._unsaved[schema.snapshots].get(info.key) or self._stored_row(schema.snapshots, key=info.key)
        return (decompress(row["state"]), decompress(row["checks"])) if row else None

    def chunks(self) -> list[ChunkInfo]:
        return [ChunkInfo(*row) for row in self._listed(schema.history_chunks, "seq", "after_seq", "key")]

    def read_chunk(self, info: ChunkInfo) -> bytes | None:
        """Its bytes. None if it is damaged, or another process has dropped it or begun it elsewhere."""
        table = schema.history_chunks
        row = self._unsaved[table].get(info.key) or self._stored_row(table, key=info.key)
        return row["parts"] if row and row["after_seq"] == info.after_seq else None

    def _listed(self, table: Table, *columns: str) -> list[tuple[Any, ...]]:
        """Those columns of every row, stored or not, in order. The last column must be the key."""
        unsaved = [tuple(map(row.__getitem__, columns)) for row in self._unsaved[table].values()]
        return sorted({row[-1]: row for row in (*self._stored_rows(table, columns), *unsaved)}.values())

    def _stored_rows(self, table: Table, columns: tuple[str, ...]) -> list[tuple[Any, ...]]:
        with self._database.reading() as connection:
            return list(map(tuple, connection.execute(select(*table.c[columns]).filter_by(incident_id=self._log.id))))

    def _stored_row(self, table: Table, **wanted: Any) -> Any:
        with self._database.reading() as connection:
            wanted["incident_id"] = self._log.id
            row = connection.execute(_row_query(table, *wanted), wanted).mappings().first()
        return row if row and is_intact(row) else None

    def _write(self, key: str, rows: dict[Table, dict[str, Any]]) -> bool:
        identity = {"incident_id": self._log.id, "key": key}
        with self._unless_unwritable():
            with self._database.writing() as connection:
                for table, row in rows.items():
                    connection.execute(delete(table).filter_by(**identity))
                    insert_sealed(connection, table, **identity, **row)
            return True
        return False

    @contextmanager
    def _unless_unwritable(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            is_read_only = any(sign in str(error) for sign in ("readonly", "read-only", "permission denied"))
            if self._must_write or not (is_read_only or isinstance(error, StoreFull)):
                raise


class _PrivateStore(DerivedStore):
    @property
    def has_views(self) -> bool:
        return False

    def save(self, *_: Any, **__: Any) -> None:
        pass

    def _stored_row(self, table: Table, **wanted: Any) -> Any:
        row = super()._stored_row(table, **wanted)
        if row and table is schema.history_chunks:
            self._unsaved[table][row["key"]] = dict(row)
        return row

    def _write(self, key: str, rows: dict[Table, dict[str, Any]]) -> bool:
        return False


class TransientStore(_PrivateStore):
    """Leaves the database alone, for a view of the log that is not the log itself."""

    def private(self) -> DerivedStore:
        return TransientStore(self._log, self.version)

    def _stored_rows(self, table: Table, columns: tuple[str, ...]) -> list[tuple[Any, ...]]:
        return []

    def _stored_row(self, table: Table, **wanted: Any) -> Any:
        return None
