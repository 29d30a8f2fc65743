"""A SQLite database as files on a disk: creating them for their owner, and copying them."""

import os
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from ykreplay.eventstore.whole_files import OWNER_ONLY, replacing


def create_for_owner(path: Path) -> None:
    """Creates the file for its owner only, unless it exists. SQLite gives its side files the same mode."""
    with suppress(OSError):  # SQLite meets the same obstacle, and reports it
        os.close(os.open(os.path.realpath(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, OWNER_ONLY))


def beside(path: Path, suffix: str) -> Path:
    """Where SQLite keeps its `-wal`, `-shm` or `-journal`."""
    return Path(os.path.realpath(path) + suffix)


def has_unmerged_writes(path: Path) -> bool:
    """Whether the file by itself is less than the database."""
    logs = (beside(path, "-wal"), beside(path, "-journal"))
    return any(log.exists() and log.stat().st_size > 0 for log in logs)


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def copy_database(source: Any, target: Path, mode: int = OWNER_ONLY) -> None:
    """Writes what a sqlite3 connection sees to a new file, whole or not at all."""
    with replacing(target, mode) as draft, closing(sqlite3.connect(draft)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy)


def back_up(source: Any, path: Path, revision: str) -> Path:
    """Copies the database at `path` to a free name beside it."""
    backup, numbers = path.with_name(f"{path.name}.{revision}.bak"), count(1)
    while backup.exists():
        backup = path.with_name(f"{path.name}.{revision}-{next(numbers)}.bak")
    copy_database(source, backup, OWNER_ONLY & path.stat().st_mode)
    return backup


def backups(path: Path) -> list[Path]:
    return sorted(other for other in path.parent.glob("*.bak") if other.name.startswith(f"{path.name}."))
