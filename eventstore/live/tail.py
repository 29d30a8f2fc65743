"""A log file that is still being written, followed across any number of rotations."""

import os
import re
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from blake3 import blake3
from msgspec import Struct
from xopen import xopen

from ykreplay.eventstore.live.feed import READ_BYTES, Feed, Lines
from ykreplay.eventstore.model.times import parse_time

_HEAD_BYTES = 200
_SNIFF_BYTES = 4096
_STAMP = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:?\d\d)")
_PACKED = (".gz", ".zst", ".xz", ".bz2")
_NUMBER_OR_DATE = r"[.-](?:(\d{1,3})|\d{4}-?\d\d[\d.:T_-]*)"


class Bookmark(Struct):
    """A file is known by its first bytes, since inodes are reused."""

    head: str = ""
    offset: int = 0
    began: int = 0  # the time of the file's first line


class _File(NamedTuple):
    began: int
    head: bytes
    stream: IO[bytes]
    packed: bool


def _fingerprint(head: bytes, offset: int) -> str:
    return blake3(head[: min(offset, _HEAD_BYTES)]).hexdigest()[:16]


class Tail(Feed):
    bookmark: Bookmark

    def __init__(self, path: str, bookmark: Bookmark) -> None:
        super().__init__(Path(path).name, bookmark)
        self._path, self._lines = Path(path), Lines(self.notices)
        self._file: _File | None = None

    def close(self) -> None:
        if self._file:
            self._file.stream.close()
        self._file = None

    def read(self) -> tuple[bytes, bool]:
        if self._file and not self._is_unchanged(self._file):
            self.close()
        if self._file is None:
            self._resume()
        data, last = self._more(), False
        if self._file and not data and not self._is_live(self._file) and (following := self._find(after=True)):
            if last := bool(self._lines.held):
                following.stream.close()
            else:
                self._begin(following)
                data = self._more()
        lines, fresh = self._lines.cut(data, last), not self.bookmark.offset
        self.bookmark.offset += self._lines.taken
        if self._file:
            self.bookmark.head = _fingerprint(self._file.head, self.bookmark.offset)
        self.behind = len(data) >= READ_BYTES or (bool(data or last) and not self._is_live(self._file))
        self.up = self._path.exists()
        return lines, fresh

    def _more(self) -> bytes:
        try:
            return self._file.stream.read(READ_BYTES) if self._file else b""
        except (OSError, EOFError, zlib.error):  # a damaged rotation ends here
            return b""

    def _is_live(self, file: _File | None) -> bool:
        with suppress(OSError):
            return bool(
                file and not file.packed and os.path.samestat(self._path.stat(), os.fstat(file.stream.fileno()))
            )
        return False

    def _is_unchanged(self, file: _File) -> bool:
        """Whether the file was not truncated in place. It also renews a head that was still short."""
        if file.packed:
            return True
        position = file.stream.tell()
        file.stream.seek(0)
        head = file.stream.read(_SNIFF_BYTES)
        file.stream.seek(position)
        self._file = file._replace(head=head)
        return head.startswith(file.head) and os.fstat(file.stream.fileno()).st_size >= position

    def _begin(self, file: _File, offset: int = 0) -> None:
        self.close()
        self._file, self._lines = file, Lines(self.notices)
        self.bookmark = Bookmark(_fingerprint(file.head, offset), offset, file.began)
        if not file.packed:
            file.stream.seek(offset)
        while file.packed and offset and (passed := file.stream.read(min(offset, READ_BYTES))):
            offset -= len(passed)

    def _resume(self) -> None:
        """Reopens the file that was being read, which may have another name by now, or be a copy."""
        if same := self._find(after=False):
            self._begin(same, self.bookmark.offset)
        elif following := self._find(after=True):
            if self.bookmark.offset:
                self.notices.append(f"the file of {self.name} that was being read is gone, so lines may be missing")
            self._begin(following)

    def _find(self, after: bool) -> _File | None:
        """The bookmarked file, or the one after it. All are opened first, as names may move meanwhile."""
        with ExitStack() as stack:
            files = sorted(filter(None, map(_opened, self._rotations())), key=lambda file: file.began)
            stack.callback(lambda: [file.stream.close() for file in files if file is not found])
            found, mark = None, self.bookmark
            same = [i for i, file in enumerate(files) if mark.offset and self._is_bookmarked(file)]
            if not after:
                found = files[same[-1]] if same else None
            elif same:
                found = next(iter(files[same[-1] + 1 :]), None)
            else:
                later = (file for file in files if 0 < mark.began < file.began or self._is_live(file))
                found = next(later, None)
            return found

    def _is_bookmarked(self, file: _File) -> bool:
        long_enough = file.packed or os.fstat(file.stream.fileno()).st_size >= self.bookmark.offset
        return long_enough and _fingerprint(file.head, self.bookmark.offset) == self.bookmark.head

    def _rotations(self) -> list[Path]:
        """The log's files as logrotate, the kubelet and lumberjack name them, oldest first by name."""
        path, found = self._path.resolve(), []
        name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
        pattern = re.compile(rf"{name}(?:{_NUMBER_OR_DATE}|\.old)|{stem}(?!-\d{{1,3}}\.){_NUMBER_OR_DATE}{suffix}")
        with suppress(OSError):
            for other in path.parent.iterdir():
                match = pattern.fullmatch(other.stem if other.suffix in _PACKED else other.name)
                # While it is being packed, the plain one is the whole one.
                if match and not (other.suffix in _PACKED and other.with_suffix("").exists()):
                    found.append((-int(match[1] or match[2] or 0), other))
        return [*(other for _, other in sorted(found)), path]


def _opened(path: Path) -> _File | None:
    """Opens a file of the log. None if it is empty, as its writer may still be writing to the old one."""
    packed = path.suffix in _PACKED
    with suppress(OSError, EOFError, zlib.error):
        with xopen(path, "rb", threads=0) if packed else path.open("rb") as stream:
            head, began = stream.read(_SNIFF_BYTES), path.stat().st_mtime_ns
        with suppress(ValueError):
            began = parse_time(stamp[0].decode()) if (stamp := _STAMP.search(head)) else began
        if head:
            return _File(began, head, xopen(path, "rb", threads=0) if packed else path.open("rb", buffering=0), packed)
    return None
