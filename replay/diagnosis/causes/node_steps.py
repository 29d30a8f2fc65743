"""The steps of nodes, and of the pods of other schedulers on them."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.resources import Resource, minus
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import State
from ykreplay.replay.diagnosis.causes import steps
from ykreplay.replay.diagnosis.causes.life import NO_BOOKS, UNNAMED, Life, LifeStep, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.drift import Book

OF_NODES = (e.NodeAdded, e.NodeRemoved, e.NodeResized, e.ClusterResized, e.NodeSchedulable)
OF_FOREIGN_PODS = (e.ForeignPodAdded, e.ForeignPodRemoved, e.ForeignPodResized, e.ForeignPodSkipped, e.OrphanAdopted)

_OCCUPYING = frozenset[Book]({"occupied"})
_IN_CLUSTER = frozenset[Book]({"capacity"})


class NodeSteps:
    """For one run."""

    def __init__(self, lives: Lives, state: State) -> None:
        self._lives, self._state = lives, state
        self._capacities: dict[str, Resource | None] = {}
        self._open: dict[str, bool] = {}
        self._unnamed: dict[tuple[str | None, frozenset[tuple[str, int]]], list[Life]] = {}  # by node and size

    def take(self, event: e.Event, name: str) -> None:
        node, known = self._state.nodes.get(name), self._capacities.get(name)
        life, trait, amount = self._lives.current_or_new("node", name), None, None
        if isinstance(event, e.NodeAdded):
            life.seen_from_start, trait = True, steps.trait_of(event)
        elif isinstance(event, e.NodeRemoved):
            trait, amount = steps.trait_of(event), known
            self._open.pop(name, None)
        elif isinstance(event, e.NodeSchedulable):
            trait = self._cordon_step(life, event)
        elif node and node.capacity and known and node.capacity != known:
            amount = minus(node.capacity, known)
            trait = steps.GROWS if max(amount.values(), default=0) > 0 else steps.SHRINKS
        self._capacities[name] = node.capacity if node else None
        if trait:
            life.steps.append(LifeStep(trait, event.seq, event.time, _IN_CLUSTER if node else NO_BOOKS, amount=amount))

    def _cordon_step(self, life: Life, event: e.NodeSchedulable) -> Trait | None:
        """A node that is added closed, and then opened, has not been cordoned."""
        was_open = self._open.get(life.key)
        is_new = bool(life.steps) and was_open is None and event.time - life.steps[-1].time < SECOND
        if is_new and not event.schedulable:
            return None
        self._open[life.key] = event.schedulable
        if event.schedulable:
            return steps.UNCORDONED if was_open is False else None
        return steps.CORDONED

    def take_foreign(self, event: e.Event) -> None:
        key = event.pod or event.alias
        life = self._lives.current_or_new("foreign pod", key) if key else self._by_size(event)
        if life is None:
            return
        if not life.steps:
            life.seen_from_start = self._watched_from_start or not isinstance(event, e.ForeignPodRemoved)
        life.host = event.node
        books, change = life.books, None
        if isinstance(event, e.ForeignPodAdded):
            books, change, life.counted = _OCCUPYING, event.resource, event.resource
        elif isinstance(event, e.ForeignPodRemoved):
            books, change = NO_BOOKS, minus({}, event.resource or {})
            life.counted = life.counted or event.resource
        elif isinstance(event, e.ForeignPodResized):
            change = event.delta
        life.steps.append(LifeStep(steps.trait_of(event), event.seq, event.time, books, event.node or "", change))

    @property
    def _watched_from_start(self) -> bool:
        return self._state.started_at == self._state.known_since

    def _by_size(self, event: e.Event) -> Life | None:
        """Up to 1.4 a line names only the node. Pods of one size on it cannot be told apart, and need not be."""
        if not isinstance(event, e.ForeignPodAdded | e.ForeignPodRemoved):
            return None
        alike = self._alike(event.node, event.resource)
        if isinstance(event, e.ForeignPodRemoved) and alike:
            return next((life for life in alike if life.books), alike[-1])
        alike.append(self._lives.begin("foreign pod", f"{UNNAMED} {event.seq}"))
        return alike[-1]

    def _alike(self, node: str | None, size: Resource | None) -> list[Life]:
        return self._unnamed.setdefault((node, frozenset((size or {}).items())), [])

    def lives_of(self, info: PodInfo, dump: e.DumpTaken | None) -> list[Life]:
        """For a foreign pod that a snapshot has, and no line has named."""
        if info.ours or info.node is None:
            return []
        unclaimed = [life for life in self._alike(info.node, info.resource) if life.info is None]
        if unclaimed:
            life = max(unclaimed, key=lambda one: bool(one.books))
        elif dump and info.live and self._state.log_time:
            life = self._lives.begin("foreign pod", info.name)
            life.host, life.seen_from_start = info.node, self._watched_from_start
            life.steps.append(LifeStep(steps.UNCOUNTED, dump.seq, min(info.changed, dump.time) or dump.time))
        else:
            return []
        self._lives.by_key[info.uid] = [life]
        return [life]
