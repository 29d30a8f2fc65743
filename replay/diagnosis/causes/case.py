"""One finding under investigation, and the ways in which what is found goes into it."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ykreplay.replay.diagnosis.causes import contrast, sentences
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.steps import RELOAD
from ykreplay.replay.diagnosis.causes.traits import TraitFinder
from ykreplay.replay.diagnosis.causes.twins import nearest_twin, side_by_side
from ykreplay.replay.diagnosis.findings import Explanation, Link, SharedTrait
from ykreplay.replay.diagnosis.memory import Repeats, Violation

MAX_CITED = 8  # culprits

_MAX_SUBJECTS = 200
_MAX_TOUCHES = 4
_MAX_STEPS_KEPT = 40  # of each culprit, for an excerpt
_COMMON = 1 / 3  # a step that more of the others take too is not worth a place in the chain


def names_in(group: Repeats) -> list[tuple[str, Violation]]:
    """Of the lives that went wrong, each with its violation."""
    return [(name, violation) for violation in group.violations[:_MAX_SUBJECTS] for name in violation.evidence.lives]


class Case:
    def __init__(self, group: Repeats, finder: TraitFinder, at_fault: Collection[str]) -> None:
        """`at_fault` has the subjects of all findings, none of which went well."""
        self.group, self.finding, self.lead = group, group.finding, group.violations[0]
        self.finder, self.lives, self._at_fault = finder, finder.lives, at_fault

    def went_well(self, subjects: list[Life]) -> list[Life]:
        return contrast.went_well(subjects, self.lives, self._at_fault)

    def steps_of(self, life: Life, traits: Sequence[Trait]) -> list[LifeStep]:
        own = self.finder.of(life)
        return sorted((step for trait in traits for step in own.get(trait, ())), key=lambda step: step.seq)

    def touches(self, life: Life, traits: Sequence[Trait], healthy: list[Life], until: int) -> list[Link]:
        """The steps of the trigger, and whatever else touched the life that seldom touches others."""
        chosen = {step.seq: step for step in self.steps_of(life, traits)[:2]}
        cited = {link.seq for link in self.finding.chain}
        unusual: list[tuple[int, LifeStep]] = []
        for trait, steps in self.finder.of(life).items():
            if trait.rank != "notable" or trait == RELOAD or not steps or steps[0].seq > until:
                continue
            others_with_it = sum(trait in self.finder.of(other) for other in healthy)
            if steps[0].seq not in cited and others_with_it <= len(healthy) * _COMMON:
                unusual.append((others_with_it, steps[0]))
        unusual.sort(key=lambda found: (found[0], found[1].trait.is_message, found[1].seq))
        for _, step in unusual:
            if len(chosen) < _MAX_TOUCHES:
                chosen.setdefault(step.seq, step)
        links = [step.link(life.name) for step in chosen.values()]
        return links + [step.caused_by for step in chosen.values() if step.caused_by]

    def add_links(self, links: list[Link]) -> None:
        """Adds to the part of the chain that tells the first violation. A step that it has keeps the rule's words."""
        finding = self.finding
        told = {(link.seq, link.line): link for link in reversed(links)}
        for link in finding.chain[: finding.lead]:
            told.pop((link.seq, link.line), None)
        lead = sorted([*finding.chain[: finding.lead], *told.values()], key=lambda link: (link.seq, link.line))
        finding.chain, finding.lead = [*lead, *finding.chain[finding.lead :]], len(lead)

    def mark_first(self, link: Link, why: str) -> None:
        """Makes it the first wrong step, and says that this is inferred."""
        self.add_links([link])
        marked = next(one for one in self.finding.chain if (one.seq, one.line) == (link.seq, link.line))
        marked.text, marked.inferred = f"{link.text}; {why}", True
        if marked.time:
            self.finding.episodes[0].since = marked.time
        self.finding.first = replace(marked)

    def name_cause(self, text: str, traits: Sequence[Trait], culprits: list[Life], shared: list[SharedTrait]) -> None:
        steps = (step for life in culprits[:MAX_CITED] for step in life.steps[-_MAX_STEPS_KEPT:])
        self.finding.explanation = Explanation(
            status="inferred",
            text=text,
            trigger=sentences.whenever(traits, culprits[0]) if traits else "",
            culprits=[name for life in culprits for name in life.identifiers[:1]],
            shared=shared,
            still_there=[life.name for life in self._next_to_go_wrong(traits, culprits)],
            positions=[step.seq for step in steps if not step.line],
        )

    def add_subjects(self, culprits: list[Life]) -> None:
        named = (name for life in culprits[:_MAX_SUBJECTS] for name in life.identifiers)
        self.finding.subjects = list(dict.fromkeys([*self.finding.subjects, *named]))

    def _next_to_go_wrong(self, traits: Sequence[Trait], culprits: list[Life]) -> list[Life]:
        """Those that have the trigger too, and are still counted."""
        if not traits:
            return []
        like, known = (culprits[0].kind, self.lives.run), set(culprits)
        living = (life for life in self.lives.all if (life.kind, life.run) == like and life.books and life not in known)
        return [life for life in living if all(trait in self.finder.of(life) for trait in traits)]

    def add_twin(self, life: Life, healthy: list[Life], trigger: LifeStep | None) -> None:
        explanation = self.finding.explanation
        if explanation and (twin := nearest_twin(life, healthy)):
            explanation.twin = side_by_side(life, twin, trigger)
