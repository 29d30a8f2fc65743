"""Pods and nodes, as `kubectl get -o json` or `-o yaml` prints them."""

from typing import Any

from ykreplay.eventstore.ingest.objects import kubernetes
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat
from ykreplay.eventstore.model import events as e


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and ("apiVersion" in value or "items" in value)


def read(value: Any, context: FileContext) -> Found | None:
    document = Fields(value, context.tally)
    kind = document.text("kind") or "List"
    items: dict[str, list[Fields]] = {"Pod": [], "Node": []}
    for item in document.children("items") if kind.endswith("List") else [document]:
        if item.child("metadata").text("uid"):
            items.setdefault(item.text("kind") or kind.removesuffix("List"), []).append(item)
    events: list[e.Event] = [kubernetes.read_nodes(items["Node"])] if items["Node"] else []
    if items["Pod"] or (value.get("items") == [] and "apiVersion" in value):
        events.append(kubernetes.read_pods(items["Pod"], context.release, whole=not context.pasted))
        # One pod, a page, or a list that was cut or lost an item says nothing about the pods that are not in it.
        paged = bool(document.child("metadata").text("continue"))
        events[-1].partial = (
            context.pasted or kind == "Pod" or paged or bool(document.odd & {"items", "metadata", "uid"})
        )
    for event in events:
        event.line = context.line
    return Found("nodes" if items["Node"] and not items["Pod"] else "pods", [events]) if events else None


FORMAT = ObjectFormat(recognises, read, ("apiVersion",), ("items",))
