"""From findings to the moments worth a message: one opens, is proven, or ends."""

import html
import uuid
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.diagnosis.findings import Finding

Message = dict[str, Any]

_SAMPLE = 20  # of a finding's keys, subjects and harmed pods


class Alert(Struct):
    id: str
    rule: str
    pattern: str
    scope: str
    keys: list[str]
    severity: str
    summary: str

    def is_about(self, finding: Finding) -> bool:
        """Whether the finding is this alert's. Its pattern can change, as when only a dump is left of it."""
        alike = self.pattern == finding.pattern or not set(self.keys).isdisjoint(finding.keys)
        return (self.rule, self.scope) == (finding.rule, finding.scope) and alike


class Alerts(Struct):
    """All of it is saved, so that a restart neither repeats nor loses a message."""

    judged_until: int = 0
    open: list[Alert] = []
    outbox: list[Message] = []

    def update(self, findings: list[Finding], clock: int, incident: str) -> None:
        def post(event: Literal["opened", "proven", "ended"], alert: Alert, finding: Finding | None) -> None:
            self.outbox.append(_message(event, alert, finding, clock, incident))

        by_place: dict[tuple[str, str], list[Alert]] = {}
        for alert in self.open:
            by_place.setdefault((alert.rule, alert.scope), []).append(alert)
        about: dict[str, list[Finding]] = {}
        for finding in findings:
            here = by_place.setdefault((finding.rule, finding.scope), [])
            known = [alert for alert in here if alert.is_about(finding)]
            if not known and (finding.ongoing or finding.until > self.judged_until):
                kind = (finding.rule, finding.pattern, finding.scope)
                known = [Alert(uuid.uuid4().hex, *kind, [], finding.severity, finding.summary)]
                here += known
                self.open += known
                post("opened", known[0], finding)
            for alert in known:
                about.setdefault(alert.id, []).append(finding)
        still_open = []
        for alert in self.open:
            lead = max(about.get(alert.id, []), key=lambda f: (f.ongoing, f.severity == "fault", f.until), default=None)
            if lead is None or not lead.ongoing:
                post("ended", alert, lead)
                continue
            alert.keys, alert.summary = lead.keys[:_SAMPLE], lead.summary
            if lead.severity == "fault" and alert.severity != "fault":
                alert.severity = "fault"
                post("proven", alert, lead)
            still_open.append(alert)
        self.open, self.judged_until = still_open, max(self.judged_until, clock)


def _message(event: str, alert: Alert, finding: Finding | None, clock: int, incident: str) -> Message:
    summary = finding.summary if finding else f"the evidence no longer shows it: {alert.summary}"
    brief = finding and replace(
        finding,
        chain=finding.chain[: finding.lead],
        subjects=finding.subjects[:_SAMPLE],
        harms=finding.harms[:_SAMPLE],
    )
    return {
        "id": f"{alert.id}-{event}",
        "alert": alert.id,
        "event": event,
        "time": format_time(clock),
        "incident": incident,
        "rule": alert.rule,
        "severity": alert.severity,
        # Chat services show this key, and take <...> in it for a link or a mention.
        "text": html.escape(f"{event}: {alert.severity} {alert.rule}: {summary}", quote=False),
        "finding": brief.to_json() if brief else None,
    }
