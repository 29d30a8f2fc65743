"""All that some events tell of the lives in them."""

from dataclasses import dataclass
from typing import NamedTuple

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.causes.life import Life, LifeKind, LifeStep, Trait


class LoggedRefusal(NamedTuple):
    """The scheduler's word that a queue had no room for a pod, or no place for an application."""

    at: Mark
    refused: Life


@dataclass
class Flood:
    """One message about one life, over and over."""

    life: Life
    first: LifeStep
    count: int = 0
    until: int = 0


class Lives:
    def __init__(self) -> None:
        self.all: list[Life] = []
        self.by_key: dict[str, list[Life]] = {}
        self.reloads: list[LifeStep] = []
        self.refusals: dict[Life, LoggedRefusal] = {}  # the first of each
        self.floods: dict[tuple[Life, Trait], Flood] = {}
        self.dumps: dict[int, DumpTaken] = {}  # by position
        self.snapshots: set[int] = set()  # the positions of dumps and lists
        self.run = 0
        self._of_this_run: dict[tuple[LifeKind, str], Life] = {}

    def find(self, key: str, seq: int) -> Life | None:
        """The life that had this key at that position."""
        lives = self.by_key.get(key, [])
        begun = [life for life in lives if not life.steps or life.steps[0].seq <= seq]
        return begun[-1] if begun else next(iter(lives), None)

    def begin_run(self, run: int) -> None:
        self.run, self._of_this_run = run, {}

    def current(self, kind: LifeKind, key: str | None) -> Life | None:
        return self._of_this_run.get((kind, key or ""))

    def current_or_new(self, kind: LifeKind, key: str) -> Life:
        return self._of_this_run.get((kind, key)) or self.begin(kind, key)

    def begin(self, kind: LifeKind, key: str) -> Life:
        life = self._of_this_run[kind, key] = Life(kind, key, self.run)
        self.all.append(life)
        self.by_key.setdefault(key, []).append(life)
        return life
