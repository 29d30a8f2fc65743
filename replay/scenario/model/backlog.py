"""Pending asks, filed so that a scheduling cycle looks at each kind of ask once, however many there are.

A leaf has one line for each shape and gate, which holds the applications with such asks in their order. Applications
have the same gate when every limit treats them alike.
"""

from bisect import bisect_left, insort
from typing import Any

from ykreplay.eventstore.model.resources import add_to, fits
from ykreplay.fsm.tables import Core
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelTask, Shape
from ykreplay.replay.scheduling.order import application_rank, ask_rank


def tally(counts: dict[Any, int], key: object, sign: int) -> None:
    if number := counts.get(key, 0) + sign:
        counts[key] = number
    else:
        del counts[key]


def count_pending(task: ModelTask, sign: int) -> None:
    app, shape = task.app, task.shape
    tally(app.priorities, shape.priority, sign)
    tally(app.queue.priorities, shape.priority, sign)
    if shape.required_node:
        app.queue.pinned += sign
    for queue in app.queue.lineage:
        add_to(queue.pending, shape.size, sign)
        queue.ranks.clear()


def _rank(task: ModelTask) -> Any:
    return ask_rank(task.shape.priority, task.asked), task.turn


def _take_out(ordered: list[Any], rank: Any) -> None:
    del ordered[bisect_left(ordered, (rank,))]


def file(task: ModelTask) -> None:
    app = task.app
    if task.shape not in app.asks:
        refile(app)
        app.asks[task.shape] = []
        _join(app, task.shape)
    insort(app.asks[task.shape], (_rank(task), task))
    app.queue.stuck_at = -1


def unfile(task: ModelTask) -> None:
    app = task.app
    _take_out(app.asks[task.shape], _rank(task))
    if not app.asks[task.shape]:
        del app.asks[task.shape]
        _leave(app, task.shape)


def refile(app: ModelApp) -> None:
    """Moves an application to its right lines, after anything that may have changed its rank or its gate."""
    if not app.priorities:
        return
    rank = application_rank(app.queue.settings, max(app.priorities), app.submitted, app.used), app.lot
    filed = rank, (app.limits, app.state == Core.ACCEPTED and (app.counted, app.holding))
    if filed != app.filed:
        for shape in app.asks:
            _leave(app, shape)
        app.filed = filed
        for shape in app.asks:
            _join(app, shape)
        app.queue.stuck_at = -1


def _join(app: ModelApp, shape: Shape) -> None:
    insort(app.queue.lines.setdefault((shape, app.filed[1]), []), (app.filed[0], app))


def _leave(app: ModelApp, shape: Shape) -> None:
    line = app.queue.lines[shape, app.filed[1]]
    _take_out(line, app.filed[0])
    if not line:
        del app.queue.lines[shape, app.filed[1]]


def file_reserved(task: ModelTask) -> None:
    task.app.queue.reserved.setdefault((task.shape, task.app.limits), {})[task] = None


def unfile_reserved(task: ModelTask) -> None:
    leaf, key = task.app.queue, (task.shape, task.app.limits)
    del leaf.reserved[key][task]
    leaf.ripe.pop(task, None)
    if not leaf.reserved[key]:
        del leaf.reserved[key]


def ripen(host: Host) -> None:
    """Notes which of the asks that have reserved this node fit on it."""
    for task in host.reservations:
        if fits(task.shape.size, host.available):
            task.app.queue.ripe[task] = None
        else:
            task.app.queue.ripe.pop(task, None)
