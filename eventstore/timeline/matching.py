"""The same steps in a log and in other files, and the offset between their clocks that these show."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.clocks import Offset, SourceLine
from ykreplay.eventstore.timeline.tracks import Read

LEAST_OFFSET = 500 * MILLISECOND
LEAST_KUBERNETES_OFFSET = 3 * SECOND  # its times are whole seconds, and its news takes a moment to arrive

ONCE_PER_POD = (e.Allocated, e.AllocationReleased)  # a restart repeats the other steps, at much the same pace
_OF_PODS = (*ONCE_PER_POD, e.AskAdded, e.PodAdded)
_AGREEMENT = 100 * MILLISECOND
_STEADY = 1500 * MILLISECOND  # the same, with times in whole seconds
_ROUNDING = 20 * MILLISECOND
_MAX_REPEATS = 8  # of one step that are tried
_MAX_AGREEMENTS = 20

Step = tuple[type[e.Event], str | None, str]  # its kind, whose it is, and an application's new state
Place = tuple[int, int]  # a batch's index in a log, and a row in it


class Sighting(NamedTuple):
    time: int
    line: SourceLine
    batch: int


class Match(NamedTuple):
    """One step, in a log and in another file."""

    place: Place
    kind: type[e.Event]
    in_log: Sighting
    in_other: Sighting
    ahead: int  # the log's stamp, less the other time


class Agreement(NamedTuple):
    """Matches that show one offset, in the log's order."""

    ahead: int
    matches: list[Match]

    def overlaps(self, other: "Agreement") -> bool:
        return self.matches[0].place <= other.matches[-1].place and other.matches[0].place <= self.matches[-1].place

    def as_offset(self) -> Offset:
        example = min(self.matches, key=lambda match: (match.kind not in _OF_PODS, abs(match.ahead - self.ahead)))
        steps = len({match.place for match in self.matches})
        return Offset(self.ahead, steps, example.in_log.line, example.in_other.line)


def step_of(event: e.Event) -> Step | None:
    kind = type(event)
    if kind in _OF_PODS:
        return (kind, event.pod, "") if event.pod else None
    if type(event) is e.ApplicationMoved:
        return kind, event.application, event.to_state
    if kind is e.DumpRequested or kind is e.NodeAdded or (type(event) is e.QueueAdded and event.queue == "root"):
        return kind, event.node, ""
    return None


def _dated_steps(event: e.Event) -> Iterator[tuple[Step | None, int]]:
    if isinstance(event, e.DumpTaken):
        yield (e.DumpRequested, None, ""), event.time
        yield (e.QueueAdded, None, ""), event.started
        for application in event.applications or []:
            yield (e.ApplicationMoved, application.id, application.state or ""), application.since
            for claim in application.allocations:
                if claim.since % SECOND:  # a whole second is when Kubernetes created the pod
                    yield (e.Allocated, claim.uid, ""), claim.since
        yield from (((e.PodAdded, pod.uid, ""), pod.created) for pod in event.cached_pods or [])
    elif isinstance(event, e.PodsListed):
        yield from (((e.PodAdded, pod.uid, ""), pod.created) for pod in event.pods)
    else:
        yield step_of(event), event.time


class Witness:
    """When some files say that each step happened."""

    def __init__(self, batches: Iterable[BatchInfo], read: Read) -> None:
        self._seen: dict[Step, list[Sighting]] = {}
        for batch in batches:
            for event in read(batch):
                for step, time in _dated_steps(event):
                    if step and time:
                        self._seen.setdefault(step, []).append(
                            Sighting(time, SourceLine(batch.source, event.line), batch.id)
                        )

    def matches(self, log: Iterable[tuple[int, BatchInfo]], read: Read) -> list[Match]:
        """`log` has batches with their indexes."""
        if not self._seen:
            return []
        found = []
        for index, batch in log:
            for row, event in enumerate(read(batch)):
                step = step_of(event)
                if step is None or step not in self._seen or not event.time:
                    continue
                own = Sighting(event.time, SourceLine(batch.source, event.line), batch.id)
                for other in self._seen[step][-_MAX_REPEATS:]:
                    found.append(Match((index, row), type(event), own, other, own.time - other.time))
        return found


