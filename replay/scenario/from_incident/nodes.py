"""The nodes of a scenario, and what was done to them.

No log line tells of labels or taints, nor in most releases of a cordon. Snapshots show that they changed, and the
pods that were placed or refused narrow down when.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.observations import NodeInfo, PodInfo
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import NodeHistory, NodeStage
from ykreplay.replay.scenario.format.steps import AddNode, ChangeNode, RemoveNode, ScenarioStep, Trigger
from ykreplay.replay.scenario.format.workload import NodeSpec
from ykreplay.replay.scenario.from_incident.background import Background, SeenNode
from ykreplay.replay.scenario.from_incident.lives import ObservedPod
from ykreplay.replay.scheduling.eligibility import admits

_CORDON = "node.kubernetes.io/unschedulable"
_REGISTRATION = 2 * SECOND  # a node is closed for a moment when it is added

Placements = list[tuple[int, PodInfo]]


def nodes_of(
    histories: list[NodeHistory], lives: list[ObservedPod], seen: Background
) -> tuple[list[NodeSpec], list[ScenarioStep]]:
    known = {history.name for history in histories}
    histories = histories + [NodeHistory(name, 0, []) for name in seen.nodes if name not in known]
    capacities = {history.name: _first_capacity(history, seen) for history in histories}
    usual = Counter(tuple(sorted(capacity.items())) for capacity in capacities.values() if capacity).most_common(1)
    if not usual:
        raise UsageError(
            "the evidence gives no node's capacity; add a state dump, `kubectl get nodes -o json`, "
            "or the log from the scheduler's start"
        )
    placements: dict[str | None, Placements] = {}
    for life in lives:
        if life.history.placed and life.history.placed.time:
            placements.setdefault(life.history.node, []).append((life.history.placed.time, _rules(life)))
    mislabelled = _inexplicable_refusals(lives, seen)
    nodes, steps = [], list[ScenarioStep]()
    for history in sorted(histories, key=lambda history: history.name):
        if not capacities[history.name]:
            seen.assumed.add("The capacity of {} is unknown; the commonest stands in.", "node")
        node = NodeSpec(history.name, capacities[history.name] or dict(usual[0][0]))
        steps += _comings_and_goings(node, history.stages, seen)
        steps += _descriptions(node, placements.get(node.name, []), mislabelled, seen)
        nodes.append(node)
    return nodes, steps


def _rules(life: ObservedPod) -> PodInfo:
    pod = life.pod
    return PodInfo("", "", selector=pod.selector, node_terms=pod.affinity, tolerations=pod.tolerations)


def _first_capacity(history: NodeHistory, seen: Background) -> Resource | None:
    listed = (found.info.allocatable for found in seen.nodes.get(history.name, ()))
    return next(filter(None, (*(stage.capacity for stage in history.stages), *listed)), None)


def _comings_and_goings(node: NodeSpec, stages: list[NodeStage], seen: Background) -> list[ScenarioStep]:
    steps: list[ScenarioStep] = []
    capacity, cordoned, present = node.capacity, False, True
    if stages and any(stages[0].at.seq - back in seen.node_arrivals for back in range(3)):
        node.arrives = Trigger(seen.since_start(stages[0].at.time))
    for stage, following in zip(stages, [*stages[1:], None], strict=False):
        when = Trigger(seen.since_start(stage.at.time))
        if present == (stage.reason == "removed"):
            present = not present
            steps.append((AddNode if present else RemoveNode)(node=node.name, when=when))
        if stage.reason in ("removed", "restart"):
            continue
        if stage.capacity and stage.capacity != capacity:
            capacity = stage.capacity
            steps.append(ChangeNode(when=when, node=node.name, capacity=capacity))
        lasts = following is None or following.at.time - stage.at.time > _REGISTRATION
        if lasts and cordoned != (stage.reason == "closed"):
            cordoned = not cordoned
            steps.append(ChangeNode(when=when, node=node.name, cordoned=cordoned))
    if any(isinstance(step, AddNode) for step in steps):
        return [AddNode(node=node.name, when=node.arrives), *steps]
    return steps


def _described(info: NodeInfo) -> NodeInfo:
    """The node in one spelling: a dump shows a cordon only as its taint, and a list may show only a flag."""
    taints = [taint for taint in info.taints if taint.key != _CORDON]
    return NodeInfo(info.name, {}, info.labels, taints, info.cordoned or taints != info.taints)


def _inexplicable_refusals(lives: list[ObservedPod], seen: Background) -> Placements:
    """Refusals of a selector that every node meets when it is first seen, which show that labels had changed."""
    firsts = [found[0] for found in seen.nodes.values()]
    return [
        (time, _rules(life))
        for life in lives
        if (time := seen.refused.get(life.history.uid)) and life.info and life.pod.selector
        if not (life.info.pod_rules or life.info.claims)
        if all(time < first.time and admits(_described(first.info), _rules(life)) for first in firsts)
    ]


def _descriptions(
    node: NodeSpec, placements: Placements, mislabelled: Placements, seen: Background
) -> Iterator[ScenarioStep]:
    looks = [SeenNode(time, _described(info)) for time, info in seen.nodes.get(node.name, ())]
    if not looks:
        seen.assumed.add("No dump or node list shows {}, taken to have no labels and no taints.", "node")
        return
    first = looks[0]
    if mislabelled:
        keys = {key for _, pod in mislabelled for key in pod.selector}
        labels = {key: value for key, value in first.info.labels.items() if key not in keys}
        looks.insert(0, SeenNode(max(time for time, _ in mislabelled), replace(first.info, labels=labels)))
    elif any(time < first.time and not admits(first.info, pod) for time, pod in placements):
        looks.insert(0, SeenNode(seen.start, replace(first.info, taints=[], cordoned=False)))
    node.labels, node.taints, node.cordoned = looks[0].info.labels, looks[0].info.taints, looks[0].info.cordoned
    for old, new in pairwise(looks):
        if old.info != new.info:
            seen.assumed.add("The time of {} to a node's labels, taints or cordon is an estimate.", "change")
            step = ChangeNode(when=Trigger(seen.since_start(_moment(old, new, placements))), node=node.name)
            for name in ("labels", "taints", "cordoned"):
                if getattr(old.info, name) != getattr(new.info, name):
                    setattr(step, name, getattr(new.info, name))
            yield step


def _moment(old: SeenNode, new: SeenNode, placements: Placements) -> int:
    """When the node changed: midway between the last sign of the old description and the first of the new."""
    between = [(time, pod) for time, pod in placements if old.time < time <= new.time]
    before = min((time for time, pod in between if not admits(old.info, pod)), default=new.time)
    after = max((time for time, pod in between if time < before and not admits(new.info, pod)), default=old.time)
    return (after + before) // 2
