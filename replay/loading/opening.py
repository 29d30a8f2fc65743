"""Incidents that are already in a database."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.replay.incident import Incident

if TYPE_CHECKING:
    from ykreplay.replay.loading.importing import Options


def open_stored(target: str | Path, name: str | None, notify: Callable[[str], None] = lambda _: None) -> Incident:
    with ExitStack() as on_failure:
        incident = Incident(EventLog(on_failure.enter_context(Database.open(target, notify=notify)), name))
        on_failure.pop_all()
    return incident


def reread_stored(target: str | Path, options: "Options") -> Incident:
    from ykreplay.replay.loading.rereading import reread

    with ExitStack() as on_failure:
        log = EventLog(on_failure.enter_context(Database.open(target, notify=options.notify)), options.name)
        reports = reread(log, options.release, options.progress)
        incident = Incident(log)
        on_failure.pop_all()
    incident.files = reports
    return incident


def append_events(events: Iterable[Event], target: str | Path, name: str) -> Incident:
    """Stores events as if they were read from JSON Lines, so that each has a source to cite."""
    from ykreplay.eventstore.ingest.logs import ChunkPlace
    from ykreplay.eventstore.ingest.reading import read_events_chunk
    from ykreplay.eventstore.store.appender import Appender
    from ykreplay.eventstore.store.json_lines import lines_of_events
    from ykreplay.eventstore.store.simulated import is_simulated
    from ykreplay.replay.loading.joining import APPENDED

    piece = read_events_chunk("".join(lines_of_events(events)).encode(), ChunkPlace())
    if piece.tally.unreadable or not piece.batches:
        raise UsageError(f"nothing was appended: {(piece.tally.problems or ['no events were given'])[0]}")
    simulated = is_simulated("the list of events", piece)
    with Database.open(target, create=True) as database:
        appender = Appender(database, name, simulated=simulated)
        source, _ = appender.append(f"{APPENDED}{len(EventLog(database, name).sources()) + 1}.jsonl", piece, None)
        appender.finish(source, piece.digest.hex())
    return open_stored(target, name)
