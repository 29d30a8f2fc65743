"""What the rules conclude. A finding is all repeats of one pattern, and hangs under the cause that produced it."""

from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import Completeness, Mark
from ykreplay.replay.diagnosis.complaints import Complaints

Severity = Literal["fault", "warning"]
# What the scheduler holds on to by mistake: a pod that is gone, or a queue's charge for one that the core has let go.
Retained = Literal["pod", "charge"]
Action = Literal["none", "restart", "delete-pods", "configure", "resubmit", "look"]

COLLECT = "ykreplay collect -o evidence.tgz"


class Link(Struct, omit_defaults=True):
    """One step of a chain of causes."""

    seq: int
    time: int
    text: str
    inferred: bool = False  # follows from that evidence, which does not say it
    source: str = ""
    line: int = 0  # inside an event that stands for a whole file
    own_stamp: int = 0  # if its file's clock was corrected

    @property
    def stamp(self) -> int:
        """The time to show beside the line."""
        return self.own_stamp or self.time

    def to_json(self) -> dict[str, Any]:
        cited = {"seq": self.seq, "time": format_time(self.stamp), "source": self.source}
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
    can_wait: bool = False  # for a restart: it is worth its cost only once a pod is seen to wait


class Episode(Struct):
    """A stretch of time in which a finding held."""

    since: int  # 0 if it is unknown
    until: int
    labels: list[str]


class SharedTrait(Struct):
    """Something that all the subjects of a finding have, with how many of those that went well have it too."""

    trait: str
    subjects: int
    others_with_it: int
    others: int


class TwinRow(Struct):
    subject: Link | None
    twin: Link | None
    parts: bool = False  # the two lives part here
    missing: bool = False  # the subject never takes the twin's step


class Twin(Struct):
    """A life beside the most similar one that went well."""

    key: str  # the subject's UID or name
    subject: str
    twin: str
    rows: list[TwinRow]

    def __repr__(self) -> str:
        return f"<Twin: {self.subject} beside {self.twin}>"

    @property
    def links(self) -> list[Link]:
        return [link for row in self.rows for link in (row.subject, row.twin) if link]

    def to_json(self) -> dict[str, Any]:
        rows = [
            {
                "subject": row.subject and row.subject.to_json(),
                "twin": row.twin and row.twin.to_json(),
                "parts": row.parts,
            }
            for row in self.rows
        ]
        return {"subject": self.subject, "twin": self.twin, "rows": rows}


class Explanation(Struct):
    """What the contrast with lives that went well has shown. It is never proof."""

    status: Literal["inferred", "unknown"]
    text: str
    trigger: str = ""  # completes "whenever ..."
    culprits: list[str] = []
    shared: list[SharedTrait] = []
    still_there: list[str] = []  # others that have the trigger, and have yet to go wrong
    since: Link | None = None  # the stretch in which an unexplained difference arose
    until: Link | None = None
    twin: Twin | None = None
    positions: list[int] = []  # of the events about the first culprits

    @property
    def links(self) -> list[Link]:
        stretch = [link for link in (self.since, self.until) if link]
        return stretch + (self.twin.links if self.twin else [])

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "text": self.text,
            "trigger": self.trigger or None,
            "culprits": self.culprits,
            "shared": to_builtins(self.shared),
            "still_there": self.still_there,
            "since": self.since and self.since.to_json(),
            "until": self.until and self.until.to_json(),
            "twin": self.twin and self.twin.to_json(),
        }


class Finding(Struct, kw_only=True):
    number: int = 0
    cause: int = 0  # the number of the finding that leads its cause
    rule: str
    pattern: str
    scope: str
    severity: Severity
    basis: str  # what it rests on
    summary: str
    nature: str
    is_about_a_file: bool  # and not about something that happened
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
    episodes: list[Episode]  # in order; repeats that overlap are one
    ongoing: bool
    healed_by: Link | None
    strands: bool = False  # its own pods do not run because of it
    retains: Retained | None = None  # its keys are then the UIDs of those pods
    harms: list[Harm]
    doubt: str
    remedy: Remedy
    release: str | None
    frames: list[str]
    upstream: list[Upstream]
    explanation: Explanation | None = None

    def __repr__(self) -> str:
        return f"<Finding {self.number}, {self.severity} {self.rule}: {self.summary!r}>"

    @property
    def links(self) -> list[Link]:
        """Every link that it cites."""
        own = [self.first, *self.chain, *([self.healed_by] if self.healed_by else [])]
        return own + (self.explanation.links if self.explanation else [])

    @property
    def lasted(self) -> int:
        """The longest of its episodes."""
        return max((episode.until - episode.since for episode in self.episodes if episode.since), default=0)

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
            "episodes": [
                {"since": format_time(episode.since), "until": format_time(episode.until), "about": episode.labels}
                for episode in self.episodes
            ],
            "healed_by": self.healed_by and self.healed_by.to_json(),
            "chain": [link.to_json() for link in self.chain],
            "harmed": [
                {"uid": harm.uid, "pod": harm.name, "proven": harm.proven}
                | {"since": format_time(harm.since), "until": format_time(harm.until)}
                for harm in self.harms
            ],
            "explanation": self.explanation and self.explanation.to_json(),
            "doubt": self.doubt or None,
            "remedy": {name: value for name, value in to_builtins(self.remedy).items() if name != "can_wait"},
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
        """The findings of each, its leader first. What does harm comes first, then what can stay, then what ended."""
        grouped: dict[int, list[Finding]] = {}
        for finding in sorted(self.findings, key=lambda finding: finding.number != finding.cause):
            grouped.setdefault(finding.cause, []).append(finding)

        def urgency(members: list[Finding]) -> tuple[bool, bool, int]:
            ended = not any(member.ongoing for member in members)
            return ended, members[0].remedy.action == "none", min(member.number for member in members)

        return sorted(grouped.values(), key=urgency)
