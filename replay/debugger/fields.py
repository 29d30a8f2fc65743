"""Conditions on an event's own fields, such as `node == n2 and resource/vcore > 2000`."""

import operator
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import Event
from ykreplay.replay.debugger.paths import compare, comparisons, is_pattern, nearest, value_of
from ykreplay.replay.incident import Incident

Test = Callable[[Event], bool]

_OF_PODS = ("pod", "peer")


def event_test(incident: Incident, kinds: Iterable[type[Event]], text: str) -> Test:
    fields = dict.fromkeys(name for kind in kinds for name in ("kind", *kind.__struct_fields__))
    alternatives = [[_test(incident, fields, *term) for term in terms] for terms in comparisons(text)]
    return lambda event: any(all(test(event) for test in terms) for terms in alternatives)


def _test(incident: Incident, fields: dict[str, None], path: str, test: Callable[[Any, Any], bool], text: str) -> Test:
    field, _, resource = path.partition("/")
    if field not in fields:
        raise UsageError(f"these events have no field {field!r}; {nearest(field, fields)}")
    value, word, same = value_of(text), text.strip("\"'"), test is operator.eq
    if field in _OF_PODS and value is not None and test in (operator.eq, operator.ne):
        is_it = _pod_test(incident, word)
        return lambda event: is_it(getattr(event, field)) == same

    def holds(event: Event) -> bool:
        found = getattr(event, field, None)
        if resource and isinstance(found, dict):
            found = found.get("vcore" if resource == "cpu" else resource, 0)
        if isinstance(found, str) and test in (operator.eq, operator.ne):
            return fnmatchcase(found, word) == same
        return compare(found, test, value)

    return holds


def _pod_test(incident: Incident, word: str) -> Callable[[str | None], bool]:
    """A pod goes by any of its names."""
    if not is_pattern(word):
        return incident.focus(word).pods.__contains__

    def matches(key: str | None) -> bool:
        return key is not None and any(
            fnmatchcase(form(key), word) for form in (incident.naming.label, incident.naming.short)
        )

    return matches
