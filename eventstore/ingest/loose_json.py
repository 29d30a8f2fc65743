"""As much of a JSON object as stands in a text, with elisions and stray commas passed over."""

import json
import re
from typing import Any

from ykreplay.eventstore.ingest import limits

_TOKEN = re.compile(
    r'\s*(?:("(?:[^"\\]|\\.)*+")|([{\[])|([}\]])|([:,])|(-?\d[\d.eE+-]{0,30}|true|false|null)|(\.{3,}|…))', re.S
)


class Members(dict[str, Any]):
    cut = True  # it has an elision, or is never closed


_CONTAINERS = {"{": Members, "[": list}


def is_cut(value: Any) -> bool:
    return isinstance(value, Members) and value.cut


def read_members(text: str, offset: int) -> tuple[Members, int]:
    """Reads from a key until its object closes or the text stops being JSON, and gives that offset too."""
    root, elided = Members(), set[int]()
    open_values: list[Any] = [root]
    key: str | None = None
    while open_values and len(open_values) < limits.DOCUMENT_DEPTH and (token := _TOKEN.match(text, offset)):
        offset = token.end()
        string, opening, closing, _, scalar, elision = token.groups()
        holder = open_values[-1]
        if closing or elision:
            key = None
            if elision:
                elided.add(id(holder))
            elif isinstance(open_values.pop(), Members):
                holder.cut = id(holder) in elided
            continue
        if not (string or opening or scalar) or (scalar and offset == len(text)):
            continue
        try:
            value: Any = _CONTAINERS[opening]() if opening else json.loads(string or scalar, strict=False)
        except ValueError:
            break
        if string:
            value = " ".join(value.encode(errors="replace").decode().split("\n"))
        if isinstance(holder, list):
            holder.append(value)
        elif key is not None:
            holder[key], key = value, None
        elif string and holder is root and value in root:
            return root, token.start()  # the next object, whose braces grep has left out
        elif string:
            key = value
        else:
            break
        if opening:
            open_values.append(value)
    return root, offset
