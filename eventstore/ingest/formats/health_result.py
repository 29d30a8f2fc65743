"""The answer of `/ws/v1/scheduler/healthcheck`."""

from typing import Any

from ykreplay.eventstore.ingest.objects.health import read_health
from ykreplay.eventstore.ingest.registry import Context, Found, ObjectFormat
from ykreplay.eventstore.model import events as e


def read(value: Any, context: Context) -> Found:
    return Found("health", [[e.HealthChecked(line=context.line, origin="snapshot", failures=read_health(value))]])


FORMAT = ObjectFormat(lambda value: "HealthChecks" in value, read, ("Healthy",), ("HealthChecks",))
