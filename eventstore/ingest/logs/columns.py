"""The columns of a record. Those between its stamp and its fields repeat, so what they mean is worked out once."""

from collections.abc import Callable

from msgspec import Struct

from ykreplay.eventstore.ingest.logs import messages
from ykreplay.eventstore.ingest.logs.message import Reader
from ykreplay.eventstore.ingest.logs.reflow import LEVELS
from ykreplay.eventstore.ingest.logs.wording.process import RELOADS

QUIET_LEVELS = frozenset({"INFO", "DEBUG"})


class Head(Struct, gc=False):
    level: str
    message: str
    is_foreign: bool  # the admission controller is another process, with some of the same messages
    # The short cuts that such a record may take
    reader: Reader | None = None
    flood: Callable[[str], str] | None = None
    is_idle: bool = False  # it can be counted without being read, once one like it has changed nothing


def split_record(text: str) -> tuple[Head, str] | None:
    """Splits a record into its columns and the text of its fields. None for a line that is no record."""
    parts = text.split("\t")
    if len(parts) < 4 or parts[1] not in LEVELS:
        return None
    message, fields = (parts[4], parts[5]) if len(parts) == 6 else _message_and_fields(parts)
    head = Head(parts[1], message, parts[2].startswith("admission"))
    if head.level != "FATAL" and not head.is_foreign:
        head.flood = messages.FLOODS.get(message)
        head.reader = None if head.flood or message in RELOADS else messages.READERS.get(message)
        head.is_idle = head.level in QUIET_LEVELS and message not in messages.READERS
    return head, fields


def _message_and_fields(parts: list[str]) -> tuple[str, str]:
    """Finds the message and the fields. 1.3 has no logger column, and a record may have no fields."""
    rest = parts[3:] if ".go:" in parts[2] else parts[4:]
    if len(rest) > 1 and rest[-1].startswith(("{", "\\{")):
        return "\t".join(rest[:-1]), rest[-1]
    return "\t".join(rest).rstrip(), ""
