"""From the evidence to places in YuniKorn's source: a line's writer, a stack's frames, and a missing step."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest import callers
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases, upstream
from ykreplay.replay.diagnosis.findings import Link, Twin
from ykreplay.replay.history.navigator import Navigator

_MAX_ERROR_LINES = 200
_MAX_DUMP_LINES = 500_000
_TAGGED = re.compile(r"v(?!0\.0\.0)\d+\.\d+\.\d+(?:-\d+)?")
_UNTAGGED = re.compile(r".*\d{14}-(?!0{12})([0-9a-f]{12})")


class Location(NamedTuple):
    path: str
    line: int
    url: str | None
    doubt: str = ""  # why there is no address, or why its line may be off
    function: str | None = None
    repository: str | None = None  # core or k8shim
    revisions: tuple[str, ...] = ()  # the commit and the tag that the build may be, the most exact first

    @property
    def file_and_line(self) -> str:
        return f"{self.path}:{self.line}"


class Backtrace(NamedTuple):
    event: e.Event
    frames: list[Location]
    goroutine: int | None = None
    state: str = ""  # what that goroutine is doing


class StretchEnd(NamedTuple):
    step: Link
    event: e.Event
    location: Location


class Stretch(NamedTuple):
    """The code in which a step went missing."""

    last: StretchEnd  # the subject's last step before that
    missing: StretchEnd  # as its twin took it


def location(incident: Navigator, event: e.Event) -> Location | None:
    """The line of Go that wrote the event. None for an event that no line of the log gave."""
    line = incident.ordered.line_of(event) if event.origin == "log" else ""
    caller = callers.caller_in(line)
    if caller is None:
        return None
    if caller.folder:
        found = upstream.locate(caller.folder, caller.file)
    else:
        found = upstream.locate_without_folder(callers.repository_in(line), caller.file)
    if found is None:
        return Location(caller.path, caller.line, None, "its repository is not known")
    return locate_in_build(incident, event.seq, *found, caller.line)


def stacks_near(incident: Navigator, event: e.Event | None) -> tuple[e.Event, list[callers.Stack]]:
    """The event's own stacks. If it has none, those of the next crash or goroutine dump, else of the last."""
    if event and (own := _stacks_of(incident, event)):
        return event, own
    holders = incident.ordered.of_kind(e.ProcessCrashed, e.StacksDumped)
    if not holders:
        raise UsageError("this event has no stack, and the evidence has no crash and no goroutine dump")
    chosen = next((holder for holder in holders if event is None or holder.seq >= event.seq), holders[-1])
    stacks = _stacks_of(incident, chosen)
    if not stacks:
        raise UsageError(f"the evidence does not have the stack of event {chosen.seq}")
    return chosen, stacks


def _stacks_of(incident: Navigator, event: e.Event) -> list[callers.Stack]:
    def lines(first: int, count: int) -> list[str]:
        return list(incident.ordered.log.lines(event.source, first, first + count).values())

    if isinstance(event, e.StacksDumped):
        return sorted(callers.stacks_in(lines(event.line, _MAX_DUMP_LINES)), key=_interest, reverse=True)
    if isinstance(event, e.ProcessCrashed):
        return callers.stacks_in(lines(event.line + 1, _MAX_DUMP_LINES))
    if event.origin == "log":
        return callers.stacks_in(lines(event.line + 1, _MAX_ERROR_LINES), after_error=True)
    return []


def _interest(stack: callers.Stack) -> tuple[bool, bool, int]:
    """A goroutine that waits for a lock matters most, then any of the scheduling loop, then any of YuniKorn's."""
    functions = [frame.function for frame in stack.frames]
    on_lock = any(function.startswith(("sync.(*Mutex).", "sync.(*RWMutex).")) for function in functions)
    schedules = any(function.endswith(").internalSchedule") for function in functions)
    return on_lock, schedules, sum(frame.repository is not None for frame in stack.frames)


def backtrace(incident: Navigator, event: e.Event | None, goroutine: int | None = None) -> Backtrace:
    """One of the stacks near the event: that of the goroutine, or else the first."""
    holder, stacks = stacks_near(incident, event)
    stack = next((stack for stack in stacks if goroutine in (None, stack.goroutine)), None)
    if stack is None:
        raise UsageError(f"{incident.source(holder)} has no goroutine {goroutine}; `goroutines` in debug lists them")
    frames = [_of_frame(incident, holder, frame) for frame in stack.frames]
    return Backtrace(holder, frames, stack.goroutine, stack.state)


def _of_frame(incident: Navigator, event: e.Event, frame: callers.Frame) -> Location:
    if frame.repository is None or not frame.path.startswith("pkg/"):
        return Location(frame.path, frame.line, None, function=frame.function)
    revision = _revision_of_module(frame.version or "")
    found = locate_in_build(incident, event.seq, frame.repository, frame.path, frame.line, revision)
    return found._replace(function=frame.function)


def _revision_of_module(version: str) -> str | None:
    if _TAGGED.fullmatch(version):
        return version
    untagged = _UNTAGGED.fullmatch(version)
    return untagged[1] if untagged else None


def locate_in_build(
    incident: Navigator, seq: int, repository: str, path: str, line: int, module_revision: str | None = None
) -> Location:
    """A line of the build that ran at that position. Its banner's commit is exact, and a release's tag may not be."""
    run = next((run for run in reversed(incident.conclusions.runs) if run.seq <= max(seq, 1)), None)
    commit, tag, doubt = None, None, ""
    if run and run.from_start:
        banner = incident.ordered.line_of(incident.ordered.event(run.seq))
        commit = callers.commits_in(banner).get(repository)
    if run and run.release and releases.version(run.release):
        known = releases.nearest(run.release.rpartition(" to ")[2])[-1]
        tag = upstream.tag(repository, known)
        is_exact = commit or (module_revision and run.release_basis == "inferred")
        if run.release.removeprefix("v") != known and not is_exact:
            doubt = f"the build is {run.release}, so the line may differ from that in {known}"
    revisions = tuple(dict.fromkeys(filter(None, (commit, module_revision, tag))))
    if not revisions:
        return Location(path, line, None, "the release is unknown; give it with --release", repository=repository)
    url = upstream.line_address(repository, revisions[0], path, line)
    return Location(path, line, url, doubt, repository=repository, revisions=revisions)


def stretch(incident: Navigator, twin: Twin) -> Stretch | None:
    """Where the subject last logged, and where its twin logged the first step that it lacks. None if it lacks none."""
    own_steps = [_end_at(incident, row.subject) for row in twin.rows]
    taken = {_kind_of(step) for step in own_steps if step}
    last, has_parted = None, False
    for row, own in zip(twin.rows, own_steps, strict=True):
        if row.parts:
            last, has_parted = own or last, True
        missing = _end_at(incident, row.twin) if has_parted and row.missing else None
        if last and missing and _kind_of(missing) not in taken:
            return Stretch(last, missing)
        last = own or last
    return None


def _kind_of(end: StretchEnd) -> tuple[str, str]:
    """A step is not missing if the subject took it for another reason, such as a release after preemption."""
    if end.step.line or isinstance(end.event, e.Notice):
        return end.location.path, str(end.location.line)
    return end.event.kind, end.event.to_state if isinstance(end.event, e.Transition) else ""


def _end_at(incident: Navigator, step: Link | None) -> StretchEnd | None:
    if step is None or not step.seq:
        return None
    event = incident.ordered.event(step.seq)
    if step.line:
        event = replace(event, line=step.line)
    found = location(incident, event)
    return StretchEnd(step, event, found) if found else None
