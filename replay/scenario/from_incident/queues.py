"""The queue configuration of a scenario, and its reloads. No log has it."""

from bisect import bisect_right
from copy import deepcopy

from ykreplay.eventstore.ingest.configuration import to_document
from ykreplay.eventstore.model.configuration import Configuration, Limit, Quantities
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.resources import Resource, to_quantity
from ykreplay.fsm.circumstances import DumpedSettings
from ykreplay.fsm.state import GivenConfiguration
from ykreplay.replay.scenario.format.editing import open_configuration, written_queue
from ykreplay.replay.scenario.format.spelling import write_duration
from ykreplay.replay.scenario.format.steps import Configure, ScenarioStep, Trigger
from ykreplay.replay.scenario.from_incident.background import Background


def configurations_of(
    seen: Background, given: GivenConfiguration | None
) -> tuple[Configuration | None, list[ScenarioStep]]:
    """The first configuration, and a step for each change. A dump shows what held since the last reload or start."""
    if not seen.dumps and given:
        seen.assumed.add("The configuration file is taken to have been in force throughout.")
        return given.configuration, []
    if not seen.dumps:
        seen.assumed.add(
            "No dump, and no queues.yaml that fits the log, gives the configuration, so no queue has a limit."
        )
        return None, []
    changes = [*seen.reloads, *(start.time for start in seen.starts)]
    reloads = sorted(time for time in changes if time > seen.start)
    shown = {bisect_right(reloads, dump.time): dump for dump in seen.dumps}
    for _ in range(len(reloads) + 1 - len(shown)):
        seen.assumed.add(
            "No dump shows the configuration in {} between reloads or restarts; a nearby one stands in.", "period"
        )
    steps: list[ScenarioStep] = []
    first = current = None
    for period, dump in sorted(shown.items()):
        configuration = _configuration(dump, seen.release)
        if current and to_document(configuration) != to_document(current):
            steps.append(Configure(when=Trigger(seen.since_start(reloads[period - 1])), configuration=configuration))
        first, current = first or configuration, configuration
    return first, steps


def _configuration(dump: DumpedSettings, release: str | None) -> Configuration:
    """The dump's configuration (1.3 has none), with what its queues have beyond it, such as a namespace's quota."""
    written = dump.configuration
    configuration = deepcopy(written) if written else open_configuration()
    partition = configuration.partition
    if dump.partition and not written:
        partition.node_sort_policy = dump.partition.node_sort_policy or ""
        partition.resource_weights, partition.preemption = dump.partition.resource_weights, dump.partition.preemption
    parents = {path.rpartition(".")[0] for path in dump.queues}
    for path in sorted(dump.queues):
        leaf, actual = path not in parents, dump.queues[path]
        given = settings_of(partition, path, release, leaf)
        maximum = given.maximum if path == "root" else actual.maximum  # root's is the sum of the nodes
        sizes = maximum, actual.guaranteed, actual.max_applications
        rest = not written and (actual.limits or _properties(actual, given, leaf))
        if "@" in path or not (rest or sizes != (given.maximum, given.guaranteed, given.max_applications)):
            continue
        queue = written_queue(partition, path, release, leaf)
        queue.maximum, queue.guaranteed = _quantities(maximum), _quantities(actual.guaranteed)
        queue.max_applications = actual.max_applications
        if not written:
            queue.properties = _properties(actual, settings_of(partition, path, release, leaf), leaf)
            queue.limits = [
                Limit("", limit.users, limit.groups, _quantities(limit.resource), limit.applications)
                for limit in actual.limits
            ]
    return configuration


def _quantities(resource: Resource) -> Quantities:
    return {name: to_quantity(name, amount) for name, amount in resource.items()}


def _properties(actual: QueueSettings, inherited: QueueSettings, leaf: bool) -> dict[str, str]:
    def spelled(settings: QueueSettings) -> dict[str, str]:
        return {
            "application.sort.policy": (leaf and settings.sort_policy) or "fifo",
            "application.sort.priority": "enabled" if settings.sort_by_priority else "disabled",
            "priority.policy": "fence" if settings.priority_fence else "default",
            "priority.offset": str(settings.priority_offset),
            "preemption.policy": settings.preemption_policy,
            "preemption.delay": write_duration(settings.preemption_delay),
        }

    return {key: value for key, value in spelled(actual).items() if value != spelled(inherited)[key]}
