"""The lives that one total has counted, and the groups of them that could have made it wrong."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.resources import Resource, minus, total
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis.causes import odds
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.traits import TraitFinder
from ykreplay.replay.diagnosis.drift import ONE_APPLICATION, Drift

# When a life with the trait adds to the difference: at the trait's own step, or as it leaves or enters the total.
Moment = Literal["step", "leaving", "entering"]

MISCOUNTED = Trait("the lines about {} do not add up to what it uses")

_SAME_MOMENT = SECOND // 2  # the shim's and the core's lines about one change lie this close
_MAX_PAIRED = 5000  # lives
_RANKS = list(odds.KINDS)


class Contribution(NamedTuple):
    """One life's part of the difference."""

    life: Life
    step: LifeStep  # at which the total goes wrong
    amount: Resource


class Guess(NamedTuple):
    traits: tuple[Trait, ...]
    moment: Moment
    by_size: bool = True  # if not, by what the step changes


class Candidate(NamedTuple):
    plausibility: odds.Plausibility
    guess: Guess
    shares: list[Contribution]  # in order


def place_of(life: Life, drift: Drift) -> str | None:
    """The node, application or queue of a life, whichever has that kind of total."""
    if drift.of == "node":
        return life.node
    if drift.of == "application":
        return life.family.key
    return life.queue


class Ledger:
    def __init__(self, drift: Drift, lives: list[Life], finder: TraitFinder) -> None:
        self._drift, self._finder = drift, finder
        self.neighbours = [life for life in lives if self._is_there(life) and self._is_timely(life)]
        self.members = [life for life in self.neighbours if self._is_counted(life)]

    def _is_there(self, life: Life) -> bool:
        drift = self._drift
        if drift.of == "queue":
            return life.kind == "node" or within(life.queue, drift.place)
        if drift.of == "user":
            return within(life.queue, drift.place) and life.user == drift.user
        return place_of(life, drift) == drift.place

    def _is_timely(self, life: Life) -> bool:
        if not life.steps:
            return False
        return life.steps[-1].seq > self._drift.right_at.seq and life.steps[0].seq <= self._drift.seen_at.seq

    def _is_counted(self, life: Life) -> bool:
        books = self._drift.books
        return "occupied" in books if life.kind == "foreign pod" else any(map(life.was_in, books))

    def groups(self) -> list[list[Candidate]]:
        """The guesses that pick out the same lives stand together, the one that says most first."""
        groups: dict[object, list[Candidate]] = {}
        for guess, (rank, shares) in self._picked.items():
            identity = (frozenset(Counter(share.life for share in shares).items()), guess.by_size)
            groups.setdefault(identity, []).append(Candidate(_RANKS[rank], guess, shares))
        return [sorted(group, key=_preference) for group in groups.values()]

    def shares_of(self, guess: Guess) -> list[Contribution]:
        return self._picked[guess][1] if guess in self._picked else []

    @cached_property
    def _picked(self) -> dict[Guess, tuple[int, list[Contribution]]]:
        """Each guess with its rank, which is the worst that it has in any life, and its shares in order."""
        shares: dict[Guess, list[Contribution]] = {}
        ranks: dict[Guess, int] = {}
        for life in self.members:
            for plausibility, guess, share in self._guesses(life):
                shares.setdefault(guess, []).append(share)
                ranks[guess] = max(ranks.get(guess, 0), _RANKS.index(plausibility))
        return {guess: (ranks[guess], sorted(shares[guess], key=lambda share: share.step.seq)) for guess in shares}

    def chance(self, shares: list[Contribution]) -> float:
        """That a difference of another cause would be just this."""
        sizes = [_size(life) or {} for life in self.members]
        return odds.chance_of_sum([share.amount for share in shares], sizes, list(self._drift.excess))

    def _in_stretch(self, steps: list[LifeStep]) -> list[LifeStep]:
        return [step for step in steps if self._drift.right_at.seq < step.seq <= self._drift.seen_at.seq]

    def _guesses(self, life: Life) -> Iterator[tuple[odds.Plausibility, Guess, Contribution]]:
        size, traits = _size(life), self._finder.of(life)
        book = next(filter(life.was_in, self._drift.books), self._drift.books[0])
        entries, exits = life.moves(book)
        moves: dict[Moment, list[LifeStep]] = {
            "leaving": self._in_stretch(exits),
            "entering": self._in_stretch(entries),
        }
        if residue := _residue(life):
            yield "counted again", Guess((MISCOUNTED,), "step", by_size=False), residue
        for trait, steps in traits.items():
            for step in self._in_stretch(steps):
                plausibility = _plausibility(step, entries, exits)
                if size:
                    yield plausibility, Guess((trait,), "step"), Contribution(life, step, size)
                if step.amount:
                    yield plausibility, Guess((trait,), "step", by_size=False), Contribution(life, step, step.amount)
            if size and trait.rank != "usual":
                for moment, move in _moves_after([steps], moves):
                    yield plausibility_of(trait), Guess((trait,), moment), Contribution(life, move, size)
        if size and len(self.members) <= _MAX_PAIRED:
            notable = sorted((trait for trait in traits if trait.rank == "notable"), key=lambda trait: trait.words)
            for pair in combinations(notable, 2):
                for moment, move in _moves_after([traits[trait] for trait in pair], moves):
                    yield "pair", Guess(pair, moment), Contribution(life, move, size)


