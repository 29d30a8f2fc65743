from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases
from ykreplay.fsm.ledgers import MachineMove
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.evidence import STATED, Evidence, Story, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule


class RefusedStep(Evidence):
    machine: str
    who: str
    pod: str | None
    application: str | None
    edge: str
    release_is_known: bool

    @property
    def key(self) -> str:
        return f"{self.who} {self.edge}"

    @property
    def label(self) -> str:
        return self.who

    @property
    def subjects(self) -> list[str | None]:
        return [self.pod, self.application]

    @property
    def scope(self) -> str:
        return f"{self.machine} {self.edge}"

    @property
    def lives(self) -> list[str]:
        return [self.pod or self.application or self.who]

    def tell(self) -> Story:
        summary = f"{self.who} goes from {self.edge}, which is no edge of the {self.machine} machine"
        doubt = "" if self.release_is_known else "This release's machines are not known."
        return Story(summary, cite(self.first, summary), doubt=doubt)


class IllegalTransition(Rule):
    name = "illegal-transition"
    invariant = "Each logged state change is an edge of that release's machine."
    evidence = "The log. The shim application's changes are logged only at DEBUG."
    remedy = Remedy("look", "Check the release: a patched build may have other edges. If it is unmodified, report it.")
    effect = "The step is replayed as it was logged."
    reports = (RefusedStep,)
    needs = (Fact.SHIM_STEPS,)

    def refused(self, event: e.Transition, move: MachineMove) -> None:
        if event.from_state is None or event.partial:
            return
        edge = f"{event.from_state} to {event.to_state}" + (f" on {event.trigger}" if event.trigger else "")
        known = self.state.release is not None and releases.is_supported(self.state.release)
        about = (event.alias or move.subject, event.pod, event.application)
        step = RefusedStep("no-edge", Mark(event.seq, event.time), move.machine, *about, edge, known)
        self.report(step, STATED if known else suspected())
