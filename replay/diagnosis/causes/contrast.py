"""What the subjects of a finding share, and the lives that went well do not."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from ykreplay.eventstore.model.resources import minus
from ykreplay.replay.diagnosis.causes import odds
from ykreplay.replay.diagnosis.causes.ledger import plausibility_of
from ykreplay.replay.diagnosis.causes.life import Life, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.causes.traits import TraitFinder, is_known
from ykreplay.replay.diagnosis.drift import Book
from ykreplay.replay.diagnosis.findings import SharedTrait

FEWEST_OTHERS = 3

_MAX_COMPARED = 2000  # lives
_ENOUGH_ALIKE = 5
_WITHOUT_BOOKS = 2.5  # a notable trait also has the weight that steps at the books have where there is a total
_IN_A_RACE = 0.3  # a fault that spares some lives with its trait is rarer than one that spares none


class Distinction(NamedTuple):
    """A trait of every subject."""

    trait: Trait
    others_with_it: int
    others: int  # of which it is known
    convinces: bool

    @property
    def is_a_hint(self) -> bool:
        """Whether it is worth a mention even if chance is not ruled out."""
        return self.trait.rank == "notable" and not self.others_with_it and self.others >= FEWEST_OTHERS

    def shared_by(self, subjects: list[Life]) -> SharedTrait:
        return SharedTrait(self.trait.of("it"), len(subjects), self.others_with_it, self.others)


def went_well(subjects: list[Life], lives: Lives, at_fault: Collection[str]) -> list[Life]:
    """The lives that have passed the point at which the subjects went wrong."""
    first = subjects[0]
    others = [
        life
        for life in lives.all
        if life.kind == first.kind and life.seen_from_start and life.key not in at_fault and life not in subjects
    ]
    if first.kind == "pod":
        others = _pods_further_on(first, others)
    elif first.kind == "application":
        others = [life for life in others if life.was_in("running") and not (first.was_in("running") and life.books)]
    return nearest_in_time(first, others)


def nearest_in_time(subject: Life, others: list[Life]) -> list[Life]:
    """As many as are worth comparing."""
    began = subject.steps[0].seq if subject.steps else 0
    return sorted(others, key=lambda life: abs(life.steps[0].seq - began))[:_MAX_COMPARED]


def _pods_further_on(subject: Life, others: list[Life]) -> list[Life]:
    others = [life for life in others if not _was_missized(life)]
    if not _has_ended(subject):
        return [life for life in others if life.was_in("queue")]
    gone = [life for life in others if _has_ended(life) and not life.books]
    # A pod that ended while it waited differs in much from one that ran, and none of that is the cause.
    book: Book = "queue"
    alike = [life for life in gone if life.was_in(book) == subject.was_in(book)]
    return alike if len(alike) >= _ENOUGH_ALIKE else gone


def _was_missized(life: Life) -> bool:
    """No rule sees that once the pod has ended, but it has not gone well."""
    info = life.info
    return bool(info and info.complete and life.size and not info.other_sizes and minus(info.resource, life.size))


def _has_ended(life: Life) -> bool:
    return bool(life.pod and life.pod.gone) or bool(life.info and not life.info.live)


def differences(subjects: list[Life], others: list[Life], finder: TraitFinder) -> list[Distinction]:
    """The traits of all subjects that are not just as common among the others. The most telling comes first."""
    holders = Counter(trait for life in others for trait in finder.of(life))
    candidates = Counter(map(plausibility_of, {*holders, *finder.of(subjects[0])}))
    weighed = []
    for trait in finder.of(subjects[0]):
        if trait.rank == "usual" or not all(trait in finder.of(life) for life in subjects):
            continue
        comparable = [life for life in others if is_known(trait, life)]
        if holders[trait] > len(subjects) or not comparable:
            continue
        kind = plausibility_of(trait)
        weight = odds.weight_of(kind, candidates[kind]) * (_WITHOUT_BOOKS if kind != "incidental" else 1)
        with_it = [life for life in comparable if trait in finder.of(life)]
        support = weight / _chance(subjects, with_it, comparable)
        weighed.append((support, Distinction(trait, len(with_it), len(comparable), odds.convinces(support))))
    weighed.sort(key=lambda pair: (not pair[1].convinces, pair[1].others_with_it, not _is_own(pair[1].trait), -pair[0]))
    return [difference for _, difference in weighed]


def _is_own(trait: Trait) -> bool:
    """It is told in our words, and is no mere circumstance."""
    return trait.rank == "notable" and not trait.is_message and not trait.is_borrowed


def _chance(subjects: list[Life], with_it: list[Life], others: list[Life]) -> float:
    """That lives which went wrong for another reason would all have a trait as rare as this."""
    wrong = len({life.family for life in subjects})
    everyone = len({life.family for life in (*subjects, *others)})
    holders = len({life.family for life in (*subjects, *with_it)})
    return odds.chance_of_sharing(wrong, holders, everyone) / (_IN_A_RACE if with_it else 1)
