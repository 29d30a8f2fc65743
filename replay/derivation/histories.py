"""Histories at rest: compressed chunks, each with the parts that the fold handed out between two snapshots."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore
from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.fsm.history import (
    ApplicationHistory,
    History,
    NodeHistory,
    PodHistory,
    ReservationHistory,
    SettingsHistory,
    joined_applications,
    joined_pods,
    living,
)
from ykreplay.fsm.state import State
from ykreplay.replay.derivation import columns

Part = TypeVar("Part", PodHistory, ApplicationHistory, NodeHistory, ReservationHistory, SettingsHistory)

_KINDS = (PodHistory, ApplicationHistory, NodeHistory, ReservationHistory, SettingsHistory)

_decode_pod = msgspec.json.Decoder(PodHistory).decode


class _Named(Struct, array_like=True, gc=False):
    """Any part begins with the name of its subject."""

    name: str


class ChunkLost(StoreError):
    """Stored histories are damaged, or another process has replaced them."""


def to_chunk(parts: Sequence[History]) -> bytes:
    """Each kind apart, so that a question about nodes reads no pods. JSON, as a size can outgrow 64 bits."""
    by_kind: list[Any] = [[part for part in parts if type(part) is kind] for kind in _KINDS]
    sideways = (columns.of_pods(by_kind[0]), columns.of_applications(by_kind[1]))
    sections = [*map(msgspec.json.encode, by_kind), *map(msgspec.msgpack.encode, sideways)]
    return msgspec.msgpack.encode(list(map(compress, sections)))


def parts_in(chunk: bytes, kind: type[Part]) -> list[Part]:
    return list(_decode(chunk, kind, kind))


def pods_at(chunk: bytes, rows: Iterable[int]) -> list[PodHistory]:
    """Passing over the others is quicker than making them."""
    return list(map(_decode_pod, map(_decode(chunk, PodHistory, msgspec.Raw).__getitem__, rows)))


def columns_in(chunk: bytes, kind: type[PodHistory | ApplicationHistory]) -> columns.Columns:
    return msgspec.msgpack.decode(_section(chunk, len(_KINDS) + _KINDS.index(kind)), type=columns.Columns)


def _decode(chunk: bytes, kind: type[History], form: Any) -> Any:
    return msgspec.json.decode(_section(chunk, _KINDS.index(kind)), type=list[form])


def _decoded(chunks: Iterable[bytes], kind: type[History], form: Any) -> Iterator[Any]:
    return chain.from_iterable(_decode(chunk, kind, form) for chunk in chunks)


def _section(chunk: bytes, index: int) -> bytes:
    return decompress(msgspec.msgpack.decode(chunk)[index])


def leading_to(seq: int, chunks: Iterable[ChunkInfo]) -> list[ChunkInfo] | None:
    """Those that cover every event up to `seq`, in order. None if one is missing."""
    ending_at, found = {chunk.seq: chunk for chunk in chunks if chunk.after_seq < chunk.seq}, []
    while seq in ending_at:
        found.append(ending_at[seq])
        seq = found[-1].after_seq
    return None if seq else found[::-1]


class Histories:
    """Every part, up to the position of `state`, with one chunk decoded at a time."""

    def __init__(self, store: DerivedStore, chunks: Iterable[ChunkInfo], state: State) -> None:
        self._store, self.chain, self._living = store, leading_to(state.seq, chunks), list(living(state))

    def is_whole(self) -> bool:
        return self.chain is not None and all(map(self._store.read_chunk, self.chain))

    def parts(self, kind: type[Part]) -> Iterator[Part]:
        """In the order in which they were handed out. Raises ChunkLost."""
        return chain(_decoded(self._stored(), kind, kind), self._alive(kind))

    def each_pod(self) -> Iterator[PodHistory]:
        return self._each(PodHistory, attrgetter("uid"), joined_pods)

    def each_application(self) -> Iterator[ApplicationHistory]:
        return self._each(ApplicationHistory, attrgetter("id"), joined_applications)

    def _each(
        self, kind: type[Part], name_of: Callable[[Part], str], join: Callable[[list[Part]], list[Part]]
    ) -> Iterator[Part]:
        """Joined. Those in several parts, as what lived through a restart is, are held back to the end."""
        chunks = list(self._stored())  # compressed, they are a hundredth of the log
        names = Counter(map(attrgetter("name"), _decoded(chunks, kind, _Named)))
        names.update(map(name_of, self._alive(kind)))
        repeated, held = {name for name, parts in names.items() if parts > 1}, []
        del names
        for part in chain(_decoded(chunks, kind, kind), self._alive(kind)):
            if name_of(part) in repeated:
                held.append(part)
            else:
                yield part
        yield from join(held)

    def _alive(self, kind: type[Part]) -> Iterator[Part]:
        return (part for part in self._living if isinstance(part, kind))

    def chunks(self) -> Iterator[bytes]:
        yield from self._stored()
        yield self._living_chunk

    @cached_property
    def _living_chunk(self) -> bytes:
        return to_chunk(self._living)

    def _stored(self) -> Iterator[bytes]:
        if self.chain is None:
            raise ChunkLost("some stored histories are missing")
        for info in self.chain:
            if (chunk := self._store.read_chunk(info)) is None:
                raise ChunkLost("the stored histories changed while they were read; ask again")
            yield chunk
