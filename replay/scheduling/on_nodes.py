"""Whether some node is open to an ask and has room for it."""

from collections.abc import Hashable
from functools import cached_property

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.model.resources import Resource, fits, format_resource, unit_of
from ykreplay.fsm.state import Application, Node, Pod, State
from ykreplay.replay.scheduling.eligibility import admits, refusal
from ykreplay.replay.scheduling.obstacles import Obstacle, uses


class OnNodes:
    """Looks for a node for an ask. Valid while the state stands still."""

    def __init__(self, state: State) -> None:
        self.state = state

    def shape(self, pod: Pod, size: Resource) -> Hashable:
        """A key that asks with the same obstacle share."""
        info = pod.info
        rules = info and msgspec.json.encode(
            (info.selector, info.node_terms, info.tolerations, info.pod_rules, info.claims, info.complete)
        )
        # A pod's own reservation sets it apart only once that node has room.
        room = self._rooms.get(pod.reserved or "")
        own = pod.uid if room is not None and fits(size, room) else None
        return tuple(size.items()), pod.required_node, own, rules

    @cached_property
    def _rooms(self) -> dict[str, Resource | None]:
        return {name: node.available for name, node in self.state.nodes.items()}

    def _is_held(self, node: Node) -> bool:
        """Whether a pod that waits for room has reserved it. A reservation of any other pod explains nothing."""
        reservers = (self.state.pods[uid] for uid in node.reservations)
        return any(pod.phase == "pending" and not pod.gone for pod in reservers)

    def obstacle(self, pod: Pod, size: Resource) -> Obstacle:
        state, required = self.state, pod.required_node
        known = list(state.nodes.values())
        if required:
            known = [state.nodes[required]] if required in state.nodes else []
        nodes = [node for node in known if node.in_core and _is_open_to(node, pod) is not False]
        rooms = [(node, self._rooms[node.name]) for node in nodes]
        fitting = [node for node, room in rooms if room is not None and fits(size, room)]
        if free := [node for node in fitting if pod.uid in node.reservations or not self._is_held(node)]:
            return _has_room(pod, free)
        if fitting:
            names = dict.fromkeys(node.name for node in fitting)
            text = f"{fitting[0].name} has room, but is reserved for another pod"
            return Obstacle("reservation", text, nodes=list(names), holds=lambda other: other.reserved in names)
        if not state.whole or any(room is None for _, room in rooms):
            return Obstacle("unknown", "the room on the nodes is unknown", unknowns=["the room on the nodes"])
        if not nodes:
            text = f"its required node {required} is missing or closed to it" if required else "no node is open to it"
            return Obstacle("ineligible", f"{text} (selector, affinity, taints or cordon)", evidence=pod.seen_at)
        large = {node.name for node in nodes if fits(size, node.capacity or {})}
        if not large:
            return Obstacle("too-large", f"it asks for {format_resource(size)}, more than any node open to it has")
        where = f"its required node {required} has no" if required else "no node open to it has"
        return self._full(large, size, f"{where} room for {format_resource(size)}")

    def _full(self, names: set[str], size: Resource, text: str) -> Obstacle:
        rooms = [self._rooms[name] or {} for name in names]
        short = sorted(name for name in size if any(size[name] > room.get(name, 0) for room in rooms))
        return Obstacle(
            "nodes",
            text,
            nodes=sorted(names),
            short_of=short,
            holds=lambda other: other.on_node in names and uses(other, short),
        )

    def others_are_full(self, pod: Pod, size: Resource) -> Obstacle | None:
        """For a pod that Kubernetes refuses the nodes with room. The core does not offer it those that are full."""
        if pod.required_node or not self.state.whole:
            return None
        full = {
            node.name
            for node in self._large_enough(size)
            if _is_open_to(node, pod) is not False and not fits(size, self._rooms[node.name] or size)
        }
        if not full:
            return None
        return self._full(full, size, f"the nodes that may take it have no room for {format_resource(size)}")

    def none_large_enough(self, pod: Pod, size: Resource, too_large: Obstacle) -> Obstacle:
        """For a pod that no node open to it could ever hold: what all lack, or what keeps it off the others."""
        nodes = [node for node in self.state.nodes.values() if node.in_core]
        lacking = [name for name in size if size[name] and not any((node.capacity or {}).get(name) for node in nodes)]
        if lacking:
            return Obstacle("too-large", f"no node has any {' or '.join(map(unit_of, lacking))}", short_of=lacking)
        large = self._large_enough(size)
        if not large or pod.required_node:
            short = [name for name in size if not self._large_enough({name: size[name]})]
            return Obstacle("too-large", too_large.text, short_of=short)
        node = large[0]
        reason = (node.info and pod.info and refusal(node.info, pod.info)) or "is closed"
        if len(large) == 1:
            text = f"the only node that is large enough for it, {node.name}, {reason}"
        else:
            text = f"none of the {len(large):,} nodes that are large enough is open to it: {node.name} {reason}"
        return Obstacle("ineligible", text, evidence=pod.seen_at)

    def _large_enough(self, size: Resource) -> list[Node]:
        return [node for node in self.state.nodes.values() if node.in_core and fits(size, node.capacity or {})]


def _has_room(pod: Pod, free: list[Node]) -> Obstacle:
    """No obstacle: names the node that is best known to take the pod, and what could not be checked."""
    best = min(
        free, key=lambda node: (node.schedulable is False, node.info is None, not _is_open_to(node, pod), node.roomier)
    )
    unknowns = []
    if pod.info is None or best.info is None:
        unknowns.append("the pod's selector and the nodes' taints")
    if not _is_open_to(best, pod):
        unknowns.append("its tolerations")
    if pod.info and pod.info.pod_rules:
        unknowns.append("its pod affinity, spread or host ports")
    if pod.info and pod.info.claims:
        unknowns.append("its volumes")
    text = f"{best.name} has room"
    if best.schedulable is False and pod.required_node is None:
        text = f"{best.name} would take it, if the core did not keep it closed"
    if best.reservations.keys() - {pod.uid}:
        text += " (a pod that cannot use it has reserved it)"
    return Obstacle("nothing", text, nodes=[best.name], unknowns=unknowns, room_since=best.roomier)


def ready_placeholder(state: State, pod: Pod, size: Resource, application: Application) -> Obstacle | None:
    """No obstacle, if a placeholder is ready for the pod. It then needs nothing more from its queue, full or not."""
    if pod.placeholder or pod.group is None or pod.info is None or pod.info.pod_rules:
        return None
    for other in state.pods_of(application):
        free = other.phase == "allocated" and not (other.partner or other.release_asked_at or other.gone)
        node = state.nodes.get(other.node or "")
        same = other.placeholder and other.group == pod.group and fits(size, other.resource or {})
        if free and same and node and node.info and _is_open_to(node, pod) and other.phase_at:
            text = f"its placeholder {other.short} is ready"
            return Obstacle("nothing", text, application.queue, [node.name], room_since=other.phase_at.time)
    return None


def _is_open_to(node: Node, pod: Pod) -> bool | None:
    """Whether the pod may go to the node. None if the node has a taint, and the pod's tolerations are unknown."""
    # If Kubernetes has no reason to close a node, the core's keeping it closed explains nothing.
    closed = node.schedulable is False and (node.info is None or node.info.cordoned or not node.info.ready)
    if closed and pod.required_node is None:
        return False
    if node.info is None or pod.info is None or admits(node.info, pod.info):
        return True
    untainted = replace(node.info, taints=[], cordoned=False)
    return None if not pod.info.complete and admits(untainted, pod.info) else False
