"""What `diagnose` costs with `--since` and `--until`, beside lnav's time to open the whole log."""

import gzip
import shutil
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import processor_seconds, run, timed
from benchmarks.tables import Column, format_seconds, print_table
from ykreplay.eventstore.model.times import MINUTE, format_time, parse_time

_MEGABYTES = (200, 1000, 2000)
_PACKED_UP_TO_MEGABYTES = 200
_REPEATS = 5
_LNAV = "lnav, whole log"


class _Seconds(NamedTuple):
    clock: float
    processor: float


def measure(enlarge: Path, recording: Path, folder: Path) -> None:
    """The commands and the sizes take turns, so that a change in the machine's load affects them all."""
    commands = {}
    for megabytes in _MEGABYTES:
        log = folder / f"scheduler-{megabytes}.log"
        run(sys.executable, enlarge, recording, megabytes, log)
        commands[f"Window, {log.stat().st_size / 1e6:,.0f} MB"] = _commands(log, megabytes <= _PACKED_UP_TO_MEGABYTES)
    runs: dict[str, dict[str, list[_Seconds]]] = {title: defaultdict(list) for title in commands}
    for _ in range(_REPEATS):
        for title, of_size in commands.items():
            for label, command in of_size.items():
                runs[title][label].append(_seconds_of(command))
    print_table({title: _column(of_size) for title, of_size in runs.items()})


def _commands(log: Path, also_packed: bool) -> dict[str, list[object]]:
    # The recording itself ends every enlarged log, so the last five minutes are the same lines at each size.
    early = _time_at(log, 20_000_000)
    diagnose = ["ykreplay", "diagnose"]
    commands: dict[str, list[object]] = {
        _LNAV: ["lnav", "-n", "-q", "-c", ";select count(*) from all_logs", log],
        "The last hundredth": [*diagnose, log, "--since", format_time(_time_at(log, log.stat().st_size * 99 // 100))],
        "The last five minutes": [*diagnose, log, "--since", "5m"],
        "Five minutes near the start": [
            *diagnose, log, "--since", format_time(early), "--until", format_time(early + 5 * MINUTE)
        ],
    }  # fmt: skip
    if also_packed:
        commands["The last five minutes, gzipped"] = [*diagnose, _packed(log), "--since", "5m"]
    return commands


def _column(runs: dict[str, list[_Seconds]]) -> Column:
    medians = {label: _Seconds(*map(statistics.median, zip(*seconds, strict=True))) for label, seconds in runs.items()}
    return {label: _in_words(seconds, medians[_LNAV]) for label, seconds in medians.items()}


def _time_at(log: Path, offset: int) -> int:
    """The stamp of the first record after that offset."""
    with log.open("rb") as file:
        file.seek(offset)
        file.readline()
        record = next(line for line in file if line.startswith(b"20"))
    return parse_time(record.partition(b"\t")[0].decode())


def _packed(log: Path) -> Path:
    packed = log.with_name(f"{log.name}.gz")
    with log.open("rb") as plain, gzip.open(packed, "wb", compresslevel=6) as target:
        shutil.copyfileobj(plain, target)
    return packed


def _seconds_of(command: list[object]) -> _Seconds:
    before = processor_seconds()
    clock = timed(lambda: run(*command))
    return _Seconds(clock, processor_seconds() - before)


def _in_words(seconds: _Seconds, lnav: _Seconds) -> str:
    share = "" if seconds is lnav else f" ({seconds.clock / lnav.clock:.2f} x lnav)"
    return f"{format_seconds(seconds.clock)}{share}; processor {format_seconds(seconds.processor)}"
