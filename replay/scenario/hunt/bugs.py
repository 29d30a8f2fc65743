"""Which findings are bugs of the scheduler, which of them are the same bug, and what is known of each."""

from typing import Literal

from msgspec import Struct

from ykreplay.replay.diagnosis.findings import Conclusions, Finding, Upstream
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import Scenario

TryResult = Literal["reproduced", "not reproduced", "not played"]

_OF_THE_SCENARIO = frozenset({"refused-configuration"})  # these rules blame what the scheduler was given
_INGREDIENTS: dict[type[s.ScenarioStep], str] = {
    s.RemoveNode: "a node's removal",
    s.ChangeNode: "a change to a node",
    s.Configure: "a reload",
    s.FailCall: "a failed call",
    s.StopScheduler: "a restart",
    s.RestartScheduler: "a restart",
}


class Mechanism(Struct, frozen=True):
    """A bug by its cause, with nothing of the pods or queues that it happened to."""

    rule: str
    pattern: str
    function: str | None = None  # in which it crashes
    trigger: str = ""  # completes "whenever ...", if the contrast with healthy lives showed one
    known_as: str = ""  # its description among the known issues
    needs: frozenset[str] | None = None  # the ingredients of its least scenario, once it is shrunk that far

    @classmethod
    def of(cls, finding: Finding) -> "Mechanism":
        trigger = finding.explanation.trigger if finding.explanation else ""
        known_as = finding.upstream[0].mechanism if finding.upstream else ""
        return cls(finding.rule, finding.pattern, finding.crashed_in, trigger, known_as)

    def has_symptom_of(self, other: "Mechanism") -> bool:
        return (self.rule, self.pattern, self.function) == (other.rule, other.pattern, other.function)

    def is_same_as(self, other: "Mechanism") -> bool:
        """One symptom is two bugs only where two causes were shown: by contrast, or else by shrinking."""
        if self.known_as or other.known_as:
            return self.known_as == other.known_as
        if not self.has_symptom_of(other):
            return False
        if self.function:
            return True
        if self.trigger and other.trigger:
            return self.trigger == other.trigger
        if self.needs is None or other.needs is None:
            return True
        return self.needs <= other.needs or other.needs <= self.needs

    def explains(self, seen: "Mechanism", present: frozenset[str]) -> bool:
        """Whether this is what was seen in a part of a run that has those ingredients."""
        is_certain = bool(self.known_as or self.function or (self.trigger and seen.trigger))
        return self.is_same_as(seen) and (is_certain or (self.needs or present) <= present)


def ingredients_of(scenario: Scenario) -> frozenset[str]:
    """What it has beyond pods that come and go."""
    found = {name for step in scenario.steps if (name := _INGREDIENTS.get(type(step)))}
    if any(home.gang for home in scenario.applications):
        found.add("a gang")
    if any(pod.required_node for pod in scenario.pods()):
        found.add("a DaemonSet")
    return frozenset(found)


def distinct_faults(conclusions: Conclusions) -> list[Finding]:
    """One proven fault for each cause in a run. What merely follows from one is left out, unless it is a known bug."""
    found: list[Finding] = []
    for members in conclusions.causes:
        faults = [one for one in members if one.severity == "fault" and _blames_scheduler(one)]
        for fault in (*faults[:1], *(one for one in faults[1:] if one.upstream)):
            if not any(Mechanism.of(fault).is_same_as(Mechanism.of(other)) for other in found):
                found.append(fault)
    return found


def suspicions(conclusions: Conclusions) -> list[Finding]:
    """The warnings that are not by design, not a known issue, and not the effect of a fault."""
    return [
        members[0]
        for members in conclusions.causes
        if all(one.severity == "warning" for one in members)
        and not any(one.basis == "design" or one.upstream for one in members)
        and _blames_scheduler(members[0])
    ]


def _blames_scheduler(finding: Finding) -> bool:
    return not finding.is_about_a_file and finding.rule not in _OF_THE_SCENARIO


class Bug(Struct, kw_only=True):
    folder: str  # within its seed's
    mechanism: Mechanism
    summary: str
    finding: int  # its number in the evidence
    upstream: list[Upstream]
    scheduler: str  # on which it was first seen, and is shrunk
    seen: dict[str, int] = {}  # in how many generated runs, by scheduler
    starts: list[str] = []  # the scenarios to shrink from, the most promising first
    tries: dict[str, dict[str, list[TryResult]]] = {}  # by scheduler and by the digest of a scenario
    comes_within: float | None = None  # seconds after a last step
    # The best scenario so far.
    file: str = ""
    digest: str = ""
    steps: int = 0

    def results(self, scheduler: str, digest: str) -> list[TryResult]:
        return self.tries.get(scheduler, {}).get(digest, [])

    def note(self, scheduler: str, digest: str, result: TryResult) -> None:
        self.tries.setdefault(scheduler, {}).setdefault(digest, []).append(result)
