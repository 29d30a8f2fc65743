"""Small pictures of numbers, for the cells of a table."""

import math
import sys
from collections.abc import Sequence

from ykreplay.eventstore.model.times import SECOND, format_duration


def _blocks() -> str:
    return " ▁▂▃▄▅▆▇█" if (sys.stdout.encoding or "utf-8").lower().startswith("utf") else " _.-=+*%#"


def bar(share: float, width: int = 10) -> str:
    return _blocks()[-1] * math.ceil(min(max(share, 0), 1) * width)


def sparkline(values: Sequence[float], top: float) -> str:
    """Only zero is blank."""
    blocks = _blocks()
    return "".join(blocks[math.ceil(min(max(value / top, 0), 1) * 8) if top else 0] for value in values)


def percent(share: float) -> str:
    """Only nothing is 0%."""
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def seconds(value: float | None) -> str | None:
    return None if value is None else format_duration(round(value * SECOND))
