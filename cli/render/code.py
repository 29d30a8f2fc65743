"""Places in YuniKorn's source, with their Go where a checkout has it."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.steps import event_json, event_line
from ykreplay.cli.render.terminal import Line, Piece, console
from ykreplay.replay.debugger.checkouts import Checkouts
from ykreplay.replay.debugger.listing import Listing, listing
from ykreplay.replay.diagnosis.findings import Twin
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import Backtrace, Location, Stretch

_MAX_WIDTH = 300


def code_lines(place: Location, listed: Listing | None) -> Iterator[Line]:
    yield [(place.url or place.file_and_line, "cyan"), f"  ({place.doubt})" if place.doubt else ""]
    if listed is None:
        return
    if listed.line:
        function = f" in {listed.function}" if listed.function else ""
        origin = listed.folder
        if listed.revision and not origin.endswith(listed.revision):
            origin += f" at {listed.revision}"
        yield [(f"{listed.path}:{listed.line}{function}", "bold"), (f"  from {origin}", "dim")]
        for number, pieces in zip(listed.lines, _highlighted(list(listed.lines.values())), strict=True):
            margin = (f"=> {number:>5}  ", "bold reverse") if number == listed.line else (f"   {number:>5}  ", "dim")
            yield [margin, *pieces]
    yield from ([(note, "yellow")] for note in listed.notes)


def _highlighted(lines: list[str]) -> list[list[Piece]]:
    from rich.syntax import Syntax

    code = "".join(f"{line.expandtabs(4)[:_MAX_WIDTH]}\n" for line in lines).replace("\r", " ")
    colored = Syntax(code, "go", theme="ansi_dark").highlight(code).split(allow_blank=True)
    return [
        [(segment.text, str(segment.style or "")) for segment in line.render(console())]
        for line in colored[: len(lines)]
    ]


def code_json(place: Location, listed: Listing | None) -> dict[str, Any]:
    if listed is None:
        return place._asdict() | {"listing": None}
    lines = [{"line": number, "text": text} for number, text in listed.lines.items()]
    return place._asdict() | {"listing": listed._asdict() | {"lines": lines}}


def backtrace_lines(
    incident: Incident, checkouts: Checkouts, trace: Backtrace, chosen: int | None = None
) -> Iterator[Line]:
    yield event_line(incident, trace.event)
    if trace.goroutine is not None:
        yield f"goroutine {trace.goroutine} [{trace.state}]"
    notes = []
    for depth, frame in enumerate(trace.frames):
        yield frame_line(depth, frame, is_chosen=depth == chosen)
        yield ["    ", (frame.url or frame.file_and_line, "cyan" if frame.url else "dim")]
        if frame.doubt:
            notes.append(f"Note: {frame.doubt}.")
        if listed := listing(incident, checkouts, frame):
            notes += listed.notes
            if listed.line:
                yield ["      ", *_highlighted([listed.lines[listed.line].strip()])[0]]
    yield from ([(note, "yellow")] for note in dict.fromkeys(notes))


def frame_line(depth: int, frame: Location, is_chosen: bool = False) -> Line:
    number = f"#{depth}".ljust(4)
    return [number, (frame.function or "", "bold" if frame.repository else "dim"), "  <- chosen" if is_chosen else ""]


def backtrace_json(incident: Incident, checkouts: Checkouts, trace: Backtrace) -> dict[str, Any]:
    stack = [code_json(frame, listing(incident, checkouts, frame)) for frame in trace.frames]
    return {"event": event_json(incident, trace.event), "goroutine": trace.goroutine, "stack": stack}


def stretch_lines(incident: Incident, checkouts: Checkouts, twin: Twin, stretch: Stretch) -> Iterator[Line]:
    yield [("A step is missing. The bug usually lies between these two places.", "bold")]
    headings = (f"Last logged for {twin.subject}", "Its twin logs next")
    for heading, end in zip(headings, stretch, strict=True):
        yield [f"{heading}: {end.step.text}  ", (incident.source(end.event), "cyan")]
        yield from code_lines(end.location, listing(incident, checkouts, end.location, end.event))


def stretch_json(incident: Incident, checkouts: Checkouts, stretch: Stretch) -> dict[str, Any]:
    return {
        name: end.step.to_json()
        | {"code": code_json(end.location, listing(incident, checkouts, end.location, end.event))}
        for name, end in stretch._asdict().items()
    }
