"""For two runs of one workload, the first pod that fares differently. Pods are matched by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ykreplay.eventstore.model.times import SECOND, format_duration
from ykreplay.fsm.history import PodHistory
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.history.citing import add_citations
from ykreplay.replay.questions.stats.figures import first_sight
from ykreplay.replay.questions.stats.statistics import Statistics
from ykreplay.replay.questions.stats.table import Numbers

_SAME_WORKLOAD = 0.5  # the share of names that both must have
_JITTER = 3 * SECOND  # the shim's ticks alone move a binding by up to two seconds
_ENDINGS = ("preempted", "failed", "node-removed", "timed-out")


@dataclass
class Divergence:
    pod: str
    text: str
    a: list[Link]
    b: list[Link]

    def to_json(self) -> dict[str, Any]:
        chains = {"a": [link.to_json() for link in self.a], "b": [link.to_json() for link in self.b]}
        return {"pod": self.pod, "answer": self.text} | chains


def first_divergence(a: Statistics, b: Statistics) -> Divergence | None:
    """The node does not count, as a scheduler chooses between equal ones by chance."""
    own, other = _rows(a), _rows(b)
    pods, twins = a.tables.pods, b.tables.pods
    _, left, right = np.intersect1d(pods["name_identity"][own], twins["name_identity"][other], return_indices=True)
    if not left.size or left.size < _SAME_WORKLOAD * min(own.size, other.size):
        return None
    left, right = own[left], other[right]
    (waits, placed, lives), (later_waits, later_placed, later_lives) = _course(a, left), _course(b, right)
    shorter = np.minimum(waits, later_waits)
    # A wait that is cut off by the end of the evidence is only known to be the longer one.
    slower = (
        (np.abs(waits - later_waits) > _JITTER) & np.where(waits < later_waits, placed, later_placed) & (shorter >= 0)
    )
    ends = np.logical_or.reduce(
        [pods.having("ending", [e])[left] != twins.having("ending", [e])[right] for e in _ENDINGS]
    )
    if not (rows := np.flatnonzero(slower | ends)).size:
        return None
    when = first_sight(pods)[left] + np.where(slower, shorter, np.minimum(lives, later_lives))
    row = int(rows[np.argmin(when[rows])])
    pod, twin = _history(a, left[row]), _history(b, right[row])
    text = f"{pod.name} is the first pod to fare differently: in A it {_fate(pod)}, and in B it {_fate(twin)}."
    return Divergence(pod.name or pod.uid, text, _chain(a, pod), _chain(b, twin))


def _rows(side: Statistics) -> Numbers:
    arrived = first_sight(side.tables.pods)
    rows = np.flatnonzero((side.tables.pods["placeholder"] == 0) & (arrived >= side.start) & (arrived <= side.end))
    return rows[np.argsort(arrived[rows], kind="stable")]


def _course(side: Statistics, rows: Numbers) -> tuple[Numbers, Any, Numbers]:
    """How long each waited, whether that wait ended in a binding, and how long it lived."""
    pods = side.tables.pods
    lived = np.where(pods["ended"] > 0, pods["ended"], side.end)[rows] - first_sight(pods)[rows]
    waits = pods["wait"][rows]
    return np.where((waits >= 0) | (pods["bound"][rows] < 0), waits, lived), waits >= 0, lived


def _history(side: Statistics, row: int) -> PodHistory:
    return side.tables.histories_of(side.tables.pods["identity"][row : row + 1])[0]


def _fate(pod: PodHistory) -> str:
    if pod.wait is None:
        start = "never starts" if pod.bound is None else "runs"
    else:
        start = f"starts after {format_duration(pod.wait)}"
    return start + (f" and ends as {pod.ending}" if pod.ending in _ENDINGS else "")


def _chain(side: Statistics, pod: PodHistory) -> list[Link]:
    chain = cite(pod.added, "it arrives") + cite(pod.asked, "the core has its ask")
    chain += cite(pod.placed, f"it is placed on {pod.node or 'a node'}")
    chain += cite(pod.ended if pod.ending in _ENDINGS else None, f"it ends as {pod.ending}")
    add_citations(chain, side.incident.ordered)
    return chain
