"""One or two things varied over several values, and the search for the smallest that meets a goal."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest.typed_yaml import suggestion
from ykreplay.eventstore.model.queue_tree import configured_amount
from ykreplay.eventstore.model.times import SECOND, parse_duration
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scenario.what_if.changes import Variation, changed
from ykreplay.replay.scenario.what_if.comparison import WORDS, Baseline, Comparison, spelled
from ykreplay.replay.scenario.what_if.outcomes import COUNTS
from ykreplay.replay.scenario.what_if.settings import Setting

MOST_POINTS = 50
_POINTS_OF_RANGE = {1: 8, 2: 5}  # by the number of things that are varied

_RANGE = re.compile(r"(\d{1,9})([A-Za-z]*)\.\.(\d{1,9})\2")
_GOAL = re.compile(r"(?:(.+):)?\s*(\w+)\s*(<=|<|=)\s*(\S+)")


class Goal(NamedTuple):
    """A figure's upper bound, in a queue and all below it."""

    queue: str
    figure: str
    most: float
    strict: bool = False

    def __str__(self) -> str:
        where = "every queue" if self.queue == "root" else self.queue
        return (
            f"{WORDS[self.figure]} {'under' if self.strict else 'at most'} {spelled(self.figure, self.most)} in {where}"
        )

    def is_met(self, comparison: Comparison) -> bool:
        """Whether the changed runs meet it. A shorter time does not count if fewer pods started."""
        for queue, before in comparison.baseline.unchanged.mean.items():
            after = comparison.changed.mean.get(queue, {})
            if within(queue, self.queue):
                value = after.get(self.figure)
                if value is None and before[self.figure] is None and after and not after["never_started"]:
                    continue
                if value is None or value > self.most or (self.strict and value == self.most):
                    return False
                if self.figure not in COUNTS and (after["never_started"] or 0) > (before["never_started"] or 0) + 0.5:
                    return False
        return True


def read_goal(text: str) -> Goal:
    match = _GOAL.fullmatch(text.strip())
    if not match:
        raise UsageError(f"{text!r} is not a goal such as 'root.etl:p95_wait<=10s'")
    if match[2] not in WORDS:
        raise UsageError(f"there is no figure {match[2]}; the figures are {', '.join(WORDS)}")
    try:
        most = float(match[4]) if re.fullmatch(r"\d+(\.\d+)?", match[4]) else parse_duration(match[4]) / SECOND
    except ValueError as error:
        raise UsageError(f"in the goal, {error}") from None
    return Goal((match[1] or "root").lower(), match[2], most, match[3] == "<")


@dataclass(frozen=True)
class Axis:
    """What is varied. A range has every whole number between its ends, with their unit."""

    name: str
    values: Sequence[str] | range
    unit: str
    apply: Callable[[Variation, str], Variation]

    def value(self, index: int) -> str:
        return f"{self.values[index]}{self.unit}"

    def indexes(self, points_of_range: int, smallest_first: bool) -> list[int]:
        """Those of the values to try: all of a list, and a few of a range."""
        last = len(self.values) - 1
        if isinstance(self.values, range):
            return sorted({round(last * step / (points_of_range - 1)) for step in range(points_of_range)})
        if smallest_first:
            return sorted(range(last + 1), key=lambda index: _size(self.value(index)))
        return list(range(last + 1))


