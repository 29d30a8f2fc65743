"""The rows under the SQL views of findings and histories, with one hash over all of an incident's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import is_not
from typing import Any

from sqlalchemy import Column, Connection, Table, delete, select

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.bulk import insert_columns
from ykreplay.eventstore.store.seals import digest_of

SLAB_ROWS = 5000  # are written, and hashed, together; only a table's last slab has fewer

Slab = Sequence[Sequence[Any]]  # the values of each of `given_columns`
ViewRows = Mapping[Table, Iterable[Slab]]

_is_given = partial(is_not, None)


def given_columns(table: Table) -> list[Column[Any]]:
    """All but `incident_id` and `number`, which are filled in here."""
    return list(table.c)[2:]


def replace_rows(connection: Connection, incident: int, rows: ViewRows) -> bytes:
    """Replaces all of an incident's rows, and gives the hash of the new ones."""
    return digest_of(
        slab for table in schema.VIEW_TABLES for slab in _write(connection, incident, table, rows.get(table, ()))
    )


def _write(connection: Connection, incident: int, table: Table, slabs: Iterable[Slab]) -> Iterator[Any]:
    connection.execute(delete(table).filter_by(incident_id=incident))
    columns, first = list(table.c)[1:], 1
    for slab in slabs:
        values = [tuple(range(first, first + len(slab[0]))), *slab]
        storable = [_storable(*pair) for pair in zip(columns, values, strict=True)]
        # Binding NULL costs SQLite's driver several times as much as a value.
        filled = {c.name: cells for c, cells in zip(columns, storable, strict=True) if any(map(_is_given, cells))}
        insert_columns(connection, table.name, list(filled), list(filled.values()), incident_id=incident)
        yield str(table.name), storable
        first += len(slab[0])


def _storable(column: Column[Any], values: Sequence[Any]) -> Sequence[Any]:
    """The values as the column can hold them: PostgreSQL's text has no NUL, and a wrong size can outgrow 64 bits."""
    if column.type.python_type is str:
        if "\0" in "".join(filter(None, values)):
            return [value and value.replace("\0", "") for value in values]
    elif max(map(abs, filter(None, values)), default=0) >= 2**63:
        return [None if value and abs(value) >= 2**63 else value for value in values]
    return values


def stored_digest(connection: Connection, incident: int) -> bytes:
    return digest_of(slab for table in schema.VIEW_TABLES for slab in _read(connection, incident, table))


def _read(connection: Connection, incident: int, table: Table) -> Iterator[Any]:
    query = select(*list(table.c)[1:]).filter_by(incident_id=incident).order_by(table.c.number)
    for slab in connection.execute(query, execution_options={"yield_per": SLAB_ROWS}).partitions(SLAB_ROWS):
        yield str(table.name), list(zip(*slab, strict=True))
