"""When things happen in a run: at a virtual time, or once a scenario's trigger comes true."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Any

from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec

_HAPPENINGS = ("arrives", "runs", "ends")

Action = Callable[[Any], None]


class Clock:
    """Calls what is due, in order. Actions that are due together keep the order in which they were set."""

    def __init__(self, now: int) -> None:
        self.now = now
        self._due: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._serial = count()

    def at(self, time: int, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._due, (max(time, self.now), next(self._serial), action, arguments))

    def after(self, delay: int, action: Callable[..., None], *arguments: Any) -> None:
        self.at(self.now + delay, action, *arguments)

    @property
    def next(self) -> int | None:
        return self._due[0][0] if self._due else None

    def advance(self) -> None:
        """Does all that is due at the next moment."""
        due = self._due
        self.now = now = due[0][0]
        while due and due[0][0] == now:
            _, _, action, arguments = heappop(due)
            action(*arguments)


def is_modelled(trigger: Trigger | None) -> bool:
    """Whether the model can tell when it comes true. Some triggers need a real scheduler's log, or its placeholders."""
    if trigger is None or trigger.happening is None:
        return True
    return trigger.happening in _HAPPENINGS and all(" " not in name or name == OTHERS for name in trigger.pods)


@dataclass(eq=False, slots=True)
class _Wait:
    left: int
    delay: int
    action: Action
    otherwise: Action | None
    argument: Any
    latest: int = 0


class Triggers:
    """Calls an action when its trigger comes true, and finds out when one no longer can."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.start = clock, clock.now
        self._waits: dict[tuple[str, str], list[_Wait]] = {}
        self._times: dict[str, dict[str, int]] = {happening: {} for happening in _HAPPENINGS}

    def when(
        self,
        trigger: Trigger,
        action: Action,
        argument: Any,
        otherwise: Action | None = None,
        home: ApplicationSpec | None = None,
    ) -> None:
        """Calls `action` once the trigger comes true, or `otherwise` if it never can.

        With a `home`, the argument is a pod of that application.
        """
        if trigger.happening is None:
            self.clock.at(self.start + trigger.delay, action, argument)
            return
        wait, times = _Wait(1, trigger.delay, action, otherwise, argument), self._times[trigger.happening]
        for name in _named(trigger, argument, home):
            if name in times:
                wait.latest = max(wait.latest, times[name])
            elif name in self._times["ends"]:
                self._give_up(wait)
            else:
                wait.left += 1
                self._waits.setdefault((name, trigger.happening), []).append(wait)
        self._count(wait)

    def has(self, name: str, happening: str) -> bool:
        return name in self._times[happening]

    def happened(self, name: str, happening: str) -> None:
        self._times[happening][name] = self.clock.now
        for wait in self._waits.pop((name, happening), ()):
            wait.latest = self.clock.now
            self._count(wait)
        if happening == "ends":
            for wait in (*self._waits.pop((name, "arrives"), ()), *self._waits.pop((name, "runs"), ())):
                self._give_up(wait)

    def _count(self, wait: _Wait) -> None:
        wait.left -= 1
        if not wait.left:
            self.clock.at(wait.latest + wait.delay, wait.action, wait.argument)

    def _give_up(self, wait: _Wait) -> None:
        wait.left += 1
        if otherwise := wait.otherwise:
            wait.otherwise = None
            self.clock.after(0, otherwise, wait.argument)


def _named(trigger: Trigger, pod: PodSpec, home: ApplicationSpec | None) -> list[str]:
    names = []
    for name in trigger.pods:
        if name == OTHERS:
            if home:
                names += [other.name for other in home.pods if other is not pod]
        else:
            names.append(pod.name if name == ITSELF else name)
    return names
