"""Reading a stored line again. INFO lines that change no state are not events, but can still tell lives apart."""

from contextlib import suppress
from typing import Any, NamedTuple

from ykreplay.eventstore.ingest.logs import messages
from ykreplay.eventstore.ingest.logs.columns import split_record
from ykreplay.eventstore.ingest.logs.reader import as_written, decode_fields
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import parse_time


class Record(NamedTuple):
    time: int
    level: str
    message: str
    fields: dict[str, Any]


def read_record(line: str) -> Record | None:
    """Any record of the log. A time or fields that are damaged are left empty."""
    for text in as_written([line])[:1]:
        if record := split_record(text):
            time, fields = 0, {}
            with suppress(ValueError, RecursionError):
                time = parse_time(text.partition("\t")[0])
                fields = decode_fields(record[1])
            return Record(time, record[0].level, record[0].message, fields)
    return None


def read_remark(number: int, line: str) -> e.Notice | None:
    """Reads an INFO line that changes no state.

    None for any other line. DEBUG lines are left out, as only some lives may have been logged at that level.
    """
    if "INFO" not in line and '"info"' not in line:
        return None
    for text in as_written([line])[:1]:
        record = split_record(text)
        if record and record[0].level == "INFO" and record[0].is_idle and record[1]:
            with suppress(ValueError, RecursionError):
                fields, time = decode_fields(record[1]), parse_time(text.partition("\t")[0])
                return messages.notice(time, number, "INFO", record[0].message, record[1], fields)
    return None
