"""Batches in a database that is thrown away. No SQL asks for their events, so each is one value, not a row for each.

The index of names is made when a name is first looked up, which `diagnose` seldom does.
"""

from sqlalchemy import Column, Connection, Integer, LargeBinary, MetaData, Table, insert, select

from ykreplay.eventstore.store.batch_writer import BatchWriter
from ykreplay.eventstore.store.pieces import Batch
from ykreplay.eventstore.store.rows import Rows, from_bytes

TABLE = Table("whole_batches", MetaData(), Column("id", Integer, primary_key=True), Column("rows", LargeBinary))


class WholeBatchWriter(BatchWriter):
    _next_event_id = 1

    def _write_events(self, connection: Connection, batch_id: int, batch: Batch) -> int:
        connection.execute(insert(TABLE), {"id": batch_id, "rows": batch.packed})
        first_id, self._next_event_id = self._next_event_id, self._next_event_id + batch.events
        return first_id


def whole_batch(connection: Connection, batch_id: int) -> Rows:
    return from_bytes(connection.execute(select(TABLE.c.rows).filter_by(id=batch_id)).scalar_one())


def index_names(connection: Connection, incident_id: int) -> None:
    writer = BatchWriter(incident_id)
    for batch_id in connection.scalars(select(TABLE.c.id).order_by(TABLE.c.id)).all():
        writer.index(connection, batch_id, whole_batch(connection, batch_id))
