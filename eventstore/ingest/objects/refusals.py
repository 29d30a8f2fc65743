"""What the core says of an ask that it did not place, in REQUEST records, a dump's `allocationLog` and the log."""

import re
from functools import lru_cache
from typing import Literal

from ykreplay.eventstore.model.observations import Cause

# The first that matches decides. A predicate's own text may hold any word, so the core's are matched from their start.
_CAUSES: tuple[tuple[str, Cause], ...] = (
    (r"(?s).*because pod (?:or node )?was not found in cache", "pod-unknown"),
    (r"(?s).*because node was not found in cache", "unclassified"),
    (r"Unschedulable request '[^']*' with required node|No fit on required node", "no-victims"),
    (r"Unschedulable request|Predicate failed for request|failed plugin:", "predicate"),
    (r"Request '[^']*' does not fit in queue|Application \S+ does not fit into|Not enough queue quota", "queue"),
    (r"Request '[^']*' exceeds the available user quota|Not enough user quota", "user"),
    # These stand beside the real reason.
    (r"Preemption |Victims picked earlier", "unclassified"),
)
_CLEARED = re.compile(r"Request '[^']*' (?:(has become schedulable in queue)|fits in the available user quota)")


@lru_cache(maxsize=1024)
def cause_of(text: str) -> Cause | None:
    """Why the core refused an ask. None if the text is not the core's own."""
    return next((cause for pattern, cause in _CAUSES if re.match(pattern, text)), None)


def cleared_by(text: str) -> Literal["queue", "user"] | None:
    """The quota that an ask fits again."""
    match = _CLEARED.match(text)
    if match is None:
        return None
    return "queue" if match[1] else "user"
