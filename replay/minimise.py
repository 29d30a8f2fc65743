"""Delta debugging: the least of a list that still passes a test."""

from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")


def minimise(items: list[Item], passes: Callable[[list[Item]], bool]) -> list[Item]:
    """Drops ever smaller stretches, until no single item can go. `items` itself must pass."""
    size = len(items)
    while items:
        start, dropped = 0, False
        while start < len(items):
            rest = items[:start] + items[start + size :]
            if passes(rest):
                items, dropped = rest, True
            else:
                start += size
        if size == 1 and not dropped:
            break
        size = max(1, min(size, len(items)) // 2)
    return items
