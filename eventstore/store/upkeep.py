"""Which incidents a database holds, removing them, giving their space back, and what recorders save."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, delete, func, inspect, select, text, update

from ykreplay.eventstore.errors import StoreAway, StoreError, StoreFull, UsageError
from ykreplay.eventstore.store import full_disk, schema
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.provenance import Provenance, provenances
from ykreplay.eventstore.store.seals import insert_sealed, is_intact


def incident_ages(database: Database) -> dict[str, int]:
    """When each incident was last written to, oldest first."""
    table = schema.incidents.c
    with database.reading() as connection:
        rows = connection.execute(select(table.name, table.updated_ns).order_by(table.updated_ns))
        return {row.name: row.updated_ns for row in rows}


def incident_provenances(database: Database) -> dict[str, Provenance]:
    with database.reading() as connection:
        return {incident.name: incident for incident in provenances(connection)}


def remove_incident(database: Database, name: str) -> None:
    """Removes an incident, in any known format: an upgrade would need room, and leave it in a backup."""
    incident = EventLog(database, name).id
    try:
        _delete_rows(database, incident)
    finally:
        with suppress(StoreAway):  # a deletion, even one that fails, makes the log as large as the incident
            database.empty_write_ahead_log()


def _delete_rows(database: Database, incident: int) -> None:
    with database.writing() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        connection.execute(update(schema.incidents).filter_by(id=incident).values(removing=True))
        own = select(schema.batches.c.id).filter_by(incident_id=incident)
        for table in (schema.event_rows, schema.mentions):
            connection.execute(delete(table).where(table.c.batch_id.in_(own)))
        for name in inspect(connection).get_table_names():
            known = schema.metadata.tables.get(name)
            if known is not None and "incident_id" in known.c:
                connection.execute(delete(known).filter_by(incident_id=incident))
        connection.execute(delete(schema.incidents).filter_by(id=incident))


def compact(database: Database) -> None:
    """Writes the database anew, which leaves no free space in it, and no byte of what was removed."""
    with database.reading() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("VACUUM")
        else:
            _compact_postgresql(connection)
    if not database.empty_write_ahead_log():
        raise StoreAway(f"another program is using {database.label}, so its -wal file is not emptied; try again")


def _compact_postgresql(connection: Connection) -> None:
    connection.execution_options(isolation_level="AUTOCOMMIT")
    tables = sorted(set(inspect(connection).get_table_names()) & set(schema.metadata.tables))
    file_of_blocks = select(func.pg_relation_filenode(text("'blocks'")))
    before = connection.scalar(file_of_blocks)
    connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
    if connection.scalar(file_of_blocks) == before:  # the server only warns of a table that it may not rewrite
        raise StoreError("only the owner of the tables can compact them")


def shrink(target: str | Path, work: Callable[[Database], None], notify: Callable[[str], None]) -> bool:
    """Does work that frees space, in the format that the database has, and even if its disk is full.

    On a full disk `work` is called again, with a copy. The result says whether that was so; the file is then compact.
    """
    with Database(target, notify) as database:
        try:
            if database.known_revision() is None:
                raise UsageError(f"{database.label} holds no incident")
            work(database)
            return False
        except StoreFull:
            if database.path is None:
                raise
            path = database.path
    with full_disk.changed_elsewhere(path, notify) as copy, Database(copy) as stand_in:
        work(stand_in)
        compact(stand_in)
    return True


def load_recorder_state(database: Database, name: str) -> str | None:
    """What a recorder keeps that belongs to no one incident. The text is opaque here."""
    with database.reading() as connection:
        row = connection.execute(select(schema.recorders).filter_by(name=name)).mappings().first()
    return row["state"] if row and is_intact(row) else None


def save_recorder_state(database: Database, name: str, state: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(schema.recorders).filter_by(name=name))
        insert_sealed(connection, schema.recorders, name=name, state=state)
