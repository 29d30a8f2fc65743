"""The nodes, and for each shape of pod the one that the core would come to first."""

from collections.abc import Collection
from heapq import heapify, heappop, heappush
from itertools import takewhile
from typing import Any

from ykreplay.eventstore.model.observations import NodeInfo, PodInfo
from ykreplay.eventstore.model.resources import Resource, fits, minus, total
from ykreplay.replay.scenario.model.entities import Host, Shape
from ykreplay.replay.scheduling.eligibility import admits
from ykreplay.replay.scheduling.order import node_rank, reservation_rank

_ANYTHING = PodInfo("", "")


def is_open_to(host: Host, shape: Shape) -> bool:
    admitted = shape.admitted.get(host.kind)
    if admitted is None:
        admitted = shape.admitted[host.kind] = admits(host.info, shape.constraints)
    return admitted


class Hosts:
    """Finds a node for a shape. Each shape has a heap of nodes, which is brought up to date only when it is asked."""

    def __init__(self) -> None:
        self.by_name: dict[str, Host] = {}
        self.capacity: Resource = {}
        self.unreserved: dict[Host, None] = {}  # the last changed comes last
        self._version = 0
        self._policy = "fair"
        self._weights: dict[str, float] = {}
        self._any = Shape({}, _ANYTHING, 0, None)

    def sort_by(self, policy: str, weights: dict[str, float]) -> None:
        self._policy, self._weights = policy, weights
        for host in self.by_name.values():
            self.changed(host)

    def put(self, info: NodeInfo) -> Host:
        """Adds a node, or gives one a new description."""
        host = self.by_name.setdefault(info.name, Host(NodeInfo(info.name), 0, {}))
        growth = minus(info.allocatable, host.info.allocatable)
        host.available, self.capacity = total(host.available, growth), total(self.capacity, growth)
        host.info, host.kind = info, self._version
        self.changed(host)
        return host

    def remove(self, host: Host) -> None:
        del self.by_name[host.info.name]
        self.capacity = minus(self.capacity, host.info.allocatable)
        self.changed(host)

    def changed(self, host: Host) -> None:
        self._version = host.version = self._version + 1
        self.unreserved.pop(host, None)
        if not host.reservations and host.info.name in self.by_name:
            host.rank = node_rank(self._policy, self._weights, host.info.allocatable, host.available)
            self.unreserved[host] = None

    def with_room(self, shapes: Collection[Shape]) -> set[Shape]:
        """The shapes that fit on some unreserved node."""
        if len(self.unreserved) > 2:
            return {shape for shape in shapes if self.offer(shape)[1]}
        # A full cluster has one or two, and looking at them directly saves 6% of an overloaded run.
        return {
            shape
            for host in self.unreserved
            for shape in shapes
            if fits(shape.size, host.available) and is_open_to(host, shape)
        }

    def offer(self, shape: Shape) -> tuple[Host | None, bool]:
        """The first unreserved node that it fits on or, failing that, the one that it may reserve."""
        if shape.answered != self._version:
            shape.answer, shape.answered = self._answer(shape), self._version
        return shape.answer

    def _answer(self, shape: Shape) -> tuple[Host | None, bool]:
        first = self._best(self._any)
        if first is None:
            return None, False
        if fits(shape.size, first[-1].available) and is_open_to(first[-1], shape):
            return first[-1], True
        best = self._best(shape)
        # The core asks Kubernetes only about its best candidate for a reservation, and gives up if that is refused.
        return (best[-1], not best[0]) if best and is_open_to(best[-1], shape) else (None, False)

    def _best(self, shape: Shape) -> Any:
        offers = shape.offers
        if shape.seen != self._version:
            if len(offers) > 2 * len(self.unreserved) + 8:
                offers[:] = filter(None, (self._offer(host, shape) for host in self.unreserved))
                heapify(offers)
            else:
                for host in takewhile(lambda host: host.version > shape.seen, reversed(self.unreserved)):
                    if offer := self._offer(host, shape):
                        heappush(offers, offer)
            shape.seen = self._version
            while offers and offers[0][-2] != offers[0][-1].version:
                heappop(offers)
        return offers[0] if offers else None

    def _offer(self, host: Host, shape: Shape) -> Any:
        if shape is self._any or (fits(shape.size, host.available) and is_open_to(host, shape)):
            return False, 0.0, host.rank, host.info.name, host.version, host
        if fits(shape.size, host.info.allocatable):
            return True, reservation_rank(shape.size, host.available), host.rank, host.info.name, host.version, host
        return None
