"""The stored form of histories. A chunk has the parts that the fold handed out between two snapshots.

Each kind of history is kept as one column for each field of its class, and compressed by itself. Figures are summed
from the columns, and everything else gets its objects back. Making the columns from stored objects instead
would cost `stats` 0.1 s for every 100 MB of log.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from operator import attrgetter
from struct import pack, unpack, unpack_from
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.fsm.history import ApplicationHistory, History, PodHistory, ReservationHistory, SettingsHistory
from ykreplay.fsm.state import Mark

Part = TypeVar("Part", bound=History)

_FOREVER = 2**63 - 1
_SPAN = "span"  # the section with the times between which a chunk's pods, applications and reservations lasted
_LASTING = (PodHistory, ApplicationHistory, ReservationHistory)
_NO_MARK = -1  # in place of an event's number
_UNIQUE_TEXTS = ("uid", "name")  # labels would save nothing, and nobody groups by them


class Columns(Struct, array_like=True, gc=False):
    """The histories of one kind in one chunk."""

    numbers: dict[str, bytes] = {}  # little-endian, of 64 bits
    labels: dict[str, bytes] = {}  # a JSON list, into which the numbers of the same name are indexes
    rest: bytes = b""  # what only objects need, compressed apart: the marks' events, and JSON lists

    def put_numbers(self, name: str, numbers: Sequence[int]) -> None:
        self.numbers[name] = _packed(numbers)

    def put_labels(self, name: str, labels: Iterable[Any]) -> None:
        codes: dict[Any, int] = defaultdict(count().__next__)
        self.put_numbers(name, list(map(codes.__getitem__, labels)))
        self.labels[name] = msgspec.json.encode(list(codes))

    def put_times(self, name: str, marks: Iterable[Mark | None]) -> None:
        """Stores 0 for a step that was not seen, and minus its event's number for one of unknown time."""
        self.put_numbers(name, [0 if mark is None else mark.time or -mark.seq for mark in marks])

    def unpacked(self, name: str, rows: Sequence[int] | None = None) -> Sequence[int]:
        return _unpacked(self.numbers[name], rows)

    def labels_of(self, name: str) -> list[Any]:
        labels: list[Any] = msgspec.json.decode(self.labels[name])
        return labels

    def codes_of(self, name: str, wanted: Collection[Any]) -> set[int]:
        return {code for code, label in enumerate(self.labels_of(name)) if label in wanted}


def _packed(numbers: Sequence[int]) -> bytes:
    return pack(f"<{len(numbers)}q", *numbers)


def _unpacked(packed: bytes, rows: Sequence[int] | None) -> Sequence[int]:
    if rows is not None:
        return [unpack_from("<q", packed, 8 * row)[0] for row in rows]
    return unpack(f"<{len(packed) // 8}q", packed)


def identity(name: str) -> int:
    """A number that stands for a UID or a name in a column."""
    return xxh3_64_intdigest(name.encode()) >> 1


def to_chunk(parts: Iterable[History], until: int = _FOREVER) -> bytes:
    """`until` is a time by which all of the parts had ended."""
    by_kind: dict[type[History], list[Any]] = defaultdict(list)
    for part in parts:
        by_kind[type(part)].append(part)
    encode = msgspec.msgpack.encode
    sections = {kind.__name__: compress(encode(to_columns(kind, some))) for kind, some in by_kind.items()}
    if any(step.reason == "restart" for step in by_kind[SettingsHistory]):
        until = _FOREVER  # these lives may go on in any later chunk
    return encode(sections | {_SPAN: encode((min(_beginnings(by_kind), default=until), until))})


def _beginnings(by_kind: dict[type[History], list[Any]]) -> Iterator[int]:
    for pod in by_kind[PodHistory]:
        yield pod.arrived.time if pod.arrived and not pod.found_running else 0
    yield from (application.stages[0].at.time for application in by_kind[ApplicationHistory] if application.stages)
    yield from (reservation.since for reservation in by_kind[ReservationHistory])


