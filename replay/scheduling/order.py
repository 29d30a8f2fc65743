"""The order in which the core tries queues, applications, asks and nodes. A lower rank goes first.

Order only decides who is asked first: one that cannot be placed holds up nobody behind it.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import DEFAULT_WEIGHTS
from ykreplay.eventstore.model.resources import Resource
from ykreplay.eventstore.model.times import SECOND

Rank = tuple[Any, ...]
Sibling = TypeVar("Sibling")

_INSERTION_BLOCK = 20  # Go sorts a longer list in another way, for which the intended order stands in


def whole_seconds(time: int) -> int:
    return time - time % SECOND


def queue_priority(settings: QueueSettings, highest: int) -> int:
    """What a queue shows its parent, given the highest priority that is pending in it."""
    return settings.priority_offset + (0 if settings.priority_fence else highest)


def shares(used: Resource, guaranteed: Resource) -> list[float]:
    """The share of its guarantee that each resource uses, largest first. With no guarantee it is the amount itself."""
    return sorted((amount / guaranteed.get(name, 1) for name, amount in used.items()), reverse=True)


def dominant_share(used: Resource, guaranteed: Resource, maximums: Iterable[Resource]) -> float:
    """The largest share that a resource uses of its guarantee or, if it has none, of the nearest maximum above."""
    largest, bases = 0.0, (guaranteed, *maximums)
    for name, amount in used.items():
        for base in bases:
            if name in base:
                largest = max(largest, amount / base[name] if base[name] > 0 else 1.0)
                break
    return largest


def queue_rank(parent: QueueSettings, priority: int, share: object, pending: Resource) -> Rank:
    """Siblings are always sorted fairly. Between equals, the one with more pending goes first."""
    more = -pending.get("vcore", 0), -pending.get("pods", 0)
    return (-priority, share, more) if parent.sort_by_priority else (share, -priority, more)


def sort_siblings(siblings: list[Sibling], rank: Callable[[Sibling, Sibling], Rank]) -> None:
    """Sorts queues as the core does. `rank` measures the first queue against the maximum of the second.

    The core sorts by insertion and leaves the list of maximums behind, so a queue that has moved is measured against
    the maximum of the one that stood there. That evens out the turns of queues whose maximums differ.
    """
    if len(siblings) > _INSERTION_BLOCK:
        siblings.sort(key=lambda queue: rank(queue, queue))
        return
    places = siblings.copy()
    for at in range(1, len(siblings)):
        while at and rank(siblings[at], places[at]) < rank(siblings[at - 1], places[at - 1]):
            siblings[at - 1], siblings[at] = siblings[at], siblings[at - 1]
            at -= 1


def application_rank(queue: QueueSettings, priority: int, submitted: int, used: Resource) -> Rank:
    """Its place in its queue. `priority` is that of its highest pending ask, and `used` leaves out placeholders."""
    turn = shares(used, queue.guaranteed) if queue.sort_policy == "fair" else [submitted]
    return ([-priority], turn) if queue.sort_by_priority else (turn, [-priority])


def ask_rank(priority: int, created: int) -> Rank:
    return -priority, created


def node_rank(policy: str, weights: dict[str, float], capacity: Resource, available: Resource) -> float:
    """`fair` tries the emptiest first, and `binpacking` the fullest. Equals go by name."""
    used = counted = 0.0
    for name, weight in (weights or DEFAULT_WEIGHTS).items():
        if whole := capacity.get(name):
            used += weight * (1 - available.get(name, 0) / whole)
            counted += weight
    usage = used / counted if counted else 0.0
    return 1 - usage if policy == "binpacking" else usage


def reservation_rank(size: Resource, available: Resource) -> float:
    """An ask that fits nowhere reserves the node with the least to spare beside it, as that wastes least."""
    spare = 0.0
    for name, room in available.items():
        wanted = size.get(name, 0)
        if room > wanted:
            spare += (room - wanted) / room
    return spare
