"""Nodes, applications and queues: a REST answer, or what someone cut out of a dump."""

from typing import Any

from ykreplay.eventstore.ingest.objects import dumps
from ykreplay.eventstore.ingest.registry import Context, Found, ObjectFormat


def read(value: Any, context: Context) -> Found | None:
    if (fragment := dumps.read_fragments(value, context.tally, context.release)) is None:
        return None
    fragment.line = context.line
    return Found("dump", [[fragment]])


FORMAT = ObjectFormat(
    lambda value: "apiVersion" not in value,
    read,
    first_keys=("timestamp", "Timestamp", "nodeID", "applicationID", "queuename", "allocationKey"),
    telling_keys=(
        "capacity",
        "occupied",
        "applicationState",
        "usedResource",
        "queuename",
        "allocationTags",
        "requestTime",
    ),
    fallback=True,
)
