"""What was done and what was seen, each at its place among the events, and the steps that keep that order."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format import steps as s

_OPENING = frozenset({"is seen", "is accepted", "proceeds"})  # what comes before a pod's ask
# Every release does these. Others may be part of the fault, or of one release's ways.
_DEPENDABLE = _OPENING | {"arrives", "runs", "is terminating", "is asked for", "is recovered"}
_MOST_PATIENCE, _SPARE, _SETTLING = 60 * SECOND, 5 * SECOND, SECOND


@dataclass
class Action:
    place: float  # between two event numbers
    time: int
    step: s.ScenarioStep
    unseen: bool = False  # nothing shows when the scheduler has taken it in


@dataclass
class Milestone:
    place: float
    time: int
    happening: s.Happening
    subject: s.Subject  # for placeholders, with how many it has come to so far
    delay: int = 0


Placed = TypeVar("Placed", Action, Milestone)

_place = attrgetter("place")


@dataclass
class Script:
    actions: list[Action] = field(default_factory=list)  # in the order of their places
    milestones: list[Milestone] = field(default_factory=list)
    _creations: dict[str, float] = field(default_factory=dict)

    def add(self, action: Action) -> None:
        insort(self.actions, action, key=_place)
        if isinstance(action.step, s.CreatePod):
            self._creations[action.step.pod] = min(action.place, self.creation_of(action.step.pod))

    def between(self, first: float, last: float) -> list[Action]:
        return _between(self.actions, first, last)

    def creation_of(self, pod: str) -> float:
        """The place of the step that creates the pod. Infinite if none does."""
        return self._creations.get(pod, float("inf"))

    def steps(self, first_wrong: int) -> list[s.ScenarioStep]:
        """The scenario's steps. Each action waits for what had happened before it, and for no more."""
        steps: list[s.ScenarioStep] = []
        previous, milestones = None, sorted(self.milestones, key=_place)
        for action in self.between(-1, float("inf")):
            seen = _between(milestones, previous.place if previous else -1, action.place)
            waits = _waits(_telling(seen, action.step), previous.time if previous else action.time, first_wrong)
            last = waits.pop() if waits else s.Wait()
            step = replace(action.step, when=last.when, patience=last.patience)
            if previous and previous.unseen and not isinstance(step, s.StartScheduler | type(previous.step)):
                step.pause = _SETTLING
            if isinstance(step, s.StartScheduler) and steps and isinstance(steps[-1], s.StopScheduler):
                stop = steps.pop()
                step = s.RestartScheduler(when=stop.when, patience=stop.patience, pause=stop.pause)
                waits = []
            steps += [*waits, step]
            previous = action
        return steps


def _between(in_order: list[Placed], first: float, last: float) -> list[Placed]:
    return in_order[bisect_right(in_order, first, key=_place) : bisect_left(in_order, last, key=_place)]


def _telling(seen: list[Milestone], step: s.ScenarioStep) -> list[Milestone]:
    """The milestones to wait for: not those that a later one implies, or that the step cannot depend on."""
    latest: dict[tuple[s.Subject, object], Milestone] = {}
    for milestone in seen:
        subject = milestone.subject._replace(number=None)
        for key, earlier in list(latest.items()):
            if key[0] == subject and not earlier.delay and _implies(milestone, earlier):
                del latest[key]
        latest[subject, milestone.happening] = milestone
    kinds = {one.happening for one in latest.values() if not one.delay}
    needless = set(_OPENING) if kinds - _OPENING else set()
    if kinds - {"is seen"} or isinstance(step, s.CreatePod | s.Hold | s.FailCall):
        needless.add("is seen")
    return [one for one in latest.values() if one.happening not in needless]


def _implies(later: Milestone, earlier: Milestone) -> bool:
    return not later.delay and (later.subject.number or 1) >= (earlier.subject.number or 1)


def _waits(milestones: list[Milestone], since: int, first_wrong: int) -> list[s.Wait]:
    waits = []
    for (happening, delay), alike in groupby(milestones, lambda one: (one.happening, one.delay)):
        *others, last = alike
        wait = s.Wait(when=s.Trigger(delay, happening, tuple(str(one.subject) for one in (*others, last))))
        if happening not in _DEPENDABLE or (last.place > first_wrong and not delay):
            wait.patience = min(max(last.time - since, 0) // SECOND * SECOND + 2 * _SPARE, _MOST_PATIENCE)
        waits.append(wait)
    return waits
