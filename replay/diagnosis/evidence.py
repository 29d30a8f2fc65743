"""What a rule reports: typed evidence, which is put into words only when it is told, and the basis that it rests on."""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.state import NEVER, Mark, Pod
from ykreplay.replay.diagnosis.drift import Drift
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, Remedy, Retained


class Story(NamedTuple):
    summary: str
    chain: list[Link]
    remedy: Remedy | None = None  # where the rule's own does not fit
    doubt: str = ""  # why it is only suspected, or what was guessed
    overrules_known_issue: bool = False  # whose remedy cannot be applied here


class Evidence(Struct, tag=True, omit_defaults=True):
    """One broken thing. A subclass holds what its rule saw, and its name must be unique."""

    tells_as_one: ClassVar[bool] = False  # its repeats are parts of one story
    is_about_a_file: ClassVar[bool] = False  # it is about the lines of a file, and not about something that happened

    pattern: str
    first: Mark  # the first wrong step

    @property
    def key(self) -> str:
        """Tells it from the rule's other evidence in the same run."""
        return self.label

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def subjects(self) -> list[str | None]:
        return [self.label]

    @property
    def scope(self) -> str:
        """Repeats are one finding only within one scope. For capacity that is held by mistake, it is the queue."""
        return ""

    @property
    def lives(self) -> list[str]:
        """The pods, applications or nodes that went wrong, to be compared with others of their kind."""
        return []

    @property
    def drift(self) -> Drift | None:
        """Where only a total is known to be wrong, so that the lives behind it have yet to be found."""
        return None

    @property
    def held(self) -> Resource:
        """The room that it withholds from pods."""
        return {}

    @property
    def retains(self) -> Retained | None:
        return None

    @property
    def obstructs(self) -> str:
        """The queue or node at which it can keep pods waiting."""
        return self.scope if self.held else ""

    @property
    def strands(self) -> bool:
        """Whether its own pod does not run because of it."""
        return False

    @property
    def waits_at(self) -> list[str]:
        """For a wait, the queues and the node that the pod has to pass."""
        return []

    @property
    def waits_for_nothing(self) -> bool:
        """Whether it is a wait for which the rule has found no reason."""
        return False

    @property
    def stack(self) -> list[str]:
        return []

    @property
    def telltale(self) -> str:
        """What else was seen that points to a known issue, where the pattern alone could have many causes."""
        return ""

    @property
    def superseded_by(self) -> tuple[str, ...]:
        """It says nothing new in a run in which one of these rules has found something more exact."""
        return ()

    def tell(self) -> Story:
        raise NotImplementedError

    @classmethod
    def summarise(cls, repeats: Sequence[Self], ongoing: bool) -> str:
        more = 0 if cls.tells_as_one else len(repeats) - 1
        return repeats[0].tell().summary + (f" (and {more:,} more)" if more else "")


class PodEvidence(Evidence):
    pod: Pod

    def __post_init__(self) -> None:
        self.pod = as_it_is_now(self.pod)

    @property
    def key(self) -> str:
        return self.pod.uid

    @property
    def label(self) -> str:
        return self.pod.short

    @property
    def subjects(self) -> list[str | None]:
        return [self.pod.uid, self.pod.application]

    @property
    def lives(self) -> list[str]:
        return [self.pod.uid]


def as_it_is_now(pod: Pod) -> Pod:
    """The fold goes on changing its own."""
    return replace(pod, info=None)


def full_names(*pods: Pod | None) -> list[str]:
    return [pod.name for pod in pods if pod and pod.name and "/" in pod.name]


class Basis(Struct, omit_defaults=True):
    """Only `conclude` turns a basis into a severity, when it knows how whole the log was."""

    # stated: the evidence says so. silence: something is not there that a whole log would have.
    # snapshot: one shows it, and may have caught things in motion. The other two are never a fault.
    kind: Literal["stated", "silence", "snapshot", "suspected", "design"]
    since: Mark = NEVER
    absent: tuple[str, ...] = ()  # the kinds of event, any of which would have broken the silence
    dump_tells: bool = False  # a later dump in which it still holds is proof, however lossy the log
    lacks: tuple[Fact, ...] = ()

    @property
    def can_prove(self) -> bool:
        return self.kind in ("stated", "silence")


STATED, SNAPSHOT, BY_DESIGN = Basis("stated"), Basis("snapshot"), Basis("design")


def silence(since: Mark, *absent: type[Event], dump_tells: bool = True) -> Basis:
    return Basis("silence", since, tuple(kind.__name__ for kind in absent), dump_tells)


def suspected(*lacks: Fact) -> Basis:
    return Basis("suspected", lacks=lacks)
