"""One batch of events into its tables: the rows, their names and details, and the index of mentions."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, insert

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.bulk import insert_columns, next_id
from ykreplay.eventstore.store.pieces import Batch
from ykreplay.eventstore.store.rows import Rows, kind_of, picked

# Texts are stored again once they drop out of memory, so a name may have several ids.
_REMEMBERED_TEXTS = 100_000
_EVENT_COLUMNS = [column.name for column in schema.event_rows.columns if column.name not in ("id", "batch_id")]


class BatchWriter:
    def __init__(self, incident_id: int) -> None:
        self._incident_id = incident_id
        self.forget()

    def forget(self) -> None:
        """Drops the remembered ids. It must follow a failed transaction, whose ids are void."""
        self._names: dict[str | None, int] = {None: 0}
        self._details: dict[str, int] = {}

    def write(self, connection: Connection, batch: Batch, **place: Any) -> int:
        """Stores a batch, and gives its first event's id. `place` is its source, block, reading and chain link."""
        batch_id, count = next_id(connection, schema.batches), batch.events
        first_id = self._write_events(connection, batch_id, batch)
        # An empty batch takes no id, and those after the last event may go to another incident.
        extent = {"first_event_id": first_id if count else 0, "events": count, "opens_track": batch.opens_track}
        identity = {"id": batch_id, "incident_id": self._incident_id}
        connection.execute(insert(schema.batches), identity | extent | batch.summary | place)
        return first_id

    def _write_events(self, connection: Connection, batch_id: int, batch: Batch) -> int:
        rows, first_id = batch.rows, next_id(connection, schema.event_rows)
        name_ids, detail_ids = self.index(connection, batch_id, rows), self._intern_details(connection, rows)
        columns: list[Sequence[Any]] = [
            rows.times,
            rows.lines,
            picked(detail_ids, rows.detail_column),
            *(picked(name_ids, column) for column in rows.name_columns),
        ]
        names = _EVENT_COLUMNS
        if connection.dialect.name != "sqlite":  # which gives the same ids by itself, and is quicker so
            names, columns = ["id", *names], [range(first_id, first_id + len(rows.times)), *columns]
        insert_columns(connection, "event_rows", names, columns, batch_id=batch_id)
        return first_id

    def index(self, connection: Connection, batch_id: int, rows: Rows) -> list[int]:
        """Notes which names the batch mentions, and gives their ids."""
        if len(self._names) + len(self._details) > _REMEMBERED_TEXTS:
            self.forget()
        name_ids = self._intern_names(connection, rows)
        insert_columns(connection, "mentions", ["name_id"], [sorted(filter(None, name_ids))], batch_id=batch_id)
        return name_ids

    def _intern_names(self, connection: Connection, rows: Rows) -> list[int]:
        known = self._names
        if new := [name for name in rows.names if name not in known and name is not None]:
            first = next_id(connection, schema.names)
            ids = range(first, first + len(new))
            cuts = [name.rfind("/") + 1 for name in new]
            prefixes = [name[:cut] for name, cut in zip(new, cuts, strict=True)]
            bare = [name[cut:] for name, cut in zip(new, cuts, strict=True)]
            columns: list[Sequence[Any]] = [ids, prefixes, bare]
            insert_columns(connection, "names", ["id", "prefix", "name"], columns, incident_id=self._incident_id)
            known.update(zip(new, ids, strict=True))
        return list(map(known.__getitem__, rows.names))

    def _intern_details(self, connection: Connection, rows: Rows) -> list[int]:
        ids = {detail: self._details[detail] for detail in rows.details if detail in self._details}
        if new := [detail for detail in rows.details if detail not in ids]:
            first = next_id(connection, schema.details)
            new_ids = range(first, first + len(new))
            columns: list[Sequence[Any]] = [new_ids, list(map(kind_of, new)), new]
            insert_columns(connection, "details", ["id", "kind", "json"], columns, incident_id=self._incident_id)
            ids.update(zip(new, new_ids, strict=True))
            self._details.update((detail, ids[detail]) for detail in new if len(detail) < 500)
        return list(map(ids.__getitem__, rows.details))
