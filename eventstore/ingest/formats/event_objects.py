"""Kubernetes events, as `kubectl get events -o json` or `-o yaml` prints them."""

import re
from typing import Any

from ykreplay.eventstore.ingest.fragments import lines_with
from ykreplay.eventstore.ingest.kubectl.objects import SUBJECT_KEYS, is_event, read_event
from ykreplay.eventstore.ingest.kubectl.stories import in_order
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat

_SUBJECT = re.compile(r'\b(?:involvedObject|regarding)"?:')


def _events(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else value.get("items")
    return list(filter(is_event, items if isinstance(items, list) else [value]))


def read(value: Any, context: FileContext) -> Found:
    items = _events(value)
    lines = lines_with(_SUBJECT, context.text, len(items), context.line, context.pasted)
    events = [read_event(Fields(item, context.tally), line) for item, line in zip(items, lines, strict=True)]
    return Found("kubectl", [in_order(events, [])])


FORMAT = ObjectFormat(lambda value: bool(_events(value)), read, ("action", *SUBJECT_KEYS), SUBJECT_KEYS)
