"""The debugger's commands that look."""

import re
from collections.abc import Iterator
from typing import Any

from cli import render_findings, render_state, render_steps
from cli.debugger.moving import number
from cli.debugger.reply import Reply
from cli.terminal import Line, clock
from eventstore import events as e
from eventstore.errors import UsageError
from eventstore.resources import format_amount
from fsm import view
from fsm.machines import CORE_APPLICATION, SHIM_APPLICATION, TASK
from replay.debugger.paths import FIELDS, Path, parse_path
from replay.debugger.session import Session
from replay.steps import changes_between, sections, step_at

_MAX_LINES = 200
_PLACES = re.compile(r"(?:finding|run) \d+|\S+")


def value_lines(session: Session, path: Path) -> Iterator[Line]:
    value = path.read(session.state)
    if path.keys:
        exact = (
            f" ({words})"
            if path.name and type(value) is int and (words := format_amount(path.name, value)) != str(value)
            else ""
        )
        absent = value is None and Path("", path.section, path.keys).read(session.state) is None
        yield f"{path.text} = {'not there' if absent else render_steps.value_in_words(value)}{exact}"
        return
    of_pods = view.SECTIONS[path.section][0] == "pods"
    for key, entry in list(value.items())[:_MAX_LINES]:
        yield f"{session.incident.naming.label(key) if of_pods else key}: {render_steps.value_in_words(entry)}"
    yield from ["none"] if not value else [f"and {len(value) - _MAX_LINES:,} more"] if len(value) > _MAX_LINES else []


def print_(session: Session, argument: str) -> Reply:
    if "/" not in argument and argument not in FIELDS:
        return show(session, argument)
    path = parse_path(session.incident, argument)
    return Reply(list(value_lines(session, path)), {"path": argument, "value": path.read(session.state)})


def display(session: Session, argument: str) -> Reply:
    if argument == "off":
        session.displays.clear()
    elif argument:
        session.displays.append(parse_path(session.incident, argument))
    return Reply(
        [line for path in session.displays for line in value_lines(session, path)] or ["Nothing is displayed."]
    )


def list_(session: Session, argument: str) -> Reply:
    if not len(session.incident):
        raise UsageError("the incident has no events")
    event, reach = session.incident.history.event(max(session.seq, 1)), min(number(argument, 5), _MAX_LINES)
    found = session.incident.history.log.lines(event.source, event.line - reach, event.line + reach)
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
    before, run = sections(state := session.cursor.seek(first)), state.run
    changes = changes_between(before, sections(state := session.cursor.seek(second)))
    restart = (
        f", across a restart (run {run} to {state.run}): - was lost, ~ came back changed"
        if 0 < run != state.run
        else ""
    )
    lines: list[Line] = [f"From event {first} to {second}{restart}"]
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
    lines += (
        [f"{len(shown)} of {len(events):,} events; `ykreplay events --about` lists all"]
        if len(shown) < len(events)
        else []
    )
    return Reply(lines, {"events": [render_steps.event_json(incident, event) for event in shown]})


def findings(session: Session, argument: str) -> Reply:
    chosen = [session.incident.finding(number(argument))] if argument else session.incident.findings
    lines = list(render_findings.finding_lines(chosen[0]) if argument else map(render_findings.headline, chosen))
    return Reply(lines or ["No findings."], {"findings": [finding.to_json() for finding in chosen]})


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
    subjects = [(TASK, "tasks", uid) for uid in focus.uids[-1:]]
    subjects += [
        (m, section, name)
        for name in focus.applications
        for m, section in ((CORE_APPLICATION, "applications"), (SHIM_APPLICATION, "shim_applications"))
    ]
    if not subjects:
        raise UsageError("only pods and applications have a machine")
    since, releases = session.state.started_at, session.state.releases
    events = [
        v
        for v in focus.events
        if (since.seq if since else 0) <= v.seq <= session.seq and not isinstance(v, e.DumpTaken)
    ]
    moves = [(event, move) for event in events[-2000:] for move in step_at(session.cursor, event).moves]
    lines: list[Line] = []
    data: list[dict[str, Any]] = []
    for lifecycle, section, key in subjects:
        taken = [(event, move) for event, move in moves if (move.machine, move.subject) == (lifecycle.name, key)]
        now = (view.entry(session.state, section, key) or {}).get("state") or (
            taken[-1][1].destination if taken else None
        )
        exits = [edge for edge in lifecycle.edges_in(releases[-1] if releases else None) if now in edge.sources.split()]
        lines.append([(f"{lifecycle.name} of {focus.label}: ", "bold"), (now or "none here", "magenta")])
        lines += [
            f"  {clock(v.time)}  {m.source or '?'} -> {m.destination}{' (inferred)' * m.inferred}  event {v.seq}"
            for v, m in taken
        ]
        lines += (
            [f"  can go to {', '.join(ends)}"]
            if (ends := dict.fromkeys(x.destination for x in exits if x.destination != now))
            else []
        )
        data.append(
            {"machine": lifecycle.name, "state": now, "path": [move._asdict() | {"seq": v.seq} for v, move in taken]}
        )
    return Reply(lines, {"machines": data})


def why(session: Session, argument: str) -> Reply:
    answer = session.incident.why(_identifier(session, argument), session.seq)
    return Reply(list(render_findings.answer_lines(answer)), answer.to_json())
