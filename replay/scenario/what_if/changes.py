"""A change to a scenario: its settings, its nodes or its load. The original is left as it is."""

from collections import Counter
from copy import deepcopy
from itertools import count, islice, pairwise
from math import isfinite

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest.typed_yaml import suggestion
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm.state import lineage
from ykreplay.replay.scenario.format.editing import open_configuration
from ykreplay.replay.scenario.format.steps import START, Configure, RemoveNode, Trigger
from ykreplay.replay.scenario.format.workload import ApplicationSpec, NodeSpec, PodSpec, Scenario
from ykreplay.replay.scenario.what_if.settings import NONE, PARTITION, Setting, apply_setting
from ykreplay.replay.scheduling.preflight.validation import refusals

MOST_NODES, MOST_PODS = 20_000, 2_000_000

_HOSTNAME = "kubernetes.io/hostname"


class Variation(Struct, frozen=True, kw_only=True):
    """All that one what-if changes."""

    settings: tuple[Setting, ...] = ()
    configuration: Configuration | None = None  # in place of the recorded one and its reloads; settings apply on top
    add_nodes: int = 0
    remove_nodes: int = 0
    remove_named: tuple[str, ...] = ()
    load: float = 1.0

    def __str__(self) -> str:
        parts = ["another configuration"] if self.configuration else []
        parts += map(str, self.settings)
        for number, word in ((self.add_nodes, "more"), (self.remove_nodes, "fewer")):
            if number:
                parts.append(f"{number} {word} {'node' if number == 1 else 'nodes'}")
        parts += [f"no {name}" for name in self.remove_named]
        if self.load != 1:
            parts.append(f"{self.load:g} times the load")
        return ", ".join(parts) or "nothing"


def changed(scenario: Scenario, change: Variation) -> Scenario:
    scenario = _configured(scenario, change)
    if change.remove_nodes or change.remove_named:
        scenario = _without_nodes(scenario, change.remove_nodes, set(change.remove_named))
    if change.add_nodes:
        scenario = _with_nodes(scenario, change.add_nodes)
    return scenario if change.load == 1 else _loaded(scenario, change.load)


# The configuration


def _configured(scenario: Scenario, change: Variation) -> Scenario:
    if change.configuration:
        steps = [step for step in scenario.steps if not isinstance(step, Configure)]
        scenario = replace(scenario, configuration=change.configuration, steps=steps)
    if not change.settings:
        return scenario
    first = scenario.configuration or open_configuration()
    configurations = [first, *(step.configuration for step in scenario.steps if isinstance(step, Configure))]
    known = {path for found in configurations for path, _ in found.partition.walk()}
    known.update(path for application in scenario.applications for path in lineage(application.queue_path))
    resources = {name for node in scenario.nodes for name in node.capacity} | {"vcore", "memory", "pods", "cpu"}
    resources.update(name for pod in scenario.pods() for name in pod.size)
    for setting in change.settings:
        name = setting.resource
        if name and name not in resources and setting.value != NONE:
            raise UsageError(f"cannot set {setting}: no pod or node has {name}{suggestion(name, sorted(resources))}")
        if setting.queue not in (*known, PARTITION):
            hint = suggestion(setting.queue, sorted(known)) or f"; the queues are {', '.join(sorted(known)[:20])}"
            raise UsageError(f"cannot set {setting}: there is no such queue{hint}")
    steps = [
        replace(step, configuration=_set(step.configuration, change, scenario.release))
        if isinstance(step, Configure)
        else step
        for step in scenario.steps
    ]
    return replace(scenario, configuration=_set(first, change, scenario.release), steps=steps)


def _set(original: Configuration, change: Variation, release: str | None) -> Configuration:
    configuration = deepcopy(original)
    for setting in change.settings:
        apply_setting(setting, configuration.partition, release)
    before = {problem.text for problem in refusals(original, release)}
    for problem in refusals(configuration, release):
        if problem.text not in before:
            raise UsageError(f"YuniKorn would refuse {', '.join(map(str, change.settings))}: {problem.text}")
    return configuration


# Nodes


def _commonest(scenario: Scenario) -> list[NodeSpec]:
    """The nodes of the commonest capacity and taints. First come those that stay throughout and share most labels."""

    def kind(node: NodeSpec) -> bytes:
        return msgspec.json.encode((node.capacity, node.taints), order="sorted")

    if not scenario.nodes:
        raise UsageError("the scenario has no nodes")
    [(usual, _)] = Counter(map(kind, scenario.nodes)).most_common(1)
    alike = [node for node in scenario.nodes if kind(node) == usual]
    labels = Counter(label for node in alike for label in node.labels.items())
    leaving = {step.node for step in scenario.steps if isinstance(step, RemoveNode)}

    def oddness(node: NodeSpec) -> tuple[bool, int]:
        stays = node.arrives == START and not (node.ends or node.cordoned or node.name in leaving)
        return not stays, -sum(labels[label] for label in node.labels.items())

    return sorted(alike, key=oddness)


