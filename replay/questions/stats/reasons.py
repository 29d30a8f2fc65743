"""What the time of each wait was spent on. `split` gives that for all pods at once, and `why` reads a few."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.history.derived.chunks import identity
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats.figures import LATEST, found_running
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.pools import PoolTotals
from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.scheduling.admission import Progress
from ykreplay.replay.scheduling.over_time import KINDS, Ask, obstacles

REASONS = ("shim", "gang", *KINDS, "unknown", "replacing", "binding", "restart", "abandoned")

_MOST_WORK = 150_000_000  # kinds of ask times moments. The kinds that waited least are left unknown beyond it


class LifeStretch(NamedTuple):
    """The time from one step of a pod's life to the next."""

    step: str
    since: int
    until: int
    begun_by: Mark


class PendingStretches(NamedTuple):
    """Stretches in which an ask was pending, each with its pod's row in the table of pods."""

    rows: Numbers
    since: Numbers
    until: Numbers


class WaitsByReason(NamedTuple):
    spent: dict[str, Numbers]  # by reason, for each pod. A wait that has not ended counts up to the end of the evidence
    refused: dict[str, list[tuple[Numbers, Numbers]]]  # by leaf, the stretches in which a maximum kept a pod pending
    cut_short: bool

    @property
    def total(self) -> Numbers:
        """The whole wait of each pod."""
        return sum(self.spent.values(), start=np.zeros_like(self.spent["shim"]))


class Blocked(NamedTuple):
    """What was in the way of asks that the same limits bind. Their time is cut into cells, in which nothing changed."""

    ask: Ask
    times: Numbers  # at which each cell begins
    lengths: Numbers  # zero where the evidence does not show the whole state
    kinds: Numbers  # of each cell's obstacle, as an index into KINDS, or -1
    stretches: Numbers  # indexes into the pending stretches
    firsts: Numbers  # each stretch's first cell
    lasts: Numbers  # and the one after its last


class _AlikeAsks(NamedTuple):
    """Asks that the same limits bind: their indexes among the pending stretches, and when each was pending."""

    ask: Ask
    stretches: Numbers
    since: Numbers
    until: Numbers


def stretches(incident: Navigator, pod: PodHistory, now: int) -> list[LifeStretch]:
    """A pod's life up to `now`, with no gap or overlap although time stamps step back."""

    def time_of(mark: Mark) -> int:
        return mark.time or incident.ordered.event(mark.seq).time or now

    steps = pod.steps()
    if not steps:
        return []
    end = min(time_of(pod.left), now) if pod.left else now
    wait_ends = time_of(steps[-1].at) if steps[-1].reason == "running" else end
    starts = list(accumulate((min(time_of(step.at), wait_ends) for step in steps), max))
    ends = [*starts[1:], max(end, starts[-1])]
    return [
        LifeStretch(step.reason, since, until, step.at) for step, since, until in zip(steps, starts, ends, strict=True)
    ]


def split(tables: HistoryTables) -> WaitsByReason:
    """Shares out each pod's wait among the reasons."""
    spent = {reason: np.zeros(len(tables.pods["wait"]), np.int64) for reason in REASONS}
    both = zip(_add_steps(tables, spent), _add_interrupted(tables, spent), strict=True)
    pending = PendingStretches(*map(np.concatenate, both))
    refused: dict[str, list[tuple[Numbers, Numbers]]] = {}
    explained, cut_short = explain(tables, PoolTotals(tables), pending)
    for blocked in explained:
        rows = pending.rows[blocked.stretches]
        for index in np.flatnonzero(np.bincount(blocked.kinds + 1)[1:]).tolist():
            total = np.append(0, np.cumsum(blocked.lengths * (blocked.kinds == index)))
            share = total[blocked.lasts] - total[blocked.firsts]
            np.add.at(spent[KINDS[index]], rows, share)
            np.subtract.at(spent["unknown"], rows, share)
        full = blocked.kinds == KINDS.index("queue")
        since = blocked.times[full]
        refused.setdefault(blocked.ask.applicant.queue, []).append((since, since + blocked.lengths[full]))
    return WaitsByReason(spent, refused, cut_short)


def _add_steps(tables: HistoryTables, spent: dict[str, Numbers]) -> PendingStretches:
    """`stretches` for whole columns, which is possible for all pods whose wait no restart interrupted."""
    pods = tables.pods
    shows_binding = (pods["bound"] != 0) | (pods["added"] != 0) | pods.having("ending", ["failed"])
    started = np.where(shows_binding, pods["bound"], pods["placed"])
    left = np.where(pods["ended"] != 0, pods["ended"], pods["released"])
    end = np.minimum(tables.ending(left), tables.incident.conclusions.end)
    wait_ends = np.where(started != 0, tables.dated(started), end)
    wait_ends[found_running(pods) | (pods["interrupted"] != 0)] = 0
    steps = [
        ("shim", pods["added"]),
        ("gang", pods["gang_since"]),
        ("shim", pods["gang_until"]),
        ("unknown", pods["asked"]),
        ("replacing", pods["replacing"]),
        ("binding", pods["placed"]),
        ("abandoned", np.where(started == 0, pods["released"], 0)),
    ]
    starts = accumulate((np.minimum(tables.dated(times), wait_ends) for _, times in steps), np.maximum)
    until = wait_ends
    for (reason, times), start in reversed(list(zip(steps, starts, strict=True))):
        since = np.where(times != 0, start, until)
        spent[reason] += until - since
        if reason == "unknown":
            pending = PendingStretches(np.arange(len(since)), since, until)
        until = since
    return pending


