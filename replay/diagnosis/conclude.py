"""From violations to numbered findings under their causes, with each link tied to its file and line."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis import complaints, facts, grouping, wording
from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.explaining import explain
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.context import MAX_REPEATS
from ykreplay.replay.diagnosis.findings import Conclusions, Episode, Finding, Link, Unchecked, cite
from ykreplay.replay.diagnosis.known_issues import issues_of
from ykreplay.replay.diagnosis.memory import Repeats, Violation
from ykreplay.replay.diagnosis.proof import Echoes, Judge, Verdict, unrefuted
from ykreplay.replay.diagnosis.remedies import prescribe
from ykreplay.replay.diagnosis.rule import Rule


def conclude(
    running: Checker,
    kinds: set[str],
    source_of: Callable[[int, int], str],
    echoes: Echoes = lambda _: [],
    archive: Archive | None = None,
    since: int = 0,
) -> Conclusions:
    """`kinds` are the kinds of event in the evidence, and `source_of` gives the `FILE:LINE` of a position.

    Causes are looked for only with an `archive`, from which events can be read again. What was over before
    `since` is left out: a window is read from the dump before it.
    """
    checker = running.concluded()
    memory, state, rules = checker.memory, checker.fold.state, {rule.name: rule for rule in checker.rules}
    given = facts.sources_in(kinds if memory.whole_dumps else kinds - {"DumpTaken"})
    runs = {run.number: run for run in memory.runs}
    violations = unrefuted(sorted(memory.violations.values(), key=lambda found: found.first.seq), runs, echoes)
    violations = [found for found in violations if found.ongoing or found.until >= since]
    groups = _repeats(violations, rules, Judge(runs, kinds, given))
    if groups and archive is not None:
        explain(grouping.in_need_of_a_cause(groups), violations, archive)
    findings = grouping.numbered(groups)
    prescribe(findings, state)
    for finding in findings:
        if memory.repeats.get(f"{finding.rule} {finding.pattern}", 0) > MAX_REPEATS:
            finding.doubt = f"{finding.doubt} Only the first {MAX_REPEATS:,} of this pattern are listed.".strip()
    add_sources([link for finding in findings for link in finding.links], source_of)
    return Conclusions(
        findings=findings,
        unchecked=[found for rule in rules.values() if (found := _unchecked(rule, given))],
        runs=memory.runs,
        queues=sorted(memory.queues),
        gaps=memory.gaps,
        start=memory.start,
        end=state.time,
        given=given,
        checked=bool(findings) or any(not facts.lacking(rule.needs, given) for rule in rules.values()),
        complaints=complaints.gravest_first(memory.complaints),
    )


def add_sources(links: list[Link], source_of: Callable[[int, int], str]) -> None:
    # In order, so that each stored batch is read once.
    sources = {place: source_of(*place) for place in sorted({(link.seq, link.line) for link in links})}
    for link in links:
        link.source = sources[link.seq, link.line]


def _repeats(violations: list[Violation], rules: dict[str, Rule], judge: Judge) -> list[Repeats]:
    """One finding for all violations of one pattern in one scope, if they are as sure and have lasted alike."""
    exact = {(found.rule, found.run) for found in violations if not found.evidence.superseded_by}
    alike: dict[tuple[object, ...], tuple[Verdict, list[Violation]]] = {}
    for violation in violations:
        verdict, evidence = judge(violation), violation.evidence
        if any((rule, violation.run) in exact for rule in evidence.superseded_by):
            continue
        lasting = violation.ongoing and not rules[violation.rule].effect
        kind = (violation.rule, evidence.pattern, evidence.scope, verdict.severity, lasting)
        alike.setdefault(kind, (verdict, []))[1].append(violation)
    return [Repeats(_finding(rules[found[0].rule], verdict, found), found) for verdict, found in alike.values()]


def _unchecked(rule: Rule, given: list[str]) -> Unchecked | None:
    if facts.OF_FILES.intersection(facts.lacking(rule.needs, given)):
        return None
    wanted = facts.sources_for((*rule.wants, *rule.needs), given)
    return (
        Unchecked(rule.name, facts.in_words(wanted), wanted, not facts.lacking(rule.needs, given)) if wanted else None
    )


def _distinct(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def _chain(violation: Violation, verdict: Verdict) -> list[Link]:
    chain = violation.evidence.tell().chain
    cited = {link.seq for link in chain}
    if earlier := violation.earlier:
        led_to_it = earlier.pattern != violation.evidence.pattern
        uncited = [link for link in earlier.tell().chain if link.seq not in cited]
        chain += [link for link in uncited if led_to_it or link.seq == earlier.first.seq]
    if violation.corroboration:
        chain += violation.corroboration.tell().chain
    if verdict.basis == "confirmed" and violation.confirmed not in {Mark(link.seq, link.time) for link in chain}:
        chain += cite(violation.confirmed, "the dump shows that it is still so")
    return chain if violation.evidence.is_about_a_file else sorted(chain, key=lambda link: link.seq)


def _episodes(violations: list[Violation]) -> list[Episode]:
    episodes: list[Episode] = []
    for violation in sorted(violations, key=lambda found: found.first.time):
        since, label = violation.first.time, violation.evidence.label
        if episodes and since <= episodes[-1].until:
            episodes[-1].until = max(episodes[-1].until, violation.until)
            episodes[-1].labels.append(label)
        else:
            episodes.append(Episode(since, max(violation.until, since), [label]))
    return episodes


def _finding(rule: Rule, verdict: Verdict, violations: list[Violation]) -> Finding:
    repeats = [violation.evidence for violation in violations]
    ongoing = any(violation.ongoing for violation in violations)
    as_one = repeats[0].tells_as_one
    lead, chains = violations[-1 if as_one else 0], [_chain(violation, verdict) for violation in violations]
    if as_one:
        chains = [sorted((link for links in chains for link in links), key=lambda link: link.seq)]
    first = next((link for link in chains[0] if link.seq == lead.first.seq), Link(lead.first.seq, lead.first.time, ""))
    harms = list({harm.uid: harm for violation in violations for harm in violation.harms.values()}.values())
    harmed = [name for harm in harms if harm.proven for name in (harm.uid, harm.application)]
    story, issues = lead.evidence.tell(), issues_of(lead)
    cure = story.remedy or rule.remedy
    if issues and not (lead.evidence.is_about_a_file or story.overrules_known_issue):
        cure = issues[0][0].remedy
    told = [story] if as_one else [evidence.tell() for evidence in repeats]
    last = max(violations, key=lambda violation: (violation.ongoing, violation.until))
    return Finding(
        rule=lead.rule,
        pattern=lead.evidence.pattern,
        scope=lead.evidence.scope,
        severity=verdict.severity,
        basis=verdict.basis,
        summary=repeats[0].summarise(repeats, ongoing),
        nature=rule.nature,
        is_about_a_file=lead.evidence.is_about_a_file,
        effect=rule.effect,
        count=len(violations),
        keys=_distinct(evidence.key for evidence in repeats),
        labels=_distinct(evidence.label for evidence in repeats),
        subjects=_distinct([*(subject for evidence in repeats for subject in evidence.subjects), *harmed]),
        first=replace(first),
        chain=list({(link.seq, link.line, link.text): link for links in chains for link in links}.values()),
        lead=len({(link.seq, link.line, link.text) for link in chains[0]}),
        noticed=max(violation.noticed.seq for violation in violations[:10]),
        until=last.until,
        episodes=_episodes(violations),
        ongoing=ongoing,
        healed_by=next(iter(cite(last.healed_at, wording.HEALINGS[last.healing])), None) if last.healing else None,
        strands=any(evidence.strands for evidence in repeats),
        retains=lead.evidence.retains,
        harms=harms,
        doubt=" ".join(filter(None, (story.doubt, verdict.doubt))),
        remedy=replace(cure, pods=_distinct(pod for each in told if each.remedy for pod in each.remedy.pods)),
        release=lead.release,
        frames=lead.evidence.stack,
        upstream=[upstream for _, upstream in issues],
    )
