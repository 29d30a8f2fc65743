"""The rows under the SQL views. A column shows the attribute of its name, unless it is given a getter here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from sqlalchemy import Table

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import MILLISECOND, SECOND, as_datetime, format_time
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.view_rows import SLAB_ROWS, Slab, ViewRows, given_columns
from ykreplay.fsm.history import ApplicationHistory, NodeHistory, NodeStage, PodHistory
from ykreplay.fsm.state import Mark, lineage
from ykreplay.fsm.tables import Core
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.configuration import periods
from ykreplay.replay.questions.stats import reasons
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.table import Numbers

# By column, the function that gives its value. For a column of times, that is a mark.
Getters = Mapping[str, Callable[[Any], Any]]

_POD_FIELDS = ("uid", "name", "application", "queue", "user", "node", "ending", "priority", "resource", "placeholder")
_POD_STEPS = ("added", "asked", "placed", "bound", "ended", "released")


class _Node(NamedTuple):
    node: str
    added: Mark
    last: NodeStage


class _Queue(NamedTuple):
    queue: str
    settings: QueueSettings
    shown: Mark | None  # the evidence of its settings
    end: Mark  # of the evidence


def view_rows(incident: Navigator) -> ViewRows:
    """The rows of every view. Nothing is read until they are asked for."""
    return {
        schema.finding_rows: _slabs(schema.finding_rows, iter(incident.findings), _OF_FINDING),
        schema.pod_rows: _pod_slabs(incident),
        schema.application_rows: _slabs(schema.application_rows, _applications(incident), _OF_APPLICATION),
        schema.node_rows: _slabs(schema.node_rows, _nodes(incident), _OF_NODE),
        schema.queue_rows: _slabs(schema.queue_rows, _queues(incident), _OF_QUEUE),
    }


def plain_rows(incident: Navigator, of: str) -> list[dict[str, Any]]:
    """The rows of one table as dicts, with times as datetimes and durations in seconds."""
    tables = {table.name.replace("_rows", "s"): (table, slabs) for table, slabs in view_rows(incident).items()}
    if of not in tables:
        raise UsageError(f"there are no rows of {of!r}; there are {', '.join(tables)}")
    table, slabs = tables[of]
    columns = [column.name for column in given_columns(table)]
    return [dict(_plain(columns, row)) for slab in slabs for row in zip(*slab, strict=True)]


def _plain(columns: list[str], row: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    for column, value in zip(columns, row, strict=True):
        if column in ("charged_ms", "credited_ms", "end_ms"):  # only the view `usage` needs these
            continue
        if column == "waits":
            spent = msgspec.json.decode(value or "{}")
            yield from ((f"wait_seconds_{reason}", spent.get(reason, 0.0)) for reason in reasons.REASONS)
        elif column == "wait_ns":
            yield "wait_seconds", None if value is None else value / SECOND
        elif column.endswith("_ms"):
            yield column.removesuffix("_ms"), as_datetime((value or 0) * MILLISECOND)
        else:
            yield column.removesuffix("_name"), value


def _slabs(table: Table, subjects: Iterator[Any], getters: Getters) -> Iterator[Slab]:
    while some := list(islice(subjects, SLAB_ROWS)):
        yield [_cells(column.name, some, getters) for column in given_columns(table)]


def _pod_slabs(incident: Navigator) -> Iterator[Slab]:
    """Each pod's history, with the figures that `stats` adds up. No pod becomes an object."""
    tables = HistoryTables(incident)
    pods, spent = tables.pods, reasons.split(tables).spent
    unread, rows = pods.each_row(PodHistory, _POD_FIELDS), slice(0, 0)
    while some := list(islice(unread, SLAB_ROWS)):
        rows = slice(rows.stop, rows.stop + len(some))
        cells: dict[str, Sequence[Any]] = dict(zip(_POD_FIELDS, zip(*some, strict=True), strict=True))
        cells["user_name"] = cells["user"]
        for name in ("vcore", "memory"):
            cells[name] = [_amount(resource, name) for resource in cells["resource"]]
        for step in _POD_STEPS:
            cells[f"{step}_ms"] = _milliseconds(pods[step][rows], unseen=0)
        for name in ATTRIBUTES:
            cells[name] = [incident.pod_attributes.get(uid, {}).get(name) for uid in cells["uid"]]
        cells["wait_ns"] = [None if wait < 0 else wait for wait in pods["wait"][rows].tolist()]
        cells["charged_ms"] = _milliseconds(tables.since[rows], unseen=LATEST)
        cells["credited_ms"] = _milliseconds(tables.charged_until[rows], unseen=LATEST)
        cells["waits"] = _waits(cells["placeholder"], {reason: times[rows] for reason, times in spent.items()})
        yield [cells[column.name] for column in given_columns(schema.pod_rows)]


