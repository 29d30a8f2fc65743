"""What the rules conclude. A violation is one broken thing; a finding is all violations of one pattern."""

from typing import Any, Literal

from msgspec import Struct

from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import Mark

Severity = Literal["fault", "warning"]


class Link(Struct, omit_defaults=True):
    """One step of a chain of causes."""

    seq: int
    time: int
    text: str
    inferred: bool = False  # follows from that evidence, which does not say it
    source: str = ""

    def to_json(self) -> dict[str, Any]:
        cited = {"seq": self.seq, "time": format_time(self.time), "source": self.source}
        return cited | {"text": self.text, "inferred": self.inferred}


def cite(mark: Mark | None, text: str, inferred: bool = False) -> list[Link]:
    """Nothing where there is no evidence, so that a chain can be written as a sum."""
    return [Link(mark.seq, mark.time, text, inferred)] if mark and mark.seq else []


class Harm(Struct):
    """A pod that waits because of a violation."""

    uid: str
    name: str
    application: str | None
    since: int
    until: int
    proven: bool


class Violation(Struct, omit_defaults=True):
    pattern: str
    summary: str
    first: Mark
    chain: list[Link]
    key: str  # the UID, application, node or queue that it is about
    label: str
    subjects: list[str]
    severity: Severity = "fault"
    scope: str = ""  # violations are one finding only within one scope
    doubt: str = ""  # why it is only a warning, or what was inferred
    needs: str = ""  # kinds of event; if the evidence has none of them, the log may have been filtered
    confirmable: bool = False  # a warning that a later dump can prove
    tentative: bool = False  # a warning that later evidence can explain away
    echo: bool = False  # a warning that says nothing new if the run has any other finding about a ledger
    advice: str = ""  # where the rule's own does not fit
    corroboration: list[Link] = []
    held: Resource = {}
    limit: Resource = {}
    frames: list[str] = []
    # Set by the checker.
    rule: str = ""
    owner: str = ""
    run: int = 0
    release: str | None = None
    releases: tuple[str, ...] = ()
    noticed: Mark | None = None
    until: int = 0
    ongoing: bool = True
    harms: dict[str, Harm] = {}


class Upstream(Struct):
    tickets: list[str]
    mechanism: str
    fixed_in: str
    workaround: str
    basis: str  # how it was matched


class Finding(Struct, kw_only=True):
    number: int = 0
    rule: str
    pattern: str
    severity: Severity
    summary: str
    count: int
    keys: list[str]
    labels: list[str]
    subjects: list[str]
    first: Link
    chain: list[Link]
    lead: int  # how many links of the chain tell the first violation
    noticed: int  # the event by which the violations were plain
    until: int
    ongoing: bool
    harms: list[Harm]
    doubt: str
    advice: str
    release: str | None
    frames: list[str]
    upstream: list[Upstream]

    @property
    def known_issues(self) -> list[str]:
        return [ticket for issue in self.upstream for ticket in issue.tickets]

    def to_json(self) -> dict[str, Any]:
        plain = (
            "number",
            "rule",
            "pattern",
            "severity",
            "summary",
            "count",
            "subjects",
            "ongoing",
            "release",
            "advice",
        )
        return {name: getattr(self, name) for name in plain} | {
            "first": {"seq": self.first.seq, "time": format_time(self.first.time), "source": self.first.source},
            "until": format_time(self.until),
            "chain": [link.to_json() for link in self.chain],
            "harmed": [
                {"uid": harm.uid, "pod": harm.name, "proven": harm.proven}
                | {"since": format_time(harm.since), "until": format_time(harm.until)}
                for harm in self.harms
            ],
            "doubt": self.doubt or None,
            "stack": self.frames,
            "known_issues": self.known_issues,
            "upstream": [{name: getattr(issue, name) for name in issue.__struct_fields__} for issue in self.upstream],
        }


class Unchecked(Struct):
    rule: str
    needs: str


class Run(Struct):
    number: int
    seq: int
    time: int
    release: str | None = None
    release_basis: str = ""
    from_start: bool = False


class Conclusions(Struct):
    findings: list[Finding]
    unchecked: list[Unchecked]
    runs: list[Run]
    queues: list[str]
    gaps: int
    start: int
    end: int

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "fault"]