def _with_nodes(scenario: Scenario, number: int) -> Scenario:
    if len(scenario.nodes) + number > MOST_NODES:
        raise LimitExceeded(f"the model takes at most {MOST_NODES:,} nodes")
    model, taken = _commonest(scenario)[0], {node.name for node in scenario.nodes}
    residents = [pod for pod in scenario.foreign_pods if pod.node == model.name]
    nodes, pods = [], []
    for name in islice((f"added-{index}" for index in count(1) if f"added-{index}" not in taken), number):
        labels = {key: name if key == _HOSTNAME else value for key, value in model.labels.items()}
        nodes.append(NodeSpec(name, model.capacity, labels, model.taints))
        pods += [replace(pod, name=f"{pod.name}-{name}", node=name) for pod in residents]
    return replace(scenario, nodes=scenario.nodes + nodes, foreign_pods=scenario.foreign_pods + pods)


def _without_nodes(scenario: Scenario, number: int, names: set[str]) -> Scenario:
    """Removes nodes with their foreign pods and DaemonSet pods. Any other pod that was on one has to find a place."""
    known = [node.name for node in scenario.nodes]
    if missing := sorted(names.difference(known)):
        raise UsageError(f"there is no node named {missing[0]}{suggestion(missing[0], known)}")
    alike = [node.name for node in _commonest(scenario) if node.name not in names]
    if number > len(alike):
        raise UsageError(f"cannot remove {number} nodes: there are {len(alike)} of the commonest kind")
    gone = names | set(alike[:number])

    def staying(pods: list[PodSpec]) -> list[PodSpec]:
        return [replace(pod, node=None) if pod.node in gone else pod for pod in pods if pod.required_node not in gone]

    return replace(
        scenario,
        nodes=[node for node in scenario.nodes if node.name not in gone],
        foreign_pods=[pod for pod in scenario.foreign_pods if pod.node not in gone],
        applications=[replace(application, pods=staying(application.pods)) for application in scenario.applications],
        steps=[step for step in scenario.steps if getattr(step, "node", None) not in gone],
    )


# Load


def _loaded(scenario: Scenario, load: float) -> Scenario:
    """Drops or copies applications, evenly in each queue. A copy arrives between its original and the next."""
    if not (isfinite(load) and load > 0):
        raise UsageError("the load is a factor above 0, such as 0.5 or 2")
    if load * sum(len(application.pods) for application in scenario.applications) > MOST_PODS:
        raise LimitExceeded(f"the model takes at most {MOST_PODS:,} pods")
    kept, by_queue = [], dict[str, list[ApplicationSpec]]()
    for application in scenario.applications:
        if not application.pods or any(pod.node or pod.required_node for pod in application.pods):
            kept.append(application)  # what was there before, and DaemonSets, are not traffic
        else:
            by_queue.setdefault(application.queue_path, []).append(application)
    for applications in by_queue.values():
        applications.sort(key=_arrival)
        gaps = [later - earlier for earlier, later in pairwise(map(_arrival, applications))]
        for index, (application, gap) in enumerate(zip(applications, [*gaps, *(gaps[-1:] or [0])], strict=True)):
            number = int((index + 1) * load + 0.5) - int(index * load + 0.5)
            kept += [_copy(application, copy, gap * copy // number) for copy in range(number)]
    return replace(scenario, applications=kept)


def _arrival(application: ApplicationSpec) -> int:
    return min((pod.arrives.delay for pod in application.pods if not pod.arrives.happening), default=0)


def _copy(application: ApplicationSpec, number: int, delay: int) -> ApplicationSpec:
    if not number:
        return application
    suffix = f"-copy{number}"
    names = {pod.name: pod.name.replace("#", "-") + suffix for pod in application.pods}

    def moved(trigger: Trigger) -> Trigger:
        if trigger.happening is None:
            return Trigger(trigger.delay + delay - delay % MILLISECOND)
        return replace(trigger, pods=tuple(names.get(name, name) for name in trigger.pods))

    pods = [
        replace(
            pod, name=names[pod.name], arrives=moved(pod.arrives), ends=pod.ends and moved(pod.ends),
            owner=names.get(pod.owner or "", pod.owner),
        )
        for pod in application.pods
    ]  # fmt: skip
    return replace(application, name=application.name + suffix, pods=pods)
