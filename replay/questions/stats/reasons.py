"""What the time of each wait was spent on."""

from typing import NamedTuple

import numpy as np

from ykreplay.replay.questions.stats.books import Books
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.table import Mask, Numbers
from ykreplay.replay.scheduling.over_time import KINDS, Ask, obstacles

REASONS = ("shim", "gang", *KINDS, "unknown", "replacing", "binding")

_STEPS = {"added": "shim", "gang_since": "gang", "gang_until": "shim", "asked": "unknown"}
_STEPS |= {"replacing": "replacing", "placed": "binding"}
_MOST_WORK = 150_000_000  # kinds of ask times moments. The kinds that waited least are left unknown beyond it


class Waits(NamedTuple):
    spent: dict[str, Numbers]  # by reason, for each pod
    refused: dict[str, list[tuple[Numbers, Numbers]]]  # by leaf, the stretches in which a maximum kept a pod pending
    cut_short: bool


def split(books: Books) -> Waits:
    pods = books.pods
    spent = {reason: np.zeros(len(pods["wait"]), np.int64) for reason in REASONS}
    until = np.maximum(np.where(pods["bound"] != 0, pods["bound"], pods["placed"]), 0)
    for step, reason in reversed(_STEPS.items()):
        since = np.where(pods[step] > 0, np.clip(pods[step], np.minimum(pods["added"], until), until), until)
        spent[reason] += until - since
        until = since
    stops = [books.ending(pods[step]) for step in ("replacing", "placed", "ended", "released")]
    left = np.minimum(np.minimum.reduce(stops), books.incident.conclusions.end)
    waits = Waits(spent, {}, False)
    return waits._replace(cut_short=_explain(books, waits, left))


def _explain(books: Books, waits: Waits, left: Numbers) -> bool:
    """Moves pending time from `unknown` to the obstacles that the totals prove."""
    pods, asked = books.pods, books.pods["asked"]
    rows = np.flatnonzero((asked > 0) & (left > asked) & ~pods.having("queue", [None]) & ~pods.having("size", [None]))
    others = [books.applications["running"], books.applications["idle"], books.whole.times]
    others += [np.array([period.since.time for period in books.periods], np.int64)]
    others += [np.array([spell[1:3] for spell in books.node_spells], np.int64).ravel(), *books.reservations[1:]]
    moments = np.sort(np.concatenate([asked[rows], left[rows], books.since, books.until, books.charged_until, *others]))
    moments = moments[(np.diff(moments, prepend=-1) != 0) & (moments < LATEST)]
    lengths = np.diff(moments, append=moments[-1:]) * books.whole.at(moments).astype(bool)
    kinds = _kinds(books, rows, left)
    affordable = max(20, _MOST_WORK // max(len(moments), 1))
    for ask, members, since, until in kinds[:affordable]:
        firsts, lasts = np.searchsorted(moments, since), np.searchsorted(moments, until)
        cells = _covered(firsts, lasts)
        found, firsts, lasts = obstacles(books, ask, moments[cells]), *np.searchsorted(cells, [firsts, lasts])
        for index in np.flatnonzero(np.bincount(found + 1)[1:]).tolist():
            total = np.append(0, np.cumsum(lengths[cells] * (found == index)))
            share = np.minimum(total[lasts] - total[firsts], waits.spent["unknown"][members])
            waits.spent[KINDS[index]][members] += share
            waits.spent["unknown"][members] -= share
        full = cells[found == KINDS.index("queue")]
        waits.refused.setdefault(ask.queue, []).append((moments[full], moments[full] + lengths[full]))
    return len(kinds) > affordable


def _covered(firsts: Numbers, lasts: Numbers) -> Numbers:
    """Every number that is in one of these ranges, once and in order."""
    order = np.argsort(firsts)
    reached = np.maximum.accumulate(lasts[order])
    firsts = np.maximum(firsts[order], np.append(0, reached[:-1]))
    sizes = np.maximum(reached - firsts, 0)
    covered: Numbers = np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return covered


def _kinds(books: Books, rows: Numbers, left: Numbers) -> list[tuple[Ask, Numbers, Numbers, Numbers]]:
    """Asks that the same limits bind, with their rows and stretches. Those that waited longest come first."""
    pods, settings = books.pods, [queue for period in books.periods for queue in period.queues.values()]
    queues, users, sizes = map(pods.labels, ("queue", "user", "size"))
    by_user = any(queue.limits for queue in settings)
    begun = np.full(len(pods.codes["application"]), LATEST)
    np.minimum.at(begun, pods["application"], books.since)
    asked, until = pods["asked"][rows], left[rows]
    counted = by_user or any(queue.max_applications for queue in settings)
    start = np.clip(begun[pods["application"][rows]], asked, until) if counted else asked
    keys = (pods["queue"][rows] * len(users) + pods["user"][rows] * by_user) * len(sizes) + pods["size"][rows]
    found = []
    for accepted, since, end in ((True, asked, start), (False, start, until)):
        lasting: Mask = since < end
        order = np.flatnonzero(lasting)[np.argsort(keys[lasting], kind="stable")]
        for some in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if order.size else []:
            row = rows[some[0]]
            user = users[pods["user"][row]] if by_user else None
            ask = Ask(queues[pods["queue"][row]], user, dict(sizes[pods["size"][row]]), accepted)
            found.append((ask, rows[some], since[some], end[some]))
    return sorted(found, key=lambda kind: -float((kind[3] - kind[2]).sum(dtype=float)))
