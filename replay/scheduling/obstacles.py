"""What stands between a pending ask and a node, as far as the evidence tells."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import effective_queue, settings_of
from ykreplay.eventstore.model.releases import STATE_AWARE_SORTING, USER_LIMITS
from ykreplay.eventstore.model.resources import (
    Resource,
    exceeded,
    fits,
    format_resource,
    total,
    without_zeros,
)
from ykreplay.eventstore.model.shortages import shortage_in, usage
from ykreplay.eventstore.model.times import MINUTE
from ykreplay.fsm.state import Application, GivenConfiguration, Mark, Node, Pod, State, lineage, within
from ykreplay.replay.preflight import in_force
from ykreplay.replay.scheduling import limits
from ykreplay.replay.scheduling.eligibility import admits

Kind = Literal[
    "queue", "user-limit", "applications", "policy", "nodes", "too-large", "ineligible", "reservation", "predicate",
    "nothing", "unknown",
]  # fmt: skip

Answer = TypeVar("Answer")

NEEDS_DUMP = "a state dump"
ASSUMED = "the given configuration is assumed to have been in force"
# The key of a queue's configuration that sets each kind of limit.
_LIMITED = {
    "queue": "max", "too-large": "max", "applications": "maxapplications", "user-limit": "limits",
    "policy": "properties",
}  # fmt: skip
_RUNNING = ("Starting", "Running")


@dataclass(eq=False)
class Obstacle:
    kind: Kind
    text: str
    queue: str | None = None
    nodes: list[str] = field(default_factory=list)
    short_of: list[str] = field(default_factory=list)  # resource names
    holds: Callable[[Pod], bool] = lambda _: False  # whether a pod has some of what is needed
    evidence: Mark | None = None
    assumed_line: int = 0  # of the given configuration, if the limit is known only from that
    # Where nothing is known to be in the way:
    unknowns: list[str] = field(default_factory=list)
    room_since: int = 0


def _uses(pod: Pod, names: list[str]) -> bool:
    return pod.resource is None or any(pod.resource.get(name) for name in names)


class Survey:
    """Valid while the state stands still. Asks of one shape share one pass over the nodes."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.used = cache(state.queue_total)
        self._assumed_settings = cache(self._settings_on_paper)
        self._known: dict[Hashable, Any] = {}
        self._usage_under = cache(self._usage_under_limit)

    def once(self, key: Hashable, work_out: Callable[[], Answer]) -> Answer:
        if key not in self._known:
            self._known[key] = work_out()
        answer: Answer = self._known[key]
        return answer

    def obstacle(self, pod: Pod) -> Obstacle:
        found = self._obstacle(pod)
        by_limit = found.kind in _LIMITED and found.evidence is None and found.queue
        if by_limit and (source := self.assumed_source(found.queue or "", _LIMITED[found.kind])):
            found.evidence, found.assumed_line = source
        return found

    def _obstacle(self, pod: Pod) -> Obstacle:
        state, application = self.state, self.state.application_of(pod)
        if application is None or application.queue is None or pod.resource is None:
            return self._refusal(pod) or Obstacle("unknown", "its size or queue is unknown", unknowns=[NEEDS_DUMP])
        if ready := self._ready_placeholder(pod, pod.resource, application):
            return self._refusal(pod) or ready
        paths = lineage(application.queue)
        for path in paths:
            if found := self._in_queue(pod.resource, application, path):
                return found
        allowances = limits.allowances(self._settings, application.queue, application.user, self._group_of(application))
        for allowance in allowances if state.may_be(USER_LIMITS) else ():
            if found := self._under_limit(pod.resource, application, allowance):
                return found
        # Where the limits are known they have been counted above, and the scheduler's own count may be the fault.
        if application.held_by and application.state == "Accepted" and any(map(self._is_uncharted, paths)):
            by, mark = next(iter(application.held_by.items()))
            return self._too_many(application, application.queue, f"its {by} runs as many applications as it may", mark)
        on_nodes = self._on_nodes(pod, pod.resource)
        if on_nodes.kind not in ("nothing", "unknown"):
            return on_nodes
        # Root's maximum is the nodes' sum, so it refuses a pod that a node has room for only if its total is wrong.
        if on_nodes.kind == "nothing" and (found := self._over_maximum(pod.resource, "root")):
            return found
        if refusal := self._refusal(pod):
            return refusal
        if (backed_off := application.backed_off_at) and backed_off.time > state.clock - 2 * MINUTE:
            text = "the scheduler backs off from its application, as too many of its asks find no node"
            return Obstacle("policy", text, application.queue, evidence=backed_off)
        unknowns = list(on_nodes.unknowns)
        if any(self._is_uncharted(path) for path in paths):
            whole = self._assumed and self.used(application.queue) is not None
            unknowns.insert(
                0, "whether the given configuration was in force" if whole else f"the limits of {application.queue}"
            )
        limited = [path for path in paths if (s := self._settings(path)) and path != "root" and (s.maximum or s.limits)]
        gains = [self._roomier.get(path, 0) for path in limited]
        since = max(on_nodes.room_since, *gains, state.configured_at.time if state.configured_at else 0)
        return Obstacle(
            on_nodes.kind, on_nodes.text, application.queue, on_nodes.nodes, unknowns=unknowns, room_since=since
        )

    @cached_property
    def _roomier(self) -> dict[str, int]:
        """When each queue, or one below it, last gained room."""
        queues = sorted(self.state.queues.values(), key=lambda queue: queue.roomier)
        return {path: queue.roomier for queue in queues for path in lineage(queue.path)}

    def _ready_placeholder(self, pod: Pod, size: Resource, application: Application) -> Obstacle | None:
        """A replacement takes nothing more from the queue, so a full queue does not explain its wait."""
        if pod.placeholder or pod.group is None or pod.info is None or pod.info.pod_rules:
            return None
        for other in self.state.pods_of(application):
            free = other.phase == "allocated" and not (other.partner or other.release_asked_at or other.gone)
            node = self.state.nodes.get(other.node or "")
            same = other.placeholder and other.group == pod.group and fits(size, other.resource or {})
            if free and same and node and node.info and _is_open_to(node, pod) and other.phase_at:
                text = f"its placeholder {other.short} is ready"
                return Obstacle("nothing", text, application.queue, [node.name], room_since=other.phase_at.time)
        return None

    def holders(self, obstacle: Obstacle) -> list[Pod]:
        return [pod for pod in self.state.pods.values() if obstacle.holds(pod)]

    def _settings(self, path: str) -> QueueSettings | None:
        return self._dumped_settings(path) or self._assumed_settings(path)

    def _dumped_settings(self, path: str) -> QueueSettings | None:
        return queue.settings if (queue := self.state.queues.get(path)) else None

    @cached_property
    def _assumed(self) -> GivenConfiguration | None:
        return in_force.assumed(self.state)

    def _is_leaf(self, path: str) -> bool:
        return path not in self.once("parents", lambda: {up for own in self.state.queues for up in lineage(own)[1:]})

    def _settings_on_paper(self, path: str) -> QueueSettings | None:
        if self._assumed is None:
            return None
        partition, release = self._assumed.configuration.partition, in_force.likeliest_release(self.state)
        return settings_of(partition, path, release, self._is_leaf(path))

    def limit_of(self, path: str) -> Resource | None:
        """The state's or, failing that, the given configuration's."""
        known = self.state.limit_of(path)
        return settings.maximum if known is None and path != "root" and (settings := self._settings(path)) else known

    def assumed_source(self, path: str, key: str = "max") -> tuple[Mark, int] | None:
        """The file and line of a queue's setting, if nothing but the given configuration tells of it."""
        known = self.state.limit_of(path) is not None or path == "root" if key == "max" else self._dumped_settings(path)
        if known or self._assumed is None:
            return None
        queue = effective_queue(self._assumed.configuration.partition, path)
        return self._assumed.at, queue.line_of(key) or self._assumed.configuration.line

    def _is_uncharted(self, path: str) -> bool:
        """What is only assumed does not count: it proves nothing, and the scheduler's own word beats it."""
        return self._dumped_settings(path) is None or not self.state.whole or self.used(path) is None

    def _refusal(self, pod: Pod) -> Obstacle | None:
        """The scheduler's own word holds until it takes it back, unless its limits are known and say otherwise."""
        path, said = self.state.queue_of(pod), pod.refused_at
        if pod.refusal_cause == "predicate":
            return Obstacle("predicate", f"Kubernetes refuses it: {pod.refusal}", evidence=said)
        if pod.refusal_cause == "no-victims" and not self.state.is_watched:
            return Obstacle("nodes", "its required node is full, and has no pod that it may preempt", evidence=said)
        if pod.refusal_cause == "no-node" and not self.state.whole:
            return Obstacle("nodes", "it fits its queue, and the scheduler finds no node for it", evidence=said)
        if pod.refusal_cause not in ("queue", "user") or (path and not any(map(self._is_uncharted, lineage(path)))):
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

    # Queues

    def _over_maximum(self, size: Resource, path: str) -> Obstacle | None:
        maximum, used = self.limit_of(path), self.used(path)
        if used is None and not self.state.is_watched:  # the pods that a paste shows may be enough to fill it
            used = total(*(queue.allocated for queue in self.state.subtree(path)))
        if not maximum or used is None or not (names := exceeded(size, used, maximum)):
            return None
        evidence = queue.settings_at if (queue := self.state.queues.get(path)) else None
        if exceeded(size, {}, maximum):
            text = f"it asks for {format_resource(size)}, more than the maximum of {path}"
            return Obstacle("too-large", text, path, evidence=evidence)
        return Obstacle(
            "queue", f"{path} is full ({usage(names, used, maximum)})", path, [], names,
            lambda other: within(other.in_queue, path) and _uses(other, names), evidence,
        )  # fmt: skip

    def _in_queue(self, size: Resource, application: Application, path: str) -> Obstacle | None:
        queue = self.state.queues.get(path)
        if queue is None:
            return None
        if path != "root" and (found := self._over_maximum(size, path)):
            return found
        if (settings := self._settings(path)) is None:
            return None
        if settings.stopped:
            return Obstacle("policy", f"{path} is stopped", path, evidence=queue.settings_at)
        if application.state != "Accepted":
            return None
        if not limits.may_start(settings.max_applications, self._running(path), application.id):
            text = f"{path} runs its maximum of {settings.max_applications} application"
            return self._too_many(application, path, text + "s" * (settings.max_applications > 1), queue.settings_at)
        if settings.one_at_a_time and path == application.queue and self._starts_first(application, path):
            return Obstacle("policy", f"{path} starts one application at a time", path, evidence=queue.settings_at)
        return None

    def _starts_first(self, application: Application, path: str) -> bool:
        others = (other for other in self._by_queue[path] if other is not application)
        return self.state.may_be(STATE_AWARE_SORTING) and any(o.state in ("Starting", "Accepted") for o in others)

    @cached_property
    def _by_queue(self) -> dict[str, list[Application]]:
        found: dict[str, list[Application]] = {}
        for application in self.state.applications.values():
            for path in lineage(application.queue) if application.alive and application.queue else []:
                found.setdefault(path, []).append(application)
        return found

    @cached_property
    def _holding(self) -> dict[str | None, Resource]:
        held: dict[str | None, Resource] = {}
        for pod in self.state.pods.values():
            if pod.in_queue:
                held[pod.application] = total(held.get(pod.application), pod.resource)
        return held

    def _running(self, path: str) -> set[str]:
        def counts(found: Application) -> bool:
            reserves = (pod.reserved for pod in self.state.pods_of(found))
            begun = found.admitted or found.id in self._holding or any(reserves)
            return found.state in _RUNNING or (begun and found.state != "Completing")

        return self.once(("running", path), lambda: {a.id for a in self._by_queue.get(path, []) if counts(a)})

    def _too_many(self, application: Application, path: str, text: str, evidence: Mark | None) -> Obstacle:
        def holds(other: Pod) -> bool:
            return within(other.in_queue, path) and other.application != application.id

        return Obstacle("applications", text, path, holds=holds, evidence=evidence)

    def _group_of(self, application: Application) -> str | None:
        groups = application.user_groups
        return application.charged_group or limits.charged_group(self._settings, application.queue or "root", groups)

    def _usage_under_limit(self, path: str, of_group: bool, name: str) -> tuple[set[str], Resource]:
        """The applications that share an allowance, and what they hold."""
        inside = self._by_queue.get(path, [])
        sharing = {other.id for other in inside if name == (self._group_of(other) if of_group else other.user)}
        return sharing, total(*map(self._holding.get, sharing))

    def _under_limit(self, size: Resource, application: Application, allowance: limits.Allowance) -> Obstacle | None:
        path, of_group, name, limit = allowance
        who, (sharing, used) = f"{'group' if of_group else 'user'} {name}", self._usage_under(path, of_group, name)
        # A reservation gives an application its place in a queue, but not with its user.
        running = sharing & (self._running(path) - {application.id} | self._holding.keys())
        if names := exceeded(size, used, without_zeros(limit.resource) and limit.resource):
            text = f"{who} is at the limit in {path} ({usage(names, used, limit.resource)})"
        elif application.state == "Accepted" and not limits.may_start(limit.applications, running, application.id):
            text = f"{who} runs the maximum of {limit.applications} applications in {path}"
        else:
            return None
        return Obstacle(
            "user-limit", text, path, [], names,
            lambda other: other.in_queue is not None and other.application in sharing,
            self.state.queues[path].settings_at,
        )  # fmt: skip

    # Nodes

    def _on_nodes(self, pod: Pod, size: Resource) -> Obstacle:
        info = pod.info
        rules = info and msgspec.json.encode(
            (info.selector, info.node_terms, info.tolerations, info.pod_rules, info.claims, info.complete)
        )
        # A pod's own reservation sets it apart only once that node has room.
        room = self._rooms.get(pod.reserved or "")
        shape = (tuple(size.items()), pod.required_node, room is not None and fits(size, room) and pod.uid, rules)
        return self.once(shape, lambda: self._scan_nodes(pod, size))

    @cached_property
    def _rooms(self) -> dict[str, Resource | None]:
        return {name: node.available for name, node in self.state.nodes.items()}

    def _is_held(self, node: Node) -> bool:
        """By a pod that waits for room there. A reservation of any other pod explains nothing."""
        reservers = (self.state.pods[uid] for uid in node.reservations)
        return any(pod.phase == "pending" and not pod.gone for pod in reservers)

    def _scan_nodes(self, pod: Pod, size: Resource) -> Obstacle:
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
            lambda other: other.on_node in large and _uses(other, short),
        )  # fmt: skip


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
