"""Cut a file into jobs, each of which any process can turn into a piece of the log."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import documents, fragments, limits, stacks
from ykreplay.eventstore.ingest.files import Evidence
from ykreplay.eventstore.ingest.logs import Place, read_log
from ykreplay.eventstore.ingest.records import LOST_RECORDS, read_records
from ykreplay.eventstore.ingest.reflow import HEADER
from ykreplay.eventstore.ingest.unwrap import lines_in_document
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.pieces import Piece, SourceKind, Tally, make_piece

REPORT = "prose"
CHUNK_BYTES = 2 * limits.MEGABYTE
_SNIFF_BYTES = 64 * 1024
_PASTE_BYTES = limits.MEGABYTE  # a file this small may be a ticket, with objects pasted between its records
_RECORD_START = re.compile(rb"\n[^\n]{0,600}?\d\d:\d\d:\d\d\.\d{3}[^\n]{1,12}?(?:INFO|DEBUG|WARN|ERROR)")
_DOCUMENT_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\["\]])')
# A few lines that are no log records, such as a shell prompt or a fence, before JSON that is ours.
_PREAMBLE = re.compile(
    rb'(?:(?![ \t]*(?:\{\s*"|\[|# ykreplay))(?![^\n]*\.go:\d)[^\n]{0,400}\n){1,8}?'
    rb'(?=\{\s*"(?:[Tt]imestamp|InstanceUUID|apiVersion|Healthy|type|time)"\s*:)'
)
_YAML = re.compile(r"^apiVersion: v1\s*$", re.M)
_BATCH_OR_SNAPSHOT = re.compile(r'"(?:EventRecords|HealthChecks|apiVersion|[Pp]artitions|queuename|nodeID)"')


@dataclass(frozen=True)
class Job:
    read: Callable[[bytes, Any], Piece]
    data: bytes
    context: Any

    def __call__(self) -> Piece:
        return self.read(self.data, self.context)


def jobs(evidence: Evidence, release: str | None = None) -> Iterator[Job]:
    blocks = evidence.blocks(CHUNK_BYTES)
    first = next(blocks, b"")
    head = first[:_SNIFF_BYTES].decode(errors="replace")
    if not (head.strip() or first.strip()) or head.count("\0") > len(head) // 100:
        evidence.problems += [] if evidence.problems else ["binary data" if first.strip() else "empty"]
        return
    if "\n" not in head:
        first, blocks = first.replace(b"\r", b"\n"), (block.replace(b"\r", b"\n") for block in blocks)
    if preamble := _PREAMBLE.match(first):
        first = b"\n" * preamble[0].count(b"\n") + first[preamble.end() :]
    head, blocks = first[:_SNIFF_BYTES].decode(errors="replace"), chain([first], blocks)
    reader = _line_reader(head)
    if reader is None:
        yield Job(partial(read_document, evidence.name), _whole(evidence.name, blocks), release)
        return
    place = Place(head=head.partition("\n")[0][:2000], release=release)
    for chunk, closes in _chunks(evidence.name, blocks):
        yield Job(reader, chunk, replace(place, closes=closes))
        place = replace(place, first_line=place.first_line + chunk.count(b"\n"), opens=False)


def _line_reader(head: str) -> Callable[[bytes, Place], Piece] | None:
    """The reader for a file that can be read a chunk at a time. None for a document."""
    lines = head.strip().split("\n")
    if not _DOCUMENT_START.match(head):
        whole = not HEADER.search(head) and (_YAML.search(head) or stacks.GOROUTINE.search(head))
        return None if whole else read_log_chunk
    if any('"timestampNano"' in line and isinstance(_json_line(line), dict) for line in lines[1:4]):
        return read_stream_chunk
    first = _json_line(lines[0])
    if first is None and len(lines) == 1 and re.match(r'\{"time": ?\S+,\s*"kind"', head):
        return read_events_chunk
    if not isinstance(first, dict) or ("kind" not in first and _BATCH_OR_SNAPSHOT.search(lines[0]) and len(lines) == 1):
        return None
    if "kind" in first and "apiVersion" not in first and (first["kind"] in list(e.KINDS) or "time" in first):
        return read_log_chunk if HEADER.search(head) and first["kind"] not in list(e.KINDS) else read_events_chunk
    if "timestampNano" in first or first.keys() in ({"InstanceUUID"}, {LOST_RECORDS}):
        return read_stream_chunk
    return read_log_chunk if len(lines) > 1 and "EventRecords" not in first else None


def _json_line(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return None


def _whole(name: str, blocks: Iterator[bytes]) -> bytes:
    parts, size = [], 0
    for block in blocks:
        parts.append(block)
        if (size := size + len(block)) > limits.DOCUMENT_BYTES:
            raise LimitExceeded(f"{name} is one document of more than {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB")
    return b"".join(parts)


def _chunks(name: str, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Cut before a record, so that a trace or a wrapped record stays in one chunk. The last is flagged."""
    held = next(blocks)
    for block in blocks:
        record = _RECORD_START.search(block, 0, _SNIFF_BYTES * 4)
        cut = record.start() + 1 if record else block.find(b"\n") + 1
        line_bytes = len(held) - held.rfind(b"\n") + (block.find(b"\n") if cut else len(block))
        own_events = held[:100].lstrip().startswith(b'{"time"')  # a whole dump is one of these lines
        if line_bytes > (limit := limits.DOCUMENT_BYTES if own_events else limits.LINE_BYTES):
            raise LimitExceeded(f"{name} has a line of more than {limit // limits.MEGABYTE} MB")
        if cut and cut < len(block):
            yield held + block[:cut], False
            held = block[cut:]
        else:
            held += block
    yield held, True


