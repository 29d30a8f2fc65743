"""Replay an Apache YuniKorn incident. docs/python-api.md describes what is promised."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ykreplay.eventstore.errors import LimitExceeded, NoEvidence, ReplayError, StoreError, UsageError
from ykreplay.eventstore.model import events

if TYPE_CHECKING:
    from ykreplay.replay.incident import Incident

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
    "reread",
]

# The first import of the folder load/ binds its name here, so it must come before the function of that name.
import_module(f"{__name__}.load")

# The functions import what they need when called, which keeps `ykreplay --help` quick.


def load(*paths: str | Path, release: str | None = None) -> "Incident":
    """Reads evidence, and leaves nothing behind once the incident is closed."""
    from ykreplay.replay.load.importing import Options, import_paths

    return import_paths(paths, None, Options(release=release))


def import_files(
    *paths: str | Path,
    db: str | Path = "ykreplay.db",
    name: str | None = None,
    release: str | None = None,
    workers: int = 1,
) -> "Incident":
    """Appends evidence to the incident of that name, which is created if need be."""
    from ykreplay.replay.load.importing import Options, import_paths

    return import_paths(paths, db, Options(name, release, workers))


def open_incident(db: str | Path = "ykreplay.db", name: str | None = None) -> "Incident":
    """With no name, the incident that was last written to."""
    from ykreplay.replay.load.opening import open_stored

    return open_stored(db, name)


def reread(db: str | Path = "ykreplay.db", name: str | None = None, release: str | None = None) -> "Incident":
    """Reads a stored incident's lines again with today's readers, and appends what they read differently."""
    from ykreplay.replay.load.importing import Options
    from ykreplay.replay.load.opening import reread_stored

    return reread_stored(db, Options(name, release))


def append(new: Iterable[events.Event], db: str | Path = "ykreplay.db", name: str = "incident") -> "Incident":
    """Appends events that were made in Python."""
    from ykreplay.replay.load.opening import append_events

    return append_events(new, db, name)
