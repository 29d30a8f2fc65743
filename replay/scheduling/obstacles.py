"""What can stand between a pending ask and a node."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ykreplay.fsm.state import Mark, Pod

Kind = Literal[
    "queue", "user-limit", "applications", "policy", "nodes", "too-large", "ineligible", "reservation", "predicate",
    "nothing", "unknown",
]  # fmt: skip

ASSUMED = "the given configuration is assumed to have been in force"


@dataclass(eq=False)
class Obstacle:
    """One thing that keeps an ask pending. The kinds `nothing` and `unknown` say that none was found."""

    kind: Kind
    text: str
    queue: str | None = None
    nodes: list[str] = field(default_factory=list)
    short_of: list[str] = field(default_factory=list)  # resource names
    holds: Callable[[Pod], bool] = lambda _: False  # whether a pod has some of what is needed
    evidence: Mark | None = None
    setting: str = ""  # the key in the queue's configuration that sets the limit
    assumed_line: int = 0  # of the given configuration, if the limit is known only from that
    limit_text: str = ""  # what the evidence says, where that is only the limit
    use_text: str = ""  # and what the state adds up to against it
    never_fits: bool = False  # the ask alone is over the limit
    # Where nothing is known to be in the way:
    unknowns: list[str] = field(default_factory=list)
    room_since: int = 0

    @property
    def can_pass(self) -> bool:
        """Whether it may go by itself, as other pods end."""
        return not self.never_fits and self.kind not in ("too-large", "ineligible")


def uses(pod: Pod, names: list[str]) -> bool:
    """Whether the pod has some of one of these resources, or may have."""
    return pod.resource is None or any(map(pod.resource.get, names))
