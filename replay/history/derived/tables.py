"""The rows under the SQL views. A column shows the attribute of its name, unless it is given a getter here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Table

from ykreplay.eventstore.model.attributes import ATTRIBUTES
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import MILLISECOND, format_time
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.view_rows import SLAB_ROWS, Slab, ViewRows, given_columns
from ykreplay.fsm.history import ApplicationHistory, NodeHistory, NodeStage, PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.derived.histories import Histories

# By column, the function that gives its value. For a column of times, that is a mark.
Getters = Mapping[str, Callable[[Any], Any]]


class _Node(NamedTuple):
    node: str
    added: Mark
    last: NodeStage


def view_rows(findings: list[Finding], histories: Histories) -> ViewRows:
    """The rows of every view. Nothing is read until they are asked for."""
    sources: dict[Table, tuple[Iterator[Any], Getters]] = {
        schema.finding_rows: (iter(findings), _OF_FINDING),
        schema.pod_rows: (histories.each_pod(), _OF_POD),
        schema.application_rows: (histories.each_application(), _OF_APPLICATION),
        schema.node_rows: (_nodes(histories.parts(NodeHistory)), _OF_NODE),
    }
    return {table: _slabs(table, subjects, getters) for table, (subjects, getters) in sources.items()}


def _slabs(table: Table, subjects: Iterator[Any], getters: Getters) -> Iterator[Slab]:
    while some := list(islice(subjects, SLAB_ROWS)):
        yield [_cells(column.name, some, getters) for column in given_columns(table)]


def _cells(column: str, subjects: list[Any], getters: Getters) -> list[Any]:
    name = column.removesuffix("_ms")
    values = map(getters.get(name) or attrgetter(name), subjects)
    if column.endswith("_ms"):
        return [None if mark is None else mark.time // MILLISECOND for mark in values]
    return list(values)


def _amount(resource: Resource | None, name: str) -> int | None:
    return None if resource is None else resource.get(name, 0)


def _attribute(name: str, pod: PodHistory) -> str | None:
    return pod.attributes.get(name)


def _first_running(application: ApplicationHistory) -> Mark | None:
    return next((stage.at for stage in application.stages if stage.reason == Core.RUNNING), None)


def _nodes(parts: Iterable[NodeHistory]) -> Iterator[_Node]:
    nodes: dict[str, _Node] = {}
    for part in parts:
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
_OF_POD: Getters = {
    "user_name": attrgetter("user"),
    "vcore": lambda pod: _amount(pod.resource, "vcore"),
    "memory": lambda pod: _amount(pod.resource, "memory"),
    "wait_ns": attrgetter("wait"),
    **{name: partial(_attribute, name) for name in ATTRIBUTES},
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
