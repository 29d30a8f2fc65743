"""The obstacles that totals alone prove, for whole stretches of time at once. survey.py has all, for one moment."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ykreplay.eventstore.model.resources import Resource
from ykreplay.replay.scheduling.admission import Applicant, Pool, Progress, Quota

Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

KINDS = ("queue", "applications", "user-limit", "nodes", "reservation", "too-large")


class Series(NamedTuple):
    """A value that is zero at first, and holds from each of these times to the next."""

    times: Times
    values: NDArray[np.float64]

    def at(self, times: Times) -> NDArray[np.float64]:
        return np.append(0.0, self.values)[np.searchsorted(self.times, times, "right")]


class Ask(NamedTuple):
    applicant: Applicant
    size: Resource
    progress: Progress  # of its application


class Totals(Protocol):
    """What was in use, by period. A period is a stretch in which the settings, and so the pools, stood still."""

    def periods_of(self, times: Times) -> Iterator[tuple[int, slice]]:
        """Cuts these ordered times where the settings change."""

    @property
    def quotas(self) -> Callable[[int, Applicant], list[Quota]]: ...

    def used_by(self, period: int, pool: Pool, resource: str) -> Series: ...

    def running_in(self, period: int, pool: Pool) -> Series: ...

    def nodes_with_room(self, size: Resource, unreserved: bool) -> Series: ...

    def outgrows_nodes(self, size: Resource, times: Times) -> Mask:
        """At which of these times there were nodes, and each was too small for that size even if empty."""


class QuotaRefusal(NamedTuple):
    """When one quota had too little of one resource left for an ask or, with no resource, too many applications."""

    period: int
    quota: Quota
    resource: str | None
    part: slice  # of the times that were asked about
    refused: Mask  # within that part


def obstacles(totals: Totals, ask: Ask, times: Times) -> Times:
    """For each time the obstacle that cannot pass or else the first, as an index into KINDS, or -1."""
    too_large = KINDS.index("too-large")
    found = np.where(totals.outgrows_nodes(ask.size, times), too_large, -1)
    for _, quota, _, part, refused in refusals(totals, ask, times):
        if not quota.short_of(ask.size, {}):
            found[part][refused & (found[part] < 0)] = KINDS.index(quota.reason)
        elif quota.pool.is_whole_queue:
            found[part] = too_large
        else:  # it asks for more than its user or group may ever have
            found[part][found[part] != too_large] = KINDS.index(quota.reason)
    for kind in ("nodes", "reservation"):
        if (found < 0).any():
            roomy = totals.nodes_with_room(ask.size, unreserved=kind == "reservation")
            found[(found < 0) & (roomy.at(times) == 0)] = KINDS.index(kind)
    return found


def refusals(totals: Totals, ask: Ask, times: Times) -> Iterator[QuotaRefusal]:
    """Those of every quota that binds the ask, in the order in which the core comes to them."""
    for period, part in totals.periods_of(times):
        for quota in totals.quotas(period, ask.applicant):
            for resource, most in quota.most_used_beside(ask.size).items():
                used = totals.used_by(period, quota.pool, resource).at(times[part])
                yield QuotaRefusal(period, quota, resource, part, used > most)
            if quota.limits_start(ask.progress):
                running = totals.running_in(period, quota.pool).at(times[part])
                yield QuotaRefusal(period, quota, None, part, running >= quota.applications)
