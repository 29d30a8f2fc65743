"""What a scenario uses that the model ignores."""

from collections import Counter

from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.replay.scenario.format.steps import Configure, read_subject
from ykreplay.replay.scenario.format.workload import NodeSpec, PodSpec, Scenario
from ykreplay.replay.scenario.model.clock import is_modelled
from ykreplay.replay.scenario.model.run import PLAYED


def not_modelled(scenario: Scenario) -> list[str]:
    skipped = Counter(
        str(step.__struct_config__.tag)
        for step in scenario.steps
        if not isinstance(step, PLAYED) or read_subject(getattr(step, "pod", "")).kind != "pod"
    )
    found = [*scenario.left_out]
    for name, number in skipped.items():
        found.append(f"{number:,} `{name}` {'step' if number == 1 else 'steps'}, skipped.")
    triggers = [step.when for step in scenario.steps]
    members: list[NodeSpec | PodSpec] = [*scenario.nodes, *scenario.pods()]
    for member in members:
        triggers += filter(None, (member.arrives, member.ends))
    if not all(map(is_modelled, triggers)):
        found.append("Triggers that need a real scheduler: such a step is taken at once, and such a pod never comes.")
    reloads = (step.configuration for step in scenario.steps if isinstance(step, Configure))
    for configuration in filter(None, (scenario.configuration, *reloads)):
        found += _in_configuration(configuration, scenario.release)
    return list(dict.fromkeys(found))


def _in_configuration(configuration: Configuration, release: str | None) -> list[str]:
    partition = configuration.partition
    settings = {path: settings_of(partition, path, release) for path, _ in partition.walk()}
    found = [f"The back-off of {path}." for path, queue in settings.items() if queue.backs_off]
    if partition.quota_preemption and any(queue.quota_preemption_delay for queue in settings.values()):
        found.append("Preemption to enforce a lowered maximum.")
    if any(rule.name != "provided" for rule in partition.placement_rules):
        found.append("Placement rules: each application stays in the queue that it has in the workload.")
    if "*" not in (partition.root.submit_acl.strip(), partition.root.admin_acl.strip()):
        found.append("Access lists: every user may submit to every queue.")
    return found
