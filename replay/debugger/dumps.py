"""The state dumps of an incident as YuniKorn wrote them, so that any field of one can be asked for."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import to_builtins

from ykreplay.eventstore.ingest.documents import parse_json
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.replay.history.navigator import Navigator

# The field that names each kind of object in a dump. An allocation also has its application's, and so comes first.
_NAMED_BY = {"allocationKey": "pods", "applicationID": "applications", "nodeID": "nodes", "queuename": "queues"}
NAMING_FIELDS = (*_NAMED_BY, "taskGroupName", "partitionName", "uid", "id", "name", "path", "group")

_LAST_LINE = 2**31 - 1

Objects = dict[tuple[str, str], Any]  # by the part of the state that holds such things, and by name


class Dumped(NamedTuple):
    dump: DumpTaken
    value: Any  # None if the dump does not have the object


class Dumps:
    def __init__(self, incident: Navigator) -> None:
        self._incident = incident
        self._last_read: tuple[int, Objects] = (0, {})

    @cached_property
    def all(self) -> list[DumpTaken]:
        return self._incident.ordered.of_kind(DumpTaken)

    def up_to(self, seq: int) -> Iterator[DumpTaken]:
        """Newest first: the last whole dump of the run at that position, and any pieces of dumps since."""
        started = max((run.seq for run in self._incident.conclusions.runs if run.seq <= seq), default=0)
        for dump in reversed(self.all):
            if started <= dump.seq <= seq:
                yield dump
                if not dump.partial:
                    return

    def latest(self, seq: int, holder: str, name: str) -> Dumped | None:
        """An object as it was last dumped. None if nothing up to there can tell."""
        for dump in self.up_to(seq):
            value = self._objects(dump).get((holder, name))
            if value is not None or not dump.partial:
                return Dumped(dump, value)
        return None

    def fields_of(self, holder: str) -> Iterator[str]:
        """Every field that some dump gives such an object. YuniKorn leaves out those that are empty."""
        for dump in reversed(self.all):
            objects = [value for (kind, _), value in self._objects(dump).items() if kind == holder]
            yield from dict.fromkeys(field for value in objects if isinstance(value, dict) for field in value)

    def _objects(self, dump: DumpTaken) -> Objects:
        if self._last_read[0] != dump.seq:
            document = self._document(dump)
            self._last_read = (dump.seq, _as_read(dump) if document is None else _as_written(document))
        return self._last_read[1]

    def _document(self, dump: DumpTaken) -> Any:
        """None where its own text is not stored as JSON, as in a paste or an export."""
        ordered = self._incident.ordered
        source = ordered.sources[dump.source]
        if source.kind != "dump":
            return None
        later = [other.line for other in self.all if other.source == dump.source and other.line > dump.line]
        lines = ordered.log.lines(dump.source, dump.line, min(later, default=_LAST_LINE) - 1)
        return parse_json("\n".join(lines.values()), source.name)


def _as_written(document: Any) -> Objects:
    objects: Objects = {("scheduler", ""): document}
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict):
            pending += reversed(value.values())
            if field := next((field for field in _NAMED_BY if isinstance(value.get(field), str)), None):
                objects.setdefault((_NAMED_BY[field], value[field]), value)
    return objects


def _as_read(dump: DumpTaken) -> Objects:
    objects: Objects = {("scheduler", ""): dump}
    for application in reversed(dump.applications or []):
        objects["applications", application.id] = application
        objects |= {("pods", claim.uid): claim for claim in (*application.asks, *application.allocations)}
    objects |= {("nodes", node.name): node for node in dump.nodes or []}
    objects |= {("queues", queue.path): queue for queue in dump.queues or []}
    return {key: to_builtins(value) for key, value in objects.items()}
