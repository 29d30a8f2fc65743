"""The log's lines that change no state but deserve a look, counted by message: WARN or worse, and INFO in floods."""

import re

from msgspec import Struct

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.shortages import readable, shortage_in
from ykreplay.fsm.state import Mark

FLOOD_LINES = 100

_MAX_KINDS = 200
_MAX_NAMES = 5
_GRAVITY = ("FATAL", "PANIC", "DPANIC", "ERROR", "flood", "WARN")
# What a healthy scheduler of some release prints as it starts, or as it first sees a node or a namespace.
_ROUTINE = re.compile(
    r"Setting (?:GA|deprecated) feature gate |Neither --kubeconfig nor --master was specified"
    r"|No auth(?:entic|oriz)ation-kubeconfig provided|App manager is not registered|adding node to cache"
    r"|CreationTime is not set on the Allocation object|node event is not published because nodeInfo is not found"
    r'|Unable to process \S+ annotation .*is": ""|failed to get configmap .*not found'
)
_VARYING = re.compile(r"\S*\d\S*")
_ERROR = re.compile(r'"(?:error|err|reason)":\s*"((?:[^"\\]|\\.)*)')


class Complaints(Struct):
    level: str
    message: str
    fields: str  # of the first
    first: Mark
    count: int = 0
    until: int = 0
    names: list[str] = []  # the first few that they are about
    is_flood: bool = False  # of INFO lines, which matter only in such numbers

    @property
    def detail(self) -> str:
        return detail_of(self.message, self.fields)


def detail_of(message: str, fields: str) -> str:
    """What a line's figures mean, else its error, else all its fields."""
    if shortage := shortage_in(f"{message} {fields}"):
        return shortage.in_words()
    error = _ERROR.search(fields)
    return readable(error[1].replace('\\"', '"') if error else fields)


def key_of(level: str, message: str) -> str:
    return f"{level} {_VARYING.sub('', message[:120])}"


def count(known: dict[str, Complaints], event: e.Notice | e.AskRejected) -> None:
    if isinstance(event, e.AskRejected):
        fields = f'"reason": "{event.reason}"'
        event = e.Notice(event.time, 0, event.pod, seq=event.seq, message="the core refuses an ask", fields=fields)
    if _ROUTINE.match(f"{event.message} {event.fields}"):
        return
    key = key_of(event.level, event.message)
    if key not in known and len(known) < _MAX_KINDS:
        known[key] = Complaints(event.level, event.message, event.fields, Mark(event.seq, event.time))
    if found := known.get(key):
        found.count, found.until = found.count + event.count, max(found.until, event.time, event.until)
        found.is_flood = event.meaning == "flood"
        name = (event.pod if found.is_flood else None) or event.application or event.node or event.pod
        if name and name not in found.names and len(found.names) < _MAX_NAMES:
            found.names.append(name)


def gravest_first(known: dict[str, Complaints]) -> list[Complaints]:
    def rank(found: Complaints) -> tuple[int, int]:
        gravity = "flood" if found.is_flood else found.level
        return _GRAVITY.index(gravity) if gravity in _GRAVITY else len(_GRAVITY), -found.count

    return sorted((found for found in known.values() if not found.is_flood or found.count >= FLOOD_LINES), key=rank)
