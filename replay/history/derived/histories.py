"""All the histories of an incident: the stored chunks in order, and then what the state still holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from operator import attrgetter

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.fsm.circumstances import PodAttributes, joined_attributes
from ykreplay.fsm.history import ApplicationHistory, PodHistory, joined_applications, joined_pods, living
from ykreplay.fsm.state import State
from ykreplay.replay.history.derived.chunks import Part, columns_in, fields_in, parts_in, to_chunk
from ykreplay.replay.history.derived.keys import snapshot_key, valid_chunks


class ChunkLost(StoreError):
    """Stored histories are damaged, or another process has replaced them."""


def leading_to(seq: int, chunks: Iterable[ChunkInfo]) -> list[ChunkInfo] | None:
    """The chunks that cover every event up to `seq`, in order. None if one is missing."""
    ending_at, found = {chunk.seq: chunk for chunk in chunks if chunk.after_seq < chunk.seq}, []
    while seq in ending_at:
        found.append(ending_at[seq])
        seq = found[-1].after_seq
    return None if seq else found[::-1]


class Histories:
    """Every part, up to the end of the timeline, with one chunk decoded at a time."""

    def __init__(self, store: DerivedStore, timeline: Timeline, state: Callable[[], State]) -> None:
        """`state` gives the one at the end, and is not called if what it holds is stored too."""
        self._store, self._state, seq = store, state, len(timeline)
        self.chain = leading_to(seq, valid_chunks(store, timeline))
        self._of_living = ChunkInfo(seq, seq, f"{snapshot_key(timeline, seq)} living")

    def store_living(self) -> None:
        """Spares each question the decoding of the last state, which takes a second for 50,000 live pods."""
        self._store.add_chunk(self._of_living, self._living_chunk)

    def is_whole(self) -> bool:
        return self.chain is not None and all(map(self._store.read_chunk, self.chain))

    def parts(self, kind: type[Part]) -> Iterator[Part]:
        """The parts of one kind, in the order in which they were handed out. Raises ChunkLost."""
        return _parts(self.chunks(), kind)

    def pods(self) -> list[PodHistory]:
        return list(self._with_attributes(joined_pods(self.parts(PodHistory))))

    def each_pod(self) -> Iterator[PodHistory]:
        return self._with_attributes(self._each(PodHistory, "uid", joined_pods))

    def _with_attributes(self, pods: Iterable[PodHistory]) -> Iterator[PodHistory]:
        attributes = joined_attributes(self.parts(PodAttributes))
        for pod in pods:
            if pod.uid in attributes:
                pod.attributes = attributes[pod.uid]
            yield pod

    def each_application(self) -> Iterator[ApplicationHistory]:
        return self._each(ApplicationHistory, "id", joined_applications)

    def _each(self, kind: type[Part], key: str, join: Callable[[list[Part]], list[Part]]) -> Iterator[Part]:
        """Whole histories. Those in several parts, as what lived through a restart is, are held back to the end."""
        chunks = list(self.chunks())  # compressed, they are a hundredth of the log
        name_of, counts = attrgetter(key), Counter[str]()
        for chunk in chunks:
            if columns := columns_in(chunk, kind):
                counts.update(*fields_in(kind, columns, [key]))
        repeated = {name for name, parts in counts.items() if parts > 1}
        del counts
        held = []
        for part in _parts(chunks, kind):
            if name_of(part) in repeated:
                held.append(part)
            else:
                yield part
        yield from join(held)

    def chunks(self) -> Iterator[bytes]:
        yield from self._stored()
        yield self._living_chunk

    @cached_property
    def _living_chunk(self) -> bytes:
        return self._store.read_chunk(self._of_living) or to_chunk(living(self._state()))

    def _stored(self) -> Iterator[bytes]:
        if self.chain is None:
            raise ChunkLost("some stored histories are missing")
        for info in self.chain:
            chunk = self._store.read_chunk(info)
            if not chunk:  # it is empty if the fold was told to keep no histories
                raise ChunkLost("the stored histories changed while they were read; ask again")
            yield chunk


def _parts(chunks: Iterable[bytes], kind: type[Part]) -> Iterator[Part]:
    return chain.from_iterable(parts_in(chunk, kind) for chunk in chunks)
