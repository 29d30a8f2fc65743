"""JSON and YAML, parsed within the limits."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.lined_yaml import NotYaml, load_documents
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
    """Parses one line of JSON. The result is empty if the line is not one whole object."""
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
    """Parses a document, which a closing fence or a shell prompt may follow. None if it is not JSON."""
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
    """Reads kubectl's YAML, several documents as one list. None if it is not YAML."""
    try:
        loaded = load_documents(text, name, most_bytes=limits.YAML_BYTES)
    except NotYaml:
        return None
    documents = [document for document in loaded if isinstance(document, dict)]
    return documents[0] if len(documents) == 1 else {"kind": "List", "items": documents}
