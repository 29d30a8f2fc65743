"""Bringing every incident of a database up to date, with notices of what stays out of date."""

import shlex
from collections.abc import Collection

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.derived import DerivedStore
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.upkeep import incident_ages
from ykreplay.eventstore.store.versions import code_version, reader_version
from ykreplay.replay.history.derived.derive import derive, is_current


def refresh(database: Database, from_scratch: bool = False) -> list[str]:
    """Derives what is stale in every incident. Gives a notice for each that stays so."""
    notices = []
    for name in incident_ages(database):
        log = EventLog(database, name)
        store = DerivedStore(log, code_version())
        try:
            if from_scratch:
                store.discard()
            if not is_current(log, store):
                store.require_writable()
                derive(log, store, views=True)
        except StoreError as error:
            notices.append(f"the views other than `events` are out of date or empty for {name}: {error}")
    return notices


def stale_reading(incident: str, sources: Collection[Source]) -> list[str]:
    """A notice, if other readers than today's made some of its events."""
    stale = sum(source.reader != reader_version() for source in sources)
    if not stale:
        return []
    some = f"{stale} of the {len(sources)} files of " if stale < len(sources) else ""
    command = f"ykreplay reread --incident {shlex.quote(incident)}"
    return [f"another version of ykreplay read {some}{incident}; `{command}` applies today's readers"]


def stale_readings(database: Database) -> list[str]:
    logs = (EventLog(database, name) for name in incident_ages(database))
    return [notice for log in logs for notice in stale_reading(log.name, log.sources().values())]
