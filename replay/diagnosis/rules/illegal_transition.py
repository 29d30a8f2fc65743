from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases
from ykreplay.fsm.ledgers import Move
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.diagnosis.rules.base import SHIM_LOG, Rule, names, warning


class IllegalTransition(Rule):
    name = "illegal-transition"
    invariant = "Each logged state change is an edge of that release's machine."
    evidence = "The log. The shim application's changes are logged only at DEBUG."
    advice = "Check the release: a patched build may have other edges. If it is unmodified, report it."

    def refused(self, event: e.Transition, move: Move) -> None:
        state, now, machine = self.state, Mark(event.seq, event.time), move.machine
        if event.from_state is None or event.partial:
            return
        label = event.alias or event.pod or event.application or "something"
        edge = f"{event.from_state} to {event.to_state}" + (f" on {event.trigger}" if event.trigger else "")
        summary = f"{label} goes from {edge}, which is no edge of the {machine} machine"
        known = state.release is not None and releases.is_supported(state.release)
        about = {"key": f"{label} {edge}", "label": label, "subjects": names(event.pod, event.application)}
        strength = {} if known else warning("This release's machines are not known.")
        self.report("no-edge", summary, now, cite(now, summary), scope=f"{machine} {edge}", **about, **strength)

    def missing(self, kinds: set[str]) -> str | None:
        return None if kinds & {"TaskMoved", "RecoveryStarted"} else SHIM_LOG