def _whole(option: str, text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise UsageError(f"{option} takes a whole number, a list such as 1,2,4 or a range such as 0..8, not {text!r}")
    return int(text)


def _factor(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?[%x]?", text):
        raise UsageError(f"--load takes a factor such as 1.5 or 150%, or a list or range of them, not {text!r}")
    return float(text.rstrip("%x")) / (100 if text.endswith("%") else 1)


def _axis(name: str, text: str, apply: Callable[[Variation, str], Variation]) -> Axis:
    if ".." not in text:
        return Axis(name, list(dict.fromkeys(value.strip() for value in text.split(","))), "", apply)
    match = _RANGE.fullmatch(text.replace("%", "pc"))
    if not match or int(match[1]) >= int(match[3]):
        raise UsageError(f"{text!r} is not a range: give two rising whole numbers with one unit, such as 8Gi..64Gi")
    return Axis(name, range(int(match[1]), int(match[3]) + 1), match[2].replace("pc", "%"), apply)


def plan(
    base: Variation,
    settings: Sequence[Setting],
    add_nodes: object = None,
    remove_nodes: object = None,
    load: object = None,
) -> tuple[Variation, list[Axis]]:
    """Reads the options into a change, from those with one value, and an axis for each that has several."""
    axes = [_setting_axis(setting) for setting in settings]
    options: dict[str, tuple[object, Callable[[Variation, str], Variation]]] = {
        "added nodes": (add_nodes, lambda change, text: replace(change, add_nodes=_whole("--add-nodes", text))),
        "removed nodes": (remove_nodes, lambda change, t: replace(change, remove_nodes=_whole("--remove-nodes", t))),
        "load": (load, lambda change, text: replace(change, load=_factor(text))),
    }
    axes += [_axis(name, str(given), apply) for name, (given, apply) in options.items() if given is not None]
    varied = [axis for axis in axes if len(axis.values) > 1]
    if len(varied) > 2:
        raise UsageError(f"at most two things can be varied, not {enumerate_some(axis.name for axis in varied)}")
    if len(varied) == 2 and varied[0].name == varied[1].name:
        raise UsageError(f"{varied[0].name} is varied twice; give its values in one list")
    if prod(len(axis.indexes(_POINTS_OF_RANGE[len(varied)], False)) for axis in varied) > MOST_POINTS:
        raise LimitExceeded(f"a sweep takes at most {MOST_POINTS} values, or pairs of values")
    for axis in axes:
        if axis not in varied:
            base = axis.apply(base, axis.value(0))
    return base, varied


def _setting_axis(setting: Setting) -> Axis:
    def apply(change: Variation, value: str) -> Variation:
        return replace(change, settings=(*change.settings, setting._replace(value=value)))

    return _axis(f"{setting.queue}:{setting.key}", setting.value, apply)


@dataclass(frozen=True)
class Sweep:
    varied: list[str]  # one name, or two for a grid
    cells: dict[tuple[str, ...], Comparison]  # by the value of each
    goal: Goal | None = None

    @property
    def name(self) -> str:
        return " and ".join(self.varied)

    @cached_property
    def points(self) -> dict[str, Comparison]:
        """By value. In a grid that is both values, as in `24, 2`."""
        return {", ".join(values): point for values, point in self.cells.items()}

    def meets_goal(self, point: Comparison) -> bool:
        """Never where the model is not trusted."""
        return self.goal is not None and point.trusted is not False and self.goal.is_met(point)

    @property
    def found(self) -> str | None:
        """The first value that meets the goal."""
        return next((value for value, point in self.points.items() if self.meets_goal(point)), None)

    @property
    def chosen(self) -> Comparison:
        """The point that was found, or else the last."""
        return self.points[self.found or list(self.points)[-1]]

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each point and queue."""
        return [
            dict(zip(self.varied, values, strict=True)) | row
            for values, point in self.cells.items()
            for row in point.rows()
            if row.pop("side") == "changed"
        ]

    def to_json(self) -> dict[str, Any]:
        points = []
        for (values, point), value in zip(self.cells.items(), self.points, strict=True):
            told = {"value": value, "values": dict(zip(self.varied, values, strict=True)), "groups": point.changed.mean}
            goal = {"meets_goal": self.goal.is_met(point)} if self.goal else {}
            points.append(told | {"effects": [vars(effect) for effect in point.effects]} | goal)
        search = {"goal": str(self.goal), "found": self.found} if self.goal else {}
        return self.chosen.to_json() | {"varied": self.name, "sweep": points} | search

    def __repr__(self) -> str:
        search = f"; {self.goal}: {self.found or 'not found'}" if self.goal else ""
        return f"<Sweep of {self.name}, {len(self.cells)} points{search}>"


def sweep(baseline: Baseline, base: Variation, axes: Sequence[Axis], goal: Goal | None = None) -> Sweep:
    """Tries the values of one axis, or each pair of two. A lone range is bisected to the first that meets a goal."""

    def values_at(indexes: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(axis.value(index) for axis, index in zip(axes, indexes, strict=True))

    def change_at(indexes: tuple[int, ...]) -> Variation:
        change = base
        for axis, value in zip(axes, values_at(indexes), strict=True):
            change = axis.apply(change, value)
        return change

    queues = {application.queue_path for application in baseline.scenario.applications}
    if goal and not any(within(queue, goal.queue) for queue in queues):
        raise UsageError(f"the goal's queue {goal.queue} has no pods{suggestion(goal.queue, sorted(queues))}")
    cells = list(product(*(axis.indexes(_POINTS_OF_RANGE[len(axes)], goal is not None) for axis in axes)))
    for cell in cells:  # so that a mistake in any value costs no run
        changed(baseline.scenario, change_at(cell))
    tried = {cell: baseline.what_if(change_at(cell)) for cell in cells}
    if goal and len(axes) == 1 and isinstance(axes[0].values, range):
        high = next((cell[0] for cell in cells if goal.is_met(tried[cell])), 0)
        low = max((cell[0] for cell in cells if cell[0] < high), default=high)
        while high - low > 1:
            middle = (low + high) // 2
            tried[middle,] = baseline.what_if(change_at((middle,)))
            low, high = (low, middle) if goal.is_met(tried[middle,]) else (middle, high)
        cells = sorted(tried)
    return Sweep([axis.name for axis in axes], {values_at(cell): tried[cell] for cell in cells}, goal)


def _size(value: str) -> float:
    """The key that sorts values by amount. Those that are not amounts keep their order, and come last."""
    amount = configured_amount("vcore", value)
    return float("inf") if amount is None else amount
