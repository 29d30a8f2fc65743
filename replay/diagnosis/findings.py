"""What the rules conclude. A finding is all repeats of one pattern, and hangs under the cause that produced it."""

from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import Completeness, Mark
from ykreplay.replay.diagnosis.complaints import Complaints

Severity = Literal["fault", "warning"]
Action = Literal["none", "restart", "delete-pods", "configure", "resubmit", "look"]


class Link(Struct, omit_defaults=True):
    """One step of a chain of causes."""

    seq: int
    time: int
    text: str
    inferred: bool = False  # follows from that evidence, which does not say it
    source: str = ""
    line: int = 0  # inside an event that stands for a whole file

    def to_json(self) -> dict[str, Any]:
        cited = {"seq": self.seq, "time": format_time(self.time), "source": self.source}
        return cited | {"text": self.text, "inferred": self.inferred}


def cite(mark: Mark | None, text: str, inferred: bool = False, line: int = 0) -> list[Link]:
    """Nothing where there is no evidence, so that a chain can be written as a sum."""
    return [Link(mark.seq, mark.time, text, inferred, line=line)] if mark and mark.seq else []


class Harm(Struct):
    """A pod that waits because of a violation."""

    uid: str
    name: str
    application: str | None
    since: int
    until: int
    proven: bool


class Upstream(Struct):
    tickets: list[str]
    mechanism: str
    fixed_in: str
    workaround: str
    basis: str  # how it was matched
    addresses: list[str] = []  # of the tickets
    commits: list[str] = []  # the addresses of those that fix it


class Remedy(Struct):
    action: Action
    text: str
    pods: list[str] = []  # to delete or look at, each as `namespace/name`
    commands: list[str] = []
    restart_is_safe: bool | None = None  # given only with a restart, and only if the whole state is known
    hazards: list[str] = []


class Finding(Struct, kw_only=True):
    number: int = 0
    cause: int = 0  # the number of the finding that leads its cause
    rule: str
    pattern: str
    scope: str
    severity: Severity
    basis: str  # what it rests on
    summary: str
    effect: str  # where the rule says it, and not a time or a list of pods
    count: int
    keys: list[str]
    labels: list[str]
    subjects: list[str]
    first: Link
    chain: list[Link]
    lead: int  # how many links of the chain tell the first violation
    noticed: int  # the event by which the violations were plain
    until: int
    lasted: int  # the longest of its repeats
    ongoing: bool
    healed_by: Link | None
    harms: list[Harm]
    doubt: str
    remedy: Remedy
    release: str | None
    frames: list[str]
    upstream: list[Upstream]

    @property
    def known_issues(self) -> list[str]:
        return [ticket for issue in self.upstream for ticket in issue.tickets]

    @property
    def advice(self) -> str:
        return self.remedy.text

    @property
    def crashed_in(self) -> str | None:
        """The innermost function of the stack that is not Go's own."""
        return next((frame for frame in self.frames if not frame.startswith(("runtime.", "panic"))), None)

    def to_json(self) -> dict[str, Any]:
        plain = "number cause rule pattern severity basis summary count subjects ongoing release advice known_issues"
        return {name: getattr(self, name) for name in plain.split()} | {
            "first": {"seq": self.first.seq, "time": format_time(self.first.time), "source": self.first.source},
            "until": format_time(self.until),
            "healed_by": self.healed_by and self.healed_by.to_json(),
            "chain": [link.to_json() for link in self.chain],
            "harmed": [
                {"uid": harm.uid, "pod": harm.name, "proven": harm.proven}
                | {"since": format_time(harm.since), "until": format_time(harm.until)}
                for harm in self.harms
            ],
            "doubt": self.doubt or None,
            "remedy": to_builtins(self.remedy),
            "stack": self.frames,
            "upstream": to_builtins(self.upstream),
        }


class Unchecked(Struct):
    rule: str
    needs: str
    sources: list[str]  # the keys of the sources that `needs` names
    partly: bool  # some of it was checked


class Run(Struct):
    number: int
    seq: int
    time: int
    release: str | None = None
    release_basis: str = ""
    from_start: bool = False
    simulated: bool = False
    completeness: Completeness = field(default_factory=Completeness)


class Conclusions(Struct):
    findings: list[Finding]
    unchecked: list[Unchecked]
    runs: list[Run]
    queues: list[str]
    gaps: int
    start: int
    end: int
    given: list[str]  # the keys of the sources in the evidence
    checked: bool  # any rule had what it needs
    complaints: list[Complaints] = []

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.runs)

    @property
    def causes(self) -> list[list[Finding]]:
        """The findings of each, its leader first. Those still going on come before those that have ended."""
        grouped: dict[int, list[Finding]] = {}
        for finding in self.findings:
            grouped.setdefault(finding.cause, []).append(finding)
        return sorted(grouped.values(), key=lambda members: not any(member.ongoing for member in members))
