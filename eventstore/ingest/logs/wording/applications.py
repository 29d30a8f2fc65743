"""What both halves say of applications."""

import re

from ykreplay.eventstore.ingest.logs.message import (
    Fields,
    Message,
    Reader,
    first,
    groups,
    of_application,
)
from ykreplay.eventstore.model import events as e

_SUBMISSION = re.compile(r"applicationID: (.*?), queue: (.*?),")


def _moved(kind: type[e.Transition], subject: str) -> Reader:
    return lambda time, line, f: kind(
        time, line, None, f[subject], from_state=f.get("source"), to_state=f["destination"], trigger=f.get("event")
    )


def _shim_did(trigger: str) -> Reader:
    return lambda time, line, f: e.ShimApplicationMoved(
        time,
        line,
        None,
        first(f, "appID", "applicationID"),
        trigger=trigger,
        inferred=True,
        reason=f.get("errMsg", ""),
    )


def _submitted(time: int, line: int, f: Fields) -> e.Event:
    application, queue = groups(_SUBMISSION, f["app"])
    return e.ApplicationSubmitted(time, line, None, application, queue=queue or None)


def _group_charged(time: int, line: int, f: Fields) -> e.Event | None:
    group = first(f, "group", "appGroup")
    return e.GroupCharged(time, line, None, f["application"], user_group=group, user=f.get("user")) if group else None


MESSAGES = [
    Message(of_application(e.ApplicationAdded, "appID"), "app added"),
    Message(_submitted, "handle app submission", "handle app recovering"),
    Message(
        lambda t, n, f: e.ApplicationPlaced(t, n, None, f["applicationID"], queue=f.get("placed queue")),
        "Added application to partition",
    ),
    Message(
        lambda t, n, f: e.ApplicationRejected(t, n, None, f["applicationID"], reason=f.get("error", "")),
        "Failed to add application to partition (placement rejected)",
        "Failed to add application to partition (user rejected)",
        "Failed to add application to non existing partition",
    ),
    Message(of_application(e.ApplicationLeftQueue, "applicationID"), "Application completed and removed from queue"),
    Message(of_application(e.ApplicationRemoved, "applicationID"), "Application removed from partition"),
    Message(
        of_application(e.ApplicationHeld, "appID"),
        "Maximum number of running applications reached the queue limit",
    ),
    Message(
        of_application(e.ApplicationHeld, "appID", by="user"),
        "Maximum number of running applications reached the user/group limit",
    ),
    Message(of_application(e.ApplicationHeld, "appID", held=False), "Application is now runnable in queue"),
    Message(
        of_application(e.ApplicationHeld, "appID", held=False, by="user"),
        "Application is now runnable based on user/group quota",
    ),
    Message(_group_charged, "Group tracker set for user application"),
    Message(_moved(e.ApplicationMoved, "appID"), "Application state transition"),
    Message(_moved(e.ShimApplicationMoved, "app"), "shim app state transition"),
    Message(_shim_did("AcceptApplication"), "Accepting app"),
    Message(_shim_did("RejectApplication"), "app is rejected by scheduler"),
    Message(_shim_did("FailApplication"), "failApplication reason"),
    Message(_shim_did("TryReserve"), "app has taskGroups defined, trying to reserve resources for gang members"),
    Message(_shim_did("RunApplication"), "Skip the reservation stage", "Resuming completed, start to run the app"),
]  # fmt: skip
