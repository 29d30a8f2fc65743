"""The lives of a few pods as parts with reasons, worked out as `stats` does it for all."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from ykreplay.fsm.history import PodHistory, joined_pods
from ykreplay.fsm.state import Mark, Stage
from ykreplay.replay.history.derived.chunks import identity, narrowed, pods_in
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats import reasons
from ykreplay.replay.questions.stats.history_tables import HistoryTables, shared_tables
from ykreplay.replay.questions.stats.pools import PoolTotals
from ykreplay.replay.questions.stats.reasons import Blocked, LifeStretch
from ykreplay.replay.questions.stats.table import Numbers
from ykreplay.replay.questions.why.story import Part
from ykreplay.replay.scheduling import over_time
from ykreplay.replay.scheduling.over_time import KINDS, Ask, QuotaRefusal

_MAX_EXAMINED = 50  # of the longest parts, for the limit that was in the way


class Blockage(NamedTuple):
    """A part that an obstacle explains, with the cells of time of which it is made."""

    part: Part
    ask: Ask
    times: Numbers
    lengths: Numbers
    refusal: QuotaRefusal | None = None  # if it was a quota


def histories(
    incident: Navigator, field: Literal["uid", "application"], name: str, times: list[int], seq: int
) -> list[PodHistory]:
    """Those of one pod or application as they stood at `seq`. `times` are those of the events about it."""
    since, until = min(times), max(times)
    if not since:  # a list of pods is undated
        until = incident.conclusions.end
    chunks = (narrowed(chunk, since, until) for chunk in incident.history_chunks())
    return [_as_of(pod, seq) for pod in joined_pods(pods_in(chunks, field, {name}))]


def _as_of(pod: PodHistory, seq: int) -> PodHistory:
    """The history without what came after that position."""
    later: dict[str, Any] = {
        name: None for name, value in asdict(pod).items() if isinstance(value, Mark) and value.seq > seq
    }
    if pod.left and pod.left.seq > seq:
        later |= {"ending": None, "released": None}
    return replace(pod, steps_across_runs=[step for step in pod.steps_across_runs if step.at.seq <= seq], **later)


class Explained:
    """Stretches of pods' lives as parts. It reads only the histories that lasted into the time of their asks."""

    def __init__(self, incident: Navigator, stretches: list[tuple[PodHistory, LifeStretch]]) -> None:
        self.parts = [[_part(pod, stretch)] for pod, stretch in stretches]  # of each stretch
        self.blockages: list[Blockage] = []  # the longest first
        pending = {
            index: stretch
            for index, (_, stretch) in enumerate(stretches)
            if stretch.step == "pending" and stretch.since < stretch.until
        }
        if not pending:
            return
        self.tables = _tables_during(incident, pending.values())
        self.totals = PoolTotals(self.tables)
        rows = self._rows_of([stretches[index][0] for index in pending])
        times = np.array([(stretch.since, stretch.until) for stretch in pending.values()], np.int64).T
        indexes = list(pending)
        for blocked in reasons.explain(self.tables, self.totals, reasons.PendingStretches(rows, *times))[0]:
            for which, first, last in zip(blocked.stretches, blocked.firsts, blocked.lasts, strict=True):
                self._share_out(self.parts[indexes[which]], blocked, slice(first, last))
        for index, stretch in pending.items():
            self.parts[index] = list(_laid_out(self.parts[index], stretch.since))
        self.blockages.sort(key=lambda blockage: -blockage.part.duration)
        self.blockages = [self._with_refusal(blockage) for blockage in self.blockages[:_MAX_EXAMINED]]

    def _rows_of(self, pods: list[PodHistory]) -> Numbers:
        column, wanted = self.tables.pods["identity"], [identity(pod.uid) for pod in pods]
        order = np.argsort(column)
        return order[np.searchsorted(column[order], wanted)]

    def _share_out(self, parts: list[Part], blocked: Blocked, cells: slice) -> None:
        """Moves time from the first of the parts, whose reason is unknown, to a new one for each obstacle."""
        unknown = parts[0]
        times, lengths, kinds = blocked.times[cells], blocked.lengths[cells], blocked.kinds[cells]
        for kind in sorted(set(kinds[lengths > 0].tolist())):
            own = np.where(kinds == kind, lengths, 0)
            moment = int(times[own.argmax()] + own.max() // 2)
            if kind < 0:
                unknown.moment = moment
                continue
            part = Part(KINDS[kind], unknown.since, int(own.sum()), unknown.pod, unknown.begun_by, moment)
            unknown.duration -= part.duration
            parts.append(part)
            self.blockages.append(Blockage(part, blocked.ask, times[own > 0], own[own > 0]))

    def _with_refusal(self, blockage: Blockage) -> Blockage:
        part, size = blockage.part, blockage.ask.size
        for refusal in over_time.refusals(self.totals, blockage.ask, np.array([part.moment])):
            never_fits = part.reason == "too-large" and refusal.resource in refusal.quota.short_of(size, {})
            if never_fits or (refusal.refused[0] and refusal.quota.reason == part.reason):
                part.queue = refusal.quota.pool.queue
                return blockage._replace(refusal=refusal)
        return blockage


def _part(pod: PodHistory, stretch: LifeStretch) -> Part:
    return Part(
        reason="unknown" if stretch.step == "pending" else stretch.step,
        since=stretch.since,
        duration=stretch.until - stretch.since,
        pod=pod,
        begun_by=Stage(stretch.step, stretch.begun_by),
        moment=(stretch.since + stretch.until) // 2,
    )


def _tables_during(incident: Navigator, stretches: Iterable[LifeStretch]) -> HistoryTables:
    times = [time for stretch in stretches for time in (stretch.since, stretch.until)]
    # A queue that a fault leaves charged for a pod is so long after that pod's history has ended.
    leaks = [fault.first.time for fault in incident.conclusions.faults if fault.retains == "charge"]
    since, until = min(times + leaks), max(times)
    return shared_tables(incident, [narrowed(chunk, since, until) for chunk in incident.history_chunks()])


def _laid_out(parts: list[Part], since: int) -> Iterator[Part]:
    """The parts of one stretch, end to end."""
    for part in sorted(parts, key=lambda part: part.moment):
        if part.duration:
            part.since = since
            since += part.duration
            yield part


def parts_of(incident: Navigator, pod: PodHistory, now: int) -> list[Part]:
    """A pod's life up to `now`. A step that took no time is left out, unless it is the last."""
    stretches = [(pod, stretch) for stretch in reasons.stretches(incident, pod, now)]
    parts = [part for some in Explained(incident, stretches).parts for part in some]
    return [part for part in parts if part.duration or part is parts[-1]]
