"""Events with pseudonyms. Every text field needs an entry here; one without is treated as free text."""

from collections.abc import Callable
from functools import cache, partial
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
_NUMBERS = frozenset({int, float, bool, type(None)})
OPEN_SOURCE = ("runtime.", "sync.", "objects.", "scheduler.", "cache.", "resources.", "ugm.", "events.", "dispatcher.",
               "shim.", "rmproxy.", "fsm.", "external.", "webservice.", "placement.", "locking.", "wait.")  # fmt: skip


@cache
def fields_with_text(kind: type) -> list[str]:
    """The fields that may hold a user's text: all but numbers and `Literal`s, which the store checks."""
    hints = get_type_hints(kind)
    fields = kind.__struct_fields__ if issubclass(kind, Struct) else hints
    return [field for field in fields if _may_hold_text(hints[field])]


def _may_hold_text(hint: Any) -> bool:
    if get_origin(hint) is Literal:
        return False
    if inner := get_args(hint):
        return any(map(_may_hold_text, inner))
    if isinstance(hint, type) and issubclass(hint, Struct):
        return not _NUMBERS.issuperset(get_type_hints(hint).values())
    return hint not in _NUMBERS


class EventRedactor:
    def __init__(self, names: Pseudonyms) -> None:
        self._names = names

    def __call__(self, event: e.Event) -> e.Event:
        redacted: e.Event = self._struct(event)
        return redacted

    def of_field(self, field: str) -> Callable[[str], str]:
        """The function that masks one of the names that every event has."""
        return self._treatment(e.Event(), field)

    def part(self, value: Struct) -> Any:
        """Masks something that an event holds, such as a pod's description."""
        return ConfigurationRedactor(self._names)(value) if isinstance(value, Configuration) else self._struct(value)

    def _struct(self, value: Struct) -> Any:
        changes = {}
        for field in fields_with_text(type(value)):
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
        return self.part(value)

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
        return names.text


class EventNamer(EventRedactor):
    """Gives out the pseudonyms, and notes what each text becomes. Free text must wait until all names are known."""

    def _treatment(self, owner: Struct, field: str) -> Callable[[str], str]:
        treat = super()._treatment(owner, field)
        return self._leave_for_later if treat is self._names.text else partial(self._note, treat)

    def _leave_for_later(self, text: str) -> str:
        self._names.free_texts.add(text)
        return text

    def _note(self, treat: Callable[[str], str], text: str) -> str:
        masked, known = treat(text), self._names.in_events.get(text, ())
        if masked not in known:
            self._names.in_events[text] = (*known, masked)
        return masked