def narrowed(chunk: bytes, since: int, until: int) -> bytes:
    """The chunk, without its pods, applications and reservations if none of them lasted into that stretch of time."""
    sections = _decode_sections(chunk)
    first, last = msgspec.msgpack.decode(sections[_SPAN])
    if first <= until and since <= last:
        return chunk
    for kind in _LASTING:
        sections.pop(kind.__name__, None)
    return msgspec.msgpack.encode(sections)


def changed(chunk: bytes, change: Callable[[Any], Any]) -> bytes:
    """The chunk with `change` applied to every part. It must alter nothing but texts, and keep different ones apart."""
    sections = _decode_sections(chunk)
    for kind in History.__subclasses__():
        if columns := columns_in(chunk, kind):
            if kind is PodHistory:
                _change_pods(columns, change)
            else:
                columns = to_columns(kind, change(from_columns(kind, columns)))
            sections[kind.__name__] = compress(msgspec.msgpack.encode(columns))
    return msgspec.msgpack.encode(sections)


def _change_pods(columns: Columns, change: Callable[[Any], Any]) -> None:
    """Column by column, which takes a third of the time of going through objects."""
    for name in columns.labels.keys() - {"ending", "resource"}:  # an ending is a word of ours
        columns.labels[name] = msgspec.json.encode(change(columns.labels_of(name)))
    sizes = [size and list(change(dict(size)).items()) for size in columns.labels_of("resource")]
    columns.labels["resource"] = msgspec.json.encode(sizes)
    rest = msgspec.msgpack.decode(decompress(columns.rest))
    for name, (form, decode) in _fields(PodHistory).items():
        if form == "other" and b'"' in rest[name]:  # JSON without a quote has no text
            rest[name] = msgspec.json.encode(change(decode(rest[name])))
    columns.rest = compress(msgspec.msgpack.encode(rest))
    _put_pod_names(columns, msgspec.json.decode(rest["uid"]), msgspec.json.decode(rest["name"]))


def pods_in(chunks: Iterable[bytes], field: str, wanted: Collection[Any]) -> list[PodHistory]:
    """The parts whose field has one of those values, or for a mark one of those times. Only they become objects."""
    if field == "uid":
        field, wanted = "identity", set(map(identity, wanted))
    parts = []
    for columns in filter(None, (columns_in(chunk, PodHistory) for chunk in chunks)):
        numbers = columns.codes_of(field, wanted) if field in columns.labels else wanted
        if rows := [row for row, number in enumerate(columns.unpacked(field)) if number in numbers]:
            parts += from_columns(PodHistory, columns, rows)
    return parts


def to_columns(kind: type[Part], parts: Sequence[Part]) -> Columns:
    columns, rest = Columns(), {}
    for name, (form, _) in _fields(kind).items():
        values = list(map(attrgetter(name), parts))
        if form == "mark":
            columns.put_times(name, values)
            rest[name] = _packed([_NO_MARK if mark is None else mark.seq for mark in values])
        elif form == "text":
            columns.put_labels(name, values)
        elif form == "size":
            columns.put_labels(name, [None if size is None else tuple(size.items()) for size in values])
        else:
            rest[name] = msgspec.json.encode(values)  # JSON, as an amount can outgrow 64 bits
    columns.rest = compress(msgspec.msgpack.encode(rest))
    if kind in _FOR_FIGURES:
        _FOR_FIGURES[kind](columns, parts)
    return columns


def _pod_figures(columns: Columns, pods: Sequence[PodHistory]) -> None:
    waits = [pod.wait for pod in pods]
    columns.put_numbers("wait", [-1 if wait is None else wait for wait in waits])
    columns.put_numbers("placeholder", [bool(pod.placeholder) for pod in pods])
    columns.put_numbers("interrupted", [bool(pod.steps_across_runs) for pod in pods])
    _put_pod_names(columns, [pod.uid for pod in pods], [pod.name for pod in pods])
    columns.put_labels("namespace", [pod.namespace for pod in pods])


