"""Bringing every incident of a database up to date, with notices of what stays out of date."""

from ykreplay.eventstore.errors import StoreError
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.derived import DerivedStore
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.upkeep import incident_ages
from ykreplay.eventstore.store.versions import code_version
from ykreplay.replay.history.derived.derive import is_current
from ykreplay.replay.history.navigator import stale_reading
from ykreplay.replay.incident import Incident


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
                Incident(log, store).fill_views()
        except StoreError as error:
            notices.append(f"the views other than `events` are out of date or empty for {name}: {error}")
    return notices


def stale_readings(database: Database) -> list[str]:
    logs = (EventLog(database, name) for name in incident_ages(database))
    return [notice for log in logs for notice in stale_reading(log.name, log.sources().values())]
