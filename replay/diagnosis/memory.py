"""All that the checker knows besides the state, so that it can resume from a snapshot."""

from typing import Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.complaints import Complaints
from ykreplay.replay.diagnosis.evidence import Basis, Evidence
from ykreplay.replay.diagnosis.findings import Finding, Harm, Run

AnyEvidence = TypeVar("AnyEvidence", bound=Evidence)  # decoding needs the union of the rules' classes

Healing = Literal["restart", "pod-ended", "placed", "released", "moved-on"]


class Pause(NamedTuple):
    """A time without any line, which may be a step of the clock and so no time at all."""

    at: Mark
    length: int


class ViolationOf(Struct, Generic[AnyEvidence], omit_defaults=True):
    rule: str
    evidence: AnyEvidence
    basis: Basis
    run: int
    noticed: Mark
    owner: str = ""  # the pod, application, node or dump whose check reported it, and will see it end
    earlier: AnyEvidence | None = None  # what it began as
    corroboration: AnyEvidence | None = None
    confirmed: Mark | None = None  # by a dump
    pause: Pause | None = None  # without which it would not have lasted long enough to count
    release: str | None = None
    releases: tuple[str, ...] = ()
    until: int = 0
    healing: Healing | None = None
    healed_at: Mark | None = None
    harms: dict[str, Harm] = {}

    @property
    def first(self) -> Mark:
        return (self.earlier or self.evidence).first

    @property
    def ongoing(self) -> bool:
        return self.healing is None

    @property
    def can_prove(self) -> bool:
        return self.basis.can_prove or self.confirmed is not None

    def heal(self, how: Healing, at: Mark) -> None:
        self.healing, self.healed_at, self.until = how, at, max(self.until, at.time)


class MemoryOf(Struct, Generic[AnyEvidence]):
    violations: dict[str, ViolationOf[AnyEvidence]] = {}
    repeats: dict[str, int] = {}
    open: dict[str, list[str]] = {}  # violations by their owner
    deadlines: list[tuple[int, str, list[str]]] = []  # a heap
    due: dict[str, int] = {}
    last_tick: int = 0
    last_pause: Pause | None = None
    runs: list[Run] = []
    queues: dict[str, None] = {}
    gaps: int = 0
    whole_dumps: int = 0
    start: int = 0
    dump_is_quiet: bool = False
    dump_is_watched: bool = False
    previous_dump: Mark | None = None  # the last whole one of this run, before the one being checked
    right_at: dict[str, Mark] = {}  # for each total that is wrong, the last dump in which it was not
    notes: dict[str, Mark] = {}  # for the rules' own use
    complaints: dict[str, Complaints] = {}


Violation = ViolationOf[Evidence]
Memory = MemoryOf[Evidence]


class Repeats(NamedTuple):
    """A finding with the violations that it stands for."""

    finding: Finding
    violations: list[Violation]
