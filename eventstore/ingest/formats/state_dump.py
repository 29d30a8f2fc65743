"""A whole state dump, from `/ws/v1/fullstatedump`."""

from typing import Any

from ykreplay.eventstore.ingest.objects import dumps
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat


def recognises(value: Any) -> bool:
    sections = {str(key).lower() for key in value} if isinstance(value, dict) else set()
    return "timestamp" in sections and bool(sections & {"partitions", "queues", "nodes", "rmdiagnostics"})


def read(value: Any, context: FileContext) -> Found | None:
    """Reads a whole dump. A pasted one is read as fragments, since a section that it lacks may have been cut."""
    dump = Fields(value, context.tally)
    if context.pasted:
        return None
    if not dump.lowered().time("timestamp"):
        context.tally.note("this state dump has no readable `timestamp`, so it counts only as pieces of one")
        return None
    return Found("dump", [[partition] for partition in dumps.read_dump(dump, context.release)])


FORMAT = ObjectFormat(recognises, read)
