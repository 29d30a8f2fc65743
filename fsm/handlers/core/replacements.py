"""The swap of a placeholder for its real pod."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import completeness as line
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers


@applies(e.ReplacementStarted)
def replacement_started(ledgers: Ledgers, event: e.ReplacementStarted) -> None:
    if not event.pod or not event.peer:
        return
    real, placeholder = ledgers.pod(event.pod, event.application), ledgers.pod(event.peer, event.application)
    ledgers.name_allocation(real, event.alias)
    real.partner, real.placeholder, real.group = placeholder.uid, False, placeholder.group
    placeholder.partner, placeholder.placeholder = real.uid, True
    real.replacing_at = placeholder.replacing_at = ledgers.now
    real.lines |= line.PAIRED
    if real.phase != "allocated":
        ledgers.set_phase(real, "replacing")
    node = ledgers.state.nodes.get(placeholder.on_node or "")
    if node and node.followed_time and event.time - node.followed_time < SECOND:
        node.has_early_swap = True


@applies(e.ReplacementConfirmed)
def replacement_confirmed(ledgers: Ledgers, event: e.ReplacementConfirmed) -> None:
    if event.pod:
        placeholder = ledgers.pod(event.pod, event.application)
        placeholder.placeholder, placeholder.confirmed_at = True, ledgers.now
        placeholder.lines |= line.CONFIRMED


@applies(e.PlaceholderReplaced)
def placeholder_replaced(ledgers: Ledgers, event: e.PlaceholderReplaced) -> None:
    if not event.pod:
        return
    placeholder = ledgers.pod(event.pod, event.application)
    placeholder.placeholder, placeholder.termination = True, "PLACEHOLDER_REPLACED"
    if event.origin == "log" and placeholder.on_node:  # else its node was removed, which needs no confirmation
        placeholder.lines |= line.REPLACED
    ledgers.release(placeholder)
    if event.origin == "record" and event.application:
        ledgers.application(event.application).vacated = placeholder.node or ""
    if placeholder.partner:
        real = ledgers.pod(placeholder.partner)
        real.lines |= line.SWAPPED
        if real.phase == "replacing":
            ledgers.allocate(real, event.node or real.on_node or placeholder.node)


@applies(e.ReplacementReversed)
def replacement_reversed(ledgers: Ledgers, event: e.ReplacementReversed) -> None:
    """Undoes a replacement. The line names whichever of the two was on the removed node."""
    if not event.pod:
        return
    named = ledgers.pod(event.pod, event.application)
    pair = [named, ledgers.pod(named.partner)] if named.partner else [named]
    for pod in pair:
        if pod.phase == "replacing":
            ledgers.credit_node(pod)
            ledgers.set_phase(pod, "pending")
        pod.partner = pod.replacing_at = None


@applies(e.PlaceholderTooSmall)
def placeholder_too_small(ledgers: Ledgers, event: e.PlaceholderTooSmall) -> None:
    if event.pod and (name := ledgers.pod(event.pod, event.application).application):
        ledgers.application(name).too_small_at = ledgers.now
