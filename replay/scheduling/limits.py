"""Which limits bind an application: those of its user and of its one group, and maximums of applications."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from ykreplay.eventstore.model.observations import QueueSettings, UserLimit
from ykreplay.fsm.state import lineage

ANYONE = "*"

Settings = Callable[[str], QueueSettings | None]  # by queue path


class Allowance(NamedTuple):
    """What one user, or one group, may have in a queue and all below it."""

    queue: str
    of_group: bool
    name: str
    limit: UserLimit


def _limits(settings: Settings, path: str) -> list[UserLimit]:
    return found.limits if (found := settings(path)) else []


def charged_group(settings: Settings, queue: str, groups: Collection[str]) -> str | None:
    """The nearest queue decides: the first group in its configuration that the user has, else its wildcard."""
    for path in lineage(queue) if groups else ():
        configured = [group for limit in _limits(settings, path) for group in limit.groups]
        if named := next((group for group in configured if group in groups), None):
            return named
        if ANYONE in configured:
            return ANYONE
    return None


def allowances(settings: Settings, queue: str, user: str | None, group: str | None) -> list[Allowance]:
    """All of them hold at once. A user's wildcard is for each user; a group's is one pool for those charged to it."""
    found = []
    for path in lineage(queue):
        of_users = {name: limit for limit in _limits(settings, path) for name in limit.users}
        of_groups = {name: limit for limit in _limits(settings, path) for name in limit.groups}
        if user and (limit := of_users.get(user) or of_users.get(ANYONE)):
            found.append(Allowance(path, False, user, limit))
        if group in of_groups:
            found.append(Allowance(path, True, group, of_groups[group]))
    return found


def may_start(maximum: int, counted: Collection[str], application: str) -> bool:
    """Asked only of an Accepted application. It is counted from its first placeholder or reservation."""
    return not maximum or application in counted or len(counted) < maximum
