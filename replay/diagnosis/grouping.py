"""Which findings have one cause, which of them leads, and the order in which they matter."""

from functools import cached_property, partial

from ykreplay.eventstore.model.resources import minus
from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.memory import Repeats, Violation

_SAMPLE = 50  # repeats that are compared
_MAX_GROUPED = 200  # findings


class _GroupMember:
    """A finding, with what it takes to tie it to others."""

    def __init__(self, repeats: Repeats) -> None:
        self.finding, self.violations = repeats
        self.evidence = self.violations[0].evidence
        self.cause = [self]  # all the members of its cause
        explanation = self.finding.explanation
        self.trigger = explanation.trigger if explanation else ""
        self.culprits = set(explanation.culprits if explanation else ())
        self._began = (explanation.since if explanation and explanation.since else self.finding.first).time

    @cached_property
    def waiting(self) -> set[str]:
        """The pods and gangs that do not run because of it."""
        stranded = {found.evidence.key for found in self.violations if found.evidence.strands}
        return stranded | {harm.uid for harm in self.finding.harms if harm.proven}

    @property
    def can_stay(self) -> bool:
        return self.finding.remedy.action == "none" and not self.waiting

    @cached_property
    def _by_name(self) -> dict[str | None, list[Violation]]:
        """A queue that is only the place of a violation does not tie it to others there."""
        found: dict[str | None, list[Violation]] = {}
        for violation in self.violations:
            names = {*violation.evidence.subjects, *violation.harms} - {None, violation.evidence.scope}
            for name in names:
                found.setdefault(name, []).append(violation)
        for name in self.culprits:
            found.setdefault(name, self.violations[:1])
        return found

    @cached_property
    def _by_place(self) -> dict[str, list[Violation]]:
        found: dict[str, list[Violation]] = {}
        for violation in self.violations:
            if place := violation.evidence.obstructs:
                found.setdefault(place, []).append(violation)
        return found

    def concerns(self, other: "_GroupMember") -> bool:
        """Every repeat of the other began while this lasted, and is about the same pod, application or node."""
        return all(
            any(self._lasts_through(cause, effect) for cause in self._about_the_same(effect))
            for effect in other.violations[:_SAMPLE]
        )

    def _about_the_same(self, effect: Violation) -> list[Violation]:
        return [cause for name in effect.evidence.subjects for cause in self._by_name.get(name, ())]

    def holds_up(self, other: "_GroupMember") -> bool:
        """Every repeat of the other is a wait for a queue or a node that this obstructs."""
        return all(
            any(self._lasts_through(cause, effect, to_its_end=True) for cause in self._in_the_way_of(effect))
            for effect in other.violations[:_SAMPLE]
        )

    def _in_the_way_of(self, effect: Violation) -> list[Violation]:
        evidence = effect.evidence
        harming = [cause for cause in self._by_name.get(evidence.key, ()) if evidence.key in cause.harms]
        # Where the rule could not rule out a limit, any stall of the queue is a better reason than none.
        queues = lineage(evidence.scope) if evidence.scope and not effect.can_prove else []
        obstructing = [cause for place in queues for cause in self._by_place.get(place, ())]
        # Capacity that is held by mistake is in the totals, so a proven wait has been checked against it.
        unseen = [cause for place in evidence.waits_at for cause in self._by_place.get(place, ())]
        return harming + obstructing + [cause for cause in unseen if not cause.evidence.held]

    def _lasts_through(self, cause: Violation, effect: Violation, to_its_end: bool = False) -> bool:
        # A wait, or a mere suspicion, may date from before the fault that explains it.
        effect_time = effect.first.time if effect.can_prove and not to_its_end else effect.until
        began = min(cause.first.time, self._began or cause.first.time)
        return effect.run == cause.run and began - GRACE <= effect_time and effect.first.time <= cause.until + GRACE


def in_need_of_a_cause(groups: list[Repeats]) -> list[Repeats]:
    """Without the waits that another finding explains. Those that do most harm come first."""
    members = sorted(map(_GroupMember, groups), key=_rank)
    obstructing = [member for member in members[:_MAX_GROUPED] if member.evidence.obstructs]
    return [
        Repeats(member.finding, member.violations)
        for member in members
        if not any(other is not member and other.holds_up(member) for other in obstructing)
    ]


