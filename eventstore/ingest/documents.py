"""JSON and YAML, parsed within the limits."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.store.pieces import Tally

WITHHELD = "(withheld)"  # in place of a value that is not stored

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\["\]])')
_AFTER_DOCUMENT = re.compile(r'(\})(?:[^"{}]|\{\w+\})+$')
# A comma after the last member, or a number that JSON has no word for, which becomes an odd field.
_SLIP = re.compile(r",(?=\s*(?:[}\]]|$))|(NaN|-?Infinity)(?=\s*[,}\]])")
_STRING_OR_SLIP = re.compile(rf'("(?:[^"\\]|\\.)*+")|{_SLIP.pattern}')

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def json_line(line: str) -> dict[str, Any]:
    """Empty if the line is not one whole object."""
    try:
        return _decode_object(line)
    except (ValueError, RecursionError):
        return {}


def json_lines(text: str, first_line: int, tally: Tally) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), first_line):
        if document := json_line(line):
            yield number, document
        elif line.strip():
            tally.unreadable += 1
            tally.note(f"line {number}: not a JSON object")


def _candidates(text: str, trimmed: str) -> Iterator[str]:
    yield text
    if len(trimmed) < len(text):
        yield trimmed
    if _SLIP.search(trimmed):
        yield _STRING_OR_SLIP.sub(lambda found: found[1] or (f'"{found[2]}"' if found[2] else ""), trimmed)


def parse_json(text: str, name: str) -> Any:
    """None if it is not JSON. A closing fence or a shell prompt may follow it."""
    tail = _AFTER_DOCUMENT.search(text, max(0, len(text) - 500))
    for candidate in _candidates(text, text[: tail.end(1)] if tail else text):
        try:
            return msgspec.json.decode(candidate)
        except RecursionError:
            raise LimitExceeded(f"{name} nests JSON deeper than Python's recursion limit") from None
        except ValueError:
            continue
    return None


def parse_yaml(text: str, name: str) -> Any:
    """kubectl's YAML as one list. It never has aliases, and a few of them can stand for gigabytes."""
    import yaml

    if len(text) > limits.YAML_BYTES:
        raise LimitExceeded(f"{name} is YAML of more than {limits.YAML_BYTES // limits.MEGABYTE} MB; use -o json")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.DOCUMENT_DEPTH:
                raise LimitExceeded(f"{name} nests YAML more than {limits.DOCUMENT_DEPTH} deep")
            if isinstance(event, yaml.AliasEvent):
                raise LimitExceeded(f"{name} uses YAML aliases, which kubectl never writes; use -o json")
        documents = [document for document in yaml.load_all(text, loader) if isinstance(document, dict)]
    except (yaml.YAMLError, ValueError):
        return None
    return documents[0] if len(documents) == 1 else {"kind": "List", "items": documents}
