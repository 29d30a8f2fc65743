"""The events about a queue. Few name it, so its applications and their pods are followed through the log."""

from collections.abc import Iterator
from itertools import chain

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.fsm.state import within


def events_in_queue(ordered: OrderedEvents, path: str) -> Iterator[e.Event]:
    applications: set[str] = set()
    pods: set[str] = set()
    batches, unsought = ordered.log.batches_with_queue(path), set[str]()

    def may_tell(batch: BatchInfo) -> bool:
        if unsought and batch.id not in batches:
            batches.update(ordered.log.batches_naming(unsought))
            unsought.clear()
        return batch.id in batches or batch.has(e.DumpTaken)

    def follow(known: set[str], *names: str | None) -> None:
        for name in names:
            if name and name not in known:
                known.add(name)
                unsought.add(name)

    for event in chain.from_iterable(ordered.stretches(1, len(ordered), may_tell)):
        named = within(getattr(event, "queue", None), path)
        if type(event) is e.DumpTaken:
            follow(applications, *(found.id for found in event.applications or [] if within(found.queue, path)))
        elif named:
            follow(applications, event.application)
        elif type(event) is e.ApplicationPlaced:
            applications.discard(event.application or "")
        if event.application in applications:
            follow(pods, event.pod, event.alias)
        if named or event.application in applications or event.pod in pods or type(event) is e.DumpTaken:
            yield event
