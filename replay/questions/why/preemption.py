"""For whom or for what a pod was preempted, and what it lost."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ykreplay.eventstore.model.events import Reserved
from ykreplay.eventstore.model.resources import Resource, format_resource
from ykreplay.eventstore.model.shortages import usage
from ykreplay.eventstore.model.times import SECOND, format_duration
from ykreplay.fsm.history import PodHistory, joined_pods
from ykreplay.fsm.state import Mark, Pod, State, latest, lineage
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.history.derived.chunks import narrowed, pods_in
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why.next_dump import state_at_time
from ykreplay.replay.scheduling.known_settings import KnownSettings

Purpose = Literal["guarantee", "required-node", "lowered-maximum"]

_RESERVES_WITHIN = 50  # events after its victim is chosen
_MAX_UNNAMED_VICTIMS = 10


class Standing(NamedTuple):
    """A queue's use beside its settings, when the victim was chosen. None is unknown."""

    queue: str
    used: Resource | None
    guaranteed: Resource | None
    maximum: Resource | None

    def against_guarantee(self) -> str:
        if self.used is None:
            return ""
        if not self.guaranteed:
            used = {name: amount for name, amount in self.used.items() if name != "pods"}
            guarantee = "" if self.guaranteed is None else ", and no guarantee"
            return f"{self.queue} had {format_resource(used)} in use{guarantee}"
        excess = [self.used.get(name, 0) - amount for name, amount in self.guaranteed.items()]
        if max(excess) > 0:
            side = "above"
        elif min(excess) < 0:
            side = "below"
        else:
            side = "at"
        return f"{self.queue} was {side} its guarantee ({usage(list(self.guaranteed), self.used, self.guaranteed)})"


@dataclass
class Preemption:
    victim: Pod
    lost: int | None  # how long the victim had run
    purpose: Purpose | None = None
    preemptor: Pod | None = None
    is_inferred: bool = False  # no line names the preemptor, which is the pod that had reserved the victim's node
    victims_queue: Standing | None = None
    preemptors_queue: Standing | None = None
    chain: list[Link] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Goes on from the victim's name."""
        what = "was a placeholder, and was preempted" if self.victim.placeholder else "was preempted"
        clauses = [f"{what}{self._for_what()}"]
        if self.purpose == "guarantee":
            clauses += [queue.against_guarantee() for queue in (self.preemptors_queue, self.victims_queue) if queue]
        if self.lost is not None and self.victim.placeholder:
            clauses.append(f"it had held its place for {format_duration(self.lost)}")
        elif self.lost is not None:
            clauses.append(f"it lost {format_duration(self.lost)} of running time")
        return "; ".join(filter(None, clauses))

    @property
    def lacks_guarantees(self) -> bool:
        queues = (self.victims_queue, self.preemptors_queue)
        return self.purpose == "guarantee" and any(queue is None or queue.guaranteed is None for queue in queues)

    def _for_what(self) -> str:
        if self.purpose == "lowered-maximum":
            queue = self.victims_queue
            text = f" for a lowered maximum of {queue.queue if queue else 'its queue'}"
            if queue and queue.used is not None and queue.maximum:
                text += f" ({usage(list(queue.maximum), queue.used, queue.maximum)})"
            return text
        if self.preemptor is None:
            return "; the evidence does not say for whom"
        text = f" by {self.preemptor.label}"
        if self.is_inferred:
            text = f", probably{text}"
        if self.purpose == "required-node":
            return f"{text}, which can run only on {self.victim.node or 'that node'}, as a DaemonSet's pod does"
        if self.purpose is None:
            return f"{text}, which had reserved {self.victim.node}"
        return f"{text} of {self.preemptors_queue.queue}" if self.preemptors_queue else text

    def to_json(self) -> dict[str, Any]:
        return {
            "victim": self.victim.label,
            "victim_uid": self.victim.uid,
            "placeholder": self.victim.placeholder,
            "preemptor": self.preemptor and self.preemptor.label,
            "preemptor_uid": self.preemptor and self.preemptor.uid,
            "inferred": self.is_inferred,
            "purpose": self.purpose,
            "victim_queue": self.victims_queue and self.victims_queue._asdict(),
            "preemptor_queue": self.preemptors_queue and self.preemptors_queue._asdict(),
            "lost_seconds": None if self.lost is None else self.lost / SECOND,
        }


