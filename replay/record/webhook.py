"""Posting alerts in order, each until it is taken."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from ykreplay.eventstore.live.background import BackgroundCall, NotYet
from ykreplay.eventstore.live.endpoint import Endpoint, Refused, Unavailable, checked_url, trusting
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.record.alerts import Alerts, Message
from ykreplay.replay.record.retry import Retry

_SILENCE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_MAX_WAITING = 1000
_POSTS_PER_ROUND = 5
_NEVER_TAKEN = (400, 413, 422)


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = checked_url(url, "--webhook must be an http or https URL")
        self.endpoint = Endpoint(self._url, trusting(None))

    def close(self) -> None:
        self.endpoint.close()

    def post(self, message: Message) -> int:
        with self.endpoint.answer(self._url, _SILENCE_SECONDS, "POST", json=message) as response:
            if not response.is_success and response.status_code not in _NEVER_TAKEN:
                raise Unavailable(f"{self.endpoint.label} answers {response.status_code}")
            return response.status_code


class AlertSender:
    def __init__(
        self, webhook: Webhook, alerts: Alerts, save: Callable[[str], None], notify: Callable[[str], None], pause: float
    ) -> None:
        self._webhook, self.alerts, self._save, self._notify = webhook, alerts, save, notify
        self.retry = Retry("the webhook", pause, _LONGEST_PAUSE_SECONDS, notify)
        self._call = BackgroundCall[int]()

    def update(self, findings: list[Finding], clock: int, incident: str) -> None:
        outbox = self.alerts.outbox
        before = len(outbox)
        self.alerts.update(findings, clock, incident)
        if len(outbox) > before:
            surplus = len(outbox) - _MAX_WAITING
            if surplus > 0:
                del outbox[1 : 1 + surplus]  # the first may be on its way
                self._notify(f"dropped {surplus:,} old alerts that the webhook has not taken")
            self._keep()

    def _keep(self) -> None:
        self._save(msgspec.json.encode(self.alerts).decode())

    def deliver(self, now: float, posts: int = _POSTS_PER_ROUND) -> None:
        if not self.retry.is_due(now):
            return
        with suppress(NotYet), self.retry.attempt(now, Refused):
            for message in self.alerts.outbox[:posts]:
                status = self._call.result(partial(self._webhook.post, message))
                self.retry.succeeded()
                if status in _NEVER_TAKEN:
                    self._notify(f"the webhook refuses an alert with status {status}; dropped: {message['text']}")
                del self.alerts.outbox[0]
                self._keep()

    def finish(self, now: float) -> None:
        """Waits for a post that is on its way, which the next recorder would otherwise repeat."""
        if self._call.busy:
            self._call.wait()
            self.deliver(now, posts=1)
