"""How far to trust a match, so that a coincidence does not pass for a cause.

Among hundreds of traits, one may fit by chance. So each kind of trait has a weight before looking, which the traits
of that kind divide among them, and one weight is kept for a cause that the evidence does not show. A match is named
only if it then outweighs that three to one, and all other matches together too.
"""

import math
from collections import Counter
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.resources import Resource

Plausibility = Literal["counted again", "at the books", "notable", "borrowed", "incidental", "pair"]


class Kind(NamedTuple):
    weight: float
    fewest: int  # traits that divide it, since a small incident shows only some of those that could be to blame


KINDS: dict[Plausibility, Kind] = {
    "counted again": Kind(1.5, 1),  # a life takes for a second time the step that puts it into the total
    "at the books": Kind(0.4, 5),  # an unusual step at the very moment when the total should change
    "notable": Kind(0.25, 8),
    "borrowed": Kind(0.06, 8),  # something that happened around the life
    "incidental": Kind(0.03, 20),
    "pair": Kind(0.03, 20),  # two notable traits together
}
_UNSEEN_CAUSE = 0.5
_ODDS = 3

_MAX_DRAWN = 8
_MAX_SIZES = 30


def weight_of(plausibility: Plausibility, traits: int) -> float:
    """That of one trait, where there are so many of its kind."""
    kind = KINDS[plausibility]
    return kind.weight / max(traits, kind.fewest)


def convinces(support: float, rivals: float = 0.0) -> bool:
    """`support` is a trait's weight, divided by the chance that it fits by accident."""
    return support >= _ODDS * max(_UNSEEN_CAUSE, rivals)


def chance_of_sum(amounts: list[Resource], sizes: list[Resource], names: list[str]) -> float:
    """That some other lives, of those with these sizes, would make the same sum in the named resources."""

    def vector(resource: Resource) -> tuple[int, ...]:
        return tuple(abs(resource.get(name, 0)) for name in names)

    # Small groups are commoner than large ones: each doubling of their size is taken to be as likely.
    so_many = 1 / (len(amounts) * (1 + math.log(len(sizes))))
    drawn = amounts[:_MAX_DRAWN]
    target = tuple(map(sum, zip(*map(vector, drawn), strict=True)))
    common = Counter(map(vector, sizes)).most_common(_MAX_SIZES)
    chances: dict[tuple[int, ...], float] = {target: 1.0}  # by what is still missing
    for _ in drawn:
        after: dict[tuple[int, ...], float] = {}
        for missing, chance in chances.items():
            for size, lives in common:
                left = tuple(lacking - amount for lacking, amount in zip(missing, size, strict=True))
                if min(left) >= 0:
                    after[left] = after.get(left, 0) + chance * lives / len(sizes)
        chances = dict(Counter(after).most_common(_MAX_SIZES**2))
    return so_many * max(chances.get((0,) * len(names), 0), 1 / len(sizes) ** min(len(drawn), 2))


def chance_of_sharing(subjects: int, holders: int, everyone: int) -> float:
    """That so many lives, taken at random from everyone, would all be among the holders of a trait."""
    return max(math.exp(_log_ways(holders, subjects) - _log_ways(everyone, subjects)), 1e-12)


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
