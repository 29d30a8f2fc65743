"""Events as rows of small integers, which is how they travel between processes and rest in the database.

A row is a time, a line and seven references: the kind, the five names, and the JSON of all other
fields. Those other fields repeat (one edge, one size), so a few thousand texts serve millions of rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import msgspec
from blake3 import blake3
from msgspec import Struct
from msgspec.structs import astuple, replace

from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import Event, Notice

NAME_FIELDS = ("pod", "application", "node", "alias", "peer")
MAX_NAME_LENGTH = 600  # Kubernetes allows 253 for a name and 63 for a namespace


class Rows(Struct, array_like=True, gc=False):
    """Columns, with texts numbered in order of first use. Name 0 is "none"."""

    times: list[int]
    lines: list[int]
    name_columns: list[list[int]]
    detail_column: list[int]
    names: list[str | None]
    details: list[str]

    def digest(self) -> bytes:
        return blake3(codec.encode(self)).digest()

    def summary(self) -> dict[str, Any]:
        """The columns of a batch that let it be placed and searched without being read."""
        return {
            "earliest_ns": min(filter(None, self.times), default=0),
            "latest_ns": max(self.times, default=0),
            "kinds": " ".join(sorted(set(map(kind_of, self.details)))),
        }


to_bytes = msgspec.msgpack.Encoder().encode
from_bytes = msgspec.msgpack.Decoder(Rows).decode

NO_ROWS = Rows([], [], [[] for _ in NAME_FIELDS], [], [None], [])


def kind_of(detail: str) -> str:
    return detail[len('{"kind":"') : detail.index('"', len('{"kind":"'))]


def pack(events: Sequence[Event], complain: Callable[[Notice], None]) -> Rows:
    """Turns events into rows, and checks their types. There must be at least one."""
    try:
        return _pack_checked(events)
    except (TypeError, ValueError, OverflowError):
        checked = list(map(_or_notice, events))
    for event, kept in zip(events, checked, strict=True):
        if kept is not event and isinstance(kept, Notice):
            complain(kept)
    return _pack_checked(checked)


def _pack_checked(events: Sequence[Event]) -> Rows:
    bare = [replace(e, time=0, line=0, pod=None, application=None, node=None, alias=None, peer=None) for e in events]
    times, lines, *columns = islice(zip(*map(astuple, events), strict=False), 2 + len(NAME_FIELDS))
    rows = number(list(times), list(lines), columns, map(codec.encode, bare))
    for name in rows.names[1:]:
        if type(name) is not str or len(name) > MAX_NAME_LENGTH or "\0" in name:
            raise ValueError("not a name")
    for detail in rows.details:
        codec.decode(detail)
    if rows.times and not 0 <= min(rows.times) <= max(rows.times) < 2**63:
        raise ValueError("not a time")
    return rows


def _or_notice(event: Event) -> Event:
    try:
        _pack_checked([event])
    except (TypeError, ValueError, OverflowError) as error:
        time = event.time if 0 <= event.time < 2**63 else 0
        message = f"unreadable {event.kind}: {error}"
        return Notice(time, event.line, origin=event.origin, partial=True, message=message)
    return event


def number(
    times: list[int], lines: list[int], columns: Iterable[Sequence[str | None]], details: Iterable[bytes]
) -> Rows:
    names: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
    distinct: dict[bytes, int] = defaultdict(count().__next__)
    name_columns = [picked(names, column) for column in columns]
    detail_column = picked(distinct, details)
    return Rows(times, lines, name_columns, detail_column, list(names), [detail.decode() for detail in distinct])


def templates(rows: Rows, source: int = 0) -> list[Event]:
    try:
        return [replace(codec.decode(detail), source=source) for detail in rows.details]
    except msgspec.DecodeError as error:
        raise ValueError(f"a stored event is unreadable: {error}") from error


def picked(values: Any, keys: Iterable[Any]) -> list[Any]:
    return [values[key] for key in keys]


def unpack(rows: Rows, source: int = 0, first_seq: int = 0) -> Iterator[Event]:
    """Turns rows into events, one at a time."""
    kinds, names, seqs = templates(rows, source), rows.names, range(first_seq, first_seq + len(rows.times))
    return (
        replace(
            kinds[detail], time=time, line=line, seq=seq, pod=names[pod], application=names[application],
            node=names[node], alias=names[alias], peer=names[peer],
        )
        for detail, time, line, seq, pod, application, node, alias, peer in zip(
            rows.detail_column, rows.times, rows.lines, seqs, *rows.name_columns, strict=True
        )
    )  # fmt: skip
