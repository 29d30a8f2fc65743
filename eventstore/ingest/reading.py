"""Cut a file into jobs, each of which any process can turn into a piece of the log."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.cutting import is_in_time, within
from ykreplay.eventstore.ingest.documents import is_json, parse_json, parse_yaml
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.formats import event_stream, own_events, scheduler_log
from ykreplay.eventstore.ingest.logs.reflow import HEADER, STAMP
from ykreplay.eventstore.ingest.recognition import REPORT as REPORT
from ykreplay.eventstore.ingest.recognition import SNIFF_BYTES, read_object, read_pasted, what_it_is
from ykreplay.eventstore.ingest.registry import ChunkPlace, FileContext, Found, LineFormat, TextFormat, formats
from ykreplay.eventstore.ingest.withholding import keep_listed, keep_listed_in_log
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.scanning import count_newlines
from ykreplay.eventstore.store.pieces import OUTSIDE, Piece, Tally, make_piece
from ykreplay.eventstore.whole_files import is_utf16

CHUNK_BYTES = 2 * limits.MEGABYTE
_PASTE_BYTES = limits.MEGABYTE  # a file this small may be a ticket, with objects pasted between its records
_TITLES_LENGTH = 2000  # of the first line of a CSV export
_RECORD_START = re.compile(rb"\n[^\n]{0,600}?\d\d:\d\d:\d\d[^\n]{1,20}?(?:INFO|DEBUG|WARN|ERROR)")
# A few lines that are no log records, such as a shell prompt or a fence, before JSON that is ours.
_PREAMBLE = re.compile(
    rb'(?:(?![ \t]*(?:\{\s*"|\[|# ykreplay))(?![^\n]*\.go:\d)[^\n]{0,400}\n){1,8}?'
    rb'(?=\{\s*"(?:[Tt]imestamp|InstanceUUID|apiVersion|Healthy|type|time)"\s*:)'
)
_WHOLE_RECORD = re.compile(rf"^{STAMP}\t[A-Z]+\t.*\t\{{.*\}}$", re.M)
_TITLES = re.compile(r'[\w@." -]*(?:[,;\t][\w@." -]*)+\r?')
_YAML = re.compile(r"^apiVersion: v1\s*$", re.M)


@dataclass(frozen=True)
class Job:
    """Some bytes of a file, and how to read them."""

    read: Callable[[bytes, Any], Piece]
    data: bytes
    context: Any

    def __call__(self) -> Piece:
        return self.read(self.data, self.context)


@dataclass(frozen=True)
class OpenedText:
    """A file that holds text, and is yet to be read."""

    evidence: InputFile
    blocks: Iterator[bytes]
    shape: LineFormat | None  # None for a file that must be read whole
    first_line: str
    plain_path: Path | None  # where it lies, if its bytes on disk are the text and so can be read from any offset

    def chunks(self, place: ChunkPlace) -> Iterator[tuple[bytes, ChunkPlace]]:
        """Each chunk with its place, given that of the first."""
        place = replace(place, head=self.first_line)
        for chunk, closes in _chunks(self.evidence, self.blocks):
            yield chunk, replace(place, closes=closes)
            place = replace(place, first_line=place.first_line + count_newlines(chunk), opens=False)

    def job(self, chunk: bytes, place: ChunkPlace) -> Job:
        return Job(_chunk_reader(self.shape), chunk, place)

    def document_job(self, release: str | None, window: Window | None) -> Job:
        return Job(partial(read_document, self.evidence.name, window=window), self.evidence.whole(self.blocks), release)


def jobs(evidence: InputFile, release: str | None = None, window: Window | None = None) -> Iterator[Job]:
    """The jobs that together go through all of the file. With a window, they keep only what lies in it."""
    text = recognised(evidence)
    if text is None:
        return
    if text.shape is None:
        yield text.document_job(release, window)
        return
    for chunk, place in text.chunks(ChunkPlace(release=release, window=window)):
        yield text.job(chunk, place)


def recognised(evidence: InputFile) -> OpenedText | None:
    """Tells from its beginning how the file is to be read. None if it holds no text, which its `problems` then say."""
    blocks = evidence.blocks(CHUNK_BYTES)
    first = next(blocks, b"")
    head = first[:SNIFF_BYTES].decode(errors="replace")
    if not first.strip() or head.count("\0") > len(head) // 100:
        if not evidence.problems:
            evidence.problems.append("binary data" if first.strip() else "empty")
        return None
    plain_path = None if is_utf16(evidence.head) else evidence.plain_path
    if "\n" not in head:  # its lines may end in a carriage return alone
        first, blocks = first.replace(b"\r", b"\n"), (block.replace(b"\r", b"\n") for block in blocks)
        plain_path = None
    if preamble := _PREAMBLE.match(first):
        first = b"\n" * preamble[0].count(b"\n") + first[preamble.end() :]
    head = first[:SNIFF_BYTES].decode(errors="replace")
    first_line = head.partition("\n")[0][:_TITLES_LENGTH]
    return OpenedText(evidence, chain([first], blocks), _line_format(head), first_line, plain_path)


def _line_format(head: str) -> LineFormat | None:
    """The format that reads the file by lines. None for a file that must be read whole."""
    is_other_text = not is_json(head) and not HEADER.search(head)
    if is_other_text and (_YAML.search(head) or any(shape.recognises(head) for shape in formats(TextFormat))):
        return None
    return next((shape for shape in formats(LineFormat) if shape.recognises(head)), None)


def _chunks(evidence: InputFile, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Cuts the file into chunks, and flags the last. A trace or a wrapped record stays in one chunk."""
    held = next(blocks)
    for block in blocks:
        record = _RECORD_START.search(block, 0, SNIFF_BYTES * 4)
        cut = record.start() + 1 if record else block.find(b"\n") + 1
        line_bytes = len(held) - held.rfind(b"\n") + (block.find(b"\n") if cut else len(block))
        is_export = held[:100].lstrip().startswith(b'{"time"')  # in which a whole dump is one line
        if is_export:
            evidence.check_document(line_bytes)
        elif line_bytes > limits.LINE_BYTES:
            raise LimitExceeded(f"{evidence.name} has a line of more than {limits.LINE_BYTES // limits.MEGABYTE} MB")
        if cut and cut < len(block):
            yield held + block[:cut], False
            held = block[cut:]
        else:
            held += block
    yield held, True


