"""The steps of pods. An event is a step of each pod that the fold touches as it applies the event."""

from functools import cache

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource, minus
from ykreplay.fsm.state import Application, Pod, State
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.causes import steps
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.drift import Book
from ykreplay.replay.diagnosis.findings import Link

_BOOKS_OF_PODS: tuple[Book, ...] = ("pending", "application", "node", "queue", "preempting")


class PodSteps:
    """For one run."""

    def __init__(self, lives: Lives, state: State) -> None:
        self._lives, self._state = lives, state
        self._ended: set[Life] = set()
        self._reserved: dict[Life, str | None] = {}  # the node that each reserved last
        self.by_name: dict[str, Life] = {}

    def life_of(self, pod: Pod) -> Life:
        life = self._lives.current_or_new("pod", pod.uid)
        if life.pod is None:
            life.pod = pod
        if life.application is None and pod.application:
            life.application = self._lives.current_or_new("application", pod.application)
            life.application.pods.append(life)
        if pod.name:
            self.by_name[pod.name] = life
        return life

    def see_in_dump(self, pod: Pod) -> None:
        life = self.life_of(pod)
        life.counted = pod.resource
        if not life.steps:
            life.books_before = _books_of(pod)

    def take(self, event: e.Event, pod: Pod) -> None:
        life = self.life_of(pod)
        before, books = life.books, _books_of(pod)
        if not life.steps:
            life.seen_from_start = isinstance(event, e.PodAdded | e.AskAdded)

        def add(trait: Trait, detail: str = "", amount: Resource | None = None) -> None:
            life.steps.append(LifeStep(trait, event.seq, event.time, books, detail, amount))

        if isinstance(event, e.NodeRemoved):
            add(steps.NODE_LOST if "node" in before else steps.RESERVED_NODE_LOST, event.node or "")
        elif isinstance(event, e.PlaceholderReplaced) and not pod.placeholder:
            add(steps.TAKES_PLACE)
            if life.partner and life.partner.size and life.size and (spare := minus(life.partner.size, life.size)):
                add(steps.SMALLER_THAN_PLACEHOLDER, amount=spare)
            if life.partner and life.partner.node != life.node:
                add(steps.AWAY_FROM_PLACEHOLDER)
        elif isinstance(event, e.PodResized):
            add(steps.trait_of(event), amount=minus(event.resource or {}, life.counted or {}))
        elif isinstance(event, e.Preempted):
            add(steps.trait_of(event), self._take_preemptor(event))
        elif isinstance(event, e.ReleaseRequested) and event.termination == steps.PREEMPTION and not pod.preempted_at:
            add(steps.PREEMPTED_FOR_NODE)
            life.steps[-1].caused_by = self._reserver_of(pod.node)
        elif isinstance(event, e.Allocated | e.Reserved | e.AllocationReleased):
            add(steps.trait_of(event), event.node or "")
            if isinstance(event, e.Allocated) and self._reserved.pop(life, event.node) != event.node:
                add(steps.AWAY_FROM_RESERVATION, event.node or "")
        elif event.pod or books != before:
            add(steps.trait_of(event))
        if pod.ended_at and life not in self._ended:
            self._ended.add(life)
            for circumstance in _circumstances(pod, self._state):
                add(steps.ends_while(circumstance))
        self._learn(life, pod, event)

    def _learn(self, life: Life, pod: Pod, event: e.Event) -> None:
        life.counted = pod.resource
        if isinstance(event, e.AskAdded) and life.application:
            life.application.owner = event.user
        if isinstance(event, e.Reserved):
            self._reserved[life] = event.node
        if isinstance(event, e.ReplacementStarted) and pod.partner:
            life.partner = self.life_of(self._state.pods[pod.partner])

    def _take_preemptor(self, event: e.Preempted) -> str:
        """Gives the victim's words for it."""
        preemptor = self._lives.current("pod", event.peer)
        if preemptor is None:
            return ""
        preemptor.steps.append(LifeStep(steps.PREEMPTS, event.seq, event.time, preemptor.books))
        return f"for {preemptor.name}"

    def _reserver_of(self, name: str | None) -> Link | None:
        """No line names the victims of a pod that requires its node. It is the one that has reserved that node."""
        node = self._state.nodes.get(name or "")
        if node is None:
            return None
        for uid in node.reservations:
            pod = self._state.pods[uid]
            if pod.reserved_at:
                text = f"{pod.short} reserves {name}, and preempts to make room there"
                return Link(pod.reserved_at.seq, pod.reserved_at.time, text, inferred=True)
        return None


def _books_of(pod: Pod) -> frozenset[Book]:
    in_queue = pod.in_queue is not None
    is_victim = in_queue and (pod.preempted_at is not None or pod.termination == steps.PREEMPTION)
    return _books(pod.phase == "pending", pod.phase == "allocated", pod.on_node is not None, in_queue, is_victim)


@cache
def _books(*counted: bool) -> frozenset[Book]:
    return frozenset(book for book, is_counted in zip(_BOOKS_OF_PODS, counted, strict=True) if is_counted)


def _circumstances(pod: Pod, state: State) -> list[str]:
    """What is out of the ordinary about a pod and its surroundings just now."""
    node, application = state.nodes.get(pod.on_node or ""), state.application_of(pod)
    queue = state.queues.get(state.queue_of(pod) or "")
    circumstances = {
        "it waits for a node": pod.phase == "pending",
        "it has a node reserved": pod.reserved is not None,
        "it is replacing its placeholder": pod.phase == "replacing",
        "it is being bound": pod.phase == "allocated" and pod.bound_at is None and pod.added_at is not None,
        "the shim holds it back": pod.phase_at is None and pod.added_at is not None,
        "its node is cordoned": node is not None and node.schedulable is False,
        "its node is reserved for another pod": node is not None and bool(node.reservations),
        "its node is over its capacity": node is not None and min((node.available or {}).values(), default=0) < 0,
        "its queue is draining": queue is not None and queue.status == "Draining",
        "its application is not running": pod.phase == "allocated" and not _is_running(application),
    }
    return [circumstance for circumstance, holds in circumstances.items() if holds]


def _is_running(application: Application | None) -> bool:
    return application is None or application.state is None or application.state in Core.running
