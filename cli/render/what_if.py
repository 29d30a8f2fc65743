"""A comparison of runs, or a sweep, for a person to read."""

from collections.abc import Iterable, Iterator

from ykreplay.cli.render.gauges import bar
from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.what_if.comparison import WORDS, Comparison, spelled
from ykreplay.replay.scenario.what_if.outcomes import COUNTS, TIMES, Figures
from ykreplay.replay.scenario.what_if.sweep import Sweep

_VERDICTS = {"gains": "green", "loses": "red", "mixed": "yellow", "same": "dim"}
_BAR_WIDTH = 24
_MOST_DOUBTS = 8


def answer_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    yield from opening_lines(answer)
    if not isinstance(answer, Sweep):
        yield from _side_by_side(answer)
    elif len(answer.varied) == 1:
        yield from _curves(answer)
    else:
        yield from _grids(answer)
    yield from outcome_lines(answer)
    yield from caveat_lines(answer)


def chosen(answer: Comparison | Sweep) -> Comparison:
    return answer.chosen if isinstance(answer, Sweep) else answer


def opening_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    comparison = chosen(answer)
    yield from _doubts(comparison)
    yield [(f"Varied: {answer.name}" if isinstance(answer, Sweep) else f"Changed: {answer.change}", "bold")]
    runs = len(comparison.changed.outcomes)
    averaged = f"the mean of {runs} runs" if runs > 1 else "of one run"
    yield f"Simulated: {_workloads(answer)}. The model's figures are {averaged}."
    if comparison.trusted is None:
        yield "A scenario has nothing observed to check the model against."
    yield ""


def _workloads(answer: Comparison | Sweep) -> str:
    points = answer.points.values() if isinstance(answer, Sweep) else [answer]
    before = _size_of([chosen(answer).baseline.scenario])
    after = _size_of([point.changed.scenario for point in points])
    return before if before == after else f"{before} unchanged, and {after} changed"


def _size_of(scenarios: list[Scenario]) -> str:
    def between(numbers: list[int], noun: str) -> str:
        most = count(max(numbers), noun)
        return most if min(numbers) == max(numbers) else f"{min(numbers):,} to {most}"

    pods = [sum(len(application.pods) for application in scenario.applications) for scenario in scenarios]
    return f"{between(pods, 'pod')} on {between([len(scenario.nodes) for scenario in scenarios], 'node')}"


def outcome_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    if not isinstance(answer, Sweep):
        yield from _effects(answer)
        return
    yield from _gains_by_value(answer)
    if answer.goal and answer.chosen.trusted is not False:
        yield ""
        if answer.found is None:
            yield [(f"No value that was tried gives {answer.goal}.", "bold")]
            return
        values = next(values for values, point in answer.cells.items() if point is answer.chosen)
        found = " with ".join(f"{name}={value}" for name, value in zip(answer.varied, values, strict=True))
        yield [(f"{found} is the smallest value tried that gives {answer.goal}.", "bold")]
        yield from _effects(answer.chosen)


def _gains_by_value(sweep: Sweep) -> Iterator[Line]:
    values_by_summary: dict[str, list[str]] = {}
    for value, point in sweep.points.items():
        if point.summary:
            values_by_summary.setdefault(point.summary, []).append(value if len(sweep.varied) == 1 else f"({value})")
    if values_by_summary:
        yield [(f"Who gains and who loses, by {sweep.name}", "bold")]
    for summary, values in values_by_summary.items():
        yield f"  At {enumerate_some(values, len(values))}: {summary}."


def caveat_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    comparison = chosen(answer)
    rejections = comparison.changed.rejections.most_common(_MOST_DOUBTS)
    yield from _listed("Rejected", [f"{count(number, 'application')}: {reason}" for reason, number in rejections])
    yield from _listed("Not modelled", comparison.not_modelled)
    yield from _listed("Assumed", comparison.baseline.scenario.assumptions)


def _doubts(comparison: Comparison) -> Iterator[Line]:
    if doubts := comparison.baseline.doubts:
        yield [("The model does not reproduce what was observed, so do not act on these figures.", "bold yellow")]
        yield from (f"  {doubt}" for doubt in doubts[:_MOST_DOUBTS])
        if len(doubts) > _MOST_DOUBTS:
            yield f"  and {len(doubts) - _MOST_DOUBTS} more, which --json lists"
        yield ""


def shown_figures(sides: Iterable[Figures | None]) -> list[str]:
    """A count that is zero throughout goes without saying."""
    known = list(filter(None, sides))
    return [*TIMES, *(name for name in COUNTS if any(figures[name] for figures in known))]


def _cell(figures: Figures | None, name: str) -> str | None:
    return spelled(name, figures[name]) if figures and figures[name] is not None else None


