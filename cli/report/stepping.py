"""The steps of each finding as the page's script reads them, in the words of `replay`."""

from collections.abc import Sequence
from typing import Any

from ykreplay.cli.render.steps import step_lines
from ykreplay.cli.render.terminal import plain, visible
from ykreplay.cli.report.timeline import offset
from ykreplay.fsm import tables
from ykreplay.fsm.lifecycle import Lifecycle, Releases
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export.report.walks import Stop, told_links, walks
from ykreplay.replay.history.describe import describe
from ykreplay.replay.incident import Incident

MAX_SOURCE_LINE = 500
_MAX_TEXT = 240
_TITLES = {
    tables.TASK: "The pod's task",
    tables.SHIM_APPLICATION: "The shim's application",
    tables.CORE_APPLICATION: "The core's application",
}


def shortened(text: str, most: int = _MAX_TEXT) -> str:
    return visible(text[:most]) + "..." * (len(text) > most)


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


def _step(incident: Incident, finding: Finding, stop: Stop, origin: int) -> dict[str, Any]:
    event = stop.step.event
    _, *lines = (plain(line).strip() for line in step_lines(incident, stop.step))
    return {
        "seq": event.seq,
        "time": offset(event.time, origin) if event.time else None,
        "text": shortened(describe(event, incident.naming)),
        "told": [shortened(link.text) for link in told_links(finding) if link.seq == event.seq],
        "first": event.seq == finding.first.seq,
        "source": visible(incident.source(event)),
        "line": "" if event.origin == "snapshot" else shortened(incident.ordered.line_of(event), MAX_SOURCE_LINE),
        "changes": [shortened(line) for line in lines if not line.startswith("| ")],
        "machines": [_lit(incident, stop, machine) for machine in _TITLES],
    }


def _lit(incident: Incident, stop: Stop, machine: Lifecycle) -> dict[str, Any]:
    subject = stop.pod if machine is tables.TASK else stop.application
    name = subject and (incident.naming.short(subject) if machine is tables.TASK else subject)
    moves = [move for move in stop.step.moves if (move.machine, move.subject) == (machine.name, subject)]
    return {
        "machine": machine.name,
        "title": _TITLES[machine],
        "subject": name and shortened(name),
        "state": stop.states[machine.name],
        "taken": [(move.source, move.destination, move.legal) for move in moves],
    }
