"""The order of an incident's events, as ranges of row ids. `seq` counts positions in it from 1."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import msgspec
from blake3 import blake3

from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.clocks import Clocks
from ykreplay.eventstore.timeline.schedulers import SchedulerEvidence

_STRIDE = 64


class Timeline:
    def __init__(self, first_ids: list[int] | None = None, last_seqs: list[int] | None = None) -> None:
        self._first_ids = first_ids or []
        self._last_seqs = last_seqs or []
        self._by_id: list[int] = []  # the ranges in order of their rows
        self._hashes = [b""]  # of the ranges before each stride
        self.clocks = Clocks()
        self.schedulers: list[SchedulerEvidence] = []  # all that the evidence is from, if there are several
        self.scheduler = 1  # the one whose events these are

    def __len__(self) -> int:
        return self._last_seqs[-1] if self._last_seqs else 0

    def own(self, batches: list[BatchInfo]) -> list[BatchInfo]:
        """Without those of other schedulers."""
        if not self.schedulers:
            return batches
        return [batch for batch in batches if batch.id in self.schedulers[self.scheduler - 1].batches]

    def _seq_before(self, index: int) -> int:
        return self._last_seqs[index - 1] if index else 0

    def extend(self, first_id: int, count: int) -> None:
        """Neighbouring ranges are joined, so one order has one form."""
        last = len(self._first_ids) - 1
        if last >= 0 and first_id == self._first_ids[last] + len(self) - self._seq_before(last):
            self._last_seqs[last] += count
        elif count:
            self._first_ids.append(first_id)
            self._last_seqs.append(len(self) + count)

    def ranges(self, first: int, last: int) -> Iterator[tuple[int, int, int]]:
        """The seq, row id and length of each stretch from `first` to `last`."""
        index, last = bisect_left(self._last_seqs, first), min(last, len(self))
        while first <= last:
            end = min(last, self._last_seqs[index])
            yield first, self._first_ids[index] + first - self._seq_before(index) - 1, end - first + 1
            first, index = end + 1, index + 1

    def seq_of(self, row_id: int) -> int | None:
        """None for a row that repeats another, and so is not on the timeline."""
        if len(self._by_id) != len(self._first_ids):
            self._by_id = sorted(range(len(self._first_ids)), key=self._first_ids.__getitem__)
        position = bisect_right(self._by_id, row_id, key=self._first_ids.__getitem__) - 1
        if position < 0:
            return None
        index = self._by_id[position]
        seq = self._seq_before(index) + 1 + row_id - self._first_ids[index]
        return seq if seq <= self._last_seqs[index] else None

    def fingerprint(self, seq: int) -> str:
        """Equal for two timelines exactly if they agree up to `seq`, and correct its times alike."""
        index = bisect_left(self._last_seqs, seq)
        while len(self._hashes) <= index // _STRIDE:
            whole = slice((len(self._hashes) - 1) * _STRIDE, len(self._hashes) * _STRIDE)
            self._hashes.append(_hash(self._hashes[-1], self._first_ids[whole], self._last_seqs[whole]))
        start, before = index - index % _STRIDE, self._hashes[index // _STRIDE]
        ranges = (self._first_ids[start : index + 1], self._last_seqs[start:index], seq)
        return _hash(before, *ranges, self.clocks.key()).hex()

    def until(self, seq: int) -> "Timeline":
        index = bisect_left(self._last_seqs, seq)
        return Timeline(self._first_ids[: index + 1], [*self._last_seqs[:index], seq]) if seq else Timeline()

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((self._first_ids, self._last_seqs, self.clocks, self.schedulers))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Timeline":
        parts = tuple[list[int], list[int], Clocks, list[SchedulerEvidence]]
        first_ids, last_seqs, clocks, schedulers = msgspec.msgpack.decode(data, type=parts)
        timeline = cls(first_ids, last_seqs)
        timeline.clocks, timeline.schedulers = clocks, schedulers
        return timeline


def _hash(*parts: object) -> bytes:
    return blake3(msgspec.msgpack.encode(parts)).digest(16)