def _add_interrupted(tables: HistoryTables, spent: dict[str, Numbers]) -> PendingStretches:
    rows = np.flatnonzero(tables.pods["interrupted"])
    identities = tables.pods["identity"][rows]
    row_of = dict(zip(identities.tolist(), rows.tolist(), strict=True))
    pending = []
    for pod in tables.histories_of(identities):
        row = row_of[identity(pod.uid)]
        for step, since, until, _ in stretches(tables.incident, pod, tables.incident.conclusions.end):
            if step == "pending":
                spent["unknown"][row] += until - since
                pending.append((row, since, until))
            elif step != "running":
                spent[step][row] += until - since
    return PendingStretches(*np.array(pending, np.int64).reshape(-1, 3).T)


def explain(tables: HistoryTables, totals: PoolTotals, pending: PendingStretches) -> tuple[Iterator[Blocked], bool]:
    """The obstacles that the totals prove for those stretches, and whether there were too many to look at all."""
    is_known = ~tables.pods.having("queue", [None]) & ~tables.pods.having("resource", [None])
    chosen = np.flatnonzero((pending.since < pending.until) & is_known[pending.rows])
    moments = _moments(tables, pending.since[chosen], pending.until[chosen])
    lengths = np.diff(moments, append=moments[-1:]) * tables.whole.at(moments).astype(bool)
    kinds = _kinds(tables, totals, pending, chosen, moments)
    affordable = max(20, _MOST_WORK // max(len(moments), 1))

    def blocked(alike: _AlikeAsks) -> Blocked:
        firsts, lasts = np.searchsorted(moments, alike.since), np.searchsorted(moments, alike.until)
        cells = _covered(firsts, lasts)
        found = obstacles(totals, alike.ask, moments[cells])
        firsts, lasts = np.searchsorted(cells, [firsts, lasts])
        return Blocked(alike.ask, moments[cells], lengths[cells], found, alike.stretches, firsts, lasts)

    return map(blocked, kinds[:affordable]), len(kinds) > affordable


def _moments(tables: HistoryTables, asked: Numbers, left: Numbers) -> Numbers:
    """Every time at which an obstacle may have come or gone, once and in order."""
    times = [
        *(asked, left, tables.since, tables.until, tables.charged_until),
        *(tables.applications["running"], tables.applications["idle"]),
        *tables.reservations[1:],
        tables.whole.times,
        np.array([period.since.time for period in tables.periods], np.int64),
        np.array([(spell.since, spell.until) for spell in tables.node_spells], np.int64).ravel(),
    ]
    moments = np.sort(np.concatenate(times))
    distinct: Numbers = moments[(np.diff(moments, prepend=-1) != 0) & (moments < LATEST)]
    return distinct


def _covered(firsts: Numbers, lasts: Numbers) -> Numbers:
    """Every number that is in one of these ranges, once and in order."""
    order = np.argsort(firsts)
    reached = np.maximum.accumulate(lasts[order])
    firsts = np.maximum(firsts[order], np.append(0, reached[:-1]))
    sizes = np.maximum(reached - firsts, 0)
    covered: Numbers = np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return covered


def _kinds(
    tables: HistoryTables, totals: PoolTotals, pending: PendingStretches, chosen: Numbers, moments: Numbers
) -> list[_AlikeAsks]:
    """Sorts the chosen stretches into kinds. Those that waited longest come first."""
    pods, sizes = tables.pods, tables.pods.labels("resource")
    rows, asked, until = pending.rows[chosen], pending.since[chosen], pending.until[chosen]
    started = asked
    if totals.may_count_applications:
        started = np.clip(_application_starts(tables, rows, asked, moments), asked, until)
    keys = totals.applicant_of_pod[rows] * len(sizes) + pods["resource"][rows]
    found = []
    for progress, since, end in ((Progress.WAITING, asked, started), (Progress.PLACED, started, until)):
        lasting = np.flatnonzero(since < end)
        if not lasting.size:
            continue
        order = lasting[np.argsort(keys[lasting], kind="stable")]
        for alike in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            applicant, size = divmod(int(keys[alike[0]]), len(sizes))
            ask = Ask(totals.applicants[applicant], dict(sizes[size]), progress)
            found.append(_AlikeAsks(ask, chosen[alike], since[alike], end[alike]))
    return sorted(found, key=lambda kind: -float((kind.until - kind.since).sum(dtype=float)))


def _application_starts(tables: HistoryTables, rows: Numbers, asked: Numbers, moments: Numbers) -> Numbers:
    """For each ask, when its application began to run or to hold anything. What was over before the ask is ignored."""
    pods, applications = tables.pods, tables.applications
    names = np.concatenate([pods["application"], applications.recoded("id", pods.codes["application"])])
    since = np.concatenate([tables.since, tables.ending(applications["running"])])
    until = np.concatenate([tables.until, tables.ending(applications["idle"])])

    def keys(codes: Numbers, times: Numbers) -> Numbers:
        """Numbers that sort by application, and then by time."""
        return codes * (len(moments) + 1) + np.searchsorted(moments, times)

    # Each ask's own pod is among these, so what is found for it belongs to its own application.
    ends = keys(names, np.maximum(since, until))
    order = np.argsort(ends)
    earliest_from_here = np.minimum.accumulate(keys(names, since)[order][::-1])[::-1]
    found = np.searchsorted(ends[order], keys(pods["application"][rows], asked), "right")
    starts: Numbers = np.append(moments, LATEST)[earliest_from_here[found.clip(max=len(ends) - 1)] % (len(moments) + 1)]
    return starts
