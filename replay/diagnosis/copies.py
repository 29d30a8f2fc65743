"""The copies of a setting that Kubernetes, the configuration, the shim and the core each hold."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedQueue, NodeInfo, QueueSettings
from ykreplay.eventstore.model.queue_properties import from_properties
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.releases import (
    CACHE_KEEPS_REMOVED_NODES,
    CORDON_IS_NOT_PASSED_ON,
    MAX_APPLICATIONS_SET_ONCE,
    REMOVED_LIMITS_STAY,
)
from ykreplay.eventstore.model.resources import Resource, exceeded, format_resource, minus, without_zeros
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Node, State

Holder = Literal["Kubernetes", "the configuration", "the shim", "the core"]
SubjectKind = Literal["node", "queue", "pod"]

OPEN, CLOSED = "open", "closed"
PRESENT, ABSENT = "known to", "unknown to"

_MAX_SHOWN = 3  # labels or taints
_FILTERED_SHARE = 0.2  # a list that lacks more of the nodes was made with a selector
_QUEUE_LIMITS = {"maximum": "maximum", "guaranteed": "guarantee", "max_applications": "maximum of applications"}
_QUEUE_PROPERTIES = {
    "sort_policy": "sorting policy",
    "sort_by_priority": "sorting by priority",
    "priority_offset": "priority offset",
    "priority_fence": "priority fence",
    "preemption_policy": "preemption policy",
    "preemption_delay": "preemption delay",
    "quota_preemption_delay": "quota preemption delay",
    "backoff_asks": "back-off",
    "backoff_delay": "back-off delay",
}


class CopiedSetting(NamedTuple):
    kind: SubjectKind
    subject: str
    name: str
    copies: dict[Holder, Any]  # from where it is set to where it is used; a copy that is unknown is left out
    by_release: bool = False  # this release is known not to take it up on a reload

    @property
    def agrees(self) -> bool:
        first, *others = self.copies.values()
        return all(other == first for other in others)

    def in_words(self) -> dict[str, str]:
        """Each copy, without the parts in which all agree."""
        values = list(self.copies.values())
        return {holder: _in_words(self.name, value, values) for holder, value in self.copies.items()}

    @property
    def withheld(self) -> Resource:
        """The room that the last copy lacks."""
        first, *_, last = self.copies.values()
        if self.name not in ("capacity", "maximum"):
            return {}
        lacking = minus(first, last)
        return {name: amount for name, amount in lacking.items() if amount > 0 and name in last}


def _in_words(setting: str, value: Any, every: list[Any]) -> str:
    if isinstance(value, dict):
        differing = {name for one in every for name in one if any(other.get(name) != one[name] for other in every)}
        shown = {name: amount for name, amount in value.items() if name in differing}
        return format_resource(shown) if shown else "none"
    if isinstance(value, frozenset):
        return ", ".join(sorted(value - frozenset.intersection(*every))[:_MAX_SHOWN]) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return format_duration(value) if setting.endswith("delay") else str(value or "none")


def in_dump(dump: e.DumpTaken, state: State) -> Iterator[CopiedSetting]:
    """Beside the core's copies, a whole dump has the shim's for nodes, and the configuration's for queues."""
    if dump.cached_nodes is not None and dump.nodes is not None:
        yield from _of_dumped_nodes(dump, state)
    if dump.configuration and len(dump.configuration.partitions) == 1 and dump.queues:
        yield from _of_queues(dump, state)


def _of_dumped_nodes(dump: e.DumpTaken, state: State) -> Iterator[CopiedSetting]:
    cached = {node.name: node for node in dump.cached_nodes or []}
    in_core = {node.name: node for node in dump.nodes or []}
    for name in in_core if state.may_be(CACHE_KEEPS_REMOVED_NODES) else cached | in_core:
        yield CopiedSetting(
            "node", name, "presence", {"the shim": _is_in(name, cached), "the core": _is_in(name, in_core)}
        )
    for name, node in in_core.items():
        if name in cached and node.capacity is not None:
            copies: dict[Holder, Any] = {"the shim": cached[name].allocatable, "the core": without_zeros(node.capacity)}
            yield CopiedSetting("node", name, "capacity", copies)
        # The cache does not show a cordon. Where the shim passes none on, no node has a reason to be closed.
        if name in cached and state.must_be(CORDON_IS_NOT_PASSED_ON):
            yield CopiedSetting(
                "node", name, "state", {"the shim": OPEN, "the core": OPEN if node.schedulable else CLOSED}
            )


