"""Observed, unchanged and changed side by side: how far to trust the model, and who gains and who loses."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, pstdev
from typing import Any, Literal

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.from_incident.extract import extract
from ykreplay.replay.scenario.model.omissions import not_modelled
from ykreplay.replay.scenario.what_if.changes import Variation, changed
from ykreplay.replay.scenario.what_if.outcomes import (
    COUNTS,
    DEADLOCK,
    POD_COUNTS,
    TIMES,
    Figures,
    Outcome,
    Runs,
    outcome_of,
)

# The model is trusted while each figure is within a quarter of the observed one, or 1.5 s, or a tenth of the pods.
_NEAR_SHARE, _NEAR_SECONDS, _NEAR_PODS = 0.25, 1.5, 0.1
# A difference counts if it is larger than chance, and than both of these.
_NOTABLE_SHARE, _NOTABLE_SECONDS = 0.05, 0.25

WORDS = {
    "mean_wait": "mean wait",
    "p95_wait": "p95 wait",
    "mean_application_seconds": "mean application time",
    "never_started": "pods not started",
    "preempted": "preempted pods",
    "gang_timeouts": "gangs that time out",
    "deadlocked_gangs": "deadlocked gangs",
}
_JUDGED = ("mean_wait", "mean_application_seconds")

Verdict = Literal["gains", "loses", "mixed", "same"]
# Of one queue, and of several.
_VERBS = {
    "gains": ("gains", "gain"),
    "loses": ("loses", "lose"),
    "mixed": ("both gains and loses", "both gain and lose"),
}


def spelled(name: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{round(value, 1):,g}" if name in (*COUNTS, "pods") else f"{value:,.1f} s"


@dataclass(frozen=True)
class Effect:
    queue: str
    verdict: Verdict
    text: str


class Baseline:
    """The workload as it was, which every change is compared with."""

    def __init__(self, source: Navigator | Scenario, runs: int | None = None) -> None:
        self.observed: Outcome | None = None
        self._faults: list[str] = []
        if isinstance(source, Scenario):
            self.scenario = source
        else:
            extracted = extract(source)
            self.scenario = extracted.scenario
            self.observed = outcome_of(self.scenario, extracted.histories, source.applications(), source.findings)
            self._faults = sorted({found.rule for found in source.conclusions.faults} - {DEADLOCK})
        if not any(application.pods for application in self.scenario.applications):
            raise UsageError("there is no workload to play: no pod of YuniKorn's is shown")
        self._runs = runs

    @cached_property
    def unchanged(self) -> Runs:
        return Runs(self.scenario, self._runs)

    def what_if(self, change: Variation) -> "Comparison":
        if change == Variation():
            return Comparison(self, change, self.unchanged)
        scenario = changed(self.scenario, change)  # first, so that a mistake in it costs no run
        return Comparison(self, change, Runs(scenario, len(self.unchanged.outcomes)))

    @cached_property
    def doubts(self) -> list[str]:
        """Where the unchanged run is far from what was observed."""
        if self.observed is None:
            return []
        if all(figures["mean_wait"] is None and not figures["never_started"] for figures in self.observed.values()):
            return ["the evidence shows no pod's wait to check it against; the scheduler's log would"]
        return [
            f"{queue}: {WORDS[name]} {spelled(name, self.unchanged.mean.get(queue, {}).get(name))} in the model, "
            f"{spelled(name, figures[name])} observed"
            for queue, figures in self.observed.items()
            for name in (*COUNTS, *_JUDGED)
            if _is_far(name, figures, self.unchanged.values(queue, name))
        ]

    def not_modelled(self, scenario: Scenario) -> list[str]:
        found = not_modelled(self.scenario) + not_modelled(scenario)
        if self._faults:
            found.insert(0, f"The scheduler's faults ({', '.join(self._faults)}): the model has none of them.")
        return list(dict.fromkeys(found))


def _verdict(improved: list[bool]) -> Verdict:
    if not improved:
        return "same"
    if all(improved):
        return "gains"
    return "mixed" if any(improved) else "loses"


def _is_far(name: str, observed: Figures, runs: list[float]) -> bool:
    """Whether an observed figure is far from the mean of the runs, and outside their range."""
    real = observed[name]
    if real is None or not runs:
        return bool(real)
    slack = 0.0
    if name in TIMES:
        slack = _NEAR_SECONDS
    elif name in POD_COUNTS:
        slack = _NEAR_PODS * (observed["pods"] or 0)
    return abs(real - fmean(runs)) > max(slack, real * _NEAR_SHARE) and not min(runs) <= real <= max(runs)


@dataclass(frozen=True)
class Comparison:
    baseline: Baseline
    change: Variation
    changed: Runs

    @property
    def trusted(self) -> bool | None:
        """Whether the unchanged model is near what was observed. None for a scenario, which has no observations."""
        return None if self.baseline.observed is None else not self.baseline.doubts

    @cached_property
    def groups(self) -> dict[str, dict[str, Figures | None]]:
        sides = {
            "observed": self.baseline.observed or {},
            "unchanged": self.baseline.unchanged.mean,
            "changed": self.changed.mean,
        }
        queues = sorted({queue for side in sides.values() for queue in side})
        return {queue: {name: side.get(queue) for name, side in sides.items()} for queue in queues}

    @cached_property
    def effects(self) -> list[Effect]:
        """What the change does to each queue. There are none where the model is not trusted."""
        if self.trusted is False or self.changed is self.baseline.unchanged:
            return []
        return [self._effect(queue) for queue in self.groups]

    @property
    def summary(self) -> str | None:
        """Who gains and who loses, in a sentence. None where there are no effects."""
        if not self.effects:
            return None
        clauses = []
        for verdict, (one, several) in _VERBS.items():
            if queues := [effect.queue for effect in self.effects if effect.verdict == verdict]:
                clauses.append(f"{enumerate_some(queues)} {one if len(queues) == 1 else several}")
        if not clauses:
            return "no queue gains or loses"
        if all(effect.verdict in ("gains", "same") for effect in self.effects):
            clauses.append("no queue loses")
        return "; ".join(clauses)

    def _effect(self, queue: str) -> Effect:
        before, after = self.baseline.unchanged.mean.get(queue), self.changed.mean.get(queue)
        if before is None or after is None:
            text = "it has no pods " + ("any more" if before else "without the change")
            return Effect(queue, "mixed", text)
        notable = [name for name in (*COUNTS, *_JUDGED) if self._moved(queue, name)]
        better = {name: (after[name] or 0) < (before[name] or 0) for name in notable}
        if "never_started" in better:
            # Times are of the pods that started, so starting more can lengthen them, and starting fewer shorten them.
            notable = [name for name in notable if name in COUNTS or better[name] == better["never_started"]]
        verdict = _verdict([better[name] for name in notable])
        text = ", ".join(
            f"{WORDS[name]} {'down' if better[name] else 'up'} "
            f"from {spelled(name, before[name])} to {spelled(name, after[name])}"
            for name in notable
        )
        return Effect(queue, verdict, text or "no notable difference")

    def _moved(self, queue: str, name: str) -> bool:
        sides = self.baseline.unchanged, self.changed
        before, after = (side.mean[queue][name] for side in sides)
        if before is None or after is None:
            return False
        chance = sum(pstdev(side.values(queue, name)) for side in sides)
        return abs(after - before) > max(chance, before * _NOTABLE_SHARE, 0.5 if name in COUNTS else _NOTABLE_SECONDS)

    @property
    def not_modelled(self) -> list[str]:
        found = self.baseline.not_modelled(self.changed.scenario)
        modelled = [*self.baseline.unchanged.mean.values(), *self.changed.mean.values()]
        if any(figures["preempted"] for figures in modelled):
            found.append("Retries: a pod that the model preempts is not created again.")
        return found

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each queue and side."""
        verdicts = {effect.queue: effect.verdict for effect in self.effects}
        return [
            {"queue": queue, "side": side, **figures, "verdict": verdicts.get(queue) if side == "changed" else None}
            for queue, sides in self.groups.items()
            for side, figures in sides.items()
            if figures
        ]

    def __repr__(self) -> str:
        outcome = "the model does not reproduce what was observed" if self.trusted is False else self.summary
        return f"<Comparison (changed: {self.change}): {outcome or 'no effects'}>"

    def to_json(self) -> dict[str, Any]:
        return {
            "change": str(self.change),
            "trusted": self.trusted,
            "doubts": self.baseline.doubts,
            "groups": self.groups,
            "effects": [vars(effect) for effect in self.effects],
            "summary": self.summary,
            "rejected_applications": dict(self.changed.rejections),
            "runs": len(self.changed.outcomes),
            "spread": {queue: self.changed.spread(queue) for queue in self.changed.mean},
            "not_modelled": self.not_modelled,
            "assumptions": self.baseline.scenario.assumptions,
        }
