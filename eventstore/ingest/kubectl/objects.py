"""Event objects, of the core API or of `events.k8s.io`."""

from typing import Any

from ykreplay.eventstore.ingest.kubectl.rows import name_object
from ykreplay.eventstore.ingest.kubectl.wording import interpret
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model import events as e

SUBJECT_KEYS = ("involvedObject", "regarding")


def is_event(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in SUBJECT_KEYS)


def read_event(item: Fields, line: int) -> e.KubernetesEvent:
    subject, series = item.child("involvedObject") or item.child("regarding"), item.child("series")
    first = item.time("eventTime") or item.time("firstTimestamp") or item.time("deprecatedFirstTimestamp")
    last = series.time("lastObservedTime") or item.time("lastTimestamp") or item.time("deprecatedLastTimestamp")
    reporter = item.text("reportingComponent") or item.text("reportingController")
    event = e.KubernetesEvent(
        last or first or item.child("metadata").time("creationTimestamp"),
        line,
        reason=item.text("reason"),
        message=item.text("message") or item.text("note"),
        warning=item.text("type") == "Warning",
        reporter=reporter or item.child("source").text("component"),
        count=series.number("count") or item.number("count") or 1,
    )
    name_object(event, subject.text("kind") or "Pod", subject.text("namespace"), subject.text("name"))
    event.pod = subject.text("uid") or None if event.alias else None
    return interpret(event)
