"""JSON that is not whole: an object pasted into a ticket without its braces, or a file cut short."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.reflow import unmark

# The key with which YuniKorn starts each object that is worth having.
_START = re.compile(r'"(?:[Tt]imestamp|nodeID|applicationID|queuename|Healthy|InstanceUUID|apiVersion)"\s*:')
_WORTH = re.compile(r'"(?:capacity|occupied|applicationState|usedResource|queuename|HealthChecks|EventRecords|items)"')
_TOKEN = re.compile(
    r'\s*(?:("(?:[^"\\]|\\.)*+")|([{\[])|([}\]])|([:,])|(-?\d[\d.eE+-]{0,30}|true|false|null)|(\.{3,}|…))', re.S
)
_QUOTING = re.compile(r"^(?: ?>)+ ?", re.M)


def may_hold_fragments(text: str) -> bool:
    return _WORTH.search(text) is not None


def fragments(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object's line, and as much of it as stands in the text."""
    text = unmark(_QUOTING.sub("", text))
    offset, line, counted = 0, 1, 0
    while start := _START.search(text, offset):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        found, end = _read_object(text, start.start())
        offset = max(end, start.end())
        yield line, found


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
