"""Gives each finding its explanation: who, what they share, and the step at which the first of them went wrong."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ykreplay.eventstore.model.observations import DumpedQueue
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.causes import contrast, sentences
from ykreplay.replay.diagnosis.causes.accounting import Account, account_for
from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.bounds import first_wrong_refusal
from ykreplay.replay.diagnosis.causes.floods import flood_behind
from ykreplay.replay.diagnosis.causes.ledger import MISCOUNTED
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.causes.reading import Reading
from ykreplay.replay.diagnosis.causes.steps import RELOAD
from ykreplay.replay.diagnosis.causes.traits import TraitFinder
from ykreplay.replay.diagnosis.causes.twins import nearest_twin, side_by_side
from ykreplay.replay.diagnosis.drift import Drift
from ykreplay.replay.diagnosis.evidence import full_names
from ykreplay.replay.diagnosis.findings import Explanation, Finding, Link, Remedy, SharedTrait, cite
from ykreplay.replay.diagnosis.memory import Repeats, Violation

_MAX_EXPLAINED = 30  # findings
_MAX_SUBJECTS = 200
_MAX_CITED = 8  # culprits
_MAX_TOUCHES = 4
_MAX_SHARED = 3
_FEWEST_OTHERS = 3
_COMMON = 1 / 3  # a step that more of the others take too is not worth a place in the chain


def explain(groups: Sequence[Repeats], every: Sequence[Violation], archive: Archive) -> None:
    """Changes the findings. They must come in the order in which they matter."""
    reading = Reading(archive)
    at_fault = {name for found in every for name in found.evidence.lives}
    drifts = [drift for found in every if (drift := found.evidence.drift)]
    patterns = Counter((group.finding.rule, group.finding.pattern) for group in groups)
    for group in sorted(groups, key=lambda one: bool(one.finding.upstream))[:_MAX_EXPLAINED]:
        finding, lead = group.finding, group.violations[0]
        names = [name for found in group.violations[:_MAX_SUBJECTS] for name in found.evidence.lives]
        if drift := lead.evidence.drift:
            _Explainer(group, reading.for_drift(drift, drifts), at_fault).by_accounting(drift, drifts)
        elif names and _may_have_a_cause(group) and reading.can_afford(is_known_issue=bool(finding.upstream)):
            cited = [link.seq for link in finding.chain[: finding.lead]]
            explainer = _Explainer(group, reading.around(finding.first.seq, cited, names), at_fault)
            explainer.by_contrast(is_one_of_many=patterns[finding.rule, finding.pattern] > 1)


def _may_have_a_cause(group: Repeats) -> bool:
    """What works as designed has none, and what a lost line would explain may never have happened."""
    basis = group.violations[0].basis.kind
    return basis != "design" and not (basis == "silence" and group.finding.severity == "warning")


class _Explainer:
    def __init__(self, group: Repeats, finder: TraitFinder, at_fault: Collection[str]) -> None:
        self._group, self._finding, self._at_fault = group, group.finding, at_fault
        self._finder, self._lives = finder, finder.lives

    # A wrong total

    def by_accounting(self, drift: Drift, every: list[Drift]) -> None:
        lead = self._group.violations[0]
        earliest = (lead.earlier and lead.earlier.drift) or drift
        refusal = first_wrong_refusal(earliest, self._lives)
        arisen_by = refusal.at if refusal else earliest.seen_at
        if refusal:
            _add_links(self._finding, cite(refusal.at, sentences.wrong_refusal(drift, refusal.refused)))
        # A second fault may have added to the total since the first dump that showed it.
        for tried in [drift] if earliest is drift else [drift, earliest]:
            others = _same_total_elsewhere(tried, every, self._lives)
            if account := account_for(tried, others, self._finder, arisen_by.seq):
                self._tell_account(account, tried)
                return
        since = cite(drift.right_at, sentences.right_until(drift, self._lives))
        finding = self._finding
        until = next((link for link in finding.chain if link.seq == arisen_by.seq), finding.first)
        if finding.first.seq in self._lives.snapshots:
            _mark_first(finding, until, "it has gone wrong by now")
        until = finding.first
        _add_links(finding, since if drift.right_at.seq < until.seq else [])
        text = sentences.unaccounted(drift, since[0] if since else None, until, self._lives)
        self._finding.explanation = Explanation("unknown", text, since=since[0] if since else None, until=until)

    def _tell_account(self, account: Account, drift: Drift) -> None:
        finding = self._finding
        places = {found.place for violation in self._group.violations if (found := violation.evidence.drift)}
        shares = account.everywhere if len(places) > 1 else account.own
        first = shares[0]
        culprits = list(dict.fromkeys(share.life for share in shares))
        traits = account.guess.traits
        # One application has too few pods to compare with, and several places have more than the first.
        around = self._lives.all if len(places) > 1 or drift.of == "application" else account.others
        like = (first.life.kind, first.life.run)
        healthy = [life for life in around if (life.kind, life.run) == like and life.steps and life not in culprits]
        shared = [SharedTrait(trait.of("it"), len(culprits), 0, len(healthy)) for trait in traits]
        if traits == (MISCOUNTED,) and (apart := self._differences(culprits)):
            traits, shared = (apart[0].trait,), [_shared(culprits, apart[0]), *shared]
        links = self._context_of(first.life, traits, healthy, until=first.step.seq)
        links += [share.step.link(share.life.name) for share in shares[:_MAX_CITED]]
        links += [step.link(life.name) for life in culprits[1:_MAX_CITED] for step in self._steps(life, traits)[:1]]
        _add_links(finding, links)
        _mark_first(finding, first.step.link(first.life.name), "the total goes wrong here")
        text = sentences.accounted(account, shares, traits, drift, len(healthy))
        self._name_cause(text, traits, culprits, shared)
        self._add_twin(first.life, healthy, first.step)

    # Anything else

    def by_contrast(self, is_one_of_many: bool) -> None:
        """Findings of one pattern are kept apart by their queue, so a place that their subjects share tells nothing."""
        finding, subjects = self._finding, self._subjects()
        if not subjects:
            return
        if self._group.violations[0].evidence.waits_for_nothing and self._tell_flood(subjects):
            return
        lead = subjects[0]
        healthy = contrast.went_well(subjects, self._lives, self._at_fault)
        found = contrast.differences(subjects, healthy, self._finder)
        if is_one_of_many:
            found = [difference for difference in found if difference.trait.rank == "notable"]
        convincing = [difference for difference in found if difference.convinces]
        traits = (convincing[0].trait,) if convincing else ()
        _add_links(finding, self._touches(lead, traits, healthy, until=finding.noticed))
        trigger = next(iter(self._steps(lead, traits)), None)
        self._date(lead, trigger)
        if convincing:
            shared = [
                _shared(subjects, one) for one in convincing if one.others_with_it == convincing[0].others_with_it
            ]
            text = sentences.set_apart(subjects, convincing[0], trigger)
            self._name_cause(text, traits, subjects, shared[:_MAX_SHARED])
        else:
            hints = [one for one in found if one.trait.rank == "notable" and not one.others_with_it]
            hints = [one for one in hints if one.others >= _FEWEST_OTHERS][:1]
            text = sentences.not_set_apart(subjects, len(healthy), hints)
            finding.explanation = Explanation("unknown", text, shared=[_shared(subjects, hint) for hint in hints])
        self._add_twin(lead, healthy, trigger if trigger and trigger.seq == finding.first.seq else None)

    def _subjects(self) -> list[Life]:
        """Those of which the evidence has steps, if the first is one of them."""
        found = [
            self._lives.find(name, violation.noticed.seq)
            for violation in self._group.violations[:_MAX_SUBJECTS]
            for name in violation.evidence.lives
        ]
        if not (found and found[0] and found[0].steps):
            return []
        return list(dict.fromkeys(life for life in found if life and life.steps and life.kind == found[0].kind))

    def _date(self, life: Life, trigger: LifeStep | None) -> None:
        """Where the rule knows only when the damage was seen, or when a wait began, the life tells more."""
        finding, evidence = self._finding, self._group.violations[0].evidence
        only_seen = finding.first.seq in self._lives.snapshots
        if not (only_seen or evidence.waits_for_nothing):
            return
        steps = [step for step in life.steps if step.seq < finding.noticed and step.trait.rank != "incidental"]
        steps = [step for step in steps if not step.trait.is_message and step.seq <= (life.end or step.seq)]
        # What has ended was left behind at its end, whatever set it apart before.
        if trigger and not life.end and (only_seen or trigger.seq > finding.first.seq):
            _mark_first(finding, trigger.link(life.name), "it parts here from those that went well")
        elif steps and (only_seen or steps[-1].seq > finding.first.seq):
            _mark_first(finding, steps[-1].link(life.name), "this is the last step that touches it")

    def _tell_flood(self, subjects: list[Life]) -> bool:
        found = flood_behind(subjects, self._lives, self._finding.until)
        if found is None:
            return False
        finding, flood, life = self._finding, found.flood, found.flood.life
        links = [step.link(life.name) for step in life.moves("pending")[0][-1:]]
        start = flood.first.link(life.name)
        start.text += f", {flood.count:,} times"
        _add_links(finding, [*links, start])
        _mark_first(finding, start, "no pod is placed after this")
        shared = SharedTrait("it asks while the flood goes on", found.asked_during, 0, found.placed_before)
        finding.explanation = Explanation(
            "inferred",
            sentences.flooded(found),
            culprits=[life.key],
            shared=[shared],
            positions=[step.seq for step in life.steps[:20]],
        )
        finding.subjects = list(dict.fromkeys([*finding.subjects, *life.identifiers]))
        if life.pod and "pending" in life.books:
            finding.remedy = Remedy("delete-pods", sentences.stop_the_flood(life), full_names(life.pod))
        return True

    # The parts that all explanations have

    def _differences(self, subjects: list[Life]) -> list[contrast.Difference]:
        healthy = contrast.went_well(subjects, self._lives, self._at_fault)
        return [found for found in contrast.differences(subjects, healthy, self._finder) if found.convinces]

    def _steps(self, life: Life, traits: Sequence[Trait]) -> list[LifeStep]:
        own = self._finder.of(life)
        return sorted((step for trait in traits for step in own.get(trait, ())), key=lambda step: step.seq)

    def _touches(self, life: Life, traits: Sequence[Trait], healthy: list[Life], until: int) -> list[Link]:
        """The steps of the trigger, and whatever else touched the life that seldom touches others."""
        chosen = {step.seq: step for step in self._steps(life, traits)[:2]}
        cited = {link.seq for link in self._finding.chain}
        unusual = [
            (sum(trait in self._finder.of(other) for other in healthy), trait.is_message, steps[0])
            for trait, steps in self._finder.of(life).items()
            if trait.rank == "notable" and trait != RELOAD and steps and steps[0].seq <= until
            if steps[0].seq not in cited
        ]
        unusual.sort(key=lambda found: (found[0], found[1], found[2].seq))
        for others_with_it, _, step in unusual:
            if others_with_it <= len(healthy) * _COMMON and len(chosen) < _MAX_TOUCHES:
                chosen.setdefault(step.seq, step)
        links = [step.link(life.name) for step in chosen.values()]
        return links + [step.caused_by for step in chosen.values() if step.caused_by]

    def _context_of(self, life: Life, traits: Sequence[Trait], healthy: list[Life], until: int) -> list[Link]:
        """How the first culprit came to be counted, and what touched it before it went wrong."""
        entered = next((step for step in life.steps if step.books - {"pending"}), None)
        links = self._touches(life, traits, healthy, until)
        return [*([entered.link(life.name)] if entered and entered.seq < until else []), *links]

    def _name_cause(self, text: str, traits: Sequence[Trait], culprits: list[Life], shared: list[SharedTrait]) -> None:
        finding = self._finding
        finding.explanation = Explanation(
            "inferred",
            text,
            trigger=sentences.whenever(traits, culprits[0]),
            culprits=[name for life in culprits for name in life.identifiers[:1]],
            shared=shared,
            still_there=[life.name for life in self._still_there(traits, culprits)],
            positions=[step.seq for life in culprits[:_MAX_CITED] for step in life.steps[-40:] if not step.line],
        )
        if self._group.violations[0].evidence.drift:
            named = (name for life in culprits[:_MAX_SUBJECTS] for name in life.identifiers)
            finding.subjects = list(dict.fromkeys([*finding.subjects, *named]))

    def _still_there(self, traits: Sequence[Trait], culprits: list[Life]) -> list[Life]:
        """Those that have the trigger and are still counted, so that they are next."""
        last_run, kind = self._lives.all[-1].run, culprits[0].kind
        living = (life for life in self._lives.all if life.kind == kind and life.run == last_run and life.books)
        return [life for life in living if life not in culprits and all(t in self._finder.of(life) for t in traits)]

    def _add_twin(self, life: Life, healthy: list[Life], trigger: LifeStep | None) -> None:
        explanation = self._finding.explanation
        if explanation and (twin := nearest_twin(life, healthy)):
            explanation.twin = side_by_side(life, twin, trigger)


def _shared(subjects: list[Life], difference: contrast.Difference) -> SharedTrait:
    return SharedTrait(difference.trait.of("it"), len(subjects), difference.others_with_it, difference.others)


def _same_total_elsewhere(drift: Drift, every: list[Drift], lives: Lives) -> list[Drift]:
    """Of the other leaf queues, nodes or applications in the same dump."""
    dump = lives.dumps.get(drift.seen_at.seq)
    if dump is None or drift.of == "user":
        return []
    if drift.of == "node":
        places = [node.name for node in dump.nodes or []]
    elif drift.of == "application":
        places = [found.id for found in dump.applications or [] if found.state not in Core.ended]
        # One that has completed held nothing in the end.
        places += {life.key for life in lives.all if life.end and life.was_in("running")}.difference(places)
    else:
        places = _leaves(dump.queues or [])
    if drift.place not in places:
        return []
    wrong = {
        one.place: one for one in every if (one.books, one.of, one.seen_at) == (drift.books, drift.of, drift.seen_at)
    }
    return [wrong.get(place) or drift._replace(place=place, excess={}) for place in places if place != drift.place]


def _leaves(queues: list[DumpedQueue]) -> list[str]:
    parents = {queue.path.rpartition(".")[0] for queue in queues}
    return [queue.path for queue in queues if queue.path not in parents]


def _add_links(finding: Finding, links: list[Link]) -> None:
    """To the part of the chain that tells the first violation. A step that it has already keeps the rule's words."""
    told = {(link.seq, link.line): link for link in reversed(links)}
    for link in finding.chain[: finding.lead]:
        told.pop((link.seq, link.line), None)
    lead = sorted([*finding.chain[: finding.lead], *told.values()], key=lambda link: (link.seq, link.line))
    finding.chain, finding.lead = [*lead, *finding.chain[finding.lead :]], len(lead)


def _mark_first(finding: Finding, link: Link, why: str) -> None:
    """Makes it the first wrong step, and says that this is inferred."""
    _add_links(finding, [link])
    marked = next(one for one in finding.chain if (one.seq, one.line) == (link.seq, link.line))
    marked.text, marked.inferred = f"{link.text}; {why}", True
    if marked.time:
        finding.episodes[0].since = marked.time
    finding.first = replace(marked)
