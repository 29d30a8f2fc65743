"""Histories at rest: compressed chunks, each with the parts that the fold handed out between two snapshots."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.fsm.history import (
    ApplicationHistory,
    History,
    NodeHistory,
    PodHistory,
    ReservationHistory,
    SettingsHistory,
)
from ykreplay.replay.history.derived import columns

Part = TypeVar("Part", PodHistory, ApplicationHistory, NodeHistory, ReservationHistory, SettingsHistory)

_KINDS = (PodHistory, ApplicationHistory, NodeHistory, ReservationHistory, SettingsHistory)

_decode_pod = msgspec.json.Decoder(PodHistory).decode


class _Named(Struct, array_like=True, gc=False):
    """Any part begins with the name of its subject."""

    name: str


def to_chunk(parts: Sequence[History]) -> bytes:
    """Each kind apart, so that a question about nodes reads no pods. JSON, as a size can outgrow 64 bits."""
    by_kind: list[Any] = [[part for part in parts if type(part) is kind] for kind in _KINDS]
    sideways = (columns.of_pods(by_kind[0]), columns.of_applications(by_kind[1]))
    sections = [*map(msgspec.json.encode, by_kind), *map(msgspec.msgpack.encode, sideways)]
    return msgspec.msgpack.encode(list(map(compress, sections)))


def parts_in(chunk: bytes, kind: type[Part]) -> list[Part]:
    return list(_decode(chunk, kind, kind))


def names_in(chunk: bytes, kind: type[History]) -> Iterator[str]:
    return map(attrgetter("name"), _decode(chunk, kind, _Named))


def pods_at(chunk: bytes, rows: Iterable[int]) -> list[PodHistory]:
    """Passing over the others is quicker than making them."""
    return list(map(_decode_pod, map(_decode(chunk, PodHistory, msgspec.Raw).__getitem__, rows)))


def columns_in(chunk: bytes, kind: type[PodHistory | ApplicationHistory]) -> columns.Columns:
    return msgspec.msgpack.decode(_section(chunk, len(_KINDS) + _KINDS.index(kind)), type=columns.Columns)


def _decode(chunk: bytes, kind: type[History], form: Any) -> Any:
    return msgspec.json.decode(_section(chunk, _KINDS.index(kind)), type=list[form])


def _section(chunk: bytes, index: int) -> bytes:
    return decompress(msgspec.msgpack.decode(chunk)[index])
