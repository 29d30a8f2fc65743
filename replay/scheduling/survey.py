"""What stands between a pending ask and a node, as far as the evidence tells."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ykreplay.eventstore.model.shortages import shortage_in
from ykreplay.eventstore.model.times import MINUTE
from ykreplay.fsm.state import Pod, State, lineage, within
from ykreplay.replay.scheduling.in_queues import InQueues
from ykreplay.replay.scheduling.known_settings import KnownSettings
from ykreplay.replay.scheduling.obstacles import Kind, Obstacle
from ykreplay.replay.scheduling.on_nodes import OnNodes, ready_placeholder

Answer = TypeVar("Answer")

# The key of a queue's configuration that sets each kind of limit.
_LIMITED = {
    "queue": "max", "too-large": "max", "applications": "maxapplications", "user-limit": "limits",
    "policy": "properties",
}  # fmt: skip


class Survey:
    """Valid while the state stands still. Asks that are alike share one look at the queues, and one at the nodes."""

    def __init__(self, state: State) -> None:
        self.state, self.settings = state, KnownSettings(state)
        self._queues, self._nodes = InQueues(state, self.settings), OnNodes(state)
        self.used = self._queues.used
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work_out: Callable[[], Answer]) -> Answer:
        if key not in self._known:
            self._known[key] = work_out()
        answer: Answer = self._known[key]
        return answer

    def obstacle(self, pod: Pod) -> Obstacle:
        found = self._obstacle(pod)
        by_limit = found.kind in _LIMITED and found.evidence is None and found.queue
        if by_limit and (source := self.settings.assumed_source(found.queue or "", _LIMITED[found.kind])):
            found.evidence, found.assumed_line = source
        return found

    def _obstacle(self, pod: Pod) -> Obstacle:
        state, application = self.state, self.state.application_of(pod)
        if application is None or application.queue is None or pod.resource is None:
            return self._refusal(pod) or Obstacle("unknown", "its size or queue is unknown", unknowns=["a state dump"])
        if ready := ready_placeholder(state, pod, pod.resource, application):
            return self._refusal(pod) or ready
        size, queue = pod.resource, application.queue
        alike = ("queues", application.id, tuple(size.items()))
        if found := self.once(alike, lambda: self._queues.obstacle(size, application, queue)):
            return found
        on_nodes = self.once(self._nodes.shape(pod, size), lambda: self._nodes.obstacle(pod, size))
        if on_nodes.kind not in ("nothing", "unknown"):
            return on_nodes
        # Root's maximum is the nodes' sum, so it refuses a pod that a node has room for only if its total is wrong.
        if on_nodes.kind == "nothing" and (found := self._queues.over_maximum(pod.resource, "root")):
            return found
        if refusal := self._refusal(pod):
            return refusal
        if (backed_off := application.backed_off_at) and backed_off.time > state.clock - 2 * MINUTE:
            text = "the scheduler backs off from its application, as too many of its asks find no node"
            return Obstacle("policy", text, application.queue, evidence=backed_off)
        unknowns, paths = list(on_nodes.unknowns), lineage(application.queue)
        if any(map(self._queues.is_uncharted, paths)):
            whole = self.settings.assumed and self.used(application.queue) is not None
            unknowns.insert(
                0, "whether the given configuration was in force" if whole else f"the limits of {application.queue}"
            )
        configured = state.configured_at.time if state.configured_at else 0
        since = max(on_nodes.room_since, self._queues.room_since(paths), configured)
        return Obstacle(
            on_nodes.kind, on_nodes.text, application.queue, on_nodes.nodes, unknowns=unknowns, room_since=since
        )

    def holders(self, obstacle: Obstacle) -> list[Pod]:
        return [pod for pod in self.state.pods.values() if obstacle.holds(pod)]

    def _refusal(self, pod: Pod) -> Obstacle | None:
        """The scheduler's own word holds until it takes it back, unless its limits are known and say otherwise."""
        path, said = self.state.queue_of(pod), pod.refused_at
        if pod.refusal_cause == "predicate":
            return Obstacle("predicate", f"Kubernetes refuses it: {pod.refusal}", evidence=said)
        if pod.refusal_cause == "no-victims" and not self.state.is_watched:
            return Obstacle("nodes", "its required node is full, and has no pod that it may preempt", evidence=said)
        if pod.refusal_cause == "no-node" and not self.state.whole:
            return Obstacle("nodes", "it fits its queue, and the scheduler finds no node for it", evidence=said)
        if pod.refusal_cause not in ("queue", "user") or (
            path and not any(map(self._queues.is_uncharted, lineage(path)))
        ):
            return None
        kind: Kind = "queue" if pod.refusal_cause == "queue" else "user-limit"
        if shortage := shortage_in(pod.refusal):
            text, path = shortage.in_words(), path or shortage.queue
        elif not pod.refusal:
            text = f"the scheduler says that {path or 'its queue'} has no quota left for it"
        else:
            text = f"the scheduler says{f' of {path}' if path else ''}: {pod.refusal}"

        def holds(other: Pod) -> bool:
            return bool(path and within(other.in_queue, path)) and (kind == "queue" or self._share_a_user(pod, other))

        return Obstacle(kind, text, path, holds=holds, evidence=said)

    def _share_a_user(self, pod: Pod, other: Pod) -> bool:
        mine, theirs = self.state.application_of(pod), self.state.application_of(other)
        return bool(mine and theirs and (mine is theirs or (mine.user and mine.user == theirs.user)))
