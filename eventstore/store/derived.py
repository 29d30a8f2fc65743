"""Storage for what is worked out from the log: its timeline, snapshots and findings. The bytes are opaque here."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import compress, decompress


class SnapshotInfo(NamedTuple):
    seq: int
    time: int
    key: str  # names the code and the exact events that led to it, so it can never be used for others


class DerivedStore:
    """If the database cannot be written, as on a read-only disk, what is derived stays in memory."""

    def __init__(self, log: EventLog, version: str) -> None:
        self._log, self._database, self.version = log, log.database, version
        self._unsaved: dict[str, tuple[SnapshotInfo, bytes, bytes]] = {}

    def load(self) -> tuple[bytes, bytes] | None:
        """The timeline and conclusions, if this code made them from the log as it is now."""
        table = schema.timelines
        current = (
            table.c.incident_id == self._log.id,
            table.c.version == self.version,
            table.c.head == self._log.head(),
        )
        with self._database.reading() as connection:
            row = connection.execute(select(table).where(*current)).first()
        try:
            return (decompress(row.ranges), decompress(row.conclusions)) if row else None
        except ValueError:
            return None

    def save(
        self, head: bytes, timeline: bytes, conclusions: bytes, findings: list[dict[str, Any]], keep: Collection[str]
    ) -> None:
        incident, snapshots = self._log.id, schema.snapshots
        stale = [snapshot.key for snapshot in self.snapshots() if snapshot.key not in keep]
        try:
            with self._database.writing() as connection:
                for table in (schema.timelines, schema.finding_rows):
                    connection.execute(delete(table).where(table.c.incident_id == incident))
                for key in stale:
                    connection.execute(delete(snapshots).filter_by(incident_id=incident, key=key))
                values = {"head": head, "ranges": compress(timeline), "conclusions": compress(conclusions)}
                connection.execute(
                    insert(schema.timelines).values(incident_id=incident, version=self.version, **values)
                )
                if findings:
                    connection.execute(insert(schema.finding_rows).values(incident_id=incident), findings)
        except StoreError as error:
            _ignore_read_only(error)

    def snapshots(self) -> list[SnapshotInfo]:
        s = schema.snapshots.c
        with self._database.reading() as connection:
            rows = connection.execute(select(s.seq, s.time_ns, s.key).where(s.incident_id == self._log.id))
            return sorted([*(SnapshotInfo(*row) for row in rows), *(held[0] for held in self._unsaved.values())])

    def add_snapshot(self, info: SnapshotInfo, state: bytes, checks: bytes) -> None:
        """Both parts come compressed."""
        identity = {"incident_id": self._log.id, "key": info.key}
        try:
            with self._database.writing() as connection:
                connection.execute(delete(schema.snapshots).filter_by(**identity))
                values = {"seq": info.seq, "time_ns": info.time, "state": state, "checks": checks}
                connection.execute(insert(schema.snapshots), identity | values)
        except StoreError as error:
            _ignore_read_only(error)
            self._unsaved[info.key] = (info, state, checks)

    def read_snapshot(self, info: SnapshotInfo) -> tuple[bytes, bytes] | None:
        """None if it is damaged, or another process has dropped it since."""
        s = schema.snapshots.c
        with self._database.reading() as connection:
            row = connection.execute(
                select(s.state, s.checks).filter_by(incident_id=self._log.id, key=info.key)
            ).first()
        found: Any = row or self._unsaved.get(info.key)
        try:
            return (decompress(found[-2]), decompress(found[-1])) if found else None
        except ValueError:
            return None


class TransientStore(DerivedStore):
    """Leaves the database alone, for a view of the log that is not the log itself."""

    def load(self) -> tuple[bytes, bytes] | None:
        return None

    def save(self, *_: Any, **__: Any) -> None:
        pass

    def snapshots(self) -> list[SnapshotInfo]:
        return sorted(held[0] for held in self._unsaved.values())

    def add_snapshot(self, info: SnapshotInfo, state: bytes, checks: bytes) -> None:
        self._unsaved[info.key] = (info, state, checks)

    def read_snapshot(self, info: SnapshotInfo) -> tuple[bytes, bytes] | None:
        _, state, checks = self._unsaved[info.key]
        return decompress(state), decompress(checks)


def _ignore_read_only(error: StoreError) -> None:
    if not any(sign in str(error) for sign in ("readonly", "read-only", "permission denied")):
        raise error
