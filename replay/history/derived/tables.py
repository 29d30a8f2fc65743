"""Findings and histories as the rows that the SQL views show, in the order of their tables' columns."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from ykreplay.eventstore.model.times import MILLISECOND, format_time
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.view_rows import SLAB_ROWS, Slab, ViewRows, in_slabs
from ykreplay.fsm.history import ApplicationHistory, NodeHistory, NodeStage, PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.derived.columns import by_field
from ykreplay.replay.history.derived.histories import Histories

Row = tuple[Any, ...]

_POD_STEPS = ("added", "asked", "placed", "bound", "ended", "released")


def view_rows(findings: list[Finding], histories: Histories) -> ViewRows:
    """Nothing is read until the rows are asked for."""
    return {
        schema.finding_rows: in_slabs(map(_finding, findings)),
        schema.pod_rows: _pods(histories.each_pod()),
        schema.application_rows: in_slabs(map(_application, histories.each_application())),
        schema.node_rows: in_slabs(_nodes(histories.parts(NodeHistory))),
    }


def _ms(mark: Mark | None) -> int | None:
    return None if mark is None else mark.time // MILLISECOND


def _finding(finding: Finding) -> Row:
    subjects, first = msgspec.json.encode(finding.subjects).decode(), finding.first
    told = (finding.rule, finding.severity, finding.summary, subjects, " ".join(finding.known_issues))
    return (*told, first.seq, format_time(first.time), first.source)


def _pods(pods: Iterator[PodHistory]) -> Iterator[Slab]:
    """A column at a time, as there may be millions."""
    while some := list(islice(pods, SLAB_ROWS)):
        of = by_field(some)
        yield [
            *(of[name] for name in ("uid", "name", "application", "queue", "user", "node", "ending", "priority")),
            *([None if size is None else size.get(name, 0) for size in of["resource"]] for name in ("vcore", "memory")),
            *([mark and mark.time // MILLISECOND for mark in of[step]] for step in _POD_STEPS),
            [pod.wait for pod in some],
            of["placeholder"],
        ]


def _size(resource: dict[str, int] | None) -> tuple[int | None, int | None]:
    return (None, None) if resource is None else (resource.get("vcore", 0), resource.get("memory", 0))


def _application(application: ApplicationHistory) -> Row:
    stages = application.stages
    running = next((stage.at for stage in stages if stage.reason == Core.RUNNING), None)
    marks = (stages[0].at, running, application.timed_out, application.ended)
    return (
        application.id,
        application.queue,
        application.user,
        stages[-1].reason,
        application.ending,
        *map(_ms, marks),
    )


def _nodes(parts: Iterable[NodeHistory]) -> Iterator[Row]:
    first: dict[str, NodeStage] = {}
    last: dict[str, NodeStage] = {}
    for part in parts:
        first.setdefault(part.name, part.stages[0])
        last[part.name] = part.stages[-1]
    for name, stage in last.items():
        removed = None if stage.reason in ("open", "closed") else stage.at
        yield name, stage.reason, *_size(stage.capacity), *_size(stage.occupied), _ms(first[name].at), _ms(removed)
