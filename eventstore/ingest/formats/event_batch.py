"""Event records, from `/ws/v1/events/batch`, as a bare list, or one by one."""

import re
from typing import Any

from ykreplay.eventstore.ingest.fragments import lines_with
from ykreplay.eventstore.ingest.records import is_record, read_records
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat

_RECORD_START = re.compile(r'"timestampNano"')


def recognises(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return is_record(first) or "EventRecords" in value


def read(value: Any, context: FileContext) -> Found:
    records = value
    if not isinstance(value, list):
        records = [value] if is_record(value) else value["EventRecords"] or []
    lines = lines_with(_RECORD_START, context.text, len(records), context.line, context.pasted)
    return Found("records", [read_records(zip(lines, records, strict=True), context.tally)])


FORMAT = ObjectFormat(
    recognises, read, ("InstanceUUID", "type", "eventChangeDetail"), ("EventRecords", "timestampNano")
)
