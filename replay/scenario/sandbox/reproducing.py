"""Running a scenario until it gives its finding, and shrinking one that does."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.sandbox.isolation import run_apart
from ykreplay.replay.scenario.sandbox.programs import SandboxError, find_control_plane, find_scheduler
from ykreplay.replay.scenario.sandbox.trial import Cure, Trial
from ykreplay.replay.scenario.sandbox.verdict import Outcome

MOST_OBJECTS = 5000


@dataclass(frozen=True)
class PlayOptions:
    then: Cure | None = None
    output: Path | None = None
    attempts: int = 1
    timeout: float = 600
    speed: float = 1
    host_network: bool = False
    progress: Callable[[str], None] = lambda _: None

    def __post_init__(self) -> None:
        if self.then not in (None, *get_args(Cure)) or not (self.attempts > 0 and self.timeout > 0 and self.speed > 0):
            raise UsageError("`then` is restart or remedy, and attempts, timeout and speed are above zero")


def reproduce(scenario: Scenario, scheduler: str | Path, settings: PlayOptions) -> Outcome:
    """Plays the scenario until it gives its finding. An attempt that fails is an error only if it is the last."""
    _check_size(scenario, settings)
    output = settings.output and settings.output.absolute()
    check_output(output)
    programs = find_scheduler(scheduler), find_control_plane("etcd"), find_control_plane("kube-apiserver")
    trial = Trial(scenario, *programs, output, settings.then, settings.speed)
    for attempt in range(1, settings.attempts + 1):
        if attempt > 1:
            settings.progress(f"attempt {attempt} of {settings.attempts}")
            if output and output.exists():
                shutil.rmtree(output)
        try:
            outcome = run_apart(trial, settings.progress, settings.timeout, not settings.host_network)
        except SandboxError as error:
            if attempt == settings.attempts:
                raise
            settings.progress(str(error))
            continue
        if outcome.reproduced:
            break
    outcome.attempts, outcome.evidence = attempt, settings.output
    return outcome


def check_output(folder: Path | None) -> None:
    if folder and folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(
            f"{folder} is not a new or empty folder; give another, so that the run is not mixed with other files"
        )


def _check_size(scenario: Scenario, settings: PlayOptions) -> None:
    members = sum(group.members for home in scenario.applications for group in home.task_groups)
    objects = len(scenario.nodes) + len(list(scenario.pods())) + members
    if objects > MOST_OBJECTS:
        raise UsageError(
            f"the scenario has {objects:,} pods and nodes, and the sandbox takes {MOST_OBJECTS:,}; "
            "`scenario --finding N` keeps only what a finding needs"
        )
    triggers = [*(pod.arrives for pod in scenario.pods()), *(step.when for step in scenario.steps)]
    seconds = max((trigger.delay for trigger in triggers), default=0) / SECOND / settings.speed
    if seconds > settings.timeout:
        raise UsageError(f"the scenario lasts at least {seconds:.0f} s; raise --timeout or --speed")
