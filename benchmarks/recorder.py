"""Measures `record` against a very busy scheduler."""

import contextlib
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.fake_scheduler import FakeScheduler

_RING_SECONDS = 4  # a recorder that falls further behind loses records
_BATCHES_PER_SECOND = 10
_CATCH_UP_SECONDS = 1.5


def measure_recorder(recording: Path, db: Path, rate: int = 5000, seconds: int = 20) -> str:
    """Sends `rate` event records a second, and says how many were stored and at what cost."""
    records = _repeated_records(recording, rate * seconds)
    with FakeScheduler(capacity=_RING_SECONDS * rate) as scheduler:
        scheduler.dump = b'{"timestamp": 1999999999000000000, "queues": []}'
        command = ["ykreplay", "record", scheduler.url, "--db", str(db)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
            try:
                _wait_for_start(recorder, scheduler)
                _emit_steadily(scheduler, records, rate)
                time.sleep(_CATCH_UP_SECONDS)
                core_share = _cpu_seconds(recorder.pid) / seconds
                stored, gaps = _count_records_and_gaps(db)
            finally:
                recorder.terminate()
    return f"{rate:,} a second for {seconds} s: {stored:,} stored, {gaps} gaps, {core_share:.0%} of a core"


def _repeated_records(recording: Path, count: int) -> list[bytes]:
    """The recording's event records, repeated with new times until there are `count`."""
    stream = gzip.decompress(next(recording.glob("stream-1*")).read_bytes())
    _header, *sample = stream.splitlines()
    records = []
    for number in range(count):
        record = json.loads(sample[number % len(sample)])
        record["timestampNano"] = 2 * 10**18 + number * 10**5
        records.append(json.dumps(record).encode())
    return records


def _wait_for_start(recorder: subprocess.Popen[bytes], scheduler: FakeScheduler) -> None:
    while not scheduler.dumps_served:
        if recorder.poll() is not None:
            sys.exit(f"`ykreplay record` ended early, with status {recorder.returncode}")
        time.sleep(0.05)


def _emit_steadily(scheduler: FakeScheduler, records: list[bytes], rate: int) -> None:
    batch_size = rate // _BATCHES_PER_SECOND
    start = time.perf_counter()
    for first in range(0, len(records), batch_size):
        end = first + batch_size
        scheduler.emit(records[first:end])
        next_due = start + end / rate
        time.sleep(max(0, next_due - time.perf_counter()))


def _cpu_seconds(pid: int) -> float:
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def _count_records_and_gaps(db: Path) -> tuple[int, int]:
    with contextlib.closing(sqlite3.connect(db)) as connection:
        [[cursor]] = connection.execute("SELECT cursor FROM sources WHERE kind = 'records'")
        [[gaps]] = connection.execute("SELECT count(*) FROM events WHERE kind = 'Gap'")
    return json.loads(cursor)["next_id"], gaps
