"""SQLite waits for a lock inside C, where no signal is handled. These wait in short turns instead."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any

_TURN_SECONDS = 0.2
_WAIT_SECONDS = 120


def _patiently(call: Callable[..., Any], *arguments: Any) -> Any:
    began = time.monotonic()
    while True:
        try:
            return call(*arguments)
        except sqlite3.OperationalError as error:
            busy = error.sqlite_errorcode in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_BUSY_RECOVERY)
            if not busy or time.monotonic() > began + _WAIT_SECONDS:
                raise
        time.sleep(0.01)  # a change of the journal mode fails without waiting


class _Cursor(sqlite3.Cursor):
    def execute(self, *arguments: Any) -> Any:
        return _patiently(super().execute, *arguments)


class _Connection(sqlite3.Connection):
    def cursor(self, factory: Any = _Cursor) -> Any:
        return super().cursor(factory)

    def execute(self, *arguments: Any) -> Any:
        return self.cursor().execute(*arguments)

    def commit(self) -> None:
        _patiently(super().commit)


CONNECT_ARGUMENTS = {"timeout": _TURN_SECONDS, "factory": _Connection}
