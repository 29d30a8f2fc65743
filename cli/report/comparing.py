"""The pages of `compare` and `what-if`: their sentences, and each group's figures side by side."""

import itertools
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
from ykreplay.replay.scenario.what_if.outcomes import COUNTS, TIMES, Figures, Runs
from ykreplay.replay.scenario.what_if.sweep import Sweep

_MAX_GROUPS, _MAX_DIFFERENCES = 100, 100
_MAX_ROWS = 1000  # of all tables together; a sweep has one for each value
_TONES = {"green": "gains", "red": "loses", "yellow": "mixed", "dim": "same", "bold yellow": "notice", "bold": "strong"}

Sides = Mapping[str, Figures | None]


def what_if_page(answer: Comparison | Sweep, redacted: bool = False) -> str:
    comparison = what_if.chosen(answer)
    groups = {queue: what_if.sides_of(answer, queue) for queue in comparison.groups}
    points = answer.points if isinstance(answer, Sweep) else {"changed": answer}
    runs = {"unchanged": comparison.baseline.unchanged} | {label: point.changed for label, point in points.items()}
    tables = _tables(groups, runs)
    varied, grids = [], {}
    if isinstance(answer, Sweep):
        varied = list(map(_with_unit, answer.varied))
        if len(varied) == 2:
            grids = {queue: _grid(answer, queue) for queue in tables["tables"]}
    return page(
        "sides",
        "YuniKorn what-if",
        redacted=redacted,
        opening=_paragraphs([*what_if.opening_lines(answer), *what_if.outcome_lines(answer)]),
        closing=_paragraphs(what_if.caveat_lines(answer)),
        varied=varied,
        grids=grids,
        spread=len(comparison.changed.outcomes) > 1,
        **tables,
    )


def _with_unit(varied: str) -> str:
    """Other amounts bring their unit with them, or are counts."""
    if varied == "load":
        return "load (times the recorded one)"
    return f"{varied} (CPU)" if varied.endswith(".vcore") else varied


def _grid(sweep: Sweep, queue: str) -> dict[str, Any]:
    def cell(point: Comparison) -> dict[str, str]:
        drawn = what_if.drawn_figure(sweep)
        return {
            "text": what_if.grid_cell(sweep, point, queue),
            "spread": what_if.spread_in_words(drawn, point.changed.spread(queue).get(drawn, ())),
            "verdict": next((effect.verdict for effect in point.effects if effect.queue == queue), ""),
        }

    grid = what_if.grid_of(sweep)
    rows = {value: list(map(cell, row.values())) for value, row in grid.items()}
    return {"title": what_if.grid_title(sweep, queue), "columns": list(next(iter(grid.values()))), "rows": rows}


def compare_page(contrast: Contrast, names: tuple[str, str], redacted: bool = False) -> str:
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
        redacted=redacted,
        varied=[],
        grids={},
        spread=False,
        opening=_paragraphs(opening),
        closing=_paragraphs([*closing, *contrast.notes]),
        **_tables(groups, runs={}),
    )


def _paragraphs(lines: Iterable[Line]) -> list[dict[str, str]]:
    """A terminal's colour or indent becomes a class, and a coloured word before a sentence its badge."""
    found = []
    for line in filter(plain, lines):
        first, *rest = [line] if isinstance(line, str) else line
        word, style = (first, "") if isinstance(first, str) else first
        tone = _TONES.get(style, "item" if word.startswith(" ") else "")
        found.append({"tone": tone, "badge": word.strip() if rest else "", "text": plain(rest or line).strip()})
    return found


def _tables(groups: Mapping[str, Sides], runs: Mapping[str, Runs]) -> dict[str, Any]:
    """`runs` are those behind each simulated side. Times are spelled as each command prints them."""

    def pods(name: str) -> float:
        return max((side["pods"] or 0 for side in groups[name].values() if side), default=0)

    most = min(_MAX_GROUPS, _MAX_ROWS // max(map(len, groups.values()), default=1))
    names = sorted(groups, key=pods, reverse=True)[:most]
    every = [side for name in names for side in groups[name].values() if side]
    figures = ["pods", *TIMES, *(name for name in COUNTS if any(side.get(name) for side in every))]

    def column(name: str, figure: str) -> list[dict[str, Any]]:
        values = {label: side.get(figure) if side else None for label, side in groups[name].items()}
        ranges = {label: runs[label].spread(name).get(figure, ()) for label in values if label in runs}
        top = max(filter(None, [*values.values(), *itertools.chain(*ranges.values())]), default=1)
        return [
            {
                "text": _spelled(figure, value, exact=bool(runs)),
                "share": round(100 * (value or 0) / top, 1),
                "spread": what_if.spread_in_words(figure, ranges.get(label, ())),
                "ends": [round(100 * end / top, 1) for end in ranges.get(label, ())],
            }
            for label, value in values.items()
        ]

    def table(name: str) -> dict[str, Any]:
        rows = zip(*(column(name, figure) for figure in figures), strict=True)
        return dict(zip(groups[name], rows, strict=True))

    headings = [WORDS.get(figure, figure) for figure in figures]
    return {"headings": headings, "tables": {name: table(name) for name in names}, "all": len(groups)}


def _spelled(figure: str, value: float | None, exact: bool) -> str | None:
    if value is None:
        return None
    return seconds(value) if figure in TIMES and not exact else spelled(figure, value)
