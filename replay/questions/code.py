"""From an event to the line of YuniKorn's source that wrote it, and from a crash to those of its stack."""

import re
from typing import NamedTuple

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest import callers
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases, upstream
from ykreplay.replay.history.navigator import Navigator

_MAX_TRACE_LINES = 200
_TAGGED = re.compile(r"v(?!0\.0\.0)\d+\.\d+\.\d+(?:-\d+)?")
_UNTAGGED = re.compile(r".*\d{14}-(?!0{12})([0-9a-f]{12})")


class Location(NamedTuple):
    path: str
    line: int
    url: str | None
    doubt: str = ""  # why there is no address, or why its line may be off
    function: str | None = None


class Backtrace(NamedTuple):
    event: e.Event
    frames: list[Location]


def location(incident: Navigator, event: e.Event) -> Location | None:
    """None for an event that no line of the log gave."""
    if event.origin != "log" or not (caller := callers.caller_in(incident.ordered.line_of(event))):
        return None
    if not (found := upstream.locate(caller.folder, caller.file)):
        return Location(f"{caller.folder}/{caller.file}", caller.line, None, "no known release has that folder")
    return _located(incident, event, *found, caller.line)


def backtrace(incident: Navigator, seq: int) -> Backtrace:
    """Of the event there if it has a stack, else of the next crash, else of the last."""
    crashes = incident.ordered.of_kind(e.ProcessCrashed)
    later = [crash for crash in crashes if crash.seq >= seq]
    for event in [*incident.ordered.between(seq, seq), *(later[:1] or crashes[-1:])]:
        lines = incident.ordered.log.lines(event.source, event.line + 1, event.line + _MAX_TRACE_LINES)
        if event.origin == "log" and (frames := callers.frames_in(lines.values())) and _may_have_stack(event, crashes):
            return Backtrace(event, [_of_frame(incident, event, frame) for frame in frames])
    raise UsageError("the evidence has no stack for the crash" if crashes else "the evidence has no crash")


def _may_have_stack(event: e.Event, crashes: list[e.ProcessCrashed]) -> bool:
    """What follows the last line before a panic is the panic's."""
    return not any(crash.seq == event.seq + 1 for crash in crashes)


def _of_frame(incident: Navigator, event: e.Event, frame: callers.Frame) -> Location:
    if frame.repository is None or not frame.path.startswith("pkg/"):
        return Location(frame.path, frame.line, None, function=frame.function)
    version = frame.version or ""
    revision = version if _TAGGED.fullmatch(version) else found[1] if (found := _UNTAGGED.fullmatch(version)) else None
    return _located(incident, event, frame.repository, frame.path, frame.line, revision)._replace(
        function=frame.function
    )


def _located(
    incident: Navigator, event: e.Event, repository: str, path: str, line: int, revision: str | None = None
) -> Location:
    """The banner's commit is exact. A release's tag is, if the build is that release's own."""
    run = next((run for run in reversed(incident.conclusions.runs) if run.seq <= event.seq), None)
    first = incident.ordered.event(run.seq) if run and run.from_start else None
    commit = callers.commits_in(incident.ordered.line_of(first)).get(repository) if first else None
    named, doubt = run.release if run else None, ""
    if not commit and named and releases.version(named):
        known = releases.nearest(named.rpartition(" to ")[2])[-1]
        if named.removeprefix("v") != known and not (revision and run and run.release_basis == "inferred"):
            doubt = f"the build is {named}, so the line may differ from that in {known}"
        revision = revision or upstream.tag(repository, known)
    if not (revision := commit or revision):
        return Location(path, line, None, "the release is unknown; give it with --release")
    return Location(path, line, upstream.line_address(repository, revision, path, line), doubt)
