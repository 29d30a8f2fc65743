"""The pods that get a lane, each with the life that `why` tells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.derived.chunks import identity
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats import reasons
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.leaks import identities, kept_charges, leaked_uids
from ykreplay.replay.questions.stats.statistics import Statistics
from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.questions.why.lives import Explained
from ykreplay.replay.questions.why.story import CriticalPath, Part

MAX_LANES = 2500
_MAX_EVENTS_FOR_IDS = 100_000
_WITH_IDS: tuple[type[e.Event], ...] = (e.Allocated, e.ReplacementStarted, e.AllocationRecovered, e.DumpTaken)


class LaneStep(NamedTuple):
    since: int
    state: str  # the reason that took most of it, or what came after the pod's life; "" ends the lane
    parts: list[Part] = []


class Lane(NamedTuple):
    pod: PodHistory
    allocations: list[str]  # their ids, where those cannot be told from the UID
    findings: list[int]
    steps: list[LaneStep]


def lanes(statistics: Statistics, findings: Sequence[Finding], paths: Sequence[CriticalPath] = ()) -> list[Lane]:
    """The most telling first: the pods of the findings in turn, those of the paths, and those that waited longest."""
    incident = statistics.incident
    named: dict[str, list[int]] = {}
    for finding in findings:
        for name in dict.fromkeys(_names_in(finding)):
            named.setdefault(name, []).append(finding.number)
    wanted = _chosen(statistics, findings, paths)
    order = {number: rank for rank, number in enumerate(wanted.tolist())}
    pods = sorted(statistics.tables.histories_of(wanted), key=lambda pod: order[identity(pod.uid)])
    lives, ids = _lives(incident, pods), _allocation_ids(incident)
    leaked, kept = leaked_uids(incident.conclusions), kept_charges(incident.conclusions)
    found = []
    for pod in pods:
        if life := lives.get(pod.uid):
            aftermath = _aftermath(incident, _prolonged(pod, kept.get(pod.uid, 0)), life[-1], pod.uid in leaked)
            numbers = named.get(pod.uid) or named.get(pod.application or "", [])
            found.append(Lane(pod, ids.get(pod.uid, []), numbers, life + aftermath))
    return found


def _names_in(finding: Finding) -> list[str]:
    return [*finding.keys, *finding.subjects, *(harm.uid for harm in finding.harms)]


def _chosen(statistics: Statistics, findings: Sequence[Finding], paths: Sequence[CriticalPath]) -> Numbers:
    pods, waits = statistics.tables.pods, statistics.waits.total
    # No finding takes more than its share, so that one of a thousand pods leaves room for the others.
    share = MAX_LANES // (len(findings) + 1)
    ranks = np.full(len(waits), 2 * len(findings) + 1)
    on_paths = identities(part.pod.uid for path in paths for part in path.parts if part.pod)
    ranks[np.isin(pods["identity"], on_paths)] = 2 * len(findings)
    named = identities(name for finding in findings for name in _names_in(finding))
    concerned = np.flatnonzero(np.isin(pods["identity"], named))
    for rank, finding in reversed(list(enumerate(findings))):
        own = identities(_names_in(finding))
        ranks[np.flatnonzero(pods.having("application", finding.subjects))[:share]] = len(findings) + rank
        ranks[concerned[np.isin(pods["identity"][concerned], own)][:share]] = rank
    broken = np.isin(pods["identity"], identities(key for finding in findings for key in finding.keys))
    return pods["identity"][np.lexsort((-waits, ~broken, ranks))[:MAX_LANES]]


def _allocation_ids(incident: Navigator) -> dict[str, list[str]]:
    """No history has them, so they are read only from an incident that is quick to read."""
    if len(incident) > _MAX_EVENTS_FOR_IDS:
        return {}
    pairs: list[tuple[str | None, str | None]] = []
    for event in incident.ordered.of_kind(*_WITH_IDS):
        if isinstance(event, e.DumpTaken):
            for application in event.applications or []:
                pairs += [(held.uid, held.allocation_id) for held in application.allocations]
        pairs.append((event.pod, event.alias))
    ids: dict[str, list[str]] = {}
    for uid, name in dict.fromkeys(pairs):
        if uid and name and not name.startswith(uid) and "/" not in name:
            ids.setdefault(uid, []).append(name)
    return ids


def _prolonged(pod: PodHistory, until: int) -> PodHistory:
    """As if the core had kept the pod for as long as its queue stayed charged for it."""
    if pod.released is None or until <= pod.released.time:
        return pod
    released = None if until == LATEST else Mark(LATEST, until)
    return replace(pod, ended=pod.ended or pod.released, released=released)


def _lives(incident: Navigator, pods: list[PodHistory]) -> dict[str, list[LaneStep]]:
    """By UID. Obstacles that take turns have only their totals, so a step is drawn as the one that lasted longest."""
    stretches = [(pod, one) for pod in pods for one in reasons.stretches(incident, pod, incident.conclusions.end)]
    lives: dict[str, list[LaneStep]] = {}
    for (pod, stretch), parts in zip(stretches, Explained(incident, stretches).parts, strict=True):
        state = max(parts, key=lambda part: part.duration).reason
        if state == "running" and pod.placeholder:
            state = "placeholder"
        lives.setdefault(pod.uid, []).append(LaneStep(stretch.since, state, parts))
    return lives


def _aftermath(incident: Navigator, pod: PodHistory, last: LaneStep, leaked: bool) -> list[LaneStep]:
    """The end of the pod's life, and the time for which the core still had it."""
    if pod.left is None:
        return []
    ended = last.since + sum(part.duration for part in last.parts)
    if not any(interval.reason == "gone" for interval in pod.intervals()):
        return [LaneStep(ended, "")]
    if pod.released is None:
        return [LaneStep(ended, "leaked-for-good" if leaked else "gone")]
    released = pod.released.time or incident.ordered.event(pod.released.seq).time or incident.conclusions.end
    return [LaneStep(ended, "leaked" if leaked else "gone"), LaneStep(max(released, ended), "")]
