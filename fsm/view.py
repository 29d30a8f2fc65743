"""The state as `ykreplay state --json` shows it."""

from collections.abc import Callable, Iterator
from typing import Any

from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import UNSIZED, State
from ykreplay.fsm.tables import Core

Entry = dict[str, Any]


def _ledger(ledger: Resource, known: bool) -> Resource | None:
    return dict(sorted(ledger.items())) if known and UNSIZED not in ledger else None


def _application(state: State, name: str) -> Entry | None:
    found = state.applications.get(name)
    # One that the shim had removed left the core without reaching an end state.
    if found is None or not (found.in_core or found.state in Core.ended):
        return None
    return {"state": found.state, "queue": found.queue} | _off_table(found.off_table)


def _off_table(refused: bool) -> Entry:
    return {"off_table": True} if refused else {}


def _shim_application(state: State, name: str) -> Entry | None:
    found = state.applications.get(name)
    if found is None or found.shim_state is None or found.state == Core.COMPLETED:
        return None
    return {"state": found.shim_state, "inferred": found.shim_inferred}


def _task(state: State, uid: str) -> Entry | None:
    pod = state.pods.get(uid)
    if pod is None or pod.task is None or pod.dropped:
        return None
    return {"application": pod.application, "pod": pod.name, "state": pod.task} | _off_table(pod.off_table)


def _claim(phase: str) -> Callable[[State, str], Entry | None]:
    def entry(state: State, uid: str) -> Entry | None:
        pod = state.pods.get(uid)
        if pod is None or pod.phase != phase:
            return None
        found = {"application": pod.application, "resource": pod.resource}
        if phase == "replacing":
            return found | {"replaces": pod.partner}
        return found | {"placeholder": pod.placeholder} | ({"node": pod.node} if phase == "allocated" else {})

    return entry


def _reservation(state: State, uid: str) -> Entry | None:
    pod = state.pods.get(uid)
    return {"application": pod.application, "node": pod.reserved} if pod and pod.reserved else None


def _node(state: State, name: str) -> Entry | None:
    node = state.nodes.get(name)
    if node is None or (state.whole and not node.in_core):
        return None
    return {
        "capacity": node.capacity,
        "allocated": _ledger(node.allocated, node.whole),
        "occupied": _ledger(node.occupied, node.occupied_known),
        "schedulable": node.schedulable,
    }


def _queue(state: State, path: str) -> Entry | None:
    if path not in state.queues:
        return None
    allocated, pending = state.queue_total(path), state.queue_total(path, "pending")
    return {
        "allocated": _ledger(allocated or {}, allocated is not None),
        "pending": _ledger(pending or {}, pending is not None),
        "maximum": state.limit_of(path),
    }


# Each section: the part of the state that holds its keys, and how to show one of them.
SECTIONS: dict[str, tuple[str, Callable[[State, str], Entry | None]]] = {
    "applications": ("applications", _application),
    "shim_applications": ("applications", _shim_application),
    "tasks": ("pods", _task),
    "asks": ("pods", _claim("pending")),
    "replacements": ("pods", _claim("replacing")),
    "allocations": ("pods", _claim("allocated")),
    "reservations": ("pods", _reservation),
    "nodes": ("nodes", _node),
    "queues": ("queues", _queue),
}


def entry(state: State, section: str, key: str) -> Entry | None:
    return SECTIONS[section][1](state, key)


def section(state: State, name: str) -> dict[str, Entry]:
    holder, show = SECTIONS[name]
    return {key: found for key in getattr(state, holder) if (found := show(state, key)) is not None}


def view(state: State) -> dict[str, Any]:
    header = {"seq": state.seq, "time": format_time(state.time), "run": state.run or None, "release": state.release}
    return (
        header
        | {"complete": state.whole, "simulated": state.simulated}
        | {name: section(state, name) for name in SECTIONS}
    )


def differences(before: Any, after: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Between two views, down to the field: section, key and field."""
    if before == after:
        return
    if len(path) < 3 and isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from differences(before.get(key), after.get(key), (*path, key))
    else:
        yield path, before, after
