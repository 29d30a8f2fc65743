"""Changing a SQLite file whose disk is full. Even a deletion needs room there, so the work is done on another disk."""

import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ykreplay.eventstore.errors import StoreAway, StoreError
from ykreplay.eventstore.store.sqlite_files import beside, create_for_owner

# The bytes that SQLite locks; see "The Lock-Byte Page" in its file format. Each user of a WAL file holds some.
_LOCK_START, _LOCK_LENGTH = 2**30, 512
_LOCK_WAIT_SECONDS = 40  # a recorder that is short of room lets go of the file sooner
_FIRST_PAGE = 4096
_COPY_IS_AT = b"ykreplay is copying this file back from\0"
_LOGS = ("-wal", "-journal")
_ROOM_FACTOR = 3  # the copy, and the two more that VACUUM makes


@contextmanager
def changed_elsewhere(path: Path, notify: Callable[[str], None]) -> Iterator[Path]:
    """Gives a copy on another disk to make smaller and close, and then writes it over the original.

    The original is written in place, since other programs may be waiting for its lock.
    """
    # Closing any handle of a file drops all the locks of this process on it, so there is only this one.
    with path.open("r+b") as original:
        _lock(original, path)
        logs = {suffix: beside(path, suffix) for suffix in _LOGS if beside(path, suffix).exists()}
        size = sum(file.stat().st_size for file in (path, *logs.values()))
        folder = Path(tempfile.mkdtemp(prefix="ykreplay-", dir=_place_with_room(path, _ROOM_FACTOR * size)))
        copy = folder / "copy.db"
        try:
            notify(f"the disk of {path} is full; working on a copy in {folder}")
            create_for_owner(copy)
            with copy.open("wb") as written:
                shutil.copyfileobj(original, written)
            for suffix, log in logs.items():
                shutil.copyfile(log, beside(copy, suffix))
            yield copy
            _sync(copy, folder, folder.parent)
        except BaseException:
            shutil.rmtree(folder)
            raise
        try:
            _mark(original, copy)
            for log in logs.values():
                os.truncate(log, 0)
                _sync(log)
            _write_back(copy, original)
        except OSError as error:
            raise StoreError(f"{error.strerror}: {how_to_finish(path, copy)}") from error
    shutil.rmtree(folder)


def is_short_of_room(path: Path) -> bool:
    """Whether a deletion might need more room than the disk has."""
    try:
        return shutil.disk_usage(path).free < path.stat().st_size
    except OSError:
        return False


def _lock(file: BinaryIO, path: Path) -> None:
    import fcntl

    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_LENGTH, _LOCK_START)
            return
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                raise StoreAway(f"the disk of {path} is full, and another program has it open; stop that one") from None
        time.sleep(0.01)


def _place_with_room(path: Path, needed: int) -> Path:
    """A folder with that much free space. /var/tmp comes before /tmp, as it outlasts a reboot."""
    named = os.environ.get("TMPDIR")
    for place in [named] if named else ["/var/tmp", "/tmp"]:
        if os.access(place, os.W_OK) and shutil.disk_usage(place).free >= needed:
            return Path(place).resolve()
    raise StoreError(
        f"the disk of {path} is full, and making room takes {needed // 10**6 + 1:,} MB on another disk; "
        "set TMPDIR to a folder there, and run this again"
    )


def _sync(*paths: Path) -> None:
    for path in paths:
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _write_start(file: BinaryIO, data: bytes) -> None:
    file.seek(0)
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def _mark(original: BinaryIO, copy: Path) -> None:
    """Writes the copy's path over the first page, so that nobody takes the half-written file for a database."""
    _write_start(original, _COPY_IS_AT + os.fsencode(copy) + b"\0")


def _write_back(copy: Path, original: BinaryIO) -> None:
    with copy.open("rb") as source:
        first_page = source.read(_FIRST_PAGE)
        original.truncate(copy.stat().st_size)
        original.seek(_FIRST_PAGE)
        shutil.copyfileobj(source, original)
    original.flush()
    os.fsync(original.fileno())
    _write_start(original, first_page)


def copy_that_replaces(path: Path) -> Path | None:
    """Where the whole database is, if writing it back was interrupted."""
    with path.open("rb") as file:
        start = file.read(_FIRST_PAGE)
    if not start.startswith(_COPY_IS_AT):
        return None
    return Path(os.fsdecode(start.removeprefix(_COPY_IS_AT).partition(b"\0")[0]))


def how_to_finish(path: Path, copy: Path) -> str:
    logs = [str(beside(path, suffix)) for suffix in _LOGS if beside(path, suffix).exists()]
    command = shlex.join(["cp", str(copy), str(path)])
    if logs:
        command = f"{shlex.join(['rm', *logs])} && {command}"
    return f"making room in {path} was interrupted. The whole database is in {copy}; put it back with `{command}`"
