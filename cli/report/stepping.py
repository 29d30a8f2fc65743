"""The steps of each finding as the page's script reads them, in the words of `replay`."""

from collections.abc import Sequence
from typing import Any

from ykreplay.cli.render.steps import step_lines
from ykreplay.cli.render.terminal import plain, visible
from ykreplay.cli.report.timeline import offset
from ykreplay.eventstore.model.events import Event
from ykreplay.fsm import tables
from ykreplay.fsm.lifecycle import Lifecycle, Releases
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export.report.walks import WalkStop, first_wrong, told_links, walks
from ykreplay.replay.history.describe import describe
from ykreplay.replay.incident import Incident

_MAX_SOURCE_LINE = 500
_MAX_TEXT = 240
_TITLES = {
    tables.TASK: "The pod's task",
    tables.SHIM_APPLICATION: "The shim's application",
    tables.CORE_APPLICATION: "The core's application",
}


def _shortened(text: str, most: int = _MAX_TEXT) -> str:
    return visible(f"{text[:most]}..." if len(text) > most else text)


def source_line(incident: Incident, event: Event, line: int = 0) -> str:
    """The text that is cited: the event's line, or that other line of its log. Empty if no one line holds just it."""
    if event.origin == "log" and line:
        return _shortened(incident.ordered.log.lines(event.source, line, line).get(line, ""), _MAX_SOURCE_LINE)
    if event.origin == "snapshot":
        return ""
    text = incident.ordered.line_of(event)
    if event.origin == "record" and len(text) > _MAX_SOURCE_LINE:  # a whole batch of records
        return ""
    return _shortened(text, _MAX_SOURCE_LINE)


def stepping(incident: Incident, findings: Sequence[Finding], origin: int) -> tuple[list[Any], list[list[Any]]]:
    """The machines of each release that a step is in, and the steps of each finding."""
    found = walks(incident, findings)
    releases = list(dict.fromkeys(stop.releases for stops in found for stop in stops))
    machines = [{machine.name: _drawing(machine, each) for machine in _TITLES} for each in releases]
    return machines, [
        [_step(incident, finding, stop, origin) | {"table": releases.index(stop.releases)} for stop in stops]
        for finding, stops in zip(findings, found, strict=True)
    ]


def _drawing(machine: Lifecycle, releases: Releases) -> dict[str, Any]:
    """States are in the order in which the table last reaches them, which puts the usual way on top."""
    table = machine.table(releases)
    edges = [(source, target) for source, exits in table.items() for target in exits if source != target]
    used = {state for edge in edges for state in edge}
    reached = {machine.initial: -1} | {edge.destination: index for index, edge in enumerate(machine.edges)}
    return {"states": sorted(used, key=lambda state: reached[state]), "edges": edges}


def _step(incident: Incident, finding: Finding, stop: WalkStop, origin: int) -> dict[str, Any]:
    event, links = stop.step.event, told_links(finding)
    here = [link for link in links if link.seq == event.seq and (link.line == stop.line or event.origin != "log")]
    if stop.line:
        time, text, changes = (here or [finding.first])[0].time, "a line of the log that is no event", []
    else:
        time, text = event.time, describe(event, incident.naming)
        _, *changes = (plain(line).strip() for line in step_lines(incident, stop.step))
    return {
        "seq": event.seq,
        "time": offset(time, origin) if time else None,
        "text": _shortened(text),
        "told": [_shortened(link.text) for link in here],
        "first": first_wrong(finding, here) is not None
        or (event.seq, stop.line) == (finding.first.seq, finding.first.line),
        "source": visible(incident.ordered.source_at(event.seq, stop.line)),
        "line": source_line(incident, event, stop.line),
        "changes": [_shortened(line) for line in changes if not line.startswith("| ")],
        "machines": [_lit(incident, stop, machine) for machine in _TITLES],
    }


def _lit(incident: Incident, stop: WalkStop, machine: Lifecycle) -> dict[str, Any]:
    subject = name = stop.application
    if machine is tables.TASK:
        subject = name = stop.pod
        if subject and incident.naming.name(subject):
            name = incident.naming.short(subject)
    moves = [move for move in stop.step.moves if (move.machine, move.subject) == (machine.name, subject)]
    return {
        "machine": machine.name,
        "title": _TITLES[machine],
        "subject": name and _shortened(name),
        "state": stop.states[machine.name],
        "taken": [(move.source, move.destination, move.legal) for move in moves],
    }
