"""What the shim says of pods."""

import re

from ykreplay.eventstore.ingest.logs.message import (
    Fields,
    Message,
    Reader,
    groups,
    pod_name,
)
from ykreplay.eventstore.model import events as e

_PLACEHOLDER = re.compile(r"appID: (.*?), taskGroup: (.*?), podName: (.*)")


def _task_moved(time: int, line: int, f: Fields) -> e.Event:
    return e.TaskMoved(
        time, line, f["task"], f.get("app"), None, f.get("taskAlias"),
        from_state=f.get("source"), to_state=f["destination"], trigger=f.get("event"),
    )  # fmt: skip


def _placeholder_created(time: int, line: int, f: Fields) -> e.Event:
    application, group, name = groups(_PLACEHOLDER, f["placeholder"])
    return e.PlaceholderCreated(time, line, None, application, None, name, group=group)


def _bind_failed(final: bool) -> Reader:
    return lambda time, line, f: e.BindFailed(time, line, f["taskID"], reason=f.get("error", ""), final=final)


MESSAGES = [
    Message(lambda t, n, f: e.PodAdded(t, n, f["taskID"], f["appID"], state=f.get("taskState", "New")), "task added"),
    Message(_task_moved, "Task state transition"),
    Message(lambda t, n, f: e.TaskRemoved(t, n, f["taskID"], f.get("appID")), "task removed"),
    Message(lambda t, n, f: e.TaskFailed(t, n, f["taskID"], f.get("appID"), reason=f.get("reason", "")), "task failed"),
    Message(
        lambda t, n, f: e.PodEnded(t, n, f["podUID"], alias=pod_name(f), phase=f.get("podStatus", "Deleted")),
        "delete pod",
        "task completes",
    ),
    Message(lambda t, n, f: e.PodFailed(t, n, alias=f["podName"]), "setting pod to failed"),
    Message(lambda t, n, f: e.BindStarted(t, n, f["podUID"], None, f.get("nodeID")), "bind pod to node"),
    Message(lambda t, n, f: e.BindFailed(t, n, alias=pod_name(f), reason=f["error"]), "failed to bind pod"),
    Message(_bind_failed(final=True), "bind pod to node failed", "bind volumes to pod failed"),
    # Where the shim retries, even the last failure is followed by a rollback, and the pod is scheduled again.
    Message(
        _bind_failed(final=False),
        "bind pod to node failed, retrying",
        "bind pod to node failed after retries",
        "bind volumes to pod failed, retrying",
        "bind volumes to pod failed due to volume binding error, stopping retries",
        "bind volumes to pod failed after retries",
    ),
    Message(
        lambda t, n, f: e.AllocationRolledBack(t, n, f["allocationKey"], f.get("appID")),
        "task allocation rolled back, will retry on a different node",
    ),
    Message(_placeholder_created, "placeholder created"),
    Message(
        lambda t, n, f: e.PlaceholderBound(t, n, None, f["appID"], None, f["taskName"], group=f.get("taskGroupName")),
        "placeholder is bound",
    ),
]  # fmt: skip
