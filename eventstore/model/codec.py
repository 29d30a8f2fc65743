"""Events as JSON: the stored form of their details, and the documented JSON Lines."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.model.events import KINDS, Event
from ykreplay.eventstore.model.times import format_exact_time, parse_time

_ANY_EVENT: Any = reduce(or_, KINDS.values())
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(_ANY_EVENT)

# What `events --json` adds for readers. Leaving it out makes that output valid input.
_ANNOTATIONS = frozenset({"seq", "source", "summary", "line"})
_LINES_AT_ONCE = 2000

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines
decode = _decoder.decode


def to_document(event: Event) -> dict[str, Any]:
    fields = msgspec.to_builtins(event)
    return {"time": format_exact_time(event.time)} | {
        key: value for key, value in fields.items() if key != "time" and key not in _ANNOTATIONS
    }


def to_lines(events: Iterable[Event]) -> Iterator[str]:
    """Their documents as JSON Lines, many lines to a string."""
    waiting = iter(events)
    while some := list(islice(waiting, _LINES_AT_ONCE)):
        times = {time: encode(format_exact_time(time)) for time in {event.time for event in some}}
        bare = encode_lines([replace(event, time=0, line=0, seq=0, source=0) for event in some]).splitlines()
        lines = [b'{"time":%b,%b\n' % (times[event.time], rest[1:]) for event, rest in zip(some, bare, strict=True)]
        yield b"".join(lines).decode()


def from_document(document: dict[str, Any]) -> Event:
    """Raises ValueError, which names the field at fault."""
    fields = {key: value for key, value in document.items() if key not in _ANNOTATIONS}
    time = fields.get("time")
    if not isinstance(time, str | None):
        raise ValueError("`time` must be an ISO 8601 string")
    fields["time"] = parse_time(time) if time else 0
    event: Event = msgspec.convert(fields, _ANY_EVENT)
    return event
