"""Timing whole processes, and printing Markdown tables. Linux only."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

Column = dict[str, str]  # figures by the label of their row


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if done.returncode > 1:
        sys.exit(f"{command} failed: {done.stderr.decode()}")


def seconds(*command: object, repeats: int = 1) -> float:
    """The median."""
    return statistics.median(timed(lambda: run(*command)) for _ in range(repeats))


def seconds_and_memory(*command: object) -> tuple[float, int]:
    """A look at the memory takes some milliseconds from the command, so there are only two a second."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            peak = max(peak, memory_of(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    if process.returncode > 1:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak


def memory_of(pid: int) -> int:
    """Of a process and its children, with shared pages counted once."""
    try:
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        children = " ".join(listed.read_text() for listed in Path(f"/proc/{pid}/task").glob("*/children")).split()
    except (OSError, IndexError):
        return 0
    return own + sum(memory_of(int(child)) for child in children)


def in_words(duration: float) -> str:
    return f"{duration * 1000:.0f} ms" if duration < 0.2 else f"{duration:.{2 if duration < 10 else 1}f} s"


def print_table(columns: dict[str, Column]) -> None:
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    rows = [[label, *(column.get(label, "") for column in columns.values())] for label in labels]
    print(f"| | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|", sep="\n")
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)
