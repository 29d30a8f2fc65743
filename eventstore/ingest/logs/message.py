"""One entry of the log's wording, and what its readers share.

A reader gets the time, the line and the record's fields. It indexes the fields that identify its
subject, so a record that lost those raises KeyError and is kept as a partial notice.
"""

import re
from collections.abc import Callable
from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource, from_protobuf_json, parse_resource

Fields = dict[str, Any]
Reader = Callable[[int, int, Fields], e.Event | None]


class Message:
    """A reader, and every wording that any release has for its event.

    If the message can repeat without end, `flood` gives as much of its fields' text as tells one flood from another.
    """

    def __init__(self, read: Reader, *wordings: str, flood: Callable[[str], str] | None = None) -> None:
        self.read, self.wordings, self.flood = read, wordings, flood


def first(fields: Fields, *names: str) -> Any:
    for name in names:
        if name in fields:
            return fields[name]
    raise KeyError(names[0])


def pod_name(fields: Fields) -> str | None:
    return f"{fields['namespace']}/{fields['podName']}" if "namespace" in fields and "podName" in fields else None


def groups(pattern: re.Pattern[str], text: str) -> tuple[Any, ...]:
    if match := pattern.search(text):
        return match.groups()
    raise KeyError(pattern.pattern)


def any_size(resource: Any) -> Resource | None:
    return from_protobuf_json(resource) if isinstance(resource, dict) else parse_resource(resource)


def bare(kind: type[e.Event]) -> Reader:
    return lambda time, line, f: kind(time, line)


def of_application(kind: type[e.Event], field: str, **facts: Any) -> Reader:
    return lambda time, line, f: kind(time, line, None, f[field], **facts)
