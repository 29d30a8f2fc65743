"""What each pool of applications had in use over time, for admission's quotas to be held against."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from ykreplay.eventstore.model.resources import Resource, fits
from ykreplay.fsm.history import ApplicationHistory
from ykreplay.fsm.state import within
from ykreplay.replay.questions.stats.curves import summed
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.table import Mask, Numbers, Table
from ykreplay.replay.scheduling import admission
from ykreplay.replay.scheduling.admission import Applicant, Pool, Quota
from ykreplay.replay.scheduling.over_time import Series

Members = tuple[int, ...]  # indexes into `applicants`
Groups = tuple[tuple[str, ...], str | None]  # a user's groups, and the one that was charged

_NO_GROUPS: Groups = ((), None)


class PoolTotals:
    """An incident's `Totals`. Pods and applications that every quota treats alike share one applicant."""

    def __init__(self, tables: HistoryTables) -> None:
        self._tables = tables
        queues = [(path, settings) for period in tables.periods for path, settings in period.queues.items()]
        self._by_owner = any(admission.has_owner_quotas(settings) for _, settings in queues)
        self.may_count_applications = self._by_owner or any(
            quota.applications for path, settings in queues for quota in admission.of_queue(path, settings)
        )
        self._groups = _groups_by_application(tables) if self._by_owner else {}
        self._indexes: dict[Applicant, int] = {}
        self.applicant_of_pod = self._applicants_of(tables.pods, "application")
        self._applicant_of_application = self._applicants_of(tables.applications, "id")
        self.applicants = list(self._indexes)
        self.quotas = cache(self._find_quotas)
        self._owners_pools = cache(self._sort_into_pools)
        self._used = cache(self._add_up_use)
        self._running = cache(self._count_running)

    def _applicants_of(self, table: Table, id_column: str) -> Numbers:
        """For each row, an index into `applicants`."""
        queues, users = table.labels("queue"), table.labels("user")
        kinds = {_NO_GROUPS: 0}
        keys = table["queue"]
        if self._by_owner:
            groups = [self._groups.get(name, _NO_GROUPS) for name in table.labels(id_column)]
            codes = np.array([kinds.setdefault(found, len(kinds)) for found in groups], np.int64)
            keys = (codes[table[id_column]] * len(users) + table["user"]) * len(queues) + keys
        distinct, inverse = np.unique(keys, return_inverse=True)
        listed, indexes = list(kinds), []
        for key in distinct.tolist():
            owner, queue = divmod(key, len(queues))
            kind, user = divmod(owner, len(users))
            applicant = Applicant(queues[queue] or "", users[user] if self._by_owner else None, *listed[kind])
            indexes.append(self._indexes.setdefault(applicant, len(self._indexes)))
        return np.array(indexes, np.int64)[inverse]

    def periods_of(self, times: Numbers) -> Iterator[tuple[int, slice]]:
        starts = [period.since.time for period in self._tables.periods]
        cuts = [*np.searchsorted(times, starts).tolist(), len(times)]
        for period, (low, high) in enumerate(pairwise(cuts)):
            if low < high:
                yield period, slice(low, high)

    def _find_quotas(self, period: int, applicant: Applicant) -> list[Quota]:
        return admission.quotas(self._tables.periods[period].queues.get, applicant)

    def used_by(self, period: int, pool: Pool, resource: str) -> Series:
        if pool.is_whole_queue:
            return self._tables.used(pool.queue, resource)
        return self._used(self._members(period, pool), resource)

    def running_in(self, period: int, pool: Pool) -> Series:
        return self._running(self._members(period, pool))

    def nodes_with_room(self, size: Resource, unreserved: bool) -> Series:
        return self._tables.nodes_with_room(size, unreserved)

    def outgrows_nodes(self, size: Resource, times: Numbers) -> Mask:
        some, large = np.zeros(len(times), bool), np.zeros(len(times), bool)
        for capacity, nodes in self._nodes_by_capacity:
            there = nodes.at(times) > 0
            some |= there
            if capacity is None or fits(size, capacity):
                large |= there
        return some & ~large

    @cached_property
    def _nodes_by_capacity(self) -> list[tuple[Resource | None, Series]]:
        """How many nodes of each capacity there were, open or closed."""
        spells = defaultdict(list)
        for node in self._tables.nodes:
            ends = [*(later.at.time for later in node.stages[1:]), LATEST]
            for stage, until in zip(node.stages, ends, strict=True):
                if stage.reason in ("open", "closed"):
                    spells[tuple((stage.capacity or {}).items())].append((stage.at.time, until))
        return [(dict(capacity) or None, summed(*np.array(found, np.int64).T)) for capacity, found in spells.items()]

    def pods_in(self, period: int, pool: Pool) -> Mask:
        return np.isin(self.applicant_of_pod, self._members(period, pool))

    def applications_in(self, period: int, pool: Pool) -> Mask:
        return np.isin(self._applicant_of_application, self._members(period, pool))

    def _members(self, period: int, pool: Pool) -> Members:
        if pool.is_whole_queue:
            return tuple(index for index, one in enumerate(self.applicants) if within(one.queue, pool.queue))
        return tuple(self._owners_pools(period).get(pool, ()))

    def _sort_into_pools(self, period: int) -> dict[Pool, list[int]]:
        pools = defaultdict(list)
        for index, applicant in enumerate(self.applicants):
            for pool in admission.owners_pools(self.quotas(period, applicant)):
                pools[pool].append(index)
        return pools

    def _add_up_use(self, members: Members, resource: str) -> Series:
        tables = self._tables
        rows: Mask = np.isin(self.applicant_of_pod, members) & (tables.since < tables.until)
        return summed(tables.since[rows], tables.until[rows], tables.amounts(resource)[rows])

    def _count_running(self, members: Members) -> Series:
        tables, applications = self._tables, self._tables.applications
        rows: Mask = np.isin(self._applicant_of_application, members) & (applications["running"] != 0)
        return summed(tables.dated(applications["running"][rows]), tables.ending(applications["idle"][rows]))


def _groups_by_application(tables: HistoryTables) -> dict[str, Groups]:
    """By application id. Those of an id that was used again with other groups are unknown."""
    lives = tables.parts(ApplicationHistory)
    found: dict[str, Groups] = {}
    reused = set()
    for life in lives:
        groups, charged = found.get(life.id, _NO_GROUPS)
        merged = life.user_groups or groups, life.charged_group or charged
        if (groups and groups != merged[0]) or (charged and charged != merged[1]):
            reused.add(life.id)
        found[life.id] = merged
    return {name: groups for name, groups in found.items() if name not in reused}
