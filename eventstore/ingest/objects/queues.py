"""Queues and their partition, with the settings that the scheduler makes of their properties."""

from collections.abc import Iterator

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.configuration import Partition
from ykreplay.eventstore.model.observations import DumpedQueue, PartitionSettings, UserLimit
from ykreplay.eventstore.model.queue_properties import from_properties


def read_queues(queue: Fields, limits: dict[str, list[UserLimit]], release: str | None) -> Iterator[DumpedQueue]:
    path, children = queue.text("queuename"), queue.children("children", named_by="queuename")
    leaf = queue.flag("isLeaf") if queue.has("isLeaf") else not children
    settings = from_properties(queue.labels("properties"), leaf, release)
    settings.maximum = queue.resource("maxResource", zeros=True)
    settings.guaranteed = queue.resource("guaranteedResource")
    settings.max_applications = queue.number("maxRunningApps") or 0
    settings.limits = limits.get(path, [])
    settings.stopped = queue.text("status") == "Stopped"
    # A property that a reload took away stays in force, and only this field shows it.
    effective = queue.raw.get("sortingPolicy")
    if effective in ("fifo", "fair"):
        settings.sort_policy, settings.one_at_a_time = effective, False
    yield DumpedQueue(
        path=path,
        settings=settings,
        allocated=queue.resource("allocatedResource"),
        pending=queue.resource("pendingResource"),
        preempting=queue.resource("preemptingResource"),
        running=queue.number("runningApps") or 0,
        admitted=queue.texts("allocatingAcceptedApps"),
        is_empty_parent=not (leaf or children),
    )
    for child in children:
        yield from read_queues(child, limits, release)


def read_partition(reported: Fields, configured: Partition | None, release: str | None) -> PartitionSettings | None:
    """Reads a partition's settings. Before 1.7 only the configuration tells of preemption."""
    if not reported:
        return None
    sorting = reported.child("nodeSortingPolicy")
    weights = sorting.child("resourceWeights").raw
    settings = PartitionSettings(
        sorting.text("type") if sorting.text("type") in ("fair", "binpacking") else None,
        {str(name): float(weight) for name, weight in weights.items() if type(weight) in (int, float)},
    )
    if reported.has("preemptionEnabled"):
        settings.preemption = reported.flag("preemptionEnabled")
    elif configured:
        settings.preemption = configured.preemption is not False
    elif not releases.PREEMPTION_SWITCH.covers(release):
        settings.preemption = True
    if reported.has("quotaPreemptionEnabled"):
        settings.quota_preemption = reported.flag("quotaPreemptionEnabled")
    elif configured or not releases.QUOTA_PREEMPTION.covers(release):
        settings.quota_preemption = bool(configured and configured.quota_preemption)
    return settings
