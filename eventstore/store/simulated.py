"""Telling simulated events from real ones, which never share an incident. A simulated run says so in its start."""

from sqlalchemy import Connection, select

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import Event, Gap, ProcessStarted, ReleaseIdentified
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.pieces import Piece
from ykreplay.eventstore.store.rows import templates

_START = ProcessStarted.__name__


def is_simulated(name: str, piece: Piece, follows_simulated: bool = False) -> bool:
    """Whether the piece is of a simulated run.

    Refuses a piece that has both. `follows_simulated` says that the earlier part of its file was simulated.
    """
    if not any(_START in batch.summary["kinds"].split() for batch in piece.batches):
        return follows_simulated
    events = [event for batch in piece.batches for event in templates(batch.rows)]  # in order of first use
    first = next(event for event in events if not isinstance(event, Gap | ReleaseIdentified))
    simulated = follows_simulated or _starts_simulated_run(first)
    if any(event.simulated != simulated for event in events if isinstance(event, ProcessStarted)):
        raise UsageError(f"{name} has both simulated and real events, which cannot be one incident; give them apart")
    return simulated


def holds_simulated(connection: Connection, incident_id: int) -> bool:
    """Whether the incident is simulated. Its first stored start decides."""
    batches, rows, details = schema.batches.c, schema.event_rows.c, schema.details.c
    with_start = select(batches.first_event_id, batches.events).where(
        batches.incident_id == incident_id, batches.kinds.contains(_START)
    )
    batch = connection.execute(with_start.order_by(batches.id).limit(1)).first()
    if batch is None:
        return False
    in_batch = rows.id.between(batch.first_event_id, batch.first_event_id + batch.events - 1)
    starts = select(details.json).join(schema.event_rows, rows.detail_id == details.id)
    starts = starts.where(in_batch, details.kind == _START)
    return any(_starts_simulated_run(codec.decode(start)) for start in connection.scalars(starts))


def _starts_simulated_run(event: Event) -> bool:
    return isinstance(event, ProcessStarted) and event.simulated
