"""From the order in which evidence was appended to the order in which things happened.

Tracks merge by their running maximum of time. Rows that repeat another track's are left off the timeline, but stay in
the log. A batch that overlaps nothing is placed without being read.
"""

import heapq
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise

from msgspec.structs import replace

from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.pieces import UNDATED, snapshot_suffix
from ykreplay.eventstore.timeline.clocks import Clocks
from ykreplay.eventstore.timeline.ranges import Timeline
from ykreplay.eventstore.timeline.schedulers import HANDOVER
from ykreplay.eventstore.timeline.tracks import END_OF_TIME, Read, Track, events_of, tracks_of

_ROTATION_OVERLAP = 100 * MILLISECOND
_LATE_LINES = 10 * MILLISECOND  # for a change that is in a dump, and logged only after it
_RANKS = {"log": 0, "events": 1, "records": 2, "dump": 3}  # which goes first at equal times
CORE_KINDS = frozenset({"ApplicationMoved", "ApplicationPlaced", "AskAdded", "NodeAdded", "Allocated"})
_OPENINGS = (e.Gap, e.ReleaseIdentified)  # what the reader puts before a track that has no start
_NEWS: tuple[type[e.Event], ...] = (e.NodeResized, e.AskWaiting)  # records of what an INFO log does not say


def order(batches: list[BatchInfo], read: Read, clocks: Clocks) -> Timeline:
    """`batches` are one scheduler's. They and `read` have the times as they are stored."""
    if clocks:
        read = clocks.reader(read)
        batches = [clocks.batch(batch, read) for batch in batches]
    tracks = sorted(tracks_of(batches), key=lambda track: (track.start, -track.end))
    logs, records = _of_kind("log", tracks), _of_kind("records", tracks)
    _leave_off_seams(logs, clocks, read)
    _leave_off_cut_lines(logs, read)
    for alike in (logs, records, _of_kind("events", tracks)):
        _leave_off_copies(alike, read)
    _leave_off_echoes(records, logs, read)
    _place_successors(logs, read)
    _place_dumps(_of_kind("dump", tracks), logs, read)
    _place_written(_of_kind("written", tracks), logs, read)
    tracks = _pair_undated(tracks)
    for track in tracks:
        track.batches = [batch for batch in track.batches if track.left_off.get(batch.id, set()) is not None]
    tracks = [track for track in tracks if track.batches]
    timeline = _merge(sorted(tracks, key=lambda track: _RANKS.get(track.kind, len(_RANKS))), read)
    timeline.clocks = clocks
    return timeline


def _of_kind(kind: str, tracks: list[Track]) -> list[Track]:
    return [track for track in tracks if track.kind == kind]


def _identity(event: e.Event) -> int:
    """The same for two copies of one line, wherever each was cut."""
    bare = replace(event, line=0, seq=0, source=0)
    if isinstance(bare, e.Flood):
        bare.count, bare.until = 1, 0
    return hash(codec.encode(bare))


def _kept(track: Track, batch: BatchInfo, read: Read) -> list[tuple[int, e.Event]]:
    left_off = track.left_off.get(batch.id, set())
    return [] if left_off is None else [row for row in enumerate(read(batch)) if row[0] not in left_off]


def _leave_off(track: Track, batch: BatchInfo, rows: set[int]) -> None:
    if (already := track.left_off.get(batch.id, set())) is not None and rows:
        rows |= already
        track.left_off[batch.id] = None if len(rows) == batch.count else rows


def _leave_off_seams(logs: list[Track], clocks: Clocks, read: Read) -> None:
    """Where the clock went back, the reader took the log to break off and begin again."""
    for track in logs:
        for batch in track.batches:
            if batch.id in clocks.seams:
                _leave_off(track, batch, {row for row, event in enumerate(read(batch)[:2]) if type(event) in _OPENINGS})


def _leave_off_cut_lines(logs: list[Track], read: Read) -> None:
    """A file that was read while it grew may end in half a line, of which a later copy has the whole."""
    for track in logs:
        batch = track.batches[-1]
        for other in logs:
            if other is track or not other.start < track.end <= other.end:
                continue
            last, near = read(batch)[-1], (b for b in other.batches if b.earliest <= track.end <= b.latest)
            if last.partial and any(v.time == last.time and not v.partial for b in near for v in read(b)):
                _leave_off(track, batch, {batch.count - 1})


def _leave_off_copies(tracks: list[Track], read: Read) -> None:
    """Equal lines within one track are real, so a row goes only as often as an earlier track has it."""
    earlier: list[Track] = []
    for track in tracks:
        earlier = [other for other in earlier if other.end >= track.start]
        reach = max((other.end for other in earlier), default=-1)
        if track.kind == "log" and 0 <= reach - track.start < _ROTATION_OVERLAP:
            track.floor = max(track.floor, reach)
        for batch in track.batches:
            if batch.earliest > reach:
                continue
            seen = Counter(
                _identity(event)
                for other in earlier
                for theirs in other.batches
                if theirs.earliest <= batch.latest and batch.earliest <= theirs.latest
                for _, event in _kept(other, theirs, read)
                if batch.earliest <= event.time <= batch.latest or not event.time
            )
            copies = set()
            for index, event in enumerate(read(batch)):
                identity = _identity(event)
                # Where one copy begins or ends is no gap in the other.
                edge = type(event) in _OPENINGS and 0 < event.time <= reach
                if seen[identity] > 0 or edge:
                    seen[identity] -= 1
                    copies.add(index)
            _leave_off(track, batch, copies)
        earlier.append(track)


