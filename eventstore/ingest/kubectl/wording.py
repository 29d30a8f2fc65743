"""What the message of a Kubernetes event means, in the wording of every release of the shim."""

import re

from ykreplay.eventstore.ingest.objects.refusals import cause_of, cleared_by, with_size
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import parse_resource
from ykreplay.eventstore.model.shortages import shortage_in

_PARTS = {
    "POD": r"(?P<alias>[a-z0-9][\w.-]{0,252}/[\w.-]{0,252}\w)",
    "APP": r"(?P<application>\S{1,300})",
    "NAME": r"(?P<application>[\w.-]{0,299}\w)",  # of an application, before punctuation
    "NODE": r"(?P<node>[\w.-]{0,252}\w)",
    "KEY": r"'(?P<pod>[\w-]{1,80})'",
}
# Why the core rejects an application. A pod's status has the part before the first colon.
_REJECTIONS = (
    r"queue (?P<queue>\S+) cannot (?:fit|run) application NAME",
    "failed to place application NAME",
    r"failed to (?:create rule based|find) queue \S+ for application NAME",
    "application 'NAME' rejected, cannot create queue",
    "application rejected by placement rules: NAME",
    "application rejected: no placement rule matched",
)
# Only YuniKorn writes these, so they are known wherever they stand.
_OWN: tuple[tuple[e.Happening, str], ...] = (
    ("queued", "POD is queued and waiting for allocation"),
    ("refused", "Request KEY (?:does not fit in queue|exceeds the available user quota)"),
    ("refused", "(?:Unschedulable request|Predicate failed for request) KEY"),
    ("refused", r"Application APP does not fit into (?P<queue>\S+) queue"),
    ("cleared", "Request KEY (?:has become schedulable|fits in the available user quota)"),
    ("over-quota", "Task POD is skipped from scheduling because the queue quota"),
    ("no-node", "Task POD is pending for the requested resources"),
    ("no-node", "request is waiting for cluster resources become available"),
    ("bound", "Pod POD is successfully bound to node NODE"),
    ("assigned", "Pod POD is ready for scheduling on node NODE"),
    ("bind-failed", "bind (?:pod to node|volumes to pod) failed, name: POD"),
    ("failed", "Task POD is (?:failed|rejected by the scheduler)"),
    ("completed", "Task POD is completed"),
    ("preempted", r"Preempted by (?:(?P<peer>\S+) from application|Quota change enforcement)"),
    ("application-failed", "Application APP scheduling failed, reason:"),
    *(("application-failed", rejection) for rejection in _REJECTIONS),
    ("failed", "Scheduling has timed out due to insufficient resources"),
    ("gang-reserving", r"Application APP (?:creating placeholders|placeholder has been allocated)"),
    ("gang-complete", "Application APP all placeholders are allocated"),
    ("gang-timeout", "Application APP placeholder (?:has been timed out|timeout exceeded)"),
    ("gang-given-up", "Application APP (?:resuming as non-gang application|fall back to normal scheduling)"),
    ("", r"Task group '[^']*' in application '(?P<application>[^']+)': allocation resources"),
    ("", r"allocation \(map\[[^]]*\]\) puts queue \S+ over maximum allocation"),
    ("", "unable to get taskGroups for pod, reason:"),
    ("", "Pod has inconsistent (?:application|queue) metadata"),
    ("", r"Pod belongs to the taskGroup \S+ it will be scheduled as a gang member"),
    ("", "node NODE is (?:accepted by|rejected by|deleted from) the scheduler"),
)
_SHARED: tuple[tuple[e.Happening, str], ...] = (
    ("assigned", "Successfully assigned POD to (?:node )?NODE"),
    ("queued", ".{0,200}Pod is not ready for scheduling"),  # in plugin mode, until the core has placed it
    ("held", "waiting for scheduling gates"),
)
_KUBELET_REASONS = frozenset({"Pulling", "Pulled", "Created", "Started", "BackOff", "FailedMount", "Killing"})


def _expand(pattern: str) -> str:
    return re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern)


_MEANINGS = [(meaning, re.compile(_expand(pattern))) for meaning, pattern in (*_OWN, *_SHARED)]
_REJECTION = re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", _expand(pattern)) for pattern in _REJECTIONS))
_ANY_OWN = "|".join(re.sub(r"\(\?P<\w+>", "(?:", _expand(pattern)).replace(" ", r"\s+") for _, pattern in _OWN)
OWN_MESSAGE = re.compile(rf"(?<![\w./-])(?:{_ANY_OWN})")


def _meaning_of(message: str) -> tuple[e.Happening, re.Match[str] | None]:
    for meaning, pattern in _MEANINGS:
        if match := pattern.match(message):
            return meaning, match
    return "", None


def _without_record(message: str) -> str:
    """A message that was copied out of an event record in a log line has the record's other fields after it."""
    own, *rest = re.split(r'\\?" timestampNano:', message, maxsplit=1)
    asked = parse_resource("".join(rest).replace("\\", "").partition("resource:")[2])
    return with_size(own, asked)


def interpret(event: e.KubernetesEvent) -> e.KubernetesEvent:
    """Fills in its meaning, and whatever names the message has that the row did not."""
    event.message, event.origin = " ".join(event.message.split())[:2000], "snapshot"
    event.message = _without_record(event.message)
    if _REJECTION.match(event.message):
        event.reason = "ApplicationRejected"
    meaning, match = _meaning_of(event.message)
    event.meaning = meaning
    names = match.groupdict() if match else {}
    for name, value in names.items():
        if value and not (name == "pod" and event.pod):
            setattr(event, name, value)
    if event.reporter == "default-scheduler":
        event.meaning = "other-scheduler"
    elif event.reason == "FailedScheduling" and not meaning:
        # With a count of nodes it is the verdict of Kubernetes' own filters, in plugin mode.
        event.meaning, event.cause = ("refused", "predicate") if "nodes are avail" in event.message else ("held", None)
    elif event.reason in _KUBELET_REASONS and not meaning:
        event.meaning = "on-node"
    elif meaning == "refused":
        event.cause = cause_of(event.message)
    elif meaning == "cleared":
        event.cause = cleared_by(event.message)
    if shortage := shortage_in(event.message):
        event.queue = shortage.queue
    return event
