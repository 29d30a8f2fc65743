"""The stored form of histories. A chunk has the parts that the fold handed out between two snapshots.

Each kind of history is kept as one compressed column for each field of its class. Figures are summed from the
columns that they need, and everything else gets its objects back. Making the columns from stored objects instead
would cost `stats` 2 s on a log of 2 GB.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import count
from operator import attrgetter
from struct import pack, unpack
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.fsm.history import ApplicationHistory, History, PodHistory
from ykreplay.fsm.state import Mark

Part = TypeVar("Part", bound=History)

_NO_MARK = -1  # in place of an event's number


class Columns(Struct, array_like=True, gc=False):
    """The histories of one kind in one chunk. Every entry is compressed."""

    numbers: dict[str, bytes] = {}  # little-endian, of 64 bits
    labels: dict[str, bytes] = {}  # a JSON list, into which the numbers of the same name are indexes
    values: dict[str, bytes] = {}  # a JSON list with a value for each row

    def put_numbers(self, name: str, numbers: Sequence[int]) -> None:
        self.numbers[name] = compress(pack(f"<{len(numbers)}q", *numbers))

    def put_labels(self, name: str, labels: Iterable[Any]) -> None:
        codes: dict[Any, int] = defaultdict(count().__next__)
        self.put_numbers(name, list(map(codes.__getitem__, labels)))
        self.labels[name] = compress(msgspec.json.encode(list(codes)))

    def put_times(self, name: str, marks: Iterable[Mark | None]) -> None:
        """Stores 0 for a step that was not seen, and minus its event's number for one of unknown time."""
        self.put_numbers(name, [0 if mark is None else mark.time or -mark.seq for mark in marks])

    def packed(self, name: str) -> bytes:
        return decompress(self.numbers[name])

    def unpacked(self, name: str) -> Sequence[int]:
        packed = self.packed(name)
        return unpack(f"<{len(packed) // 8}q", packed)

    def labels_of(self, name: str) -> list[Any]:
        return msgspec.json.decode(decompress(self.labels[name]), type=list)


def identity(name: str) -> int:
    """A number that stands for a UID or a name in a column."""
    return xxh3_64_intdigest(name.encode()) >> 1


def to_chunk(parts: Iterable[History]) -> bytes:
    by_kind: dict[type[History], list[History]] = defaultdict(list)
    for part in parts:
        by_kind[type(part)].append(part)
    return msgspec.msgpack.encode({kind.__name__: to_columns(kind, some) for kind, some in by_kind.items()})


def to_columns(kind: type[Part], parts: Sequence[Part]) -> Columns:
    columns = Columns()
    for name, (form, _) in _fields(kind).items():
        values = list(map(attrgetter(name), parts))
        if form == "mark":
            columns.put_times(name, values)
            columns.put_numbers(f"{name}.seq", [_NO_MARK if mark is None else mark.seq for mark in values])
        elif form == "text":
            columns.put_labels(name, values)
        else:
            columns.values[name] = compress(msgspec.json.encode(values))  # JSON, as a size can outgrow 64 bits
    if kind in _FOR_FIGURES:
        _FOR_FIGURES[kind](columns, parts)
    return columns


def _pod_figures(columns: Columns, pods: Sequence[PodHistory]) -> None:
    waits = [pod.wait for pod in pods]
    columns.put_numbers("wait", [-1 if wait is None else wait for wait in waits])
    columns.put_numbers("placeholder", [bool(pod.placeholder) for pod in pods])
    columns.put_numbers("identity", [identity(pod.uid) for pod in pods])
    columns.put_numbers("name_identity", [identity(pod.name or pod.uid) for pod in pods])
    columns.put_labels("namespace", [pod.namespace for pod in pods])
    columns.put_labels("size", [None if pod.resource is None else tuple(pod.resource.items()) for pod in pods])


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
    return None if section is None else _decode_columns(section)


_decode_sections = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_columns = msgspec.msgpack.Decoder(Columns).decode


def parts_in(chunk: bytes, kind: type[Part]) -> list[Part]:
    columns = columns_in(chunk, kind)
    return from_columns(kind, columns) if columns else []


def from_columns(kind: type[Part], columns: Columns, rows: Sequence[int] | None = None) -> list[Part]:
    """The histories in those rows, or in all."""
    return list(map(kind, *(field_in(kind, columns, name, rows) for name in _fields(kind))))


def field_in(kind: type[History], columns: Columns, name: str, rows: Sequence[int] | None = None) -> Sequence[Any]:
    """The values of one field in those rows, or in all."""

    def chosen(values: Sequence[Any]) -> Sequence[Any]:
        return values if rows is None else [values[row] for row in rows]

    form, decode = _fields(kind)[name]
    if form == "mark":
        pairs = zip(chosen(columns.unpacked(f"{name}.seq")), chosen(columns.unpacked(name)), strict=True)
        return [None if seq == _NO_MARK else Mark(seq, 0 if time == -seq else time) for seq, time in pairs]
    if form == "text":
        return list(map(columns.labels_of(name).__getitem__, chosen(columns.unpacked(name))))
    return chosen(decode(decompress(columns.values[name])))


@cache
def _fields(kind: type[History]) -> dict[str, tuple[str, Callable[[bytes], list[Any]]]]:
    """The form in which each field is stored, and the decoder of a JSON list of its values."""
    return {
        field.name: (_form_of(field.type), msgspec.json.Decoder(GenericAlias(list, field.type)).decode)
        for field in msgspec.structs.fields(kind)
    }


def _form_of(annotation: Any) -> Literal["mark", "text", "other"]:
    if annotation in (Mark, Mark | None):
        return "mark"
    return "text" if _is_text(annotation) else "other"


def _is_text(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType, Literal):
        return all(map(_is_text, get_args(annotation)))
    return annotation in (str, NoneType) or isinstance(annotation, str)
