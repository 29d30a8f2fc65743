"""Gives each finding its explanation: who, what they share, and the step at which the first of them went wrong."""

from collections import Counter
from collections.abc import Sequence

from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.case import Case, names_in
from ykreplay.replay.diagnosis.causes.of_subjects import explain_subjects
from ykreplay.replay.diagnosis.causes.of_totals import explain_total
from ykreplay.replay.diagnosis.causes.reading import Reading
from ykreplay.replay.diagnosis.memory import Repeats, Violation

_MAX_EXPLAINED = 30  # findings


def explain(groups: Sequence[Repeats], every: Sequence[Violation], archive: Archive) -> None:
    """Changes the findings of the groups, which come in the order in which they matter."""
    reading = Reading(archive)
    at_fault = {name for violation in every for name in violation.evidence.lives}
    drifts = [drift for violation in every if (drift := violation.evidence.drift)]
    patterns = Counter((group.finding.rule, group.finding.pattern) for group in groups)
    unknown_first = sorted(groups, key=lambda group: bool(group.finding.upstream))
    for group in unknown_first[:_MAX_EXPLAINED]:
        finding, names = group.finding, [name for name, _ in names_in(group)]
        if drift := group.violations[0].evidence.drift:
            explain_total(Case(group, reading.for_drift(drift, drifts), at_fault), drift, drifts)
        elif names and _may_have_a_cause(group) and reading.can_afford(is_known_issue=bool(finding.upstream)):
            cited = [link.seq for link in finding.chain[: finding.lead]]
            case = Case(group, reading.around(finding.first.seq, cited, names), at_fault)
            explain_subjects(case, is_one_of_many=patterns[finding.rule, finding.pattern] > 1)


def _may_have_a_cause(group: Repeats) -> bool:
    """What works as designed has none, and what a lost line would explain may never have happened."""
    basis = group.violations[0].basis.kind
    return basis != "design" and not (basis == "silence" and group.finding.severity == "warning")
