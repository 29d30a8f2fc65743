"""Sets things off when their triggers come true, and finds out when one no longer can."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.format.workload import Application, Pod
from ykreplay.replay.scenario.model.clock import Clock

_HAPPENINGS = ("arrives", "runs", "ends")

Action = Callable[[Any], None]


def is_modelled(trigger: Trigger | None) -> bool:
    """Other happenings are read from a real scheduler's log, and other subjects are made by it."""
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
        home: Application | None = None,
    ) -> None:
        """`otherwise` is called instead if it can never come true. With a `home`, the argument is a pod of it."""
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


def _named(trigger: Trigger, pod: Pod, home: Application | None) -> list[str]:
    names = []
    for name in trigger.pods:
        if name == OTHERS:
            names += [other.name for other in home.pods if other is not pod] if home else []
        else:
            names.append(pod.name if name == ITSELF else name)
    return names
