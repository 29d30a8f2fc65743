"""One event with what it did: the machine edges taken, and the changes to the state."""

from typing import Any, NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.fsm import view
from ykreplay.fsm.state import State, lineage
from ykreplay.fsm.tables import Core
from ykreplay.replay.history.cursor import Cursor

# These can change anything.
_WIDE = (e.ProcessStarted, e.Gap, e.DumpTaken, e.NodeRemoved, e.ConfigurationReloaded, e.QueueRemoved)
_OF_ALL_PODS = (e.ApplicationLeftQueue, e.ApplicationRemoved, e.AskRemoved, e.PlaceholderBound, e.Allocated)

Sections = dict[str, dict[str, Any]]


class Change(NamedTuple):
    path: tuple[str, ...]
    before: Any
    after: Any

    def to_json(self) -> dict[str, Any]:
        return {"path": "/".join(self.path), "before": self.before, "after": self.after}


class Move(NamedTuple):
    machine: str
    subject: str
    source: str | None
    destination: str
    trigger: str | None
    inferred: bool
    legal: bool
    basis: str


class Step(NamedTuple):
    event: e.Event
    moves: list[Move]
    changes: list[Change]


def step_at(cursor: Cursor, event: e.Event) -> Step:
    """What the event did. It leaves the cursor just after the event."""
    state = cursor.seek(event.seq - 1)
    keys = touched_by(state, event)
    before = sections(state, keys)
    taken = cursor.apply(event)
    changes = changes_between(before, sections(cursor.state, keys))
    # Forgetting a finished thing is our housekeeping, not the scheduler's doing.
    changes = [change for change in changes if not is_forgetting(change.before, change.after)]
    moves = [
        Move(machine, subject, source, destination, trigger, basis in ("implied", "missing"), basis != "refused", basis)
        for machine, subject, (source, destination, trigger, basis) in taken
    ]
    return Step(event, moves, changes)


def is_forgetting(before: Any, after: Any) -> bool:
    state = before.get("state") if isinstance(before, dict) else before
    return after is None and state in Core.ended


def changes_between(before: Sections, after: Sections) -> list[Change]:
    return [Change(*difference) for difference in view.differences(before, after)]


def sections(state: State, keys: dict[str, list[str]] | None = None) -> Sections:
    if keys is None:
        return {name: view.section(state, name) for name in view.SECTIONS}
    return {
        name: {key: found for key in keys[holder] if (found := view.entry(state, name, key)) is not None}
        for name, (holder, _) in view.SECTIONS.items()
    }


def touched_by(state: State, event: e.Event) -> dict[str, list[str]] | None:
    """What the next event may change, by the part of the state that holds it. None for anything."""
    if isinstance(event, _WIDE):
        return None
    uids = [state.allocation_ids.get(key, key) for key in (event.pod, event.peer) if key]
    pods = [state.pods[uid] for uid in uids if uid in state.pods]
    pods += [state.pods[pod.partner] for pod in pods if pod.partner in state.pods]
    names = [event.application, *(pod.application for pod in pods)]
    applications = [state.applications[name] for name in names if name in state.applications]
    if isinstance(event, _OF_ALL_PODS) and (event.pod is None or event.origin == "record"):
        pods += [pod for application in applications[:1] for pod in state.pods_of(application)]
    nodes = [
        event.node,
        *(name for pod in pods for name in (pod.node, pod.on_node, pod.reserved)),
        *(r.node for r in state.resizes),
    ]
    nodes += [state.remembered[uid].node for uid in uids if uid in state.remembered]
    paths = [getattr(event, "queue", None), *(pod.in_queue for pod in pods), *(a.queue for a in applications)]
    if isinstance(event, e.ClusterResized):
        if len(state.nodes) == 1:
            nodes.extend(state.nodes)
        paths.append("root")
    found: dict[str, list[Any]] = {
        "pods": [*uids, *(pod.uid for pod in pods)],
        "applications": names,
        "nodes": nodes,
        "queues": [above for path in paths if path for above in lineage(path)],
    }
    return {holder: list(dict.fromkeys(filter(None, keys))) for holder, keys in found.items()}
