"""Which stored snapshots and histories are of this code and these events."""

from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.versions import code_version
from ykreplay.eventstore.timeline.ranges import Timeline


def snapshot_key(timeline: Timeline, seq: int) -> str:
    return f"{code_version()} {timeline.fingerprint(seq)}"


def _fits(info: SnapshotInfo | ChunkInfo, timeline: Timeline) -> bool:
    return info.seq <= len(timeline) and info.key == snapshot_key(timeline, info.seq)


def valid_snapshots(store: DerivedStore, timeline: Timeline) -> list[SnapshotInfo]:
    return [snapshot for snapshot in store.snapshots() if _fits(snapshot, timeline)]


def valid_chunks(store: DerivedStore, timeline: Timeline) -> list[ChunkInfo]:
    return [chunk for chunk in store.chunks() if _fits(chunk, timeline)]
