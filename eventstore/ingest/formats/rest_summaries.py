"""Partitions, clusters, histories, utilization, placement rules, a validation's verdict, and the API's errors."""

from typing import Any

from ykreplay.eventstore.ingest.objects.fields import Fields, each_object
from ykreplay.eventstore.ingest.objects.summaries import summarise
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat
from ykreplay.eventstore.model import events as e


def read(value: Any, context: FileContext) -> Found | None:
    told = summarise([Fields(item, context.tally) for item in each_object(value)])
    events: list[e.Event] = [
        e.SummaryGiven(line=context.line, origin="snapshot", about=about, message=message) for about, message in told
    ]
    return Found("answer", [events]) if events else None


FORMAT = ObjectFormat(
    lambda value: bool(each_object(value)),
    read,
    first_keys=("clusterId", "startTime", "status_code", "allowed"),
    telling_keys=("nodeSortingPolicy", "rmBuildInformation", "status_code", "utilizations", "allowed"),
)
