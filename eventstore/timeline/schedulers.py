"""Sorting evidence by the scheduler that it is from. Runs that overlap in time are separate schedulers.

Files stay together unless something shows that they cannot: one has a start that the other ran through, or allocates
pods while the other, which watched, knows none of them.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from posixpath import dirname

from msgspec import Struct

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK, MILLISECOND, MINUTE, SECOND
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.pieces import snapshot_suffix
from ykreplay.eventstore.timeline.matching import Witness, core_agreements
from ykreplay.eventstore.timeline.tracks import Read, Track, events_of, tracks_of

HANDOVER = MINUTE  # for which the old pod of a rolling update may outlive the new one's start

_SAME_START = 100 * MILLISECOND
_STARTING = 10 * SECOND  # from a log's banner to the core's start
_WATCHING = ("log", "records", "dump")


class SchedulerEvidence(Struct):
    """The batches and files that are from one scheduler."""

    batches: set[int]
    sources: list[int]
    partition: str | None = None  # if it stands for a further partition of some dumps


class _Account:
    """What one file, or one of the logs in it, tells of a stretch of time."""

    def __init__(self, track: Track, read: Read) -> None:
        self.kind, self.tracks, self._read = track.kind, [track], read

    @cached_property
    def batches(self) -> list[BatchInfo]:
        return [batch for track in self.tracks for batch in track.batches]

    @cached_property
    def dump(self) -> e.DumpTaken | None:
        """The last, if it has several."""
        events = self._read(self.batches[-1]) if self.kind == "dump" else []
        return next((event for event in events if isinstance(event, e.DumpTaken)), None)

    @property
    def partition(self) -> str | None:
        return self.dump.further_partition if self.dump else None

    @cached_property
    def start(self) -> int:
        if self.dump:
            return self.dump.started or self.dump.time
        return self._read(self.batches[0])[0].time or self.tracks[0].start  # its clock may go back later

    @cached_property
    def end(self) -> int:
        return max(track.end for track in self.tracks)

    @cached_property
    def starts(self) -> list[int]:
        if self.dump:
            return [self.dump.started] if self.dump.started else []
        if self.kind == "records":  # its ProcessStarted may be only where a stream was taken up again
            return [event.time for event in events_of(e.QueueAdded, self.tracks, self._read) if event.queue == "root"]
        return [event.time for event in events_of(e.ProcessStarted, self.tracks, self._read)]

    def runs_through(self, time: int, slack: int) -> bool:
        """Whether it shows one process from before that time until after it."""
        if not self.start + slack < time < self.end - JUMP_BACK:
            return False
        gaps = [] if self.dump else [gap.time for gap in events_of(e.Gap, self.tracks, self._read)]
        return not any(abs(start - time) <= slack for start in self.starts) and all(gap < time for gap in gaps)

    def near(self, time: int) -> Iterator[e.Event]:
        """The events of the batch that reaches that time."""
        batch = next((batch for batch in self.batches if batch.latest >= time), self.batches[-1])
        return iter([self.dump] if self.dump else self._read(batch))

    def events(self) -> Iterator[e.Event]:
        return (event for batch in self.batches for event in self._read(batch))

    @cached_property
    def pods(self) -> set[str]:
        """Reads all of it."""
        return _pods_in([self.dump] if self.dump else self.events())

    @cached_property
    def allocated(self) -> set[str | None]:
        return {event.pod for event in events_of(e.Allocated, self.tracks, self._read)}

    def is_unfiltered(self) -> bool:
        """What `grep` gives for one application lacks the pods of all others."""
        if self.dump:
            return not self.dump.partial
        applications = {event.application for event in events_of(e.Allocated, self.tracks, self._read)}
        return bool(applications and self.starts) or len(applications) > 1

    def shows_offset_to(self, other: "_Account") -> bool:
        matches = Witness(other.batches, self._read).matches(enumerate(self.batches), self._read)
        return self.kind == "log" != other.kind and any(found.ahead for found in core_agreements(matches))


def _pods_in(events: Iterable[e.Event]) -> set[str]:
    pods: set[str] = set()
    for event in events:
        if isinstance(event, e.DumpTaken):
            pods.update(claim.uid for one in event.applications or [] for claim in (*one.asks, *one.allocations))
            pods.update(pod.uid for pod in event.cached_pods or [])
        elif isinstance(event, e.PodsListed):
            pods.update(pod.uid for pod in event.pods)
        elif event.pod:
            pods.add(event.pod)
    return pods


def separate(batches: list[BatchInfo], read: Read) -> list[SchedulerEvidence]:
    """In the order in which their first files were given. Empty if all is from one scheduler."""
    accounts = _accounts(tracks_of(batches), read)
    watching = [account for account in accounts if account.kind in _WATCHING and account.end]
    if len(watching) < 2:
        return []
    groups: list[list[_Account]] = []
    for account in sorted(watching, key=lambda account: (_WATCHING.index(account.kind), account.end)):
        if possible := [group for group in groups if _may_join(account, group)]:
            _likeliest(account, possible).append(account)
        else:
            groups.append([account])
    if len(groups) == 1:
        return []
    for account in accounts:
        if account not in watching:
            _likeliest(account, [group for group in groups if not group[0].partition]).append(account)
    return sorted(map(_scheduler, groups), key=lambda scheduler: min(scheduler.batches))


def _scheduler(group: list[_Account]) -> SchedulerEvidence:
    batches = [batch for account in group for batch in account.batches]
    sources = list(dict.fromkeys(batch.source for batch in batches))
    return SchedulerEvidence({batch.id for batch in batches}, sources, group[0].partition)


def _accounts(tracks: list[Track], read: Read) -> list[_Account]:
    """The excerpts in one file belong together, but a log that begins with a start stands for itself."""
    accounts: list[_Account] = []
    last_of: dict[int, _Account] = {}
    for track in tracks:
        first = track.batches[0]
        account = last_of.get(first.source)
        if account and account.kind == track.kind != "dump" and type(read(first)[0]) is not e.ProcessStarted:
            account.tracks.append(track)
        else:
            last_of[first.source] = _Account(track, read)
            accounts.append(last_of[first.source])
    return accounts


def _may_join(account: _Account, group: list[_Account]) -> bool:
    if account.partition != group[0].partition:
        return False
    last = group[-1]
    if account.dump and last.dump and account.starts == last.starts and not account.pods.isdisjoint(last.pods):
        return True
    overlapping = (_last_overlapping(account, group, kind) for kind in _WATCHING)
    return not any(_are_apart(account, other) for other in overlapping if other)


def _last_overlapping(account: _Account, group: list[_Account], kind: str) -> _Account | None:
    """The group is in the order of kinds and then of ends, so thousands of dumps need not each be looked at."""
    after = bisect_right(group, _WATCHING.index(kind), key=lambda other: _WATCHING.index(other.kind))
    for index in reversed(range(after)):
        other = group[index]
        if other.kind != kind or other.end <= account.start:
            break
        if other.start < account.end:
            return other
    return None


def _are_apart(one: _Account, other: _Account) -> bool:
    if _knows_no_pod_of(one, other) or _knows_no_pod_of(other, one):
        return True
    slack = _SAME_START if one.kind == other.kind else _STARTING
    pairs = ((one, other), (other, one))
    if not any(second.runs_through(start, slack) for first, second in pairs for start in first.starts):
        return False
    if not one.pods.isdisjoint(other.pods):
        # One cluster, then. Two logs are still two schedulers, unless one is a copy or only hands over.
        overlap = min(one.end, other.end) - max(one.start, other.start)
        both_allocate = one.kind == other.kind == "log" and bool(one.allocated and other.allocated)
        return both_allocate and overlap > HANDOVER and one.allocated.isdisjoint(other.allocated)
    return bool(one.pods and other.pods) or not any(first.shows_offset_to(second) for first, second in pairs)


def _knows_no_pod_of(watcher: _Account, other: _Account) -> bool:
    """Whether the other has allocations that the watcher must have seen, and the two have no pod in common."""
    if watcher.dump and other.end < watcher.end - JUMP_BACK:
        return False
    first, last = watcher.start, watcher.end
    allocated: dict[str | None, int] = {}
    for event in other.near(min(last, other.end)):
        if isinstance(event, e.DumpTaken):
            allocated = {claim.uid: claim.since for one in event.applications or [] for claim in one.allocations}
        elif type(event) is e.Allocated:
            allocated[event.pod] = event.time
        elif watcher.dump and type(event) in (e.PodEnded, e.AllocationReleased) and event.time <= last + JUMP_BACK:
            allocated.pop(event.pod, None)
    times = [time for time in allocated.values() if first < time < last - JUMP_BACK]
    if not times or not _pods_in(watcher.near(max(times))).isdisjoint(allocated):
        return False
    return bool(watcher.pods) and watcher.pods.isdisjoint(other.pods) and watcher.is_unfiltered()


def _likeliest(account: _Account, groups: list[list[_Account]]) -> list[_Account]:
    """The one with the most pods in common or, failing that, with the file whose name is most like its own."""
    name = account.batches[0].source_name

    def likeness(other: _Account) -> tuple[int, bool, bool, float]:
        its_name = other.batches[0].source_name
        same_suffix = snapshot_suffix(name) == snapshot_suffix(its_name)
        same_folder = dirname(name) == dirname(its_name)
        return len(account.pods & other.pods), same_suffix, same_folder, SequenceMatcher(a=name, b=its_name).ratio()

    return groups[0] if len(groups) == 1 else max(groups, key=lambda group: max(map(likeness, group)))
