"""Plays several scenarios at once, and fewer when the machine cannot keep up."""

import os
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ykreplay.eventstore.errors import ReplayError
from ykreplay.replay.scenario.sandbox.isolation import Lifeline, run_apart
from ykreplay.replay.scenario.sandbox.trial import Trial
from ykreplay.replay.scenario.sandbox.verdict import Outcome

Errand = TypeVar("Errand")

TOO_SLOW = "the machine was too slow to judge the scheduler"

_LONGEST_STALL_SECONDS = 4  # well short of the 10 s that the rules give the scheduler
_LONGEST_RUN_SECONDS = 600
_FOR_EACH_CORE, _BYTES_EACH = 4, 2**30  # a sandbox mostly waits
_CALM_RUNS = 10  # after this many with no stall, one more sandbox is played again


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usual_count() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(_FOR_EACH_CORE * _cores(), memory // _BYTES_EACH))


@dataclass(eq=False)
class Playing(Generic[Errand]):
    errand: Errand
    trial: Trial
    doing: str = "start the sandbox"
    began: float = field(default_factory=time.monotonic)
    lifeline: Lifeline = field(default_factory=Lifeline)

    @property
    def is_starting(self) -> bool:
        return self.doing.startswith("start ")


class Sandboxes(Generic[Errand]):
    def __init__(self, most: int) -> None:
        self.allowed = self._most = most
        self._threads = ThreadPoolExecutor(most)
        self._playing: dict[Future[Outcome], Playing[Errand]] = {}
        self._lowered, self._calm = 0.0, 0

    @property
    def playing(self) -> list[Playing[Errand]]:
        return list(self._playing.values())

    @property
    def has_room(self) -> bool:
        """A sandbox takes most of its processor time as it starts, so only a few do that at once."""
        return len(self._playing) < self.allowed and sum(one.is_starting for one in self.playing) < _cores()

    def start(self, errand: Errand, trial: Trial) -> None:
        one = Playing(errand, trial)

        def note(doing: str) -> None:
            one.doing = doing

        self._playing[self._threads.submit(run_apart, trial, note, _LONGEST_RUN_SECONDS, True, one.lifeline)] = one

    def next_finished(self, seconds: float) -> tuple[Playing[Errand], Outcome | str] | None:
        """Waits this long for a run to end. Text in place of its outcome says why it tells nothing."""
        if not self._playing:
            time.sleep(seconds)
        for future in wait(self._playing, seconds, FIRST_COMPLETED).done:
            one = self._playing.pop(future)
            try:
                outcome = future.result()
            except ReplayError as error:
                return one, str(error)
            self._adapt(one, outcome.stalled > _LONGEST_STALL_SECONDS)
            return one, TOO_SLOW if outcome.stalled > _LONGEST_STALL_SECONDS else outcome
        return None

    def _adapt(self, ended: Playing[Errand], has_stalled: bool) -> None:
        self._calm = 0 if has_stalled else self._calm + 1
        if has_stalled and ended.began > self._lowered:  # one stall hits every run that is under way
            self.allowed, self._lowered = max(1, self.allowed * 2 // 3), time.monotonic()
        elif self._calm >= _CALM_RUNS:
            self.allowed, self._calm = min(self._most, self.allowed + 1), 0

    def close(self) -> None:
        """Ends the runs under way, and returns when all their processes are gone."""
        for one in self.playing:
            one.lifeline.cut()
        self._threads.shutdown()
        self._playing.clear()