def _put_pod_names(columns: Columns, uids: Sequence[str], names: Sequence[str | None]) -> None:
    columns.put_numbers("identity", list(map(identity, uids)))
    columns.put_numbers("name_identity", [identity(name or uid) for uid, name in zip(uids, names, strict=True)])


def _application_figures(columns: Columns, applications: Sequence[ApplicationHistory]) -> None:
    columns.put_times("running", [one.running for one in applications])
    columns.put_times("idle", [one.stopped_running for one in applications])
    columns.put_times("gave_up", [one.gave_up for one in applications])


# Columns that follow from the fields, and are stored so that the figures need no object for each row.
_FOR_FIGURES: dict[type[History], Callable[[Columns, Any], None]] = {
    PodHistory: _pod_figures,
    ApplicationHistory: _application_figures,
}


def columns_in(chunk: bytes, kind: type[History]) -> Columns | None:
    """None if the chunk has no history of that kind."""
    section = _decode_sections(chunk).get(kind.__name__)
    return None if section is None else _decode_columns(decompress(section))


_decode_sections = msgspec.msgpack.Decoder(dict[str, bytes]).decode
_decode_columns = msgspec.msgpack.Decoder(Columns).decode
_split_json_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def parts_in(chunk: bytes, kind: type[Part]) -> list[Part]:
    columns = columns_in(chunk, kind)
    return from_columns(kind, columns) if columns else []


def from_columns(kind: type[Part], columns: Columns, rows: Sequence[int] | None = None) -> list[Part]:
    """The histories in those rows, or in all."""
    return list(map(kind, *fields_in(kind, columns, _fields(kind), rows)))


def fields_in(
    kind: type[History], columns: Columns, names: Iterable[str], rows: Sequence[int] | None = None
) -> Iterator[Sequence[Any]]:
    """The values of each of those fields, in those rows or in all."""
    rest = msgspec.msgpack.decode(decompress(columns.rest))
    for name in names:
        form, decode = _fields(kind)[name]
        if form == "mark":
            pairs = zip(_unpacked(rest[name], rows), columns.unpacked(name, rows), strict=True)
            yield [None if seq == _NO_MARK else Mark(seq, 0 if time == -seq else time) for seq, time in pairs]
        elif form == "text":
            yield list(map(columns.labels_of(name).__getitem__, columns.unpacked(name, rows)))
        elif form == "size":
            sizes = [None if items is None else dict(items) for items in columns.labels_of(name)]
            yield [size and size.copy() for size in map(sizes.__getitem__, columns.unpacked(name, rows))]
        else:
            yield decode(_only(rows, rest[name]))


def _only(rows: Sequence[int] | None, json_list: bytes) -> bytes:
    """The list with only those rows, none of which is decoded."""
    if rows is None:
        return json_list
    items = _split_json_list(json_list)
    return msgspec.json.encode([items[row] for row in rows])


@cache
def _fields(kind: type[History]) -> dict[str, tuple[str, Callable[[bytes], list[Any]]]]:
    """The form in which each field is stored, and the decoder of a JSON list of its values."""
    return {
        field.name: (_form_of(field.name, field.type), msgspec.json.Decoder(GenericAlias(list, field.type)).decode)
        for field in msgspec.structs.fields(kind)
    }


def _form_of(name: str, annotation: Any) -> Literal["mark", "size", "text", "other"]:
    if annotation in (Mark, Mark | None):
        return "mark"
    if annotation == Resource | None:
        return "size"
    return "text" if _is_text(annotation) and name not in _UNIQUE_TEXTS else "other"


def _is_text(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType, Literal):
        return all(map(_is_text, get_args(annotation)))
    return annotation in (str, NoneType) or isinstance(annotation, str)
