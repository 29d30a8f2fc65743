"""Cut a file into jobs, each of which any process can turn into a piece of the log."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.documents import is_json, parse_json, parse_yaml
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.formats import event_stream, own_events, scheduler_log
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.recognition import REPORT as REPORT
from ykreplay.eventstore.ingest.recognition import SNIFF_BYTES, read_object, read_pasted, what_it_is
from ykreplay.eventstore.ingest.registry import ChunkPlace, FileContext, Found, LineFormat, TextFormat, formats
from ykreplay.eventstore.ingest.withholding import keep_listed, keep_listed_in_log
from ykreplay.eventstore.store.pieces import Piece, Tally, make_piece

CHUNK_BYTES = 2 * limits.MEGABYTE
_PASTE_BYTES = limits.MEGABYTE  # a file this small may be a ticket, with objects pasted between its records
_RECORD_START = re.compile(rb"\n[^\n]{0,600}?\d\d:\d\d:\d\d[^\n]{1,20}?(?:INFO|DEBUG|WARN|ERROR)")
# A few lines that are no log records, such as a shell prompt or a fence, before JSON that is ours.
_PREAMBLE = re.compile(
    rb'(?:(?![ \t]*(?:\{\s*"|\[|# ykreplay))(?![^\n]*\.go:\d)[^\n]{0,400}\n){1,8}?'
    rb'(?=\{\s*"(?:[Tt]imestamp|InstanceUUID|apiVersion|Healthy|type|time)"\s*:)'
)
_YAML = re.compile(r"^apiVersion: v1\s*$", re.M)


@dataclass(frozen=True)
class Job:
    read: Callable[[bytes, Any], Piece]
    data: bytes
    context: Any

    def __call__(self) -> Piece:
        return self.read(self.data, self.context)


def jobs(evidence: InputFile, release: str | None = None) -> Iterator[Job]:
    blocks = evidence.blocks(CHUNK_BYTES)
    first = next(blocks, b"")
    head = first[:SNIFF_BYTES].decode(errors="replace")
    if not (head.strip() or first.strip()) or head.count("\0") > len(head) // 100:
        if not evidence.problems:
            evidence.problems.append("binary data" if first.strip() else "empty")
        return
    if "\n" not in head:
        first, blocks = first.replace(b"\r", b"\n"), (block.replace(b"\r", b"\n") for block in blocks)
    if preamble := _PREAMBLE.match(first):
        first = b"\n" * preamble[0].count(b"\n") + first[preamble.end() :]
    head, blocks = first[:SNIFF_BYTES].decode(errors="replace"), chain([first], blocks)
    if (shape := _line_format(head)) is None:
        yield Job(partial(read_document, evidence.name), evidence.whole(blocks), release)
        return
    place = ChunkPlace(head=head.partition("\n")[0][:2000], release=release)
    for chunk, closes in _chunks(evidence, blocks):
        yield Job(_chunk_reader(shape), chunk, replace(place, closes=closes))
        place = replace(place, first_line=place.first_line + chunk.count(b"\n"), opens=False)


def _line_format(head: str) -> LineFormat | None:
    """The format that reads the file by lines. None for a file that must be read whole."""
    bare = not is_json(head) and not HEADER.search(head)
    if bare and (_YAML.search(head) or any(shape.recognises(head) for shape in formats(TextFormat))):
        return None
    return next((shape for shape in formats(LineFormat) if shape.recognises(head)), None)


def _chunks(evidence: InputFile, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Cuts the file into chunks, and flags the last. A trace or a wrapped record stays in one chunk."""
    held = next(blocks)
    for block in blocks:
        record = _RECORD_START.search(block, 0, SNIFF_BYTES * 4)
        cut = record.start() + 1 if record else block.find(b"\n") + 1
        line_bytes = len(held) - held.rfind(b"\n") + (block.find(b"\n") if cut else len(block))
        ours = held[:100].lstrip().startswith(b'{"time"')  # a whole dump is one of these lines
        if ours:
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
    if shape.fallback:  # the other formats hold nothing but events
        data = keep_listed_in_log(data)
    text, tally = _text(data), Tally()
    found, noted = [shape.read(text, place, tally)], Tally()
    if shape.fallback and place.opens and tally.unreadable and len(data) < _PASTE_BYTES:
        if pasted := read_pasted(FileContext(text, noted, place.release)):
            # What another format took is no longer a line that was not understood.
            rest = Tally()
            shape.read(_without(text, pasted), place, rest)
            tally.unreadable, tally.problems = rest.unreadable, rest.problems
        tally.problems[:0], tally.partial = noted.problems, tally.partial + noted.partial
        found = found + pasted if any(found[0].tracks) else pasted or found
    if found[0].kind == "unknown":
        tally.problems = [*noted.problems, what_it_is(text)]
    return _piece(found, data, place.first_line, tally)


def _without(text: str, pasted: list[Found]) -> str:
    taken = {number for found in pasted for number in found.lines}
    return "\n".join("" if number in taken else line for number, line in enumerate(text.split("\n"), 1))


@cache
def _chunk_reader(shape: LineFormat) -> Callable[[bytes, ChunkPlace], Piece]:
    return partial(_read_chunk, shape)


read_log_chunk = _chunk_reader(scheduler_log.FORMAT)
read_stream_chunk = _chunk_reader(event_stream.FORMAT)
read_events_chunk = _chunk_reader(own_events.FORMAT)


def read_document(name: str, data: bytes, release: str | None) -> Piece:
    data = keep_listed(data)
    text, tally = _text(data), Tally()
    context = FileContext(text, tally, release)
    parse = None
    if is_json(text):
        parse = parse_json
    elif _YAML.search(text, 0, SNIFF_BYTES) and not _is_written_by_hand(text):
        parse = parse_yaml
    document = parse(text, name) if parse else None
    if document is not None and (whole := read_object(document, context)):
        return _piece([whole], data, 1, tally)
    # Several documents in one file, one that was cut short, or a log that happens to start with a brace.
    if document is None and HEADER.search(text, 0, SNIFF_BYTES):
        return read_log_chunk(data, ChunkPlace(release=release))
    found = read_pasted(context) if document is None or parse is parse_yaml else []
    if parse and document is None:
        tally.note("not one whole JSON or YAML document" + (", read as far as possible" if found else ""))
    elif not found:
        tally.note(what_it_is(text))
    return _piece(found, data, 1, tally)


def _is_written_by_hand(text: str) -> bool:
    """What a cluster holds has UIDs. YAML without them was written by hand, and may have anchors."""
    return "uid:" not in text and any(shape.recognises(text) for shape in formats(TextFormat))


def _piece(found: list[Found], data: bytes, first_line: int, tally: Tally) -> Piece:
    tracks = [track for one in found for track in one.tracks]
    return make_piece(found[0].kind if found else "unknown", data, first_line, tracks, tally)
