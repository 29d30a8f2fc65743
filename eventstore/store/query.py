"""The user's own SQL, which may only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.store.database import Database

_SQLITE_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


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
