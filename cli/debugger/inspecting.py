"""The debugger's commands that look."""

import re

from ykreplay.cli.debugger import source
from ykreplay.cli.debugger.moving import number
from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render import findings as render_findings
from ykreplay.cli.render import state as render_state
from ykreplay.cli.render import steps as render_steps
from ykreplay.cli.render.code import stretch_json, stretch_lines
from ykreplay.cli.render.terminal import Line, clock
from ykreplay.cli.render.twins import twin_lines
from ykreplay.cli.render.values import value_json, value_lines
from ykreplay.cli.render.why import answer_lines
from ykreplay.eventstore.errors import UsageError
from ykreplay.fsm import view
from ykreplay.replay.debugger.listing import GO_LINE
from ykreplay.replay.debugger.paths import SECTIONS, parse_path
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.debugger.walks import walks_of
from ykreplay.replay.history.steps import changes_between, sections
from ykreplay.replay.questions.code import stretch

_MAX_LINES = 200
_PLACES = re.compile(r"(?:finding|run) \d+|\S+")


def print_(session: Session, argument: str) -> Reply:
    if "/" not in argument and argument not in SECTIONS:
        return show(session, argument)
    path = parse_path(session.incident, argument)
    lines = list(value_lines(session.incident, path, session.state))
    return Reply(lines, value_json(session.incident, path, session.state))


def display(session: Session, argument: str) -> Reply:
    if argument == "off":
        session.displays.clear()
    elif argument:
        session.displays.append(parse_path(session.incident, argument))
    lines = [line for path in session.displays for line in value_lines(session.incident, path, session.state)]
    return Reply(lines or ["Nothing is displayed."])


def list_(session: Session, argument: str) -> Reply:
    if GO_LINE.fullmatch(argument):
        return source.code(session, argument)
    if not len(session.incident):
        raise UsageError("the incident has no events")
    event = session.event or session.incident.ordered.event(1)
    reach = min(number(argument, 5), _MAX_LINES)
    found = session.incident.ordered.log.lines(event.source, event.line - reach, event.line + reach)
    lines: list[Line] = [
        [(f"{'>' if at == event.line else ' '}{at:>6}  {text[:400]}", "bold" if at == event.line else "")]
        for at, text in found.items()
    ]
    return Reply(lines, {"lines": [{"line": at, "text": text[:10_000]} for at, text in found.items()]})


def diff(session: Session, argument: str) -> Reply:
    places = _PLACES.findall(argument)
    if len(places) > 2:
        raise UsageError("write diff A, or diff A B")
    first, second = (session.locate(place) for place in (*places, "here")[:2])
    state = session.cursor.seek(first)
    before, run = sections(state), state.run
    state = session.cursor.seek(second)
    changes = changes_between(before, sections(state))
    lines: list[Line] = [f"From event {first} to {second}"]
    if 0 < run != state.run:
        lines.append(f"Across a restart, from run {run} to {state.run}: - was lost, ~ came back changed")
    lines += list(render_steps.change_lines(session.incident, changes, _MAX_LINES, "  ")) or ["  no difference"]
    return Reply(lines, {"from": first, "to": second, "differences": [change.to_json() for change in changes]})


def _identifier(session: Session, argument: str) -> str:
    if not argument and session.focus is None:
        raise UsageError("name a pod, application, node or queue, or set a focus")
    return argument or (session.focus.label if session.focus else "")


def history(session: Session, argument: str) -> Reply:
    incident = session.incident
    events = incident.focus(_identifier(session, argument)).story()
    here = sum(event.seq <= session.seq for event in events)
    start = max(0, min(here - _MAX_LINES // 2, len(events) - _MAX_LINES))
    shown = events[start : start + _MAX_LINES]
    lines = [render_steps.event_line(incident, event) for event in shown]
    lines.insert(here - start, [("        -- you are here --", "bold")])
    if len(shown) < len(events):
        lines.append(f"{len(shown)} of {len(events):,} events; `ykreplay events --about` lists all")
    return Reply(lines, {"events": [render_steps.event_json(incident, event) for event in shown]})


def findings(session: Session, argument: str) -> Reply:
    chosen = [session.incident.finding(number(argument))] if argument else session.incident.findings
    lines = list(render_findings.finding_lines(chosen[0]) if argument else map(render_findings.headline, chosen))
    return Reply(lines or ["No findings."], {"findings": [finding.to_json() for finding in chosen]})


def twin(session: Session, argument: str) -> Reply:
    if argument.startswith("finding "):
        explanation = session.incident.finding(number(argument.removeprefix("finding "))).explanation
        if explanation is None or explanation.twin is None:
            raise UsageError(f"{argument} has no subject with a twin; name a pod, application or node")
        found = explanation.twin
    else:
        found = session.incident.twin(_identifier(session, argument), session.seq)
    lines, data = list(twin_lines(found)), {"twin": found.to_json(), "stretch": None}
    if missing := stretch(session.incident, found):
        lines += stretch_lines(session.incident, session.checkouts, found, missing)
        data["stretch"] = stretch_json(session.incident, session.checkouts, missing)
    return Reply(lines, data)


def state(session: Session, argument: str) -> Reply:
    return Reply(
        list(render_state.state_lines(session.state, session.incident.naming)), {"state": view.view(session.state)}
    )


def queues(session: Session, argument: str) -> Reply:
    return Reply(
        list(render_state.queue_tree(session.state)) or ["No queues."],
        {"queues": view.section(session.state, "queues")},
    )


def show(session: Session, argument: str) -> Reply:
    focus, state = session.incident.focus(_identifier(session, argument)), session.state
    if focus.queue:
        return why(session, focus.queue)
    lines: list[Line] = []
    for uid in (uid for uid in focus.uids if uid in state.pods):
        lines += render_state.pod_lines(state.pods[uid], session.incident.naming)
    for name in focus.applications & state.applications.keys():
        lines += render_state.application_lines(state, state.applications[name], session.incident.naming)
    for name in focus.nodes & state.nodes.keys():
        lines += render_state.node_lines(state, state.nodes[name], session.incident.naming)
    keys = {"pods": focus.uids, "applications": list(focus.applications), "nodes": list(focus.nodes), "queues": []}
    value = {section: entries for section, entries in sections(state, keys).items() if entries}
    return Reply(lines or [f"The scheduler has no {focus.label} here; try `history {focus.label}`."], {"value": value})


def machine(session: Session, argument: str) -> Reply:
    focus = session.incident.focus(_identifier(session, argument))
    lines: list[Line] = []
    walks = walks_of(session, focus)
    for walk in walks:
        lines.append([(f"{walk.machine} of {focus.label}: ", "bold"), (walk.state or "none here", "magenta")])
        for event, move in walk.path:
            lines.append([f"  {clock(event.time)}  ", *render_steps.move_pieces(move), f"  event {event.seq}"])
        if walk.exits:
            lines.append(f"  can go to {', '.join(walk.exits)}")
    return Reply(lines, {"machines": [walk.to_json() for walk in walks]})


def why(session: Session, argument: str) -> Reply:
    answer = session.incident.why(_identifier(session, argument), session.seq)
    return Reply(list(answer_lines(answer)), answer.to_json())
