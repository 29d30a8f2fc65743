"""One SQLite file or PostgreSQL database: opening, transactions, and its format version."""

import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, create_engine, event, inspect
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from ykreplay.eventstore.errors import StoreAway, StoreError, UsageError
from ykreplay.eventstore.store import address, schema, scratch, waiting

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
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        try:
            arguments = waiting.CONNECT_ARGUMENTS if self.is_sqlite else {}
            self.engine = create_engine(address.readable(self.url, self.path), connect_args=arguments)
        except ImportError as error:
            raise UsageError(f"{error}; PostgreSQL needs the extra: pip install '.[postgresql]'") from error
        except ArgumentError as error:
            raise UsageError(f"{self.label}: {error}") from error
        if self.is_sqlite:
            event.listen(self.engine, "connect", self._tune_sqlite)

    @classmethod
    def open(cls, target: str | Path, create: bool = False, notify: Callable[[str], None] = lambda _: None) -> Self:
        database = cls(target, notify)
        try:
            database.make_current(create)
        except BaseException:
            database.close()
            raise
        return database

    @classmethod
    def scratch(cls) -> Self:
        """Gone when closed. It skips the migrations, whose triggers and views it has no use for."""
        folder = tempfile.TemporaryDirectory(prefix="ykreplay-")
        database = cls(Path(folder.name, "scratch.db"))
        database._scratch, database.names_indexed = folder, False
        with database.writing() as connection:
            schema.metadata.create_all(connection, checkfirst=False)
            scratch.TABLE.create(connection)
        return database

    @property
    def is_scratch(self) -> bool:
        return self._scratch is not None

    def close(self) -> None:
        self.engine.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tune_sqlite(self, connection: Any, _: Any) -> None:
        connection.isolation_level = None  # transactions are begun by hand, with the lock they need
        connection.execute("PRAGMA cache_size = -32768")
        connection.execute("PRAGMA wal_autocheckpoint = 8000")
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute(f"PRAGMA synchronous = {'OFF' if self._scratch else 'NORMAL'}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            original = getattr(error, "orig", None) or error
            cause = " ".join(str(original).split("\n\n")[0].split())
            if "not a database" in cause:
                raise UsageError(f"{self.label} is not a ykreplay database") from error
            raise (StoreAway if self._may_pass(original) else StoreError)(f"{self.label}: {cause[:300]}") from error

    def _may_pass(self, error: BaseException) -> bool:
        if self.is_sqlite:
            return getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL)
        driver = self.engine.dialect.loaded_dbapi
        demoted = getattr(error, "sqlstate", None) == _READ_ONLY_STATE  # as after a failover
        return demoted or isinstance(error, driver.OperationalError | driver.InterfaceError)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Inside `frozen` or `writing`, it sees what that transaction sees."""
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
        """None for a database with nothing in it."""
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

    def _create_blank(self) -> None:
        """From what the migrations were seen to build, as loading Alembic takes longer than many an import."""
        with self.writing() as connection:
            if not inspect(connection).get_table_names():  # else another process was first, or it was downgraded
                for statement in BLANK_SQLITE.read_text().split("\n\n"):
                    connection.exec_driver_sql(statement)

    def migrate(self, target: str) -> None:
        """To a revision, or to `base`. A SQLite file with anything in it is copied first."""
        from alembic import command
        from alembic.config import Config

        order = ("base", *schema.REVISIONS)
        if target not in order:
            raise UsageError(f"no format {target}; there are {', '.join(order)}")
        current = self.known_revision() or "base"
        if current == target:
            return
        if self.path and current != "base":
            self._notify(f"backed up {self.label} to {self._back_up(self.path, current)}")
        config = Config()
        config.set_main_option("script_location", "ykreplay:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            (command.upgrade if order.index(target) > order.index(current) else command.downgrade)(config, target)

    def share_with_readers(self) -> None:
        """Lets other commands read a SQLite file while this one appends to it."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql(f"PRAGMA journal_mode = {'MEMORY' if self._scratch else 'WAL'}")

    def settle(self) -> None:
        """Moves SQLite's write-ahead log into the file, which closing would otherwise have to wait for."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def _back_up(self, path: Path, revision: str) -> Path:
        copies = (path.with_name(f"{path.name}.{revision}{f'-{n}' if n else ''}.bak") for n in range(10_000))
        backup = next(copy for copy in copies if not copy.exists())
        with self._errors(), closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(backup)) as copy:
            source.backup(copy)
        return backup
