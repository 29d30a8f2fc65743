"""usage: python -m benchmarks SHARED [busy] [large] [small] [--sizes MEGABYTES...] [--scale N]

Prints the tables of docs/performance.md.
SHARED holds enlarge.py and recordings/. lnav 0.13 and ykreplay must be on PATH.
"""

import argparse
import gc
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import commands, synthetic
from benchmarks.measuring import Column, in_words, print_table, run, seconds
from benchmarks.recorder import measure_recorder

_BUSY = "recordings/healthy-busy-1.8.0"
_REPEATED_UP_TO_MEGABYTES = 500


def _worded(times: commands.Times) -> Column:
    return {label: in_words(took) for label, took in times.items()}


def _write(log: Path, lines: Iterable[str]) -> None:
    with log.open("w") as file:
        file.writelines(lines)


def busy(shared: Path, log: Path, db: Path, sizes: list[int]) -> None:
    columns = {}
    for size in sizes:
        run(sys.executable, shared / "enlarge.py", shared / _BUSY, size, log)
        short = size <= _REPEATED_UP_TO_MEGABYTES
        column = commands.beside_lnav(log, db, repeats=3 if short else 1)
        column |= _worded(commands.questions(db, whole=short) | commands.debugging(db))
        columns[f"Busy, about {size:,} MB"] = column | commands.against_dump(db, shared / _BUSY)
    print_table(columns)


def large(log: Path, db: Path, scale: float) -> None:
    """Each shape at two sizes, ten times apart. What then takes more than ten times as long is a fault."""
    shapes: dict[str, tuple[int, Callable[[int], Iterable[str]]]] = {
        "queues": (3000, synthetic.many_queues),
        "nodes": (5000, lambda nodes: synthetic.large_cluster(nodes, 10 * nodes, nodes)),
    }
    columns = {}
    for noun, (usual, lines) in shapes.items():
        smaller: commands.Times = {}
        for size in (round(usual * scale / 10), round(usual * scale)):
            _write(log, lines(size))
            column = commands.beside_lnav(log, db, repeats=1)
            times = commands.questions(db, whole=True) | commands.debugging(db)
            for label, took in times.items():
                column[label] = in_words(took) + (f" ({took / smaller[label]:.1f} x)" if smaller else "")
            columns[f"{size:,} {noun}"], smaller = column, times
    print_table(columns)


def small(shared: Path, log: Path, db: Path) -> None:
    _write(log, synthetic.flood(800_000))
    print_table({"Predicate flood": commands.beside_lnav(log, db, repeats=1)})
    times = {"`--help`": seconds("ykreplay", "--help", repeats=3)}
    for name, what in (("2562-capacity-leak-1.5.2", "a small recording"), ("2526-restart-drift-1.5.2", "2,500 nodes")):
        times[f"`diagnose` on the files of {what}"] = seconds("ykreplay", "diagnose", shared / "recordings" / name)
    print_table({"Also": _worded(times) | {"`record`": measure_recorder(shared / _BUSY, db.with_name("live.db"))}})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=["busy", "large", "small"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    if not (shutil.which("lnav") and shutil.which("ykreplay")):
        sys.exit("lnav and ykreplay must be on PATH")
    gc.set_threshold(200_000, 50, 100)  # as the command does, since the debugger is timed in this process
    with tempfile.TemporaryDirectory() as folder:
        log, db = Path(folder, "scheduler.log"), Path(folder, "benchmark.db")
        parts = {
            "busy": lambda: busy(arguments.shared, log, db, arguments.sizes),
            "large": lambda: large(log, db, arguments.scale),
            "small": lambda: small(arguments.shared, log, db),
        }
        if unknown := set(arguments.parts) - parts.keys():
            parser.error(f"there is no part {min(unknown)}")
        for part in arguments.parts:
            parts[part]()


main()
