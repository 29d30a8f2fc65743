"""Which files are read. ykreplay's own output repeats or alters evidence, so it counts only where there is no other."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ykreplay.eventstore.ingest import files
from ykreplay.eventstore.ingest.limits import MEGABYTE
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.eventstore.model.times import TimeSpan, parse_time
from ykreplay.eventstore.scanning import count_newlines
from ykreplay.eventstore.whole_files import text_of

_NEVER_EVIDENCE = (Output.MAPPING, Output.DATABASE, Output.DRAFT)
_SQLITE_SIDE_FILE = re.compile(r"-(?:wal|shm|journal)$")
_EVENT_TIME = re.compile(rb'^\{"time":"([^"]+)"', re.M)


class Contents(NamedTuple):
    checksum: str
    lines: int
    span: TimeSpan | None  # of an export that has times


@dataclass(eq=False)
class OwnFile:
    name: str
    output: Output
    holder: tuple[str, Path]  # the file on disk: this one, or its archive
    member: int = 0

    @property
    def folder(self) -> tuple[Path, str]:
        """Where it lies on disk and, for a member, in its archive."""
        name, path = self.holder
        return (path.parent, "") if name == self.name else (path, self.name.rpartition("/")[0])

    @contextmanager
    def opened(self) -> Iterator[files.InputFile]:
        with closing(files.open_file(*self.holder)) as members:
            yield next(islice(members, self.member, None))

    @cached_property
    def contents(self) -> Contents:
        """The file's checksum, length and times. This reads all of it, so only a choice between files asks."""
        lines, first, last = 0, None, None
        with self.opened() as evidence:
            for block in evidence.blocks(MEGABYTE):
                lines += count_newlines(block)
                if times := _EVENT_TIME.findall(block):
                    first, last = first or times[0], times[-1]
        span = _span(first, last) if first and last and self.output is Output.EXPORT else None
        return Contents(evidence.checksum.hexdigest(), lines, span)

    def can_join(self, span: TimeSpan | None) -> bool:
        """Whether the file adds to an export of that span, which it does only if their times do not overlap."""
        own = self.contents.span
        return own is not None and span is not None and own.is_apart_from(span)


def _span(first: bytes, last: bytes) -> TimeSpan | None:
    try:
        return TimeSpan(parse_time(first.decode()), parse_time(last.decode()))
    except ValueError:
        return None


class Selection:
    def __init__(self, found: list[tuple[str, Path]]) -> None:
        """Looks at each file before a database is opened, as closing a SQLite file would drop that one's locks."""
        self.own: list[OwnFile] = []
        self.chosen: list[OwnFile] = []  # those of `own` that are read
        self._others: list[tuple[str, Path]] = []
        outputs = {path: own_output(files.beginning_of(path), name) for name, path in found}
        for name, path in found:
            if output := outputs[path]:
                self.own.append(OwnFile(name, output, (name, path)))
            elif outputs.get(Path(_SQLITE_SIDE_FILE.sub("", str(path)))) is not Output.DATABASE:
                self._others.append((name, path))

    @property
    def files_read(self) -> list[tuple[str, Path]]:
        return list(dict.fromkeys([*self._others, *(file.holder for file in self.chosen)]))

    def others(self) -> Iterator[tuple[Path, files.InputFile]]:
        """Every file that is not ykreplay's own. Own ones that turn up in an archive are set aside."""
        for name, path in self._others:
            for member, evidence in enumerate(files.open_file(name, path)):
                if output := own_output(text_of(evidence.head), evidence.name):
                    if not any((file.holder[1], file.member) == (path, member) for file in self.own):
                        self.own.append(OwnFile(evidence.name, output, (name, path), member))
                else:
                    yield path, evidence

    def stand_ins(self) -> Iterator[list[OwnFile]]:
        """What to read where there is no other evidence, the best choice first."""
        runs = {file.folder for file in self.own if file.output is Output.REPRODUCED_RUN}
        # What lies in the folder of a reproduced run was made from it.
        originals = [file for file in self.own if file.output is Output.REPRODUCED_RUN or file.folder not in runs]
        for output in Output:
            alike = [file for file in originals if file.output is output]
            if alike and output not in _NEVER_EVIDENCE:
                yield alike if len(alike) == 1 else _compatible(alike)


def _compatible(alike: list[OwnFile]) -> list[OwnFile]:
    """Chooses which of several outputs of one kind to read.

    The oldest file is what the others were made from, unless a later export holds more.
    """
    ranked = sorted(alike, key=lambda file: file.holder[1].stat().st_mtime_ns)
    if alike[0].output is Output.REPRODUCED_RUN:
        return [file for file in alike if file.folder == ranked[0].folder]
    if alike[0].output is not Output.EXPORT:
        return ranked[:1]
    chosen: list[OwnFile] = []
    for file in sorted(ranked, key=lambda file: -file.contents.lines):
        if all(file.can_join(other.contents.span) for other in chosen):
            chosen.append(file)
    return chosen
