"""What a check finds, and in which releases."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.eventstore.model.resources import Resource, format_resource


@dataclass(frozen=True)
class Problem:
    line: int
    text: str  # a clause, to be made a sentence
    remedy: str = ""
    subjects: tuple[str, ...] = ()
    against: tuple[int, str] | None = None  # the line that it conflicts with, and what that says
    releases: tuple[str, ...] = ()  # those in which it holds, if not all that are possible

    @property
    def fact(self) -> str:
        """What the line says, without what follows from that."""
        return re.split(r", (?:but|so|as|more than|which|even if) | \(counting ", self.text)[0]


def by_release(check: Callable[[str], Iterable[Problem]], possible: Sequence[str]) -> list[Problem]:
    """What holds in the newest possible release, which is the likeliest. No releases stands for any."""
    *older, newest = possible or RELEASES
    if not (problems := list(dict.fromkeys(check(newest)))):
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
    """As in `2 CPU, 4 Gi of memory`, where the point is one resource and not a pod's whole size."""
    shown = (
        f"no {'CPU' if name == 'vcore' else name}"
        if not resource.get(name)
        else format_resource({name: resource[name]}).removesuffix(" memory" * (name == "memory"))
        + " of memory" * (name == "memory")
        for name in names
    )
    return " and ".join(shown)


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def quoted(text: str) -> str:
    return f"`{text[:80]}`" if text else "an empty value"
