"""Looking after a database: checking its hash chains, removing incidents, and read-only SQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blake3 import blake3
from sqlalchemy import delete, func, select, update

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.appender import link
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import decompress

_SQLITE_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def incident_ages(database: Database) -> dict[str, int]:
    """When each incident was last written to, oldest first."""
    table = schema.incidents.c
    with database.reading() as connection:
        rows = connection.execute(select(table.name, table.updated_ns).order_by(table.updated_ns))
        return {row.name: row.updated_ns for row in rows}


def check(database: Database) -> list[str]:
    """What is not as it was written. A link is checked from the stored link before it, so damage stays local."""
    problems = []
    events, batches = schema.event_rows.c, schema.batches.c
    with database.reading() as connection:
        if database.is_sqlite and (verdict := connection.exec_driver_sql("PRAGMA quick_check").scalar()) != "ok":
            problems.append(f"SQLite reports: {verdict}")
        accounted = select(batches.id).where(
            batches.id == events.batch_id,
            events.id >= batches.first_event_id,
            events.id < batches.first_event_id + batches.events,
        )
        if strays := connection.scalar(select(func.count()).select_from(schema.event_rows).where(~accounted.exists())):
            problems.append(f"{strays} event rows belong to no batch")
        incidents = select(schema.incidents.c.id)
        if lost := connection.scalar(select(func.count()).where(batches.incident_id.not_in(incidents))):
            problems.append(f"{lost} batches belong to no incident")
    for name in incident_ages(database):
        problems += [f"{name}: {problem}" for problem in _check_incident(EventLog(database, name))]
    return problems


def _check_incident(log: EventLog) -> Iterator[str]:
    head, batches, previous = log.head(), log.batches(), b""
    b, blocks = schema.batches.c, schema.blocks.c
    with log.database.reading() as connection:
        block_of = {
            row.id: row.block_id for row in connection.execute(select(b.id, b.block_id).filter_by(incident_id=log.id))
        }
        digests = {}
        for block in connection.scalars(select(blocks.id).filter_by(incident_id=log.id)).all():
            row = connection.execute(select(blocks.digest, blocks.text, blocks.first_line).filter_by(id=block)).one()
            digests[block] = row.digest
            if _digest_of(row.text) != row.digest:
                yield f"the stored text of block {block}, from line {row.first_line}, was changed"
    for batch in batches:
        where = f"events {batch.first_id} to {batch.first_id + batch.count - 1} of {batch.source_name}"
        try:
            chain = link(previous, log.digest(batch), digests[block_of[batch.id]], batch.source_name, batch.opens_track)
            if chain != batch.chain:
                yield f"{where} were changed, or the batch before them is missing"
        except (KeyError, TypeError):
            yield f"{where}: a name, detail or source text that they refer to is missing"
        except ValueError as error:
            yield f"{where}: {error}"
        previous = batch.chain
    # A writer may have appended since the head was read.
    if head and head not in (batch.chain for batch in batches):
        yield "the last batch is missing"


def _digest_of(compressed: bytes) -> bytes | None:
    try:
        return blake3(decompress(compressed)).digest()
    except ValueError:
        return None


def remove_incident(database: Database, name: str) -> None:
    incident = EventLog(database, name).id
    with database.writing() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        connection.execute(update(schema.incidents).filter_by(id=incident).values(removing=True))
        own = select(schema.batches.c.id).filter_by(incident_id=incident)
        for table in (schema.event_rows, schema.mentions):
            connection.execute(delete(table).where(table.c.batch_id.in_(own)))
        for table in schema.metadata.tables.values():
            if "incident_id" in table.c:
                connection.execute(delete(table).filter_by(incident_id=incident))
        connection.execute(delete(schema.incidents).filter_by(id=incident))


@contextmanager
def query(database: Database, statement: str) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """The column names and rows of one statement, which cannot write."""
    try:
        with database.reading() as connection:
            driver: Any = connection.connection.driver_connection
            cursor = driver.cursor()
            try:
                if database.is_sqlite:
                    driver.set_authorizer(lambda action, *_: 0 if action in _SQLITE_READS else sqlite3.SQLITE_DENY)
                    cursor.execute(statement)
                else:
                    cursor.execute("SET TRANSACTION READ ONLY")
                    # Preparing allows one statement only, so a COMMIT cannot come first.
                    cursor.execute(statement, prepare=True)
                yield [column[0] for column in cursor.description or []], iter(cursor if cursor.description else ())
            finally:
                connection.invalidate()
    except StoreError as error:
        hint = "; `sql` only reads" if "authoriz" in str(error) else ""
        raise UsageError(f"{error}{hint}") from error
