"""Recognise a JSON or YAML document by its content, and hand it to its reader."""

import re
from typing import Any

import msgspec

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.health import read_health
from ykreplay.eventstore.ingest.objects import dumps, kubernetes
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.records import is_record, read_records
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.pieces import SourceKind, Tally

Found = tuple[SourceKind, list[e.Event]]

_RECORD_START = re.compile(r'"timestampNano"')
_AFTER_DOCUMENT = re.compile(r'(\})(?:[^"{}]|\{\w+\})+$')
_MISREAD = (KeyError, TypeError, ValueError, AttributeError, IndexError, ArithmeticError, RecursionError)


def parse_json(text: str, name: str) -> Any:
    """None if it is not JSON. A closing fence or a shell prompt may follow it."""
    tail = _AFTER_DOCUMENT.search(text, max(0, len(text) - 500))
    for candidate in (text, text[: tail.end(1)]) if tail else (text,):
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


def recognise(document: Any, text: str, tally: Tally, line: int = 1, partial: bool = False) -> Found | None:
    try:
        found = _recognise(document, text, tally, line, partial)
    except _MISREAD as error:
        tally.note(f"YuniKorn or Kubernetes data with a missing or odd field (from line {line}: {error})")
        return None
    for event in found[1] if found and found[0] != "records" else []:
        event.line = line
    return found


def _recognise(document: Any, text: str, tally: Tally, line: int, partial: bool) -> Found | None:
    if isinstance(document, list) and document and is_record(document[0]):
        document = {"EventRecords": document}
    if isinstance(document, dict):
        if "EventRecords" in document:
            records = document["EventRecords"] or []
            lines = [line] * len(records) if partial else _record_lines(text, len(records))
            return "records", read_records(zip(lines, records, strict=True), tally)
        if "HealthChecks" in document:
            return "health", [e.HealthChecked(origin="snapshot", failures=read_health(document))]
        if dumps.is_dump(document) and not partial:
            return "dump", [dumps.read_dump(Fields(document, tally))]
        if "apiVersion" in document or "items" in document:
            return _objects(document, partial, tally)
    fragment = dumps.read_fragments(document, tally)
    return ("dump", [fragment]) if fragment else None


def _record_lines(text: str, count: int) -> list[int]:
    lines, line, counted = [], 1, 0
    for match in _RECORD_START.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        lines.append(line)
    return lines if len(lines) == count else [1] * count


def _objects(document: dict[str, Any], partial: bool, tally: Tally) -> Found | None:
    kind = str(document.get("kind", "List"))
    items = document.get("items") or [] if kind.endswith("List") else [document]
    items = [item for item in items if "uid" in item.get("metadata", {})]
    pods = [Fields(item, tally) for item in items if item.get("kind", kind.removesuffix("List")) == "Pod"]
    nodes = [Fields(item, tally) for item in items if item.get("kind", kind.removesuffix("List")) == "Node"]
    events: list[e.Event] = [kubernetes.read_nodes(nodes)] if nodes else []
    if pods or (document.get("items") == [] and "apiVersion" in document):
        events.append(kubernetes.read_pods(pods))
        # One pod, a page or a cut list says nothing about the pods that are not in it.
        events[-1].partial = partial or kind == "Pod" or bool((document.get("metadata") or {}).get("continue"))
    return ("nodes" if nodes and not pods else "pods", events) if events else None
