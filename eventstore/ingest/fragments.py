"""JSON that is not whole: an object pasted into a ticket without its braces, or a file cut short."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.logs.reflow import unmark

_TOKEN = re.compile(
    r'\s*(?:("(?:[^"\\]|\\.)*+")|([{\[])|([}\]])|([:,])|(-?\d[\d.eE+-]{0,30}|true|false|null)|(\.{3,}|…))', re.S
)
_QUOTING = re.compile(r"^(?: ?>)+ ?", re.M)


def any_key(keys: Iterable[str]) -> str:
    return f'"(?:{"|".join(map(re.escape, keys))})"'


def fragments(text: str, first_keys: Iterable[str]) -> Iterator[tuple[range, dict[str, Any]]]:
    """The lines of each object that begins with one of the keys, and as much of it as stands in the text."""
    text, starts = unmark(_QUOTING.sub("", text)), re.compile(any_key(first_keys) + r"\s*:")
    offset, line, counted = 0, 1, 0
    while start := starts.search(text, offset):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        found, end = _read_object(text, start.start())
        offset = max(end, start.end())
        yield range(line, line + text.count("\n", counted, offset) + 1), found


def _read_object(text: str, offset: int) -> tuple[dict[str, Any], int]:
    """Reads members until the object closes or the text stops being JSON. Elisions are passed over."""
    root: dict[str, Any] = {}
    open_values: list[Any] = [root]
    key: str | None = None
    while open_values and len(open_values) < limits.DOCUMENT_DEPTH and (token := _TOKEN.match(text, offset)):
        offset = token.end()
        string, opening, closing, _, scalar, elision = token.groups()
        holder = open_values[-1]
        if closing or elision:
            key = None
            if closing:
                open_values.pop()
            continue
        if not (string or opening or scalar) or (scalar and offset == len(text)):
            continue
        try:
            value: Any = ({} if opening == "{" else []) if opening else json.loads(string or scalar, strict=False)
        except ValueError:
            break
        if string:
            value = " ".join(value.encode(errors="replace").decode().split("\n"))
        if isinstance(holder, list):
            holder.append(value)
        elif key is not None:
            holder[key], key = value, None
        elif string:
            key = value
        else:
            break
        if opening:
            open_values.append(value)
    return root, offset
