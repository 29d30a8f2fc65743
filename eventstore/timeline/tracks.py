"""Tracks: the stretches of a file that each keep their own order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.eventstore.store.batch_info import BatchInfo

END_OF_TIME = 2**63
_WRITTEN: tuple[type[e.Event], ...] = (e.ConfigurationGiven, e.SettingsGiven, e.WorkloadsGiven)

Kind = TypeVar("Kind", bound=e.Event)
Read = Callable[[BatchInfo], list[e.Event]]


@dataclass
class Track:
    kind: str
    batches: list[BatchInfo]
    floor: int = 0  # no row of it sorts before this
    left_off: dict[int, set[int] | None] = field(default_factory=dict)  # rows by batch; None for all
    companions: list[BatchInfo] = field(default_factory=list)
    start: int = 0
    end: int = 0


def tracks_of(batches: list[BatchInfo]) -> list[Track]:
    tracks: list[Track] = []
    current: dict[int, Track] = {}
    for batch in batches:
        track, kind = current.get(batch.source), _kind_of(batch)
        jumps = track is not None and kind == "log" and batch.earliest < track.end - JUMP_BACK
        if track is None or batch.opens_track or jumps:
            track = Track(kind, [], floor=0 if batch.latest else END_OF_TIME, start=batch.earliest)
            current[batch.source] = track
            tracks.append(track)
        track.batches.append(batch)
        track.end = max(track.end, batch.latest)
    return tracks


def _kind_of(batch: BatchInfo) -> str:
    if batch.source_kind == "events":
        return "events"
    if any(map(batch.has, _WRITTEN)):
        return "written"
    return "dump" if batch.has(e.DumpTaken) else batch.source_kind


def events_of(kind: type[Kind], tracks: Iterable[Track], read: Read) -> Iterator[Kind]:
    """Reads only the batches that have that kind."""
    batches = (batch for track in tracks for batch in track.batches if batch.has(kind))
    return (event for batch in batches for event in read(batch) if isinstance(event, kind))
