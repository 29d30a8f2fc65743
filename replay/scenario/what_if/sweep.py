"""One thing varied over several values, and the search for the smallest that meets a goal."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest.typed_yaml import suggestion
from ykreplay.eventstore.model.queue_tree import configured_amount
from ykreplay.eventstore.model.times import SECOND, parse_duration
from ykreplay.fsm.state import within
from ykreplay.replay.scenario.what_if.changes import Variation, changed
from ykreplay.replay.scenario.what_if.comparison import WORDS, Baseline, Comparison, spelled
from ykreplay.replay.scenario.what_if.outcomes import COUNTS
from ykreplay.replay.scenario.what_if.settings import read_setting

MOST_VALUES = 50
_POINTS = 8  # of a range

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
        values = list(dict.fromkeys(value.strip() for value in text.split(",")))
        if len(values) > MOST_VALUES:
            raise LimitExceeded(f"a sweep takes at most {MOST_VALUES} values")
        return Axis(name, values, "", apply)
    match = _RANGE.fullmatch(text.replace("%", "pc"))
    if not match or int(match[1]) >= int(match[3]):
        raise UsageError(f"{text!r} is not a range: give two rising whole numbers with one unit, such as 8Gi..64Gi")
    return Axis(name, range(int(match[1]), int(match[3]) + 1), match[2].replace("pc", "%"), apply)


def plan(
    base: Variation, settings: Sequence[str], add_nodes: object = None, remove_nodes: object = None, load: object = None
) -> tuple[Variation, Axis | None]:
    """Reads the options into a change, from those with one value, and the axis of the one that has several."""
    axes = [_setting_axis(text) for text in settings]
    options: dict[str, tuple[object, Callable[[Variation, str], Variation]]] = {
        "added nodes": (add_nodes, lambda change, text: replace(change, add_nodes=_whole("--add-nodes", text))),
        "removed nodes": (remove_nodes, lambda change, t: replace(change, remove_nodes=_whole("--remove-nodes", t))),
        "load": (load, lambda change, text: replace(change, load=_factor(text))),
    }
    axes += [_axis(name, str(given), apply) for name, (given, apply) in options.items() if given is not None]
    varied = [axis for axis in axes if len(axis.values) > 1]
    if len(varied) > 1:
        raise UsageError(f"only one thing can be varied at a time, not both {varied[0].name} and {varied[1].name}")
    for axis in axes:
        if axis not in varied:
            base = axis.apply(base, axis.value(0))
    return base, varied[0] if varied else None


def _setting_axis(text: str) -> Axis:
    setting = read_setting(text)

    def apply(change: Variation, value: str) -> Variation:
        return replace(change, settings=(*change.settings, setting._replace(value=value)))

    return _axis(f"{setting.queue}:{setting.key}", setting.value, apply)


@dataclass(frozen=True)
class Sweep:
    name: str
    points: dict[str, Comparison]  # by value
    goal: Goal | None = None

    @property
    def found(self) -> str | None:
        """The first value that meets the goal. None also where the model is not trusted."""
        met = (value for value, point in self.points.items() if self.goal and self.goal.is_met(point))
        return None if self.last.trusted is False else next(met, None)

    @property
    def last(self) -> Comparison:
        return list(self.points.values())[-1]

    @property
    def chosen(self) -> Comparison:
        return self.points.get(self.found or "", self.last)

    def to_json(self) -> dict[str, Any]:
        points = [
            {"value": value, "groups": point.changed.mean}
            | ({"meets_goal": self.goal.is_met(point)} if self.goal else {})
            for value, point in self.points.items()
        ]
        search = {"goal": str(self.goal), "found": self.found} if self.goal else {}
        return self.chosen.to_json() | {"varied": self.name, "sweep": points} | search


def sweep(baseline: Baseline, base: Variation, axis: Axis, goal: Goal | None = None) -> Sweep:
    """Tries each value of a list, or a few of a range. For a goal, it then bisects to the first that meets it."""
    last = len(axis.values) - 1
    if isinstance(axis.values, range):
        indexes = sorted({round(last * step / (_POINTS - 1)) for step in range(_POINTS)})
    else:
        indexes = sorted(range(last + 1), key=lambda index: _size(axis.value(index)) if goal else 0)
    queues = {application.queue_path for application in baseline.scenario.applications}
    if goal and not any(within(queue, goal.queue) for queue in queues):
        raise UsageError(f"the goal's queue {goal.queue} has no pods{suggestion(goal.queue, sorted(queues))}")
    for index in indexes:  # so that a mistake in any value costs no run
        changed(baseline.scenario, axis.apply(base, axis.value(index)))
    tried = {index: baseline.what_if(axis.apply(base, axis.value(index))) for index in indexes}
    if goal and isinstance(axis.values, range):
        high = next((index for index in indexes if goal.is_met(tried[index])), 0)
        low = max((index for index in indexes if index < high), default=high)
        while high - low > 1:
            middle = (low + high) // 2
            tried[middle] = baseline.what_if(axis.apply(base, axis.value(middle)))
            low, high = (low, middle) if goal.is_met(tried[middle]) else (middle, high)
        indexes = sorted(tried)
    return Sweep(axis.name, {axis.value(index): tried[index] for index in indexes}, goal)


def _size(value: str) -> float:
    """The key that sorts values by amount. Those that are not amounts keep their order, and come last."""
    amount = configured_amount("vcore", value)
    return float("inf") if amount is None else amount
