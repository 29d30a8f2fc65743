"""The fold against each state dump, which checks both."""

from typing import Any, NamedTuple

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.fsm.handlers import dumps, runs
from ykreplay.fsm.state import State
from ykreplay.fsm.tables import Core
from ykreplay.replay.history.cursor import Cursor
from ykreplay.replay.history.steps import Change, Sections, sections


class DumpComparison(NamedTuple):
    """How the state that the fold reached agrees with one dump."""

    dump: DumpTaken
    compared: int = 0
    unknown: int = 0  # facts that no earlier evidence gives
    moving: int = 0  # differences in things that changed while the dump was written
    differences: tuple[Change, ...] = ()  # `before` is the fold's value, `after` the dump's
    skipped: str = ""

    def __repr__(self) -> str:
        outcome = self.skipped or f"{len(self.differences):,} of {self.compared:,} facts differ"
        return f"<Comparison with the dump at event {self.dump.seq}: {outcome}>"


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
    live = [application for application in dump.applications or [] if application.state not in Core.ended]

    def claims(field: str, *extra: str) -> dict[str, Any]:
        facts = ("resource", "placeholder", *extra)
        return {
            c.uid: {"application": a.id} | {fact: getattr(c, fact) for fact in facts}
            for a in live
            for c in getattr(a, field)
        }

    return {
        "applications": {
            application.id: {"state": application.state, "queue": application.queue} for application in live
        },
        "asks": claims("asks"),
        "allocations": claims("allocations", "node"),
        "nodes": {
            n.name: {"capacity": n.capacity, "allocated": n.allocated, "occupied": n.occupied} for n in dump.nodes or []
        },
        "queues": {queue.path: {"allocated": queue.allocated, "pending": queue.pending} for queue in dump.queues or []},
    }


def _compare(state: State, dump: DumpTaken) -> DumpComparison:
    folded, compared, unknown, differences = sections(state), 0, 0, []
    for section, entries in dumped_sections(dump).items():
        for key, facts in entries.items():
            mine = folded[section].get(key)
            if mine is None and state.whole and section != "queues":
                compared += 1
                differences.append(Change((section, key), None, facts))
                continue
            known = {fact: value for fact in facts if (value := (mine or {}).get(fact)) is not None}
            compared, unknown = compared + len(known), unknown + len(facts) - len(known)
            differences += [
                Change((section, key, f), value, facts[f]) for f, value in known.items() if value != facts[f]
            ]
        for key, mine in folded[section].items():
            if key not in entries and section != "queues" and mine.get("state") not in Core.ended:
                compared += 1
                differences.append(Change((section, key), mine, None))
    still = tuple(
        change for change in differences if not state.moved_near(dump.time, _changed(state, *change.path[:2]))
    )
    return DumpComparison(dump, compared, unknown, len(differences) - len(still), still)


def _changed(state: State, section: str, key: str) -> int:
    if section == "queues":
        return max((queue.changed for queue in state.subtree(key)), default=0)
    thing = (
        state.nodes if section == "nodes" else state.applications if section == "applications" else state.pods
    ).get(key)
    return thing.changed.time if thing else 0