def _seconds(matches: list[Match]) -> int:
    """In how many different seconds they are. Steps that happen together are only one piece of evidence."""
    return len({match.in_log.time // SECOND for match in matches})


def _duration(matches: list[Match]) -> int:
    times = [match.in_log.time for match in matches]
    return max(times) - min(times)


def core_agreements(matches: list[Match]) -> list[Agreement]:
    """The offsets to the core's clock, each for a stretch of the log, in order."""
    is_coarse = not any(match.in_log.time % SECOND for match in matches)
    width = _AGREEMENT + SECOND if is_coarse else _AGREEMENT
    left = sorted((match for match in matches if match.kind is not e.PodAdded), key=attrgetter("ahead"))
    found: list[Agreement] = []
    while left and len(found) < _MAX_AGREEMENTS:
        aheads = [match.ahead for match in left]
        ends = [bisect_right(aheads, ahead + width) for ahead in aheads]
        first = max(range(len(left)), key=lambda index: (ends[index] - index, -abs(aheads[index])))
        group = sorted(left[first : ends[first]], key=attrgetter("place"))
        agreement = Agreement(_rounded(aheads[first : ends[first]], is_coarse), group)
        if (agreement.ahead and not _is_convincing(group)) or any(map(agreement.overlaps, found)):
            break
        found.append(agreement)
        explained = {match.in_other for match in group if match.kind is e.DumpRequested}
        outside = (match for match in left if not group[0].place <= match.place <= group[-1].place)
        left = [match for match in outside if match.kind is not e.DumpRequested or match.in_other not in explained]
    return sorted(found, key=lambda agreement: agreement.matches[0].place)


def _is_convincing(matches: list[Match]) -> bool:
    """Two starts of one scheduler are alike, and so are two slow dumps, with no offset between them."""
    kinds = {match.kind for match in matches}
    is_unique = not kinds.isdisjoint(ONCE_PER_POD) or (e.DumpRequested in kinds and len(kinds) > 1)
    return is_unique and _duration(matches) >= SECOND


def _rounded(aheads: list[int], is_coarse: bool) -> int:
    """A stamp is cut to milliseconds or seconds, so it is a little before the step's exact time."""
    if is_coarse:
        return (median_low(aheads) + SECOND - _ROUNDING) // SECOND * SECOND
    ahead = median_low(aheads)
    whole = round(ahead / SECOND) * SECOND
    if abs(ahead) < LEAST_OFFSET or abs(ahead - whole) < _ROUNDING:
        return whole
    return ahead // MILLISECOND * MILLISECOND


def kubernetes_agreements(matches: list[Match]) -> list[Agreement]:
    """The stretches of a log in which the shim hears of each new pod equally long after Kubernetes created it."""
    groups: list[list[Match]] = []
    for match in matches:
        if match.kind is not e.PodAdded:
            continue
        if groups and abs(match.ahead - groups[-1][0].ahead) <= _STEADY:
            groups[-1].append(match)
        else:
            groups.append([match])
    found = [Agreement(min(match.ahead for match in group), group) for group in groups]
    # Pods that are heard of at one moment may all be late. Lateness before a step only makes it look smaller.
    return [one for index, one in enumerate(found) if _duration(one.matches) >= SECOND or index == 0]


def kubernetes_agreement(matches: list[Match], expected: int) -> Agreement | None:
    """The offset to Kubernetes' clock, from when pods were created and when the shim heard of them.

    The shim may hear late, but never early. So the least delay counts, and a long one only if it is steady.
    """
    created = [match for match in matches if match.kind is e.PodAdded]
    if not created:
        return None
    least = min(match.ahead for match in created)
    steady = [match for match in created if match.ahead <= least + _STEADY]
    if abs(least - expected) < LEAST_KUBERNETES_OFFSET:
        return Agreement(expected, steady)
    is_steady = _seconds(steady) * 2 >= _seconds(created) and _duration(steady) > _STEADY
    return Agreement(least // SECOND * SECOND, steady) if least < expected or is_steady else None