def _sides(comparison: Comparison) -> list[str]:
    sides = ["unchanged"] if comparison.trusted is None else ["observed", "unchanged"]
    if comparison.changed is not comparison.baseline.unchanged:
        sides.append("changed")
    return sides


def spread_in_words(name: str, ends: Iterable[float]) -> str:
    """The range of single runs, or nothing if they agree."""
    texts = dict.fromkeys(spelled(name, end) for end in ends)
    return " to ".join(texts) if len(texts) > 1 else ""


def _side_by_side(comparison: Comparison) -> list[Line]:
    sides = _sides(comparison)
    rows: list[list[str | None]] = [
        ["queue", "", *sides, "single runs" if len(comparison.changed.outcomes) > 1 else ""]
    ]
    for queue, group in comparison.groups.items():
        for name in ("pods", *shown_figures(group.values())):
            cells = [_cell(group[side], name) for side in sides]
            spread = spread_in_words(name, comparison.changed.spread(queue).get(name, ()))
            rows.append([queue if name == "pods" else "", WORDS.get(name, name), *cells, spread])
    return table(rows)


def _effects(comparison: Comparison) -> Iterator[Line]:
    if comparison.summary:
        yield ""
        yield [(f"With this change, {comparison.summary}.", "bold")]
    for effect in sorted(comparison.effects, key=lambda effect: list(_VERDICTS).index(effect.verdict)):
        yield [(f"{effect.verdict:<6}", _VERDICTS[effect.verdict]), f"{effect.queue}: {effect.text}"]


def sides_of(answer: Comparison | Sweep, queue: str) -> dict[str, Figures | None]:
    """The figures of one queue, for each run that is compared."""
    comparison = chosen(answer)
    group = comparison.groups[queue]
    if isinstance(answer, Sweep):
        points = {value: point.changed.mean.get(queue) for value, point in answer.points.items()}
        return {side: group[side] for side in ("observed", "unchanged") if group[side]} | points
    return {side: group[side] for side in _sides(comparison)}


def drawn_figure(sweep: Sweep) -> str:
    return sweep.goal.figure if sweep.goal else "mean_wait"


def grid_of(sweep: Sweep) -> dict[str, dict[str, Comparison]]:
    """The points of a sweep of two things, by the first value and then the second."""
    grid: dict[str, dict[str, Comparison]] = {}
    for (first, second), point in sweep.cells.items():
        grid.setdefault(first, {})[second] = point
    return grid


def grid_title(sweep: Sweep, queue: str) -> str:
    drawn = drawn_figure(sweep)
    return f"{WORDS[drawn]} in {queue} (unchanged: {_cell(sweep.chosen.groups[queue]['unchanged'], drawn) or 'none'})"


def grid_cell(sweep: Sweep, point: Comparison, queue: str) -> str:
    """A time is of the pods that started, so those that did not stand beside it."""
    figures, drawn = point.changed.mean.get(queue), drawn_figure(sweep)
    text = _cell(figures, drawn) or "-"
    if figures and figures["never_started"] and drawn in TIMES:
        text += f" ({_cell(figures, 'never_started')} not started)"
    return f"{text} *" if sweep.meets_goal(point) else text


def _grids(sweep: Sweep) -> Iterator[Line]:
    grid = grid_of(sweep)
    for queue in sweep.chosen.groups:
        rows = [[" \\ ".join(sweep.varied), *next(iter(grid.values()))]]
        rows += [[value, *(grid_cell(sweep, point, queue) for point in row.values())] for value, row in grid.items()]
        yield [(grid_title(sweep, queue), "bold")]
        yield from [*table(rows, indent="  "), ""]
    if sweep.found:
        yield from ["* meets the goal", ""]


def _curves(sweep: Sweep) -> Iterator[Line]:
    drawn = drawn_figure(sweep)
    for queue in sweep.chosen.groups:
        sides = sides_of(sweep, queue)
        names = shown_figures(sides.values())
        heights = {label: (figures and figures[drawn]) or 0 for label, figures in sides.items()}
        rows = [[queue, *map(WORDS.get, names), f"curve of {WORDS[drawn]}"]]
        for label, figures in sides.items():
            cells = [_cell(figures, name) for name in names]
            rows.append([f"  {label}", *cells, _bar(heights[label], heights.values())])
        yield from [*table(rows), ""]


def _bar(height: float, heights: Iterable[float]) -> str:
    return bar(height / (max(heights) or 1), _BAR_WIDTH)


def _listed(title: str, sentences: list[str]) -> Iterator[Line]:
    if sentences:
        yield ""
        yield [(title, "bold")]
        yield from (f"  {sentence}" for sentence in sentences)
