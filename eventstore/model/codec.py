"""Events as JSON: the stored form of their details, and the documented JSON Lines."""

from functools import reduce
from operator import or_
from typing import Any

import msgspec

from ykreplay.eventstore.model.events import KINDS, Event
from ykreplay.eventstore.model.times import format_exact_time, parse_time

_ANY_EVENT: Any = reduce(or_, KINDS.values())
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(_ANY_EVENT)

# What `events --json` adds for readers. Leaving it out makes that output valid input.
_ANNOTATIONS = frozenset({"seq", "source", "summary", "line"})

encode = msgspec.json.Encoder().encode
decode = _decoder.decode


def to_document(event: Event) -> dict[str, Any]:
    fields = msgspec.to_builtins(event)
    return {"time": format_exact_time(event.time)} | {
        key: value for key, value in fields.items() if key != "time" and key not in _ANNOTATIONS
    }


def from_document(document: dict[str, Any]) -> Event:
    """Makes an event of parsed JSON. Raises ValueError, which names the field at fault."""
    fields = {key: value for key, value in document.items() if key not in _ANNOTATIONS}
    time = fields.get("time")
    if not isinstance(time, str | None):
        raise ValueError("`time` must be an ISO 8601 string")
    fields["time"] = parse_time(time) if time else 0
    event: Event = msgspec.convert(fields, _ANY_EVENT)
    return event
