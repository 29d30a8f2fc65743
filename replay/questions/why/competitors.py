"""Who held what an application waited for, and the change that would test the obvious cure."""

from collections import Counter
from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ykreplay.eventstore.model.resources import Resource, format_amount, format_resource
from ykreplay.fsm.state import lineage
from ykreplay.replay.diagnosis.wording import counted
from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.questions.why.lives import Blockage, Explained
from ykreplay.replay.questions.why.story import CriticalPath, Cure, Share
from ykreplay.replay.scheduling.admission import ANYONE, Quota
from ykreplay.replay.scheduling.over_time import QuotaRefusal

Owner = tuple[str | None, str | None]  # an application and its user

_WORTH_CURING = 0.1  # of the whole time
_MORE_NODES = 0.25


def add_shares(path: CriticalPath, explained: Explained) -> None:
    """By application and by user. Each wait is shared out by how much of the scarce thing each held, for how long."""
    by_application: Counter[Owner] = Counter()
    by_user: Counter[Owner] = Counter()
    for blockage in explained.blockages:
        held = _held_during(explained, blockage)
        whole = sum(held.values())
        for (application, user), weight in held.items():
            time = round(blockage.part.duration * weight / whole)
            by_application[application, user] += time
            by_user[None, user] += time
    path.applications, path.users = _as_shares(by_application), _as_shares(by_user)
    path.shared_time = by_user.total()


def _as_shares(times: Counter[Owner]) -> list[Share]:
    whole = times.total()
    return [Share(*owner, round(time / whole, 4)) for owner, time in times.most_common() if time]


def _held_during(explained: Explained, blockage: Blockage) -> dict[Owner, float]:
    tables, totals, refusal = explained.tables, explained.totals, blockage.refusal
    table, column = tables.pods, "application"
    if blockage.part.reason == "nodes":
        weights = _overlap(blockage, tables.since, tables.until) * tables.amounts(_scarce_on_nodes(explained, blockage))
    elif refusal is None or blockage.part.reason == "too-large":
        return {}
    elif refusal.resource:
        pool = refusal.quota.pool
        until = tables.charged_until if pool.is_whole_queue else tables.until
        weights = _overlap(blockage, tables.since, until) * tables.amounts(refusal.resource)
        weights *= totals.pods_in(refusal.period, pool)
    else:
        table, column = tables.applications, "id"
        weights = _overlap(blockage, tables.ending(table["running"]), tables.ending(table["idle"]))
        weights *= totals.applications_in(refusal.period, refusal.quota.pool)
    names, users = table.labels(column), table.labels("user")
    rows = np.flatnonzero(weights > 0)
    codes = zip(table[column][rows].tolist(), table["user"][rows].tolist(), strict=True)
    held: dict[Owner, float] = {}
    for (name, user), weight in zip(codes, weights[rows].tolist(), strict=True):
        owner = names[name], users[user]
        held[owner] = held.get(owner, 0) + weight
    return held


def _overlap(blockage: Blockage, since: Numbers, until: Numbers) -> NDArray[np.float64]:
    """How much of the blocked time lies in each of those stretches."""
    origin, lengths = blockage.times[0], blockage.lengths
    edges = np.column_stack([blockage.times, blockage.times + lengths]).ravel() - origin
    so_far = np.column_stack([np.cumsum(lengths) - lengths, np.cumsum(lengths)]).ravel()
    overlap: NDArray[np.float64] = np.interp(until - origin, edges, so_far) - np.interp(since - origin, edges, so_far)
    return overlap


def _scarce_on_nodes(explained: Explained, blockage: Blockage) -> str:
    """The resource of which the fewest nodes had enough."""
    size, moment = blockage.ask.size, np.array([blockage.part.moment])

    def nodes_with_enough(name: str) -> float:
        return float(explained.totals.nodes_with_room({name: size[name]}, unreserved=False).at(moment)[0])

    return min((name for name in explained.tables.resources if size.get(name)), key=nodes_with_enough)


def cure(explained: Explained, whole_time: int) -> Cure | None:
    """Against the obstacle that cost most time, if that was much."""
    lost: Counter[tuple[str, str | None]] = Counter()
    for blockage in explained.blockages:
        lost[blockage.part.reason, blockage.part.queue] += blockage.part.duration
    if not lost or max(lost.values()) < whole_time * _WORTH_CURING:
        return None
    worst = max(explained.blockages, key=lambda one: lost[one.part.reason, one.part.queue])
    if worst.refusal:
        return _higher_limit(explained, worst, worst.refusal)
    if worst.part.reason == "too-large":  # more of the same nodes would not help
        return None
    spells = explained.tables.node_spells
    nodes = sum(spell.is_open and spell.since <= worst.part.moment < spell.until for spell in spells)
    more = max(1, ceil(nodes * _MORE_NODES))
    return Cure(f"{counted(more, 'more node')}", ["--add-nodes", str(more)])


def _higher_limit(explained: Explained, blockage: Blockage, refusal: QuotaRefusal) -> Cure:
    """Doubles it. The scheduler takes no limit above that of a queue that holds it, so those are raised to match."""
    quota, pool, size = refusal.quota, refusal.quota.pool, blockage.ask.size
    resources, applications = {}, 0
    if refusal.resource:
        moment = np.array([blockage.part.moment])
        for name, most in quota.most_used_beside(size).items():
            # With twice as many pods, another resource may be the next to run out.
            if 2 * explained.totals.used_by(refusal.period, pool, name).at(moment)[0] > most:
                resources[name] = max(2 * quota.resources[name], int(size[name]))
    else:
        applications = 2 * quota.applications
    options = []
    for other in explained.totals.quotas(refusal.period, blockage.ask.applicant):
        if other.pool.queue in lineage(pool.queue) and other.pool.owner_kind in ("", pool.owner_kind):
            for setting in _raised(other, resources, applications):
                options += ["--set", setting]
    limit = format_resource(resources) if resources else f"{applications} applications"
    return Cure(f"a limit of {limit} for {pool.label_in_queue}", options)


def _raised(quota: Quota, resources: Resource, applications: int) -> Iterator[str]:
    """The settings that make the quota allow at least that much."""
    pool = quota.pool
    prefix = f"{pool.queue}:" if pool.is_whole_queue else f"{pool.queue}:{pool.owner_kind}.{pool.owner or ANYONE}."
    for name, amount in resources.items():
        if quota.resources.get(name, amount) < amount:
            yield f"{prefix}max.{name}={_as_configured(name, amount)}"
    if 0 < quota.applications < applications:
        yield f"{prefix}maxapplications={applications}"


def _as_configured(resource: str, amount: int) -> str:
    """As queues.yaml spells it, and exact."""
    if resource == "vcore":
        return format_amount(resource, amount)
    for unit, size in (("Gi", 2**30), ("G", 10**9), ("Mi", 2**20), ("M", 10**6)):
        if amount % size == 0:
            return f"{amount // size}{unit}"
    return str(amount)
