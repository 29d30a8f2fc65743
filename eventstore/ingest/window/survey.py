"""A first look at the files: which times each covers, and when the dumps were taken."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.formats import event_stream
from ykreplay.eventstore.ingest.logs.reflow import RECORD_STAMP
from ykreplay.eventstore.ingest.reading import read_document, recognised
from ykreplay.eventstore.ingest.registry import ChunkPlace
from ykreplay.eventstore.ingest.window import seeking, stamps
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.times import TimeSpan
from ykreplay.eventstore.store.pieces import DATED, Piece, SourceKind
from ykreplay.eventstore.store.rows import unpack

Opened = Iterable[tuple[Path, InputFile]]
FileKey = tuple[Path, str]  # the file on disk, and its name or that of a member

# How every release begins a dump.
_DUMP_START = re.compile(rb'\s*\{\s*"timestamp":\s*(\d{19}),\s*"partitions"', re.I)
_DUMP_KEY = re.compile(rb'"[Tt]imestamp"')
# As logrotate and the kubelet name a log's older parts: `x.log.1`, `x.log-20261225.gz`, `0.log.20261225-163713.gz`.
_PART_OF_LOG = re.compile(r"(?P<log>.*\.log)(?P<rotation>[.-]\d[\d-]*)?(?:\.(?:gz|zst|xz|bz2))?", re.S)
_GIVE_UP_AFTER_CHUNKS = 24  # of a file that shows no time


@dataclass
class SurveyedFile:
    kind: SourceKind = "unknown"  # known only if it has times
    span: TimeSpan | None = None  # of its log lines, event records and dumps
    dumps: list[int] = field(default_factory=list)
    outline: seeking.Outline | None = None
    is_unfinished: bool = False  # only its beginning was looked at

    def add(self, kind: SourceKind, span: TimeSpan | None) -> None:
        if span is not None:
            self.kind, self.span = kind, stamps.span_of_times([*span, *(self.span or ())])


class FileSurvey:
    """What a first look shows of each file, by its path and name."""

    def __init__(self, opened: Callable[[], Opened], progress: Callable[[Path, InputFile], None]) -> None:
        """`opened` gives the files afresh. `progress` is called now and then while one is decompressed."""
        self.files: dict[FileKey, SurveyedFile] = {}
        self._progress = progress
        for path, evidence in opened():
            # An archive may hold two members of one name, which then count as one.
            surveyed = self.files.setdefault((path, evidence.name), SurveyedFile())
            self._look_at(path, evidence, surveyed, may_stop_early=_is_rotated(evidence.name))
        self._end_rotated_logs()
        if any(surveyed.is_unfinished for surveyed in self.files.values()):
            for path, evidence in opened():
                surveyed = self.files.setdefault((path, evidence.name), SurveyedFile())
                if surveyed.is_unfinished:
                    self._look_at(path, evidence, surveyed, may_stop_early=False)

    @property
    def span(self) -> TimeSpan | None:
        return stamps.span_of_times(time for surveyed in self.files.values() for time in surveyed.span or ())

    def last_dump_before(self, time: int) -> int:
        """Zero if there is none."""
        return max((dump for file in self.files.values() for dump in file.dumps if dump < time), default=0)

    def _look_at(self, path: Path, evidence: InputFile, surveyed: SurveyedFile, may_stop_early: bool) -> None:
        surveyed.is_unfinished = False
        if (dump := _DUMP_START.match(evidence.head)) and (time := stamps.time_of(dump[1])):
            surveyed.add("dump", TimeSpan(time, time))
            surveyed.dumps.append(time)
            return
        text = recognised(evidence)
        if text is None:
            return
        if text.shape is None:
            _look_at_document(evidence.name, evidence.whole(text.blocks), surveyed)
            return
        kind = "records" if text.shape is event_stream.FORMAT else "log"
        if text.shape.stamp and text.plain_path and (outline := seeking.outline_of(text.plain_path, text.shape.stamp)):
            surveyed.outline = outline
            surveyed.add(kind, outline.span)
            return
        for count, (chunk, place) in enumerate(text.chunks(ChunkPlace())):
            self._progress(path, evidence)
            span = stamps.span_of_text(chunk, text.shape.stamp) if text.shape.stamp else None
            if span is None:
                _note_piece(text.job(chunk, place)(), surveyed)
            surveyed.add(kind, span)
            if span and may_stop_early and not place.closes:
                surveyed.is_unfinished = True
                return
            if not surveyed.span and count > _GIVE_UP_AFTER_CHUNKS:
                return

    def _end_rotated_logs(self) -> None:
        """Takes each older part of a log to end where the next begins, which spares decompressing it."""
        parts: dict[str, list[SurveyedFile]] = {}
        for (path, name), surveyed in self.files.items():
            if surveyed.span and (part := _PART_OF_LOG.fullmatch(name)):
                parts.setdefault(f"{path.parent}/{part['log']}", []).append(surveyed)
        for alike in parts.values():
            for surveyed in alike:
                if surveyed.is_unfinished and (following := _start_of_next(surveyed, alike)):
                    surveyed.add(surveyed.kind, TimeSpan(following, following))
                    surveyed.is_unfinished = False


def _is_rotated(name: str) -> bool:
    part = _PART_OF_LOG.fullmatch(name)
    return part is not None and part["rotation"] is not None


def _start_of_next(part: SurveyedFile, alike: list[SurveyedFile]) -> int:
    """Zero if no other part begins after all that was seen of this one."""
    seen_until = part.span.latest_ns if part.span else 0
    starts = (other.span.earliest_ns for other in alike if other.span)
    return min((start for start in starts if start > seen_until), default=0)


def _look_at_document(name: str, data: bytes, surveyed: SurveyedFile) -> None:
    """Parses it only if it may be a dump."""
    if _DUMP_KEY.search(data):
        _note_piece(read_document(name, data, None), surveyed)
    if surveyed.span is None:
        surveyed.add("records", stamps.span_of_times(stamps.all_times(data, event_stream.RECORD_TIME)))
        surveyed.add("log", stamps.span_of_text(data, RECORD_STAMP))


def _note_piece(piece: Piece, surveyed: SurveyedFile) -> None:
    """The slow way, for text that shows its times only when it is read."""
    if piece.kind not in DATED:
        return
    for batch in piece.batches:
        events = list(unpack(batch.rows))
        dumps = [event.time for event in events if isinstance(event, DumpTaken) and event.time]
        surveyed.dumps += dumps
        times = (event.time for event in events if event.origin != "snapshot")
        surveyed.add(piece.kind, stamps.span_of_times([*dumps, *times]))
