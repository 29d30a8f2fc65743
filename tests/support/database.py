"""Looking into a database, and changing it behind the product's back."""

from ykreplay.eventstore.store import query
from ykreplay.eventstore.store.database import Database


def rows(db, statement):
    with Database.open(db) as database, query.query(database, statement) as (_, found):
        return [tuple(row) for row in found]


def tamper(db, statement):
    with Database.open(db) as database, database.writing() as connection:
        if database.is_sqlite:
            for [trigger] in connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE type = 'trigger'").all():
                connection.exec_driver_sql(f"DROP TRIGGER {trigger}")
        else:
            connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        connection.exec_driver_sql(statement)
