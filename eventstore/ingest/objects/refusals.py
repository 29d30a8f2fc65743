"""What the core says of an ask that it did not place, in REQUEST records, a dump's `allocationLog` and the log."""

import re
from functools import lru_cache
from typing import Literal

from ykreplay.eventstore.model.observations import Cause
from ykreplay.eventstore.model.resources import Resource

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


def with_size(text: str, asked: Resource | None) -> str:
    """A refusal with the size that its event record has, if its own words have no figures."""
    if not asked or "map[" in text or not cause_of(text):
        return text
    entries = " ".join(f"{name}:{amount}" for name, amount in asked.items())
    return f"{text}, asking for map[{entries}]"


def cleared_by(text: str) -> Literal["queue", "user"] | None:
    """The quota that an ask fits again."""
    match = _CLEARED.match(text)
    if match is None:
        return None
    return "queue" if match[1] else "user"
