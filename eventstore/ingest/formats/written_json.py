"""A configuration or manifests as one JSON document. They are read again from the text, for their lines."""

from ykreplay.eventstore.ingest.formats import queue_configuration, workload_manifests
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat


def read(_: object, context: FileContext) -> Found | None:
    shapes = () if context.pasted else (queue_configuration, workload_manifests)
    found = [one for shape in shapes if shape.recognises(context.text) for one in shape.read(context)]
    return Found(found[0].kind, [track for one in found for track in one.tracks]) if found else None


FORMAT = ObjectFormat(lambda value: isinstance(value, dict), read)
