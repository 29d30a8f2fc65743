"""What a rule is, and what it may ask of the checker. Rules read the state and never change it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MINUTE, SECOND
from ykreplay.fsm.ledgers import Move
from ykreplay.fsm.state import Application, Mark, Node, Pod, State
from ykreplay.replay.diagnosis.findings import Link, Violation

if TYPE_CHECKING:
    from ykreplay.replay.diagnosis.checker import Checker

GRACE = 10 * SECOND  # for the shim and the core to agree
PATIENCE = MINUTE  # before a lack of progress counts

SHIM_LOG = "the scheduler's full log"
DUMP = "a state dump"
POD_LIST = "a pod list taken with a state dump"


def latest(*marks: Mark | None) -> Mark:
    return max(filter(None, marks), key=lambda mark: (mark.time, mark.seq), default=Mark(0, 0))


def names(*candidates: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, candidates)))


def warning(doubt: str = "", **more: Any) -> dict[str, Any]:
    """The fields that make a report a warning, with why it is no more than that."""
    return {"severity": "warning", "doubt": doubt, **more}


def enumerate_some(labels: Iterable[str], most: int = 4) -> str:
    listed = list(dict.fromkeys(labels))
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return " and ".join([", ".join(listed[:-1]), listed[-1]] if len(listed) > 1 else listed)


class Rule:
    """Override the hooks that the rule needs. The three texts are published in docs/rules.md."""

    name: ClassVar[str]
    invariant: ClassVar[str]
    evidence: ClassVar[str]
    advice: ClassVar[str]
    tells_as_one: ClassVar[bool] = False  # its violations are parts of one story, not repeats
    before_kinds: ClassVar[tuple[type[e.Event], ...]] = ()
    after_kinds: ClassVar[tuple[type[e.Event], ...]] = ()

    def __init__(self, checker: "Checker") -> None:
        self.checker = checker

    @property
    def state(self) -> State:
        return self.checker.fold.state

    def before(self, event: Any) -> None:
        """The state is as it was just before an event of `before_kinds`."""

    def after(self, event: Any) -> None:
        """An event of `after_kinds` has been applied."""

    def refused(self, event: e.Transition, move: Move) -> None:
        """A table has refused a step."""

    def check_pod(self, pod: Pod) -> None:
        """Runs a grace period after a pod was left unsettled, at each dump, and when the evidence breaks off."""

    def check_application(self, application: Application) -> None:
        """As `check_pod`."""

    def check_node(self, node: Node) -> None:
        """Runs only for nodes that a rule passed to `checker.recheck`."""

    def check_dump(self, dump: e.DumpTaken) -> None:
        """The dump has been applied."""

    def missing(self, kinds: set[str]) -> str | None:
        """The evidence that would let this rule check more, given the kinds of event that there are."""
        return None

    def summarise(self, violations: list[Violation]) -> str:
        more = len(violations) - 1
        return violations[0].summary + (f" (and {more:,} more)" if more else "")

    def overdue(self, mark: Mark | None, limit: int = GRACE) -> bool:
        """Whether the evidence has watched for that long since. If not, the check runs again when it has."""
        return mark is not None and self.checker.has_watched_since(mark, limit)

    def report(self, pattern: str, summary: str, first: Mark, chain: list[Link], **more: Any) -> None:
        """`more` are the other fields of a Violation, of which `key`, `label` and `subjects` are required."""
        self.checker.record(Violation(pattern, summary, first, chain, rule=self.name, **more))

    def report_pod(self, pod: Pod, pattern: str, summary: str, first: Mark, chain: list[Link], **more: Any) -> None:
        subjects = names(pod.uid, pod.application, *more.pop("also", ()))
        self.report(pattern, summary, first, chain, key=pod.uid, label=pod.short, subjects=subjects, **more)

    def report_on(self, name: str, pattern: str, summary: str, first: Mark, chain: list[Link], **more: Any) -> None:
        """About an application, a node or a queue."""
        subjects = names(name, *more.pop("also", ()))
        self.report(pattern, summary, first, chain, **{"key": name, "label": name, "subjects": subjects} | more)

    def unless_filtered(self, kind: type[e.Event]) -> str:
        """For `needs`. A log from the start that has any line of the core's is taken to have them all."""
        return "QueueAdded NodeAdded" if self.state.whole else kind.__name__

    def as_dump_shows(self) -> dict[str, Any]:
        """How far one dump is believed. It is not one instant, so only a still cluster makes it proof."""
        if self.checker.dump_is_proof:
            return {}
        doubt = "The cluster was changing while the dump was written; a second dump would settle it."
        return warning(doubt, confirmable=True, tentative=True)


def has_shim_log(kinds: set[str]) -> bool:
    return bool(kinds & {"TaskMoved", "PodAdded", "RecoveryStarted"})
