"""The value at a path, for people and as JSON."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from ykreplay.cli.render.steps import is_resource, shortened, value_in_words
from ykreplay.cli.render.terminal import Line, clock
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.resources import format_amount, format_resource
from ykreplay.fsm.state import State
from ykreplay.replay.debugger.paths import ABSENT, Gone, Path, children
from ykreplay.replay.incident import Incident

_MAX_LINES = 200
_MAX_WIDTH = 200
_ONE_LINE = 100  # a longer value gets a line for each of its parts


def value_lines(incident: Incident, path: Path, state: State) -> Iterator[Line]:
    value = path.look(state)
    if not path.keys:
        label = incident.naming.label if path.holder == "pods" else str
        yield from _rows(value, lambda key, item: f"{label(key)}: {_in_words(path, item)}")
    elif _needs_rows(path, value):
        yield f"{path.text} ="
        known = {key: item for key, item in children(value).items() if item is not None}
        yield from _rows(known, lambda key, item: f"  {key}: {_brief(item, path)}")
        if unknown := [key for key in children(value) if key not in known]:
            yield [(f"  unknown or not set: {', '.join(unknown)}", "dim")]
    else:
        yield f"{path.text} = {_in_words(path, value)}"
    if value is ABSENT and path.parts[1:]:
        beside = children(replace(path, parts=path.parts[:-1], resource=None).look(state))
        if beside:
            yield shortened(f"  {path.parts[-2]} has only {', '.join(beside)}", _MAX_WIDTH)
    if _reads_dump(path):
        yield [(f"  {_age_of_dump(incident, path, state)}", "dim")]


def value_json(incident: Incident, path: Path, state: State) -> dict[str, Any]:
    dump = _dump_read(path, state) if _reads_dump(path) else None
    return {
        "path": path.text,
        "value": path.read(state),
        "known": path.look(state) is not None,
        "dump": {"seq": dump.seq, "source": incident.source(dump)} if dump else None,
    }


def _rows(values: dict[str, Any], row: Callable[[str, Any], str]) -> Iterator[Line]:
    for key, item in list(values.items())[:_MAX_LINES]:
        yield shortened(row(key, item), _MAX_WIDTH)
    if not values:
        yield "none"
    elif len(values) > _MAX_LINES:
        yield f"and {len(values) - _MAX_LINES:,} more"


def _in_words(path: Path, value: Any) -> str:
    if path.resource and type(value) is int:
        amount = format_amount(path.resource, value)
        return amount if amount == str(value) else f"{value} ({amount})"
    if path.is_in_state_json and isinstance(value, dict):
        return value_in_words(value)
    return _brief(value, path)


def _needs_rows(path: Path, value: Any) -> bool:
    inside = children(value)
    if path.is_in_state_json or not inside:
        return False
    return all(isinstance(item, dict) for item in inside.values()) or len(_brief(value, path)) > _ONE_LINE


def _brief(value: Any, path: Path, is_nested: bool = False) -> str:
    """Unlike a step's changes, it leaves out no field for being zero or unknown. A dump's numbers stay as written."""
    if value is ABSENT or value is Gone.RECORD:
        return "not there"
    if value in ({}, [], ""):
        return "nothing"
    if not isinstance(value, dict | list):
        return value_in_words(value)
    if isinstance(value, list):
        text = ", ".join(_brief(item, path, is_nested=True) for item in value[:_MAX_LINES])
    elif list(value) == ["seq", "time"]:
        return f"event {value['seq']}"
    elif is_resource(value) and path.field != "dump":
        text = format_resource(value)
    else:
        items = islice(value.items(), _MAX_LINES)
        text = ", ".join(f"{name} {_brief(item, path, is_nested=True)}" for name, item in items)
    return f"({text})" if is_nested else text


def _reads_dump(path: Path) -> bool:
    if path.field == "task_groups":
        return path.parts[2:3] in ((), ("counters",))
    return path.field == "dump" or (path.field == "*" and path.holder == "applications")


def _dump_read(path: Path, state: State) -> DumpTaken | None:
    if not path.keys:
        return next(path.dumps.up_to(state.seq), None)
    dumped = path.dumps.latest(state.seq, path.holder, path.keys[-1])
    return dumped.dump if dumped else None


def _age_of_dump(incident: Incident, path: Path, state: State) -> str:
    subject = "This is" if path.field == "dump" else "Counters are"
    if dump := _dump_read(path, state):
        return f"{subject} as of the dump at event {dump.seq}, {clock(dump.time)} ({incident.source(dump)})."
    text = f"{subject} known only from a state dump, and this run has had none so far."
    if later := next((dump for dump in path.dumps.all if dump.seq > state.seq), None):
        text += f" The next dump is at event {later.seq}."
    return text
