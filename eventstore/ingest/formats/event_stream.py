"""Event records, one to a line, from `/ws/v1/events/stream` or the recorder."""

import re

from ykreplay.eventstore.ingest.documents import is_json, json_line, json_lines
from ykreplay.eventstore.ingest.records import LOST_RECORDS, read_records
from ykreplay.eventstore.ingest.registry import ChunkPlace, Found, LineFormat
from ykreplay.eventstore.store.pieces import Tally

RECORD_TIME = re.compile(rb'"timestampNano":\s*"?(\d{1,19})\b')


def recognises(head: str) -> bool:
    lines = head.strip().split("\n", 4)[:4] if is_json(head) else [""]
    first = json_line(lines[0]).keys()
    return first in ({"InstanceUUID"}, {LOST_RECORDS}) or any("timestampNano" in json_line(line) for line in lines)


def read(text: str, place: ChunkPlace, tally: Tally) -> Found:
    return Found("records", [read_records(json_lines(text, place.first_line, tally), tally, place.opens)])


FORMAT = LineFormat(recognises, read, stamp=RECORD_TIME)
