"""Runs on the connection that ykreplay passes in or, from plain Alembic, on `-x db=...`."""

from alembic import context
from sqlalchemy import Connection

from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.schema import VERSION_TABLE, metadata


def migrate(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, version_table=VERSION_TABLE)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with Database(context.get_x_argument(as_dictionary=True).get("db", "ykreplay.db")) as database:
        database.revision()  # refuses a database that is not ours
        with database.writing() as own:
            migrate(own)
