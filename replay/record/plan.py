"""What to record, and under which incident names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Plan:
    name: str = "live"
    daily: bool = False
    log: str | None = None
    dump_seconds: float = 300
    round_seconds: float = 1
    keep_seconds: float | None = None

    @property
    def by_day(self) -> bool:
        """Whether each day is an incident. Only whole incidents can be removed, so `--keep` implies it."""
        return self.daily or self.keep_seconds is not None

    def incident_at(self, now: datetime) -> str:
        return f"{self.name}-{now:%Y-%m-%d}" if self.by_day else self.name

    def own(self, incidents: Iterable[str]) -> list[str]:
        """The incidents that have this recorder's name, newest first."""
        pattern = re.escape(self.name)
        if self.by_day:
            pattern += r"-\d{4}-\d\d-\d\d"
        return sorted((name for name in incidents if re.fullmatch(pattern, name)), reverse=True)

    def expired(self, incidents: Iterable[str], now: datetime) -> list[str]:
        """The days that ended longer ago than is kept."""
        if self.keep_seconds is None:
            return []
        oldest = self.incident_at(now.astimezone(UTC) - timedelta(seconds=min(self.keep_seconds, now.timestamp())))
        return [name for name in self.own(incidents) if name < oldest]
