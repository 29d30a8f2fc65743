"""usage: python -m benchmarks SHARED [--sizes MEGABYTES...]

SHARED holds enlarge.py and recordings/. lnav 0.13 and ykreplay must be on PATH. Linux only.
"""

import argparse
import contextlib
import gzip
import io
import json
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import replay
from benchmarks import synthetic
from benchmarks.fake_scheduler import FakeScheduler
from ykreplay.cli.debugger.prompt import Debugger
from ykreplay.replay.debugger.session import Session

REPEATS = 3


def say(what: str, figure: str) -> None:
    print(f"  {what:<52} {figure}", flush=True)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(f"{command} failed: {done.stderr}")
    return done.stdout


def median(*command: object) -> float:
    return statistics.median(timed(lambda: run(*command)) for _ in range(REPEATS))


def memory_of(pid: int) -> int:
    """Of a process and its children, with shared pages counted once."""
    try:
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        children = " ".join(listed.read_text() for listed in Path(f"/proc/{pid}/task").glob("*/children")).split()
    except (OSError, IndexError):
        return 0
    return own + sum(memory_of(int(child)) for child in children)


def measure_import(log: Path, db: Path) -> None:
    lnav, ours, peak = [], [], 0
    for _ in range(REPEATS):
        lnav.append(timed(lambda: run("lnav", "-n", "-q", "-c", ";select count(*) from all_logs", log)))
        db.unlink(missing_ok=True)
        ours.append(timed(lambda: run("ykreplay", "import", log, "--db", db)))
    db.unlink()
    with subprocess.Popen(["ykreplay", "import", log, "--db", db], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process.pid))
            time.sleep(0.05)
    with replay.open_incident(db) as incident:
        say(
            "log",
            f"{log.stat().st_size / 1e6:.0f} MB, {len(incident):,} events, {len(incident.conclusions.faults)} faults",
        )
    theirs, mine = statistics.median(lnav), statistics.median(ours)
    say("lnav; import", f"{theirs:.2f} s; {mine:.2f} s ({mine / theirs:.1f} times)")
    say("peak memory of all processes", f"{peak / 1e6:.0f} MB")
    say("database", f"{db.stat().st_size / log.stat().st_size:.0%} of the log")


def measure_questions(db: Path) -> None:
    with replay.open_incident(db) as incident:
        last = len(incident)
        pod = next(event.pod for event in incident.events(start=last // 10) if event.kind == "PodAdded")
        for question in (
            ["diagnose"],
            ["why", pod],
            ["state", "--json", "--at", last // 2],
            ["events", "--about", pod],
        ):
            say(
                " ".join(word for word in map(str, question) if word.strip("-").isalpha()),
                f"{median('ykreplay', *question, '--db', db):.2f} s",
            )
        debugger = Debugger(Session(incident), as_json=False)

        def typed(*commands: str) -> float:
            with contextlib.redirect_stdout(io.StringIO()):
                return timed(lambda: debugger.run(commands, echo=False))

        jumps = [typed(f"goto {last * share // 17}") for share in (3, 16, 1, 12, 8)]
        say("debugger: goto, worst of 5", f"{max(jumps) * 1000:.0f} ms")
        for command in ("step", "rev step"):
            steps = sorted(typed(command) for _ in range(3000))
            say(
                f"debugger: {command}, median; worst of 3,000",
                f"{steps[1500] * 1000:.1f} ms; {steps[-1] * 1000:.0f} ms",
            )
        typed("goto end")
        say("debugger: watch a pod, rewind from the end", f"{typed(f'watch tasks/{pod}', 'rewind') * 1000:.0f} ms")


def check_against_dump(db: Path, recording: Path) -> None:
    with replay.open_incident(db) as incident:
        name = incident.name
    with replay.import_files(*recording.glob("dump-*"), db=db, name=name) as incident:
        compared = incident.verify()
        differences = sum(len(comparison.differences) for comparison in compared)
        facts = sum(comparison.compared for comparison in compared)
        say(
            "against the recording's dump",
            f"{differences} of {facts:,} facts differ, {len(incident.conclusions.faults)} faults",
        )


def measure_recorder(recording: Path, db: Path, rate: int = 5000, seconds: int = 20) -> None:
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
    say(
        f"{rate:,} records a second for {seconds} s",
        f"{stored:,} stored, {gaps} gaps, {ticks / seconds:.0f}% of a core",
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[200, 2000])
    arguments = parser.parse_args()
    if not (shutil.which("lnav") and shutil.which("ykreplay")):
        sys.exit("lnav and ykreplay must be on PATH")
    recordings = arguments.shared / "recordings"
    busy = recordings / "healthy-busy-1.8.0"
    with tempfile.TemporaryDirectory() as folder:
        log, db = Path(folder, "scheduler.log"), Path(folder, "benchmark.db")
        for size in arguments.sizes:
            print(f"The busy recording, enlarged to {size} MB")
            run(sys.executable, arguments.shared / "enlarge.py", busy, size, log)
            measure_import(log, db)
            measure_questions(db)
            check_against_dump(db, busy)
        print("5,000 nodes, 50,000 running pods and 5,000 waiting")
        log.write_text("".join(synthetic.large_cluster(5000, 50_000, 5000)))
        measure_import(log, db)
        measure_questions(db)
        print("A DEBUG flood of `running predicates failed`")
        log.write_text("".join(synthetic.flood(800_000)))
        measure_import(log, db)
        print("Small things")
        say("--help", f"{median('ykreplay', '--help'):.2f} s")
        for name in ("2562-capacity-leak-1.5.2", "2526-restart-drift-1.5.2"):
            say(f"diagnose {name}", f"{median('ykreplay', 'diagnose', recordings / name):.2f} s")
        measure_recorder(busy, Path(folder, "live.db"))


main()
