"""What ten times the restarts, dumps or findings cost. More than twelve times the time is a fault."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import synthetic
from benchmarks.measuring import median_seconds
from benchmarks.tables import Times, format_growth, format_times, print_table
from ykreplay.eventstore.model.times import MINUTE, format_time, parse_time

_EXAMPLE = Path(__file__).parent.parent / "examples" / "capacity-leak"
_PERIOD = 5 * MINUTE  # as the recorder takes dumps
_STAMP = re.compile(r"^\d{4}-\S+", re.MULTILINE)


def restarts(folder: Path, count: int) -> None:
    """The example's log again and again, so that each run of the scheduler has the same fault."""
    text = (_EXAMPLE / "scheduler.log").read_text()
    (folder / "scheduler.log").write_text("".join(_later(text, number * _PERIOD) for number in range(count)))


def dumps(folder: Path, count: int) -> None:
    """The example's log, and then its dump every five minutes."""
    (folder / "scheduler.log").write_text((_EXAMPLE / "scheduler.log").read_text())
    dump = json.loads((_EXAMPLE / "dump.json").read_text())
    for number in range(count):
        later = dump | {"timestamp": dump["timestamp"] + number * _PERIOD}
        (folder / f"dump-{number}.json").write_text(json.dumps(later))


def findings(folder: Path, count: int) -> None:
    """That many queues, of which each is left with an allocation whose pod has ended."""
    (folder / "scheduler.log").write_text("".join(synthetic.leaking_queues(count)))


def _later(log: str, delay: int) -> str:
    return _STAMP.sub(lambda stamp: str(format_time(parse_time(stamp[0]) + delay)), log)


def measure() -> None:
    columns = {}
    for write, count in ((restarts, 30), (dumps, 300), (findings, 300)):
        fewer, more = _time_commands(write, count), _time_commands(write, 10 * count)
        columns[f"{count:,} {write.__name__}"] = format_times(fewer)
        columns[f"{10 * count:,} {write.__name__}"] = format_growth(more, fewer)
    print_table(columns)


def _time_commands(write: Callable[[Path, int], None], count: int) -> Times:
    with tempfile.TemporaryDirectory() as folder:
        evidence, db = Path(folder, "evidence"), Path(folder, "growth.db")
        evidence.mkdir()
        write(evidence, count)
        commands: dict[str, list[object]] = {
            "`diagnose FILES`": ["diagnose", evidence],
            "`import FILES`": ["import", evidence, "--db", db],
            "`scenario --finding`": ["scenario", "--finding", 1, "-o", "-", "--db", db],
            "`export --finding`": ["export", "--finding", 1, "-o", "-", "--db", db],
        }
        return {label: median_seconds("ykreplay", *arguments) for label, arguments in commands.items()}
