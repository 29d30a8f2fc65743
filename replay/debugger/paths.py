"""Paths into the state and into its dumps, such as `queues/root.a/allocated/vcore`."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any

from msgspec import UNSET
from msgspec import inspect as types

from ykreplay.eventstore.errors import UsageError
from ykreplay.fsm import view
from ykreplay.fsm.state import State
from ykreplay.replay.debugger.dumps import NAMING_FIELDS, Dumps
from ykreplay.replay.debugger.records import HOLDERS, STATE_FIELDS, fields_of, plain, records_in
from ykreplay.replay.debugger.summaries import Moment
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.incident import Incident

SECTIONS = (*HOLDERS, "dump")

# A value is None where it is unknown, and ABSENT where it is known not to be there.
ABSENT = UNSET


class Gone(Enum):
    RECORD = "the state has no such pod, application, node, queue or user"


def nearest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = difflib.get_close_matches(word, names, 1, 0.5)
    return f"did you mean {close[0]}?" if close else f"there are {', '.join(names[:16])}"


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word


@dataclass(frozen=True)
class Path:
    text: str
    section: str
    dumps: Dumps
    keys: tuple[str, ...] = ()  # a pod's name can stand for several UIDs, newest last
    pattern: str | None = None  # in place of keys
    parts: tuple[str, ...] = ()  # a field, and then what is inside it
    resource: str | None = None  # the one of which the path gives an amount
    focus: Focus | None = None

    @property
    def holder(self) -> str:
        return HOLDERS[self.section]

    @property
    def field(self) -> str | None:
        return self.parts[0] if self.parts else None

    @property
    def is_in_state_json(self) -> bool:
        return self.section in STATE_FIELDS and self.field in (None, *STATE_FIELDS[self.section])

    def covers(self, state: State, key: str) -> bool:
        pod = state.pods.get(key) if self.holder == "pods" else None
        names = (key, pod.label, pod.short) if pod else (key,)
        return any(fnmatchcase(name, self.pattern or "*") for name in names)

    def of(self, key: str) -> "Path":
        """With that name in place of its wildcard."""
        return self if self.keys else replace(self, keys=(key,), pattern=None)

    def read(self, state: State) -> Any:
        """The value as JSON has it, with null for whatever is unknown or not there."""
        return _without_absent(self.look(state))

    def look(self, state: State) -> Any:
        """The value, ABSENT or Gone.RECORD. For a wildcard or a whole section, the values by name."""
        if not self.keys:
            keys = [key for key in records_in(state, self.holder) if self.covers(state, key)]
            found = {key: self._look_at(state, key) for key in keys}
            return {key: value for key, value in found.items() if value is not Gone.RECORD}
        values = (self._look_at(state, key) for key in reversed(self.keys))
        if self.field == "dump":
            return next((value for value in values if value is not ABSENT), ABSENT)
        return next((value for value in values if value is not Gone.RECORD), Gone.RECORD)

    def _look_at(self, state: State, key: str) -> Any:
        value = self._field_of(state, key)
        if value is Gone.RECORD:
            return value
        value = _inside(value, self.parts[1:])
        if self.resource and isinstance(value, dict):
            return value.get(self.resource, None if self.parts[-1] == "maximum" else 0)
        return value

    def _field_of(self, state: State, key: str) -> Any:
        if self.field == "dump":
            dumped = self.dumps.latest(state.seq, self.holder, key)
            if dumped is None:
                return None
            return ABSENT if dumped.value is None else dumped.value
        record = records_in(state, self.holder).get(key)
        entry = view.entry(state, self.section, key) if self.section in STATE_FIELDS else {}
        if record is None or entry is None:
            return Gone.RECORD
        if self.is_in_state_json:
            return entry[self.field] if self.field else entry
        fields, moment = fields_of(self.holder), Moment(state, self.dumps)
        if self.field in (None, "*"):
            return {name: plain(field.read(moment, record)) for name, field in fields.items()} | entry
        return plain(fields[self.parts[0]].read(moment, record))


def children(value: Any) -> dict[str, Any]:
    """What is inside a value, by name. The items of a list go by their own names if they have any, else by number."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return {}
    for field in NAMING_FIELDS:
        named = {item[field]: item for item in value if isinstance(item, dict) and isinstance(item.get(field), str)}
        if len(named) == len(value):
            return named
    return {str(index): item for index, item in enumerate(value)}


