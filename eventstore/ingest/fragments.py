"""JSON that is not whole: an object pasted into a ticket without its braces, or a file cut short."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ykreplay.eventstore.ingest.logs.reflow import unmark
from ykreplay.eventstore.ingest.loose_json import read_members
from ykreplay.eventstore.ingest.pasted_yaml import QUOTE_MARKS

# A file's name, a line's number or both, before a line of JSON.
_GREPS_PREFIX = re.compile(r'^(?:[\w./-]+\.\w+[:-](?:\d+[:-])?|\d+[:-])(?=\s+["{}\[\]])', re.M)


def any_key(keys: Iterable[str]) -> str:
    return f'"(?:{"|".join(map(re.escape, keys))})"'


def fragments(text: str, first_keys: Iterable[str]) -> Iterator[tuple[range, dict[str, Any]]]:
    """The lines of each object that begins with one of the keys, and as much of it as stands in the text."""
    text, starts = _GREPS_PREFIX.sub("", unmark(QUOTE_MARKS.sub("", text))), re.compile(any_key(first_keys) + r"\s*:")
    offset, line, counted = 0, 1, 0
    while start := starts.search(text, offset):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        found, end = read_members(text, start.start())
        offset = max(end, start.end())
        yield range(line, line + text.count("\n", counted, offset) + 1), found


def lines_with(mark: re.Pattern[str], text: str, count: int, first: int, pasted: bool) -> list[int]:
    """The line of each of a document's items, by a mark that each has once. Failing that, where they begin."""
    if pasted:
        return [first] * count
    lines, line, counted = [], 1, 0
    for match in mark.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        lines.append(line)
    return lines if len(lines) == count else [first] * count