def numbered(groups: list[Repeats]) -> list[Finding]:
    """Faults first, and among them the harm that is still going on. Each gets the number of its cause's leader."""
    members = sorted(map(_GroupMember, groups), key=_rank)
    for index, member in enumerate(members[:_MAX_GROUPED]):
        for other in members[:index]:
            if other.cause is not member.cause and _joins(member, other):
                _merge(other.cause, member.cause)
    for cause in [member.cause for member in members if member is member.cause[0]]:
        cause.sort(key=partial(_fitness_to_lead, cause=list(cause)))
    members.sort(key=_final_rank)
    for number, member in enumerate(members, 1):
        member.finding.number = number
    for member in members:
        member.finding.cause = member.cause[0].finding.number
    return [member.finding for member in members]


def _joins(member: _GroupMember, other: _GroupMember) -> bool:
    """A finding joins one cause only, unless it is what holds up the others."""
    if len(member.cause) == 1:
        return _share_cause(member, other)
    return all(map(member.holds_up, other.cause))


def _merge(cause: list[_GroupMember], joining: list[_GroupMember]) -> None:
    for member in joining:
        member.cause = cause
    cause += joining


def _rank(member: _GroupMember) -> tuple[int, ...]:
    finding = member.finding
    return (
        finding.severity != "fault",
        not finding.ongoing,
        not finding.frames,
        -len(member.waiting),
        not member.evidence.obstructs,
        member.can_stay,
        finding.first.seq,
    )


def _fitness_to_lead(member: _GroupMember, cause: list[_GroupMember]) -> tuple[int, ...]:
    """The one whose remedy all get: never a wait that another explains, nor a fault that could stay."""
    is_effect = any(other is not member and other.finding.ongoing and other.holds_up(member) for other in cause)
    could_stay = member.can_stay and any(other.waiting for other in cause)
    finding = member.finding
    unexplained = (member.evidence.strands or member.evidence.drift is not None) and not member.culprits
    return not finding.ongoing, is_effect, could_stay, finding.severity != "fault", not finding.frames, unexplained


def _final_rank(member: _GroupMember) -> tuple[int, ...]:
    """A leader ranks by all the harm of its cause, and so comes before what follows from it."""
    severity, ended, no_crash, _, *rest = _rank(member)
    leads = member is member.cause[0]
    harmed = set().union(*(one.waiting for one in member.cause if one.finding.ongoing)) if leads else member.waiting
    return severity, ended, no_crash, -len(harmed), not leads, *rest


def _share_cause(one: _GroupMember, other: _GroupMember) -> bool:
    if one.evidence.is_about_a_file or other.evidence.is_about_a_file:
        return False  # each has its own lines to show, and its own remedy
    if one.holds_up(other) or other.holds_up(one):
        return True
    a, b = one.finding, other.finding
    if one.trigger and one.trigger == other.trigger and not (a.upstream or b.upstream):
        return True
    if (one_drift := one.evidence.drift) and (other_drift := other.evidence.drift):
        # The same amount in two totals, or too much in one and too little in another, is one slip.
        alike = one_drift.excess in (other_drift.excess, minus({}, other_drift.excess)) and len(one_drift.excess) > 1
        return bool(one.culprits & other.culprits) or (alike and not (one.trigger and other.trigger))
    repeated = (a.rule, a.pattern, a.scope) == (b.rule, b.pattern, b.scope)
    # A ticket can report several mechanisms, so it is those that are compared.
    known = {issue.mechanism for issue in a.upstream} & {issue.mechanism for issue in b.upstream}
    same_place = a.scope == b.scope or "" in (a.scope, b.scope)
    if repeated or (known and same_place):
        return True
    # Two known bugs that merely meet in one application keep their own remedies.
    unrelated = a.upstream and b.upstream and set(a.known_issues).isdisjoint(b.known_issues)
    return not unrelated and (other.concerns(one) or one.concerns(other))
