"""How long pods waited and applications took. `stats`, `compare` and `what-if` all print these."""

from bisect import bisect_left
from collections.abc import Sequence
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import ApplicationHistory, PodHistory
from ykreplay.replay.history.derived.chunks import to_columns
from ykreplay.replay.questions.stats.table import Mask, Numbers, Table

Figures = dict[str, Any]

LATEST = 2**63 - 1


def figures_by_queue(pods: Sequence[PodHistory], applications: Sequence[ApplicationHistory] = ()) -> dict[str, Figures]:
    """The figures of each queue, from whole histories. The applications tell apart the lives of a reused id."""
    table = Table([to_columns(PodHistory, pods)])
    found = figures(table, Table([to_columns(ApplicationHistory, applications)]), "queue")
    return {
        queue: {name: values[code] for name, values in found.items()}
        for queue, code in sorted(item for item in table.codes["queue"].items() if item[0])
    }


def first_sight(pods: Table) -> Numbers:
    """When each pod arrived. Event records do not see that, so its ask stands in."""
    return np.where(pods["added"] != 0, pods["added"], np.where(pods["asked"] != 0, pods["asked"], pods["placed"]))


def found_running(pods: Table) -> Mask:
    """Which pods were placed before the evidence saw them."""
    found: Mask = (pods["placed"] < 0) & (pods["asked"] == 0) & (pods["replacing"] == 0)
    return found


def within(times: Numbers, start: int, end: int) -> Mask:
    """Which steps lie in the range, without its end. One of unknown time is only in a range that has no start."""
    inside: Mask = (np.maximum(times, 0) >= start) & (times < end) & (times != 0)
    return inside


def figures(pods: Table, applications: Table, by: str, start: int = 0, end: int = LATEST) -> dict[str, list[Any]]:
    """A value for each label of the column `by`. A pod or application belongs to the range in which it arrived."""
    group, count = pods[by], len(pods.codes[by])
    counted = (pods["placeholder"] == 0) & within(first_sight(pods), start, end)
    found = wait_figures(pods, counted, group[counted], count)
    owners, seconds = _application_seconds(pods, applications, by, start, end)
    found["mean_application_seconds"] = rounded(_means(owners, seconds, count))
    found["finished_applications"] = np.bincount(owners, minlength=count).tolist()
    found["never_started"] = found.pop("never_started")  # the order of CSV's columns
    return found


def wait_figures(pods: Table, rows: Mask, group: Numbers, count: int) -> dict[str, list[Any]]:
    """How many of the pods in `rows` each group has, and how long they waited. `group` is given for those rows."""
    waits = pods["wait"][rows]
    started = (pods["bound"] != 0) | ((pods["placed"] != 0) & ((pods["added"] == 0) | (pods["asked"] == 0)))
    return {
        "pods": np.bincount(group, minlength=count).tolist(),
        **_spread(group[waits >= 0], waits[waits >= 0], count),
        "never_started": np.bincount(group[~started[rows]], minlength=count).tolist(),
    }


def rounded(values: NDArray[Any]) -> list[float | None]:
    return [None if isnan(value) else value for value in np.round(values, 3).tolist()]


def _means(group: Numbers, values: NDArray[Any], count: int) -> NDArray[np.float64]:
    sizes = np.bincount(group, minlength=count)
    return np.bincount(group, values, count) / np.where(sizes, sizes, np.nan)


def _spread(group: Numbers, waits: Numbers, count: int) -> dict[str, list[Any]]:
    """Each group's mean, median, p95 and longest wait. The p95 is by nearest rank, so some pod had it."""
    ordered = np.append(waits[np.lexsort((waits, group))] / SECOND, np.nan)
    sizes = np.bincount(group, minlength=count)
    firsts = np.cumsum(sizes) - sizes

    def ranked(rank: Numbers) -> NDArray[np.float64]:
        return ordered[np.where(sizes, firsts + rank, -1)]

    return {
        "mean_wait": rounded(_means(group, waits / SECOND, count)),
        "median_wait": rounded((ranked((sizes - 1) // 2) + ranked(sizes // 2)) / 2),
        "p95_wait": rounded(ranked((sizes * 95 + 99) // 100 - 1)),
        "longest_wait": rounded(ranked(sizes - 1)),
    }


def _application_seconds(
    pods: Table, applications: Table, by: str, start: int, end: int
) -> tuple[Numbers, NDArray[np.float64]]:
    """How long each finished application took, once for each group in which it had a pod, and those groups."""
    real = (pods["placeholder"] == 0) & ~pods.having("application", [None])
    life, arrived = _lives(pods, applications)[real], first_sight(pods)[real]
    let_go = np.where(pods.having("ending", [None, "restart"]), 0, pods["released"])
    left = np.where(pods["ended"] != 0, pods["ended"], let_go)[real]
    count = int(life.max(initial=0)) + 1
    first, last = np.full(count, LATEST), np.zeros(count, np.int64)
    # A pod that was found running arrived at some unknown time.
    np.minimum.at(first, life, np.where((pods["asked"] == 0) & (pods["placed"] != 0), -1, first_sight(pods))[real])
    np.maximum.at(last, life, np.where((left > 0) & (arrived > 0), left, LATEST))
    whole = ((first > 0) & within(first, start, end) & (last < LATEST))[life]
    owners, lives = np.divmod(np.unique(pods[by][real][whole] * count + life[whole]), count)
    return owners, (last - first)[lives] / SECOND


def _lives(pods: Table, applications: Table) -> Numbers:
    """The application of each pod, with a new number for each time that an id was used again."""
    life, arrived = pods["application"].copy(), first_sight(pods)
    names = applications.recoded("id", pods.codes["application"])
    over = ~applications.having("ending", [None, "restart"]) & (applications["ended"] > 0) & (names >= 0)
    names, ended, count = names[over], applications["ended"][over], len(pods.codes["application"])
    first_end = np.full(count, LATEST)
    np.minimum.at(first_end, names, ended)
    later = np.flatnonzero(arrived > first_end[life])
    if later.size:
        ends = sorted(zip(names.tolist(), ended.tolist(), strict=True))
        life[later] = [
            count + bisect_left(ends, pod) for pod in zip(life[later].tolist(), arrived[later].tolist(), strict=True)
        ]
    return life