def _leave_off_echoes(records: list[Track], logs: list[Track], read: Read) -> None:
    """While the core's log speaks, event records add only what it never says."""
    if not records:
        return
    logs = [log for log in logs if any(CORE_KINDS.intersection(batch.kinds.split()) for batch in log.batches)]
    unsized = [log for log in logs if not any(batch.has(e.NodeCharged) for batch in log.batches)]
    recovered: dict[str | None, list[int]] = {}
    for event in events_of(e.AllocationRecovered, unsized, read):
        recovered.setdefault(event.pod, []).append(event.time)

    def is_news(event: e.Event) -> bool:
        if type(event) is e.NodeCharged:
            return any(abs(event.time - time) < SECOND for time in recovered.get(event.pod, ()))
        return type(event) in _NEWS

    for track in records:
        for batch in track.batches:
            spans = [(log.start, log.end + (MILLISECOND if log.start % SECOND else SECOND)) for log in logs]
            covered = any(start <= batch.earliest and batch.latest <= end for start, end in spans)
            if covered and not any(map(batch.has, _NEWS)) and not (recovered and batch.has(e.NodeCharged)):
                track.left_off[batch.id] = None
                continue
            spans = [(start, end) for start, end in spans if start <= batch.latest and batch.earliest <= end]
            if spans:
                echoes = {
                    index
                    for index, event in _kept(track, batch, read)
                    if any(start <= event.time <= end for start, end in spans) and not is_news(event)
                }
                _leave_off(track, batch, echoes)


def _place_successors(logs: list[Track], read: Read) -> None:
    """In a rolling update the old pod's last lines come after the new pod's first. Each run is kept in one piece."""
    for old, new in pairwise(logs):
        if not old.start + SECOND < new.start < old.end <= min(new.start + HANDOVER, new.end):
            continue
        kept = _kept(new, new.batches[0], read)
        if kept and type(kept[0][1]) is e.ProcessStarted:
            new.floor = max(new.floor, old.end)


def _place_dumps(dumps: list[Track], logs: list[Track], read: Read) -> None:
    """A dump takes a while. It goes just after the log says it was done, so the fold has all that moved meanwhile."""
    for log in logs:
        covered = [dump for dump in dumps if dump.start and log.start <= dump.start <= log.end + MILLISECOND]
        if not covered:
            continue
        finished = sorted(event.time for event in events_of(e.DumpRequested, [log], read))
        for dump in covered:
            index = bisect_left(finished, dump.start - MILLISECOND)
            if index < len(finished) and finished[index] < dump.start + MINUTE:
                log_goes_on = log.end > finished[index] + SECOND
                dump.floor = finished[index] + (_LATE_LINES if log_goes_on else 0)


def _place_written(written: list[Track], logs: list[Track], read: Read) -> None:
    """A configuration that someone has at hand is likely the last that was loaded, so it goes where that was."""
    if not written:
        return
    last = max((event.time for event in events_of(e.ConfigurationReloaded, logs, read)), default=0)
    for track in written:
        track.floor = last


def _pair_undated(tracks: list[Track]) -> list[Track]:
    dumps: dict[tuple[str, str], list[Track]] = {}
    for track in tracks:
        if track.kind == "dump" and track.start:
            dumps.setdefault(snapshot_suffix(track.batches[0].source_name), []).append(track)
    alone = []
    for track in sorted(tracks, key=lambda track: track.kind):
        first = track.batches[0]
        candidates = dumps.get(snapshot_suffix(first.source_name), []) if track.kind in UNDATED else []
        candidates = [dump for dump in candidates if track.end <= max(dump.floor, dump.end) + 30 * SECOND]
        if candidates:
            min(candidates, key=lambda dump: abs(dump.batches[0].block - first.block)).companions += track.batches
        else:
            if track.kind in UNDATED and track.end:
                track.floor = track.end + SECOND  # Kubernetes rounds its times down
            alone.append(track)
    return alone


def _merge(tracks: list[Track], read: Read) -> Timeline:
    timeline = Timeline()
    # The key of the track's next row, its place among equals, and where in it that row is.
    heap = [(max(track.floor, track.batches[0].earliest), rank, 0, 0) for rank, track in enumerate(tracks)]
    heapq.heapify(heap)
    keys: dict[int, list[int]] = {}
    while heap:
        key, rank, position, row = heapq.heappop(heap)
        track = tracks[rank]
        batch = track.batches[position]
        left_off = track.left_off.get(batch.id)
        limit = heap[0][0] + (rank < heap[0][1]) if heap else END_OF_TIME + 1  # the first key that must wait
        stop = batch.count
        if max(key, batch.latest) >= limit:
            if rank not in keys:
                keys[rank] = list(accumulate((event.time for event in read(batch)), max, initial=key))[1:]
            stop = bisect_left(keys[rank], limit, row)
        if left_off:
            for kept in range(row, stop):
                if kept not in left_off:
                    timeline.extend(batch.first_id + kept, 1)
        else:
            timeline.extend(batch.first_id + row, stop - row)
        if stop < batch.count:
            heapq.heappush(heap, (keys[rank][stop], rank, position, stop))
            continue
        keys.pop(rank, None)
        if position + 1 < len(track.batches):
            following = max(key, batch.latest, track.batches[position + 1].earliest)
            heapq.heappush(heap, (following, rank, position + 1, 0))
        else:
            for companion in track.companions:
                timeline.extend(companion.first_id, companion.count)
    return timeline
