"""The only way in which a task or an application changes state: along the route that its table gives."""

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.fsm.completeness import note_missing
from ykreplay.fsm.ledgers import Ledgers, MachineMove
from ykreplay.fsm.lifecycle import MachineStep
from ykreplay.fsm.state import Application, Mark, Pod, Stage
from ykreplay.fsm.tables import MACHINES, Shim, true_trigger

_MAX_STAGES = 64  # an application that pods share goes round for as long as the scheduler runs


def move_task(ledgers: Ledgers, pod: Pod, event: e.TaskMoved) -> tuple[MachineStep, ...]:
    steps = _route(ledgers, event, pod.uid, pod.task, pod.task_at, event.trigger)
    for step in steps:
        pod.task, pod.task_at, pod.off_table = step.destination, ledgers.now, step.basis == "refused"
    return steps


def set_task(ledgers: Ledgers, pod: Pod, state: str) -> None:
    """Sets a task's state as the shim itself does for some, with no edge and no line."""
    if ledgers.moves is not None and pod.task is not None:
        ledgers.moves.append(
            MachineMove(MACHINES[e.TaskMoved].name, pod.uid, MachineStep(pod.task, state, None, "implied"))
        )
    pod.task, pod.task_at = state, ledgers.now


def move_application(ledgers: Ledgers, application: Application, event: e.ApplicationMoved) -> None:
    for step in _route(ledgers, event, application.id, application.state, application.state_at, event.trigger):
        enter(ledgers, application, step.destination, ledgers.now)
        application.off_table = step.basis == "refused"


def enter(ledgers: Ledgers, application: Application, state: str, at: Mark) -> None:
    """Puts an application in a state with no check of the edge: its first state, or one that a dump shows."""
    if len(application.stages) >= _MAX_STAGES:
        ledgers.hand_out_application(application)
    application.state, application.state_at, application.off_table = state, at, False
    application.stages.append(Stage(state, at))


def move_shim_application(ledgers: Ledgers, application: Application, event: e.ShimApplicationMoved) -> None:
    """Moves the shim's application. At DEBUG every move is logged, so none is inferred."""
    state = ledgers.state
    if not event.inferred:
        state.shim_moves_logged = True
    elif state.shim_moves_logged:
        return
    trigger = true_trigger(event, state.releases)
    for step in _route(ledgers, event, application.id, application.shim_state, application.shim_at, trigger):
        if step.destination in Shim.awaiting_gang:
            application.gang_at = application.gang_at or ledgers.now
        elif application.shim_state in Shim.awaiting_gang:
            application.gang_over_at = ledgers.now
        application.shim_state, application.shim_at = step.destination, ledgers.now
        application.shim_inferred = event.inferred


def imply_shim_move(ledgers: Ledgers, application: Application, trigger: str) -> None:
    move_shim_application(ledgers, application, e.ShimApplicationMoved(trigger=trigger, inferred=True))


def _route(
    ledgers: Ledgers, event: e.Transition, subject: str, current: str | None, since: Mark | None, trigger: str | None
) -> tuple[MachineStep, ...]:
    """The steps from the current state to the event's. Those that the log skips are noted as missing."""
    already_there = current == event.to_state and event.from_state not in (None, "", current)
    if already_there and since and since.time == event.time:
        return ()  # a collector has delivered the line twice
    state, machine = ledgers.state, MACHINES[type(event)]
    steps = machine.route(state.releases, current, event.from_state, trigger, event.to_state)
    if since is not None and since.seq > state.seen_since and event.origin == "log":
        state.completeness.expected += len(steps)
        if len(steps) > 1:
            note_missing(state, _writers(event, steps[0]), since, ledgers.now, len(steps) - 1)
    if ledgers.moves is not None:
        ledgers.moves += [MachineMove(machine.name, subject, step) for step in steps]
    if steps and steps[-1].basis == "refused" and ledgers.on_refused:
        ledgers.on_refused(event, MachineMove(machine.name, subject, steps[-1]))
    return steps


def _writers(event: e.Transition, missing: MachineStep) -> list[str]:
    """The loggers that owe a step which the event has skipped."""
    if isinstance(event, e.TaskMoved):
        return [loggers.SHIM_FSM, loggers.CORE_PARTITION]  # only the core tells that recovery has made a task Bound
    if isinstance(event, e.ShimApplicationMoved):
        return loggers.writers_of(replace(event, trigger=missing.trigger), ())
    return [loggers.CORE_FSM]
