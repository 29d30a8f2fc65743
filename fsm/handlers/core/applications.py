"""An application in the core, from its placing in a queue to its removal."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.loggers import CORE_CONTEXT
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import enter, imply_shim_move, move_application
from ykreplay.fsm.state import Application, Mark, latest
from ykreplay.fsm.tables import Core, Shim


@applies(e.ApplicationPlaced)
def application_placed(ledgers: Ledgers, event: e.ApplicationPlaced) -> None:
    if not event.application:
        return
    application = ledgers.application(event.application)
    if not application.alive or application.state is None:
        ledgers.hand_out_application(application)
        enter(ledgers, application, Core.NEW, ledgers.now)
        application.held_by, application.timed_out_at, application.too_small_at = {}, None, None
        application.admitted, application.placeholder_lost_at = False, None
    application.in_core, application.whole, application.placed_at = True, True, ledgers.now
    ledgers.set_queue(application, event.queue)
    if event.queue:
        ledgers.queue(event.queue)


@applies(e.ApplicationMoved)
def application_moved(ledgers: Ledgers, event: e.ApplicationMoved) -> None:
    if event.application:
        application = ledgers.application(event.application)
        first_seen = application.state is None and event.from_state not in (None, Core.NEW, *Core.ended)
        if application.submitted_at and (first_seen or (event.from_state, event.to_state) == (Core.NEW, Core.ACCEPTED)):
            _expect_placing(ledgers, application, application.submitted_at)
        move_application(ledgers, application, event)
        application.in_core = application.in_core or event.to_state not in Core.ended


def _expect_placing(ledgers: Ledgers, application: Application, submitted: Mark) -> None:
    """Checks for the line that placed an application in its queue, which any move of the application proves."""
    state = ledgers.state
    if submitted.seq > state.seen_since:
        state.completeness.expected += 1
        if application.state is None and latest(application.placed_at).seq < submitted.seq:
            line.note_missing(state, [CORE_CONTEXT], submitted, ledgers.now)


@applies(e.ApplicationRejected)
def application_rejected(ledgers: Ledgers, event: e.ApplicationRejected) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.rejection, application.placed_at = event.reason, ledgers.now
        if not application.alive:
            move_application(ledgers, application, e.ApplicationMoved(to_state=Core.REJECTED))


@applies(e.ApplicationHeld)
def application_held(ledgers: Ledgers, event: e.ApplicationHeld) -> None:
    if event.application and event.held:
        ledgers.application(event.application).held_by[event.by] = ledgers.now
    elif event.application:
        ledgers.application(event.application).held_by.pop(event.by, None)


@applies(e.GroupCharged)
def group_charged(ledgers: Ledgers, event: e.GroupCharged) -> None:
    if application := ledgers.state.applications.get(event.application or ""):
        application.charged_group = event.user_group


@applies(e.ApplicationLeftQueue, e.ApplicationRemoved)
def application_left(ledgers: Ledgers, event: e.ApplicationLeftQueue | e.ApplicationRemoved) -> None:
    """Takes an application out of the core. Its nodes are freed only if the shim asked for the removal."""
    if not event.application:
        return
    application = ledgers.application(event.application)
    for pod in ledgers.state.pods_of(application):
        if pod.phase is not None:
            ledgers.credit_queue(ledgers.pod(pod.uid))
            ledgers.set_phase(pod, None)
        if pod.on_node and type(event) is e.ApplicationRemoved:
            ledgers.release(ledgers.pod(pod.uid))
    application.in_core = False


@applies(e.PlaceholdersTimedOut)
def placeholders_timed_out(ledgers: Ledgers, event: e.PlaceholdersTimedOut) -> None:
    if event.application:
        application = ledgers.application(event.application)
        application.timed_out_at = ledgers.now
        if event.style == "Soft" and application.shim_state == Shim.RESERVING:
            imply_shim_move(ledgers, application, "ResumingApplication")
