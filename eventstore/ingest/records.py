"""Event records, from `/ws/v1/events/batch` and `/ws/v1/events/stream`."""

import re
from collections.abc import Iterable
from typing import Any

from ykreplay.eventstore.ingest.objects.fields import pod_key
from ykreplay.eventstore.ingest.objects.refusals import cause_of, cleared_by
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import from_protobuf_json
from ykreplay.eventstore.store.pieces import Tally

Record = dict[str, Any]

# `type`: 1 request, 2 application, 3 node, 4 queue, 5 user. `eventChangeType`: 1 set, 2 add, 3 remove.
ADD = 2
# The key of the line that the recorder writes where the ring had already dropped records.
LOST_RECORDS = "LostRecords"

_STATES = dict(
    zip(
        (202, 204, 205, 206, 207, 208, 209, 210, 211, 212),
        "Rejected Accepted Starting Running Completing Completed Failing Failed Resuming Expired".split(),  # noqa: SIM905
        strict=True,
    )
)
_TERMINATIONS = {500: "STOPPED_BY_RM", 501: "PREEMPTED_BY_SCHEDULER", 502: "TIMEOUT", 504: "NODE_REMOVED"}
_HELD = {213: (True, "queue"), 214: (False, "queue"), 215: (True, "user"), 216: (False, "user")}
_PREEMPTED_BY = re.compile(r"Preempted by (?:(\S+) from|Quota change)")


def is_record(document: Any) -> bool:
    return isinstance(document, dict) and "timestampNano" in document and "type" in document


def read_records(numbered: Iterable[tuple[int, Record]], tally: Tally, opens: bool = True) -> list[e.Event]:
    """Turns event records into events. `opens` says that nothing is known of what came before the first record."""
    events: list[e.Event] = []
    instance, restarted, lost = None, False, False
    for line, record in numbered:
        if not is_record(record):
            if isinstance(record, dict) and "InstanceUUID" in record:
                restarted, instance = instance not in (None, record["InstanceUUID"]), record["InstanceUUID"]
            lost |= isinstance(record, dict) and LOST_RECORDS in record
            _ignore(tally, "stream header or error")
            continue
        try:
            time, event = int(record["timestampNano"]), _name(record)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            tally.unreadable += 1
            tally.note(f"line {line}: an event record with missing or mistyped fields")
            continue
        if opens or restarted:
            # Every run's first record adds the root queue.
            first = isinstance(event, e.QueueAdded) and event.queue == "root"
            if first or restarted:
                events.append(e.ProcessStarted(time, line, origin="record"))
            if not first:
                events.append(e.Gap(time, line, origin="record", certain=restarted or lost))
        elif lost:
            events.append(e.Gap(time, line, origin="record", certain=True))
        opens = restarted = lost = False
        if event is None:
            _ignore(tally, "record that repeats another")
        else:
            event.time, event.line, event.origin = time, line, "record"
            events.append(event)
    return events


def _ignore(tally: Tally, what: str) -> None:
    tally.ignored[what] = tally.ignored.get(what, 0) + 1


def _name(record: Record) -> e.Event | None:
    subject, reference, message = record["objectID"], record.get("referenceID"), record.get("message") or ""
    change, detail = record.get("eventChangeType", 0), record.get("eventChangeDetail", 0)
    resource = from_protobuf_json(record.get("resource"))
    key = pod_key(reference) if reference else None
    if not all(isinstance(number, int) for number in (record["type"], change, detail)):
        raise TypeError("an enum is not a number")
    match record["type"], change, detail:
        case 1, _, _:
            return _about_ask(subject, reference, message)
        case 2, 1, _ if detail in _STATES:
            return e.ApplicationMoved(application=subject, to_state=_STATES[detail])
        case 2, _, _ if detail in _HELD:
            return e.ApplicationHeld(application=subject, held=_HELD[detail][0], by=_HELD[detail][1])
        case 2, 2, 201:
            return e.AskAdded(pod=key, application=subject, resource=resource)
        case 2, 2, 200:
            return e.Allocated(pod=key, application=subject, resource=resource)
        case 2, 3, 100 | 102:
            return e.AskRemoved(pod=key, application=subject)
        case 2, 3, 503:
            return e.PlaceholderReplaced(pod=key, application=subject)
        case 2, 3, _ if detail in _TERMINATIONS:
            return e.AllocationReleased(pod=key, application=subject, termination=_TERMINATIONS[detail])
        case 3, 2, 0:
            return e.NodeAdded(node=subject, capacity=resource)
        case 3, 3, 300:
            return e.NodeRemoved(node=subject)
        case 3, 1, 302:
            return e.NodeSchedulable(node=subject, schedulable=message.endswith("true"))
        case 3, 1, 304:
            return e.NodeResized(node=subject, capacity=resource)
        case 3, 1, 305:
            return e.OccupiedReported(node=subject, occupied=resource or {})
        case 3, 2 | 3, 303:
            return (e.NodeCharged if change == ADD else e.NodeCredited)(pod=key, node=subject, resource=resource)
        case 3, 2 | 3, 306:
            return (e.Reserved if change == ADD else e.Unreserved)(pod=key, node=subject)
        case 4, 2, 0 | 401:
            return e.QueueAdded(queue=subject, dynamic=detail == 401)
        case 4, 3, 0 | 401:
            return e.QueueRemoved(queue=subject)
        case 4, 2, 405:
            return e.ApplicationPlaced(application=reference, queue=subject)
        case 4, 3, 405:
            return e.ApplicationLeftQueue(application=reference)
    return None


def _about_ask(key: str, application: str | None, message: str) -> e.Event | None:
    if preemptor := _PREEMPTED_BY.match(message):
        return e.Preempted(pod=key, application=application, peer=preemptor[1], quota=not preemptor[1])
    # Without the key, the reason is the same text for every pod.
    reason = message.replace(f" '{key}'", "").rstrip("; ")[:1000]
    if cleared := cleared_by(message):
        return e.AskWaiting(pod=key, application=application, cause="cleared", clears=cleared, reason=reason)
    cause = cause_of(message)
    return e.AskWaiting(pod=key, application=application, cause=cause, reason=reason) if cause else None
