"""Whether a run gave the finding that its scenario expects, and what a cure left of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.scenario.format.workload import Expected


class Outcome(Struct, kw_only=True):
    scheduler: str
    release: str | None = None
    attempts: int = 1
    findings: list[Finding] = []
    matching: list[int] = []  # the numbers of the findings that were expected
    cure: list[str] = []  # what was done about them
    afterwards: list[Finding] = []  # still going on, or new
    remains: bool = False  # the run ended with the fault there
    evidence: Path | None = None
    notes: list[str] = []
    missed: list[int] = []  # the numbers of the steps that were not taken, or whose trigger or call did not come
    watched: float = 0  # seconds from the last step to the verdict
    stalled: float = 0  # the most seconds that the machine took over a trivial request

    def __repr__(self) -> str:
        return f"<Outcome on {self.release or self.scheduler}: {'reproduced' if self.reproduced else 'not reproduced'}>"

    @property
    def reproduced(self) -> bool:
        return bool(self.matching)

    def to_json(self) -> dict[str, Any]:
        plain = ("reproduced", "attempts", "scheduler", "release", "matching", "cure", "remains", "notes")
        return {name: getattr(self, name) for name in plain} | {
            "findings": [finding.to_json() for finding in self.findings],
            "afterwards": [finding.to_json() for finding in self.afterwards],
            "evidence": self.evidence and str(self.evidence),
        }


def matching(findings: list[Finding], expected: Expected | None, uids: Mapping[str, str]) -> list[Finding]:
    """The findings that were expected or, if none was, every fault. `uids` maps the scenario's pod names."""
    if expected is None:
        return [finding for finding in findings if finding.severity == "fault"]
    about = {uids.get(name, name) for name in expected.about}
    return [
        finding
        for finding in findings
        if finding.rule == expected.rule
        and expected.pattern in (None, finding.pattern)
        and finding.severity in ("fault", expected.severity)
        and (not about or not about.isdisjoint(finding.subjects))
        and expected.function in (None, finding.crashed_in)
    ]


def left_or_new(before: list[Finding], after: list[Finding]) -> list[Finding]:
    counts = {(finding.rule, finding.pattern, finding.first.source): finding.count for finding in before}
    return [f for f in after if f.ongoing or f.count > counts.get((f.rule, f.pattern, f.first.source), 0)]
