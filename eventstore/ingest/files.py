"""Open: from paths, folders, archives and compressed files to named streams of UTF-8 bytes."""

import codecs
import copy
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from blake3 import blake3
from xopen import xopen

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.own_output import BEGINNING_BYTES
from ykreplay.eventstore.whole_files import is_utf16, text_of

_READ_BYTES = 8 * 1024  # a decompressor loses the read in which it meets damage
_PLAIN_READ_BYTES = 256 * 1024
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_ZIP_ZSTANDARD = 93
_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|zst|xz|bz2)\Z")
_NUMBERED_LOG = re.compile(r"(.*\.log)\.(\d+)", re.S)
_LITTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|\.git/)")


@dataclass
class Budget:
    """What one file on disk may expand to."""

    name: str
    bytes_left: int
    members_left: int = limits.ARCHIVE_MEMBERS

    def spend(self, size: int = 0, members: int = 0) -> None:
        """Takes bytes or members off the budget, and refuses the file once it is overdrawn."""
        self.bytes_left -= size
        self.members_left -= members
        if self.bytes_left < 0:
            raise LimitExceeded(f"{self.name} expands more than {limits.EXPANSION_RATIO} times; unpack it yourself")
        if self.members_left < 0:
            raise LimitExceeded(f"{self.name} has more than {limits.ARCHIVE_MEMBERS:,} members")


class _Salvaged(io.RawIOBase):
    """A stream that ends where its damage begins, and remembers why."""

    def __init__(self, stream: IO[bytes], budget: Budget, problems: list[str], most_bytes: int) -> None:
        self._read, self._most_bytes = getattr(stream, "read1", stream.read), most_bytes
        self._budget, self._problems, self._damaged = budget, problems, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self._damaged else self._read(min(len(buffer), self._most_bytes))
        except Exception as error:  # each decompressor, and each accelerated copy of one, has errors of its own
            if isinstance(error, LimitExceeded):
                raise
            self._problems.append(f"cut or corrupt, read as far as possible ({error})")
            self._damaged, data = True, b""
        self._budget.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


@dataclass
class InputFile:
    """One file, to be read before the next is asked for."""

    name: str
    stream: IO[bytes]
    head: bytes = b""
    problems: list[str] = field(default_factory=list)
    position: Callable[[], int] = lambda: 0  # how much of the file on disk has been read
    largest_document: int = limits.DOCUMENT_BYTES
    checksum: Any = field(default_factory=blake3)  # of the content read so far, after decompression
    plain_path: Path | None = None  # where it lies, if it is neither compressed nor a member of an archive

    def blocks(self, size: int) -> Iterator[bytes]:
        """The content as UTF-8, with no byte-order mark."""
        is_wide = is_utf16(self.head)
        decoder = codecs.getincrementaldecoder("utf-16")("replace")
        block, mark = self.head + self.stream.read(max(0, size - len(self.head))), codecs.BOM_UTF8
        while block:
            self.checksum.update(block)
            yield decoder.decode(block).encode() if is_wide else block.removeprefix(mark)
            block, mark = self.stream.read(size), b""

    def whole(self, blocks: Iterable[bytes]) -> bytes:
        """Joins the blocks into one document. They wait on disk, so that one which is refused costs no memory."""
        with tempfile.SpooledTemporaryFile(limits.DOCUMENT_ALLOWANCE_BYTES) as spool:
            values = 0
            for block in blocks:
                spool.write(block)
                values += len(block) - len(block.translate(None, b",[{"))
                self.check_document(spool.tell())
                if values > max(limits.DENSE_VALUES, spool.tell() // limits.DENSE_BYTES_PER_VALUE):
                    raise LimitExceeded(f"{self.name} is one document of more than {limits.DENSE_VALUES:,} tiny values")
            spool.seek(0)
            return spool.read()

    def check_document(self, size: int) -> None:
        """Refuses a document of that size, if it is past a limit."""
        if size > limits.DOCUMENT_BYTES:
            megabytes = limits.DOCUMENT_BYTES // limits.MEGABYTE
            raise LimitExceeded(f"{self.name} is one document of more than {megabytes} MB")
        if size > self.largest_document:
            ratio = limits.DOCUMENT_RATIO
            raise LimitExceeded(f"{self.name} is one document that expands more than {ratio} times; unpack it yourself")


def expand(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """The files under the paths, each with a short name that tells it from the others."""
    names: dict[Path, Path] = {}
    folders = sum(path.is_dir() for path in paths)
    for given in paths:
        path = Path(os.path.abspath(given))
        if path.is_dir():
            found = [
                file for file in path.rglob("*") if file.is_file() and not _LITTER.search(str(file.relative_to(path)))
            ]
            names |= {
                file: file.relative_to(path.parent if folders > 1 else path) for file in sorted(found, key=_oldest)
            }
        elif path.exists():
            names.setdefault(path, Path(path.name))
        else:
            raise UsageError(f"{given}: no such file or folder")
    if len(set(names.values())) < len(names):
        root = os.path.commonpath(list(names))
        names = {file: file.relative_to(root) for file in names}
    return [(_printable(name.as_posix()), file) for file, name in names.items()]


def _printable(name: str) -> str:
    """Replaces the bytes of a file's name that are no UTF-8."""
    return name.encode(errors="replace").decode()


def _oldest(path: Path) -> tuple[list[int | str], int]:
    """A sort key: natural order, but `x.log.2` before `x.log.1` before `x.log`."""
    name = _COMPRESSION_SUFFIX.sub("", str(path))
    rotation = 0
    if rotated := _NUMBERED_LOG.fullmatch(name):
        name, rotation = rotated[1], int(rotated[2])
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], -rotation


def beginning_of(path: Path) -> str:
    """The first text of a file, decompressed. Empty if it cannot be opened, which `open_file` reports."""
    try:
        with path.open("rb") as stream:
            content = _decompressed(stream, Budget(path.name, limits.EXPANSION_ALLOWANCE_BYTES), [], 0)
            return text_of(content.read(BEGINNING_BYTES))
    except OSError:
        return ""


def open_file(name: str, path: Path) -> Generator[InputFile, None, None]:
    """Gives the file's content or, for an archive, that of each member in turn."""
    try:
        with path.open("rb") as stream:
            size = path.stat().st_size
            allowance = limits.EXPANSION_ALLOWANCE_BYTES + limits.EXPANSION_RATIO * size
            for evidence in _open(name, stream, Budget(name, allowance), 0):
                evidence.position = lambda: 0 if stream.closed else stream.tell()
                evidence.largest_document = limits.DOCUMENT_ALLOWANCE_BYTES + limits.DOCUMENT_RATIO * size
                if evidence.name == name and path.is_file() and _begins_with(path, evidence.head):
                    evidence.plain_path = path
                yield evidence
    except PermissionError as error:
        raise UsageError(f"{path}: {error.strerror}") from error


def _begins_with(path: Path, content: bytes) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(content)) == content


