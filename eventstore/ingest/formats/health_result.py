"""The answer of `/ws/v1/scheduler/healthcheck`."""

from typing import Any

from ykreplay.eventstore.ingest.objects.fields import each_object
from ykreplay.eventstore.ingest.objects.health import read_health
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat
from ykreplay.eventstore.model import events as e


def recognises(value: Any) -> bool:
    return "HealthChecks" in value or any(
        c.get("Succeeded") is False and "Description" in c for c in each_object(value)
    )


def read(value: Any, context: FileContext) -> Found:
    failures = read_health(value if "HealthChecks" in value else each_object(value))
    return Found("health", [[e.HealthChecked(line=context.line, origin="snapshot", failures=failures)]])


FORMAT = ObjectFormat(recognises, read, ("Healthy", "HealthChecks", "Name"), ("HealthChecks", "DiagnosisMessage"))
