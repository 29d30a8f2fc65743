"""Each pod as the evidence shows it: when it came, ran and went, and what it asked for."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from ykreplay.eventstore.model.observations import PodInfo, Taint
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.scenario.format.workload import PodSpec
from ykreplay.replay.scenario.from_incident.background import Background, rounded


@dataclass(eq=False, slots=True)
class ObservedPod:
    history: PodHistory
    info: PodInfo | None
    pod: PodSpec
    arrived: int
    ran: int | None  # None if it never did
    ended: int | None
    was_running: bool  # before the evidence begins
    eviction: int | None  # how long it took to leave its node, when the scheduler asked it to

    @property
    def is_placeholder(self) -> bool:
        history = self.history
        if history.placeholder is not None:
            return history.placeholder
        return history.ending in ("replaced", "timed-out") or "/tg-" in (history.name or "")

    @property
    def finished(self) -> bool:
        """It ran, and ended by itself or at its owner's wish."""
        by_itself = self.history.ending in ("finished", "failed", "restart")
        return self.ran is not None and self.ended is not None and by_itself

    @property
    def kind(self) -> Hashable:
        return tuple(sorted(self.pod.size.items()))


class Names:
    """Gives each pod its name in the scenario. A name that is used again gets a number."""

    def __init__(self) -> None:
        self.by_uid: dict[str, str] = {}
        self._uses: Counter[str] = Counter()

    def give(self, uid: str, name: str | None) -> str:
        name = "-".join((name or f"default/pod-{uid[:8]}").split())
        name = name if "/" in name else f"default/{name}"
        self._uses[name] += 1
        self.by_uid[uid] = name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"
        return self.by_uid[uid]


def bare(resource: Resource | None) -> Resource:
    return {name: amount for name, amount in (resource or {}).items() if name != "pods" and amount > 0}


def _time(*marks: Mark | None) -> int | None:
    return next((mark.time for mark in marks if mark and mark.time), None)


def lives_of(histories: list[PodHistory], seen: Background, names: Names) -> list[ObservedPod]:
    """Every pod of an application, in the order of arrival."""
    histories = histories + _never_mentioned(histories, seen)
    lives = sorted(
        (_life(history, seen) for history in histories if history.application), key=lambda life: life.arrived
    )
    for life in lives:
        if not life.is_placeholder:
            life.pod.name = names.give(life.history.uid, life.history.name or (life.info.name if life.info else None))
    _borrow_constraints(lives, seen)
    _borrow_sizes(lives, seen)
    return lives


def _never_mentioned(histories: list[PodHistory], seen: Background) -> list[PodHistory]:
    """The pods that only a dump or list shows, such as one held for its gang since before the log begins."""
    known = {history.uid for history in histories}
    return [
        PodHistory(uid=info.uid, run=0, name=info.name, application=info.application)
        for info in seen.infos.values()
        if info.uid not in known and info.ours and info.live and not (info.node or info.placeholder)
    ]


def _life(history: PodHistory, seen: Background) -> ObservedPod:
    info = seen.infos.get(history.uid)
    arrived = max(_time(history.added) or _time(history.asked) or (info.created if info else 0), seen.start)
    ended = _time(history.ended, history.released) if history.ending else None
    if history.ending == "restart" and ended:
        # A run that went on to submit applications would have found it again, had it still been there.
        if seen.ticks and seen.ticks[-1] > ended:
            seen.assumed.add("A restart did not find {} again, taken to have ended just before it.", "pod")
        else:
            ended = None
    is_known_placed = history.placed is not None and not (history.ending == "failed" and not history.bound)
    ran = _time(history.bound, history.placed) if is_known_placed else None
    was_running = ran is None and (is_known_placed or (history.ending == "finished" and not history.asked))
    pod = PodSpec(
        "", bare(history.resource or (info.resource if info else None)), history.group, priority=history.priority or 0
    )
    pod.required_node = seen.required_nodes.get(history.uid)
    if was_running:
        ran, pod.node = arrived, history.node
    if info:
        _constrain(pod, info, seen)
    evicted = _time(history.evicted)
    eviction = rounded(ended - evicted) if ended and evicted and history.placed else None
    if history.ending == "preempted":
        pod.grace = eviction or 0
    if history.ending == "failed" and not history.bound and history.placed:
        seen.left_out.add("The failed bindings of {}.", "pod", "failed bindings")
    return ObservedPod(history, info, pod, arrived, ran, ended, was_running, eviction)