def _milliseconds(times: Numbers, unseen: int) -> list[int | None]:
    """A negative time is that of a step with no date, which the views give as 0."""
    cells: list[Any] = (times.clip(min=0) // MILLISECOND).tolist()
    for row in np.flatnonzero(times == unseen).tolist():
        cells[row] = None
    return cells


def _waits(are_placeholders: Sequence[bool | None], spent: dict[str, Numbers]) -> list[str | None]:
    found: list[dict[str, float]] = [{} for _ in are_placeholders]
    for reason, times in spent.items():
        rows = np.flatnonzero(times)
        for row, seconds in zip(rows.tolist(), (times[rows] / SECOND).tolist(), strict=True):
            found[row][reason] = seconds
    pairs = zip(are_placeholders, found, strict=True)
    return [None if is_placeholder else msgspec.json.encode(own).decode() for is_placeholder, own in pairs]


def _cells(column: str, subjects: list[Any], getters: Getters) -> list[Any]:
    name = column.removesuffix("_ms")
    values = map(getters.get(name) or attrgetter(name), subjects)
    if column.endswith("_ms"):
        return [None if mark is None else mark.time // MILLISECOND for mark in values]
    return list(values)


def _amount(resource: Resource | None, name: str) -> int | None:
    return None if resource is None else resource.get(name, 0)


def _first_running(application: ApplicationHistory) -> Mark | None:
    return next((stage.at for stage in application.stages if stage.reason == Core.RUNNING), None)


def _applications(incident: Navigator) -> Iterator[ApplicationHistory]:
    yield from incident.each_application()


def _queues(incident: Navigator) -> Iterator[_Queue]:
    """Every queue that is named, with the settings at the end."""
    last, end = periods(incident.settings_history)[-1], Mark(len(incident), incident.conclusions.end)
    paths = {path for named in (*incident.conclusions.queues, *last.queues) for path in lineage(named)}
    for path in sorted(paths):
        shown = last.shown_at if path in last.queues else None
        yield _Queue(path, last.queues.get(path, QueueSettings()), shown, end)


def _nodes(incident: Navigator) -> Iterator[_Node]:
    nodes: dict[str, _Node] = {}
    for part in incident.history_parts(NodeHistory):
        added = nodes[part.name].added if part.name in nodes else part.stages[0].at
        nodes[part.name] = _Node(part.name, added, part.stages[-1])
    yield from nodes.values()


_OF_FINDING: Getters = {
    "subjects": lambda finding: msgspec.json.encode(finding.subjects).decode(),
    "known_issues": lambda finding: " ".join(finding.known_issues),
    "first_seq": attrgetter("first.seq"),
    "first_time": lambda finding: format_time(finding.first.time),
    "first_source": attrgetter("first.source"),
}
_OF_APPLICATION: Getters = {
    "application": attrgetter("id"),
    "user_name": attrgetter("user"),
    "state": lambda application: application.stages[-1].reason,
    "added": lambda application: application.stages[0].at,
    "running": _first_running,
}
_OF_NODE: Getters = {
    "state": attrgetter("last.reason"),
    "vcore": lambda node: _amount(node.last.capacity, "vcore"),
    "memory": lambda node: _amount(node.last.capacity, "memory"),
    "occupied_vcore": lambda node: _amount(node.last.occupied, "vcore"),
    "occupied_memory": lambda node: _amount(node.last.occupied, "memory"),
    "removed": lambda node: None if node.last.reason in ("open", "closed") else node.last.at,
}
_OF_QUEUE: Getters = {
    "parent": lambda queue: queue.queue.rpartition(".")[0] or None,
    "sort_policy": attrgetter("settings.sort_policy"),
    "max_vcore": lambda queue: queue.settings.maximum.get("vcore"),
    "max_memory": lambda queue: queue.settings.maximum.get("memory"),
    "guaranteed_vcore": lambda queue: queue.settings.guaranteed.get("vcore"),
    "guaranteed_memory": lambda queue: queue.settings.guaranteed.get("memory"),
    "max_applications": lambda queue: queue.settings.max_applications or None,
}
