"""Runs a recorder for a week on a virtual clock, and prints its memory, database size and CPU time for each day."""

import argparse
import gc
import json
import resource
import time
import uuid
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from ykreplay.eventstore.live.client import Client, Page
from ykreplay.eventstore.model.times import SECOND, format_time, parse_time
from ykreplay.eventstore.store.database import Database
from ykreplay.replay.record.recorder import Plan, Recorder

_DAY_SECONDS = 86_400
_POD_SIZE = {"memory": 2**20, "pods": 1, "vcore": 1}
_NODE_SIZE = {name: 10**5 * amount for name, amount in _POD_SIZE.items()}
_POD_LIFE_ROUNDS = 3

# The numbers by which an event record says that an application's state was set, and to what.
_APPLICATION_RECORD = 2
_SET = 1
_STATE_DETAILS = {"Accepted": 204, "Running": 206, "Completing": 207, "Completed": 208}


class Workload(Client):
    """One scheduler that never restarts, as its log, event records and dumps show it.

    Each round starts `pods` pods, each an application of its own. One pod in `leak_every` is never released.
    """

    def __init__(self, pods: int, leak_every: int) -> None:
        self.label = "the simulated scheduler"
        self.time = parse_time("2026-01-01T00:00:00Z")
        self._pods_per_round = pods
        self._leak_every = leak_every
        self._allocated: list[int] = []  # the pods' numbers, leaked ones included
        self._ring: deque[dict[str, Any]] = deque(maxlen=1000)
        self._record_count = 0
        self._lines: list[str] = []

    def seconds(self) -> float:
        return self.time / SECOND

    def log(self, seconds: float) -> Iterator[str]:
        """Plays rounds that are `seconds` apart, and yields the log text of each."""
        self._log_line("Build info: version=1.8.0")
        self._log_line("adding node to partition", nodeID="n")
        self._log_line("updating root queue max resources", current_max="map[]", new_max=_go_map(_NODE_SIZE))
        for first in count(step=self._pods_per_round):
            self.time += int(seconds * SECOND)
            for number in range(first, first + self._pods_per_round):
                self._start_pod(number)
                oldest = number - _POD_LIFE_ROUNDS * self._pods_per_round
                if oldest >= 0:
                    self._end_pod(oldest)
            text = "".join(self._lines)
            self._lines.clear()
            yield text

    def page(self, start: int, count: int = 1000) -> Page:
        lowest = self._record_count - len(self._ring)
        records = []
        if start >= lowest:
            records = list(self._ring)[start - lowest :]
        return Page(instance="one", lowest=lowest, highest=self._record_count - 1, records=records)

    def health(self) -> None:
        return None

    def dump(self) -> bytes:
        self._log_line("State dump requested")
        allocations = [
            {"allocationKey": _uid(number), "applicationId": f"job-{number}", "nodeId": "n", "resource": _POD_SIZE}
            for number in self._allocated
        ]
        applications = [
            {
                "applicationID": allocation["applicationId"],
                "allocations": [allocation],
                "queueName": "root.batch",
                "applicationState": "Running",
                "usedResource": _POD_SIZE,
            }
            for allocation in allocations
        ]
        used = {name: amount * len(allocations) for name, amount in _POD_SIZE.items()}
        node = {
            "nodeID": "n",
            "capacity": _NODE_SIZE,
            "allocated": used,
            "available": {name: amount - used[name] for name, amount in _NODE_SIZE.items()},
            "schedulable": True,
            "allocations": allocations,
        }
        totals = {"allocatedResource": used, "runningApps": len(applications)}
        leaf = {"queuename": "root.batch", "isLeaf": True, **totals}
        dump = {
            "timestamp": self.time,
            "applications": applications,
            "nodes": [{"partitionName": "default", "nodesInfo": [node]}],
            "queues": [{"queuename": "root", "maxResource": _NODE_SIZE, "children": [leaf], **totals}],
        }
        return json.dumps(dump).encode()

    def _start_pod(self, number: int) -> None:
        app = f"job-{number}"
        uid = _uid(number)
        size = _go_map(_POD_SIZE)
        self._log_line("task added", appID=app, taskID=uid)
        self._log_line("Added application to partition", applicationID=app, placed_queue="root.batch")
        self._move_task(number, "New", "Pending", "InitTask")
        self._move_task(number, "Pending", "Scheduling", "SubmitTask")
        self._move_application(app, "New", "Accepted")
        self._log_line(
            "ask added successfully to application", appID=app, ask=uid, placeholder=False, pendingDelta=size
        )
        self._move_application(app, "Accepted", "Running")
        self._log_line(
            "scheduler allocation processed", appID=app, allocationKey=uid, targetNode="n", allocatedResource=size
        )
        self._move_task(number, "Scheduling", "Allocated", "TaskAllocated")
        self._move_task(number, "Allocated", "Bound", "TaskBound")
        self._allocated.append(number)

    def _end_pod(self, number: int) -> None:
        self._move_task(number, "Bound", "Completed", "CompleteTask")
        leaks = (number + 1) % self._leak_every == 0
        if leaks:
            return
        app = f"job-{number}"
        self._allocated.remove(number)
        self._log_line("removing allocation from application", appID=app, allocationKey=_uid(number))
        self._move_application(app, "Running", "Completing")
        self._log_line("removing allocation from node", nodeID="n", allocationKey=_uid(number))
        self._move_application(app, "Completing", "Completed")

    def _move_application(self, app: str, source: str, destination: str) -> None:
        self._log_line("Application state transition", appID=app, source=source, destination=destination)
        record = {
            "type": _APPLICATION_RECORD,
            "objectID": app,
            "eventChangeType": _SET,
            "eventChangeDetail": _STATE_DETAILS[destination],
            "timestampNano": self.time,
        }
        self._ring.append(record)
        self._record_count += 1

    def _move_task(self, number: int, source: str, destination: str, event: str) -> None:
        self._log_line(
            "Task state transition",
            app=f"job-{number}",
            task=_uid(number),
            taskAlias=f"batch/pod-{number}",
            source=source,
            destination=destination,
            event=event,
        )

    def _log_line(self, message: str, **fields: Any) -> None:
        """Adds a line to this round's log. An underscore in a field's name stands for a space."""
        named = json.dumps({name.replace("_", " "): value for name, value in fields.items()})
        self._lines.append(f"{format_time(self.time)}\tINFO\tcore.scheduler\tx/x.go:1\t{message}\t{named}\n")


