"""The state, and single queues, nodes, applications and pods, for people."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.terminal import Line, clock, table
from ykreplay.eventstore.model.resources import Resource, format_resource
from ykreplay.eventstore.model.shortages import usage
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm import view
from ykreplay.fsm.state import Application, Mark, Node, Pod, State
from ykreplay.replay.history.naming import Naming

_BAR = 10
_MAX_ROWS = 40


def _limited(heading: list[str], rows: list[list[Any]], most: int | None, indent: str = "") -> Iterator[Line]:
    if rows:
        yield from table([heading, *rows[:most]], indent)
    if most and len(rows) > most:
        yield [(f"{indent}and {len(rows) - most:,} more; `state --all` or --json lists them", "dim")]


def _bar(used: Resource | None, limit: Resource | None) -> str:
    """How full a queue is, by whichever resource is fullest."""
    if limit is None:
        return "maximum unknown"
    if not limit:
        return "no maximum"
    if used is None:
        return ""
    name = max(limit, key=lambda name: (used.get(name, 0) / max(limit[name], 1), name == "vcore"))
    filled = min(_BAR, max(0, round(_BAR * used.get(name, 0) / max(limit[name], 1))))
    return f"[{'#' * filled}{'.' * (_BAR - filled)}] {usage([name], used, limit)}"


def queue_tree(state: State, most: int | None = None) -> Iterator[Line]:
    rows = []
    for path in sorted(state.queues, key=lambda path: path.split(".")):
        used, limit = state.queue_total(path), state.limit_of(path)
        rows.append(
            [
                "  " * path.count(".") + path,
                format_resource(used),
                format_resource(state.queue_total(path, "pending")),
                _bar(used, limit),
            ]
        )
    yield from _limited(["queue", "allocated", "pending", "usage"], rows, most)


def _core_view(pod: Pod) -> str:
    phase = pod.phase or ("released" if pod.phase_at else "-")
    if pod.phase == "allocated" and pod.node:
        return f"{phase} on {pod.node}"
    return f"{phase}, reserves {pod.reserved}" if pod.reserved else phase


def _kubernetes_view(pod: Pod) -> str:
    if pod.gone:
        return "gone"
    if pod.info is None:
        return "unknown"
    return f"{pod.info.phase} on {pod.info.node}" if pod.info.node else pod.info.phase


def _remarks(pod: Pod) -> str:
    remarks = {"placeholder": pod.placeholder, "pod is gone": pod.gone}
    return ", ".join(text for text, applies in remarks.items() if applies)


def _pods(pods: list[Pod], naming: Naming, most: int | None, indent: str = "") -> Iterator[Line]:
    rows = [
        [
            pod.name or (naming.name(pod.uid) if most is None or index < most else None),
            "" if pod.uid == pod.name else pod.uid[:8],
            pod.application,
            pod.task,
            _core_view(pod),
            format_resource(pod.resource) if pod.resource is not None else None,
            _remarks(pod),
        ]
        for index, pod in enumerate(sorted(pods, key=lambda pod: (not pod.gone, pod.phase == "allocated")))
    ]
    yield from _limited(["pod", "UID", "application", "task", "core", "size", ""], rows, most, indent)


def _matters(pod: Pod) -> bool:
    return pod.phase is not None or (pod.task is not None and not pod.ended_at and not pod.dropped)


def state_lines(state: State, naming: Naming, everything: bool = False) -> Iterator[Line]:
    most = None if everything else _MAX_ROWS
    heading = "Before the first event"
    if state.seq:
        time = format_time(state.time) or "time unknown"
        heading = f"After event {state.seq}, {time}, run {state.run}, release {state.release or 'unknown'}"
    yield [(heading, "bold")]
    if state.run and not state.whole:
        yield "The evidence begins in mid-run or has a gap, so there may be more than this."
    nodes = [
        [name, *(format_resource(node[ledger]) for ledger in ("capacity", "allocated", "occupied"))]
        for name, node in view.section(state, "nodes").items()
    ]
    applications = [
        [name, found["state"], _shim_view(state.applications[name]), found["queue"]]
        for name, found in view.section(state, "applications").items()
    ]
    for lines in (
        queue_tree(state, most),
        _limited(["node", "capacity", "allocated", "occupied"], nodes, most),
        _limited(["application", "core", "shim", "queue"], applications, most),
        _pods(list(filter(_matters, state.pods.values())), naming, most),
    ):
        if block := list(lines):
            yield from ["", *block]


def _shim_view(application: Application) -> str | None:
    if application.shim_state and application.shim_inferred:
        return f"{application.shim_state} (inferred)"
    return application.shim_state


def node_lines(state: State, node: Node, naming: Naming) -> Iterator[Line]:
    entry = view.entry(state, "nodes", node.name) or {}
    yield [(f"node {node.name}", "bold"), " (closed to new pods)" if node.schedulable is False else ""]
    rows = [[ledger, format_resource(entry.get(ledger))] for ledger in ("capacity", "allocated", "occupied")]
    yield from table([*rows, ["available", format_resource(node.available)]], "  ", heading=False)
    yield from _pods(
        [pod for pod in state.pods.values() if node.name in (pod.on_node, pod.reserved)], naming, _MAX_ROWS, "  "
    )
    foreign = [[name, format_resource(pod.resource)] for name, pod in node.foreign.items()]
    yield from _limited(
        ["foreign pod", "size"], foreign + [[name, "never counted"] for name in node.uncounted], _MAX_ROWS, "  "
    )


def application_lines(state: State, application: Application, naming: Naming) -> Iterator[Line]:
    yield [(f"application {application.id}", "bold"), f" in {application.queue or 'an unknown queue'}"]
    rows = [
        ["core", application.state, _since(application.state_at)],
        ["shim", _shim_view(application), _since(application.shim_at)],
    ]
    yield from table(rows, "  ", heading=False)
    yield from _pods(list(state.pods_of(application)), naming, _MAX_ROWS, "  ")


def _since(mark: Mark | None) -> str:
    return f"{clock(mark.time)}, event {mark.seq}" if mark else ""


def pod_lines(pod: Pod, naming: Naming) -> Iterator[Line]:
    size = "" if pod.resource is None else f", {format_resource(pod.resource)}"
    kind = "placeholder" if pod.placeholder else "pod"
    yield [
        (f"{kind} {pod.name or naming.name(pod.uid) or pod.label}", "bold"),
        f" ({pod.uid}) of {pod.application}{size}",
    ]
    gone = pod.ended_at or pod.missing_at
    rows: list[list[str | None]] = [
        ["", "shim", "core", "Kubernetes"],
        ["state", "forgotten" if pod.dropped else pod.task, _core_view(pod), _kubernetes_view(pod)],
        ["since", _since(pod.task_at), _since(pod.phase_at), _since(gone or pod.seen_at)],
    ]
    yield from table(rows, "  ")
    if pod.on_node or pod.in_queue:
        yield f"  charged to {' and '.join(filter(None, (pod.on_node, pod.in_queue)))}"
