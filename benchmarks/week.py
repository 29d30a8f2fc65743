"""A recorder through a week on a virtual clock: `python -m benchmarks.week DB [--daily] [--poll SECONDS]`."""

import argparse
import gc
import json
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

_DAY = 86_400
_SIZE = {"memory": 2**20, "pods": 1, "vcore": 1}
_NODE = {name: 10**5 * amount for name, amount in _SIZE.items()}
_LIFE_ROUNDS = 3


def _spelled(resource: dict[str, int]) -> str:
    return f"map[{' '.join(f'{name}:{amount}' for name, amount in resource.items())}]"


class Workload(Client):
    """One scheduler that never restarts, as its log, event records and dumps show it. Each pod is an application."""

    def __init__(self, pods: int, leak_every: int) -> None:
        self.label, self.time = "the simulated scheduler", parse_time("2026-01-01T00:00:00Z")
        self._pods, self._leak_every = pods, leak_every
        self._held: dict[int, bool] = {}  # whether the pod still exists
        self._ring: deque[dict[str, Any]] = deque(maxlen=1000)
        self._records, self._lines = 0, list[str]()

    def seconds(self) -> float:
        return self.time / SECOND

    def _say(self, message: str, **fields: Any) -> None:
        named = json.dumps({name.replace("_", " "): value for name, value in fields.items()})
        self._lines.append(f"{format_time(self.time)}\tINFO\tcore.scheduler\tx/x.go:1\t{message}\t{named}\n")

    def _move(self, number: int, source: str, destination: str, detail: int) -> None:
        self._say("Application state transition", appID=f"job-{number}", source=source, destination=destination)
        change = {"eventChangeType": 1, "eventChangeDetail": detail, "timestampNano": self.time}
        self._ring.append({"type": 2, "objectID": f"job-{number}"} | change)
        self._records += 1

    def _task(self, number: int, source: str, destination: str, event: str) -> None:
        about = {"app": f"job-{number}", "task": _uid(number), "taskAlias": f"batch/pod-{number}"}
        self._say("Task state transition", **about, source=source, destination=destination, event=event)

    def _start(self, number: int) -> None:
        app, uid, size = f"job-{number}", _uid(number), _spelled(_SIZE)
        self._say("task added", appID=app, taskID=uid)
        self._say("Added application to partition", applicationID=app, placed_queue="root.batch")
        self._task(number, "New", "Pending", "InitTask")
        self._task(number, "Pending", "Scheduling", "SubmitTask")
        self._move(number, "New", "Accepted", 204)
        self._say("ask added successfully to application", appID=app, ask=uid, placeholder=False, pendingDelta=size)
        self._move(number, "Accepted", "Running", 206)
        self._say(
            "scheduler allocation processed", appID=app, allocationKey=uid, targetNode="n", allocatedResource=size
        )
        self._task(number, "Scheduling", "Allocated", "TaskAllocated")
        self._task(number, "Allocated", "Bound", "TaskBound")
        self._held[number] = True

    def _end(self, number: int) -> None:
        self._task(number, "Bound", "Completed", "CompleteTask")
        self._held[number] = False
        if (number + 1) % self._leak_every:
            del self._held[number]
            self._say("removing allocation from application", appID=f"job-{number}", allocationKey=_uid(number))
            self._move(number, "Running", "Completing", 207)
            self._say("removing allocation from node", nodeID="n", allocationKey=_uid(number))
            self._move(number, "Completing", "Completed", 208)

    def log(self, seconds: float) -> Iterator[str]:
        """The lines of each round."""
        self._say("Build info: version=1.8.0")
        self._say("adding node to partition", nodeID="n")
        self._say("updating root queue max resources", current_max="map[]", new_max=_spelled(_NODE))
        for first in count(step=self._pods):
            self.time += int(seconds * SECOND)
            for number in range(first, first + self._pods):
                self._start(number)
                if (ending := number - _LIFE_ROUNDS * self._pods) >= 0:
                    self._end(ending)
            text, self._lines = "".join(self._lines), []
            yield text

    def page(self, start: int, count: int = 1000) -> Page:
        lowest = self._records - len(self._ring)
        return Page("one", lowest, self._records - 1, list(self._ring)[start - lowest :] if start >= lowest else [])

    def health(self) -> None:
        return None

    def dump(self) -> bytes:
        self._say("State dump requested")
        held = {
            n: {"allocationKey": _uid(n), "applicationId": f"job-{n}", "nodeId": "n", "resource": _SIZE}
            for n in self._held
        }
        used = {name: amount * len(held) for name, amount in _SIZE.items()}
        free = {name: amount - used[name] for name, amount in _NODE.items()}
        running = {"queueName": "root.batch", "applicationState": "Running", "usedResource": _SIZE}
        node = {"nodeID": "n", "capacity": _NODE, "allocated": used, "available": free, "schedulable": True}
        totals = {"allocatedResource": used, "runningApps": len(held)}
        leaf = {"queuename": "root.batch", "isLeaf": True} | totals
        dump = {
            "timestamp": self.time,
            "applications": [{"applicationID": f"job-{n}", "allocations": [one]} | running for n, one in held.items()],
            "nodes": [{"partitionName": "default", "nodesInfo": [node | {"allocations": list(held.values())}]}],
            "queues": [{"queuename": "root", "maxResource": _NODE, "children": [leaf]} | totals],
        }
        return json.dumps(dump).encode()


def _uid(number: int) -> str:
    return str(uuid.UUID(int=(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


def _resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("db", type=Path)
    parser.add_argument("--daily", action="store_true", help="and keep two days")
    parser.add_argument("--poll", type=float, default=30)
    parser.add_argument("--days", type=int, default=7)
    given = parser.parse_args()
    workload, log = Workload(pods=2, leak_every=1000), given.db.with_suffix(".log")
    plan = Plan(log=str(log), round_seconds=given.poll, keep_seconds=2 * _DAY if given.daily else None)
    rounds = workload.log(given.poll)
    with Database.open(given.db, create=True) as database, log.open("w") as file:
        recorder = Recorder(
            workload,
            database,
            plan,
            lambda finding: print(f"  {finding.severity}: {finding.summary}"),
            lambda notice: print(f"  {notice}"),
            lambda: datetime.fromtimestamp(workload.seconds(), UTC),
            workload.seconds,
        )
        for day in range(1, given.days + 1):
            began = time.process_time()
            for _ in range(int(_DAY / given.poll)):
                print(next(rounds), end="", file=file, flush=True)
                recorder.round()
            sizes = f"memory {_resident_megabytes():.0f} MB, database {given.db.stat().st_size / 2**20:.0f} MB"
            cost = f"{time.process_time() - began:.0f} s of CPU"
            print(f"day {day}: {recorder.status.events:,} events, {sizes}, {cost}", flush=True)


if __name__ == "__main__":
    main()
