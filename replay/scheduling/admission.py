"""Whether a queue, a user and a group admit an ask. `why`, `stats`, the rules, the model and preflight all ask here.

This file turns settings into quotas, and says what a quota refuses. Its users only add up what each pool has in use.
It follows `getHeadRoom` and `canRunApp` in the core's queue.go, and its ugm package.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.resources import Resource, exceeded
from ykreplay.fsm.state import lineage

ANYONE = "*"

Settings = Callable[[str], QueueSettings | None]  # by queue path


class Applicant(NamedTuple):
    """All about an application that decides which quotas bind it."""

    queue: str
    user: str | None = None
    groups: tuple[str, ...] = ()  # its user's; empty if they are unknown
    charged_group: str | None = None  # if the scheduler has said which


class Progress(IntEnum):
    """How far an application has got, which decides whether a pool counts it as running."""

    WAITING = 0
    RESERVED = 1  # a node
    PLACED = 2  # a pod or a placeholder


class Pool(NamedTuple):
    """The applications whose use is added up: all in a queue and below it, or those of one owner there."""

    queue: str
    owner_kind: str = ""  # `user` or `group`; empty for the whole queue
    owner: str | None = None

    @property
    def is_whole_queue(self) -> bool:
        return not self.owner_kind

    @property
    def is_known(self) -> bool:
        """Whether it can be told who is in it. Two applications of unknown users need not share one."""
        return self.is_whole_queue or self.owner is not None

    @property
    def counts_from(self) -> Progress:
        return Progress.RESERVED if self.is_whole_queue else Progress.PLACED

    @property
    def label(self) -> str:
        if self.is_whole_queue:
            return self.queue
        return f"{self.owner_kind} {self.owner}" if self.owner else f"its {self.owner_kind}"

    @property
    def label_in_queue(self) -> str:
        return self.queue if self.is_whole_queue else f"{self.label} in {self.queue}"


@dataclass(eq=False, slots=True)
class Quota:
    """What one pool may have. A resource that it does not name is not limited, nor are applications at zero."""

    pool: Pool
    setting: str  # the key in the queue's configuration, such as `max`, or `properties.NAME` for a property
    resources: Resource = field(default_factory=dict)
    applications: int = 0
    entry: int | None = None  # which of the queue's `limits`

    @property
    def reason(self) -> Literal["queue", "applications", "user-limit"]:
        """What `why` and `stats` call a wait for it."""
        if not self.pool.is_whole_queue:
            return "user-limit"
        return "applications" if self.applications else "queue"

    def short_of(self, size: Resource, used: Resource) -> list[str]:
        """The resources in which there is too little left for an ask."""
        return exceeded(size, used, self.resources)

    def most_used_beside(self, size: Resource) -> Resource:
        """`short_of` turned round, to hold many totals against at once: the most use that still admits the ask."""
        return {name: most - size[name] for name, most in self.resources.items() if size.get(name, 0) > 0}

    def limits_start(self, progress: Progress) -> bool:
        """Whether an Accepted application has to wait while the pool runs `applications` others."""
        return self.applications > 0 and progress < self.pool.counts_from

    def holds_back(self, progress: Progress, running: int) -> bool:
        return self.limits_start(progress) and running >= self.applications

    def rejects_gang(self, gang: Resource) -> bool:
        """Only a queue's maximum is checked on submission. Under any other quota the gang is accepted, and waits."""
        return self.setting == "max" and bool(self.short_of(gang, {}))


def quotas(settings: Settings, applicant: Applicant) -> list[Quota]:
    """Every quota that binds an application: its queues' from the leaf up, then its user's and group's.

    An ask is admitted if none of these refuses it, nor `of_cluster`.
    """
    levels = [(path, found) for path in lineage(applicant.queue) if (found := settings(path))]
    group = charged_group(settings, applicant)
    return [
        *(quota for path, found in levels for quota in of_queue(path, found)),
        *(quota for path, found in levels for quota in _of_owners(path, found, applicant.user, group)),
    ]


def of_cluster(capacity: Resource) -> Quota:
    """Root's maximum, which is no setting but the sum of the nodes."""
    return Quota(Pool("root"), "max", capacity)


def of_queue(path: str, settings: QueueSettings) -> Iterator[Quota]:
    """Those that bind every application in the queue and below it."""
    if settings.maximum and path != "root":
        yield Quota(Pool(path), "max", settings.maximum)
    if settings.max_applications:
        yield Quota(Pool(path), "maxapplications", applications=settings.max_applications)


def has_owner_quotas(settings: QueueSettings) -> bool:
    """Whether the queue has quotas that bind only some of its applications."""
    return bool(settings.limits)


def _of_owners(path: str, settings: QueueSettings, user: str | None, group: str | None) -> Iterator[Quota]:
    """The users' wildcard gives each user a pool. The groups' is one pool for all who are charged to it."""
    of_users = {name: entry for entry, limit in enumerate(settings.limits) for name in limit.users}
    of_groups = {name: entry for entry, limit in enumerate(settings.limits) for name in limit.groups}

    def quota(owner_kind: str, owner: str | None, entry: int) -> Quota:
        limit = settings.limits[entry]
        return Quota(Pool(path, owner_kind, owner), "limits", limit.resource, limit.applications, entry)

    may_be_named = user is None and of_users.keys() != {ANYONE}
    if user in of_users:
        yield quota("user", user, of_users[user])
    elif ANYONE in of_users and not may_be_named:
        yield quota("user", user, of_users[ANYONE])
    if group in of_groups:
        yield quota("group", group, of_groups[group])


def charged_group(settings: Settings, applicant: Applicant) -> str | None:
    """The one group whose limits bind it. The nearest queue decides: its first group that the user has, else `*`."""
    if applicant.charged_group or not applicant.groups:
        return applicant.charged_group
    for queue in filter(None, map(settings, lineage(applicant.queue))):
        configured = [group for limit in queue.limits for group in limit.groups]
        for group in configured:
            if group in applicant.groups:
                return group
        if ANYONE in configured:
            return ANYONE
    return None


def default_groups(user: str, submitted: Sequence[str]) -> tuple[str, ...]:
    """The groups that the core gives a user when it has no resolver: those submitted, or else the user's own name."""
    return tuple(submitted) or (user,)


def owners_pools(found: Iterable[Quota]) -> list[Pool]:
    """The pools, other than whole queues, to which an application with these quotas adds its use."""
    pools = (quota.pool for quota in found if quota.pool.is_known and not quota.pool.is_whole_queue)
    return list(dict.fromkeys(pools))
