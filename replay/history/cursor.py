"""The state at any position: fold on from where we are, from a checkpoint, or from a stored snapshot."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.derived import DerivedStore, SnapshotInfo
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.fsm import saving
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.ledgers import MachineMove
from ykreplay.fsm.state import State
from ykreplay.replay.history.derived.snapshotting import read_chain

# Checkpoints are left just short of each target, so that stepping back from it is cheap.
_CHECKPOINT_EVERY = 1024
_CHECKPOINT_REACH = 2 * _CHECKPOINT_EVERY
_MAX_CHECKPOINTS = 24


class Cursor:
    """A position in an incident, with the state there. A snapshot is stored; a checkpoint is held in memory."""

    def __init__(self, ordered: OrderedEvents, store: DerivedStore, snapshots: Sequence[SnapshotInfo]) -> None:
        self.ordered, self.snapshots, self._store = ordered, snapshots, store
        self.fold = Fold()
        self.leaves_checkpoints = False
        self._checkpoints: dict[int, saving.Saved] = {}

    @property
    def state(self) -> State:
        return self.fold.state

    def seek(self, seq: int) -> State:
        """Moves to a position and gives the state there. That state changes when the cursor moves again."""
        if seq != self.state.seq:
            self._start_before(seq)
            self._fold_to(seq)
        return self.state

    def each(self, last: int) -> Iterator[Event]:
        """Applies each event up to `last`, and then yields it."""
        for event in self.ordered.between(self.state.seq + 1, last):
            self.fold.apply(event)
            yield event

    def apply(self, event: Event) -> list[MachineMove]:
        """Applies the next event, and gives the steps that it makes the machines take."""
        moves = self.fold.moves = list[MachineMove]()
        self.fold.apply(event)
        self.fold.moves = None
        return moves

    def reset(self) -> None:
        """Goes back to the start. An interruption can leave an event half applied."""
        self.fold = Fold()

    def _start_before(self, seq: int) -> None:
        """Takes the nearest state to fold on from: the present one, a checkpoint or a snapshot."""
        here = self.state.seq if self.state.seq <= seq else -1  # a fold cannot go backwards
        checkpoint = max((at for at in self._checkpoints if at <= seq), default=0)
        # Loading a state costs about as much as folding one event for every few pods in it.
        worthwhile = here + len(self.state.pods) // 4 if here > 0 else here
        for snapshot in reversed(self.snapshots[: bisect_right(self.snapshots, seq, key=lambda s: s.seq)]):
            if snapshot.seq <= max(worthwhile, checkpoint):
                break
            if saved := read_chain(self._store, self.snapshots, snapshot):
                self.fold = Fold(saving.restored(saved[0], lazily=True))
                return
        if checkpoint > worthwhile:
            self.fold = Fold(saving.restored([self._checkpoints[checkpoint]], lazily=True) if checkpoint else None)

    def _fold_to(self, seq: int) -> None:
        while (here := self.state.seq) < seq:
            stop = seq
            if self.leaves_checkpoints:
                stop = min(seq, _next_checkpoint(after=max(here, seq - _CHECKPOINT_REACH)))
            for events in self.ordered.stretches(here + 1, stop):
                self.fold.apply_all(events)
            if self.leaves_checkpoints and stop % _CHECKPOINT_EVERY == 0 and stop not in self._checkpoints:
                self._leave_checkpoint()

    def _leave_checkpoint(self) -> None:
        self._checkpoints[self.state.seq] = saving.frozen(self.state)
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            oldest = next(iter(self._checkpoints))
            del self._checkpoints[oldest]


def _next_checkpoint(after: int) -> int:
    return (after // _CHECKPOINT_EVERY + 1) * _CHECKPOINT_EVERY
