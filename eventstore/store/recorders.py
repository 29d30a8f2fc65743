"""What a recorder keeps that belongs to no one incident. The text is opaque here."""

from sqlalchemy import delete, select

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.seals import insert_sealed, is_intact


def load_state(database: Database, name: str) -> str | None:
    with database.reading() as connection:
        row = connection.execute(select(schema.recorders).filter_by(name=name)).mappings().first()
    return row["state"] if row and is_intact(row) else None


def save_state(database: Database, name: str, state: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(schema.recorders).filter_by(name=name))
        insert_sealed(connection, schema.recorders, name=name, state=state)
