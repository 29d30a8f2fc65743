"""Loads YAML, or JSON that a person wrote, as plain values whose maps know the line of each key.

Scalars stay text, as only the reader knows whether `010` or `no` is a name. Anchors and merge keys work.
"""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest import limits

WRITTEN_BYTES = 8 * limits.MEGABYTE  # Kubernetes stores no object over 1.5 MB
_ALIASED_VALUES = 1_000_000  # a few aliases can stand for gigabytes
_NULLS = ("", "~", "null", "Null", "NULL")
_SURROGATE_PAIR = re.compile(r"(?i)(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}")
_MISTAKES = (
    (r"^ *\t", "a tab in the indentation"),
    (r"^ *[\u2013\u2014] ", "a word processor's dash in place of a hyphen"),
    (r"[:\[,-] *\* *(?:$|[,\]])", "a * without quotes"),
    (r"^ *```", "a Markdown fence; remove that line"),
    (r"(?:^ *|[:-])\xa0", "a no-break space, as copied from a web page, in place of a space"),
    (r"\{\{", "a template that has not been rendered"),
)


class NotYaml(UsageError):
    def __init__(self, name: str, line: int, problem: str) -> None:
        super().__init__(f"{name}:{line}: not valid YAML: {problem}")
        self.line, self.problem = line, problem


class Lined(dict[str, Any]):
    def __init__(self, line: int) -> None:
        self.line = self.end = line
        self.lines: dict[str, int] = {}
        self.styles: dict[str, str] = {}  # the quote or block sign of a value that has one
        self.repeated: list[tuple[str, int]] = []


def line_of(value: Any, key: str = "") -> int:
    """The line of a map or of one of its keys. 0 for a value that did not come from text."""
    return value.lines.get(key, value.line) if isinstance(value, Lined) else 0


def load_documents(
    text: str, name: str, first_line: int = 1, one_line: bool = False, most_bytes: int = WRITTEN_BYTES
) -> list[Any]:
    """Every document in the text. With `one_line` it was a quoted string in its file, and is all cited by one line."""
    import yaml

    if len(text) > most_bytes:
        raise LimitExceeded(f"{name} is YAML of more than {most_bytes // limits.MEGABYTE} MB")
    if text.lstrip().startswith("{"):
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)  # the one JSON that is not YAML
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(events, name, first_line, one_line)
    try:
        return [builder.value(next(builder.events)) for e in builder.events if isinstance(e, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        raise NotYaml(name, builder.line(error.problem_mark), _cause(text, error)) from None
    except (yaml.YAMLError, UnicodeError):
        raise NotYaml(name, first_line, "it holds control characters") from None


def load_string(text: str, holder: Lined, key: str, name: str) -> list[Any]:
    """The documents in a string that is the value of a key, cited by the lines of the file that holds it."""
    if holder.styles.get(key) == "|":
        return load_documents(text, name, holder.lines[key] + 1)
    return load_documents(text, name, holder.lines[key], one_line=True)


def _cause(text: str, error: Any) -> str:
    """Names the mistake, since the parser's own words do not name the commonest ones."""
    before = "\n".join(text.split("\n")[: error.problem_mark.line + 1][-2:]) if error.problem_mark else ""
    return next((cause for sign, cause in _MISTAKES if re.search(sign, before, re.M)), error.problem or "")


class _Builder:
    def __init__(self, events: Iterator[Any], name: str, first_line: int, one_line: bool) -> None:
        self.events, self.name, self.first_line, self.one_line = events, name, first_line, one_line
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.aliased, self.size, self.deepest, self.last = 0, 0, 0, first_line

    def line(self, mark: Any) -> int:
        return self.first_line + (0 if self.one_line or mark is None else int(mark.line))

    def value(self, event: Any, depth: int = 0) -> Any:
        if event.__class__.__name__ == "AliasEvent":
            if event.anchor not in self.anchors:
                raise NotYaml(self.name, self.line(event.start_mark), "an alias has no finished anchor before it")
            value, size, height = self.anchors[event.anchor]
            self.aliased += size
            if self.aliased > _ALIASED_VALUES:
                raise LimitExceeded(f"{self.name} has aliases that stand for more than {_ALIASED_VALUES:,} values")
            self._count(size, depth + height)
            return value
        size, deepest, self.deepest = self.size, self.deepest, depth
        self._count(1, depth)
        value = self._written(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size, self.deepest - depth
        self.deepest = max(self.deepest, deepest)
        return value

    def _count(self, size: int, depth: int) -> None:
        self.size, self.deepest = self.size + size, max(self.deepest, depth)
        if depth > limits.DOCUMENT_DEPTH:
            raise LimitExceeded(f"{self.name} nests YAML more than {limits.DOCUMENT_DEPTH} deep")

    def _until(self, end: str) -> Iterator[Any]:
        return takewhile(lambda event: event.__class__.__name__ != end, self.events)

    def _written(self, event: Any, depth: int) -> Any:
        if event.__class__.__name__ == "ScalarEvent":
            self.last = self.line(event.end_mark) - (event.style in ("|", ">") and not self.one_line)
            return None if not event.style and event.value in _NULLS else event.value
        if event.__class__.__name__ == "SequenceStartEvent":
            return [self.value(item, depth + 1) for item in self._until("SequenceEndEvent")]
        mapping, merged = Lined(self.line(event.start_mark)), []
        for key_event in self._until("MappingEndEvent"):
            key, line = str(self.value(key_event, depth + 1)), self.line(key_event.start_mark)
            value = self.value(value_event := next(self.events), depth + 1)
            sources = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(source, Lined) for source in sources):
                merged += sources
                continue
            if key in mapping:
                mapping.repeated.append((key, line))
            mapping[key], mapping.lines[key] = value, line
            mapping.styles[key] = getattr(value_event, "style", None) or ""
        mapping.end = self.last
        for source in merged:
            for key in [key for key in source if key not in mapping]:
                mapping[key], mapping.lines[key] = source[key], source.lines[key]
                mapping.styles[key] = source.styles[key]
        return mapping
