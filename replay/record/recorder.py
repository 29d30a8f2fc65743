"""Following a live scheduler into a database, one round after another."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from ykreplay.eventstore.errors import StoreAway, StoreFull
from ykreplay.eventstore.live.background import NotYet
from ykreplay.eventstore.live.client import Client
from ykreplay.eventstore.live.cluster import Cluster
from ykreplay.eventstore.live.feed import Feed, Pipe
from ykreplay.eventstore.live.follower import Follower, ResumePoint
from ykreplay.eventstore.live.journal import Journal, saved_cursor
from ykreplay.eventstore.live.pod_log import LogMark, PodLog
from ykreplay.eventstore.live.tail import Bookmark, Tail
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.full_disk import is_short_of_room
from ykreplay.eventstore.store.provenance import Provenance
from ykreplay.eventstore.store.upkeep import (
    incident_provenances,
    load_recorder_state,
    remove_incident,
    save_recorder_state,
)
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.incident import Incident
from ykreplay.replay.record.alerts import Alerts
from ykreplay.replay.record.metrics import Status
from ykreplay.replay.record.plan import Plan as Plan
from ykreplay.replay.record.retry import Retry
from ykreplay.replay.record.snapshots import Snapshots
from ykreplay.replay.record.watcher import Watcher
from ykreplay.replay.record.webhook import AlertSender, Webhook

_MAX_BACK_OFF_ROUNDS = 30
_LOG_LAG_SECONDS = 3  # how long a dump waits for the log to reach it
_RECOVERY_SECONDS = 30  # a dump of a scheduler that has just started shows half of the cluster
_WAITS_EVERY_SECONDS = 5
_EXPIRY_RETRY_SECONDS = 600
_LET_GO_EVERY_SECONDS = 5
_DERIVE_EVERY_SECONDS, _DERIVE_EVERY_EVENTS = 600, 20_000
_DERIVE_SHARE = 0.1  # of the recorder's time, at most


def open_when_there_is_room(target: str, plan: Plan, notify: Callable[[str], None]) -> Database:
    """Opens the database, and waits while the disk is full: room is made from inside its container."""
    opening = Retry(target, plan.round_seconds, _MAX_BACK_OFF_ROUNDS * plan.round_seconds, notify)
    while True:
        with opening.attempt(time.monotonic(), StoreFull):
            return Database.open(target, create=True, notify=notify)
        time.sleep(opening.pause)


class Recorder:
    def __init__(
        self,
        client: Client,
        database: Database,
        plan: Plan,
        tell: Callable[[Finding], None],
        notify: Callable[[str], None],
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
        ticks: Callable[[], float] = time.monotonic,
        cluster: Cluster | None = None,
        webhook: Webhook | None = None,
    ) -> None:
        self.stop, self.status = threading.Event(), Status(ticks(), ticks())
        self._database, self._plan, self._cluster = database, plan, cluster
        self._tell, self._notify, self._now, self._ticks = tell, notify, now, ticks
        retry = partial(Retry, shortest=plan.round_seconds, longest=_MAX_BACK_OFF_ROUNDS * plan.round_seconds)
        self._asking, self._writing = retry(client.label, notify=notify), retry(database.label, notify=notify)
        self._dumping = retry("the state dump", notify=notify)
        self.journal = self._open_journal(plan.incident_at(now()))
        # Today's incident may have nothing yet, and then an earlier day's says where to go on from.
        # An imported incident that only has the name of such a day says nothing of this scheduler.
        recorded = [name for name, incident in self._incidents().items() if incident.recorded]
        logs = [EventLog(database, name) for name in plan.own({*recorded, self.journal.log.name})]
        self._watcher = Watcher.after(next((log for log in logs if log.head()), None))
        self._follower = Follower(client, saved_cursor(logs, ResumePoint, records=True), self.stop)
        self._feed = self._open_feed(logs)
        self._known_until = self._watcher.log_time if self._feed and self._feed.repeats else 0
        self._gaps_before = self._watcher.gaps
        self._snapshots = Snapshots(client, cluster, notify)
        self._sender = self._open_sender(webhook) if webhook else None
        self._dump_due = self._log_due = self._waits_due = self._letting_go_due = 0.0
        self._derived_at, self._derived_events, self._derive_cost = ticks(), 0, 0.0
        self._expiry_retry_at: float | None = None
        self._remove_expired()

    def _open_journal(self, name: str) -> Journal:
        journal: Journal = self._keep_trying(partial(Journal, self._database, name, self._keep_trying))
        return journal

    def _incidents(self) -> dict[str, Provenance]:
        return dict(self._keep_trying(partial(incident_provenances, self._database)))

    def _open_feed(self, logs: list[EventLog]) -> Feed | None:
        if self._plan.log == "-":
            return Pipe()
        if self._plan.log:
            return Tail(self._plan.log, saved_cursor(logs, Bookmark, records=False))
        return PodLog(self._cluster, saved_cursor(logs, LogMark, records=False)) if self._cluster else None

    def _open_sender(self, webhook: Webhook) -> AlertSender:
        database, name = self._database, self._plan.name
        saved = load_recorder_state(database, name)
        alerts = msgspec.json.decode(saved, type=Alerts) if saved else Alerts(self._watcher.clock)

        def save(state: str) -> None:
            self._keep_trying(partial(save_recorder_state, database, name, state))

        return AlertSender(webhook, alerts, save, self._notify, self._plan.round_seconds)

    def run(self) -> None:
        """Records until `stop` is set."""
        self._follower.start()
        try:
            while not self.stop.is_set():
                self.round()
                if not self._can_hurry:
                    self._rest()
            self._keep_records(self._follower.from_stream())
            while self._read_log() and self._feed and self._feed.repeats:  # a pipe cannot be read again
                pass
            if self._sender:
                self._sender.finish(self._ticks())
        finally:
            self.stop.set()
            if self._feed:
                self._feed.close()
        with suppress(SystemExit):  # all is stored, so being hurried now is no failure
            self._derive(views=True)

    def _rest(self) -> None:
        """Waits for the next round. On a nearly full disk it lets go of the file, so that someone can make room."""
        path = self._database.path
        lets_go = path is not None and self._ticks() >= self._letting_go_due and is_short_of_room(path)
        if lets_go:
            self._database.disconnect()
        self.stop.wait(self._plan.round_seconds)
        if lets_go:
            self._keep_trying(self._database.revision)
            self._letting_go_due = self._ticks() + _LET_GO_EVERY_SECONDS

    @property
    def _can_hurry(self) -> bool:
        follower = self._follower
        return (follower.behind and self._asking.up and not follower.busy) or bool(self._feed and self._feed.behind)

    def round(self) -> None:
        name = self._plan.incident_at(self._now())
        if name != self.journal.log.name:
            self._derive(views=True)
            self.journal, self._dump_due = self._open_journal(name), 0
            self._remove_expired()
        elif self._expiry_retry_at is not None and self._ticks() >= self._expiry_retry_at:
            self._remove_expired()
        self._keep_records(self._follower.from_stream())
        self._fetch_records()
        if self._take_snapshot():
            self._fetch_records()
        self._read_log()
        lagging = self._can_hurry or self._follower.busy or (self._log_speaks and self._ticks() < self._log_due)
        self._watcher.advance(self._snapshots.busy, lagging)
        if not self._can_hurry:  # what the evidence that is waiting has already ended is no alarm
            self._judge()
        if self._sender:
            self._sender.deliver(self._ticks())
        self._report()
        if self._is_derive_due and not self._can_hurry:
            self._derive(views=False)

    def _keep_trying(self, write: Callable[[], Any]) -> Any:
        """Repeats a write until the database takes it. The evidence waits in the ring, the file or the pipe."""
        while True:
            with self._writing.attempt(self._ticks(), StoreAway):
                result = write()
                self._writing.succeeded()
                return result
            self.status.up = self.status.up | {"database": False}
            self._database.disconnect()  # making room on a full disk takes the file for itself
            if self.stop.wait(self._writing.pause):
                return write()

    def _fetch_records(self) -> None:
        follower, now = self._follower, self._ticks()
        restarts, lost, available = follower.restarts, follower.lost, follower.available
        if self._asking.is_due(now):
            with suppress(NotYet), self._asking.attempt(now):
                for lines in follower.from_batches():
                    self._keep_records(lines)
                self._asking.succeeded()
        if follower.restarts > restarts or not self._asking.up:
            self._dump_due = now + min(_RECOVERY_SECONDS, self._plan.dump_seconds)
        elif follower.lost > lost:
            self._dump_due = 0
        if follower.restarts > restarts:
            self._notify("the scheduler has restarted")
        if follower.lost > lost:
            self._notify(
                f"{follower.lost - lost:,} event records were dropped by the scheduler before they could be read"
            )
        if available and not follower.available:
            self._notify("the scheduler has no event records (1.3, or tracking is off); recording the rest")

    def _take_snapshot(self) -> bool:
        now = self._ticks()
        due = now >= self._dump_due and self._dumping.is_due(now) and self._asking.up and not self._can_hurry
        if due or self._snapshots.busy:
            with suppress(NotYet), self._dumping.attempt(now):
                parts = self._snapshots.take(self.journal, self._now())
                self._dumping.succeeded()
                self._watcher.take_snapshot(parts)
                self._dump_due, self._log_due = now + self._plan.dump_seconds, self._ticks() + _LOG_LAG_SECONDS
                return True
        return False

    @property
    def _log_speaks(self) -> bool:
        return self._feed is not None and not self._feed.ended

    def _keep_records(self, lines: list[bytes]) -> None:
        if lines:
            stored = self.journal.add_records(lines, self._follower.progress)
            self.status.events += len(stored.events)
            if not self._log_speaks:  # a log says all that the records do, and more
                self._watcher.take(stored)

    def _read_log(self) -> bool:
        if (feed := self._feed) is None or feed.ended:
            return False
        text, fresh = feed.read()
        if text:
            stored = self.journal.add_log(feed.name, text, fresh, feed.bookmark)
            self.status.events += len(stored.events)
            if self._known_until:
                stored = stored._replace(events=[event for event in stored.events if event.time > self._known_until])
            self._watcher.take(stored)
        while feed.notices:
            self._notify(feed.notices.pop(0))
        if feed.ended:
            self._dump_due = 0
        return bool(text)

    def _judge(self) -> None:
        watcher, status = self._watcher, self.status
        if watcher.judge(self._ticks()):
            for finding in watcher.news():
                self._tell(finding)
            status.findings = dict(Counter((f.rule, str(f.severity)) for f in watcher.findings if f.ongoing))
            status.leaked = watcher.leaked()
            if self._sender:
                self._sender.update(watcher.findings, watcher.clock, self.journal.log.name)

    def _report(self) -> None:
        status, follower, now = self.status, self._follower, self._ticks()
        up = {"scheduler": self._asking.up and self._dumping.up, "database": True}
        if self._feed:
            up["log"] = self._feed.up
        if self._cluster:
            up["kubernetes"] = self._snapshots.missing <= {"health"}
        if self._sender:
            up["webhook"], status.alerts_waiting = self._sender.retry.up, len(self._sender.alerts.outbox)
        status.up, status.round_at, status.gaps = up, now, self._watcher.gaps - self._gaps_before
        status.records_behind, status.records_lost, status.restarts = follower.unread, follower.lost, follower.restarts
        if not follower.behind and not self._can_hurry:
            status.caught_up_at = now
        if now >= self._waits_due:
            status.waits, self._waits_due = self._watcher.waits(), now + _WAITS_EVERY_SECONDS

    def _remove_expired(self) -> None:
        incidents, self._expiry_retry_at = self._incidents(), None
        for name in reversed(self._plan.expired(incidents, self._now())):
            if not incidents[name].imports:
                self._remove(name)
            elif incidents[name].recorded:
                self._notify(f"{name} is older than --keep, but stays because files were imported into it")

    def _remove(self, name: str) -> None:
        """Removes an expired day. That takes more room than a round does, so a failure is tried again later."""
        try:
            remove_incident(self._database, name)
        except StoreAway as error:
            self._notify(f"{name} is older than --keep, but cannot be removed yet: {error}")
            self._expiry_retry_at = self._ticks() + _EXPIRY_RETRY_SECONDS
        else:
            self._notify(f"removed {name}, which is older than --keep")

    @property
    def _is_derive_due(self) -> bool:
        passed, events = self._ticks() - self._derived_at, self.status.events - self._derived_events
        enough = passed >= _DERIVE_EVERY_SECONDS or events >= _DERIVE_EVERY_EVENTS
        return enough and passed * _DERIVE_SHARE >= self._derive_cost

    def _derive(self, views: bool) -> None:
        """Stores the timeline and snapshots, so that a reader has only the last minutes to order and fold."""
        began = time.monotonic()
        with suppress(StoreAway):
            log = self.journal.log
            if log.head():
                incident = Incident(log)
                if views:
                    incident.fill_views()
        self._derived_at, self._derived_events = self._ticks(), self.status.events
        self._derive_cost = time.monotonic() - began
