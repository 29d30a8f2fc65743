"""What sets off each pod's arrival and end, so that a shorter wait moves all that follows from it."""

from bisect import bisect_right
from collections.abc import Hashable
from statistics import median_low

from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.from_incident.background import Background, rounded
from ykreplay.replay.scenario.from_incident.lives import ObservedPod


class RunningTimes:
    """The running times of the pods that finished, to stand in for those that are unknown."""

    def __init__(self, lives: list[ObservedPod], end: int) -> None:
        self.end = end
        self._known: dict[Hashable, list[int]] = {}
        for life in lives:
            if life.finished and life.ran and life.ended and not (life.was_running or life.is_placeholder):
                for key in self._peer_groups(life):
                    self._known.setdefault(key, []).append(life.ended - life.ran)
        for times in self._known.values():
            times.sort()

    @staticmethod
    def _peer_groups(life: ObservedPod) -> tuple[Hashable, ...]:
        history = life.history
        return (0, history.application, life.kind), (1, history.queue, life.kind), history.queue, ()

    def guess(self, life: ObservedPod) -> int | None:
        """The median of the nearest pods that ran longer than this one was seen to. None if there are none."""
        if life.was_running:
            return None
        at_least = -1 if life.ran is None else (life.ended or self.end) - life.ran
        # One that has outlived all of its own kind is more likely a service than like some other pod.
        nearest = self._peer_groups(life) if life.ran is None else self._peer_groups(life)[:2]
        for key in nearest:
            times = self._known.get(key, [])
            shorter = bisect_right(times, at_least)
            if shorter < len(times):
                return times[(shorter + len(times) - 1) // 2]
        return None


def set_triggers(lives: list[ObservedPod], failed: bool, times: RunningTimes, seen: Background) -> None:
    """Times the pods of one application, given in order of arrival. `failed` means that the scheduler ended it."""
    for life in lives:
        life.pod.arrives = Trigger(seen.since_start(life.arrived))
        _set_end(life, failed, times, seen)
    if followers := _followers(lives):
        _follow(lives[0], followers, len(lives) - 1)


def _set_end(life: ObservedPod, failed: bool, times: RunningTimes, seen: Background) -> None:
    pod = life.pod
    if life.finished and life.ran and life.ended:
        pod.ends = Trigger(rounded(life.ended - life.ran), "runs", (ITSELF,))
        return
    if life.ran is None and life.ended and not failed and life.history.ending != "failed":
        pod.gives_up = rounded(life.ended - life.arrived)
    pod.assumed, pod.ending, guess = True, "succeeded", times.guess(life)
    pod.ends = None if guess is None else Trigger(rounded(guess), "runs", (ITSELF,))
    if life.ran is None:
        what = "never started"
    elif life.ended:
        what = "were cut short"
    else:
        what = "had not ended"
    instead = "they run to the end" if guess is None else "the median of similar pods stands in"
    seen.assumed.add(f"The running time of pods that {what} ({{}}) is unknown: {instead}.", "pod", "running times")


def _followers(lives: list[ObservedPod]) -> list[ObservedPod]:
    """The pods that the first one seems to have created, as a driver does: none came before it ran."""
    leader, others = lives[0], lives[1:]
    if leader.ran is None or (leader.history.application or "").endswith("-autogen"):
        return []
    owners = {life.info.controller for life in others if life.info}
    if not owners <= {None, "Pod"} or any(life.arrived <= leader.ran and not life.was_running for life in others):
        return []
    return [life for life in others if not life.was_running and life.arrived < (leader.ended or life.arrived + 1)]


def _follow(leader: ObservedPod, followers: list[ObservedPod], others: int) -> None:
    assert leader.ran is not None
    name = leader.pod.name
    for life in followers:
        life.pod.arrives = Trigger(rounded(life.arrived - leader.ran), "runs", (name,))
        if life.info and life.info.controller == "Pod":
            life.pod.owner = name
    if not (leader.finished and leader.ended):
        # While its followers run, so does it.
        if leader.pod.ends and all(life.pod.ends for life in followers) and not all(f.ended for f in followers):
            leader.pod.ends = _after(followers, others, 0)
        return
    awaited = [life for life in followers if life.finished and life.ended and life.ended <= leader.ended]
    if awaited:
        leader.pod.ends = _after(awaited, others, leader.ended - max(life.ended or 0 for life in awaited))
    for life in followers:
        if life.pod.assumed and life.pod.ends is None and life.ended:
            life.pod.ends = Trigger(0, "ends", (name,))


def _after(awaited: list[ObservedPod], others: int, delay: int) -> Trigger:
    names = (OTHERS,) if len(awaited) == others else tuple(life.pod.name for life in awaited)
    return Trigger(rounded(delay), "ends", names)


def typical(durations: list[int]) -> int:
    return rounded(median_low(durations)) if durations else 0
