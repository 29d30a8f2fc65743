"""Times are Unix nanoseconds. Zero means that the evidence gives none."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

# Lines are stamped before they are written, so smaller steps back are normal.
JUMP_BACK = 2 * SECOND

COMPLETING_TIMER = 30 * SECOND  # for which the core keeps an application that has nothing left

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"[.,](\d+)")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ns|µs|us|ms|s|m|h|d)")
_UNITS = {"ns": 1, "µs": 10**3, "us": 10**3, "ms": MILLISECOND, "s": SECOND, "m": MINUTE}
_UNITS |= {"h": 60 * MINUTE, "d": 1440 * MINUTE}


class TimeSpan(NamedTuple):
    earliest_ns: int
    latest_ns: int

    def is_apart_from(self, other: "TimeSpan") -> bool:
        return self.latest_ns < other.earliest_ns or other.latest_ns < self.earliest_ns

    def widened(self, by: int) -> "TimeSpan":
        return TimeSpan(self.earliest_ns - by, self.latest_ns + by)


def parse_time(text: str) -> int:
    """An ISO 8601 time; one with no zone is UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    time = (moment - _EPOCH) // timedelta(seconds=1) * SECOND
    if fraction := _FRACTION.search(text):
        time += int(fraction[1][:9].ljust(9, "0"))
    if not is_time(time):
        raise ValueError(f"{text} is out of range")
    return time


def is_time(time: int) -> bool:
    """Whether it is a real time: Go writes its zero time as year 1, and a column holds 63 bits."""
    return 0 < time < 2**63 - 2**50


def format_time(time: int) -> str | None:
    """Writes a time to the millisecond, as the log has it."""
    if not time:
        return None
    return f"{_format_second(time // SECOND)}.{time % SECOND // MILLISECOND:03}Z"


@lru_cache(maxsize=256)
def _format_second(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat().removesuffix("+00:00")


def as_datetime(time: int) -> datetime | None:
    """The time as a datetime in UTC. None for the time 0, which stands for an unknown one."""
    return _EPOCH + timedelta(microseconds=time // 1000) if time else None


def format_exact_time(time: int) -> str | None:
    """Writes a time with as many digits as it takes to read the same time back."""
    text = format_time(time)
    if text is None or not time % MILLISECOND:
        return text
    return f"{text[:-1]}{time % MILLISECOND:06d}Z"


def parse_duration(text: str) -> int:
    """A duration as Go writes it (`9m41.4s`), with days allowed. Raises ValueError."""
    parts = _DURATION_PART.findall(text)
    if not parts or len(text) > 64 or "".join(number + unit for number, unit in parts) != text:
        raise ValueError(f"{text!r} is not a duration such as 30s, 5m, 2h or 7d")
    return round(sum(float(number) * _UNITS[unit] for number, unit in parts))


def format_duration(duration: int) -> str:
    seconds = duration / SECOND
    if seconds < 1:
        return f"{max(duration, 0) // MILLISECOND} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 180:
        return f"{seconds:.0f} s"
    if seconds < 3 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h"
