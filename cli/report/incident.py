"""The page of one incident."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ykreplay.cli.render import findings as render_findings
from ykreplay.cli.render.imports import runs_in_words, troubles
from ykreplay.cli.render.terminal import clock, count, plain
from ykreplay.cli.report.page import page
from ykreplay.cli.report.paths import drawn_path, key_to_paths
from ykreplay.cli.report.stepping import source_line, stepping
from ykreplay.cli.report.timeline import REASON_WORDS, key_to, timeline
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.findings import Conclusions, Finding, Link
from ykreplay.replay.export.report.jobs import slow_jobs
from ykreplay.replay.export.report.overview import advice, moment, overview
from ykreplay.replay.export.report.walks import first_wrong, told_links
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.pending import Pending
from ykreplay.replay.questions.shown import shown
from ykreplay.replay.questions.stats.statistics import Statistics

MAX_BYTES = 2_000_000
_MAX_FINDINGS, _MAX_QUEUES, _MAX_GROUPS = 40, 50, 20
_SCRIPTS = ("basics", "view", "rows", "filter", "timeline", "gestures", "stepper", "start")


def incident_page(incident: Incident, redacted: bool = False) -> str:
    conclusions, statistics, pending = incident.conclusions, incident.stats(), incident.pending()
    findings = [finding for members in conclusions.causes for finding in members][:_MAX_FINDINGS]
    jobs = slow_jobs(statistics, pending.survey)
    paths = [path for path, _ in jobs]
    drawn = timeline(statistics, findings, paths)
    drawn["machines"], steps = stepping(incident, findings, drawn["start"])
    for finding, own in zip(drawn["findings"], steps, strict=True):
        finding["steps"] = own
    told = shown(incident)
    values = {
        "scope": _scope(incident),
        "redacted": redacted,
        "verdict": wording.verdict(conclusions),
        "tone": _tone(conclusions),
        "overview": overview(statistics, pending, told),
        "notices": [*map(plain, troubles(incident.files)), *incident.notices()],
        "limits": list(filter(None, map(plain, render_findings.limit_lines(incident, told)))),
        "asides": "\n".join(map(plain, render_findings.aside_lines(incident, told))).strip().splitlines(),
        "causes": _causes(incident, findings),
        "unshown": len(conclusions.findings) - len(findings),
        "has_timeline": bool(drawn["start"] and (drawn["lanes"] or drawn["bands"] or findings)),
        "key": key_to(drawn),
        "jobs": [drawn_path(path, answer) for path, answer in jobs],
        "jobs_key": key_to_paths(paths),
        "waits": _waits(statistics),
        "pending": _pending(pending),
    }
    # Long names and restless limits can outgrow any count. The last lanes and charts tell least.
    while True:
        text = page("incident", f"YuniKorn incident: {incident.name}", ["incident"], _SCRIPTS, data=drawn, **values)
        rows = drawn["lanes"] if len(drawn["lanes"]) > 10 * len(drawn["charts"]) else drawn["charts"]
        if len(text.encode()) < MAX_BYTES or not rows:
            return text
        del rows[len(rows) * 3 // 4 :]


def _tone(conclusions: Conclusions) -> str:
    if conclusions.faults:
        return "fault"
    return "good" if conclusions.checked and not conclusions.findings else "warning"


def _scope(incident: Incident) -> str:
    conclusions = incident.conclusions
    if facts.has_only_files(conclusions.given) and not conclusions.runs:
        return facts.in_words(conclusions.given).capitalize()
    span = f"{moment(conclusions.start)} to {moment(conclusions.end)}" if conclusions.start else "undated"
    return f"{count(len(incident), 'event')}, {runs_in_words(incident)}; {span}"


def _causes(incident: Incident, findings: Iterable[Finding]) -> list[list[dict[str, Any]]]:
    causes: dict[int, list[dict[str, Any]]] = {}
    for finding in findings:
        causes.setdefault(finding.cause, []).append(_finding(incident, finding))
    return list(causes.values())


def _finding(incident: Incident, finding: Finding) -> dict[str, Any]:
    links = told_links(finding)
    first = first_wrong(finding, links)
    ending = "" if finding.healed_by in links else wording.healing(finding)
    began = f"{'Since' if finding.ongoing else 'From'} {moment(finding.first.time)}." if finding.first.time else ""
    if len(finding.episodes) > 1 and not (finding.harms or finding.effect):
        began = ""  # each has its own time
    return {
        "finding": finding,
        "harm": f"{began} {wording.harm(finding)}".strip(),
        "links": [_link(incident, link) | {"first": link is first} for link in links],
        "left_out": finding.lead - sum(link is not finding.healed_by for link in links),
        "notes": list(filter(None, (wording.cause(finding), wording.repeats(finding), ending, finding.doubt))),
        "twin": _twin(finding),
        "issues": [
            (wording.upstream(replace(issue, addresses=[], commits=[])), [*issue.addresses, *issue.commits])
            for issue in finding.upstream
        ],
        "advice": advice(finding),
    }


def _twin(finding: Finding) -> dict[str, Any] | None:
    twin = finding.explanation.twin if finding.explanation else None
    if twin is None:
        return None

    def cell(link: Link | None) -> dict[str, str] | None:
        return {"time": clock(link.stamp), "text": link.text, "source": link.source} if link else None

    rows = [
        {"subject": cell(row.subject), "twin": cell(row.twin), "parts": row.parts, "missing": row.missing}
        for row in twin.rows
    ]
    return {"subject": twin.subject, "twin": twin.twin, "rows": rows}


def _link(incident: Incident, link: Link) -> dict[str, Any]:
    event, conclusions = incident.ordered.event(link.seq), incident.conclusions
    days = {(format_time(time) or "")[:10] for time in (conclusions.start, conclusions.end, link.time) if time}
    date = f"{(format_time(link.stamp) or '')[:10]} " if len(days) > 1 else ""
    line = source_line(incident, event, link.line)
    return {"link": link, "time": date + clock(link.stamp) if link.time else "", "line": line}


def _waits(statistics: Statistics) -> dict[str, Any]:
    groups = {name: figures for name, figures in statistics.groups.items() if figures["pods"]}
    spent = {name: sum(figures["wait_seconds"].values()) for name, figures in groups.items()}
    names = sorted(groups, key=lambda name: (-groups[name]["never_started"], -spent[name]))[:_MAX_QUEUES]
    return {
        "queues": [{"name": name, "spent": spent[name], **groups[name]} for name in names],
        "reasons": REASON_WORDS,
        "unshown": len(groups) - len(names),
        "notes": statistics.notes() if groups else [],
    }


def _pending(pending: Pending) -> dict[str, Any]:
    groups = [
        {
            "reason": group.reason,
            "pods": len(group.pods),
            "longest": None if group.waits[0] is None else format_duration(group.waits[0]),
            "text": group.answer.text,
            "findings": [finding.number for finding in group.answer.findings],
        }
        for group in pending.groups[:_MAX_GROUPS]
    ]
    return {"groups": groups, "unshown": len(pending.groups) - len(groups), "notes": pending.notes}
