"""`record` against a scheduler that is as busy as any."""

import contextlib
import gzip
import json
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

from benchmarks.fake_scheduler import FakeScheduler


def measure_recorder(recording: Path, db: Path, rate: int = 5000, seconds: int = 20) -> str:
    """The ring holds four seconds of records, so a recorder that fell behind would lose some."""
    sample = gzip.decompress(next(recording.glob("stream-1*")).read_bytes()).splitlines()[1:]
    records = [
        json.loads(sample[number % len(sample)]) | {"timestampNano": 2 * 10**18 + number * 10**5}
        for number in range(rate * seconds)
    ]
    lines = [json.dumps(record).encode() for record in records]
    with FakeScheduler(capacity=4 * rate) as scheduler:
        scheduler.dump = b'{"timestamp": 1999999999000000000, "queues": []}'
        with subprocess.Popen(
            ["ykreplay", "record", scheduler.url, "--db", db], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while not scheduler.dumps_served:
                time.sleep(0.05)
            start = time.perf_counter()
            for tenth in range(10 * seconds):
                scheduler.emit(lines[tenth * rate // 10 : (tenth + 1) * rate // 10])
                time.sleep(max(0, start + (tenth + 1) / 10 - time.perf_counter()))
            time.sleep(1.5)
            ticks = sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))
            with contextlib.closing(sqlite3.connect(db)) as connection:
                [[cursor]] = connection.execute("SELECT cursor FROM sources WHERE kind = 'records'")
                [[gaps]] = connection.execute("SELECT count(*) FROM events WHERE kind = 'Gap'")
            process.send_signal(signal.SIGTERM)
    stored = json.loads(cursor)["next_id"]
    return f"{rate:,} a second for {seconds} s: {stored:,} stored, {gaps} gaps, {ticks / seconds:.0f}% of a core"