def _text(data: bytes) -> str:
    text = data.decode(errors="replace")
    return text.replace("\r\n", "\n") if "\r" in text else text


def _read_chunk(shape: LineFormat, data: bytes, place: ChunkPlace) -> Piece:
    """Reads a chunk by lines and, if it is a short text with prose in it, also what was pasted there."""
    if shape.fallback:  # the other formats hold nothing but events
        data = keep_listed_in_log(data)
    text, tally = _text(data), Tally()
    found, noted = [shape.read(text, place, tally)], Tally()
    may_be_paste = shape.fallback and place.opens and len(data) < _PASTE_BYTES
    if may_be_paste and _has_prose(shape, text, place, tally):
        # A record's fields may look like a piece of a dump or a health result, but the log's reader has had them.
        context = FileContext(_WHOLE_RECORD.sub("", text), noted, place.release)
        pasted = [one for one in read_pasted(context) if is_in_time(one, place.window)]
        if pasted:
            # What another format took is no longer a line that was not understood.
            rest = Tally()
            shape.read(_without(text, pasted), place, rest)
            tally.unreadable, tally.problems = rest.unreadable, rest.problems
            found = found + pasted if any(found[0].tracks) else pasted
        tally.problems[:0] = noted.problems
        tally.partial += noted.partial
    if place.window and _TITLES.fullmatch(place.head):
        tally.titles = place.head
    if found[0].kind == "unknown":
        tally.problems = [*noted.problems, what_it_is(text)]
    return _piece(found, data, place.first_line, tally, place.window)


def _has_prose(shape: LineFormat, text: str, place: ChunkPlace, tally: Tally) -> bool:
    """Whether any line is no record. The `tally` of a window does not say that of the lines outside it."""
    if not tally.unreadable and OUTSIDE in tally.ignored:
        tally = Tally()
        shape.read(text, replace(place, window=None), tally)
    return tally.unreadable > 0


def _without(text: str, pasted: list[Found]) -> str:
    """Empties the lines that other formats took."""
    taken = {number for found in pasted for number in found.lines}
    return "\n".join("" if number in taken else line for number, line in enumerate(text.split("\n"), 1))


@cache
def _chunk_reader(shape: LineFormat) -> Callable[[bytes, ChunkPlace], Piece]:
    return partial(_read_chunk, shape)


read_log_chunk = _chunk_reader(scheduler_log.FORMAT)
read_stream_chunk = _chunk_reader(event_stream.FORMAT)
read_events_chunk = _chunk_reader(own_events.FORMAT)


def read_document(name: str, data: bytes, release: str | None, window: Window | None = None) -> Piece:
    """Reads a file that cannot be read by lines: JSON, YAML, or text with such things pasted into it."""
    data = keep_listed(data)
    text, tally = _text(data), Tally()
    context = FileContext(text, tally, release, window=window)
    parse = None
    if is_json(text):
        parse = parse_json
    elif _YAML.search(text, 0, SNIFF_BYTES) and not _is_written_by_hand(text):
        parse = parse_yaml
    document = parse(text, name) if parse else None
    if document is not None and (whole := read_object(document, context)):
        return _piece([whole], data, 1, tally, window)
    # Several documents in one file, one that was cut short, or a log that happens to start with a brace.
    if document is None and HEADER.search(text, 0, SNIFF_BYTES):
        return read_log_chunk(data, ChunkPlace(release=release, window=window))
    found = read_pasted(context) if document is None or parse is parse_yaml else []
    if parse and document is None:
        tally.note("not one whole JSON or YAML document" + (", read as far as possible" if found else ""))
    elif not found:
        tally.note(what_it_is(text))
    return _piece(found, data, 1, tally, window)


def _is_written_by_hand(text: str) -> bool:
    """What a cluster holds has UIDs. YAML without them was written by hand, and may have anchors."""
    return "uid:" not in text and any(shape.recognises(text) for shape in formats(TextFormat))


def _piece(found: list[Found], data: bytes, first_line: int, tally: Tally, window: Window | None) -> Piece:
    tracks = [track for one in found for track in within(one, window, tally).tracks]
    return make_piece(found[0].kind if found else "unknown", data, first_line, tracks, tally)
