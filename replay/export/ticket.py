"""A finding as a ticket, in Markdown or JIRA's markup. Text from the evidence stands only in code blocks."""

import re
from collections.abc import Iterator
from typing import Literal

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.rules import RULES
from ykreplay.replay.export.excerpt import Excerpt
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import stretch

Markup = Literal["markdown", "jira"]

_MAX_QUEUES = 20
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def ticket(incident: Incident, excerpt: Excerpt, markup: Markup) -> str:
    finding = excerpt.finding
    invariant = next(rule.invariant for rule in RULES if rule.name == finding.rule)
    certainty = "Proven by the evidence." if finding.severity == "fault" else "Suspected, not proven."
    if incident.conclusions.simulated:
        certainty += " The evidence is simulated: it comes from ykreplay's model, not from a scheduler."
    sections = [
        ("What is wrong", f"Broken rule: {finding.rule}. {invariant} {certainty}", list(_overview(finding))),
        (
            "Chain of causes",
            "The first wrong step is marked. Line numbers are those of the original files.",
            list(_chain(finding)),
        ),
        ("Stack", "", finding.frames),
        ("Code to read", *_code_to_read(incident, finding)),
        ("Queue configuration", *_queues(incident, finding)),
        (
            "Known issue",
            " ".join(map(wording.upstream, finding.upstream)) or "No known ticket matches this pattern.",
            [],
        ),
        (
            "Excerpt",
            "Save this ticket as a file, and ykreplay diagnose finds the same in it.",
            excerpt.text(incident).splitlines(),
        ),
    ]
    parts = []
    for title, prose, lines in sections:
        if not prose and not lines:
            continue
        parts += [
            f"## {title}" if markup == "markdown" else f"h2. {title}",
            prose,
            _block(lines, markup) if lines else "",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(lines: list[str], markup: Markup) -> str:
    text = _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), "\n".join(lines))
    if markup == "jira":
        return "{noformat}\n" + re.sub(r"(?i)\{(?=noformat)", "{ ", text) + "\n{noformat}"
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def _overview(finding: Finding) -> Iterator[str]:
    yield f"Release: {finding.release or 'unknown'}"
    yield f"Summary: {finding.summary}"
    yield from filter(
        None,
        (
            wording.harm(finding),
            wording.cause(finding),
            wording.repeats(finding),
            finding.doubt,
            f"Workaround: {finding.advice}",
        ),
    )


def _chain(finding: Finding) -> Iterator[str]:
    for link in finding.chain[: finding.lead]:
        marker = "=>" if link.seq == finding.first.seq else "  "
        text = f"{link.text} (inferred)" if link.inferred else link.text
        yield f"{marker} {format_time(link.stamp) or 'undated'}  {text}  [{link.source}]"


def _code_to_read(incident: Incident, finding: Finding) -> tuple[str, list[str]]:
    twin = finding.explanation.twin if finding.explanation else None
    found = stretch(incident, twin) if twin else None
    if found is None:
        return "", []
    lines = []
    for heading, end in (("Last logged", found.last), ("Its healthy twin logs next", found.missing)):
        lines += [f"{heading}: {end.step.text}", f"  {end.location.url or end.location.file_and_line}"]
    lines += dict.fromkeys(f"Note: {end.location.doubt}." for end in found if end.location.doubt)
    return "A step is missing. The bug usually lies between these two places.", lines


def _queues(incident: Incident, finding: Finding) -> tuple[str, list[str]]:
    dumps = [dump for dump in incident.ordered.of_kind(DumpTaken) if dump.queues]
    if not dumps:
        return "Unknown: the evidence has no state dump, and the log does not give queue limits.", []
    dump = next((dump for dump in dumps if dump.seq >= finding.first.seq), dumps[-1])
    used = {found.queue for found in dump.applications or [] if found.id in finding.subjects} | set(finding.subjects)
    queues = (
        [queue for queue in dump.queues or [] if any(within(path, queue.path) for path in used)] or dump.queues or []
    )
    lines = []
    for queue in queues[:_MAX_QUEUES]:
        settings = queue.settings
        facts = [f"maximum {format_resource(settings.maximum)}" if settings.maximum else "no maximum"]
        if settings.guaranteed:
            facts.append(f"guaranteed {format_resource(settings.guaranteed)}")
        if settings.max_applications:
            facts.append(f"at most {settings.max_applications} applications")
        if settings.limits:
            facts.append(f"{len(settings.limits)} user or group limits")
        lines.append(f"{queue.path}: {'; '.join(facts)}")
    return f"As in the state dump of {format_time(dump.time) or 'unknown time'}.", lines
