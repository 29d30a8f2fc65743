"""The pages of `compare` and `what-if`: their sentences, and each group's figures side by side."""

from collections.abc import Iterable, Mapping
from typing import Any

from ykreplay.cli.render import what_if
from ykreplay.cli.render.findings import chain
from ykreplay.cli.render.gauges import seconds
from ykreplay.cli.render.statistics import span_in_words
from ykreplay.cli.render.terminal import Line, count, plain
from ykreplay.cli.report.page import page
from ykreplay.replay.questions.compare import Contrast
from ykreplay.replay.scenario.what_if.comparison import WORDS, Comparison, spelled
from ykreplay.replay.scenario.what_if.outcomes import COUNTS, TIMES, Figures
from ykreplay.replay.scenario.what_if.sweep import Sweep

_MAX_GROUPS, _MAX_DIFFERENCES = 100, 100
_MAX_ROWS = 1000  # of all tables together; a sweep has one for each value
_TONES = {"green": "gains", "red": "loses", "yellow": "mixed", "dim": "same", "bold yellow": "notice", "bold": "strong"}

Sides = Mapping[str, Figures | None]


def what_if_page(answer: Comparison | Sweep) -> str:
    comparison = answer.chosen if isinstance(answer, Sweep) else answer
    groups = {queue: what_if.sides_of(answer, queue) for queue in comparison.groups}
    return page(
        "sides",
        "YuniKorn what-if",
        opening=_paragraphs([*what_if.opening_lines(answer), *what_if.outcome_lines(answer)]),
        closing=_paragraphs(what_if.caveat_lines(answer)),
        **_tables(groups, exact=True),
    )


def compare_page(contrast: Contrast, names: tuple[str, str]) -> str:
    sides = {"A": contrast.a, "B": contrast.b}
    opening: list[Line] = [
        f"{label}: {name}, {span_in_words(side)}" for name, (label, side) in zip(names, sides.items(), strict=True)
    ]
    opening += [
        [(f"{label}: {notice}.", "bold yellow")] for label, side in sides.items() for notice in side.incident.notices()
    ]
    opening.append([("What differs" if contrast.differences else "No difference worth naming.", "bold")])
    opening += [f"  {difference.text}" for difference in contrast.differences[:_MAX_DIFFERENCES]]
    if (more := len(contrast.differences) - _MAX_DIFFERENCES) > 0:
        opening.append(f"  and {count(more, 'smaller difference')}")
    closing: list[Line] = []
    if found := contrast.divergence:
        closing += [[(found.text, "bold")], "In A:", *map(plain, chain(found.a)), "In B:", *map(plain, chain(found.b))]
    groups = {name: {"A": group["a"], "B": group["b"]} for name, group in contrast.groups.items()}
    return page(
        "sides",
        "YuniKorn comparison",
        opening=_paragraphs(opening),
        closing=_paragraphs([*closing, *contrast.notes]),
        **_tables(groups, exact=False),
    )


def _paragraphs(lines: Iterable[Line]) -> list[dict[str, str]]:
    """A terminal's colour or indent becomes a class, and a coloured word before a sentence its badge."""
    found = []
    for line in filter(plain, lines):
        first, *rest = [line] if isinstance(line, str) else line
        word, style = (first, "") if isinstance(first, str) else first
        tone = _TONES.get(style, "item" if word.startswith(" ") else "")
        found.append({"tone": tone, "badge": word.strip() * bool(rest), "text": plain(rest or line).strip()})
    return found


def _tables(groups: Mapping[str, Sides], exact: bool) -> dict[str, Any]:
    """Times are spelled as each command prints them."""

    def pods(name: str) -> float:
        return max((side["pods"] or 0 for side in groups[name].values() if side), default=0)

    most = min(_MAX_GROUPS, _MAX_ROWS // max(map(len, groups.values()), default=1))
    names = sorted(groups, key=pods, reverse=True)[:most]
    every = [side for name in names for side in groups[name].values() if side]
    figures = ["pods", *TIMES, *(name for name in COUNTS if any(side.get(name) for side in every))]

    def cell(side: Figures | None, figure: str, top: float) -> dict[str, Any]:
        value = side.get(figure) if side else None
        text = None if value is None else spelled(figure, value) if exact or figure not in TIMES else seconds(value)
        return {"text": text, "share": round(100 * (value or 0) / (top or 1), 1)}

    def table(sides: Sides) -> dict[str, list[dict[str, Any]]]:
        tops = [max((side.get(figure) or 0 for side in sides.values() if side), default=0) for figure in figures]
        return {label: [cell(side, *pair) for pair in zip(figures, tops, strict=True)] for label, side in sides.items()}

    headings = [WORDS.get(figure, figure) for figure in figures]
    return {"headings": headings, "tables": {name: table(groups[name]) for name in names}, "all": len(groups)}
