"""Who accounts for a wrong total: the lives that share a trait, and whose amounts add up to the difference."""

from collections import Counter
from typing import NamedTuple

from ykreplay.eventstore.model.resources import Resource, minus, total
from ykreplay.replay.diagnosis.causes import odds
from ykreplay.replay.diagnosis.causes.ledger import Candidate, Contribution, Guess, Ledger, place_of
from ykreplay.replay.diagnosis.causes.life import Life
from ykreplay.replay.diagnosis.causes.traits import ORDINARY_RESOURCES, TraitFinder
from ykreplay.replay.diagnosis.drift import Drift

_IN_SOME_RESOURCES = 0.2  # a fault in only some of the resources that every pod has is rarer than one in all
_NOT_ELSEWHERE = 0.1  # the same trait has left the total of another queue or node right
_CERTAIN = 1e12


class Account(NamedTuple):
    guess: Guess
    own: list[Contribution]  # in order
    everywhere: list[Contribution]  # with those of the other queues, nodes or applications that it explains
    others: list[Life]  # in the same place
    or_on_entering: bool  # it fits as well that the total went wrong when they entered


def account_for(drift: Drift, elsewhere: list[Drift], finder: TraitFinder, arisen_by: int) -> Account | None:
    """`elsewhere` has the same total of the other queues, nodes or applications, also where it is right."""
    ledger = Ledger(drift, finder.lives.all, finder)
    groups = ledger.groups()
    crowding = Counter(group[0].plausibility for group in groups)
    controls: list[tuple[Drift, Ledger]] | None = None
    weighed: list[tuple[float, Account]] = []
    for group in groups:
        timely = [candidate for candidate in group if candidate.shares[0].step.seq <= arisen_by]
        fit = _fit(group[0].shares, drift.excess)
        if not (fit and timely):
            continue
        controls = _controls(drift, elsewhere, finder) if controls is None else controls
        fit /= _chance(drift, ledger, group[0].shares, len(controls))
        tried = []
        for candidate in timely:
            gain, more = _tried_elsewhere(candidate.guess, controls)
            weight = odds.weight_of(candidate.plausibility, crowding[candidate.plausibility])
            tried.append((weight * fit * gain, candidate, more))
        support, best, more = max(tried, key=lambda found: found[0])
        weighed.append((support, _account(best, more, timely, ledger)))
    if not weighed:
        return None
    support, account = max(weighed, key=lambda found: found[0])
    rivals = sum(other for other, rival in weighed if _lives(rival.own) != _lives(account.own))
    return account if odds.convinces(support, rivals) else None


def _account(best: Candidate, more: list[Contribution], alike: list[Candidate], ledger: Ledger) -> Account:
    culprits = _lives(best.shares)
    entering = Guess(best.guess.traits, "entering")
    return Account(
        guess=best.guess,
        own=best.shares,
        everywhere=sorted(best.shares + more, key=lambda share: share.step.seq),
        others=[life for life in ledger.neighbours if life not in culprits],
        or_on_entering=best.guess.moment == "leaving" and any(other.guess == entering for other in alike),
    )


def _lives(shares: list[Contribution]) -> set[Life]:
    return {share.life for share in shares}


def _fit(shares: list[Contribution], excess: Resource) -> float:
    """1 if they add up to the difference, whichever its sign; less if only in the resources that differ; else 0."""
    summed = total(*(share.amount for share in shares))
    for signed in (summed, minus({}, summed)):
        if signed == excess:
            return 1.0
        all_add_to_it = all(not share.amount.keys().isdisjoint(excess) for share in shares)
        if all_add_to_it and all(signed.get(name) == amount for name, amount in excess.items()):
            return 1.0 if excess.keys().isdisjoint(ORDINARY_RESOURCES) else _IN_SOME_RESOURCES
    return 0.0


def _chance(drift: Drift, ledger: Ledger, shares: list[Contribution], other_places: int) -> float:
    """An application has so few pods that any of them fits. What tells is that it is this application of them all."""
    return ledger.chance(shares) / (other_places + 1 if drift.of == "application" else 1)


def _controls(drift: Drift, elsewhere: list[Drift], finder: TraitFinder) -> list[tuple[Drift, Ledger]]:
    by_place: dict[str | None, list[Life]] = {}
    for life in finder.lives.all:
        by_place.setdefault(place_of(life, drift), []).append(life)
    return [(other, Ledger(other, by_place[other.place], finder)) for other in elsewhere if other.place in by_place]


def _tried_elsewhere(guess: Guess, controls: list[tuple[Drift, Ledger]]) -> tuple[float, list[Contribution]]:
    """What the other totals add to the belief in a guess, and its shares in those that it explains."""
    gain, explained, contradictions = 1.0, [], 0
    for other, ledger in controls:
        shares = ledger.shares_of(guess)
        if shares and other.excess and _fit(shares, other.excess):
            gain = min(gain / _chance(other, ledger, shares, len(controls)), _CERTAIN)
            explained += shares
        elif shares:
            contradictions += 1
    return gain * _NOT_ELSEWHERE**contradictions, explained