def preemption_of(incident: Navigator, history: PodHistory, record: Pod | None = None) -> Preemption:
    """As things stood when it was chosen. `record` stands in if only kubectl's output has the pod."""
    state = state_at_time(incident, latest(history.preempted).seq)
    victim = state.pods.get(history.uid) or record or Pod(history.uid, name=history.name)
    chosen = victim.preempted_at or history.preempted
    victim.name = victim.name or history.name
    found = Preemption(victim, _time_run(history))
    found.chain = cite(chosen, f"{victim.short} is chosen as a victim")
    found.chain += cite(history.ended, f"the pod of {victim.short} ends")
    if found.lost is not None:
        found.chain += cite(history.started, f"{victim.short} is bound")
    found.victims_queue = _standing(state, victim, found.chain)
    if victim.quota_preempted:
        found.purpose = "lowered-maximum"
        return found
    if victim.preemptor:
        found.preemptor = state.pods.get(victim.preemptor) or Pod(victim.preemptor)
    else:
        found.preemptor, found.is_inferred = _reserver(incident, state, victim), True
    if found.preemptor is None:
        found.is_inferred = False
        return found
    preemptor = found.preemptor
    preemptor.name = preemptor.name or incident.naming.name(preemptor.uid)
    # Between queues the core logs the choice of each victim, and it never preempts so within one queue.
    is_in_same_queue = state.queue_of(victim) is not None and state.queue_of(victim) == state.queue_of(preemptor)
    if preemptor.required_node or is_in_same_queue:
        found.purpose = "required-node"
    elif victim.preempted_at:
        found.purpose = "guarantee"
    found.preemptors_queue = _standing(state, preemptor, found.chain)
    found.chain += cite(preemptor.asked_at, f"{preemptor.short} asks for {format_resource(preemptor.resource)}")
    found.chain += cite(preemptor.reserved_at, f"{preemptor.short} reserves {preemptor.reserved}")
    return found


def victims_of(incident: Navigator, pod: PodHistory, now: int) -> list[Preemption]:
    """The preemptions that made room for that pod."""
    if pod.asked is None or not pod.asked.time:
        return []
    since, until = pod.asked.time, pod.placed.time if pod.placed and pod.placed.time else now
    chunks = [narrowed(chunk, since, until) for chunk in incident.history_chunks()]
    chosen = {part.uid for part in pods_in(chunks, "preempted", range(since, until + 1))}
    victims = joined_pods(pods_in(chunks, "uid", chosen)) if chosen else []
    named = [victim for victim in victims if victim.preemptor == pod.uid]
    unnamed = [victim for victim in victims if victim.preemptor is None and pod.node in (None, victim.node)]
    found = (preemption_of(incident, victim) for victim in [*named, *unnamed[:_MAX_UNNAMED_VICTIMS]])
    return [one for one in found if one.preemptor and one.preemptor.uid == pod.uid]


def _time_run(history: PodHistory) -> int | None:
    start, end = history.started, history.left or history.preempted
    if start is None or end is None or not start.time or not end.time or history.found_running:
        return None
    return max(0, end.time - start.time)


def _reserver(incident: Navigator, state: State, victim: Pod) -> Pod | None:
    """A pod that needs one node has reserved it before it preempts there, and any other reserves it just after."""
    node = state.nodes.get(victim.node or "")
    if node is None:
        return None
    uids: list[str | None] = list(node.reservations)
    if victim.preempted_at:
        following = incident.ordered.between(state.seq, min(state.seq + _RESERVES_WITHIN, len(incident)))
        uids = [event.pod for event in following if isinstance(event, Reserved) and event.node == node.name][:1]
    waiting = [pod for uid in uids if (pod := state.pods.get(uid or "")) and pod.phase == "pending"]
    return max(waiting, key=lambda pod: pod.required_node == node.name, default=None)


def _standing(state: State, pod: Pod, chain: list[Link]) -> Standing | None:
    """Of the pod's queue or, if that has no guarantee, of the nearest above it that has one. Adds to the chain."""
    leaf, settings = state.queue_of(pod), KnownSettings(state)
    if leaf is None:
        return None
    guarantees = {path: found.guaranteed for path in lineage(leaf) if (found := settings.dumped(path))}
    path = next((path for path, amounts in guarantees.items() if amounts and not pod.quota_preempted), leaf)
    shown_at: Mark | None = state.queues[path].settings_at if path in state.queues else None
    if guarantees.get(path):
        chain += cite(shown_at, f"{path} is guaranteed {format_resource(guarantees[path])}")
    return Standing(path, state.queue_total(path), guarantees.get(path), settings.limit_of(path))
