"""A comparison of runs, or a sweep, for a person to read."""

from collections.abc import Iterable, Iterator

from ykreplay.cli.render.gauges import bar
from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.replay.scenario.what_if.comparison import WORDS, Comparison, spelled
from ykreplay.replay.scenario.what_if.outcomes import COUNTS, TIMES, Figures
from ykreplay.replay.scenario.what_if.sweep import Sweep

_VERDICTS = {"gains": "green", "loses": "red", "mixed": "yellow", "same": "dim"}
_BAR_WIDTH = 24
_MOST_DOUBTS = 8


def answer_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    yield from opening_lines(answer)
    yield from _sweep(answer) if isinstance(answer, Sweep) else _side_by_side(answer)
    yield from outcome_lines(answer)
    yield from caveat_lines(answer)


def _chosen(answer: Comparison | Sweep) -> Comparison:
    return answer.chosen if isinstance(answer, Sweep) else answer


def opening_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    yield from _doubts(_chosen(answer))
    what = f"Varied: {answer.name}" if isinstance(answer, Sweep) else f"Changed: {answer.change}"
    yield from _heading(_chosen(answer), what)


def outcome_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    if not isinstance(answer, Sweep):
        yield from _effects(answer)
    elif answer.goal and answer.chosen.trusted is not False:
        if answer.found is None:
            yield [(f"No value that was tried gives {answer.goal}.", "bold")]
            return
        yield [(f"{answer.name}={answer.found} is the smallest value tried that gives {answer.goal}.", "bold")]
        yield from _effects(answer.chosen)


def caveat_lines(answer: Comparison | Sweep) -> Iterator[Line]:
    comparison = _chosen(answer)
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


def _heading(comparison: Comparison, what: str) -> Iterator[Line]:
    scenario, runs = comparison.baseline.scenario, len(comparison.changed.outcomes)
    pods = count(sum(len(application.pods) for application in scenario.applications), "pod")
    averaged = f"the mean of {runs} runs" if runs > 1 else "of one run"
    yield [(what, "bold")]
    yield f"Simulated: {pods} on {count(len(scenario.nodes), 'node')}. The model's figures are {averaged}."
    if comparison.trusted is None:
        yield "A scenario has nothing observed to check the model against."
    yield ""


def shown_figures(sides: Iterable[Figures | None]) -> list[str]:
    """A count that is zero throughout goes without saying."""
    known = list(filter(None, sides))
    return [*TIMES, *(name for name in COUNTS if any(figures[name] for figures in known))]


def _cell(figures: Figures | None, name: str) -> str | None:
    return spelled(name, figures[name]) if figures and figures[name] is not None else None


def _sides(comparison: Comparison) -> list[str]:
    sides = ["observed"] * (comparison.trusted is not None) + ["unchanged"]
    return sides + ["changed"] * (comparison.changed is not comparison.baseline.unchanged)


def _side_by_side(comparison: Comparison) -> list[Line]:
    sides = _sides(comparison)
    rows: list[list[str | None]] = [["queue", "", *sides, "single runs" * (len(comparison.changed.outcomes) > 1)]]
    for queue, group in comparison.groups.items():
        for name in ("pods", *shown_figures(group.values())):
            ends = dict.fromkeys(spelled(name, end) for end in comparison.changed.spread(queue).get(name, ()))
            cells = [*(_cell(group[side], name) for side in sides), " to ".join(ends) * (len(ends) > 1)]
            rows.append([queue * (name == "pods"), WORDS.get(name, name), *cells])
    return table(rows)


def _effects(comparison: Comparison) -> Iterator[Line]:
    if comparison.effects:
        yield ""
    for effect in sorted(comparison.effects, key=lambda effect: list(_VERDICTS).index(effect.verdict)):
        yield [(f"{effect.verdict:<6}", _VERDICTS[effect.verdict]), f"{effect.queue}: {effect.text}"]


def sides_of(answer: Comparison | Sweep, queue: str) -> dict[str, Figures | None]:
    """The figures of one queue, for each run that is compared."""
    comparison = _chosen(answer)
    group = comparison.groups[queue]
    if isinstance(answer, Sweep):
        points = {value: point.changed.mean.get(queue) for value, point in answer.points.items()}
        return {side: group[side] for side in ("observed", "unchanged") if group[side]} | points
    return {side: group[side] for side in _sides(comparison)}


def _sweep(sweep: Sweep) -> Iterator[Line]:
    drawn = sweep.goal.figure if sweep.goal else "mean_wait"
    for queue in sweep.chosen.groups:
        rows = sides_of(sweep, queue)
        names = shown_figures(rows.values())
        heights = {label: (figures and figures[drawn]) or 0 for label, figures in rows.items()}
        yield from table(
            [
                [queue, *map(WORDS.get, names), f"curve of {WORDS[drawn]}"],
                *(
                    [f"  {label}", *(_cell(figures, name) for name in names), _bar(heights[label], heights.values())]
                    for label, figures in rows.items()
                ),
            ]
        )
        yield ""


def _bar(height: float, heights: Iterable[float]) -> str:
    return bar(height / (max(heights) or 1), _BAR_WIDTH)


def _listed(title: str, sentences: list[str]) -> Iterator[Line]:
    if sentences:
        yield ""
        yield [(title, "bold")]
        yield from (f"  {sentence}" for sentence in sentences)
