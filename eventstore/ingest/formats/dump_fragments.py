"""Nodes, applications and queues: a REST answer, or what someone cut out of a dump."""

from typing import Any

from ykreplay.eventstore.ingest.objects import dumps
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.queues import read_queues
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat
from ykreplay.eventstore.model.events import SummaryGiven
from ykreplay.eventstore.model.shortages import queue_figures

_OF_QUEUE = ("maxResource", "guaranteedResource", "allocatedResource")


def read(value: Any, context: FileContext) -> Found | None:
    if (fragment := dumps.read_fragments(value, context.tally, context.release)) is None:
        return _unnamed_queue(value, context)
    fragment.line = context.line
    return Found("dump", [[fragment]])


def _unnamed_queue(value: Any, context: FileContext) -> Found | None:
    """Lines that were cut out of a queue below its name."""
    if not (context.pasted and value.keys() & _OF_QUEUE):
        return None
    queue = next(read_queues(Fields(value, context.tally), {}, context.release))
    text = f"a queue whose name is not in the paste {queue_figures(queue, is_cut=True)}"
    about = "pending" if queue.pending else "queue"
    return Found("answer", [[SummaryGiven(line=context.line, origin="snapshot", about=about, message=text)]])


FORMAT = ObjectFormat(
    lambda value: "apiVersion" not in value,
    read,
    first_keys=(
        "timestamp",
        "Timestamp",
        "nodeID",
        "applicationID",
        "queuename",
        "allocationKey",
        "pendingResource",
        *_OF_QUEUE,
    ),
    telling_keys=(
        "capacity",
        "occupied",
        "applicationState",
        "usedResource",
        "queuename",
        "allocationTags",
        "requestTime",
        *_OF_QUEUE,
    ),
    fallback=True,
)
