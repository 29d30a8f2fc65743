"""The debugger's commands that move, and those that say where to stop."""

from collections.abc import Callable

from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render.terminal import count, table
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.debugger.stops import Stop


def number(text: str, default: int = 1) -> int:
    if text and not (text.isdecimal() and len(text) < 13 and int(text)):
        raise UsageError(f"{text!r} is not a positive number")
    return int(text) if text else default


def _arrived(session: Session, note: str = "") -> Reply:
    edge = (
        "This is the start." if session.seq == 0 else "This is the end." if session.seq == len(session.incident) else ""
    )
    return Reply([[(note or edge, "bold")]] if note or edge else [], {"stopped": note or edge or None}, moved=True)


def step(session: Session, argument: str, sign: int = 1) -> Reply:
    session.go(session.seq + sign * number(argument))
    return _arrived(session)


def next_(session: Session, argument: str, sign: int = 1) -> Reply:
    found = session.next(sign * number(argument))
    return _arrived(
        session,
        ""
        if found or not session.focus
        else f"Nothing {'later' if sign > 0 else 'earlier'} is about {session.focus.label}.",
    )


def continue_(session: Session, argument: str, sign: int = 1) -> Reply:
    hit = session.run(backwards=sign < 0)
    return _arrived(session, f"Stopped by {hit.number}: {hit.text}" if hit else "")


def rewind(session: Session, argument: str) -> Reply:
    return continue_(session, argument, -1)


def rev(session: Session, argument: str) -> Reply:
    word, _, rest = argument.partition(" ")
    for name, move in (("step", step), ("next", next_), ("continue", continue_)):
        if word in (name, name[0]):
            return move(session, rest.strip(), -1)
    raise UsageError("write rev step, rev next or rev continue")


def goto(session: Session, argument: str) -> Reply:
    session.go(session.locate(argument))
    return _arrived(session)


def back(session: Session, argument: str) -> Reply:
    session.back()
    return _arrived(session)


def mark(session: Session, argument: str) -> Reply:
    if argument:
        if not argument.isidentifier() or argument in ("start", "end", "here"):
            raise UsageError("a mark's name is one word that starts with a letter, and is not start, end or here")
        session.marks[argument] = session.seq
    lines = [f"{name} is event {seq}" for name, seq in session.marks.items() if argument in ("", name)]
    return Reply(lines or ["No marks."], {"marks": session.marks})


def when(session: Session, argument: str) -> Reply:
    state, conclusions = session.state, session.incident.conclusions
    run = next((run for run in conclusions.runs if run.number == state.run), None)
    text = f"Event {session.seq:,} of {len(session.incident):,}"
    if run:
        text += f", {format_time(state.time)}, {format_duration(state.time - run.time)} into run {run.number}"
        text += f" of {len(conclusions.runs)}"
    return Reply([text], {"run": state.run or None})


def focus(session: Session, argument: str) -> Reply:
    if argument:
        session.set_focus(None if argument == "off" else argument)
    found = session.focus
    text = f"Focus on {found.label}: {count(len(found.events), 'event')}. `next` follows it." if found else "No focus."
    return Reply([text], {"focus": found.label if found else None})


def _added(session: Session, stop: Stop) -> Reply:
    return Reply([f"{session.add_stop(stop).number}: {stop.text}"], {"number": stop.number})


def break_(session: Session, argument: str) -> Reply:
    return _added(session, stops.breakpoint_on(session.incident, argument))


def watch(session: Session, argument: str) -> Reply:
    return _added(session, stops.watch(session.incident, argument))


def breakpoints(session: Session, argument: str) -> Reply:
    listed = list(session.stops.values())
    lines = table([[stop.number, stop.text, "" if stop.enabled else "disabled"] for stop in listed], heading=False)
    data = [{"number": stop.number, "text": stop.text, "enabled": stop.enabled} for stop in listed]
    return Reply(lines or ["No breakpoints or watches."], {"breakpoints": data})


def _chosen(session: Session, argument: str) -> list[Stop]:
    numbers = list(session.stops) if argument in ("", "all") else [number(word) for word in argument.split()]
    for missing in set(numbers) - session.stops.keys():
        raise UsageError(f"there is no breakpoint or watch {missing}")
    return [session.stops[chosen] for chosen in dict.fromkeys(numbers)]


def switch(enabled: bool) -> Callable[[Session, str], Reply]:
    def run(session: Session, argument: str) -> Reply:
        for stop in _chosen(session, argument):
            stop.enabled = enabled
        return breakpoints(session, "")

    return run


def clear(session: Session, argument: str) -> Reply:
    for stop in _chosen(session, argument):
        del session.stops[stop.number]
    return breakpoints(session, "")
