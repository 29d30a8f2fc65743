"""Events and steps, for people and as JSON."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.configuration import difference_lines
from ykreplay.cli.render.terminal import Line, Piece, clock
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import ConfigurationReloaded, Event, ProcessCrashed, ProcessStarted
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import lineage
from ykreplay.replay.history.describe import describe
from ykreplay.replay.history.steps import Change, Move, Step
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import location

_INDENT = " " * 8
_MAX_CHANGES = 10
_MAX_SOURCE_LINE = 400
_POD_SECTIONS = frozenset({"tasks", "asks", "replacements", "allocations", "reservations"})
_RECORD_HEAD = re.compile(r"^\S+\t(?=[A-Z]+\t)")
_REMARKS = {
    "seen": "",
    "implied": " (inferred)",
    "missing": " (inferred: its line is missing)",
    "refused": " (not a step of this state machine)",
}
_STYLES = {"ProcessCrashed": "bold red", "ProcessStarted": "bold", "Notice": "yellow", "Gap": "yellow"}


def event_json(incident: Incident, event: Event) -> dict[str, Any]:
    stamp = incident.ordered.stamp(event.seq, event.time)
    head = {"seq": event.seq, "time": format_time(stamp), "kind": event.kind, "source": incident.source(event)}
    change = incident.configuration_change(event)
    told = {"summary": _summary(incident, event)} | ({"configuration_change": change.to_json()} if change else {})
    return head | codec.to_document(event) | {"time": head["time"]} | told


def _summary(incident: Incident, event: Event) -> str:
    words, change = describe(event, incident.naming), incident.configuration_change(event)
    if not (change and change.differences and change.among == 1) or change.by == "record":
        return words
    more = f", and {len(change.differences) - 1:,} more" if len(change.differences) > 1 else ""
    return f"{words}; {change.differences[0].text}{more}"


def step_json(incident: Incident, step: Step) -> dict[str, Any]:
    return event_json(incident, step.event) | {
        "edges": [move._asdict() for move in step.moves],
        "changes": [change.to_json() for change in step.changes],
        "code": found.url if (found := location(incident, step.event)) else None,
        "text": incident.ordered.line_of(step.event)[:10_000],
    }


def event_line(incident: Incident, event: Event) -> Line:
    words = (_summary(incident, event), _STYLES.get(event.kind, ""))
    stamp = incident.ordered.stamp(event.seq, event.time)
    return [(f"{event.seq:>6}  {clock(stamp)}", "dim"), "  ", words, "  ", (incident.source(event), "cyan")]


def step_lines(incident: Incident, step: Step) -> Iterator[Line]:
    event = step.event
    yield event_line(incident, event)
    yield from ([f"{_INDENT}{move.machine}: ", *move_pieces(move)] for move in step.moves)
    if isinstance(event, ProcessStarted):
        lost = Counter(change.path[0] for change in step.changes if change.after is None)
        if lost:
            yield f"{_INDENT}- forgets {', '.join(f'{count:,} {section}' for section, count in lost.items())}"
    elif not isinstance(event, ConfigurationReloaded):  # its only effect on the state is that limits become unknown
        yield from change_lines(incident, _worth_showing(step), _MAX_CHANGES, _INDENT)
    if (change := incident.configuration_change(event)) and change.by != "record":
        yield from difference_lines(incident, change, _INDENT)
    if isinstance(event, ProcessCrashed):
        yield from (f"{_INDENT}at {frame}" for frame in event.frames[:6])
    if event.origin != "snapshot":
        yield evidence_line(incident, event)


def evidence_line(incident: Incident, event: Event) -> Line:
    text = _RECORD_HEAD.sub("", incident.ordered.line_of(event))
    return [(f"{_INDENT}| {shortened(text, _MAX_SOURCE_LINE)}", "dim")]


def shortened(text: str, most: int) -> str:
    return f"{text[:most]}..." if len(text) > most else text


def _worth_showing(step: Step) -> list[Change]:
    """Without what an edge already says, a name that was merely learnt, or the echo in a queue's ancestors."""
    said = {("pod",), ("inferred",), *([("state",)] if step.moves else [])}
    ledgers = [change.path for change in step.changes if change.path[0] == "queues"]
    echoes = {("queues", above, *path[2:]) for path in ledgers if path[2:] for above in lineage(path[1])[1:]}
    return [change for change in step.changes if change.path[2:] not in said and change.path not in echoes]


def move_pieces(move: Move) -> list[Piece]:
    edge = f"{move.source or '?'} -> {move.destination}" + (f" on {move.trigger}" if move.trigger else "")
    return [(edge, "magenta"), (_REMARKS[move.basis], "dim" if move.legal else "bold red")]


def change_lines(incident: Incident, changes: list[Change], most: int, indent: str) -> Iterator[Line]:
    for path, before, after in changes[:most]:
        name = "/".join(
            incident.naming.short(part) if index == 1 and path[0] in _POD_SECTIONS else part
            for index, part in enumerate(path)
        )
        if len(path) == 2:
            sign = ("+ ", "green") if before is None else ("- ", "red")
            yield [indent, sign, name, f": {value_in_words(after)}" if before is None else ""]
        else:
            yield [indent, ("~ ", "yellow"), f"{name}: {value_in_words(before)} -> {value_in_words(after)}"]
    if len(changes) > most:
        yield [(f"{indent}and {len(changes) - most:,} more changes", "dim")]


def is_resource(value: Any) -> bool:
    return isinstance(value, dict) and all(type(amount) is int for amount in value.values())


def value_in_words(value: Any) -> str:
    if is_resource(value):
        return format_resource(value)
    if isinstance(value, dict):
        facts = {name: fact for name, fact in value.items() if fact not in (None, False, {}) and name != "pod"}
        return ", ".join(_fact_in_words(name, fact) for name, fact in facts.items()) or "empty"
    if isinstance(value, bool):
        return str(value).lower()
    return "unknown" if value is None else str(value)


def _fact_in_words(name: str, fact: Any) -> str:
    if fact is True:
        return name
    if name in ("resource", "state"):
        return value_in_words(fact)
    return f"{name} {value_in_words(fact)}"
