"""Findings, and comparisons with dumps, for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from ykreplay.cli.render import collecting
from ykreplay.cli.render.imports import overview_json, runs_in_words
from ykreplay.cli.render.shown import next_step, shown_json, shown_lines
from ykreplay.cli.render.steps import value_in_words
from ykreplay.cli.render.terminal import Line, Piece, clock, count, table
from ykreplay.eventstore.model.events import StacksDumped
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.findings import Conclusions, Finding, Link
from ykreplay.replay.history.verify import DumpComparison
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions import shown

_MAX_LINKS = 12
_ALIGNED_TEXT = 72


def chain(links: Sequence[Link], first: int = 0) -> Iterator[Line]:
    shown = links if len(links) <= _MAX_LINKS else [*links[: _MAX_LINKS - 2], *links[-2:]]
    texts = [link.text + (" (inferred)" if link.inferred else "") for link in shown]
    width = min(max(map(len, texts), default=0), _ALIGNED_TEXT)
    timed = any(link.time for link in shown)  # a configuration or a paste has none
    for index, (link, text) in enumerate(zip(shown, texts, strict=True)):
        if len(links) > _MAX_LINKS and index == _MAX_LINKS - 2:
            yield [(f"  ... {len(links) - _MAX_LINKS} more steps; --json has them all", "dim")]
        wrong, first = link.seq == first, 0 if link.seq == first else first
        yield [
            ("> " if wrong else "  ", "bold red"),
            (f"{clock(link.stamp)}  " if timed else "", "dim"),
            (text.ljust(width), "bold" if wrong else ""),
            "  ",
            (link.source, "cyan"),
        ]


def headline(finding: Finding) -> list[Piece]:
    style = "bold red" if finding.severity == "fault" else "bold yellow"
    return [(finding.severity.upper(), style), f" {finding.number}  ", (finding.rule, "bold"), f"  {finding.summary}"]


def finding_lines(finding: Finding, others: Sequence[Finding] = ()) -> Iterator[Line]:
    """`others` hang under the same cause, and share its remedy."""
    yield headline(finding)
    yield f"  {wording.harm(finding)}"
    ending = [finding.healed_by] if finding.healed_by and finding.count == 1 else []
    yield from chain([*finding.chain[: finding.lead], *ending], finding.first.seq)
    for sentence in (
        wording.cause(finding),
        wording.repeats(finding),
        "" if ending else wording.healing(finding),
        finding.doubt,
    ):
        if sentence:
            yield f"  {sentence}"
    told = {issue.mechanism for issue in finding.upstream}
    for other in others:
        yield ["  With it: ", *headline(other)]
        yield f"    {wording.harm(other)} {wording.healing(other)}"
        # A known issue of its own stands under it, so that it is not taken for the leader's.
        yield from (f"    {wording.upstream(issue)}" for issue in other.upstream if issue.mechanism not in told)
        told.update(issue.mechanism for issue in other.upstream)
    issues = map(wording.upstream, finding.upstream)
    yield from (f"  {sentence}" for sentence in (*issues, finding.advice, *wording.safety(finding.remedy)))
    yield from command_lines(finding.remedy.commands)


def command_lines(commands: list[str]) -> Iterator[Line]:
    return ([(f"  $ {command}", "dim")] for command in commands)


def ignored_lines(ignored: Sequence[Finding]) -> Iterator[Line]:
    if ignored:
        yield f"{count(len(ignored), 'finding')} ignored, and left out of what follows:"
        yield from (["  ", *headline(finding)] for finding in ignored)
        yield ""


def diagnosis(incident: Incident, arguments: str) -> Iterator[Line]:
    conclusions = incident.conclusions
    scope = f" in {count(len(incident), 'event')}: {runs_in_words(incident)}{_span(conclusions)}"
    if facts.has_only_files(conclusions.given) and not conclusions.runs:
        scope = f" in {facts.in_words(conclusions.given)}"
    colour = "green" if conclusions.checked else "yellow"
    if conclusions.faults:
        colour = "red"
    yield [(wording.verdict(conclusions), f"bold {colour}"), scope]
    ended = False
    for leader, *others in conclusions.causes:
        if not ended and (ended := not any(finding.ongoing for finding in (leader, *others))):
            yield ""
            yield [("Ended:", "bold")]
        yield ""
        yield from finding_lines(leader, others)
        if not leader.is_about_a_file:
            yield from command_lines(
                [" ".join(filter(None, ["ykreplay debug", arguments, f"--finding {leader.number}"]))]
            )
    told = shown.shown(incident)
    yield from aside_lines(incident, told)
    yield from limit_lines(incident, told)


def aside_lines(incident: Incident, told: list[shown.Shown]) -> Iterator[Line]:
    """What the evidence shows besides its findings."""
    if not incident.conclusions.runs:
        yield from _stacks(incident)
    yield from shown_lines(incident, told)


def limit_lines(incident: Incident, told: list[shown.Shown]) -> Iterator[Line]:
    """What could not be checked, with the commands that collect what it takes."""
    conclusions = incident.conclusions
    if facts.has_only_files(conclusions.given) and not conclusions.runs:
        return _beyond_paper(conclusions.given)
    return next_step(incident, told) if shown.is_thin(incident) else _not_checked(incident)


def _beyond_paper(given: list[str]) -> Iterator[Line]:
    yield ""
    if "configuration" in given and "manifests" not in given:
        yield "Not checked without the workloads' manifests: whether gangs fit their queues, and can deadlock there."
    if "configuration" not in given:
        subject = "its queue takes it, and has room for it" if "manifests" in given else "YuniKorn accepts the queues"
        yield f"Not checked without the queue configuration: whether {subject}."
        yield from command_lines(collecting.commands_for(["configuration"], given))
    yield "If something has already gone wrong, the scheduler's log would tell most:"
    yield from command_lines(collecting.commands_for(["log"], given)[:1])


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
    by_need: dict[tuple[bool, str], list[str]] = {}
    for unchecked in conclusions.unchecked:
        by_need.setdefault((unchecked.partly, unchecked.needs), []).append(unchecked.rule)
    lines = [
        f"{'Not fully checked' if partly else 'Not checked'} without {needs}: {', '.join(rules)}."
        for (partly, needs), rules in sorted(by_need.items())
    ]
    if any(not run.from_start for run in conclusions.runs) and "dump" not in conclusions.given:
        lines.append("The evidence begins in mid-run, so pods from before it are unknown.")
    if conclusions.gaps:
        lines.append(f"The evidence has {count(conclusions.gaps, 'gap')}; no wait is counted across one.")
    if lines:
        yield from ["", *lines]
    wanted = (source for unchecked in conclusions.unchecked for source in unchecked.sources)
    yield from command_lines(collecting.commands_for(wanted, conclusions.given))


def diagnosis_json(incident: Incident) -> dict[str, Any]:
    conclusions = incident.conclusions
    unchecked = [
        {
            "rule": u.rule,
            "needs": u.needs,
            "partly": u.partly,
            "commands": collecting.commands_for(u.sources, conclusions.given),
        }
        for u in conclusions.unchecked
    ]
    causes = [
        {
            "cause": members[0].number,
            "findings": [f.number for f in members],
            "ongoing": any(f.ongoing for f in members),
        }
        for members in conclusions.causes
    ]
    findings = [finding.to_json() for finding in incident.findings]
    limits = {"checked": conclusions.checked, "notices": incident.notices()} | shown_json(incident)
    return {"findings": findings, "causes": causes, "unchecked": unchecked} | limits | overview_json(incident)


def comparison_lines(incident: Incident, comparison: DumpComparison) -> Iterator[Line]:
    name = (incident.source(comparison.dump).removesuffix(":1"), "cyan")
    if comparison.skipped:
        yield [name, f"  not compared: {comparison.skipped}"]
        return
    agreed = comparison.compared - len(comparison.differences) - comparison.moving
    extras = ""
    if comparison.unknown:
        extras += f", {comparison.unknown:,} only in the dump"
    if comparison.moving:
        extras += f", {comparison.moving:,} changed while it was written"
    style = "red" if comparison.differences else "green"
    yield [name, "  ", (f"{agreed:,} of {comparison.compared:,} facts agree", style), extras]
    for path, folded, dumped in comparison.differences:
        yield f"  {'/'.join(path)}: the replay has {value_in_words(folded)}, the dump {value_in_words(dumped)}"


def comparison_json(incident: Incident, comparison: DumpComparison) -> dict[str, Any]:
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
