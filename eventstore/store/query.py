"""The user's own SQL, which may only read."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.store.database import Database

_SQLITE_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_STEPS_BETWEEN_SIGNALS = 100_000
_QUESTION = re.compile(r"(?is)(?:[\s(]|--[^\r\n]*|/\*(?:(?!/\*).)*?\*/)*+(?:select|with|values|table|explain|show)\b")
# Being read-only keeps no one from the server's files and programs, so those who may use them step down.
_STEP_DOWN = """
    SELECT set_config('role', rolname, true) FROM pg_roles
    WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'"""


@contextmanager
def query(database: Database, statement: str) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """The column names and rows of one statement, which cannot write."""
    try:
        with database.reading() as connection:
            driver: Any = connection.connection.driver_connection
            try:
                with closing(driver.cursor()) as cursor:
                    (_ask_sqlite if database.is_sqlite else _ask_postgresql)(cursor, statement)
                    columns = [column[0] for column in cursor.description or []]
                    yield columns, iter(cursor if columns else ())
            finally:
                connection.invalidate()
    except StoreError as error:
        if getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        hint = "; `sql` only reads" if "authoriz" in str(error) else ""
        raise UsageError(f"{error}{hint}") from error


def _ask_sqlite(cursor: sqlite3.Cursor, statement: str) -> None:
    cursor.connection.set_authorizer(lambda action, *_: 0 if action in _SQLITE_READS else sqlite3.SQLITE_DENY)
    cursor.connection.set_progress_handler(lambda: 0, _STEPS_BETWEEN_SIGNALS)
    cursor.execute(statement)


def _ask_postgresql(cursor: Any, statement: str) -> None:
    if not _QUESTION.match(statement):
        raise UsageError("`sql` only reads: begin with SELECT, WITH, VALUES, TABLE, EXPLAIN or SHOW")
    cursor.execute("SET TRANSACTION READ ONLY")
    cursor.execute(_STEP_DOWN)
    # Preparing allows one statement only, so no COMMIT can be among them.
    cursor.execute(statement, prepare=True)