def _go_map(size: dict[str, int]) -> str:
    amounts = " ".join(f"{name}:{amount}" for name, amount in size.items())
    return f"map[{amounts}]"


def _uid(number: int) -> str:
    """A pod's UID. The large odd factor makes it look random, so that it compresses as badly as a real one."""
    return str(uuid.UUID(int=(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


def _resident_megabytes() -> float:
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.week", description=__doc__)
    parser.add_argument("db", type=Path, help="the database to create; the log is written beside it")
    parser.add_argument("--daily", action="store_true", help="start an incident each day, and keep two days")
    parser.add_argument("--poll", type=float, default=30, help="virtual seconds between rounds")
    parser.add_argument("--days", type=int, default=7, help="virtual days to record")
    arguments = parser.parse_args()
    arguments.log = arguments.db.with_suffix(".log")
    for path in (arguments.db, arguments.log):
        if path.exists():
            parser.error(f"{path} exists already; remove it, or name another database")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    workload = Workload(pods=2, leak_every=1000)
    rounds = workload.log(arguments.poll)
    keep_seconds = 2 * _DAY_SECONDS if arguments.daily else None
    plan = Plan(log=str(arguments.log), round_seconds=arguments.poll, keep_seconds=keep_seconds)
    with Database.open(arguments.db, create=True) as database, arguments.log.open("w") as log:
        recorder = Recorder(
            workload,
            database,
            plan,
            tell=lambda finding: print(f"  {finding.severity}: {finding.summary}"),
            notify=lambda notice: print(f"  {notice}"),
            now=lambda: datetime.fromtimestamp(workload.seconds(), UTC),
            ticks=workload.seconds,
        )
        for day in range(1, arguments.days + 1):
            start = time.process_time()
            for _ in range(int(_DAY_SECONDS / arguments.poll)):
                log.write(next(rounds))
                log.flush()
                recorder.round()
            figures = [
                f"{recorder.status.events:,} events",
                f"memory {_resident_megabytes():.0f} MB",
                f"database {arguments.db.stat().st_size / 2**20:.0f} MB",
                f"{time.process_time() - start:.0f} s of CPU",
            ]
            print(f"day {day}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
