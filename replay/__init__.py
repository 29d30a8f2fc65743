"""Replay an Apache YuniKorn incident. docs/python-api.md describes what is promised."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ykreplay.eventstore.errors import LimitExceeded, NoEvidence, ReplayError, StoreError, UsageError
from ykreplay.eventstore.model import events

if TYPE_CHECKING:
    from ykreplay.replay.incident import Incident
    from ykreplay.replay.scenario.format.workload import Scenario
    from ykreplay.replay.scenario.sandbox.verdict import Outcome
    from ykreplay.replay.scenario.what_if.comparison import Comparison
    from ykreplay.replay.scenario.what_if.sweep import Sweep

__all__ = [
    "LimitExceeded",
    "NoEvidence",
    "ReplayError",
    "StoreError",
    "UsageError",
    "append",
    "events",
    "import_files",
    "load",
    "open_incident",
    "reproduce",
    "reread",
    "scenario_for",
    "simulate",
    "what_if",
]

# An end of a window: a text as after `--since`, a moment, or a duration before the end of the evidence.
When = str | datetime | timedelta | None

# The functions import what they need when called, which keeps `ykreplay --help` quick.


def load(*paths: str | Path, release: str | None = None, since: When = None, until: When = None) -> "Incident":
    """Reads evidence, and leaves nothing behind once the incident is closed."""
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.replay.loading.importing import Options, import_paths

    return import_paths(paths, None, Options(release=release, bounds=Bounds.of(since, until)))


def import_files(
    *paths: str | Path,
    db: str | Path = "ykreplay.db",
    name: str | None = None,
    release: str | None = None,
    workers: int = 1,
    since: When = None,
    until: When = None,
) -> "Incident":
    """Appends evidence to the incident of that name, which is created if need be."""
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.replay.loading.importing import Options, import_paths

    return import_paths(paths, db, Options(name, release, workers, bounds=Bounds.of(since, until)))


def open_incident(db: str | Path = "ykreplay.db", name: str | None = None) -> "Incident":
    """With no name, the incident most recently imported or begun."""
    from ykreplay.replay.loading.opening import open_stored

    return open_stored(db, name)


def reread(db: str | Path = "ykreplay.db", name: str | None = None, release: str | None = None) -> "Incident":
    """Reads a stored incident's lines again with today's readers, and appends what they read differently."""
    from ykreplay.replay.loading.importing import Options
    from ykreplay.replay.loading.opening import reread_stored

    return reread_stored(db, Options(name, release))


def append(new: Iterable[events.Event], db: str | Path = "ykreplay.db", name: str = "incident") -> "Incident":
    """Appends events that were made in Python."""
    from ykreplay.replay.loading.opening import append_events

    return append_events(new, db, name)


def scenario_for(incident: "Incident", finding: int | None = None) -> "Scenario":
    """The whole workload, or what the finding of that number needs."""
    from ykreplay.replay.scenario.from_finding.deriving import finding_scenario
    from ykreplay.replay.scenario.from_incident.extract import extract

    return extract(incident).scenario if finding is None else finding_scenario(incident, incident.finding(finding))


def what_if(source: "Incident | Scenario | str | Path", **change: Any) -> "Comparison | Sweep":
    """Plays the workload of an incident, a scenario or a scenario's file on the model, as it was and as changed."""
    from ykreplay.replay.scenario.format.reading import read_scenario
    from ykreplay.replay.scenario.what_if.question import Question

    return Question(**change).ask(read_scenario(source) if isinstance(source, str | Path) else source)


def simulate(scenario: "Scenario | str | Path", seed: int = 0) -> Iterator[events.Event]:
    """The events of one run on the model. The seed decides between equals."""
    from ykreplay.replay.scenario.format.reading import read_scenario
    from ykreplay.replay.scenario.model import run

    return run.simulate(read_scenario(scenario) if isinstance(scenario, str | Path) else scenario, seed)


def reproduce(
    scenario: "Scenario | str | Path",
    scheduler: str | Path,
    then: Literal["restart", "remedy"] | None = None,
    output: str | Path | None = None,
    attempts: int = 1,
    timeout: float = 600,
    speed: float = 1,
    host_network: bool = False,
) -> "Outcome":
    """Plays a scenario, or its file, on a real scheduler. One that cannot be played raises a ReplayError."""
    from ykreplay.replay.scenario.format.reading import read_scenario
    from ykreplay.replay.scenario.sandbox import reproducing

    settings = reproducing.PlayOptions(then, Path(output) if output else None, attempts, timeout, speed, host_network)
    return reproducing.reproduce(
        read_scenario(scenario) if isinstance(scenario, str | Path) else scenario, scheduler, settings
    )
