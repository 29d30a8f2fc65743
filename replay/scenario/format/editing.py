"""Writing queues into a configuration without changing what it means."""

from msgspec.structs import replace

from ykreplay.eventstore.model.configuration import Configuration, Partition, PlacementRule, QueueConfig
from ykreplay.eventstore.model.queue_tree import configured_ancestry, effective_queue


def open_configuration() -> Configuration:
    """A configuration in which anyone may use any queue, and none has a limit."""
    root = QueueConfig(name="root", parent=True, submit_acl="*")
    return Configuration([Partition(root=root, placement_rules=[PlacementRule(name="provided", create=True)])])


def written_queue(partition: Partition, path: str, release: str | None, leaf: bool = True) -> QueueConfig:
    """The queue's own entry. One that a rule would have created gets an entry that says what its template did."""
    queues, names = configured_ancestry(partition, path), path.split(".")
    for depth in range(len(queues) + 1, len(names) + 1):
        made = effective_queue(partition, ".".join(names[:depth]), release, leaf and depth == len(names))
        own = {key: dict(getattr(made, key)) for key in ("maximum", "guaranteed", "properties")}
        queues.append(replace(made, **own))
        queues[-2].queues.append(queues[-1])
    return queues[-1]
