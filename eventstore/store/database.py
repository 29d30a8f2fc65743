"""One SQLite file or PostgreSQL database: opening, transactions, and its format version."""

import os
import shlex
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from ykreplay.eventstore.errors import StoreAway, StoreError, StoreFull, UsageError
from ykreplay.eventstore.store import address, full_disk, schema, scratch, sqlite_files, waiting

BLANK_SQLITE = Path(__file__).with_name("blank.sql")
_ADVISORY_LOCK = 0x796B7265706C6179  # "ykreplay"
_READ_ONLY_STATE = "25006"


class _Held(threading.local):
    connection: Connection | None = None  # of the transaction that this thread is in


class Database:
    def __init__(self, target: str | Path, notify: Callable[[str], None] = lambda _: None) -> None:
        """Touches nothing: `open` is the usual way in."""
        self.url = address.parse(str(target))
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.path = Path(self.url.database or "") if self.is_sqlite else None
        self.label = str(self.path or self.url.set(query={}).render_as_string(hide_password=True))
        self._notify = notify
        self._held = _Held()
        self.names_indexed = True  # a scratch database puts that off
        self.is_scratch = False
        self._folder: tempfile.TemporaryDirectory[str] | None = None  # of a scratch database, or an upgraded copy
        self._why_unchangeable: str | None = None
        self.engine = self._engine_for(address.readable(self.url, self.path))

    def _engine_for(self, url: URL) -> Engine:
        try:
            engine = create_engine(url, connect_args=waiting.CONNECT_ARGUMENTS if self.is_sqlite else {})
        except ImportError as error:
            raise UsageError(f"{error}; PostgreSQL needs the extra: pip install '.[postgresql]'") from error
        except ArgumentError as error:
            raise UsageError(f"{self.label}: {error}") from error
        if path := self.path:
            event.listen(engine, "do_connect", lambda *_: sqlite_files.create_for_owner(path))
            event.listen(engine, "connect", self._tune_sqlite)
        return engine

    @classmethod
    def open(cls, target: str | Path, create: bool = False, notify: Callable[[str], None] = lambda _: None) -> Self:
        """Opens a database. Without `create`, a file that cannot be written is still opened for questions."""
        database = cls(target, notify)
        try:
            if database.path and not create:
                database._make_readable(database.path)
            else:
                database.make_current(create)
        except BaseException:
            database.close()
            raise
        return database

    @classmethod
    def scratch(cls) -> Self:
        """A temporary database, gone when closed. It has no triggers or views, and skips the migrations."""
        folder = tempfile.TemporaryDirectory(prefix="ykreplay-")
        database = cls(Path(folder.name, "scratch.db"))
        database._folder, database.is_scratch, database.names_indexed = folder, True, False
        with database.writing() as connection:
            schema.metadata.create_all(connection, checkfirst=False)
            scratch.TABLE.create(connection)
        return database

    def disconnect(self) -> None:
        """Lets go of the file or the server until the next use."""
        self.engine.dispose()

    def close(self) -> None:
        self.disconnect()
        if self._folder:
            self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tune_sqlite(self, connection: Any, _: Any) -> None:
        connection.isolation_level = None  # transactions are begun by hand, with the lock they need
        connection.execute("PRAGMA cache_size = -32768")
        connection.execute("PRAGMA wal_autocheckpoint = 8000")
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute(f"PRAGMA synchronous = {'OFF' if self.is_scratch else 'NORMAL'}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            raise self._explained(getattr(error, "orig", None) or error) from error

    def _explained(self, error: BaseException) -> StoreError | UsageError:
        cause = " ".join(str(error).split("\n\n")[0].split())[:300]
        code = getattr(error, "sqlite_errorcode", None)
        if self.path and code == sqlite3.SQLITE_NOTADB:
            if copy := full_disk.copy_that_replaces(self.path):
                return StoreError(full_disk.how_to_finish(self.path, copy))
            return UsageError(f"{self.label} is not a ykreplay database")
        if self.path and self.path.exists() and not os.access(self.path, os.R_OK):
            return StoreError(f"{self.label}: you may not read this file; its owner can allow that with chmod")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            if self._folder:
                return StoreFull(f"the disk of {self._folder.name} is full; set TMPDIR to a folder on another")
            command = f"ykreplay incidents remove NAME --db {shlex.quote(self.label)}"
            return StoreFull(f"{self.label}: the disk is full (`{command}` makes room)")
        if code == sqlite3.SQLITE_READONLY and self._why_unchangeable:
            return StoreError(f"{self.label} was opened read-only, as {self._why_unchangeable}")
        if self._may_pass(error):
            return StoreAway(f"{self.label}: {cause}")
        return StoreError(f"{self.label}: {cause}")

    def _may_pass(self, error: BaseException) -> bool:
        if self.is_sqlite:
            return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        driver = self.engine.dialect.loaded_dbapi
        demoted = getattr(error, "sqlstate", None) == _READ_ONLY_STATE  # as after a failover
        return demoted or isinstance(error, driver.OperationalError | driver.InterfaceError)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection to read with. Inside `frozen` or `writing`, it sees what that transaction sees."""
        held = self._held.connection
        with self._errors(), nullcontext(held) if held else self.engine.connect() as connection:
            yield connection

    @contextmanager
    def frozen(self) -> Iterator[Connection]:
        """Every read inside sees the database as it was at the first, whatever is written meanwhile."""
        opening = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self.reading() if self._held.connection else self._transaction(opening) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, while no other writer has one."""
        lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
        with self._transaction(lock) as connection:
            yield connection

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        with self._errors(), self.engine.begin() as connection:
            connection.exec_driver_sql(opening)
            self._held.connection = connection
            try:
                yield connection
            finally:
                self._held.connection = None

    def revision(self) -> str | None:
        """The database's format. None for a database with nothing in it."""
        if self.path and not self.path.exists():
            return None
        with self.reading() as connection:
            tables = set(inspect(connection).get_table_names())
            if schema.VERSION_TABLE in tables:
                return connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar()
        if tables:
            raise UsageError(f"{self.label} is not a ykreplay database: it has other tables")
        return None

    def known_revision(self) -> str | None:
        revision = self.revision()
        if revision is not None and revision not in schema.REVISIONS:
            raise StoreError(f"{self.label} has format {revision}, from a newer ykreplay; upgrade ykreplay to open it")
        return revision

    def make_current(self, create: bool) -> None:
        revision = self.known_revision()
        if revision == schema.REVISIONS[-1]:
            return
        if revision is None and not create:
            raise UsageError(f"{self.label} holds no incident; give PATHs, or run `ykreplay import` first")
        if revision is not None and not self.is_sqlite:
            raise StoreError(f"{self.label} has the older format {revision} and is shared; run `ykreplay db upgrade`")
        if revision is None and self.is_sqlite:
            self._create_blank()
        if self.known_revision() != schema.REVISIONS[-1]:
            self.migrate(schema.REVISIONS[-1])
        if revision is not None:
            self._notify("an incident's SQL views fill when it is next opened; `ykreplay db rebuild` fills them all")

    def _make_readable(self, path: Path) -> None:
        try:
            revision = self.known_revision()
        except StoreFull:  # no room for the file in which readers and writers meet
            if sqlite_files.has_unmerged_writes(path):
                raise
            self._read_instead(address.immutable(path), "its disk is full")
            revision = self.known_revision()
        if revision is None or revision == schema.REVISIONS[-1]:
            self.make_current(create=False)
        elif self._why_unchangeable or not sqlite_files.is_writable(path):
            self._read_upgraded_copy(self._why_unchangeable or "it is read-only")
        else:
            try:
                self.make_current(create=False)
            except StoreFull:
                self._read_upgraded_copy("its disk is full")

    def _read_upgraded_copy(self, reason: str) -> None:
        self._notify(f"{self.label} has an older format and {reason}; reading a temporary, upgraded copy")
        self._folder = tempfile.TemporaryDirectory(prefix="ykreplay-")
        copy = Path(self._folder.name, "upgraded.db")
        with self.reading() as connection:
            sqlite_files.copy_database(connection.connection.driver_connection, copy)
        self._read_instead(URL.create("sqlite", database=str(copy)), reason)
        self._apply_migrations(schema.REVISIONS[-1], upwards=True)

    def _read_instead(self, url: URL, reason: str) -> None:
        self.disconnect()
        self.engine, self._why_unchangeable = self._engine_for(url), reason

    def require_changeable(self) -> None:
        """Raises if the database is open read-only, or as a temporary copy in which a change would be lost."""
        if self._why_unchangeable:
            raise StoreError(f"{self.label} cannot be changed, as {self._why_unchangeable}")

    def _create_blank(self) -> None:
        """Creates the tables from blank.sql, as loading Alembic takes longer than many an import."""
        with self.writing() as connection:
            if not inspect(connection).get_table_names():  # else another process was first, or it was downgraded
                for statement in BLANK_SQLITE.read_text().split("\n\n"):
                    connection.exec_driver_sql(statement)

    def migrate(self, target: str) -> None:
        """Changes the format to a revision, or to `base`. A SQLite file with anything in it is backed up first."""
        order = ("base", *schema.REVISIONS)
        if target not in order:
            raise UsageError(f"no format {target}; there are {', '.join(order)}")
        current = self.known_revision() or "base"
        if current == target:
            return
        backup = None
        if self.path and current != "base":
            if not sqlite_files.is_writable(self.path):
                raise StoreError(f"{self.label} is read-only, so its format stays {current}; use a copy of it")
            with self.reading() as connection:
                backup = sqlite_files.back_up(connection.connection.driver_connection, self.path, current)
        try:
            self._apply_migrations(target, upwards=order.index(target) > order.index(current))
        except StoreAway:  # nothing has changed, and each try would leave another copy
            if backup:
                backup.unlink()
            raise
        finally:
            if backup and backup.exists():
                self._notify(f"backed up {self.label} to {backup}")

    def _apply_migrations(self, target: str, upwards: bool) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "ykreplay:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            (command.upgrade if upwards else command.downgrade)(config, target)

    def share_with_readers(self) -> None:
        """Lets other commands read a SQLite file while this one appends to it."""
        self.require_changeable()
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql(f"PRAGMA journal_mode = {'MEMORY' if self.is_scratch else 'WAL'}")

    def settle(self) -> None:
        """Moves SQLite's write-ahead log into the file, which closing would otherwise have to wait for."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def empty_write_ahead_log(self) -> bool:
        """Gives the space of SQLite's log back to the disk. False if another program is using the log."""
        if not self.is_sqlite:
            return True
        with self.reading() as connection:
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        return not is_busy