def _open(name: str, stream: IO[bytes], budget: Budget, depth: int) -> Iterator[InputFile]:
    """Opens a file or a member that lies inside `depth` archives."""
    if depth > limits.ARCHIVE_NESTING:
        raise LimitExceeded(f"{budget.name} has archives nested more than {limits.ARCHIVE_NESTING} deep")
    problems: list[str] = []
    content = _decompressed(stream, budget, problems, depth)
    head = content.read(BEGINNING_BYTES)
    is_zip, is_tar = head.startswith(b"PK\x03\x04"), head[257:262] == b"ustar"
    if not is_zip and not is_tar:
        yield InputFile(name, content, head, problems)
        return
    # Members are read in place. The copy has no name, and only makes the archive seekable.
    with tempfile.TemporaryFile() as spool:
        spool.write(head)
        shutil.copyfileobj(content, spool)
        spool.seek(0)
        try:
            members = _zip_members(spool, budget) if is_zip else _tar_members(spool, budget)
            for member, member_stream in members:
                if not _LITTER.search(member):
                    inner = PurePosixPath(_printable(member).lstrip("/"))
                    yield from _open(f"{name}/{inner}", member_stream, budget, depth + 1)
        except (*_DAMAGE, RuntimeError, ValueError) as error:  # zipfile refuses encryption with RuntimeError
            problems.append(f"archive is cut, corrupt or encrypted, read as far as possible ({error})")
    if problems:
        yield InputFile(name, io.BytesIO(), b"", problems)


def _decompressed(stream: IO[bytes], budget: Budget, problems: list[str], depth: int) -> IO[bytes]:
    """The stream's content, as far as it is readable. Damage is noted in `problems`."""
    nameless: Any = _Nameless(stream)
    plain = xopen(nameless, "rb", threads=0)
    is_plain_on_disk = plain is nameless and depth == 0
    most_bytes = _PLAIN_READ_BYTES if is_plain_on_disk else _READ_BYTES
    return io.BufferedReader(_Salvaged(plain, budget, problems, most_bytes), _READ_BYTES)


class _Nameless(io.BufferedReader):
    """Makes xopen go by content: a suffix is often wrong on a file that a browser has unpacked."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(cast(io.RawIOBase, stream))

    @property
    def name(self) -> str:
        return ""


def _zip_members(spool: IO[bytes], budget: Budget) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(spool) as archive:
        budget.spend(members=len(archive.infolist()))
        for info in archive.infolist():
            if not info.is_dir():
                yield info.filename, _zip_member(archive, info)


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """Opens a member. zipfile expands bzip2 and zstd without a bound, so xopen reads those."""
    if info.compress_type not in (zipfile.ZIP_BZIP2, _ZIP_ZSTANDARD):
        return archive.open(info)
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # it is that of the expanded bytes
    return xopen(cast(Any, _Nameless(archive.open(packed))), "rb", threads=0)


def _tar_members(spool: IO[bytes], budget: Budget) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=spool, mode="r:") as archive:
        for info in archive:
            budget.spend(members=1)
            if info.isfile() and (stream := archive.extractfile(info)):
                yield info.name, stream
