"""What stands between a pending ask and a node, as far as the evidence tells."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.shortages import is_only_about_selection, shortage_in
from ykreplay.eventstore.model.times import MINUTE
from ykreplay.fsm.state import Application, Pod, State, within
from ykreplay.replay.scheduling.in_queues import InQueues
from ykreplay.replay.scheduling.known_settings import KnownSettings
from ykreplay.replay.scheduling.obstacles import Kind, Obstacle
from ykreplay.replay.scheduling.on_nodes import OnNodes, ready_placeholder

Answer = TypeVar("Answer")

_BACK_OFF_LASTS = 2 * MINUTE
_REFUSED_BY_NODE = "node(s)"  # Kubernetes begins so where the refusal holds for one node, and not for the pod anywhere


class Survey:
    """Finds the obstacles of pending asks. Valid while the state stands still.

    Asks that are alike share one look at the queues, and one at the nodes.
    """

    def __init__(self, state: State) -> None:
        self.state, self.settings = state, KnownSettings(state)
        self._queues, self._nodes = InQueues(state, self.settings), OnNodes(state)
        self.used = self._queues.used
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work_out: Callable[[], Answer]) -> Answer:
        """The result of `work_out`, which is called only the first time that this key is given."""
        if key not in self._known:
            self._known[key] = work_out()
        answer: Answer = self._known[key]
        return answer

    def obstacle(self, pod: Pod) -> Obstacle:
        """The first that the core comes to. Where none is found, its kind is `nothing` or `unknown`."""
        return self._with_source(next(self._obstacles(pod)))

    def obstacles(self, pod: Pod) -> list[Obstacle]:
        """Every one that is found, and first those that cannot pass. The ask waits until all of them are gone."""
        found = list(map(self._with_source, self._obstacles(pod)))
        if found[0].kind in ("nothing", "unknown") or pod.resource is None:
            return found
        said = self._refusal(pod)
        if said and said.kind in ("queue", "user-limit") and all(one.queue is None for one in found):
            found.insert(0, said)
        in_full = [one for obstacle in found for one in self._in_full(pod, pod.resource, obstacle)]
        return sorted(in_full, key=lambda obstacle: obstacle.can_pass)

    def _in_full(self, pod: Pod, size: Resource, obstacle: Obstacle) -> list[Obstacle]:
        """The obstacle, with what the nodes that it leaves out add to it."""
        shape = self._nodes.shape(pod, size) if obstacle.queue is None else None
        if obstacle.kind == "too-large" and shape:
            return [self.once(("too-large", shape), lambda: self._nodes.none_large_enough(pod, size, obstacle))]
        if obstacle.kind != "predicate" or _REFUSED_BY_NODE not in pod.refusal:
            return [obstacle]
        if full := self.once(("full", shape), lambda: self._nodes.others_are_full(pod, size)):
            return [full, replace(obstacle, text=f"Kubernetes refuses it the nodes with room: {pod.refusal}")]
        return [obstacle]

    def holders(self, obstacle: Obstacle) -> list[Pod]:
        return [pod for pod in self.state.pods.values() if obstacle.holds(pod)]

    def _with_source(self, obstacle: Obstacle) -> Obstacle:
        """Cites the given configuration for a limit that no other evidence shows."""
        if obstacle.setting and obstacle.queue and obstacle.evidence is None:
            source = self.settings.assumed_source(obstacle.queue, obstacle.setting)
            if source:
                obstacle.evidence, obstacle.assumed_line = source
        return obstacle

    def _obstacles(self, pod: Pod) -> Iterator[Obstacle]:
        application, size = self.state.application_of(pod), pod.resource
        if application is None or application.queue is None or size is None:
            yield self._refusal(pod) or Obstacle("unknown", "its size or queue is unknown", unknowns=["a state dump"])
            return
        if ready := ready_placeholder(self.state, pod, size, application):
            yield self._refusal(pod) or ready
            return
        queue = application.queue
        alike = ("queues", application.id, tuple(size.items()))
        in_queues = self.once(alike, lambda: list(self._queues.obstacles(size, application, queue)))
        yield from in_queues
        on_nodes = self.once(self._nodes.shape(pod, size), lambda: self._nodes.obstacle(pod, size))
        if on_nodes.kind not in ("nothing", "unknown"):
            yield on_nodes
        elif not in_queues:
            # Root's maximum is the nodes' sum, so it refuses a pod that a node has room for only if its total is wrong.
            at_root = self._queues.over_capacity(size) if on_nodes.kind == "nothing" else None
            said = None if _is_refused_only_elsewhere(pod, on_nodes) else self._refusal(pod)
            yield at_root or said or self._back_off(application) or self._none_found(on_nodes, queue)

    def _back_off(self, application: Application) -> Obstacle | None:
        since = application.backed_off_at
        if since is None or since.time <= self.state.clock - _BACK_OFF_LASTS:
            return None
        text = "the scheduler backs off from its application, as too many of its asks find no node"
        return Obstacle("policy", text, application.queue, evidence=since)

    def _none_found(self, on_nodes: Obstacle, queue: str) -> Obstacle:
        """Says what could not be checked, and since when there has been room."""
        unknowns = list(on_nodes.unknowns)
        if self._queues.has_unknown_limits(queue):
            if self.settings.assumed and self.used(queue) is not None:
                unknowns.insert(0, "whether the given configuration was in force")
            else:
                unknowns.insert(0, f"the limits of {queue}")
        configured = self.state.configured_at.time if self.state.configured_at else 0
        since = max(on_nodes.room_since, self._queues.room_since(queue), configured)
        return Obstacle(on_nodes.kind, on_nodes.text, queue, on_nodes.nodes, unknowns=unknowns, room_since=since)

    def _refusal(self, pod: Pod) -> Obstacle | None:
        """The scheduler's own word, which holds until it takes it back, unless its limits are known."""
        path, said = self.state.queue_of(pod), pod.refused_at
        if pod.refusal_cause == "predicate":
            return Obstacle("predicate", f"Kubernetes refuses it: {pod.refusal}", evidence=said)
        if pod.refusal_cause == "no-victims" and not self.state.is_watched:
            return Obstacle("nodes", "its required node is full, and has no pod that it may preempt", evidence=said)
        if pod.refusal_cause == "no-node" and not self.state.whole:
            return Obstacle("nodes", "it fits its queue, and the scheduler finds no node for it", evidence=said)
        if pod.refusal_cause not in ("queue", "user"):
            return None
        if path and not self._queues.has_unknown_limits(path):
            return None
        kind: Kind = "queue" if pod.refusal_cause == "queue" else "user-limit"
        if shortage := shortage_in(pod.refusal):
            text, path = shortage.in_words(), path or shortage.queue
        elif not pod.refusal:
            text = f"the scheduler says that {path or 'its queue'} has no quota left for it"
        elif path:
            text = f"the scheduler says of {path}: {pod.refusal}"
        else:
            text = f"the scheduler says: {pod.refusal}"

        def holds(other: Pod) -> bool:
            return bool(path and within(other.in_queue, path)) and (kind == "queue" or self._share_a_user(pod, other))

        return Obstacle(kind, text, path, holds=holds, evidence=said)

    def _share_a_user(self, pod: Pod, other: Pod) -> bool:
        mine, theirs = self.state.application_of(pod), self.state.application_of(other)
        return bool(mine and theirs and (mine is theirs or (mine.user and mine.user == theirs.user)))


def _is_refused_only_elsewhere(pod: Pod, on_nodes: Obstacle) -> bool:
    """Whether a node with room is known to suit the pod's selector and tolerations, so that other nodes refused it."""
    suits = on_nodes.kind == "nothing" and not on_nodes.unknowns
    return suits and pod.refusal_cause == "predicate" and is_only_about_selection(pod.refusal)
