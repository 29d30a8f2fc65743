"""Histories at rest: compressed chunks, each with the parts that the fold handed out between two snapshots."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore
from ykreplay.eventstore.store.pieces import compress, decompress
from ykreplay.fsm.history import ApplicationHistory, History, NodeHistory, PodHistory, living
from ykreplay.fsm.state import State

Part = TypeVar("Part", PodHistory, ApplicationHistory, NodeHistory)

_KINDS = (PodHistory, ApplicationHistory, NodeHistory)


class ChunkLost(StoreError):
    """Stored histories are damaged, or another process has replaced them."""


def to_chunk(parts: Sequence[History]) -> bytes:
    """Each kind apart, so that a question about nodes reads no pods. JSON, as a size can outgrow 64 bits."""
    by_kind = ([part for part in parts if type(part) is kind] for kind in _KINDS)
    return msgspec.msgpack.encode([compress(msgspec.json.encode(some)) for some in by_kind])


def leading_to(seq: int, chunks: Iterable[ChunkInfo]) -> list[ChunkInfo] | None:
    """Those that cover every event up to `seq`, in order. None if one is missing."""
    ending_at, chain = {chunk.seq: chunk for chunk in chunks if chunk.after_seq < chunk.seq}, []
    while seq in ending_at:
        chain.append(ending_at[seq])
        seq = chain[-1].after_seq
    return None if seq else chain[::-1]


class Histories:
    """Every part, up to the position of `state`, with one chunk in memory at a time."""

    def __init__(self, store: DerivedStore, chunks: Iterable[ChunkInfo], state: State) -> None:
        self._store, self.chain, self._living = store, leading_to(state.seq, chunks), list(living(state))

    def parts(self, kind: type[Part]) -> Iterator[Part]:
        """In the order in which they were handed out. Raises ChunkLost."""
        decode: Any = msgspec.json.Decoder(list[kind]).decode  # type: ignore[valid-type]
        for chunk in self._chunks():
            yield from decode(decompress(msgspec.msgpack.decode(chunk)[_KINDS.index(kind)]))
        yield from (part for part in self._living if isinstance(part, kind))

    def _chunks(self) -> Iterator[bytes]:
        if self.chain is None:
            raise ChunkLost("some stored histories are missing")
        for info in self.chain:
            if (chunk := self._store.read_chunk(info)) is None:
                raise ChunkLost("some stored histories were changed")
            yield chunk
