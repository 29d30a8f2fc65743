"""Paths into the state, such as `queues/root.a/allocated/vcore`, and conditions on them."""

import difflib
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.resources import from_quantities
from ykreplay.fsm import view
from ykreplay.fsm.state import State
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.incident import Incident

FIELDS = {
    "applications": ("state", "queue"),
    "shim_applications": ("state", "inferred"),
    "tasks": ("application", "pod", "state"),
    "asks": ("application", "resource", "placeholder"),
    "replacements": ("application", "resource", "replaces"),
    "allocations": ("application", "resource", "placeholder", "node"),
    "reservations": ("application", "node"),
    "nodes": ("capacity", "allocated", "occupied", "schedulable"),
    "queues": ("allocated", "pending", "maximum"),
}
_RESOURCE_FIELDS = frozenset({"resource", "capacity", "allocated", "occupied", "pending", "maximum"})
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, ">": operator.gt, "=": operator.eq,
}  # fmt: skip
COMPARISON = re.compile(r"(\S+?)\s*(<=|>=|==|!=|<|>|=)\s*(\S+)")
_WORDS = {"null": None, "none": None, "true": True, "false": False}


def nearest(word: str, known: Any) -> str:
    close = difflib.get_close_matches(word, list(known), 1, 0.5)
    return f"did you mean {close[0]}?" if close else f"there are {', '.join(list(known)[:12])}"


@dataclass(frozen=True)
class Path:
    text: str
    section: str
    keys: tuple[str, ...] = ()  # a pod's name can stand for several UIDs, newest last
    field: str | None = None
    name: str | None = None  # of one resource
    focus: Focus | None = None
    pattern: str | None = None  # in place of keys

    @property
    def holder(self) -> str:
        return view.SECTIONS[self.section][0]

    def covers(self, state: State, key: str) -> bool:
        pod = state.pods.get(key) if self.holder == "pods" else None
        return any(fnmatchcase(name, self.pattern or "") for name in ((key, pod.label, pod.short) if pod else (key,)))

    def of(self, key: str) -> "Path":
        return replace(self, keys=(key,), pattern=None) if self.pattern else self

    def read(self, state: State) -> Any:
        if self.pattern:
            keys = [key for key in getattr(state, self.holder) if self.covers(state, key)]
            return {key: self.of(key).read(state) for key in keys if view.entry(state, self.section, key)}
        if not self.keys:
            return view.section(state, self.section)
        value: Any = next(filter(None, (view.entry(state, self.section, key) for key in reversed(self.keys))), None)
        if value is not None and self.field:
            value = value.get(self.field)
        if value is not None and self.name:
            return value.get(self.name, None if self.field == "maximum" else 0)
        return value


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word


def parse_path(incident: Incident, text: str) -> Path:
    section, *rest = text.strip("/").split("/")
    if section not in FIELDS:
        raise UsageError(f"the state has no {section!r}; {nearest(section, FIELDS)}")
    if not rest:
        return Path(text, section)
    of_pod = view.SECTIONS[section][0] == "pods"
    key, rest = rest[0], rest[1:]
    if of_pod and rest and rest[0] not in FIELDS[section] and _is_pod(incident, key, rest[0]):
        key, rest = f"{key}/{rest[0]}", rest[1:]
    field, name = _part(section, rest)
    if is_pattern(key):
        return Path(text, section, (), field, name, pattern=key)
    focus = incident.focus(key)
    found = (
        focus.uids
        if of_pod
        else {"nodes": focus.nodes, "queues": [focus.queue] if focus.queue else []}.get(section, focus.applications)
    )
    if not found:
        raise UsageError(f"{key} is not among the {section}")
    return Path(text, section, tuple(found), field, name, None if focus.queue else focus)


def _is_pod(incident: Incident, namespace: str, name: str) -> bool:
    return is_pattern(name) or bool(incident.ordered.log.names_like(f"{namespace}/{name}", 1))


def _part(section: str, rest: list[str]) -> tuple[str | None, str | None]:
    """The field and the resource. A resource's amounts are compared one by one anyway, so `*` adds nothing."""
    field, name = rest[0] if rest else None, "/".join(rest[1:]) or None
    if field is not None and field not in FIELDS[section]:
        raise UsageError(f"{section} have no {field!r}; {nearest(field, FIELDS[section])}")
    if name is not None and field not in _RESOURCE_FIELDS:
        raise UsageError(f"{field} has no parts")
    return field, {"cpu": "vcore", "*": None}.get(name or "", name)


@dataclass(frozen=True)
class Condition:
    """Comparisons joined by `and` and `or`; `and` binds more tightly."""

    alternatives: list[list[tuple[Path, Callable[[Any, Any], bool], Any]]]

    @property
    def paths(self) -> list[Path]:
        return [path for terms in self.alternatives for path, _, _ in terms]

    def holds(self, state: State, key: str = "") -> bool:
        """Every wildcard stands for `key`."""

        def term_holds(path: Path, test: Callable[[Any, Any], bool], value: Any) -> bool:
            if path.pattern and not (path.covers(state, key) and view.entry(state, path.section, key)):
                return False
            return compare(path.of(key).read(state), test, value)

        return any(all(term_holds(*term) for term in terms) for terms in self.alternatives)


def compare(found: Any, test: Callable[[Any, Any], bool], value: Any) -> bool:
    """A whole resource compares by any of its amounts, and what is unknown is neither less nor more."""
    if isinstance(found, dict) and type(value) is int:
        amounts = [amount for amount in found.values() if type(amount) is int] or [0]
        return (all if test is operator.eq else any)(test(amount, value) for amount in amounts)
    return test(found, value) if test in (operator.eq, operator.ne) or type(found) is type(value) is int else False


def parse_condition(incident: Incident, text: str) -> Condition:
    return Condition(
        [
            [(parse_path(incident, path), test, value_of(value)) for path, test, value in terms]
            for terms in comparisons(text)
        ]
    )


def comparisons(text: str) -> list[list[tuple[str, Callable[[Any, Any], bool], str]]]:
    def comparison(part: str) -> tuple[str, Callable[[Any, Any], bool], str]:
        if not (match := COMPARISON.fullmatch(part.strip())):
            raise UsageError(f"{part.strip()!r} is no comparison; write one like nodes/n1/occupied/vcore < 0")
        return match[1], _COMPARISONS[match[2]], match[3]

    return [list(map(comparison, re.split(r"\s+and\s+", terms))) for terms in re.split(r"\s+or\s+", text)]


def value_of(text: str) -> Any:
    """Numbers are in YuniKorn's units, and may be written as quantities: 500m, 2Gi."""
    try:
        return from_quantities({"vcore" if text.endswith("m") else "amount": text}).popitem()[1]
    except ValueError:
        return _WORDS.get(text.lower(), text.strip("\"'"))
