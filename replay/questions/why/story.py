"""How a pod or an application spent its time, as the answers to `why` hold it. Times are nanoseconds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ykreplay.eventstore.model.times import SECOND, format_time
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Stage

# Each goes after a duration.
_SPENT = {
    "shim": "in the shim",
    "gang": "for its gang",
    "queue": "behind the maximum of {queue}",
    "applications": "behind the limit on applications in {queue}",
    "user-limit": "behind a user's or group's limit in {queue}",
    "nodes": "for a node with room",
    "reservation": "for a node that is not reserved",
    "too-large": "too large for its queue or the nodes",
    "unknown": "pending",
    "replacing": "to replace its placeholder",
    "binding": "to bind",
    "restart": "while the scheduler restarted",
    "abandoned": "given up by the scheduler",
    "running": "running",
    "idle": "between its pods",
}
_NO_WAIT = ("running", "idle")
_MAX_MAIN_PARTS = 20
_LEAST_MAIN_PART = 0.01  # of the path's time


@dataclass
class Part:
    """Time that was spent for one reason. Parts follow one another with no gap.

    Where obstacles take turns while an ask is pending, each is one part with its total time, so `since` is only where
    it is drawn.
    """

    reason: str  # one of those of `stats`, or `running`, or on a critical path `idle`
    since: int
    duration: int
    pod: PodHistory | None = None  # None while an application has no pod
    begun_by: Stage | None = None  # the pod's step in which it lies
    moment: int = 0  # a time at which this was the reason
    queue: str | None = None  # whose limit it was; known for the longer parts
    cause: str = ""  # what `why` says at that moment; given for the longest parts

    @property
    def is_wait(self) -> bool:
        return self.reason not in _NO_WAIT

    @property
    def label(self) -> str | None:
        return (self.pod.name or self.pod.uid[:8]) if self.pod else None

    @property
    def words(self) -> str:
        """What the time was spent on, to follow its duration."""
        return _SPENT[self.reason].format(queue=self.queue or "its queue")

    def to_json(self) -> dict[str, Any]:
        return {
            "reason": self.reason,
            "seconds": self.duration / SECOND,
            "pod": self.label,
            "uid": self.pod and self.pod.uid,
            "since": format_time(self.since),
            "queue": self.queue,
            "cause": self.cause or None,
        }


@dataclass
class PodLife:
    """One pod up to the position that was asked about, over all runs of the scheduler."""

    history: PodHistory
    parts: list[Part] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        wait = self.history.wait
        return {
            "life": [part.to_json() for part in self.parts],
            "wait_seconds": None if wait is None else wait / SECOND,
            "ending": self.history.ending,
        }


class Share(NamedTuple):
    """An application's or a user's part of what was held against a wait, weighted by amount and time."""

    application: str | None  # None in a user's total
    user: str | None
    share: float  # from 0 to 1


class Cure(NamedTuple):
    """The obvious change against the longest wait."""

    text: str  # completes "To test ..."
    options: list[str]  # of `ykreplay what-if`


@dataclass
class CriticalPath:
    """The pods that decided how long an application took, from its first pod's arrival to its last pod's end."""

    application: str
    parts: list[Part]
    is_finished: bool  # if not, it goes up to the position that was asked about
    is_from_start: bool  # if not, a pod was already running when the evidence first shows it
    applications: list[Share] = field(default_factory=list)  # that held what it waited for, largest first
    users: list[Share] = field(default_factory=list)
    shared_time: int = 0  # how much of its waiting those shares are of
    cure: Cure | None = None

    @property
    def since(self) -> int:
        return self.parts[0].since

    @property
    def duration(self) -> int:
        return sum(part.duration for part in self.parts)

    def main_parts(self) -> list[Part]:
        """Those that are long enough to draw, in order."""
        longest = sorted(self.parts, key=lambda part: -part.duration)[:_MAX_MAIN_PARTS]
        least = min(self.duration * _LEAST_MAIN_PART, longest[0].duration)
        return sorted((part for part in longest if part.duration >= least), key=lambda part: part.since)

    def to_json(self) -> dict[str, Any]:
        return {
            "critical_path": [part.to_json() for part in self.parts],
            "finished": self.is_finished,
            "from_start": self.is_from_start,
            "held_seconds": self.shared_time / SECOND,
            "held_by_applications": [share._asdict() for share in self.applications],
            "held_by_users": [{"user": share.user, "share": share.share} for share in self.users],
            "what_if": self.cure and self.cure.options,
        }


def totals(parts: Iterable[Part]) -> Counter[str]:
    """The time spent on each thing, by its words and in order of first occurrence."""
    listed = list(parts)
    naming_a_queue = {part.reason: part.words for part in listed if part.queue}
    spent: Counter[str] = Counter()
    for part in listed:
        words = part.words if part.queue else naming_a_queue.get(part.reason, part.words)
        spent[words] += part.duration
    return spent
