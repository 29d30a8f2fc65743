"""Makes logs that no recording has: very many nodes, very many queues, and a flood. They are worded as in 1.8.0."""

import json
import random
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ykreplay.eventstore.model.times import MILLISECOND, SECOND, format_time, parse_time

_POD_SIZE = "map[memory:1073741824 pods:1 vcore:1000]"
_PODS_PER_APPLICATION = 20


class _Pod(NamedTuple):
    number: int
    uid: str
    node: str | None  # None if it waits
    queue: str = "root.team"

    @property
    def application(self) -> str:
        return f"job-{self.number // _PODS_PER_APPLICATION}"


class _Log:
    """Words the scheduler's lines, at a time that the caller moves on."""

    def __init__(self) -> None:
        self.time = parse_time("2026-01-01T00:00:00Z")

    def line(self, message: str, level: str = "INFO", **fields: Any) -> str:
        """One line of the log. An underscore in a field's name stands for a space."""
        columns = [str(format_time(self.time)), level, "core.scheduler", "scheduler/context.go:1", message]
        if fields:
            columns.append(json.dumps({name.replace("_", " "): value for name, value in fields.items()}))
        return "\t".join(columns) + "\n"

    def scheduler_starts(self, nodes: int) -> Iterator[str]:
        yield self.line("Build info: version=1.8.0")
        for number in range(nodes):
            self.time += MILLISECOND
            yield self.line("adding node to partition", nodeID=f"node-{number}")
            yield self.line(
                "updating root queue max resources", current_max=_capacity(number), new_max=_capacity(number + 1)
            )
            yield self.line("Enabling node", name=f"node-{number}")

    def pod_arrives(self, pod: _Pod) -> Iterator[str]:
        app = pod.application
        is_first = pod.number % _PODS_PER_APPLICATION == 0
        yield self.line("task added", appID=app, taskID=pod.uid)
        if is_first:
            yield self.line("Added application to partition", applicationID=app, placed_queue=pod.queue)
            yield self._application_moves(app, "New", "Accepted")
        yield self._task_moves(pod, "New", "Pending", "InitTask")
        yield self._task_moves(pod, "Pending", "Scheduling", "SubmitTask")
        yield self.line(
            "ask added successfully to application", appID=app, ask=pod.uid, placeholder=False, pendingDelta=_POD_SIZE
        )
        if pod.node is None:
            return
        if is_first:
            yield self._application_moves(app, "Accepted", "Running")
        yield self.line(
            "scheduler allocation processed",
            appID=app,
            allocationKey=pod.uid,
            targetNode=pod.node,
            allocatedResource=_POD_SIZE,
        )
        yield self._task_moves(pod, "Scheduling", "Allocated", "TaskAllocated")
        yield self._task_moves(pod, "Allocated", "Bound", "TaskBound")

    def pod_ends(self, pod: _Pod) -> Iterator[str]:
        app = pod.application
        is_last = (pod.number + 1) % _PODS_PER_APPLICATION == 0
        yield self._task_moves(pod, "Bound", "Completed", "CompleteTask")
        yield self.line(
            "removing allocation from application", appID=app, allocationKey=pod.uid, terminationType="STOPPED_BY_RM"
        )
        yield self.line("removing allocation from node", nodeID=pod.node, allocationKey=pod.uid)
        yield self.line("task removed", appID=app, taskID=pod.uid)
        if is_last:
            yield self._application_moves(app, "Running", "Completing")
            yield self._application_moves(app, "Completing", "Completed")
            yield self.line("Application completed and removed from queue", applicationID=app)

    def _task_moves(self, pod: _Pod, source: str, destination: str, event: str) -> str:
        return self.line(
            "Task state transition",
            app=pod.application,
            task=pod.uid,
            taskAlias=f"batch/pod-{pod.number}",
            source=source,
            destination=destination,
            event=event,
        )

    def _application_moves(self, app: str, source: str, destination: str) -> str:
        return self.line("Application state transition", appID=app, source=source, destination=destination)


def _capacity(nodes: int) -> str:
    return f"map[memory:{nodes * 2**36} pods:{nodes * 110} vcore:{nodes * 10_000}]"


def _seeded_uids() -> Iterator[str]:
    generator = random.Random(1)
    while True:
        yield str(uuid.UUID(int=generator.getrandbits(128)))


def large_cluster(nodes: int, running: int, waiting: int) -> Iterator[str]:
    """A cluster of 50 queues, in which ten pods fill a node. The waiting pods wait for ten minutes."""
    log = _Log()
    uids = _seeded_uids()
    yield from log.scheduler_starts(nodes)
    for number in range(running + waiting):
        log.time += 5 * MILLISECOND
        node = f"node-{number % nodes}" if number < running else None
        team = (number // _PODS_PER_APPLICATION) % 50
        yield from log.pod_arrives(_Pod(number, next(uids), node, queue=f"root.team{team}"))
    for _ in range(600):
        log.time += SECOND
        yield log.line("Scheduler is healthy", health_check_info={"Healthy": True, "HealthChecks": []})


def queue_name(number: int) -> str:
    return f"root.department{number // 30}.team{number}"


def many_queues(queues: int, nodes: int = 200) -> Iterator[str]:
    """A cluster that is always half full, in which each leaf queue runs one application in turn."""
    log = _Log()
    uids = _seeded_uids()
    yield from log.scheduler_starts(nodes)
    for number in range(queues):
        yield log.line("configured queue added to scheduler", queueName=queue_name(number))
    running: deque[_Pod] = deque()
    for number in range(queues * _PODS_PER_APPLICATION):
        log.time += 50 * MILLISECOND
        pod = _Pod(number, next(uids), node=f"node-{number % nodes}", queue=queue_name(number // _PODS_PER_APPLICATION))
        running.append(pod)
        yield from log.pod_arrives(pod)
        if len(running) > 5 * nodes:
            yield from log.pod_ends(running.popleft())


def leaking_queues(queues: int) -> Iterator[str]:
    """Each queue runs one application, whose last pod ends and is never released."""
    log = _Log()
    uids = _seeded_uids()
    yield from log.scheduler_starts(nodes=queues)
    for queue in range(queues):
        numbers = range(queue * _PODS_PER_APPLICATION, queue * _PODS_PER_APPLICATION + 3)
        *released, leaked = pods = [_Pod(n, next(uids), f"node-{queue}", queue_name(queue)) for n in numbers]
        for pod in pods:
            log.time += SECOND
            yield from log.pod_arrives(pod)
        for pod in released:
            yield from log.pod_ends(pod)
        yield next(log.pod_ends(leaked))
    log.time += 60 * SECOND
    yield log.line("Enabling node", name="node-0")


def flood(lines: int, nodes: int = 500, pods: int = 3) -> Iterator[str]:
    """A few pods that fit no node, and a line for each node that is tried for them, again and again."""
    log = _Log()
    uids = [str(uuid.UUID(int=number + 1)) for number in range(pods)]
    yield from log.scheduler_starts(nodes)
    for number, uid in enumerate(uids):
        yield from log.pod_arrives(_Pod(number, uid, node=None))
    for number in range(lines):
        log.time += MILLISECOND // 5
        yield log.line(
            "running predicates failed",
            level="DEBUG",
            allocationKey=uids[(number // nodes) % pods],
            nodeID=f"node-{number % nodes}",
            allocateFlag=True,
            error="node(s) didn't match Pod's node affinity/selector",
        )
