"""The scheduler's log, as written or as a collector wrapped it. Prose is read as a log too."""

import re

from ykreplay.eventstore.ingest.documents import is_json, json_line
from ykreplay.eventstore.ingest.logs import read_log
from ykreplay.eventstore.ingest.logs.reader import COMMENT
from ykreplay.eventstore.ingest.logs.reflow import RECORD_STAMP
from ykreplay.eventstore.ingest.registry import ChunkPlace, Found, LineFormat
from ykreplay.eventstore.store.pieces import Tally

# What `export` writes above the evidence in a ticket.
_TICKET = re.compile(
    r"\A\s*(?:##|h2\.) What is wrong\n.*?\n(?:##|h2\.) (?:Excerpt|Least evidence)\n+[^\n]*\n+[`{][^\n]*\n", re.S
)
_CLOSING_FENCE = re.compile(r"^(?:`{3,}|\{noformat\})$", re.M)


def recognises(head: str) -> bool:
    if not is_json(head):
        return True
    first, _, rest = head.strip().partition("\n")
    entry = json_line(first)
    return bool(entry) and "EventRecords" not in entry and bool(rest or ("kind" in entry and "time" in entry))


def read(text: str, place: ChunkPlace, tally: Tally) -> Found:
    if place.opens and (prose := _TICKET.search(text)):
        text = (
            text[: prose.start()] + f"{COMMENT}\n" * prose[0].count("\n") + _CLOSING_FENCE.sub("", text[prose.end() :])
        )
    tracks, counted = read_log(text, place)
    tally.add(counted)
    return Found("log" if any(tracks) or tally.ignored.keys() - {"stack trace"} else "unknown", tracks)


FORMAT = LineFormat(recognises, read, fallback=True, stamp=RECORD_STAMP)