def _size(life: Life) -> Resource | None:
    return ONE_APPLICATION if life.kind == "application" else life.size


def plausibility_of(trait: Trait) -> odds.Plausibility:
    """Apart from any total."""
    if trait.rank != "notable":
        return "incidental"
    return "borrowed" if trait.is_borrowed else "notable"


def _plausibility(step: LifeStep, entries: list[LifeStep], exits: list[LifeStep]) -> odds.Plausibility:
    trait = step.trait
    if trait.rank != "notable" or trait.is_borrowed:
        return plausibility_of(trait)
    if any(step.seq == again.seq for again in entries[1:]) or any(trait.repeats == one.trait for one in entries):
        return "counted again"
    if any(abs(step.time - move.time) <= _SAME_MOMENT for move in (*entries, *exits)):
        return "at the books"
    return "notable"


def _preference(candidate: Candidate) -> tuple[int, ...]:
    """A total goes wrong when it should change, so a step away from the books is marked only if nothing else fits."""
    plausibility, guess, shares = candidate
    at_the_books = plausibility in ("counted again", "at the books")
    moments = ("step", "leaving", "entering") if at_the_books else ("leaving", "entering", "step")
    trait = guess.traits[0]
    return (
        _RANKS.index(plausibility),
        trait.is_message,
        trait.is_borrowed,
        moments.index(guess.moment),
        shares[0].step.seq,
    )


def _moves_after(taken: list[list[LifeStep]], moves: dict[Moment, list[LifeStep]]) -> Iterator[tuple[Moment, LifeStep]]:
    """Those at which the life had the traits already, given the steps of each trait."""
    acquired = max((steps[0].time for steps in taken if steps), default=0)
    for moment, steps in moves.items():
        yield from ((moment, step) for step in steps if step.time >= acquired - _SAME_MOMENT)


def _residue(life: Life) -> Contribution | None:
    """The log gives every amount of a foreign pod, so what it has left on its node can be read off."""
    if life.kind != "foreign pod" or not life.seen_from_start:
        return None
    booked = total(*(step.amount for step in life.steps))
    runs = life.info is not None and life.info.live
    left = minus(booked, life.size or {}) if runs else booked
    if not left:
        return None
    # A second addition or subtraction is the first that is too much.
    kinds = [step.trait for step in life.steps]
    repeats = (step for index, step in enumerate(life.steps) if step.amount and step.trait in kinds[:index])
    return Contribution(life, next(repeats, life.steps[-1]), left)
