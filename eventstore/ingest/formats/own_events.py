"""Our own events as JSON Lines, as docs/events.md describes them."""

import re

from ykreplay.eventstore.ingest.documents import json_line, json_lines
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.registry import ChunkPlace, Found, LineFormat
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.pieces import Tally


def recognises(head: str) -> bool:
    line, _, rest = head.strip().partition("\n")
    first = json_line(line)
    if not first:  # a whole dump is one line, which is longer than the head
        return not rest and re.match(r'\{"time": ?\S+,\s*"kind"', head) is not None
    if "kind" not in first or "apiVersion" in first:
        return False
    return first["kind"] in list(e.KINDS) or ("time" in first and not HEADER.search(head))


def read(text: str, place: ChunkPlace, tally: Tally) -> Found:
    events = []
    for number, document in json_lines(text, place.first_line, tally):
        try:
            events.append(codec.from_document(document))
            events[-1].line = number
        except ValueError as error:
            tally.unreadable += 1
            tally.note(f"line {number}: {error}")
    return Found("events", [events])


FORMAT = LineFormat(recognises, read)
