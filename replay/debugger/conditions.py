"""Conditions on the state, on an event's fields and on a log record's, such as `node == n2 and resource/cpu > 2`."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.logs.remarks import read_record
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.model.resources import from_quantities
from ykreplay.fsm.state import State
from ykreplay.replay.debugger.paths import Gone, Path, is_pattern, nearest, parse_path
from ykreplay.replay.incident import Incident

COMPARISON = re.compile(r"(\S+?)\s*(<=|>=|==|!=|<|>|=)\s*(\S+)")

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, ">": operator.gt, "=": operator.eq,
}  # fmt: skip
_WORDS = {"null": None, "none": None, "nil": None, "true": True, "false": False}
_OF_PODS = ("pod", "peer")


class Clause(NamedTuple):
    """One comparison of a condition, such as `node == n2`."""

    subject: str
    test: Callable[[Any, Any], bool]
    word: str  # the right side, as it was typed
    value: Any

    @property
    def is_equality(self) -> bool:
        return self.test in (operator.eq, operator.ne)

    def holds(self, found: Any) -> bool:
        """A whole resource compares by any of its amounts, and what is unknown is neither less nor more."""
        if isinstance(found, str) and self.is_equality:
            return self.test(fnmatchcase(found, self.word), True)
        if isinstance(found, list) and self.is_equality and isinstance(self.value, str):
            return self.test(self.word in found, True)
        if isinstance(found, list) and type(self.value) is int:
            return self.test(len(found), self.value)
        if isinstance(found, dict) and type(self.value) is int:
            amounts = [amount for amount in found.values() if type(amount) is int] or [0]
            results = [self.test(amount, self.value) for amount in amounts]
            return all(results) if self.test is operator.eq else any(results)
        if self.is_equality or (type(found) is int and type(self.value) is int):
            return self.test(found, self.value)
        return False


def _alternatives(text: str) -> list[list[Clause]]:
    """Comparisons joined by `and` and `or`; `and` binds more tightly."""
    return [
        [_comparison(term.strip()) for term in re.split(r"\s+(?:and|&&)\s+", terms)]
        for terms in re.split(r"\s+(?:or|\|\|)\s+", text)
    ]


def _comparison(text: str) -> Clause:
    match = COMPARISON.fullmatch(text)
    if match is None:
        raise UsageError(f"{text!r} is not a comparison; write one like nodes/n1/occupied/vcore < 0")
    return Clause(match[1], _OPERATORS[match[2]], match[3].strip("\"'"), _value_of(match[3]))


def _value_of(text: str) -> Any:
    """Numbers are in YuniKorn's units, and may be written as quantities: 500m, 2Gi."""
    try:
        return from_quantities({"vcore" if text.endswith("m") else "amount": text}).popitem()[1]
    except ValueError:
        return _WORDS.get(text.lower(), text.strip("\"'"))


@dataclass(frozen=True)
class StateCondition:
    alternatives: list[list[tuple[Path, Clause]]]

    @property
    def paths(self) -> list[Path]:
        return [path for terms in self.alternatives for path, _ in terms]

    def holds(self, state: State, key: str = "") -> bool:
        """Every wildcard stands for `key`."""

        def term_holds(path: Path, comparison: Clause) -> bool:
            if not path.pattern:
                return comparison.holds(path.read(state))
            is_there = path.covers(state, key) and path.of(key).look(state) is not Gone.RECORD
            return is_there and comparison.holds(path.of(key).read(state))

        return any(all(term_holds(*term) for term in terms) for terms in self.alternatives)


def state_condition(incident: Incident, text: str) -> StateCondition:
    return StateCondition(
        [[(parse_path(incident, term.subject), term) for term in terms] for terms in _alternatives(text)]
    )


def event_test(incident: Incident, kinds: Iterable[type[Event]], text: str) -> Callable[[Event], bool]:
    fields = list(dict.fromkeys(name for kind in kinds for name in ("kind", *kind.__struct_fields__)))
    alternatives = [[_field_test(incident, fields, term) for term in terms] for terms in _alternatives(text)]
    return lambda event: any(all(test(event) for test in terms) for terms in alternatives)


def _field_test(incident: Incident, fields: list[str], comparison: Clause) -> Callable[[Event], bool]:
    field, _, resource = comparison.subject.partition("/")
    if field not in fields:
        raise UsageError(f"these events have no field {field!r}; {nearest(field, fields)}")
    if field in _OF_PODS and comparison.value is not None and comparison.is_equality:
        is_it = _pod_test(incident, comparison.word)
        return lambda event: comparison.test(is_it(getattr(event, field)), True)

    def holds(event: Event) -> bool:
        found = getattr(event, field, None)
        if resource and isinstance(found, dict):
            found = found.get("vcore" if resource == "cpu" else resource, 0)
        return comparison.holds(found)

    return holds


def _pod_test(incident: Incident, word: str) -> Callable[[str | None], bool]:
    """A pod goes by any of its names."""
    if not is_pattern(word):
        return incident.focus(word).pods.__contains__
    naming = incident.naming
    return lambda key: key is not None and any(fnmatchcase(form(key), word) for form in (naming.label, naming.short))


def record_test(lines: Iterable[str], text: str) -> Callable[[str], bool]:
    """A test of a log record's own fields. Each field that it names must be in one of these lines."""
    alternatives = _alternatives(text)
    unseen = {term.subject for terms in alternatives for term in terms}
    seen: dict[str, Any] = {}
    for line in lines:
        seen |= _fields_in(line)
        unseen -= seen.keys()
        if not unseen:
            break
    if unseen:
        hint = nearest(min(unseen), seen) if seen else "they have no fields"
        raise UsageError(f"these log lines have no field {min(unseen)!r}; {hint}")

    def holds(line: str) -> bool:
        fields = _fields_in(line)
        return any(all(term.holds(fields.get(term.subject)) for term in terms) for terms in alternatives)

    return holds


def _fields_in(line: str) -> dict[str, Any]:
    record = read_record(line)
    return record.fields if record else {}