def _of_queues(dump: e.DumpTaken, state: State) -> Iterator[CopiedSetting]:
    assert dump.configuration
    partition, release = dump.configuration.partition, state.release
    in_core = {queue.path: queue for queue in dump.queues or []}
    for path, configured in partition.walk():
        yield CopiedSetting(
            "queue", path, "presence", {"the configuration": PRESENT, "the core": _is_in(path, in_core)}
        )
        if path not in in_core:
            continue
        limits = settings_of(partition, path, release)
        for field, name in _QUEUE_LIMITS.items():
            if path != "root" or field == "max_applications":  # root's resources are the sum of the nodes
                setting = _of_queue(path, name, field, limits, in_core[path].settings)
                if not _is_ignored_on_reload(field, path, limits, state):
                    yield setting
                elif _is_in_the_way(field, in_core[path]):
                    yield setting._replace(by_release=True)
        # A dump can leave out an inherited property that is in force, so only the queue's own are compared.
        own = from_properties(configured.properties, configured.is_leaf, release)
        default = from_properties({}, configured.is_leaf, release)
        for field, name in _QUEUE_PROPERTIES.items():
            if getattr(own, field) != getattr(default, field):
                yield _of_queue(path, name, field, own, in_core[path].settings)


def _is_ignored_on_reload(field: str, path: str, configured: QueueSettings, state: State) -> bool:
    if field == "max_applications":
        return path == "root" or state.may_be(MAX_APPLICATIONS_SET_ONCE)
    return not getattr(configured, field) and state.may_be(REMOVED_LIMITS_STAY)


def _is_in_the_way(field: str, queue: DumpedQueue) -> bool:
    """Whether something waits, and the core's limit may be why."""
    if field == "max_applications":
        return bool(queue.pending) and 0 < queue.settings.max_applications <= (queue.running or 0) + len(queue.admitted)
    return field == "maximum" and bool(exceeded(queue.pending, queue.allocated, queue.settings.maximum))


def _of_queue(path: str, name: str, field: str, configured: QueueSettings, in_core: QueueSettings) -> CopiedSetting:
    values = [getattr(settings, field) for settings in (configured, in_core)]
    wanted, found = (without_zeros(value) if isinstance(value, dict) else value for value in values)
    return CopiedSetting("queue", path, name, {"the configuration": wanted, "the core": found})


def in_node_list(listed: e.NodesListed, state: State) -> Iterator[CopiedSetting]:
    """Kubernetes' copies, beside those of the dump that the list was taken with."""
    infos = {info.name: info for info in listed.nodes}
    in_core = {name: node for name, node in state.nodes.items() if node.in_core}
    unlisted = in_core.keys() - infos.keys()
    is_whole = not listed.partial and len(unlisted) <= max(1, _FILTERED_SHARE * len(in_core)) and len(infos) > 1
    for name in [*infos, *(sorted(unlisted) if is_whole else ())]:
        yield CopiedSetting(
            "node", name, "presence", {"Kubernetes": _is_in(name, infos), "the core": _is_in(name, in_core)}
        )
    for name, info in infos.items():
        if name in in_core and not listed.partial:
            yield from _of_listed_node(info, in_core[name])


def _of_listed_node(info: NodeInfo, node: Node) -> Iterator[CopiedSetting]:
    cached = node.cached or info
    if node.capacity is not None and info.allocatable:
        copies: dict[Holder, Any] = {"Kubernetes": info.allocatable, "the shim": cached.allocatable}
        yield CopiedSetting("node", node.name, "capacity", copies | {"the core": without_zeros(node.capacity)})
    # An open node does no harm when it is cordoned, as Kubernetes' own filter keeps pods off it.
    if not info.cordoned and info.ready and node.schedulable is not None:
        yield CopiedSetting(
            "node", node.name, "state", {"Kubernetes": OPEN, "the core": OPEN if node.schedulable else CLOSED}
        )
    yield CopiedSetting("node", node.name, "labels", {"Kubernetes": _labels(info), "the shim": _labels(cached)})
    yield CopiedSetting("node", node.name, "taints", {"Kubernetes": _taints(info), "the shim": _taints(cached)})


def in_pod_list(listed: e.PodsListed, state: State) -> Iterator[CopiedSetting]:
    for info in listed.pods:
        pod = state.pods.get(info.uid)
        if pod is None or pod.phase is None or not (info.complete and info.live):
            continue
        size = info.size(state.releases)
        if size and pod.resource is not None:
            copies: dict[Holder, Any] = {"Kubernetes": without_zeros(size), "the core": without_zeros(pod.resource)}
            yield CopiedSetting("pod", pod.uid, "size", copies)
        if info.node and pod.node and pod.phase == "allocated":
            yield CopiedSetting("pod", pod.uid, "node", {"Kubernetes": info.node, "the core": pod.node})


def _is_in(name: str, known: dict[str, Any]) -> str:
    return PRESENT if name in known else ABSENT


def _labels(info: NodeInfo) -> frozenset[str]:
    return frozenset(f"{key}={value}" for key, value in info.labels.items())


def _taints(info: NodeInfo) -> frozenset[str]:
    return frozenset(f"{taint.key}:{taint.effect}" for taint in info.taints)
