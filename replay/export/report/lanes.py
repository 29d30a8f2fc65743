"""The pods that get a lane, and what each went through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats.figures import LATEST, first_sight
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.leaks import identities, kept_charges, leaked_uids
from ykreplay.replay.questions.stats.table import Numbers

MAX_LANES = 2500
_MAX_EVENTS_FOR_IDS = 100_000
_WITH_IDS: tuple[type[e.Event], ...] = (e.Allocated, e.ReplacementStarted, e.AllocationRecovered, e.DumpTaken)


class Lane(NamedTuple):
    pod: PodHistory
    allocations: list[str]  # their ids, where those cannot be told from the UID
    findings: list[int]
    changes: list[tuple[int, str]]  # each time and state; "" ends the lane


def lanes(tables: HistoryTables, findings: Sequence[Finding]) -> list[Lane]:
    """The most telling first: the pods of the findings in turn, then those that waited longest."""
    named: dict[str, list[int]] = {}
    for finding in findings:
        for uid in dict.fromkeys([*finding.keys, *finding.subjects, *(harm.uid for harm in finding.harms)]):
            named.setdefault(uid, []).append(finding.number)
    wanted = _chosen(tables, findings, named)
    order = {identity: rank for rank, identity in enumerate(wanted.tolist())}
    pods = tables.histories_of(wanted)
    ranks = dict(zip((pod.uid for pod in pods), identities(pod.uid for pod in pods).tolist(), strict=True))
    leaked, ids = leaked_uids(tables.incident.conclusions), _allocation_ids(tables.incident)
    kept = kept_charges(tables.incident.conclusions)
    found = [
        Lane(
            pod,
            ids.get(pod.uid, []),
            named.get(pod.uid) or named.get(pod.application or "", []),
            _changes(tables.incident, _prolonged(pod, kept.get(pod.uid, 0)), pod.uid in leaked),
        )
        for pod in sorted(pods, key=lambda pod: order[ranks[pod.uid]])
    ]
    return [lane for lane in found if lane.changes]


def _chosen(tables: HistoryTables, findings: Sequence[Finding], named: dict[str, list[int]]) -> Numbers:
    pods, end = tables.pods, tables.incident.conclusions.end
    arrived = first_sight(pods)
    left = np.minimum.reduce([tables.ending(pods[step]) for step in ("placed", "ended", "released")])
    waits = np.where(arrived > 0, np.minimum(left, end) - arrived, 0)
    # No finding takes more than its share, so that one of a thousand pods leaves room for the others.
    share, ranks = MAX_LANES // (len(findings) + 1), np.full(len(waits), 2 * len(findings) + 1)
    concerned = np.flatnonzero(np.isin(pods["identity"], identities(named)))
    for rank, finding in reversed(list(enumerate(findings))):
        own = identities([*finding.keys, *finding.subjects, *(harm.uid for harm in finding.harms)])
        ranks[np.flatnonzero(pods.having("application", finding.subjects))[:share]] = len(findings) + rank
        ranks[concerned[np.isin(pods["identity"][concerned], own)][:share]] = rank
    broken = np.isin(pods["identity"], identities(key for finding in findings for key in finding.keys))
    return pods["identity"][np.lexsort((-waits, ~broken, ranks))[:MAX_LANES]]


def _allocation_ids(incident: Navigator) -> dict[str, list[str]]:
    """No history has them, so they are read only from an incident that is quick to read."""
    pairs: list[tuple[str | None, str | None]] = []
    for event in incident.ordered.of_kind(*_WITH_IDS) if len(incident) <= _MAX_EVENTS_FOR_IDS else ():
        applications = event.applications or [] if isinstance(event, e.DumpTaken) else []
        pairs += [(held.uid, held.allocation_id) for found in applications for held in found.allocations]
        pairs.append((event.pod, event.alias))
    ids: dict[str, list[str]] = {}
    for uid, name in dict.fromkeys(pairs):
        if uid and name and not name.startswith(uid) and "/" not in name:
            ids.setdefault(uid, []).append(name)
    return ids


def _prolonged(pod: PodHistory, until: int) -> PodHistory:
    if pod.released is None or until <= pod.released.time:
        return pod
    released = None if until == LATEST else Mark(LATEST, until)
    return replace(pod, ended=pod.ended or pod.released, released=released)


def _changes(incident: Navigator, pod: PodHistory, leaked: bool) -> list[tuple[int, str]]:
    def time_of(mark: Mark) -> int:
        return mark.time or incident.ordered.event(mark.seq).time or incident.conclusions.end

    states = {"running": "placeholder"} if pod.placeholder else {}
    states |= {"gone": "leaked" if pod.released else "leaked-for-good"} if leaked else {}
    intervals = pod.intervals()
    steps = [(time_of(interval.since), states.get(interval.reason, interval.reason)) for interval in intervals]
    steps += [(time_of(last.until), "") for last in intervals[-1:] if last.until]
    changes: list[tuple[int, str]] = []
    for time, state in steps:  # stamps step back a little
        changes.append((max(time, changes[-1][0]) if changes else time, state))
    return changes
