"""Event records, from `/ws/v1/events/batch` or as a bare list."""

import re
from typing import Any

from ykreplay.eventstore.ingest.records import is_record, read_records
from ykreplay.eventstore.ingest.registry import Context, Found, ObjectFormat

_RECORD_START = re.compile(r'"timestampNano"')


def recognises(value: Any) -> bool:
    return bool(value) and is_record(value[0]) if isinstance(value, list) else "EventRecords" in value


def read(value: Any, context: Context) -> Found:
    records = value if isinstance(value, list) else value["EventRecords"] or []
    lines = [context.line] * len(records) if context.pasted else _record_lines(context.text, len(records))
    return Found("records", [read_records(zip(lines, records, strict=True), context.tally)])


def _record_lines(text: str, count: int) -> list[int]:
    lines, line, counted = [], 1, 0
    for match in _RECORD_START.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        lines.append(line)
    return lines if len(lines) == count else [1] * count


FORMAT = ObjectFormat(recognises, read, ("InstanceUUID",), ("EventRecords",))
