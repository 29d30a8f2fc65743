"""From what was typed after `--db` to a URL, with no password in any message or file name."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.store.sqlite_files import beside

_KEYWORDS = re.compile(r"(?i)(?:^|[\s;&?,])(?:password|pwd|host|dbname|user)\s*[=:]")
_MISTYPED = re.compile(r"(?i):.*@|^\s*(?:jdbc:|postgres[\w+]*(?::|//))")
_FORM = "--db is neither a path nor a URL such as postgresql://USER:PASSWORD@HOST/NAME; in a password, @ is %40"
# A server that has vanished is noticed within a minute, where the system would wait for hours.
_NETWORK = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "tcp_user_timeout": "60000"}
# Else the driver takes the database's encoding, and gives bytes for text in SQL_ASCII.
_TEXT = {"client_encoding": "utf8"}


def parse(target: str) -> URL:
    url = _url(target) if "://" in target else _path(target)
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        # Parts of a password that was mistyped end up here, where they would be shown.
        if any("@" in part or _KEYWORDS.search(part) for part in (url.host or "", url.database or "")):
            raise UsageError(_FORM)
        if _KEYWORDS.search(url.username or "") or any("@" in key for key in url.query):
            raise UsageError(_FORM)
        return url.set(drivername="postgresql+psycopg", query={**_NETWORK, **url.query, **_TEXT})
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise UsageError(f"--db must be SQLite or PostgreSQL with psycopg, not {url.drivername}")
    if url.database in (None, "", ":memory:"):
        raise UsageError("--db needs a file name")
    return url


def _url(target: str) -> URL:
    try:
        return make_url(target)
    except (ArgumentError, ValueError):
        raise UsageError(_FORM) from None


def _path(target: str) -> URL:
    if (_KEYWORDS.search(target) or _MISTYPED.search(os.path.splitdrive(target)[1])) and not os.path.exists(target):
        raise UsageError(_FORM)
    return URL.create("sqlite", database=target)


def readable(url: URL, path: Path | None) -> URL:
    """The URL to read by. In a read-only folder SQLite must be told that the file cannot change."""
    if path is None or not path.exists() or os.access(path.resolve().parent, os.W_OK) or beside(path, "-wal").exists():
        return url
    return immutable(path)


def immutable(path: Path) -> URL:
    return URL.create("sqlite", database=path.resolve().as_uri(), query={"immutable": "1", "uri": "true"})
