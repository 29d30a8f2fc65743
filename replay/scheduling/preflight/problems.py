"""What a check finds, and in which releases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.eventstore.model.resources import Resource, format_amount, unit_of


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a line of a file."""

    line: int
    fact: str  # what the line says, as a clause
    remedy: str = ""
    subjects: tuple[str, ...] = ()
    against: tuple[int, str] | None = None  # the line that it conflicts with, and what that says
    _: KW_ONLY
    sequel: str = ""  # the rest of the sentence: why that is wrong, or what follows from it
    releases: tuple[str, ...] = ()  # those in which it holds, if not all that are possible

    @property
    def text(self) -> str:
        return self.fact + self.sequel


def by_release(check: Callable[[str], Iterable[Problem]], possible: Sequence[str]) -> list[Problem]:
    """What holds in the newest possible release, which is the likeliest. No releases stands for any."""
    *older, newest = possible or RELEASES
    problems = list(dict.fromkeys(check(newest)))
    if not problems:
        return []
    others = {release: set(check(release)) for release in older}
    found = []
    for problem in sorted(problems, key=lambda problem: problem.line):
        holding = [release for release in older if problem in others[release]]
        found.append(problem if holding == older else replace(problem, releases=(*holding, newest)))
    return found


def above(resource: Resource, bound: Resource) -> list[str]:
    """The names in which it is larger. A name that the bound lacks is not bounded."""
    return [name for name, amount in resource.items() if amount > bound.get(name, amount)]


def amounts(resource: Resource, names: Iterable[str]) -> str:
    """Some of its resources in words, as in `2 CPU and 4 Gi of memory`."""
    return " and ".join(_amount(name, resource.get(name, 0)) for name in names)


def _amount(name: str, amount: int) -> str:
    if not amount:
        return f"no {unit_of(name)}"
    return f"{format_amount(name, amount)} {'of memory' if name == 'memory' else unit_of(name)}"


def listed(names: list[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def quoted(text: str) -> str:
    return f"`{text[:80]}`" if text else "an empty value"
