"""Whether a queue or node stood still through a stretch, told from its two ends and without reading its events."""

from collections.abc import Iterator

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.state import State, lineage
from ykreplay.replay.debugger.paths import Path
from ykreplay.replay.history.cursor import Cursor

Kinds = tuple[type[e.Event], ...]

# These change a queue or node without leaving their mark on it.
_OF_ALL: Kinds = (e.ProcessStarted, e.Gap, e.DumpTaken)
_OF_LIMITS: Kinds = (e.ConfigurationReloaded, e.QueueLimited)
_OF_ROOTS_LIMIT: Kinds = (e.ClusterResized, e.NodeAdded, e.NodeRemoved, e.NodeResized)


def stretches_with_change(
    cursor: Cursor, paths: list[Path], first: int, last: int, backwards: bool
) -> Iterator[tuple[int, int]]:
    """The stretches between snapshots in which the paths may change, nearest first."""

    def halved(cuts: list[int]) -> Iterator[tuple[int, int]]:
        if len(cuts) < 2 or _is_still(cursor, paths, min(cuts) + 1, max(cuts)):
            return
        if len(cuts) == 2:
            yield min(cuts) + 1, max(cuts)
        else:
            yield from halved(cuts[: len(cuts) // 2 + 1])
            yield from halved(cuts[len(cuts) // 2 :])

    cuts = sorted({first - 1, last, *(s.seq for s in cursor.snapshots if first <= s.seq < last)}, reverse=backwards)
    # Most often the change is near, and a look ahead would lose the state at hand.
    if backwards:
        yield from halved(cuts[:2])
    elif len(cuts) > 1:
        yield first, cuts[1]
    yield from halved(cuts[1:])


def _is_still(cursor: Cursor, paths: list[Path], first: int, last: int) -> bool:
    """False where that cannot be told. It is quick if snapshots lie just before `first` and at `last`."""
    if not all(path.keys and path.is_in_state_json and path.section in ("queues", "nodes") for path in paths):
        return False
    kinds = {kind for path in paths for kind in _unmarked(path)}
    if cursor.ordered.spans(first, last, lambda batch: any(map(batch.has, kinds))):
        return False
    after = [path.read(cursor.seek(last)) for path in paths]
    if any(_may_be_touched(cursor, path, key, first) for path in paths for key in path.keys):
        return False
    return after == [path.read(cursor.seek(first - 1)) for path in paths]


def _unmarked(path: Path) -> Kinds:
    if path.section == "nodes" or path.field not in (None, "maximum"):
        return _OF_ALL
    if "root" in path.keys:
        return _OF_ALL + _OF_LIMITS + _OF_ROOTS_LIMIT
    return _OF_ALL + _OF_LIMITS


def _may_be_touched(cursor: Cursor, path: Path, key: str, first: int) -> bool:
    state = cursor.state
    if path.section == "queues":
        return path.field != "maximum" and _last_touch(state, key) >= first
    if node := state.nodes.get(key):
        return node.changed.seq >= first
    naming = cursor.ordered.log.batches_naming([key])
    return bool(cursor.ordered.spans(first, state.seq, lambda batch: batch.id in naming))


def _last_touch(state: State, path: str) -> int:
    """A queue that has been removed has left its mark on its parent."""
    if path in state.queues:
        return max(queue.touched for queue in state.subtree(path))
    return next((state.queues[above].touched for above in lineage(path) if above in state.queues), state.seq)
