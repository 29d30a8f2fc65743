"""Prints the figures from which docs/performance.md is made. lnav 0.13 and ykreplay must be on PATH."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import commands, growth, synthetic, window
from benchmarks.measuring import median_seconds, run
from benchmarks.recorder import measure_recorder
from benchmarks.tables import Times, format_growth, format_times, print_table
from ykreplay.cli.main import tune_process

_PARTS = ("busy", "large", "small", "window", "growth")
_BUSY_RECORDING = "recordings/healthy-busy-1.8.0"
_QUICK_UP_TO_MEGABYTES = 500  # a larger log is read once, and gets no full scans


def busy(shared: Path, log: Path, db: Path, sizes: list[int]) -> None:
    """Measures a real recording, enlarged to each size in megabytes."""
    recording = shared / _BUSY_RECORDING
    columns = {}
    for megabytes in sizes:
        run(sys.executable, shared / "enlarge.py", recording, megabytes, log)
        quick = megabytes <= _QUICK_UP_TO_MEGABYTES
        column = commands.measure_reading(log, db, repeats=3 if quick else 1)
        column |= format_times(commands.time_questions(db, full_scans=quick, repeats=3))
        column |= format_times(commands.time_debugger(db))
        column |= commands.compare_with_dumps(db, recording)
        columns[f"Busy, about {megabytes:,} MB"] = column
    print_table(columns)


def large(log: Path, db: Path, scale: float) -> None:
    """Measures many queues and many nodes, each at two sizes. Ten times the size may take ten times as long."""
    shapes: dict[str, tuple[int, Callable[[int], Iterable[str]]]] = {
        "queues": (3000, synthetic.many_queues),
        "nodes": (5000, lambda nodes: synthetic.large_cluster(nodes, running=10 * nodes, waiting=nodes)),
    }
    columns = {}
    for unit, (usual_size, make_lines) in shapes.items():
        smaller_times: Times = {}
        for size in (round(usual_size * scale / 10), round(usual_size * scale)):
            _write(log, make_lines(size))
            column = commands.measure_reading(log, db, repeats=1)
            times = commands.time_questions(db, full_scans=True) | commands.time_debugger(db)
            column |= format_growth(times, smaller_times) if smaller_times else format_times(times)
            columns[f"{size:,} {unit}"] = column
            smaller_times = times
    print_table(columns)


def small(shared: Path, log: Path, db: Path) -> None:
    """Measures a flood, start-up, two recordings as they are, and the recorder."""
    _write(log, synthetic.flood(800_000))
    print_table({"Predicate flood": commands.measure_reading(log, db, repeats=1)})

    times = {"`--help`": median_seconds("ykreplay", "--help", repeats=3)}
    recordings = {"a small recording": "2562-capacity-leak-1.5.2", "2,500 nodes": "2526-restart-drift-1.5.2"}
    for label, name in recordings.items():
        folder = shared / "recordings" / name
        times[f"`diagnose` on the files of {label}"] = median_seconds("ykreplay", "diagnose", folder)
    column = format_times(times)
    column["`record`"] = measure_recorder(shared / _BUSY_RECORDING, db.with_name("live.db"))
    print_table({"Also": column})


def _write(log: Path, lines: Iterable[str]) -> None:
    with log.open("w") as file:
        file.writelines(lines)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds enlarge.py and recordings/")
    parser.add_argument("parts", nargs="*", default=_PARTS, help=f"any of {', '.join(_PARTS)} (default: all)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000], help="megabytes of each busy log")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the queues and nodes of the large logs")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in _PARTS:
            parser.error(f"there is no part called {part}; choose from {', '.join(_PARTS)}")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    for program in ("lnav", "ykreplay"):
        if not shutil.which(program):
            sys.exit(f"{program} must be on PATH")
    tune_process()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "scheduler.log")
        db = Path(folder, "benchmark.db")
        if "busy" in arguments.parts:
            busy(arguments.shared, log, db, arguments.sizes)
        if "large" in arguments.parts:
            large(log, db, arguments.scale)
        if "small" in arguments.parts:
            small(arguments.shared, log, db)
        if "window" in arguments.parts:
            window.measure(arguments.shared / "enlarge.py", arguments.shared / _BUSY_RECORDING, Path(folder))
        if "growth" in arguments.parts:
            growth.measure()


if __name__ == "__main__":
    main()
