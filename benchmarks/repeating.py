"""Makes evidence in which one thing is repeated many times: a restart, a dump, or a finding."""

import json
import re
from pathlib import Path

from benchmarks import synthetic
from ykreplay.eventstore.model.times import SECOND, format_time, parse_time

_EXAMPLE = Path(__file__).parent.parent / "examples" / "capacity-leak"
_PERIOD = 300 * SECOND  # as the recorder takes dumps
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
