"""The sections that a path can begin with, and the fields of their records, found from the records' own classes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from msgspec import Struct

from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm import view
from ykreplay.fsm.state import Application, Mark, Node, Pod, Queue, State
from ykreplay.replay.debugger.summaries import SUMMARIES, Moment, User

_RECORDS: dict[str, type[Struct]] = {
    "pods": Pod,
    "applications": Application,
    "nodes": Node,
    "queues": Queue,
    "users": User,
    "scheduler": State,
}

# Each section, with the kind of record that it has.
HOLDERS = {section: holder for section, (holder, _) in view.SECTIONS.items()} | {name: name for name in _RECORDS}

# The fields of `state --json`. They come before a record's own field of the same name.
STATE_FIELDS: dict[str, dict[str, Any]] = {
    "applications": {"state": str, "queue": str},
    "shim_applications": {"state": str, "inferred": bool},
    "tasks": {"application": str, "pod": str, "state": str},
    "asks": {"application": str, "resource": Resource, "placeholder": bool},
    "replacements": {"application": str, "resource": Resource, "replaces": str},
    "allocations": {"application": str, "resource": Resource, "placeholder": bool, "node": str},
    "reservations": {"application": str, "node": str},
    "nodes": {"capacity": Resource, "allocated": Resource, "occupied": Resource, "schedulable": bool},
    "queues": {"allocated": Resource, "pending": Resource, "maximum": Resource},
}


class Field(NamedTuple):
    annotation: Any
    read: Callable[[Moment, Any], Any]


@cache
def fields_of(holder: str) -> dict[str, Field]:
    """A record's summaries, and the fields and properties of its class."""
    kind = _RECORDS[holder]
    fields = {summary.__name__: Field(_returned_by(summary), summary) for summary in SUMMARIES.get(kind, ())}
    annotations = {name: hint for name, hint in get_type_hints(kind).items() if name in kind.__struct_fields__}
    for name, member in inspect.getmembers(kind, lambda member: isinstance(member, property)):
        annotations[name] = _returned_by(member.fget)
    for name, annotation in annotations.items():
        if kind is not State or name not in _RECORDS:  # those are sections
            fields.setdefault(name, Field(annotation, _reader_of(name)))
    return fields


def _returned_by(function: Any) -> Any:
    return get_type_hints(function)["return"]


def _reader_of(name: str) -> Callable[[Moment, Any], Any]:
    return lambda _, record: getattr(record, name)


def records_in(state: State, holder: str) -> dict[str, Any]:
    if holder == "scheduler":
        return {"": state}
    if holder == "users":
        return {found.user: User(found.user) for found in state.applications.values() if found.user}
    records: dict[str, Any] = getattr(state, holder)
    return records


def plain(value: Any) -> Any:
    """A copy that is made of dicts and lists, and stays as it is when the fold moves on."""
    if isinstance(value, Mark):
        return {"seq": value.seq, "time": format_time(value.time)}
    if isinstance(value, Struct):
        return {name: plain(getattr(value, name)) for name in value.__struct_fields__}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, dict):
        if value and all(item is None for item in value.values()):  # the state's ordered sets
            return list(value)
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value
