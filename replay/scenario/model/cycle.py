"""The core's scheduling cycle. Each turn does one thing: for a reservation, else a placeholder, else any ask."""

from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import fits
from ykreplay.fsm.tables import Core
from ykreplay.replay.scenario.model.core import IDLE_CYCLE, RESERVATION_DELAY, TIMEOUT, ModelCore
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelQueue, ModelTask, Shape
from ykreplay.replay.scenario.model.hosts import is_open_to

_Choice = tuple[Any, ModelTask, Host, bool]  # its rank, the ask, the node, and whether that has room


def schedule(core: ModelCore) -> None:
    """Places all that can be placed. Allocations take no time, but after a reservation the core's loop sleeps."""
    core.asleep_until = 0
    while core.queues.waiting and (_try_reserved(core) or _try_placeholders(core) or _try_asks(core)):
        pass


def _wake(core: ModelCore) -> None:
    if core.asleep_until == core.clock.now:  # else something has woken it since
        core.changes += 1


def _try_reserved(core: ModelCore) -> bool:
    """Places one reserved ask, on its own node or any other with room. Within a leaf, the core keeps no order here."""
    roomy, able = core.hosts.with_room(core.reserved_shapes), {}
    for leaf in core.queues.waiting:
        if (leaf.ripe or (roomy and leaf.reserved)) and leaf.reserved_stuck_at != core.gains:
            if ready := _ready(leaf, roomy):
                able[leaf] = ready
            else:
                leaf.reserved_stuck_at = core.gains
    if not able:
        return False
    tasks = able[next(core.queues.in_order(list(able)))]
    app = core.chance.choice(list(dict.fromkeys([task.app for task in tasks])))
    tasks = [task for task in tasks if task.app is app]
    ripe = [task for task in tasks if task in app.queue.ripe]
    task = core.chance.choice(ripe or tasks)
    host = task.reserved if ripe else core.hosts.offer(task.shape)[0]
    assert host is not None
    core.allocate(task, host)
    return True


def _ready(leaf: ModelQueue, roomy: set[Shape]) -> list[ModelTask]:
    """The reserved asks that have room on some node, and that their limits admit."""
    ready = [task for task in leaf.ripe if task.app.limits.admit(task.shape.size)]
    if roomy:
        for (shape, limits), tasks in leaf.reserved.items():
            if shape in roomy and not shape.required_node and limits.admit(shape.size):
                ready += tasks
    # An application that has reserved a node already counts in its queues, but not yet for its user.
    return [task for task in ready if not task.app.limits.owners or task.app.may_run()]


def _try_placeholders(core: ModelCore) -> bool:
    for app in list(core.replaceable):
        waiting = [group for group, members in app.members.items() if members and app.spare.get(group)]
        if not waiting:
            del core.replaceable[app]
        elif any(_replace(core, task, app.spare[group]) for group in waiting for task in app.members[group]):
            return True
    return False


def _replace(core: ModelCore, task: ModelTask, placeholders: dict[ModelTask, None]) -> bool:
    """Gives an ask a placeholder's place. No limit is checked, as the placeholder has passed them."""
    first = next(iter(placeholders))
    if not fits(task.shape.size, first.shape.size):
        core.emit(e.PlaceholderTooSmall(core.clock.now, pod=first.uid, application=task.app.name))
        core.ask_to_go(first, TIMEOUT)
    elif own := next((other for other in placeholders if other.host and is_open_to(other.host, task.shape)), None):
        core.pair(task, own, None)
    else:
        host, has_room = core.hosts.offer(task.shape)
        if not has_room:
            return False
        core.pair(task, first, host)
    return True


def _try_asks(core: ModelCore) -> bool:
    is_any_open, gains = bool(core.hosts.unreserved), core.gains
    leaves = [leaf for leaf in core.queues.waiting if (is_any_open or leaf.pinned) and leaf.stuck_at != gains]
    for leaf in core.queues.in_order([leaf for leaf in leaves if leaf.lines]):
        if choice := _first_ask(core, leaf):
            _, task, host, has_room = choice
            for other in list(host.reservations):
                if not other.shape.required_node:
                    core.unreserve(other)
            task.app.lot = core.draw(*task.app.lot)
            if has_room:
                core.allocate(task, host)
            else:
                core.reserve(task, host)
                core.asleep_until = core.clock.now + IDLE_CYCLE
                core.clock.at(core.asleep_until, _wake, core)
            return has_room
        leaf.stuck_at = gains
    return False


def _first_ask(core: ModelCore, leaf: ModelQueue) -> _Choice | None:
    """The first that can be placed or, being old enough, can reserve a node."""
    hosts, aged = core.hosts, core.clock.now - RESERVATION_DELAY
    turn = _whose_turn(leaf) if leaf.settings.one_at_a_time else None
    best: _Choice | None = None
    for (shape, _), line in leaf.lines.items():
        rank, first = line[0]
        if best and rank > best[0][0]:
            continue
        if not (first.may_run() and first.limits.admit(shape.size)):
            continue
        host, has_room = _required(core, shape) if shape.required_node else hosts.offer(shape)
        if host is None:
            continue
        for rank, app in line:
            if leaf.settings.one_at_a_time and app.state == Core.ACCEPTED and app is not turn:
                continue
            ask_rank, task = app.asks[shape][0]
            if has_room or shape.required_node or task.asked <= aged:
                if best is None or (rank, ask_rank) < best[0]:
                    best = (rank, ask_rank), task, host, has_room
                break
    return best


def _required(core: ModelCore, shape: Shape) -> tuple[Host | None, bool]:
    """The node of a DaemonSet's pod, and whether it has room. Only another such pod can hold the node against it."""
    host = core.hosts.by_name.get(shape.required_node or "")
    if host is None or not fits(shape.size, host.info.allocatable) or not is_open_to(host, shape):
        return None, False
    return host, fits(shape.size, host.available) and not any(other.shape.required_node for other in host.reservations)


def _whose_turn(leaf: ModelQueue) -> ModelApp | None:
    """The application that `stateaware` lets start: the oldest that is Accepted, and none while one is Starting."""
    accepted = (line[0][1] for line in leaf.lines.values() if line[0][1].state == Core.ACCEPTED)
    return None if leaf.starting else min(accepted, key=lambda app: (app.submitted, app.lot), default=None)
