"""Measures the time and memory of whole processes. Linux only."""

import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SUCCESS = (0, 1)  # 1 means that ykreplay found a fault
_MEMORY_SAMPLE_SECONDS = 0.5  # each sample delays the command by some milliseconds


class Cost(NamedTuple):
    seconds: float
    processor: float  # seconds, of all its processes
    peak_bytes: int


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def processor_seconds() -> float:
    """What the commands that have ended have used so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command: object) -> None:
    """Runs a command without its output, and ends the benchmark if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode not in _SUCCESS:
        sys.exit(f"`{shlex.join(words)}` failed with status {done.returncode}: {done.stderr}")


def median_seconds(*command: object, repeats: int = 1) -> float:
    return statistics.median(timed(lambda: run(*command)) for _ in range(repeats))


def cost_of(*command: object) -> Cost:
    """Runs a command once, and samples its memory meanwhile."""
    words = [str(word) for word in command]
    start, used_before = time.perf_counter(), processor_seconds()
    peak_bytes = 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            peak_bytes = max(peak_bytes, _memory_bytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_MEMORY_SAMPLE_SECONDS)
    if process.returncode not in _SUCCESS:
        sys.exit(f"`{shlex.join(words)}` failed with status {process.returncode}")
    return Cost(time.perf_counter() - start, processor_seconds() - used_before, peak_bytes)


def _memory_bytes(pid: int) -> int:
    """The memory of a process and its children, with shared pages counted once."""
    process = Path(f"/proc/{pid}")
    children: list[str] = []
    try:
        own_kilobytes = int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for listing in process.glob("task/*/children"):
            children += listing.read_text().split()
    except (OSError, IndexError):  # it has just ended
        return 0
    return own_kilobytes * 1024 + sum(_memory_bytes(int(child)) for child in children)
