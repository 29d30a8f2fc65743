"""Which findings one mechanism produced, and the order in which they matter."""

from functools import cached_property

from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.memory import Violation

_SAMPLE = 50  # repeats that are compared
_MAX_GROUPED = 200  # findings


class Repeats:
    """A finding with the violations that it stands for."""

    def __init__(self, finding: Finding, violations: list[Violation]) -> None:
        self.finding, self.violations = finding, violations

    @cached_property
    def _by_name(self) -> dict[str | None, list[Violation]]:
        """A queue that is only the place of a violation does not tie it to others there."""
        found: dict[str | None, list[Violation]] = {}
        for violation in self.violations:
            for name in {*violation.evidence.subjects, *violation.harms} - {None, violation.evidence.scope}:
                found.setdefault(name, []).append(violation)
        return found

    def explains(self, other: "Repeats") -> bool:
        """Every repeat of the other began while this lasted, and concerns what this does."""
        return all(
            any(_during(effect, cause) for cause in self._touching(effect)) for effect in other.violations[:_SAMPLE]
        )

    def _touching(self, effect: Violation) -> list[Violation]:
        # A wait that is only suspected is explained by any proven or suspected stall of its queue.
        stalls = self.finding.scope in lineage(effect.evidence.scope) and self.violations[0].evidence.stalls_queue
        if stalls and not effect.can_prove:
            return self.violations
        return [cause for name in effect.evidence.subjects for cause in self._by_name.get(name, ())]


def numbered(groups: list[Repeats]) -> list[Finding]:
    """Faults first, and among them the harm that is still going on. Each gets its cause's leader."""
    ordered = sorted(groups, key=_rank)
    for index, group in enumerate(ordered):
        related = (other for other in ordered[: min(index, _MAX_GROUPED)] if _share_cause(group, other))
        group.finding.number = index + 1
        group.finding.cause = next((other.finding.cause for other in related), index + 1)
    return [group.finding for group in ordered]


def _rank(group: Repeats) -> tuple[bool | int, ...]:
    finding = group.finding
    waiting, stalls = sum(harm.proven for harm in finding.harms), group.violations[0].evidence.stalls_queue
    lasting = (finding.severity != "fault", not finding.ongoing)
    return *lasting, not finding.frames, -waiting, not stalls, finding.remedy.action == "none", finding.first.seq


def _share_cause(one: Repeats, other: Repeats) -> bool:
    """A ticket can report several mechanisms, so it is those that are compared."""
    if one.violations[0].evidence.on_paper or other.violations[0].evidence.on_paper:
        return False  # each has its own lines to show, and its own remedy
    a, b = one.finding, other.finding
    repeated = (a.rule, a.pattern, a.scope) == (b.rule, b.pattern, b.scope)
    known = {issue.mechanism for issue in a.upstream} & {issue.mechanism for issue in b.upstream}
    same_place = a.scope == b.scope or "" in (a.scope, b.scope)
    if repeated or (known and same_place):
        return True
    # Two known bugs that merely meet in one application keep their own remedies.
    unrelated = a.upstream and b.upstream and set(a.known_issues).isdisjoint(b.known_issues)
    return not unrelated and (other.explains(one) or one.explains(other))


def _during(effect: Violation, cause: Violation) -> bool:
    # A mere suspicion may date from before the fault that explains it.
    begun = cause.first.time - GRACE <= (effect.first.time if effect.can_prove else effect.until)
    return effect.run == cause.run and begun and effect.first.time <= cause.until + GRACE
