from typing import TYPE_CHECKING, Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases
from ykreplay.fsm.state import Mark
from ykreplay.fsm.tables import MACHINES, is_edge
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.diagnosis.rules.base import SHIM_LOG, Rule, names, warning

if TYPE_CHECKING:
    from ykreplay.replay.diagnosis.checker import Checker


class IllegalTransition(Rule):
    name = "illegal-transition"
    invariant = "Each logged state change is an edge of that release's machine."
    evidence = "The log. The shim application's changes are logged only at DEBUG."
    advice = "Check the release: a patched build may have other edges. If it is unmodified, report it."
    after_kinds = tuple(MACHINES)

    def __init__(self, checker: "Checker") -> None:
        super().__init__(checker)
        self._legal: set[tuple[Any, ...]] = set()
        self._legal_in: list[str] = []

    def after(self, event: e.Transition) -> None:
        state, step = self.checker.fold.state, (type(event), event.from_state, event.trigger, event.to_state)
        if state.releases is not self._legal_in:
            self._legal, self._legal_in = set(), state.releases
        if step in self._legal or event.from_state is None or event.partial:
            return
        if is_edge(event, state.releases or releases.RELEASES):
            self._legal.add(step)
            return
        now, machine = Mark(event.seq, event.time), MACHINES[type(event)].name
        label = event.alias or event.pod or event.application or "something"
        edge = f"{event.from_state} to {event.to_state}" + (f" on {event.trigger}" if event.trigger else "")
        summary = f"{label} goes from {edge}, which is no edge of the {machine} machine"
        known = state.release is not None and releases.is_supported(state.release)
        about = {"key": f"{label} {edge}", "label": label, "subjects": names(event.pod, event.application)}
        strength = {} if known else warning("This release's machines are not known.")
        self.report("no-edge", summary, now, cite(now, summary), scope=f"{machine} {edge}", **about, **strength)

    def missing(self, kinds: set[str]) -> str | None:
        return None if kinds & {"TaskMoved", "RecoveryStarted"} else SHIM_LOG
