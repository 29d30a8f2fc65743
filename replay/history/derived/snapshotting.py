"""A checker that hands out a snapshot of itself every so often, and the way back from one."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.pieces import compress
from ykreplay.fsm import saving
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.history.derived.chunks import to_chunk

if TYPE_CHECKING:  # an import begins to fold before it has loaded SQLAlchemy
    from ykreplay.eventstore.store.derived import DerivedStore, SnapshotInfo

SNAPSHOT_EVERY = 10_000  # events; more in a cluster so large that saving it would cost more than folding them


class Snapshot(NamedTuple):
    seq: int
    time: int
    state: bytes  # compressed
    checks: bytes
    after_seq: int  # that of the snapshot before it
    histories: bytes  # of what has left the state since then


class SnapshottingChecker:
    def __init__(self, checker: Checker, histories: bool = True) -> None:
        self.checker = checker
        self._saved = self.seq
        checker.fold.histories = [] if histories else None

    @property
    def seq(self) -> int:
        return self.checker.fold.state.seq

    def feed(self, events: Iterable[Event]) -> Snapshot | None:
        self.checker.apply_all(events)
        state = self.checker.fold.state
        # A patch has to compare every pod, and holds these tables whole.
        cost = saving.size_of(state) // 4 + len(state.queues) + len(state.allocation_ids) + len(state.remembered)
        due = state.seq - self._saved >= max(SNAPSHOT_EVERY, cost)
        return self.snapshot() if due else None

    def snapshot(self) -> Snapshot | None:
        """A snapshot of this moment, or None if nothing has happened since the last."""
        if self.seq == self._saved:
            return None
        state, checks = map(compress, self.checker.save())
        fold, chunk = self.checker.fold, b""
        if fold.histories is not None:
            chunk, fold.histories = to_chunk(fold.histories, fold.state.time), []
        made = Snapshot(self.seq, fold.state.time, state, checks, self._saved, chunk)
        self._saved = self.seq
        return made


def read_chain(
    store: "DerivedStore", snapshots: Sequence["SnapshotInfo"], last: "SnapshotInfo"
) -> tuple[list[saving.Saved], bytes] | None:
    """The saved states that lead to the snapshot, and its checks. None if one of them is lost."""
    chain: list[saving.Saved] = []
    checks, wanted = b"", last.seq
    for snapshot in reversed(snapshots):
        found = store.read_snapshot(snapshot) if snapshot.seq == wanted else None
        if found is None:
            continue
        saved = saving.from_bytes(found[0])
        chain.append(saved)
        checks = checks or found[1]
        if isinstance(saved, bytes) or not saved.base:
            return chain[::-1], checks
        wanted = saved.base
    return None
