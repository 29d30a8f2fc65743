"""Telling a log whose clock went back from excerpts that were put together out of order."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK, SECOND
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.matching import ONCE_PER_POD
from ykreplay.eventstore.timeline.tracks import Read

_LIFE: list[type[e.Event]] = [e.PodAdded, e.Allocated, e.BindStarted, e.AllocationReleased]
_OF_ANY_PROGRAM = (e.Gap, e.ReleaseIdentified, e.Heartbeat, e.Notice)


def follows_on(earlier: list[BatchInfo], batch: BatchInfo, read: Read) -> bool:
    """Whether the batch goes on from where the earlier ones of its file end, although its stamps are before theirs."""
    if batch.earliest >= earlier[-1].latest - JUMP_BACK or not batch.earliest:
        return False
    before, after = [event for known in earlier[-2:] for event in read(known)], read(batch)
    opening = after[0]
    if type(opening) is e.ProcessStarted or (type(opening) is e.Gap and opening.certain):
        return False
    after = [event for event in after if type(event) not in _OF_ANY_PROGRAM]
    if not after or opening.line <= before[-1].line or _goes_over_old_ground(before, after):
        return False
    if _acts_before_its_cause(before, after):
        return True
    if not any(known.has(e.ProcessStarted) for known in earlier):
        return False
    # A log from a start is no excerpt. Lines from before that start may be the end of the previous run.
    pods = {event.pod for event in after if event.pod}
    if batch.latest < earlier[0].earliest:
        return not pods and not batch.has(e.ProcessStopped) and not batch.has(e.ProcessCrashed)
    known = {name for event in before for name in (event.pod, event.node) if name}
    return not pods or not known or any(event.pod in known or event.node in known for event in after)


def _goes_over_old_ground(before: list[e.Event], after: list[e.Event]) -> bool:
    """Whether a line comes again, or some pod takes a step that it was already past."""
    first = after[0]
    if any((event.time, event.kind, event.pod) == (first.time, first.kind, first.pod) for event in before):
        return True
    reached = {event.pod: _LIFE.index(type(event)) for event in before if event.pod and type(event) in _LIFE}
    early = (event for event in after if type(event) in (e.PodAdded, *ONCE_PER_POD))
    return any(_LIFE.index(type(event)) <= reached.get(event.pod or "", -1) for event in early)


def _acts_before_its_cause(before: list[e.Event], after: list[e.Event]) -> bool:
    """Whether something is named at a time before it was created. What a restart recovers is older than its line."""
    created: dict[str | None, int] = {}
    for event in before:
        if type(event) is e.RecoveryFinished:
            created.clear()
        elif type(event) in (e.PodAdded, e.Allocated):
            created[event.pod] = event.time
        elif type(event) is e.ApplicationAdded:
            created[event.application] = event.time
    if not any(event.pod for event in before):
        created |= {event.node: event.time for event in before if type(event) is e.NodeAdded}
    for event in after:
        if type(event) is e.ApplicationAdded:
            created.pop(event.application, None)
        elif type(event) is e.NodeAdded:
            created.pop(event.node, None)
        names = filter(None, (event.pod, event.application, event.node))
        if any(event.time < created.get(name, 0) - SECOND for name in names):
            return True
    return False
