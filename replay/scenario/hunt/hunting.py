"""The hunt's loop: keeps the sandboxes busy with new scenarios and with tries for the bugs found, until time is up."""

import hashlib
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.hunt.bugs import Bug
from ykreplay.replay.scenario.hunt.generator.composing import Composition, compose, possible_aims
from ykreplay.replay.scenario.hunt.generator.material import drawn_from, invented
from ykreplay.replay.scenario.hunt.judging import Bookkeeper
from ykreplay.replay.scenario.hunt.notebook import Notebook, SchedulerRecord, SeedFolder, seed_folder
from ykreplay.replay.scenario.hunt.refining import Refinement, TryPurpose, WantedTry, digest_of
from ykreplay.replay.scenario.hunt.sandboxes import TOO_SLOW, Playing, Sandboxes, usual_count
from ykreplay.replay.scenario.sandbox.programs import SandboxError, find_control_plane, find_scheduler
from ykreplay.replay.scenario.sandbox.trial import LONG_WATCH_SECONDS, Trial
from ykreplay.replay.scenario.sandbox.verdict import Outcome

_PLOTS = 8  # in a run; its last wait takes a minute however few there are
_CLOSING_SECONDS = 6  # for ending the sandboxes, and the report
_HOPELESS = 3  # if this many runs cannot be played, and none ever was, the hunt ends
_LAST_SHARE, _MOST_LAST_SECONDS = 0.15, 240  # of the time; it goes to finishing the bugs that were found


class NewRun(NamedTuple):
    number: int
    composition: Composition
    scheduler: str

    def __str__(self) -> str:
        return f"run {self.number}"


class BugTry(NamedTuple):
    bug: Bug
    wanted: WantedTry

    def __str__(self) -> str:
        return f"{self.wanted.purpose.name.lower()} {Path(self.bug.folder).name}"


class HuntProgress(NamedTuple):
    notebook: Notebook
    seconds_left: float
    playing: list[Playing[NewRun | BugTry]]


@dataclass(frozen=True)
class HuntOptions:
    output: Path
    seconds: float
    seed: int = 1
    workload: Scenario | None = None  # the user's, to draw the scenarios from
    sandboxes: int | None = None
    announce: Callable[[str], None] = lambda _: None
    show: Callable[[HuntProgress], None] = lambda _: None  # about once a second
    is_stopped: Callable[[], bool] = lambda: False


def hunt(programs: Sequence[str], options: HuntOptions) -> None:
    """Hunts until the time is up or it is stopped. All that it finds is in the folder as soon as it is found."""
    deadline = time.monotonic() + options.seconds - _CLOSING_SECONDS
    schedulers = _by_name(list(dict.fromkeys(map(find_scheduler, programs))))
    control_plane = find_control_plane("etcd"), find_control_plane("kube-apiserver")
    if options.workload:
        drawn_from(options.workload)  # refuses one that will not do, before a folder is made
    blank = Notebook(
        seed=options.seed,
        workload=digest_of(options.workload) if options.workload else None,
        schedulers={name: SchedulerRecord(_checksum(program)) for name, program in schedulers.items()},
    )
    with (
        seed_folder(options.output, blank) as folder,
        closing(Sandboxes[NewRun | BugTry](options.sandboxes or usual_count())) as sandboxes,
    ):
        _Hunt(options, deadline, folder, sandboxes, schedulers, control_plane).run()


def _by_name(programs: list[str]) -> dict[str, str]:
    """A program is known by its file's name, so that a hunt can go on elsewhere. Namesakes are numbered."""
    names = [Path(program).name for program in programs]
    if len(set(names)) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, programs, strict=True))


