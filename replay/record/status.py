"""How the recorder and the cluster stand. The recorder's thread replaces each value whole, so others may read them."""

from dataclasses import dataclass, field


@dataclass
class Status:
    round_at: float  # when the last round ended, by the monotonic clock
    caught_up_at: float
    up: dict[str, bool] = field(default_factory=dict)  # of each thing that the recorder depends on
    findings: dict[tuple[str, str], int] = field(default_factory=dict)  # open, by rule and severity
    leaked: dict[tuple[str, str, str], int] = field(default_factory=dict)  # by queue, resource and severity
    waits: dict[str, float] = field(default_factory=dict)  # the longest, in seconds, by queue
    records_behind: int = 0
    records_lost: int = 0
    gaps: int = 0
    restarts: int = 0
    events: int = 0
    alerts_waiting: int = 0
