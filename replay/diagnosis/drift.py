"""A total that differs from what it sums."""

from typing import Literal, NamedTuple

from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.state import Mark

# What a life can be counted in. The first five count pods, and then come applications, foreign pods and nodes.
Book = Literal["pending", "application", "node", "queue", "preempting", "running", "occupied", "capacity"]
Holder = Literal["queue", "node", "application", "user"]

ONE_APPLICATION: Resource = {"applications": 1}


class Drift(NamedTuple):
    books: tuple[Book, ...]  # those that go into the total
    of: Holder
    place: str  # the name of the queue, node or application; for a user, that of the queue
    excess: Resource  # the total, less what it sums
    right_at: Mark  # the last dump in which the total was right, or from when the evidence was watching
    seen_at: Mark
    user: str | None = None