def _checksum(program: str) -> str:
    with open(program, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Hunt:
    def __init__(
        self,
        options: HuntOptions,
        deadline: float,
        folder: SeedFolder,
        sandboxes: Sandboxes[NewRun | BugTry],
        schedulers: dict[str, str],
        control_plane: tuple[str, str],
    ) -> None:
        self._options, self._deadline, self._folder, self._notebook = options, deadline, folder, folder.notebook
        self._sandboxes, self._schedulers, self._control_plane = sandboxes, schedulers, control_plane
        self._books = Bookkeeper(folder, options.announce)
        self._material = options.workload and drawn_from(options.workload)
        self._unstarted: deque[NewRun] = deque()  # a scenario waits here for each further scheduler
        self._run_seconds: list[float] = []
        self._numbers = count(1)
        self._last_stretch = min(_MOST_LAST_SECONDS, _LAST_SHARE * options.seconds)

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def run(self) -> None:
        self._books.write_missing_tickets()
        earlier, began = self._notebook.seconds, time.monotonic()
        while self._left > 0 and not self._options.is_stopped():
            while self._sandboxes.has_room and (errand := self._next_errand()):
                self._start(errand)
            if not self._sandboxes.playing:
                break
            self._options.show(HuntProgress(self._notebook, self._left, self._sandboxes.playing))
            finished = self._sandboxes.next_finished(max(0, min(1, self._left)))
            self._notebook.seconds = earlier + time.monotonic() - began
            if finished:
                self._enter(*finished)
        while finished := self._sandboxes.next_finished(0):
            self._enter(*finished)
        self._folder.save()

    def _next_errand(self) -> NewRun | BugTry | None:
        """While there is time for new runs, urgent tries get two thirds of the sandboxes, and shrinking one third."""
        wanted = self._most_urgent_try(is_late=self._left < self._last_stretch)
        if wanted:
            tries = sum(isinstance(one.errand, BugTry) for one in self._sandboxes.playing)
            share = 1 / 3 if wanted.wanted.purpose == TryPurpose.SHRINK else 2 / 3
            if tries < share * self._sandboxes.allowed:
                return wanted
        return self._new_run() or wanted

    def _most_urgent_try(self, is_late: bool) -> BugTry | None:
        under_way = [one.errand for one in self._sandboxes.playing if isinstance(one.errand, BugTry)]
        found = []
        for bug in self._notebook.bugs:
            refinement = Refinement(bug, [one.wanted for one in under_way if one.bug is bug])
            if wanted := refinement.wanted(list(self._schedulers), is_late):
                found.append(BugTry(bug, wanted))
        return min(found, key=lambda one: (one.wanted.purpose, bool(one.bug.upstream)), default=None)

    def _new_run(self) -> NewRun | None:
        if self._run_seconds and self._left < median(self._run_seconds) + self._last_stretch:
            return None
        if not self._unstarted:
            self._notebook.generated += 1
            number = self._notebook.generated
            random = Random(f"{self._notebook.seed} {number}")
            material = self._material or invented(random)
            possible = possible_aims(material)
            self._notebook.possible_aims = list(map(str, possible))
            composition = compose(material, self._notebook.steering.choose(possible, _PLOTS, random), random)
            self._unstarted += [NewRun(number, composition, scheduler) for scheduler in self._schedulers]
        return self._unstarted.popleft()

    def _start(self, errand: NewRun | BugTry) -> None:
        if isinstance(errand, NewRun):
            scenario, scheduler = errand.composition.scenario(), errand.scheduler
            evidence, watch = self._folder.playing.absolute() / str(next(self._numbers)), LONG_WATCH_SECONDS
        else:
            scenario, scheduler, evidence, watch = errand.wanted.scenario, errand.wanted.scheduler, None, None
        trial = Trial(scenario, self._schedulers[scheduler], *self._control_plane, evidence, None, 1, watch)
        self._sandboxes.start(errand, trial)

    def _enter(self, ended: Playing[NewRun | BugTry], outcome: Outcome | str) -> None:
        errand, evidence = ended.errand, ended.trial.evidence
        if isinstance(errand, BugTry):
            self._books.enter_try(errand.bug, errand.wanted, outcome)
            return
        assert evidence
        if isinstance(outcome, str):
            self._options.announce(f"{errand} on {errand.scheduler} does not count: {outcome}")
            self._books.enter_unplayed(errand.scheduler, outcome)
            self._give_up_if_hopeless(errand.scheduler, outcome)
        else:
            self._run_seconds.append(time.monotonic() - ended.began)
            self._books.enter_run(errand.composition, errand.scheduler, outcome, evidence)
        shutil.rmtree(evidence, ignore_errors=True)

    def _give_up_if_hopeless(self, scheduler: str, reason: str) -> None:
        record = self._notebook.schedulers[scheduler]
        failures = sum(times for why, times in record.unplayed.items() if why != TOO_SLOW)
        if failures >= _HOPELESS and not record.runs:
            raise SandboxError(f"no scenario could be played on {scheduler}: {reason}")
