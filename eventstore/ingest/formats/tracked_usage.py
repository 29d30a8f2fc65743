"""What users and groups hold, from `/ws/v1/partition/NAME/usage/`."""

from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.ingest.objects.fields import Fields, each_object
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Usage
from ykreplay.eventstore.model.resources import Resource


def recognises(value: Any) -> bool:
    trees = (item.get("queues", item) for item in each_object(value))
    return any(isinstance(tree, dict) and "queuePath" in tree for tree in trees)


def _amounts(queue: Fields, key: str) -> Resource:
    """Reads the amounts in use. In 1.4 they are in the shape of the core's own type."""
    nested = queue.child(key)
    return nested.resource("Resources", zeros=True) if nested.has("Resources") else queue.resource(key, zeros=True)


def _usages(queue: Fields, holder: Fields) -> Iterator[Usage]:
    if path := queue.text("queuePath"):
        yield Usage(
            path,
            holder.text("userName") or None,
            holder.text("groupName") or None,
            {name: amount for name, amount in _amounts(queue, "resourceUsage").items() if amount},
            _amounts(queue, "maxResources"),
            queue.texts("runningApplications"),
            queue.number("maxApplications") or 0,
        )
    for child in queue.children("children"):
        yield from _usages(child, holder)


def read(value: Any, context: FileContext) -> Found:
    holders = [Fields(item, context.tally) for item in each_object(value)]
    usages = [usage for holder in holders for usage in _usages(holder.child("queues") or holder, holder)]
    return Found("usage", [[e.UsageListed(line=context.line, origin="snapshot", usages=usages)]])


FORMAT = ObjectFormat(
    recognises, read, ("userName", "groupName", "queuePath"), ("resourceUsage", "runningApplications")
)
