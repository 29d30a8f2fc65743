"""The histories of what the state does not keep, because no rule needs it.

They are the attributes of pods, and what the figures and a scenario must know beside the lives of pods and nodes.
The fold hands each out as soon as it has applied the event that shows it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.attributes import EVENTS_WITH_ATTRIBUTES, attributes_in
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.observations import Claim, NodeInfo, PartitionSettings, PodInfo, QueueSettings
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.history import History
from ykreplay.fsm.state import Mark, State


class PodAttributes(History):
    """What one piece of evidence says of a pod, which may have left the state long before."""

    uid: str
    attributes: dict[str, str]


class Inventory(History):
    """What one dump or list shows of the pods, nodes and applications."""

    time: int  # a list is undated, so this is the time that the evidence had reached
    pods: list[PodInfo] = []
    nodes: list[NodeInfo] = []
    required_nodes: dict[str, str | None] = {}  # by the pod's UID
    owners: dict[str, tuple[str | None, list[str]]] = {}  # each application's user and groups


class DumpedSettings(History):
    """The configuration as a dump has it, be that only a fragment."""

    time: int
    queues: dict[str, QueueSettings]
    partition: PartitionSettings | None
    configuration: Configuration | None


class PredicateRefusal(History):
    """Kubernetes refused the pod a node that had room."""

    uid: str
    time: int


class ShimTick(History):
    """A step that the shim takes only on a tick of its clock: submitting an application, or going on with it."""

    step: Literal["submit", "go-on"]
    application: str | None
    time: int
    queue: str | None = None  # the one that a submission asks for


class NodeArrival(History):
    """A node was added, other than by recovery."""

    at: Mark


class ForeignPodChange(History):
    """A pod of another scheduler was added to a node, or removed from it."""

    at: Mark
    added: bool
    node: str | None
    uid: str | None
    name: str | None
    resource: Resource | None


class EvidenceGap(History):
    """Something may have been missed before this."""

    at: Mark


class PodResize(History):
    """A pod, of any scheduler, was resized in place."""

    at: Mark


def joined_attributes(parts: Iterable[PodAttributes]) -> dict[str, dict[str, str]]:
    """Each pod's attributes, by its UID. Where the evidence differs, the later holds."""
    pods: dict[str, dict[str, str]] = {}
    for part in parts:
        pods.setdefault(part.uid, {}).update(part.attributes)
    return pods


def _attributes(descriptions: Iterable[PodInfo | Claim]) -> Iterator[History]:
    for description in descriptions:
        if attributes := attributes_in(description):
            yield PodAttributes(description.uid, attributes)


def _of_event_with_attributes(state: State, event: e.Event) -> Iterator[History]:
    attributes = attributes_in(event)
    if event.pod and attributes:
        yield PodAttributes(state.allocation_ids.get(event.pod, event.pod), attributes)


def _of_dump(state: State, dump: e.DumpTaken) -> Iterator[History]:
    applications, pods = dump.applications or [], dump.cached_pods or []
    claims = [claim for application in applications for claim in (*application.asks, *application.allocations)]
    yield Inventory(
        time=state.time,
        pods=pods,
        nodes=dump.cached_nodes or [],
        required_nodes={claim.uid: claim.required_node for claim in claims},
        owners={application.id: (application.user, application.user_groups) for application in applications},
    )
    yield from _attributes([*claims, *pods])
    for claim in claims:
        for refusal in claim.refusals:
            if refusal.cause == "predicate":
                yield PredicateRefusal(claim.uid, refusal.time)
    if dump.queues:
        queues = {queue.path: queue.settings for queue in dump.queues}
        yield DumpedSettings(dump.time, queues, dump.partition, dump.configuration)


def _of_pod_list(state: State, listed: e.PodsListed) -> Iterator[History]:
    yield Inventory(state.time, pods=listed.pods)
    yield from _attributes(listed.pods)


def _of_node_list(state: State, listed: e.NodesListed) -> Iterator[History]:
    yield Inventory(state.time, nodes=listed.nodes)


def _of_waiting(_: State, event: e.AskWaiting) -> Iterator[History]:
    if event.pod and event.cause == "predicate":
        yield PredicateRefusal(event.pod, event.time)


def _of_submission(_: State, event: e.ApplicationSubmitted) -> Iterator[History]:
    yield ShimTick("submit", event.application, event.time, event.queue)


def _of_shim_move(_: State, event: e.ShimApplicationMoved) -> Iterator[History]:
    if event.inferred and event.trigger in ("RunApplication", "TryReserve"):
        yield ShimTick("go-on", event.application, event.time)


def _of_added_node(state: State, event: e.NodeAdded) -> Iterator[History]:
    if not state.recovering:
        yield NodeArrival(Mark(event.seq, event.time))


def _of_foreign_pod(_: State, event: e.ForeignPodAdded | e.ForeignPodRemoved) -> Iterator[History]:
    yield ForeignPodChange(
        at=Mark(event.seq, event.time),
        added=isinstance(event, e.ForeignPodAdded),
        node=event.node,
        uid=event.pod,
        name=event.alias,
        resource=event.resource,
    )


def _of_gap(_: State, gap: e.Gap) -> Iterator[History]:
    yield EvidenceGap(Mark(gap.seq, gap.time))


def _of_resize(_: State, event: e.Event) -> Iterator[History]:
    yield PodResize(Mark(event.seq, event.time))


Source = Callable[[State, Any], Iterator[History]]

# Kinds of event, and what gives their histories.
SOURCES: list[tuple[tuple[type[e.Event], ...], Source]] = [
    (EVENTS_WITH_ATTRIBUTES, _of_event_with_attributes),
    ((e.DumpTaken,), _of_dump),
    ((e.PodsListed,), _of_pod_list),
    ((e.NodesListed,), _of_node_list),
    ((e.AskWaiting,), _of_waiting),
    ((e.ApplicationSubmitted,), _of_submission),
    ((e.ShimApplicationMoved,), _of_shim_move),
    ((e.NodeAdded,), _of_added_node),
    ((e.ForeignPodAdded, e.ForeignPodRemoved), _of_foreign_pod),
    ((e.Gap,), _of_gap),
    ((e.PodResized, e.ForeignPodResized), _of_resize),
]