def _inside(value: Any, parts: tuple[str, ...]) -> Any:
    if not parts or value is None:
        return value
    inside = children(value)
    for length in range(len(parts), 0, -1):  # a key can have slashes, as a label's does
        key = "/".join(parts[:length])
        if key in inside:
            return _inside(inside[key], parts[length:])
    if is_pattern(parts[0]) and value is not ABSENT:
        return {key: _inside(item, parts[1:]) for key, item in inside.items() if fnmatchcase(key, parts[0])}
    return ABSENT


def _without_absent(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_absent(item) for key, item in value.items()}
    return None if value is ABSENT or value is Gone.RECORD else value


def parse_path(incident: Incident, text: str) -> Path:
    section, *rest = text.strip("/").split("/")
    if section not in SECTIONS:
        raise UsageError(f"the state has no {section!r}; {nearest(section, SECTIONS)}")
    if section == "dump":
        section, rest = "scheduler", ["dump", *rest]
    path = Path(text, section, Dumps(incident))
    if section == "scheduler":
        return _with_parts(replace(path, keys=("",)), rest)
    if not rest:
        return path
    name, *rest = rest
    if path.holder == "pods" and rest and _is_pod(incident, path, name, rest[0]):
        name = f"{name}/{rest.pop(0)}"
    return _with_name(incident, _with_parts(path, rest), name)


def field_types(path: Path) -> dict[str, Any]:
    """The fields that the path's records have, apart from those that only a dump gives."""
    own = {name: field.annotation for name, field in fields_of(path.holder).items()}
    return own | STATE_FIELDS.get(path.section, {}) | {"dump": Any, "*": Any}


def _is_pod(incident: Incident, path: Path, namespace: str, name: str) -> bool:
    """Whether two parts are `namespace/name`, and not a pod and its field."""
    if name == "*":
        return any(found.startswith(f"{namespace}/") for found in incident.ordered.log.names_like(f"{namespace}/", 1))
    if name in field_types(path):
        return False
    return is_pattern(name) or bool(incident.ordered.log.names_like(f"{namespace}/{name}", 1))


def _with_name(incident: Incident, path: Path, name: str) -> Path:
    if is_pattern(name):
        return replace(path, pattern=name)
    if path.holder == "users":
        users = sorted({application.user for application in incident.applications() if application.user})
        if name not in users:
            hint = nearest(name, users) if users else "it names no user at all, as a state dump would"
            raise UsageError(f"the evidence has no user {name!r}; {hint}")
        return replace(path, keys=(name,))
    focus = incident.focus(name)
    named = {"pods": focus.uids, "applications": focus.applications, "nodes": focus.nodes, "queues": [focus.queue]}
    keys = tuple(filter(None, named[path.holder]))
    if not keys:
        raise UsageError(f"{name} is not among the {path.section}")
    return replace(path, keys=keys, focus=None if focus.queue else focus)


def _with_parts(path: Path, parts: list[str]) -> Path:
    """Checks the parts against the field's type, so that a watch on a misspelt one is refused."""
    fields = field_types(path)
    if not parts:
        return path
    if parts[0] not in fields:
        if parts[0] in path.dumps.fields_of(path.holder):
            return replace(path, parts=("dump", *parts))
        hint = nearest(parts[0], dict.fromkeys([*fields, *path.dumps.fields_of(path.holder)]))
        raise UsageError(f"there is no field {parts[0]!r} in {path.section}, nor in a state dump; {hint}")
    kind = types.type_info(fields[parts[0]])
    for index, part in enumerate(parts[1:], 1):
        if isinstance(kind, types.UnionType):
            kind = kind.types[0]
        if isinstance(kind, types.DictType) and isinstance(kind.value_type, types.IntType):
            # A resource's amounts are compared one by one anyway, so `*` adds nothing.
            resource = "/".join(parts[index:])
            return replace(
                path, parts=tuple(parts[:index]), resource={"cpu": "vcore", "*": None}.get(resource, resource)
            )
        kind = _type_inside(kind, parts[index - 1], part)
    return replace(path, parts=tuple(parts))


def _type_inside(kind: types.Type, name: str, part: str) -> types.Type:
    if isinstance(kind, types.StructType | types.NamedTupleType) and not is_pattern(part):
        fields = {field.name: field.type for field in kind.fields}
        if part not in fields:
            raise UsageError(f"{name} has no {part!r}; {nearest(part, fields)}")
        return fields[part]
    if isinstance(kind, types.StrType | types.IntType | types.BoolType | types.LiteralType):
        raise UsageError(f"{name} has no parts")
    if isinstance(kind, types.DictType) and isinstance(kind.value_type, types.StructType):
        return kind.value_type
    return types.AnyType()
