"""From what people write after `--since` and `--until` to times."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import HOUR, MILLISECOND, TimeSpan, format_time, parse_duration, parse_time
from ykreplay.eventstore.model.window import NO_END

_DAY = 24 * HOUR
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]|$)")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d")
_SOME_DAY = "2000-01-01"


@dataclass(frozen=True)
class Bounds:
    """Each is an ISO 8601 time, a time of day, or a duration before the end of the evidence."""

    since: str | None = None
    until: str | None = None

    @classmethod
    def of(cls, since: str | datetime | timedelta | None, until: str | datetime | timedelta | None) -> "Bounds":
        return cls(_as_text(since), _as_text(until))

    def __post_init__(self) -> None:
        """Refuses a text that is none of these before any file is read."""
        for option, text in (("--since", self.since), ("--until", self.until)):
            try:
                if text is not None:
                    _time_of(text, TimeSpan(_DAY, _DAY))
            except ValueError:
                raise UsageError(
                    f"{option} takes a time such as 2026-12-25T16:37:20Z or 16:37, "
                    f"or a duration before the end of the evidence such as 15m, not {text!r}"
                ) from None

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    def times(self, evidence: TimeSpan) -> tuple[int, int]:
        """The first and the last time that are asked for, in evidence of that span."""
        since = 0 if self.since is None else max(_time_of(self.since, evidence), 0)
        if self.until is None:
            return since, NO_END
        if _is_time_of_day(self.until) and _is_time_of_day(self.since or ""):
            evidence = TimeSpan(since, min(max(since, evidence.latest_ns), since + _DAY - 1))
        until = max(_time_of(self.until, evidence), 1)
        if until < since:
            raise UsageError(f"--since ({format_time(since)}) is later than --until ({format_time(until)})")
        # A log line and an event record of one moment must fall on the same side, and a log has only milliseconds.
        return since, until if until % MILLISECOND else until + MILLISECOND - 1


def _as_text(bound: str | datetime | timedelta | None) -> str | None:
    if isinstance(bound, timedelta):
        return f"{bound.total_seconds():f}s"
    if isinstance(bound, datetime):
        return bound.isoformat()
    return None if bound is None else str(bound)


def _is_time_of_day(text: str) -> bool:
    return _TIME_OF_DAY.match(text) is not None


def _time_of(text: str, evidence: TimeSpan) -> int:
    if _is_time_of_day(text):
        return _on_its_day(parse_time(f"{_SOME_DAY}T{text}") % _DAY, evidence)
    if _DATE.match(text):
        return parse_time(text)
    end = evidence.latest_ns - evidence.latest_ns % MILLISECOND
    return end - parse_duration(text)


def _on_its_day(time_of_day: int, evidence: TimeSpan) -> int:
    """The last such time in the evidence or, if it has none, the nearest."""
    last = evidence.latest_ns - (evidence.latest_ns - time_of_day) % _DAY
    following = last + _DAY
    if following - evidence.latest_ns < evidence.earliest_ns - last:
        return following
    return last
