"""Logs that no recording has: very many nodes, very many queues, and a flood. They are worded as in 1.8.0."""

import json
import random
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any

from ykreplay.eventstore.model.times import MILLISECOND, SECOND, format_time, parse_time

_POD = "map[memory:1073741824 pods:1 vcore:1000]"
_PODS_PER_APPLICATION = 20


class _Writer:
    def __init__(self) -> None:
        self.time = parse_time("2026-01-01T00:00:00Z")

    def __call__(self, message: str, level: str = "INFO", **fields: Any) -> str:
        named = {name.replace("_", " "): value for name, value in fields.items()}
        columns = [str(format_time(self.time)), level, "core.scheduler", "scheduler/context.go:1", message]
        return "\t".join(columns + [json.dumps(named)] * bool(fields)) + "\n"


def _total(nodes: int) -> str:
    return f"map[memory:{nodes * 2**36} pods:{nodes * 110} vcore:{nodes * 10_000}]"


def _start(line: _Writer, nodes: int) -> Iterator[str]:
    yield line("Build info: version=1.8.0")
    for node in range(nodes):
        line.time += MILLISECOND
        yield line("adding node to partition", nodeID=f"node-{node}")
        yield line("updating root queue max resources", current_max=_total(node), new_max=_total(node + 1))
        yield line("Enabling node", name=f"node-{node}")


def _pod(line: _Writer, number: int, uid: str, node: str | None, queue: str = "root.team") -> Iterator[str]:
    app = f"job-{number // _PODS_PER_APPLICATION}"

    def task(source: str, destination: str, event: str) -> str:
        moved = {"source": source, "destination": destination, "event": event}
        return line("Task state transition", app=app, task=uid, taskAlias=f"batch/pod-{number}", **moved)

    def application(source: str, destination: str) -> str:
        return line("Application state transition", appID=app, source=source, destination=destination)

    first = number % _PODS_PER_APPLICATION == 0
    yield line("task added", appID=app, taskID=uid)
    if first:
        yield line("Added application to partition", applicationID=app, placed_queue=queue)
        yield application("New", "Accepted")
    yield task("New", "Pending", "InitTask")
    yield task("Pending", "Scheduling", "SubmitTask")
    yield line("ask added successfully to application", appID=app, ask=uid, placeholder=False, pendingDelta=_POD)
    if node:
        yield from [application("Accepted", "Running")] * first
        yield line(
            "scheduler allocation processed", appID=app, allocationKey=uid, targetNode=node, allocatedResource=_POD
        )
        yield task("Scheduling", "Allocated", "TaskAllocated")
        yield task("Allocated", "Bound", "TaskBound")


def large_cluster(nodes: int, running: int, waiting: int) -> Iterator[str]:
    """Ten pods fill a node. Those that wait do so for ten minutes."""
    line, random_bits = _Writer(), random.Random(1).getrandbits
    yield from _start(line, nodes)
    for number in range(running + waiting):
        line.time += 5 * MILLISECOND
        uid, queue = str(uuid.UUID(int=random_bits(128))), f"root.team{number % 1000 // 20}"
        yield from _pod(line, number, uid, f"node-{number % nodes}" if number < running else None, queue)
    for _ in range(600):
        line.time += SECOND
        yield line("Scheduler is healthy", health_check_info={"Healthy": True, "HealthChecks": []})


def _end(line: _Writer, number: int, uid: str, node: str) -> Iterator[str]:
    app = f"job-{number // _PODS_PER_APPLICATION}"
    moved = {"source": "Bound", "destination": "Completed", "event": "CompleteTask"}
    yield line("Task state transition", app=app, task=uid, taskAlias=f"batch/pod-{number}", **moved)
    yield line("removing allocation from application", appID=app, allocationKey=uid, terminationType="STOPPED_BY_RM")
    yield line("removing allocation from node", nodeID=node, allocationKey=uid)
    yield line("task removed", appID=app, taskID=uid)
    if (number + 1) % _PODS_PER_APPLICATION == 0:
        yield line("Application state transition", appID=app, source="Running", destination="Completing")
        yield line("Application state transition", appID=app, source="Completing", destination="Completed")
        yield line("Application completed and removed from queue", applicationID=app)


def queue_name(number: int) -> str:
    return f"root.department{number // 30}.team{number}"


def many_queues(queues: int, nodes: int = 200) -> Iterator[str]:
    """Each leaf queue runs one application in turn, on a cluster that is always half full."""
    line, random_bits = _Writer(), random.Random(1).getrandbits
    yield from _start(line, nodes)
    for number in range(queues):
        yield line("configured queue added to scheduler", queueName=queue_name(number))
    running: deque[tuple[int, str, str]] = deque()
    for number in range(queues * _PODS_PER_APPLICATION):
        line.time += 50 * MILLISECOND
        running.append((number, str(uuid.UUID(int=random_bits(128))), f"node-{number % nodes}"))
        yield from _pod(line, *running[-1], queue_name(number // _PODS_PER_APPLICATION))
        if len(running) > 5 * nodes:
            yield from _end(line, *running.popleft())


def flood(lines: int, nodes: int = 500, pods: int = 3) -> Iterator[str]:
    line = _Writer()
    uids = [str(uuid.UUID(int=number + 1)) for number in range(pods)]
    yield from _start(line, nodes)
    for number, uid in enumerate(uids):
        yield from _pod(line, number, uid, None)
    error = "node(s) didn't match Pod's node affinity/selector"
    for number in range(lines):
        line.time += MILLISECOND // 5
        uid, node = uids[number // nodes % pods], f"node-{number % nodes}"
        yield line("running predicates failed", "DEBUG", allocationKey=uid, nodeID=node, allocateFlag=True, error=error)
