"""Compares each state dump with the state that the fold had reached just before it."""

from typing import Any, NamedTuple

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.observations import Claim
from ykreplay.fsm.handlers import dumps, runs
from ykreplay.fsm.state import Application, Node, Pod, State
from ykreplay.fsm.tables import Core
from ykreplay.replay.history.cursor import Cursor
from ykreplay.replay.history.steps import Change, Sections, sections


class DumpComparison(NamedTuple):
    """How the state that the fold reached agrees with one dump."""

    dump: DumpTaken
    compared: int = 0
    unknown: int = 0  # facts that no earlier evidence gives
    moving: int = 0  # differences in what changed while the dump was written
    differences: tuple[Change, ...] = ()  # `before` is the fold's value, `after` the dump's
    skipped: str = ""

    def __repr__(self) -> str:
        outcome = self.skipped or f"{len(self.differences):,} of {self.compared:,} facts differ"
        return f"<DumpComparison with the dump at event {self.dump.seq}: {outcome}>"


def compare_dumps(cursor: Cursor) -> list[DumpComparison]:
    found = []
    for dump in cursor.ordered.of_kind(DumpTaken):
        state = cursor.seek(dump.seq - 1)
        nothing_since_a_dump = state.seq == state.snapshot_seq and not dumps.is_watched(state, dump)
        if dump.partial:
            found.append(DumpComparison(dump, skipped="it is only part of a dump"))
        elif nothing_since_a_dump or runs.begins_run(state, dump):
            found.append(DumpComparison(dump, skipped="no log or event record leads up to it"))
        elif state.shim_visible and not dumps.is_watched(state, dump):
            found.append(DumpComparison(dump, skipped="the log ends before it"))
        else:
            found.append(_compare(state, dump))
    return found


def dumped_sections(dump: DumpTaken) -> Sections:
    """A dump's facts, in the shape of `state --json`."""
    dumped: Sections = {"applications": {}, "asks": {}, "allocations": {}, "nodes": {}, "queues": {}}
    for application in dump.applications or []:
        if application.state in Core.ended:
            continue
        dumped["applications"][application.id] = {"state": application.state, "queue": application.queue}
        for ask in application.asks:
            dumped["asks"][ask.uid] = _facts_of(ask, application.id)
        for allocation in application.allocations:
            dumped["allocations"][allocation.uid] = _facts_of(allocation, application.id) | {"node": allocation.node}
    for node in dump.nodes or []:
        dumped["nodes"][node.name] = {"capacity": node.capacity, "allocated": node.allocated, "occupied": node.occupied}
    for queue in dump.queues or []:
        dumped["queues"][queue.path] = {"allocated": queue.allocated, "pending": queue.pending}
    return dumped


def _facts_of(claim: Claim, application: str) -> dict[str, Any]:
    return {"application": application, "resource": claim.resource, "placeholder": claim.placeholder}


def _compare(state: State, dump: DumpTaken) -> DumpComparison:
    folded = sections(state)
    compared = unknown = 0
    differences = []
    for section, entries in dumped_sections(dump).items():
        # A log names a queue only once it is used, so one that either side lacks is no difference.
        is_listed_whole = section != "queues"
        for key, facts in entries.items():
            mine = folded[section].get(key)
            if mine is None and state.whole and is_listed_whole:
                compared += 1
                differences.append(Change((section, key), None, facts))
                continue
            for fact, dumped in facts.items():
                value = mine.get(fact) if mine else None
                if value is None:
                    unknown += 1
                    continue
                compared += 1
                if value != dumped:
                    differences.append(Change((section, key, fact), value, dumped))
        for key, mine in folded[section].items():
            if key not in entries and is_listed_whole and mine.get("state") not in Core.ended:
                compared += 1
                differences.append(Change((section, key), mine, None))
    lasting = [change for change in differences if not state.moved_near(dump.time, _changed(state, *change.path[:2]))]
    return DumpComparison(dump, compared, unknown, len(differences) - len(lasting), tuple(lasting))


def _changed(state: State, section: str, key: str) -> int:
    """When the subject of a fact last changed."""
    if section == "queues":
        return max((queue.changed for queue in state.subtree(key)), default=0)
    record: Node | Application | Pod | None
    if section == "nodes":
        record = state.nodes.get(key)
    elif section == "applications":
        record = state.applications.get(key)
    else:
        record = state.pods.get(key)
    return record.changed.time if record else 0
