"""The incident as one HTML file. Jinja escapes all text, and the script sets text only through the DOM."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from ykreplay.cli.render.imports import runs_in_words
from ykreplay.cli.render.terminal import clock, count, visible
from ykreplay.eventstore.model.times import MILLISECOND, format_time
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.export import charts
from ykreplay.replay.export.overview import overview
from ykreplay.replay.incident import Incident

_MAX_FINDINGS, _MAX_LINKS, _MAX_SOURCE_LINE = 100, 30, 600


def render(incident: Incident) -> str:
    drawn, conclusions = charts.gather(incident), incident.conclusions
    slowest = max(drawn.lanes, key=lambda lane: lane.waited, default=None)
    script, style, page = (
        files(__name__).joinpath(name).read_text("utf-8") for name in ("report.js", "report.css", "report.html")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(page).render(
        name=incident.name,
        scope=f"{count(len(incident), 'event')}, {runs_in_words(incident)}",
        span=f"{format_time(conclusions.start)} to {format_time(conclusions.end)}" if conclusions.start else "undated",
        overview=overview(
            incident, (slowest.name or slowest.uid, slowest.waited) if slowest and slowest.waited else None
        ),
        findings=[_finding(incident, finding) for finding in incident.findings[:_MAX_FINDINGS]],
        all_findings=len(incident.findings),
        unchecked=conclusions.unchecked,
        drawn=drawn,
        data=_data(incident, drawn),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )


def _shown(value: Any) -> Any:
    return visible(value) if type(value) is str else value


def _finding(incident: Incident, finding: Finding) -> dict[str, Any]:
    links = []
    for link in finding.chain[: min(finding.lead, _MAX_LINKS)]:
        event = incident.ordered.event(link.seq)
        line = "" if event.origin == "snapshot" else incident.ordered.line_of(event)[:_MAX_SOURCE_LINE]
        links.append({"link": link, "clock": clock(link.time), "line": line, "first": link.seq == finding.first.seq})
    notes = [wording.repeats(finding), finding.doubt, *map(wording.upstream, finding.upstream)]
    return {"finding": finding, "harm": wording.harm(finding), "links": links, "notes": list(filter(None, notes))}


def _data(incident: Incident, drawn: charts.Charts) -> dict[str, Any]:
    conclusions = incident.conclusions
    named = {subject for finding in incident.findings for subject in finding.subjects}

    def offset(time: int) -> int:
        return max(0, time - conclusions.start) // MILLISECOND

    def series(kind: str, name: str, samples: list[charts.Sample]) -> dict[str, Any]:
        return {
            "kind": kind,
            "name": visible(name),
            "samples": [[offset(s.time), s.used, s.leaked, s.limit] for s in samples],
        }

    return {
        "start": conclusions.start // MILLISECOND,
        "span": max(offset(conclusions.end), 1),
        "restarts": [offset(run.time) for run in conclusions.runs[1:]],
        "marks": [[offset(finding.first.time), finding.number] for finding in incident.findings[:_MAX_FINDINGS]],
        "lanes": [
            [
                visible(lane.application),
                visible(lane.name or lane.uid),
                lane.uid in named,
                [[offset(t), state] for t, state in lane.changes[:60]],
            ]
            for lane in drawn.lanes
        ],
        "series": [series("queue", *item) for item in drawn.queues.items()]
        + [series("node", *item) for item in drawn.nodes.items()],
    }
