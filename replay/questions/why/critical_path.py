"""Which pods decided how long an application took.

No evidence says which pod waits for which, so the path follows from their times. It is walked back from the end, as
Jaeger does it: to the pod that ended last, through that pod's life, and on to the one that was there when it arrived.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ykreplay.fsm.history import ApplicationHistory, PodHistory
from ykreplay.replay.history.derived.chunks import narrowed, parts_in
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats import reasons
from ykreplay.replay.questions.stats.reasons import LifeStretch
from ykreplay.replay.questions.why import competitors
from ykreplay.replay.questions.why.lives import Explained
from ykreplay.replay.questions.why.story import CriticalPath, Part


class _Pod(NamedTuple):
    history: PodHistory
    stretches: list[LifeStretch]
    since: int
    until: int

    def between(self, since: int, until: int) -> Iterator[tuple[PodHistory, LifeStretch]]:
        for stretch in self.stretches:
            cut = stretch._replace(since=max(stretch.since, since), until=min(stretch.until, until))
            if cut.since < cut.until:
                yield self.history, cut


def _last_to_end(one: _Pod, other: _Pod) -> _Pod:
    """Of two that are both still there, one that has yet to start will end later."""
    return max(one, other, key=lambda pod: (pod.until, pod.history.started is None))


class _Candidates:
    """Pods that may be on the path."""

    def __init__(self, pods: list[_Pod]) -> None:
        by_arrival = sorted(pods, key=lambda pod: pod.since)
        self._arrivals = [pod.since for pod in by_arrival]
        self._last_to_end = list(accumulate(by_arrival, _last_to_end))

    def before(self, time: int) -> _Pod | None:
        """Of those that arrived before that time, the one that ended last."""
        count = bisect_left(self._arrivals, time)
        return self._last_to_end[count - 1] if count else None


class _Leg(NamedTuple):
    pod: _Pod | None
    since: int
    until: int


def critical_path(incident: Navigator, name: str, histories: list[PodHistory], now: int) -> CriticalPath | None:
    """None if the evidence times no pod of it."""
    everyone = _latest_life(incident, name, list(_timed(incident, histories, now)))
    pods = [pod for pod in everyone if not pod.history.placeholder]
    if not pods:
        return None
    since, until = min(pod.since for pod in pods), max(pod.until for pod in pods)
    legs = list(_walk_back(_by_rank(pods), since, until))[::-1]
    if not legs:
        return None
    own = [stretch for leg in legs if leg.pod for stretch in leg.pod.between(leg.since, leg.until)]
    placeholders = [pod for pod in everyone if pod.history.placeholder]
    explained = Explained(incident, [*own, *_behind_gang(own, placeholders)])
    parts = [part for some in explained.parts[: len(own)] for part in some]
    parts += [Part("idle", leg.since, leg.until - leg.since) for leg in legs if leg.pod is None]
    path = CriticalPath(
        application=name,
        parts=sorted(parts, key=lambda part: part.since),
        is_finished=all(pod.history.left for pod in pods),
        is_from_start=not any(pod.history.found_running and not pod.history.steps_across_runs for pod in pods),
    )
    competitors.add_shares(path, explained)
    path.cure = competitors.cure(explained, path.duration)
    return path


def _timed(incident: Navigator, histories: list[PodHistory], now: int) -> Iterator[_Pod]:
    for history in histories:
        stretches = reasons.stretches(incident, history, now)
        if stretches and stretches[0].since:
            yield _Pod(history, stretches, stretches[0].since, stretches[-1].until)


def _latest_life(incident: Navigator, name: str, pods: list[_Pod]) -> list[_Pod]:
    """The pods since the id was last used again."""
    if not pods:
        return []
    first, last = min(pod.since for pod in pods), max(pod.since for pod in pods)
    ends = [
        life.ended.time
        for chunk in incident.history_chunks()
        for life in parts_in(narrowed(chunk, first, last), ApplicationHistory)
        if life.id == name and life.ended and life.ending != "restart" and life.ended.time < last
    ]
    return [pod for pod in pods if pod.since > max(ends, default=0)]


def _by_rank(pods: list[_Pod]) -> list[_Candidates]:
    """Each rank is on the path only where the ranks before it have no pod.

    A driver, which runs before the others arrive, waits for them. A pod that ended without running held nothing up.
    """
    first, *others = sorted(pods, key=lambda pod: pod.since)
    last_step = first.stretches[-1]
    is_driver = bool(others) and last_step.step == "running" and last_step.since <= others[0].since
    workers = others if is_driver else pods
    useful = [pod for pod in workers if pod.history.started or not pod.history.left]
    return [_Candidates(useful), _Candidates([first] if is_driver else []), _Candidates(workers)]


def _walk_back(ranks: list[_Candidates], since: int, until: int) -> Iterator[_Leg]:
    """The legs that cover that time, the last first."""
    if since < until and not ranks:
        yield _Leg(None, since, until)
        return
    while since < until:
        pod = ranks[0].before(until)
        if pod is None or pod.until <= since:
            yield from _walk_back(ranks[1:], since, until)
            return
        yield from _walk_back(ranks[1:], pod.until, until)
        yield _Leg(pod, max(pod.since, since), min(pod.until, until))
        until = pod.since


def _behind_gang(
    own: list[tuple[PodHistory, LifeStretch]], placeholders: list[_Pod]
) -> Iterator[tuple[PodHistory, LifeStretch]]:
    """While the path waits for its gang, the asks of the placeholder that was placed last."""
    for _, held in own:
        if held.step == "gang":
            asks = [
                [cut for cut in pod.between(held.since, held.until) if cut[1].step == "pending"] for pod in placeholders
            ]
            yield from max(filter(None, asks), key=lambda cuts: cuts[-1][1].until, default=[])
