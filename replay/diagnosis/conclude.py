"""From violations to numbered findings, faults first, with each link tied to its file and line."""

from collections.abc import Callable

from msgspec.structs import replace

from ykreplay.replay.diagnosis.checker import MAX_REPEATS, Checker
from ykreplay.replay.diagnosis.findings import Conclusions, Finding, Link, Unchecked, Violation
from ykreplay.replay.diagnosis.known_issues import upstream_of
from ykreplay.replay.diagnosis.rules.base import Rule, names

_FILTERED = "The evidence has no line of the kind that is missing here, so the log may have been filtered."


def conclude(running: Checker, kinds: set[str], source_of: Callable[[int], str]) -> Conclusions:
    """`kinds` are the kinds of event in the evidence, and `source_of` gives the `FILE:LINE` of a position."""
    checker = running.concluded()
    memory, rules = checker.memory, {rule.name: rule for rule in checker.rules}
    groups: dict[tuple[str, str, str, str], list[Violation]] = {}
    explained = {v.run for v in memory.violations.values() if v.rule.endswith("-mismatch") and not v.echo}
    for violation in sorted(memory.violations.values(), key=lambda violation: violation.first.seq):
        if violation.echo and violation.run in explained:
            continue
        if violation.needs and kinds.isdisjoint(violation.needs.split()) and not violation.corroboration:
            violation.severity, violation.doubt = "warning", _FILTERED
        groups.setdefault((violation.rule, violation.pattern, violation.severity, violation.scope), []).append(
            violation
        )
    findings = [_finding(rules[group[0].rule], group) for group in groups.values()]
    order = list(rules)
    findings.sort(key=lambda finding: (finding.severity != "fault", finding.first.seq, order.index(finding.rule)))
    links = [link for finding in findings for link in (finding.first, *finding.chain)]
    sources = {seq: source_of(seq) for seq in sorted({link.seq for link in links})}
    for link in links:
        link.source = sources[link.seq]
    for number, finding in enumerate(findings, 1):
        finding.number = number
        if memory.repeats.get(f"{finding.rule} {finding.pattern} {finding.severity}", 0) > MAX_REPEATS:
            finding.doubt = f"{finding.doubt} Only the first {MAX_REPEATS:,} of this pattern are listed.".strip()
    kinds = kinds if memory.whole_dumps else kinds - {"DumpTaken"}
    unchecked = [Unchecked(name, needs) for name, rule in rules.items() if (needs := rule.missing(kinds))]
    end = checker.fold.state.time
    return Conclusions(findings, unchecked, memory.runs, sorted(memory.queues), memory.gaps, memory.start, end)


def _finding(rule: Rule, violations: list[Violation]) -> Finding:
    lead = violations[-1 if rule.tells_as_one else 0]
    chains = [sorted(v.chain + v.corroboration, key=lambda link: link.seq) for v in violations]
    if rule.tells_as_one:
        chains = [sorted((link for links in chains for link in links), key=lambda link: link.seq)]
    chain = list({(link.seq, link.text): link for links in chains for link in links}.values())
    first = next((link for link in chains[0] if link.seq == lead.first.seq), Link(lead.first.seq, lead.first.time, ""))
    harms = list({harm.uid: harm for violation in violations for harm in violation.harms.values()}.values())
    harmed = [name for harm in harms if harm.proven for name in (harm.uid, harm.application)]
    upstream = upstream_of(lead)
    return Finding(
        rule=lead.rule,
        pattern=lead.pattern,
        severity=lead.severity,
        summary=rule.summarise(violations),
        count=len(violations),
        keys=names(*(violation.key for violation in violations)),
        labels=names(*(violation.label for violation in violations)),
        subjects=names(*(subject for violation in violations for subject in violation.subjects), *harmed),
        first=replace(first),
        chain=chain,
        lead=len({(link.seq, link.text) for link in chains[0]}),
        noticed=max(violation.noticed.seq for violation in violations[:10] if violation.noticed),
        until=max(violation.until for violation in violations),
        ongoing=any(violation.ongoing for violation in violations),
        harms=harms,
        doubt=lead.doubt,
        advice=upstream[0].workaround if upstream else lead.advice or rule.advice,
        release=lead.release,
        frames=lead.frames,
        upstream=upstream,
    )
