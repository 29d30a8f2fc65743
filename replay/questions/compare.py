"""What differs between two incidents, or two ranges of one, the weightiest first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ykreplay.eventstore.model.resources import format_resource, total
from ykreplay.eventstore.model.times import SECOND, format_duration
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.questions import configuration
from ykreplay.replay.questions.divergence import Divergence, first_divergence
from ykreplay.replay.questions.stats.figures import Figures
from ykreplay.replay.questions.stats.statistics import Statistics

# What was changed comes before what came of it.
_ORDER = ("release", "configuration", "nodes", "fault", "figure", "warning")
_TIMES = {"mean_wait": "mean wait", "p95_wait": "p95 wait", "mean_application_seconds": "mean time of an application"}
_COUNTS = {"pods": "pods", "never_started": "pods that never started", "preempted": "preempted pods"}
_COUNTS |= {"gang_timeouts": "gang timeouts"}
_LEAST_SHARE, _LEAST_SECONDS = 0.1, 0.5


class Difference(NamedTuple):
    kind: str
    text: str
    size: tuple[float, ...] = ()


@dataclass
class Contrast:
    a: Statistics
    b: Statistics
    differences: list[Difference]
    divergence: Divergence | None
    notes: list[str]

    @property
    def groups(self) -> dict[str, dict[str, Figures]]:
        some = next(iter((self.a.figures | self.b.figures).values()), {})
        nothing = {name: None if name.endswith(("wait", "seconds")) else 0 for name in some}
        return {
            name: {"a": self.a.figures.get(name, nothing), "b": self.b.figures.get(name, nothing)}
            for name in sorted(self.a.figures | self.b.figures)
        }

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each group and side."""
        return [
            {self.a.by: name, "side": side, **figures}
            for name, sides in self.groups.items()
            for side, figures in sides.items()
        ]

    def __repr__(self) -> str:
        if not self.differences:
            return "<Contrast: no difference worth naming>"
        return f"<Contrast: differences: {len(self.differences):,}; the first is {self.differences[0].text!r}>"

    def to_json(self) -> dict[str, Any]:
        return {
            "groups": self.groups,
            "differences": [difference.text for difference in self.differences],
            "kinds": [difference.kind for difference in self.differences],
            "divergence": self.divergence and self.divergence.to_json(),
            "notes": self.notes,
        }


def contrast(a: Statistics, b: Statistics) -> Contrast:
    found = Contrast(a, b, [], first_divergence(a, b) if a.incident is not b.incident else None, [])
    differences = [*_releases(a, b), *_settings(a, b), *_nodes(a, b), *_findings(a, b)]
    differences += [one for name, sides in found.groups.items() for one in _figures(name, sides["a"], sides["b"])]
    found.differences = sorted(differences, key=lambda one: (_ORDER.index(one.kind), *(-part for part in one.size)))
    if unknown := [name for name, side in (("A", a), ("B", b)) if side.period is None]:
        found.notes.append(
            f"The configurations are not compared, as no state dump gives that of {' or '.join(unknown)}."
        )
    if set(a.incident.conclusions.given) != set(b.incident.conclusions.given):
        found.notes.append("A and B have different kinds of evidence, so a finding may be missing from one for that.")
    return found


def _releases(a: Statistics, b: Statistics) -> Iterator[Difference]:
    def named(side: Statistics) -> str:
        runs = [run for run in side.incident.conclusions.runs if run.time <= side.end]
        current = [run for run in runs if run.time <= side.start][-1:] + [
            run for run in runs if side.start < run.time < side.end
        ]
        return enumerate_some(run.release or "unknown" for run in current) or "unknown"

    if named(a) != named(b):
        yield Difference("release", f"The release goes from {named(a)} to {named(b)}.")


def _settings(a: Statistics, b: Statistics) -> Iterator[Difference]:
    if a.period is None or b.period is None:
        return
    for found in configuration.differences(a.period, b.period):
        yield Difference("configuration", f"{found.text[0].upper()}{found.text[1:]}.", (1,))
    for name, own, other in (("A", a.period, b.period), ("B", b.period, a.period)):
        if (only := sorted(own.queues.keys() - other.queues.keys())) and not other.maximums_only:
            yield Difference("configuration", f"Only {name} has {enumerate_some(only)}.", (0,))


def _nodes(a: Statistics, b: Statistics) -> Iterator[Difference]:
    def present(side: Statistics) -> str | None:
        past = ([s for s in node.stages if s.at.time <= side.end] for node in side.tables.nodes)
        stages = [some[-1] for some in past if some and some[-1].reason in ("open", "closed")]
        if not stages or not side.tables.is_whole_at(side.end):
            return None
        if any(stage.capacity is None for stage in stages):
            return f"{len(stages):,}"
        capacity = total(*(stage.capacity for stage in stages))
        asked_for = {*a.tables.resources, *b.tables.resources} - {"pods"} or capacity
        return f"{len(stages):,} ({format_resource({name: capacity[name] for name in capacity if name in asked_for})})"

    if (before := present(a)) and (after := present(b)) and before != after:
        yield Difference("nodes", f"The nodes go from {before} to {after}.")


def _findings(a: Statistics, b: Statistics) -> Iterator[Difference]:
    sides = [
        [f for f in side.incident.findings if f.first.time <= side.end and (f.ongoing or f.until >= side.start)]
        for side in (a, b)
    ]
    before, after = Counter[Any](), Counter[Any]()
    for counts, findings in zip((before, after), sides, strict=True):
        for finding in findings:
            counts[finding.rule, finding.pattern, finding.severity] += finding.count
    examples = {(f.rule, f.pattern, f.severity): f for findings in sides for f in reversed(findings)}
    for key, finding in examples.items():
        old, new, what = before[key], after[key], f"{finding.severity} {finding.rule}"
        if old != new:
            lead = (
                f"The {what} goes from {old:,} to {new:,} times"
                if old and new
                else f"Only {'AB'[not old]} has the {what}"
            )
            yield Difference(finding.severity, f"{lead}: {finding.summary}.", (abs(new - old),))


def _figures(name: str, a: Figures, b: Figures) -> Iterator[Difference]:
    """Mean waits come first, by the waiting that they add or save in all."""
    for key, words in _TIMES.items():
        old, new = a[key], b[key]
        if old is not None and new is not None and abs(new - old) >= max(_LEAST_SECONDS, _LEAST_SHARE * max(old, new)):
            times = [format_duration(round(seconds * SECOND)) for seconds in (old, new)]
            text = f"The {words} in {name} is {'longer' if new > old else 'shorter'}: from {times[0]} to {times[1]}."
            yield Difference("figure", text, (2 * (key == "mean_wait"), abs(new - old) * min(a["pods"], b["pods"])))
    for key, words in _COUNTS.items():
        if abs(b[key] - a[key]) > _LEAST_SHARE * max(a[key], b[key]):
            text = f"The number of {words} in {name} goes from {a[key]:,} to {b[key]:,}."
            yield Difference("figure", text, (1, abs(b[key] - a[key])))
