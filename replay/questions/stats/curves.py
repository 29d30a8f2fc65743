"""Totals over time, of many groups at once."""

import numpy as np
from numpy.typing import NDArray

from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.scheduling.over_time import Series

Amounts = NDArray[np.float64]  # exact up to 2**53


class Curves:
    """Each row adds an amount to its group from one time to another. Changes at one instant count as one."""

    def __init__(self, group: Numbers, since: Numbers, until: Numbers) -> None:
        times, groups = np.concatenate([since, until]), np.concatenate([group, group])
        self._order = np.lexsort((times, groups))
        times, groups = times[self._order], groups[self._order]
        self._settled = np.flatnonzero((np.diff(times, append=-1) != 0) | (np.diff(groups, append=-1) != 0))
        self.times, self.groups = times[self._settled], groups[self._settled]

    def values(self, amounts: Amounts) -> Amounts:
        """Each group's total at each of `times`. A group ends at zero, so one running sum serves them all."""
        return np.cumsum(np.concatenate([amounts, -amounts])[self._order])[self._settled]

    def of_group(self, group: int) -> slice:
        return slice(*np.searchsorted(self.groups, [group, group + 1]))

    def peaks(self, values: Amounts, count: int) -> tuple[Amounts, Numbers]:
        """Each group's highest total, and when it first reached that."""
        peaks, times = np.zeros(count), np.zeros(count, np.int64)
        np.maximum.at(peaks, self.groups, values)
        rows = np.flatnonzero((values == peaks[self.groups]) & (values > 0))
        groups, firsts = np.unique(self.groups[rows], return_index=True)
        times[groups] = self.times[rows[firsts]]
        return peaks, times


def summed(since: Numbers, until: Numbers, amounts: Amounts | None = None) -> Series:
    curves = Curves(np.zeros(len(since), np.int64), since, np.maximum(since, until))
    return Series(curves.times, curves.values(np.ones(len(since)) if amounts is None else amounts))


def highest(series: Series, edges: Numbers) -> list[float]:
    """The highest value between each two edges."""
    found, inside = series.at(edges[:-1]), (series.times >= edges[0]) & (series.times < edges[-1])
    np.maximum.at(found, np.searchsorted(edges, series.times[inside], "right") - 1, series.values[inside])
    return list(found.tolist())
