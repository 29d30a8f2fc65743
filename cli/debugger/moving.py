"""The debugger's commands that move, and those that say where to stop."""

import re
from collections.abc import Callable
from dataclasses import replace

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
    if not note and session.seq == 0:
        note = "This is the start."
    elif not note and session.seq == len(session.incident):
        note = "This is the end."
    return Reply([[(note, "bold")]] if note else [], {"stopped": note or None}, moved=True)


def step(session: Session, argument: str, sign: int = 1) -> Reply:
    session.step(sign * number(argument))
    return _arrived(session)


def next_(session: Session, argument: str, sign: int = 1) -> Reply:
    found = session.next(sign * number(argument))
    if found or session.focus is None:
        return _arrived(session)
    return _arrived(session, f"Nothing {'later' if sign > 0 else 'earlier'} is about {session.focus.label}.")


def continue_(session: Session, argument: str, sign: int = 1) -> Reply:
    hit = session.run(backwards=sign < 0, times=number(argument))
    if hit is None:
        return _arrived(session)
    notes = []
    if keys := hit.subjects.get(session.seq):
        pods = session.state.pods
        notes.append(enumerate_some([pods[key].label if key in pods else key for key in keys]))
    if hit.hits > 1:
        notes.append(f"hit {hit.hits:,}")
    stopped = f"Stopped by {hit.number}: {hit.text}"
    return _arrived(session, f"{stopped} ({', '.join(notes)})" if notes else stopped)


def search(session: Session, argument: str, sign: int = 1) -> Reply:
    quoted = len(argument) > 2 and argument[0] == argument[-1] == "'"
    found = session.search(argument[1:-1] if quoted else argument, backwards=sign < 0)
    if not found or session.event is None:
        return Reply([f"No {'later' if sign > 0 else 'earlier'} line has that text."], {"found": None})
    return Reply([], {"found": session.incident.source(session.event)}, moved=True)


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


def restart(session: Session, argument: str) -> Reply:
    session.go(0)
    return continue_(session, "")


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


def break_once(session: Session, argument: str) -> Reply:
    stop = stops.breakpoint_on(session.incident, argument)
    stop.once = True
    return _added(session, stop)


def condition(session: Session, argument: str) -> Reply:
    chosen, _, test = argument.partition(" ")
    old = _chosen(session, str(number(chosen)))[0]
    kind, _, what = old.text.partition(" ")
    if kind != "break":
        raise UsageError("a watch takes no condition; write `break PATH == VALUE`")
    what = re.split(r"(?:^| )if ", what)[0]
    new = stops.breakpoint_on(session.incident, f"{what} if {test}".strip() if test else what)
    session.stops[old.number] = replace(new, number=old.number, enabled=old.enabled, hits=old.hits, once=old.once)
    return breakpoints(session, "")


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
        "once": stop.once,
        count(stop.hits, "hit"): stop.hits,
        f"ignores the next {stop.skips:,}": stop.skips,
    }
    return ", ".join(text for text, applies in facts.items() if applies)


def _chosen(session: Session, argument: str) -> list[Stop]:
    numbers = list(session.stops) if argument in ("", "all") else [number(word) for word in argument.split()]
    for missing in set(numbers) - session.stops.keys():
        raise UsageError(f"there is no breakpoint or watch {missing}")
    return [session.stops[chosen] for chosen in dict.fromkeys(numbers)]


def switch(enabled: bool | None) -> Callable[[Session, str], Reply]:
    """The command that switches on, off or, with None, over."""

    def run(session: Session, argument: str) -> Reply:
        for stop in _chosen(session, argument):
            stop.enabled = not stop.enabled if enabled is None else enabled
        return breakpoints(session, "")

    return run


def clear(session: Session, argument: str) -> Reply:
    for stop in _chosen(session, argument):
        del session.stops[stop.number]
    return breakpoints(session, "")
