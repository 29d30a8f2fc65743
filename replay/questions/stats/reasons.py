"""What the time of each wait was spent on."""

from typing import NamedTuple

import numpy as np

from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.pools import PoolTotals
from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.scheduling.admission import Progress
from ykreplay.replay.scheduling.over_time import KINDS, Ask, obstacles

REASONS = ("shim", "gang", *KINDS, "unknown", "replacing", "binding")

# What a pod waits for from each step on.
_REASON_AFTER = {
    "added": "shim",
    "gang_since": "gang",
    "gang_until": "shim",
    "asked": "unknown",
    "replacing": "replacing",
    "placed": "binding",
}
_MOST_WORK = 150_000_000  # kinds of ask times moments. The kinds that waited least are left unknown beyond it


class Waits(NamedTuple):
    spent: dict[str, Numbers]  # by reason, for each pod
    refused: dict[str, list[tuple[Numbers, Numbers]]]  # by leaf, the stretches in which a maximum kept a pod pending
    cut_short: bool


class _AlikeAsks(NamedTuple):
    """Asks that the same limits bind: their rows among the pods, and when each was pending."""

    ask: Ask
    rows: Numbers
    since: Numbers
    until: Numbers


def split(tables: HistoryTables) -> Waits:
    """Shares out each pod's wait among the reasons."""
    pods = tables.pods
    spent = {reason: np.zeros(len(pods["wait"]), np.int64) for reason in REASONS}
    until = np.maximum(np.where(pods["bound"] != 0, pods["bound"], pods["placed"]), 0)
    for step, reason in reversed(_REASON_AFTER.items()):
        since = np.where(pods[step] > 0, np.clip(pods[step], np.minimum(pods["added"], until), until), until)
        spent[reason] += until - since
        until = since
    stops = [tables.ending(pods[step]) for step in ("replacing", "placed", "ended", "released")]
    left = np.minimum(np.minimum.reduce(stops), tables.incident.conclusions.end)
    waits = Waits(spent, {}, False)
    return waits._replace(cut_short=_explain(tables, waits, left))


def _explain(tables: HistoryTables, waits: Waits, left: Numbers) -> bool:
    """Moves pending time from `unknown` to the obstacles that the totals prove. True if there were too many."""
    pods, asked, totals = tables.pods, tables.pods["asked"], PoolTotals(tables)
    pending = np.flatnonzero(
        (asked > 0) & (left > asked) & ~pods.having("queue", [None]) & ~pods.having("size", [None])
    )
    moments = _moments(tables, asked[pending], left[pending])
    lengths = np.diff(moments, append=moments[-1:]) * tables.whole.at(moments).astype(bool)
    kinds = _kinds(tables, totals, pending, left)
    affordable = max(20, _MOST_WORK // max(len(moments), 1))
    for ask, rows, since, until in kinds[:affordable]:
        firsts, lasts = np.searchsorted(moments, since), np.searchsorted(moments, until)
        cells = _covered(firsts, lasts)
        found = obstacles(totals, ask, moments[cells])
        firsts, lasts = np.searchsorted(cells, [firsts, lasts])
        for index in np.flatnonzero(np.bincount(found + 1)[1:]).tolist():
            total = np.append(0, np.cumsum(lengths[cells] * (found == index)))
            share = np.minimum(total[lasts] - total[firsts], waits.spent["unknown"][rows])
            waits.spent[KINDS[index]][rows] += share
            waits.spent["unknown"][rows] -= share
        full = cells[found == KINDS.index("queue")]
        waits.refused.setdefault(ask.applicant.queue, []).append((moments[full], moments[full] + lengths[full]))
    return len(kinds) > affordable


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


def _kinds(tables: HistoryTables, totals: PoolTotals, rows: Numbers, left: Numbers) -> list[_AlikeAsks]:
    """Sorts the pending asks into kinds. Those that waited longest come first."""
    pods, sizes = tables.pods, tables.pods.labels("size")
    asked, until = pods["asked"][rows], left[rows]
    started = asked
    if totals.may_count_applications:
        first_placed = np.full(len(pods.codes["application"]), LATEST)
        np.minimum.at(first_placed, pods["application"], tables.since)
        started = np.clip(first_placed[pods["application"][rows]], asked, until)
    keys = totals.applicant_of_pod[rows] * len(sizes) + pods["size"][rows]
    found = []
    for progress, since, end in ((Progress.WAITING, asked, started), (Progress.PLACED, started, until)):
        lasting = np.flatnonzero(since < end)
        if not lasting.size:
            continue
        order = lasting[np.argsort(keys[lasting], kind="stable")]
        for alike in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            applicant, size = divmod(int(keys[alike[0]]), len(sizes))
            ask = Ask(totals.applicants[applicant], dict(sizes[size]), progress)
            found.append(_AlikeAsks(ask, rows[alike], since[alike], end[alike]))
    return sorted(found, key=lambda kind: -float((kind.until - kind.since).sum(dtype=float)))
