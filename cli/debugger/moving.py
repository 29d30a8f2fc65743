"""The debugger's commands that move, and those that say where to stop."""

from collections.abc import Callable

from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render.terminal import count, table
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.debugger.stops import Stop
from ykreplay.replay.diagnosis.wording import enumerate_some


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
    hit = session.run(sign < 0, number(argument))
    if hit is None:
        return _arrived(session)
    subjects = [
        session.state.pods[key].label if key in session.state.pods else key for key in hit.subjects.get(session.seq, ())
    ]
    notes = [enumerate_some(subjects)] * bool(subjects) + [f"hit {hit.hits:,}"] * (hit.hits > 1)
    return _arrived(session, f"Stopped by {hit.number}: {hit.text}" + (f" ({', '.join(notes)})" if notes else ""))


def search(session: Session, argument: str, sign: int = 1) -> Reply:
    quoted = len(argument) > 2 and argument[0] == argument[-1] == "'"
    found = session.search(argument[1:-1] if quoted else argument, sign < 0)
    if found is None:
        return Reply([f"No {'later' if sign > 0 else 'earlier'} line has that text."], {"found": None})
    return Reply([[(found.source, "cyan"), f"  {found.text[:400]}"]], {"found": found.source}, moved=True)


def ignore(session: Session, argument: str) -> Reply:
    if len(words := argument.split()) != 2:
        raise UsageError("write ignore N COUNT")
    for stop in _chosen(session, words[0]):
        stop.skips = 0 if words[1] == "0" else number(words[1])
    return breakpoints(session, "")


def rewind(session: Session, argument: str) -> Reply:
    return continue_(session, argument, -1)


def rev(session: Session, argument: str) -> Reply:
    word, _, rest = argument.partition(" ")
    for name, move in (("step", step), ("next", next_), ("continue", continue_), ("search", search)):
        if word in (name, name[0]):
            return move(session, rest.strip(), -1)
    raise UsageError("write rev step, rev next, rev continue or rev search")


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
    lines = table([[stop.number, stop.text, _status(stop)] for stop in listed], heading=False)
    data = [{key: getattr(stop, key) for key in ("number", "text", "enabled", "hits", "skips")} for stop in listed]
    return Reply(lines or ["No breakpoints or watches."], {"breakpoints": data})


def _status(stop: Stop) -> str:
    facts = {
        "disabled": not stop.enabled,
        count(stop.hits, "hit"): stop.hits,
        f"ignores the next {stop.skips:,}": stop.skips,
    }
    return ", ".join(text for text, so in facts.items() if so)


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
