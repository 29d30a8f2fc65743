"""What a rule is. Rules read the state and never change it."""

from typing import Any, ClassVar

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.ledgers import MachineMove
from ykreplay.fsm.state import Application, Mark, Node, Pod, State, latest
from ykreplay.replay.diagnosis.context import GRACE, PATIENCE, RuleContext
from ykreplay.replay.diagnosis.evidence import SNAPSHOT, STATED, Basis, Evidence, silence
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy


class Rule:
    """Override the hooks that the rule needs. `invariant` and `evidence` are published in docs/rules.md."""

    name: ClassVar[str]
    invariant: ClassVar[str]
    evidence: ClassVar[str]
    remedy: ClassVar[Remedy]
    nature: ClassVar[str] = "A scheduler bug"  # what a fault of this rule is, for a reader who knows no rule
    effect: ClassVar[str] = ""  # for a rule about a moment, which has no length
    misstates_room: ClassVar[bool] = False  # its findings say that a queue or a node has less room than it should
    reports: ClassVar[tuple[type[Evidence], ...]]
    needs: ClassVar[tuple[Fact, ...]]  # without these it is unchecked
    wants: ClassVar[tuple[Fact, ...]] = ()  # without these it is checked in part
    relies_on: ClassVar[tuple[str, ...]] = ()  # loggers, for the findings whose basis names no absent kind
    after_kinds: ClassVar[tuple[type[e.Event], ...]] = ()
    skips_settled: ClassVar[bool] = False  # it has nothing to say of a settled pod, which saves most of its time

    def __init__(self, context: RuleContext) -> None:
        self.context = context

    @property
    def state(self) -> State:
        return self.context.fold.state

    def has(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Rule, hook)

    def after(self, event: Any) -> None:
        """An event of `after_kinds` has been applied."""

    def refused(self, event: e.Transition, move: MachineMove) -> None:
        """A table has refused a step."""

    def check_pod(self, pod: Pod) -> None:
        """Runs a grace period after a pod changed, at each dump, and when the evidence breaks off."""

    def check_application(self, application: Application) -> None:
        """As `check_pod`."""

    def check_node(self, node: Node) -> None:
        """Runs only for nodes that a rule passed to `context.recheck`."""

    def check_dump(self, dump: e.DumpTaken) -> None:
        """The dump has been applied."""

    def check_list(self, listed: e.PodsListed | e.NodesListed) -> None:
        """A list that was taken together with the last dump has been applied."""

    def check_at_end(self) -> None:
        """The conclusions are being drawn."""

    def overdue(self, mark: Mark | None, limit: int = GRACE) -> bool:
        """Whether the evidence has watched for that long since. If not, the check runs again when it has."""
        return mark is not None and self.context.has_watched_since(mark, limit)

    def shim_overdue(self, mark: Mark | None) -> bool:
        """The shim's one dispatcher does nothing else while it waits for the API server, so it then gets longer."""
        return self.overdue(mark, PATIENCE if self.state.shim_calling_time > latest(mark).time - GRACE else GRACE)

    def report(self, evidence: Evidence, basis: Basis) -> None:
        self.context.record(self.name, evidence, basis)

    def explain_away(self, key: str) -> None:
        """Takes back a suspicion about that pod, application, node or queue."""
        if (violation := self.context.known(self.name, key)) and not violation.can_prove:
            self.context.withdraw(violation)

    def as_dump_shows(self) -> Basis:
        """A dump is not one instant, so it is proof only where nothing moved: by its own times, or by the log."""
        memory = self.context.memory
        if memory.dump_is_quiet:
            return STATED
        return silence(latest(self.state.dump_at), dump_tells=False) if memory.dump_is_watched else SNAPSHOT

    def right_until(self, key: str) -> Mark:
        """For a total that this dump shows to be wrong: since when it can have gone so."""
        memory = self.context.memory
        self.context.wrong_totals.add(key)
        return memory.right_at.setdefault(key, memory.previous_dump or Mark(memory.runs[-1].seq, memory.runs[-1].time))

    def as_absence_shows(self, pod: Pod, missing: Mark, *absent: type[e.Event]) -> Basis:
        """The halves may disagree for a while, and a list may have been taken long after its dump."""
        if pod.missing_by_list:
            return SNAPSHOT
        if self.context.memory.dump_is_quiet:
            return STATED
        return silence(missing, *absent) if self.shim_overdue(missing) else SNAPSHOT
