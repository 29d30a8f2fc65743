"""Findings, answers to `why`, and comparisons with dumps, for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from ykreplay.cli.render import collecting
from ykreplay.cli.render.imports import overview_json, runs_in_words
from ykreplay.cli.render.steps import value_in_words
from ykreplay.cli.render.terminal import Line, clock, count, table
from ykreplay.eventstore.model.events import StacksDumped
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.findings import Conclusions, Finding, Link
from ykreplay.replay.explain.why.answer import Answer, is_alive
from ykreplay.replay.incident import Incident
from ykreplay.replay.navigation.verify import Comparison

_MAX_LINKS = 12
_MAX_HOLDERS = 12
_ALIGNED_TEXT = 72


def chain(links: Sequence[Link], first: int = 0) -> Iterator[Line]:
    shown = links if len(links) <= _MAX_LINKS else [*links[: _MAX_LINKS - 2], *links[-2:]]
    texts = [link.text + (" (inferred)" if link.inferred else "") for link in shown]
    width = min(max(map(len, texts), default=0), _ALIGNED_TEXT)
    for index, (link, text) in enumerate(zip(shown, texts, strict=True)):
        if len(links) > _MAX_LINKS and index == _MAX_LINKS - 2:
            yield [(f"  ... {len(links) - _MAX_LINKS} more steps; --json has them all", "dim")]
        wrong, first = link.seq == first, 0 if link.seq == first else first
        yield [
            ("> " if wrong else "  ", "bold red"),
            (clock(link.time), "dim"),
            "  ",
            (text.ljust(width), "bold" if wrong else ""),
            "  ",
            (link.source, "cyan"),
        ]


def headline(finding: Finding) -> Line:
    style = "bold red" if finding.severity == "fault" else "bold yellow"
    return [(finding.severity.upper(), style), f" {finding.number}  ", (finding.rule, "bold"), f"  {finding.summary}"]


def finding_lines(finding: Finding) -> Iterator[Line]:
    yield headline(finding)
    yield f"  {wording.harm(finding)}"
    yield from chain(finding.chain[: finding.lead], finding.first.seq)
    if repeats := wording.repeats(finding):
        yield f"  {repeats}"
    if finding.doubt:
        yield f"  {finding.doubt}"
    for issue in finding.upstream:
        yield f"  {wording.upstream(issue)}"
    yield f"  {finding.advice}"


def diagnosis(incident: Incident, arguments: str) -> Iterator[Line]:
    conclusions = incident.conclusions
    faults = len(conclusions.faults)
    verdict = [count(faults, "fault") if faults else "No fault found"]
    if warnings := len(conclusions.findings) - faults:
        verdict.append(count(warnings, "warning"))
    scope = f" in {count(len(incident), 'event')}: {runs_in_words(incident)}{_span(conclusions)}"
    yield [(", ".join(verdict), "bold red" if faults else "bold green"), scope]
    for finding in conclusions.findings:
        yield ""
        yield from finding_lines(finding)
        yield [("  $ " + " ".join(filter(None, ["ykreplay debug", arguments, f"--finding {finding.number}"])), "dim")]
    if not conclusions.runs:
        yield from _stacks(incident)
    yield from _not_checked(incident)


def _span(conclusions: Conclusions) -> str:
    start, end = format_time(conclusions.start), format_time(conclusions.end)
    return f", {start} to {end.removeprefix(start[: len('2026-01-01T')])}" if start and end else ""


def _stacks(incident: Incident) -> Iterator[Line]:
    for event in incident.ordered.of_kind(StacksDumped)[-1:]:
        groups = event.groups[:12]
        rows: list[list[Any]] = [
            [g.count, g.state, f"{g.minutes} min" if g.minutes else "", g.function, g.role] for g in groups
        ]
        yield ""
        yield from table([["goroutines", "state", "for", "in", "role"], *rows])


def _not_checked(incident: Incident) -> Iterator[Line]:
    conclusions = incident.conclusions
    by_need: dict[str, list[str]] = {}
    for unchecked in conclusions.unchecked:
        by_need.setdefault(unchecked.needs, []).append(unchecked.rule)
    lines = [f"Not fully checked without {needs}: {', '.join(rules)}." for needs, rules in by_need.items()]
    if any(not run.from_start for run in conclusions.runs) and "DumpTaken" not in incident.ordered.kinds():
        lines.append("The evidence begins in mid-run, so pods from before it are unknown.")
    if conclusions.gaps:
        lines.append(f"The evidence has {count(conclusions.gaps, 'gap')}; no wait is counted across one.")
    yield from ["", *lines] if lines else []
    yield from ([(f"  $ {command}", "dim")] for command in collecting.commands_for(list(by_need)))


def diagnosis_json(incident: Incident) -> dict[str, Any]:
    unchecked = [
        {"rule": u.rule, "needs": u.needs, "commands": collecting.commands_for([u.needs])}
        for u in incident.conclusions.unchecked
    ]
    findings = [finding.to_json() for finding in incident.findings]
    return {"findings": findings, "unchecked": unchecked} | overview_json(incident)


def answer_lines(answer: Answer) -> Iterator[Line]:
    yield [(answer.text, "bold")]
    yield from chain(answer.chain)
    if answer.holders and answer.reason != "preempted":
        life = {True: "alive", False: "gone", None: "unknown"}
        rows: list[list[Any]] = [
            [pod.label, pod.uid[:8], format_resource(pod.resource), pod.node, life[is_alive(pod)]]
            for pod in answer.holders[:_MAX_HOLDERS]
        ]
        yield from table([["holder", "UID", "size", "node", "pod"], *rows], "  ")
        if len(answer.holders) > _MAX_HOLDERS:
            yield f"  and {len(answer.holders) - _MAX_HOLDERS:,} more"
    yield from map(headline, answer.findings)
    if answer.unknowns:
        yield f"Unknown: {'; '.join(answer.unknowns)}. A state dump and a pod list tell more:"
        yield from ([(f"  $ {command}", "dim")] for command in collecting.commands_for(["dump"]))


def comparison_lines(incident: Incident, comparison: Comparison) -> Iterator[Line]:
    name = (incident.source(comparison.dump).removesuffix(":1"), "cyan")
    if comparison.skipped:
        yield [name, f"  not compared: {comparison.skipped}"]
        return
    agreed = comparison.compared - len(comparison.differences) - comparison.moving
    extras = [f"{comparison.unknown:,} only in the dump"] * bool(comparison.unknown)
    extras += [f"{comparison.moving:,} changed while it was written"] * bool(comparison.moving)
    style = "red" if comparison.differences else "green"
    yield [
        name,
        "  ",
        (f"{agreed:,} of {comparison.compared:,} facts agree", style),
        "".join(f", {extra}" for extra in extras),
    ]
    for path, folded, dumped in comparison.differences:
        yield f"  {'/'.join(path)}: the fold has {value_in_words(folded)}, the dump {value_in_words(dumped)}"


def comparison_json(incident: Incident, comparison: Comparison) -> dict[str, Any]:
    dump = comparison.dump
    differences = [
        {"path": "/".join(path), "fold": folded, "dump": dumped} for path, folded, dumped in comparison.differences
    ]
    return {
        "seq": dump.seq,
        "time": format_time(dump.time),
        "source": incident.source(dump),
        "skipped": comparison.skipped or None,
        "compared": comparison.compared,
        "unknown": comparison.unknown,
        "moving": comparison.moving,
        "differences": differences,
    }
