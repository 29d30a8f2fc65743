"""Reading a file as text, and writing one whole or not at all, so that a full disk or a kill loses nothing."""

import codecs
import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ykreplay.eventstore.errors import LimitExceeded, ReplayError, UsageError

OWNER_ONLY = 0o600
AS_UMASK_ALLOWS = 0o666

_OPEN_ALREADY = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/\w+)/fd/\d+")


def is_utf16(beginning: bytes) -> bool:
    return beginning.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def text_of(data: bytes) -> str:
    """Decodes anything that a user gives. Its lines end in a line feed."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-16" if is_utf16(data) else "utf-8-sig", "replace").read()


def read_text(path: str | Path, most_bytes: int) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise LimitExceeded(f"{path} is larger than {most_bytes // 2**20} MB")
    return text_of(data)


@contextmanager
def replacing(target: Path, mode: int = AS_UMASK_ALLOWS) -> Iterator[Path]:
    """Gives an empty file beside the target to write, and renames it to the target if nothing went wrong.

    The result is never more open than `mode`, nor than a file that it replaces. A link is written through.
    """
    target = target.resolve()
    if target.exists():
        mode &= target.stat().st_mode
    draft = target.with_name(f".ykreplay-{secrets.token_hex(4)}.part")
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(target: Path, mode: int = AS_UMASK_ALLOWS) -> Iterator[IO[bytes]]:
    """Opens a file to be written whole. A pipe, a device or an empty file is written in place: others hold it open."""
    try:
        if is_stream(target):
            with target.open("ab") as file:
                yield file
        elif target.exists() and not has_content(target):
            with _filling(target, mode) as file:
                yield file
        else:
            with replacing(target, mode) as draft, draft.open("wb") as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ReplayError(f"cannot write {target}: {error.strerror}") from error


@contextmanager
def _filling(empty: Path, mode: int) -> Iterator[IO[bytes]]:
    if mode != AS_UMASK_ALLOWS:
        empty.chmod(mode & empty.stat().st_mode)
    try:
        with empty.open("wb") as file:
            yield file
    except BaseException:
        os.truncate(empty, 0)
        raise


def is_stream(target: Path) -> bool:
    """A pipe, a device, or a name for a file that the caller opened, such as /dev/stdout."""
    return _OPEN_ALREADY.fullmatch(str(target)) is not None or (target.exists() and not target.is_file())


def has_content(target: Path) -> bool:
    """Whether writing it would lose something."""
    return not is_stream(target) and target.exists() and target.stat().st_size > 0


def check_writable(target: Path) -> None:
    """Finds early what would stop `writing`. A rename would also replace a file that was made read-only."""
    if is_stream(target):
        return
    real = Path(os.path.realpath(target))
    if real.is_symlink():
        raise UsageError(f"cannot write {target}: its links form a circle")
    if not real.parent.is_dir():
        raise UsageError(f"cannot write {target}: there is no folder {real.parent}")
    if real.exists() and not os.access(real, os.W_OK):
        raise UsageError(f"cannot write {target}: it is read-only")
    in_place = real.exists() and not has_content(real)
    if not in_place and not os.access(real.parent, os.W_OK):
        raise UsageError(f"cannot write {target}: the folder {real.parent} is read-only")
