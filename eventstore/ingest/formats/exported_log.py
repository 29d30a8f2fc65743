"""The scheduler's log inside one JSON document, as cloud consoles and search engines export it."""

from itertools import chain
from typing import Any

from ykreplay.eventstore.ingest.logs import read_log
from ykreplay.eventstore.ingest.logs.unwrap import lines_in_document
from ykreplay.eventstore.ingest.registry import ChunkPlace, FileContext, Found, ObjectFormat


def read(value: Any, context: FileContext) -> Found | None:
    if context.pasted or not (entries := lines_in_document(value, context.text)):
        return None
    lines = [(number, line) for number, _, cell in entries for line in cell.rstrip("\r\n").split("\n")]
    tracks, tally = read_log(
        "\n".join(line for _, line in lines), ChunkPlace(release=context.release, window=context.window)
    )
    context.tally.add(tally)
    for event in chain.from_iterable(tracks):
        event.line = lines[max(event.line, 1) - 1][0]
    return Found("log", tracks)


FORMAT = ObjectFormat(lambda value: True, read, fallback=True)
