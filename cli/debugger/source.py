"""The debugger's commands that read YuniKorn's source and walk a stack."""

from os.path import expanduser
from pathlib import Path
from typing import Any

from ykreplay.cli.debugger.moving import number
from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render import code as render_code
from ykreplay.cli.render.steps import event_line
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.callers import Frame, Stack
from ykreplay.eventstore.model.events import Event, ProcessCrashed, StacksDumped
from ykreplay.replay.debugger.listing import GO_LINE, find_line, listing
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.questions import code as places

_MAX_GROUPS = 200


def add_checkout(session: Session, argument: str) -> Reply:
    session.checkouts.add(Path(expanduser(argument)))
    repositories = session.checkouts.repositories
    return Reply([f"There is source for {' and '.join(f'yunikorn-{name}' for name in repositories)}."])


def code(session: Session, argument: str) -> Reply:
    incident, event = session.incident, session.event
    if go_line := GO_LINE.fullmatch(argument):
        found = find_line(incident, session.checkouts, session.seq, go_line[1], int(go_line[2]))
        if not found:
            raise UsageError(f"no checkout has {argument}; name one with `source DIR`")
        replies = [_shown(session, place) for place in found]
        return Reply([line for reply in replies for line in reply.lines], replies[0].data)
    if argument:
        seq = session.locate(argument)
        event = incident.ordered.event(seq) if seq else None
    elif session.frame is not None or isinstance(event, ProcessCrashed | StacksDumped):
        return frame(session, "")
    place = places.location(incident, event) if event else None
    if place is None:
        raise UsageError("only a line of the scheduler's log names its place in the source; for a crash, try bt")
    return _shown(session, place, event)


def _shown(session: Session, place: places.Location, event: Event | None = None) -> Reply:
    listed = listing(session.incident, session.checkouts, place, event)
    lines = list(render_code.code_lines(place, listed))
    if listed is None and place.repository:
        lines.append([(f"To see the Go here, name your checkout of yunikorn-{place.repository}: source DIR", "dim")])
    return Reply(lines, {"code": render_code.code_json(place, listed)})


def _stack(session: Session) -> places.Backtrace:
    if session.stack is None:
        session.stack = places.backtrace(session.incident, session.event)
    return session.stack


def backtrace(session: Session, argument: str) -> Reply:
    incident, checkouts, trace = session.incident, session.checkouts, _stack(session)
    lines = list(render_code.backtrace_lines(incident, checkouts, trace, session.frame))
    return Reply(lines, render_code.backtrace_json(incident, checkouts, trace))


def frame(session: Session, argument: str) -> Reply:
    if not argument:
        return _choose(session, _depth(session))
    return _choose(session, 0 if argument == "0" else number(argument))


def up(session: Session, argument: str) -> Reply:
    return _choose(session, _depth(session) + number(argument))


def down(session: Session, argument: str) -> Reply:
    return _choose(session, _depth(session) - number(argument))


def _depth(session: Session) -> int:
    """The chosen frame. Until one is chosen, it is the innermost of YuniKorn's own."""
    if session.frame is not None:
        return session.frame
    return next((depth for depth, found in enumerate(_stack(session).frames) if found.repository), 0)


def _choose(session: Session, depth: int) -> Reply:
    frames = _stack(session).frames
    if not 0 <= depth < len(frames):
        raise UsageError(f"the stack has frames 0 to {len(frames) - 1}, and frame {_depth(session)} is chosen")
    session.frame = depth
    shown = _shown(session, frames[depth])
    return Reply([render_code.frame_line(depth, frames[depth]), *shown.lines], shown.data | {"frame": depth})


def goroutine(session: Session, argument: str) -> Reply:
    session.stack = places.backtrace(session.incident, session.event, number(argument))
    session.frame = None
    return backtrace(session, "")


def goroutines(session: Session, argument: str) -> Reply:
    holder, stacks = places.stacks_near(session.incident, session.event)
    if stacks[0].goroutine is None:
        raise UsageError("this stack does not name its goroutine; try bt")
    groups: dict[tuple[str, tuple[Frame, ...]], list[Stack]] = {}
    for stack in stacks:
        groups.setdefault((stack.state.partition(",")[0], tuple(stack.frames)), []).append(stack)
    rows = [
        {"goroutine": alike[0].goroutine, "count": len(alike), "state": alike[0].state, "in": _own_frame(alike[0])}
        for alike in groups.values()
    ]
    cells: list[list[Any]] = [list(rows[0]), *(list(row.values()) for row in rows[:_MAX_GROUPS])]
    lines: list[Line] = [event_line(session.incident, holder), *table(cells)]
    if len(rows) > _MAX_GROUPS:
        lines.append(f"and {len(rows) - _MAX_GROUPS:,} more; --json lists them")
    return Reply(lines, {"goroutines": rows})


def _own_frame(stack: Stack) -> str:
    """The innermost of YuniKorn's, apart from its wrappers of locks."""
    own = (found for found in stack.frames if found.repository and not found.path.startswith("pkg/locking/"))
    found = next(own, stack.frames[0])
    return f"{found.function}  {found.path.rpartition('/')[2]}:{found.line}"