def _constrain(pod: PodSpec, info: PodInfo, seen: Background) -> None:
    pod.group, pod.priority = pod.group or info.group, info.priority or pod.priority
    pod.preempts = info.preemption_policy != "Never"
    pod.selector, pod.affinity = info.selector, info.node_terms
    # Kubernetes gives every pod these two, and they play no part in placing it.
    defaults = [(f"node.kubernetes.io/{key}", "NoExecute") for key in ("not-ready", "unreachable")]
    pod.tolerations = [found for found in info.tolerations if (found.key, found.effect) not in defaults]
    if info.phase == "Failed":
        pod.ending = "failed"
    else:
        pod.ending = "deleted" if info.deleted else "succeeded"
    pins = [need for term in info.node_terms for need in term if (need.key, need.operator) == ("metadata.name", "In")]
    if info.controller == "DaemonSet" and pins and pins[0].values:
        pod.required_node = pins[0].values[0]
    for uses, what in (
        (info.pod_rules, "Pod affinity, topology spread or host ports"),
        (info.claims, "Volume claims"),
        (info.gated, "Scheduling gates"),
    ):
        if uses:
            seen.left_out.add(what + ", which {} had.", "pod")


def _borrow_constraints(lives: list[ObservedPod], seen: Background) -> None:
    """Takes a pod to be like its twin, since a log has no constraints and a dump no tolerations."""
    twins = {(life.history.application, life.kind): life for life in lives if life.info and not life.is_placeholder}
    taints = {
        name: [
            t for t in found[-1].info.taints if t.effect != "PreferNoSchedule" and "node.kubernetes.io/" not in t.key
        ]
        for name, found in seen.nodes.items()
    }
    needed: dict[Hashable, list[Taint]] = {}
    for life in lives:
        if life.history.placed and not (life.info and life.info.complete):
            known = needed.setdefault((life.history.application, life.kind), [])
            known += [taint for taint in taints.get(life.history.node or "", ()) if taint not in known]
    for life in lives:
        pod, key = life.pod, (life.history.application, life.kind)
        if life.info is None and (twin := twins.get(key)) and not twin.pod.required_node:
            pod.selector, pod.affinity, pod.tolerations = twin.pod.selector, twin.pod.affinity, twin.pod.tolerations
            pod.priority, pod.preempts = pod.priority or twin.pod.priority, twin.pod.preempts
        elif life.info is None and not life.is_placeholder:
            seen.assumed.add("No dump or pod list shows {}, taken to have no selector and no priority.", "pod")
        if needed.get(key) and not pod.tolerations:
            pod.tolerations = needed[key]
            seen.assumed.add("Tolerations are unknown for {}, taken to tolerate the nodes that were used.", "pod")


def _borrow_sizes(lives: list[ObservedPod], seen: Background) -> None:
    """Gives a likely size to pods that made no ask, such as those held for their gang."""
    unsized = [life for life in lives if life.history.resource is None and life.info is None]
    if not unsized:
        return
    usual: dict[Hashable, Counter[Hashable]] = {}
    sizes: dict[Hashable, Resource] = {}
    for life in lives:
        if life.history.resource is not None:
            sizes[life.kind] = life.pod.size
            for key in _peer_groups(life):
                usual.setdefault(key, Counter())[life.kind] += 1
    for life in unsized:
        if counts := next((usual[key] for key in _peer_groups(life) if key in usual), None):
            life.pod.size = sizes[counts.most_common(1)[0][0]]
        seen.assumed.add("The size of {} is unknown; the commonest in its application or queue stands in.", "pod")


def _peer_groups(life: ObservedPod) -> tuple[Hashable, ...]:
    return ("application", life.history.application), ("queue", life.history.queue), None
