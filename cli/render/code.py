"""Places in YuniKorn's source."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.steps import event_json, event_line
from ykreplay.cli.render.terminal import Line
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import Backtrace, Location


def location_lines(found: Location) -> Iterator[Line]:
    yield [(found.url or f"{found.path}:{found.line}", "cyan"), f"  ({found.doubt})" if found.doubt else ""]


def backtrace_lines(incident: Incident, trace: Backtrace) -> Iterator[Line]:
    yield event_line(incident, trace.event)
    for depth, frame in enumerate(trace.frames):
        yield [f"{f'#{depth}':<4}", (frame.function or "", "bold" if frame.url else "dim")]
        yield ["    ", (frame.url or f"{frame.path}:{frame.line}", "cyan" if frame.url else "dim")]
    yield from (f"Note: {doubt}." for doubt in dict.fromkeys(frame.doubt for frame in trace.frames) if doubt)


def backtrace_json(incident: Incident, trace: Backtrace) -> dict[str, Any]:
    return {"event": event_json(incident, trace.event), "stack": [frame._asdict() for frame in trace.frames]}
