"""Writing queues into a configuration, and taking them out, without changing what it means to the pods."""

from copy import deepcopy

from msgspec.structs import replace

from ykreplay.eventstore.model.configuration import Configuration, Partition, PlacementRule, QueueConfig
from ykreplay.eventstore.model.queue_tree import configured_ancestry, effective_queue
from ykreplay.fsm.state import lineage
from ykreplay.replay.scenario.format.steps import Configure
from ykreplay.replay.scenario.format.workload import Scenario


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


def without_unused_queues(scenario: Scenario) -> Scenario:
    """The scenario with only the queues of its applications, in each of its configurations."""
    used = {path for application in scenario.applications for path in lineage(application.queue_path)}

    def pruned(configuration: Configuration) -> Configuration:
        configuration = deepcopy(configuration)
        for path, queue in list(configuration.partition.walk()):
            kept = [child for child in queue.queues if f"{path}.{child.name.lower()}" in used]
            if queue.queues and not kept:
                queue.parent = True
            queue.queues = kept
        return configuration

    steps = [
        replace(step, configuration=pruned(step.configuration)) if isinstance(step, Configure) else step
        for step in scenario.steps
    ]
    return replace(scenario, configuration=scenario.configuration and pruned(scenario.configuration), steps=steps)
