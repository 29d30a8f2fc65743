"""Following a live scheduler into a database, one round after another."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

from ykreplay.eventstore.live.client import Client, Unavailable
from ykreplay.eventstore.live.follower import Follower, Progress
from ykreplay.eventstore.live.journal import RECORDS, Journal, Stored
from ykreplay.eventstore.live.tail import Bookmark, Tail
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.upkeep import incident_ages
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.incident import Incident
from ykreplay.replay.live.watcher import Watcher

_MAX_BACK_OFF_ROUNDS = 30
_LOG_LAG_SECONDS = 3  # how long a dump waits for the log to reach it


@dataclass(frozen=True)
class Plan:
    name: str = "live"
    daily: bool = False
    log: str | None = None
    dump_seconds: float = 300
    round_seconds: float = 1


def _is_day_of(series: str, name: str) -> bool:
    return re.fullmatch(rf"{re.escape(series)}-\d{{4}}-\d\d-\d\d", name) is not None


class Recorder:
    def __init__(
        self,
        client: Client,
        database: Database,
        plan: Plan,
        tell: Callable[[Finding], None],
        notify: Callable[[str], None],
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.stop = threading.Event()
        self._client, self._database, self._plan = client, database, plan
        self._tell, self._notify, self._now = tell, notify, now
        days = sorted(name for name in incident_ages(database) if plan.daily and _is_day_of(plan.name, name))
        self.journal = Journal(database, self._incident_name())
        # Today's incident may have nothing yet, and then yesterday's says where to go on from.
        earlier = (Journal(database, name) for name in reversed(days))
        latest = next(filter(lambda journal: journal.can_resume, chain([self.journal], earlier)), self.journal)
        self._follower = Follower(client, latest.saved(RECORDS, Progress), self.stop)
        self._tail = Tail(plan.log, latest.saved("log", Bookmark)) if plan.log else None
        self._watcher = Watcher()
        self._snapshots: list[Stored] = []  # wait for the evidence that leads up to them
        self._dump_due = self._log_due = self._retry_at = self._back_off = 0.0

    def _incident_name(self) -> str:
        return f"{self._plan.name}-{self._now():%Y-%m-%d}" if self._plan.daily else self._plan.name

    def run(self) -> None:
        """Until `stop` is set."""
        self._follower.start()
        try:
            while not self.stop.is_set():
                self.round()
                behind = (self._follower.behind and not self._back_off) or (self._tail and self._tail.behind)
                self.stop.wait(0 if behind else self._plan.round_seconds)
            self._keep_records(self._follower.from_stream())
            self._read_log()
        finally:
            self.stop.set()
            if self._tail:
                self._tail.close()
        self._finish()

    def round(self) -> None:
        if self.journal.log.name != self._incident_name():
            self._finish()
            self.journal, self._watcher, self._dump_due = Journal(self._database, self._incident_name()), Watcher(), 0
        self._keep_records(self._follower.from_stream())
        if time.monotonic() >= self._retry_at:
            self._ask_scheduler()
        self._read_log()
        lagging = self._tail and (self._tail.behind or time.monotonic() < self._log_due)
        if self._snapshots and not lagging:
            self._watch(Stored("", []))
        for finding in self._watcher.news():
            self._tell(finding)

    def _ask_scheduler(self) -> None:
        follower = self._follower
        before = (follower.restarts, follower.lost, follower.available)
        try:
            self._fetch_records()
            self._note_breaks(*before)
            if time.monotonic() >= self._dump_due and not follower.behind:
                self._take_snapshot()
                self._fetch_records()
        except Unavailable as error:
            if not self._back_off:
                self._notify(f"{error}; trying again")
            pause = self._plan.round_seconds
            self._back_off = min(2 * self._back_off or pause, _MAX_BACK_OFF_ROUNDS * pause)
            self._retry_at, self._dump_due = time.monotonic() + self._back_off, 0
            return
        if self._back_off:
            self._back_off = 0
            self._notify(f"{self._client.label} answers again")

    def _fetch_records(self) -> None:
        for lines in self._follower.from_batches():
            self._keep_records(lines)

    def _note_breaks(self, restarts: int, lost: int, available: bool) -> None:
        follower = self._follower
        if follower.restarts > restarts:
            self._dump_due = 0
            self._notify("the scheduler has restarted")
        if follower.lost > lost:
            self._dump_due = 0
            self._notify(f"{follower.lost - lost:,} records were gone before they could be read; the gap is recorded")
        if available and not follower.available:
            self._notify("the scheduler has no event records (1.3, or tracking is off); recording the rest")

    def _take_snapshot(self) -> None:
        suffix = f"{self._now():%Y%m%dT%H%M%S%f}"[:-3]
        dump = self.journal.add_document(f"dump-{suffix}.json", self._client.dump())
        if dump is None:
            raise Unavailable(f"{self._client.label} does not answer with a state dump")
        self._dump_due = time.monotonic() + self._plan.dump_seconds
        self._log_due = self._log_due if self._snapshots else time.monotonic() + _LOG_LAG_SECONDS
        self._snapshots.append(dump)
        if (health := self._client.health()) and (stored := self.journal.add_document(f"health-{suffix}.json", health)):
            self._snapshots.append(stored)

    def _keep_records(self, lines: list[bytes]) -> None:
        if lines:
            stored = self.journal.add_records(lines, self._follower.progress)
            if self._tail is None:  # a log says all that the records do, and more
                self._watch(stored)

    def _read_log(self) -> None:
        if self._tail is None:
            return
        text, fresh = self._tail.read()
        if text:
            self._watch(self.journal.add_log(self._tail.name, text, fresh, self._tail.bookmark))

    def _watch(self, stored: Stored) -> None:
        reached = (
            not stored.events or not self._snapshots or stored.events[-1].time >= self._snapshots[0].events[0].time
        )
        self._watcher.take(stored, self._snapshots if reached else ())
        self._snapshots = [] if reached else self._snapshots

    def _finish(self) -> None:
        """Deriving now fills the `findings` view, and spares the next reader the wait."""
        if self.journal.log.head():
            Incident(self.journal.log)
