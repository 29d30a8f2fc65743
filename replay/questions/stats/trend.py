"""Each group's waits and usage in each hour or day, worked out for all of them at once."""

from typing import Any, NamedTuple

import numpy as np

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.model.times import HOUR, SECOND, as_datetime
from ykreplay.replay.questions.stats.curves import Curves
from ykreplay.replay.questions.stats.figures import first_sight, rounded, wait_figures
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.table import Mask, Numbers

_LENGTHS = {"hour": HOUR, "day": 24 * HOUR}
_MOST_STRETCHES = 20_000_000  # each takes about 150 bytes of memory


class Holdings(NamedTuple):
    """Who held resources when: rows among the pods, each with two times."""

    rows: Numbers
    since: Numbers
    until: Numbers


def trend(
    tables: HistoryTables, by: str, every: str, arrived: Mask, spent: dict[str, Numbers], holdings: Holdings
) -> list[dict[str, Any]]:
    """A row for each group and period in which one of its pods arrived or ran. `spent` is the waits by reason."""
    if every not in _LENGTHS:
        raise UsageError(f"there is no trend by {every!r}; there are {', '.join(_LENGTHS)}")
    pods, length = tables.pods, _LENGTHS[every]
    arrived = arrived & (first_sight(pods) > 0)
    held = _cut(holdings, length)
    # A cell is one group in one period.
    periods = np.concatenate([first_sight(pods)[arrived], held.since]) // length
    groups = np.concatenate([pods[by][arrived], pods[by][held.rows]])
    cells, inverse = np.unique(periods * len(pods.codes[by]) + groups, return_inverse=True)
    of_arrival, of_holding = np.split(inverse, [arrived.sum()])

    columns = wait_figures(pods, arrived, of_arrival, len(cells))
    timed = pods["wait"][arrived] >= 0
    for reason, times in spent.items():
        seconds = np.bincount(of_arrival[timed], times[arrived][timed], len(cells)) / SECOND
        columns[f"wait_seconds_{reason}"] = rounded(seconds)
    curves = Curves(of_holding, held.since, held.until)
    for resource in tables.resources:
        amounts = tables.amounts(resource)[held.rows]
        peaks, _ = curves.peaks(curves.values(amounts), len(cells))
        hours = np.bincount(of_holding, amounts * (held.until - held.since), len(cells)) / HOUR
        columns[f"{resource}_peak"] = [int(peak) for peak in peaks.tolist()]
        columns[f"{resource}_hours"] = rounded(hours)

    names, rows = pods.labels(by), []
    for cell, *values in zip(cells.tolist(), *columns.values(), strict=True):
        period, code = divmod(cell, len(names))
        if names[code]:
            start = as_datetime(period * length or 1)
            rows.append({by: names[code], "start": start} | dict(zip(columns, values, strict=True)))
    return sorted(rows, key=lambda row: row[by])


def _cut(holdings: Holdings, length: int) -> Holdings:
    """Cuts each holding where one period ends and the next begins."""
    first = holdings.since // length
    counts = (holdings.until - 1) // length - first + 1
    if counts.sum() > _MOST_STRETCHES:
        raise LimitExceeded("that is too many pods and periods for a trend; take days, or a shorter range")
    which = np.repeat(np.arange(len(counts)), counts)
    ordinals = np.arange(len(which)) - (np.cumsum(counts) - counts)[which]
    starts = (first[which] + ordinals) * length
    return Holdings(
        rows=holdings.rows[which],
        since=np.maximum(holdings.since[which], starts),
        until=np.minimum(holdings.until[which], starts + length),
    )
