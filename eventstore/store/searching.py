"""Text in the stored lines."""

from sqlalchemy import select

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.event_log import EventLog


def lines_with(log: EventLog, block: int, wanted: str) -> dict[int, str]:
    """By line number. Case counts only if the text has a capital."""
    text, needle = log.text(block), wanted.encode(errors="replace")
    folded = text.lower() if needle == needle.lower() else text
    if needle not in folded:
        return {}
    with log.database.reading() as connection:
        first = connection.scalar(select(schema.blocks.c.first_line).filter_by(id=block)) or 1
    pairs = enumerate(zip(text.split(b"\n"), folded.split(b"\n"), strict=True), first)
    return {number: line.decode(errors="replace").rstrip() for number, (line, plain) in pairs if needle in plain}
