"""Evidence from a configuration or a manifest: lines of a file, with no time and no run."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.evidence import Evidence, Story
from ykreplay.replay.diagnosis.findings import Link, Remedy, cite
from ykreplay.replay.scheduling.preflight.problems import Problem

_MAX_CITED = 100


class FileProblem(Evidence):
    """The problems of one file that have one remedy."""

    is_about_a_file: ClassVar[bool] = True

    summary: str
    chain: list[Link]
    advice: str
    names: list[str]
    doubt: str = ""

    @property
    def label(self) -> str:
        return self.names[0] if self.names else "the file"

    @property
    def key(self) -> str:
        return f"{self.pattern} {self.first.seq}:{self.chain[0].line} {self.summary}"

    @property
    def scope(self) -> str:
        return self.key

    @property
    def subjects(self) -> list[str | None]:
        return list(self.names)

    def tell(self) -> Story:
        remedy = Remedy("configure", self.advice) if self.advice else None
        return Story(self.summary, list(self.chain), remedy, self.doubt)


def file_problems(
    pattern: str, problems: Iterable[Problem], file: Mark, other: Mark | None = None, lead: str = "", doubt: str = ""
) -> Iterator[FileProblem]:
    """`other` is the file of what a problem conflicts with, if that is another. `lead` goes before the summary."""
    alike: dict[object, list[Problem]] = {}
    for problem in problems:
        alike.setdefault((problem.remedy or problem.text, problem.releases), []).append(problem)
    for first, *more in alike.values():
        chain = []
        for problem in (first, *more[:_MAX_CITED]):
            chain += cite(file, problem.fact, line=problem.line)
            if problem.against:
                line, text = problem.against
                chain += cite(other or file, text, line=line)
        names = list(dict.fromkeys(name for problem in (first, *more) for name in problem.subjects))
        summary = lead + first.text + (f" (and {len(more):,} more)" if more else "")
        yield FileProblem(pattern, file, summary, chain, first.remedy, names, doubt or _only_in(first.releases))


def _only_in(releases: tuple[str, ...]) -> str:
    if not releases:
        return ""
    span = releases[0] if len(releases) == 1 else f"{releases[0]} to {releases[-1]}"
    return f"This holds in {span}, and the release is not known; --release would settle it."
