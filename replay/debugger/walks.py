"""The path that a pod or an application has taken through its machines, in this run and up to here."""

from typing import Any, NamedTuple

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import Event
from ykreplay.fsm import view
from ykreplay.fsm.tables import CORE_APPLICATION, SHIM_APPLICATION, TASK
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.steps import Move, step_at

_MAX_EVENTS = 2000


class Walk(NamedTuple):
    machine: str
    state: str | None
    path: list[tuple[Event, Move]]
    exits: list[str]

    def to_json(self) -> dict[str, Any]:
        path = [move._asdict() | {"seq": event.seq} for event, move in self.path]
        return {"machine": self.machine, "state": self.state, "path": path}


def walks_of(session: Session, focus: Focus) -> list[Walk]:
    subjects = [(TASK, "tasks", uid) for uid in focus.uids[-1:]]
    for name in focus.applications:
        subjects += [(CORE_APPLICATION, "applications", name), (SHIM_APPLICATION, "shim_applications", name)]
    if not subjects:
        raise UsageError("only pods and applications have a machine")
    started, release = session.state.started_at, next(reversed(session.state.releases), None)
    this_run = range(started.seq if started else 0, session.seq + 1)
    events = [event for event in focus.events if event.seq in this_run][-_MAX_EVENTS:]
    moves = [(event, move) for event in events for move in step_at(session.cursor, event).moves]
    walks = []
    for lifecycle, section, key in subjects:
        path = [(event, move) for event, move in moves if (move.machine, move.subject) == (lifecycle.name, key)]
        entry = view.entry(session.state, section, key)
        state = path[-1][1].destination if path else None
        if entry:
            state = entry["state"]
        exits = {edge.destination: None for edge in lifecycle.edges_in(release) if state in edge.sources.split()}
        walks.append(Walk(lifecycle.name, state, path, [other for other in exits if other != state]))
    return walks
