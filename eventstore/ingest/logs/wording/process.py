"""What the log says of the process as a whole, and of its queues."""

from ykreplay.eventstore.ingest.logs.message import Fields, Message, bare, first
from ykreplay.eventstore.ingest.objects.health import failed_check, read_health
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import parse_resource as size

# The first is written under the old log levels and the second under the new, so one survives a change of either.
RELOADS = ("reloading configuration", "reloading scheduler configuration")


def _object_moved(time: int, line: int, f: Fields) -> e.Event | None:
    # Before 1.3 tasks were logged this way too, with no name.
    name = f["object"]
    return e.QueueMoved(time, line, queue=name, to_state=f["destination"]) if isinstance(name, str) else None


def _unhealthy(time: int, line: int, f: Fields) -> e.Event | None:
    """If the failed check was cut out of the line, it must not pass for a healthy result."""
    checked = _health(time, line, f)
    if isinstance(checked, e.HealthChecked) and not checked.failures:
        raise KeyError("Succeeded")
    return checked


def _health(time: int, line: int, f: Fields) -> e.Event | None:
    if "description" in f:
        return e.HealthChecked(time, line, failures=[failed_check(f["description"], f.get("message", ""))])
    if not f:
        return None
    checks = first(f, "health check info", "health check values", "HealthChecks")
    return e.HealthChecked(time, line, failures=read_health(checks))


MESSAGES = [
    Message(bare(e.ProcessStopped), "Shutdown signal received, exiting..."),
    Message(bare(e.RecoveryStarted), "recovering scheduler states", "initializing scheduler state"),
    Message(bare(e.RecoveryFinished), "scheduler recovery succeed", "scheduler state initialized"),
    Message(bare(e.SettingsReloaded), *RELOADS),
    Message(bare(e.DumpRequested), "State dump requested"),
    Message(_health, "Scheduler is healthy"),
    Message(_unhealthy, "Scheduler is not healthy", flood=str),
    Message(bare(e.ConfigurationReloaded), "updating partitions"),
    Message(lambda t, n, f: e.QueueAdded(t, n, queue=f["queueName"]), "configured queue added to scheduler"),
    Message(lambda t, n, f: e.QueueAdded(t, n, queue=f["queueName"], dynamic=True), "dynamic queue added to scheduler"),
    Message(lambda t, n, f: e.QueueRemoved(t, n, queue=f["queue"]) if "queue" in f else None, "removing queue"),
    Message(lambda t, n, f: e.QueueLimited(t, n, queue=f["queue"], maximum=size(f["new"])), "setting max resources"),
    Message(_object_moved, "object transition"),
]  # fmt: skip
