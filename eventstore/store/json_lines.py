"""Events as the documented JSON Lines, made from their rows, so that each name and detail is encoded once."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NoReturn

from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import Event, Notice
from ykreplay.eventstore.model.times import format_exact_time
from ykreplay.eventstore.store.rows import NAME_FIELDS, Rows, pack, picked, templates

_LINES_AT_ONCE = 2000


def lines_of_rows(rows: Rows) -> list[bytes]:
    times = {time: b'{"time":%b,' % codec.encode(format_exact_time(time)) for time in set(rows.times)}
    kinds, others = [], []
    for detail in templates(rows):
        kind, comma, rest = codec.encode(replace(detail, seq=0))[1:-1].partition(b",")
        kinds.append(kind)
        others.append(comma + rest + b"}\n")
    columns = [picked(times, rows.times), picked(kinds, rows.detail_column)]
    for field, column in zip(NAME_FIELDS, rows.name_columns, strict=True):
        key, names = f',"{field}":'.encode(), rows.names
        encoded = {at: b"" if names[at] is None else key + codec.encode(names[at]) for at in set(column)}
        columns.append(picked(encoded, column))
    return list(map(b"".join, zip(*columns, picked(others, rows.detail_column), strict=True)))


def lines_of_events(events: Iterable[Event]) -> Iterator[str]:
    """The events as JSON Lines, many lines to a string."""
    waiting = iter(events)
    while some := list(islice(waiting, _LINES_AT_ONCE)):
        yield b"".join(lines_of_rows(pack([replace(event, seq=0, source=0) for event in some], _refuse))).decode()


def _refuse(notice: Notice) -> NoReturn:
    raise UsageError(notice.message)
