"""Whether some node is open to an ask and has room for it."""

from collections.abc import Hashable
from functools import cached_property

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.model.resources import Resource, fits, format_resource
from ykreplay.fsm.state import Application, Node, Pod, State
from ykreplay.replay.scheduling.eligibility import admits
from ykreplay.replay.scheduling.obstacles import Obstacle, uses


class OnNodes:
    def __init__(self, state: State) -> None:
        self.state = state

    def shape(self, pod: Pod, size: Resource) -> Hashable:
        """Asks of one shape have the same obstacle."""
        info = pod.info
        rules = info and msgspec.json.encode(
            (info.selector, info.node_terms, info.tolerations, info.pod_rules, info.claims, info.complete)
        )
        # A pod's own reservation sets it apart only once that node has room.
        room = self._rooms.get(pod.reserved or "")
        return tuple(size.items()), pod.required_node, room is not None and fits(size, room) and pod.uid, rules

    @cached_property
    def _rooms(self) -> dict[str, Resource | None]:
        return {name: node.available for name, node in self.state.nodes.items()}

    def _is_held(self, node: Node) -> bool:
        """By a pod that waits for room there. A reservation of any other pod explains nothing."""
        reservers = (self.state.pods[uid] for uid in node.reservations)
        return any(pod.phase == "pending" and not pod.gone for pod in reservers)

    def obstacle(self, pod: Pod, size: Resource) -> Obstacle:
        state, required = self.state, pod.required_node
        known = [state.nodes[required]] if required in state.nodes else [] if required else state.nodes.values()
        nodes = [node for node in known if node.in_core and _is_open_to(node, pod) is not False]
        rooms = [(node, self._rooms[node.name]) for node in nodes]
        fitting = [node for node, room in rooms if room is not None and fits(size, room)]
        if free := [node for node in fitting if pod.uid in node.reservations or not self._is_held(node)]:
            best = min(free, key=lambda node: (node.info is None, not _is_open_to(node, pod), node.roomier))
            unknowns = ["the pod's selector and the nodes' taints"] if pod.info is None or best.info is None else []
            unknowns += [] if _is_open_to(best, pod) else ["its tolerations"]
            unknowns += ["its pod affinity, spread or host ports"] if pod.info and pod.info.pod_rules else []
            unknowns += ["its volumes"] if pod.info and pod.info.claims else []
            idle = " (a pod that cannot use it has reserved it)" * bool(best.reservations.keys() - {pod.uid})
            return Obstacle(
                "nothing", f"{best.name} has room{idle}", None, [best.name], unknowns=unknowns, room_since=best.roomier
            )
        if fitting:
            names = dict.fromkeys(node.name for node in fitting)
            text = f"{fitting[0].name} has room, but is reserved for another pod"
            return Obstacle("reservation", text, None, list(names), holds=lambda other: other.reserved in names)
        if not state.whole or any(room is None for _, room in rooms):
            return Obstacle("unknown", "the room on the nodes is unknown", unknowns=["the room on the nodes"])
        if not nodes:
            text = f"its required node {required} is missing or closed to it" if required else "no node is open to it"
            return Obstacle("ineligible", f"{text} (selector, affinity, taints or cordon)", evidence=pod.seen_at)
        if not (large := {node.name for node in nodes if fits(size, node.capacity or {})}):
            return Obstacle("too-large", f"it asks for {format_resource(size)}, more than any node open to it has")
        short = sorted(
            {
                name
                for node, room in rooms
                if node.name in large
                for name in size
                if size[name] > (room or {}).get(name, 0)
            }
        )
        where = f"its required node {required} has no" if required else "no node open to it has"
        return Obstacle(
            "nodes", f"{where} room for {format_resource(size)}", None, sorted(large), short,
            lambda other: other.on_node in large and uses(other, short),
        )  # fmt: skip


def ready_placeholder(state: State, pod: Pod, size: Resource, application: Application) -> Obstacle | None:
    """A replacement takes nothing more from the queue, so a full queue does not explain its wait."""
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
    """None if it has a taint, and the pod's tolerations are unknown."""
    # If Kubernetes has no reason to close a node, the core's keeping it closed explains nothing.
    closed = node.schedulable is False and (node.info is None or node.info.cordoned or not node.info.ready)
    if closed and pod.required_node is None:
        return False
    if node.info is None or pod.info is None or admits(node.info, pod.info):
        return True
    untainted = replace(node.info, taints=[], cordoned=False)
    return None if not pod.info.complete and admits(untainted, pod.info) else False