def _text(data: bytes) -> str:
    text = data.decode(errors="replace")
    return text.replace("\r\n", "\n") if "\r" in text else text


def read_log_chunk(data: bytes, place: Place) -> Piece:
    text = _text(data)
    tracks, tally = read_log(text, place)
    kind: SourceKind = "log" if any(tracks) or tally.ignored.keys() - {"stack trace"} else "unknown"
    if place.opens and tally.unreadable and len(data) < _PASTE_BYTES:
        pasted_kind, pasted = _pasted(text, tally)
        if pasted and not any(tracks):
            kind, tracks = pasted_kind, []
        tracks += pasted
    if kind == "unknown":
        tally.problems = [what_it_is(text)]
    return make_piece(kind, data, place.first_line, tracks, tally)


def _pasted(text: str, tally: Tally) -> tuple[SourceKind, list[list[e.Event]]]:
    """Objects that stand among other text. One that is quoted twice counts once."""
    kind: SourceKind = "unknown"
    tracks, seen = [], []
    for line, document in fragments.fragments(text) if fragments.may_hold_fragments(text) else []:
        if document not in seen and (found := documents.recognise(document, text, tally, line, partial=True)):
            seen.append(document)
            kind = found[0]
            tracks.append(found[1])
            tally.partial += 1
    return kind, tracks


def _numbered_json(data: bytes, place: Place, tally: Tally) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(_text(data).split("\n"), place.first_line):
        if isinstance(document := _json_line(line), dict):
            yield number, document
        elif line.strip():
            tally.unreadable += 1
            tally.note(f"line {number}: not a JSON object")


def read_stream_chunk(data: bytes, place: Place) -> Piece:
    tally = Tally()
    events = read_records(_numbered_json(data, place, tally), tally, place.opens)
    return make_piece("records", data, place.first_line, [events], tally)


def read_events_chunk(data: bytes, place: Place) -> Piece:
    tally, events = Tally(), []
    for number, document in _numbered_json(data, place, tally):
        try:
            events.append(codec.from_document(document))
            events[-1].line = number
        except ValueError as error:
            tally.unreadable += 1
            tally.note(f"line {number}: {error}")
    return make_piece("events", data, place.first_line, [events], tally)


def read_document(name: str, data: bytes, release: str | None) -> Piece:
    text, tally = _text(data), Tally()
    is_json = _DOCUMENT_START.match(text) is not None
    if not is_json and not _YAML.search(text, 0, _SNIFF_BYTES):
        if any(stacks.PANIC.match(line) for line in text[:_SNIFF_BYTES].split("\n")):
            return read_log_chunk(data, Place(release=release))
        return make_piece("stacks", data, 1, [[stacks.read_goroutines(text)]], tally)
    document = documents.parse_json(text, name) if is_json else documents.parse_yaml(text, name)
    if document is None:
        return _read_broken_document(data, text, release)
    if found := documents.recognise(document, text, tally):
        return make_piece(found[0], data, 1, [found[1]], tally)
    if entries := lines_in_document(document, text):
        return _read_exported_log(data, entries, release)
    tally.note(what_it_is(text))
    return make_piece("unknown", data, 1, [], tally)


def _read_broken_document(data: bytes, text: str, release: str | None) -> Piece:
    """Several documents in one file, one that was cut short, or a log that happens to start with a brace."""
    if HEADER.search(text, 0, _SNIFF_BYTES):
        return read_log_chunk(data, Place(release=release))
    tally = Tally()
    kind, tracks = _pasted(text, tally)
    tally.note("not one whole JSON or YAML document" + (", read as far as possible" if tracks else ""))
    return make_piece(kind, data, 1, tracks, tally)


def _read_exported_log(data: bytes, entries: list[tuple[int, str, str]], release: str | None) -> Piece:
    lines = [(number, line) for number, _, cell in entries for line in cell.rstrip("\r\n").split("\n")]
    tracks, tally = read_log("\n".join(line for _, line in lines), Place(release=release))
    for event in chain.from_iterable(tracks):
        event.line = lines[max(event.line, 1) - 1][0]
    return make_piece("log", data, 1, tracks, tally)


def what_it_is(text: str) -> str:
    """Names what stands in a file that holds no evidence."""
    signs = {
        "a queue configuration": r"^\W*partitions:",
        "a Kubernetes manifest": r"^\W*kind: \w+",
        "a table from kubectl (use -o json)": r"^NAME\s+(?:READY|STATUS)|^NAMESPACE\s+NAME",
        "an error answer from the REST API": r'"status_code"',
        "a web page": r"(?i)<html|<a href",
        "mentions of screenshots": r"(?i)\.(?:png|jpe?g)\b",
        "a list of attachments that are not in the file": r"^\W*Attachments:",
    }
    seen = [what for what, sign in signs.items() if re.search(sign, text[:_SNIFF_BYTES].replace("\n\n", "\n"), re.M)]
    talk = re.search(r"(?i)yunikorn|scheduler|\bpods?\b", text[:_SNIFF_BYTES])
    form = "JSON of another kind" if _DOCUMENT_START.match(text) else REPORT if talk else "text"
    return f"{form} with {', '.join(seen)}" if seen else f"{form} with no scheduler output"
