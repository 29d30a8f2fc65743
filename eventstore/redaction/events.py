"""Events with pseudonyms. Every text field needs an entry here; one without is treated as free text."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.loggers import LOGGERS
from ykreplay.eventstore.model.observations import DumpedNode, NodeInfo
from ykreplay.eventstore.model.releases import version
from ykreplay.eventstore.redaction.configuration import ConfigurationRedactor
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms

# Their type is text, but they should hold one of a fixed set.
_CONSTANTS = frozenset(
    {"level", "by", "about", "role", "operator", "effect", "phase", "style", "preemption_policy", "node_sort_policy"}
    | {"state", "from_state", "to_state", "trigger", "termination"}
)
_ROLES = {
    "application": "app", "id": "app", "admitted": "app", "node": "node", "required_node": "node", "user": "user",
    "users": "user", "user_groups": "group", "user_group": "group", "groups": "group", "group": "taskgroup",
    "namespace": "ns",
}  # fmt: skip
_PODS = frozenset({"pod", "peer", "alias", "uid", "allocation_id", "name", "reservations"})
_LABELS = frozenset({"key", "value", "values", "labels", "selector"})
_CONTROLLERS = frozenset(
    {
        "DaemonSet",
        "ReplicaSet",
        "StatefulSet",
        "Job",
        "Pod",
        "Node",
        "CronJob",
        "Deployment",
        "SparkApplication",
        "RayCluster",
        "RayJob",
    }
)
OPEN_SOURCE = ("runtime.", "sync.", "objects.", "scheduler.", "cache.", "resources.", "ugm.", "events.", "dispatcher.",
               "shim.", "rmproxy.", "fsm.", "external.", "webservice.", "placement.", "locking.", "wait.")  # fmt: skip


@cache
def _fields_with_text(kind: type[Struct]) -> list[str]:
    """The fields that may hold a user's text: all but numbers and `Literal`s, which the store checks."""
    hints = get_type_hints(kind)
    return [field for field in kind.__struct_fields__ if _may_hold_text(hints[field])]


def _may_hold_text(hint: Any) -> bool:
    if get_origin(hint) is Literal:
        return False
    if inner := get_args(hint):
        return any(map(_may_hold_text, inner))
    return hint not in (int, float, bool, type(None))


class EventRedactor:
    """With `naming_only`, free text is left for later, when all the names that it may hold are known."""

    def __init__(self, names: Pseudonyms, naming_only: bool = False) -> None:
        self._names, self._naming_only = names, naming_only

    def __call__(self, event: e.Event) -> e.Event:
        redacted: e.Event = self._struct(event)
        return redacted

    def of_field(self, field: str) -> Callable[[str], str]:
        """The function that masks one of the names that every event has."""
        return self._treatment(e.Event(), field)

    def _struct(self, value: Struct) -> Any:
        changes = {}
        for field in _fields_with_text(type(value)):
            if not (old := getattr(value, field)):
                continue
            if field == "lines":
                changes[field] = {self._names.constant(part): line for part, line in old.items()}
            else:
                changes[field] = self._value(old, self._treatment(value, field))
        return replace(value, **changes)

    def _value(self, value: Any, treat: Callable[[str], str]) -> Any:
        if isinstance(value, str):
            return treat(value)
        if isinstance(value, list):
            return [self._value(item, treat) for item in value]
        if isinstance(value, dict):
            if all(isinstance(amount, int | float) for amount in value.values()):
                return {self._names.resource(name): amount for name, amount in value.items()}
            return {treat(key): treat(text) for key, text in value.items()}
        return ConfigurationRedactor(self._names)(value) if isinstance(value, Configuration) else self._struct(value)

    def _treatment(self, owner: Struct, field: str) -> Callable[[str], str]:
        names = self._names
        if role := "node" if field == "name" and isinstance(owner, DumpedNode | NodeInfo) else _ROLES.get(field):
            return lambda name: names.of(name, role)
        if field in _CONSTANTS:
            return names.constant
        if field == "unread":  # the names of a dump's fields, on which it depends what the dump proves
            return lambda name: name if e.DumpTaken(unread=[name]).books_unread else names.text(name)
        if field == "quiet_loggers":
            return lambda name: name if name in LOGGERS else names.text(name)
        if field in _PODS:
            return names.pod
        if field in _LABELS:
            return names.label
        if field in ("queue", "path"):
            return names.queue
        if field in ("release", "chart", "since", "until"):
            return lambda release: ".".join(map(str, version(release) or ()))
        if field == "controller":
            return lambda kind: kind if kind in _CONTROLLERS else names.of(kind, "kind")
        if field in ("frames", "function"):
            return lambda frame: frame if frame.startswith(OPEN_SOURCE) else "_"
        if field in ATTRIBUTES:
            return lambda value: names.of(value, field)
        return str if self._naming_only else names.text
