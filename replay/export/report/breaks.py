"""When the scheduler was down or started, and when the evidence was not watching."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats.history_tables import HistoryTables


class Break(NamedTuple):
    kind: Literal["down", "gap", "partial", "lossy", "crash", "start", "reload"]
    since: int
    until: int
    text: str


def breaks(tables: HistoryTables, start: int) -> list[Break]:
    """Stretches come before moments, which are drawn over them."""
    reloads = [period.since.time for period in tables.periods if period.begun_by == "reload"]
    found = [*_partial(tables, start), *_unwatched(tables.incident), *_outages(tables.incident)]
    found += [Break("reload", time, time, "the configuration is reloaded") for time in reloads]
    return sorted((one for one in found if one.since), key=lambda one: one.since == one.until)


def _outages(incident: Navigator) -> Iterator[Break]:
    runs, endings = incident.conclusions.runs, incident.ordered.of_kind(e.ProcessStopped, e.ProcessCrashed)
    for run, following in pairwise([*runs, None]):
        assert run is not None
        last, resumed = (following.seq - 1, following.time) if following else (len(incident), incident.conclusions.end)
        own = [event for event in endings if run.seq <= event.seq <= last]
        times = [event.time or incident.cursor().seek(event.seq).time for event in own]
        if run.from_start:
            text = "the scheduler starts" if run is runs[0] else "the scheduler starts again"
            yield Break("start", run.time, run.time, text)
        for event, time in zip(own, times, strict=True):
            if isinstance(event, e.ProcessCrashed):
                yield Break("crash", time, time, "the scheduler crashes")
        if own:
            # Where the next run's start is not shown, neither is the end of the outage.
            until = max(resumed, times[0])
            if following is None or following.from_start:
                yield Break("down", times[0], until, "the scheduler is down")
            else:
                yield Break("gap", times[0], until, "the scheduler is down for some of this time")
        elif following:
            yield from _silence(incident, following.seq, following.time)


def _unwatched(incident: Navigator) -> Iterator[Break]:
    runs = incident.conclusions.runs
    starts = {run.seq for run in runs}
    if incident.conclusions.gaps:
        for gap in incident.ordered.of_kind(e.Gap):
            if gap.seq not in starts:
                yield from _silence(incident, gap.seq, gap.time, gap.certain)
    for tally in (run.completeness for run in runs if run.completeness.stretches):
        seqs = [max(seq, 1) for stretch in tally.stretches for seq in stretch]
        since, until = (incident.ordered.event(seq).time for seq in (min(seqs), max(seqs)))
        yield Break("lossy", since, max(since, until), wording.loss(tally))


def _silence(incident: Navigator, seq: int, until: int, certain: bool = False) -> Iterator[Break]:
    since = incident.ordered.event(seq - 1).time if seq > 1 else 0
    if certain or until - since > JUMP_BACK:
        yield Break("gap", min(since, until), until, "a gap in the evidence")


def _partial(tables: HistoryTables, start: int) -> Iterator[Break]:
    end = tables.incident.conclusions.end
    times = sorted({start, *(time for time in tables.whole.times.tolist() if start < time <= end)})
    for since, until in pairwise([*times, end + 1]):
        if not tables.is_whole_at(since):
            yield Break("partial", since, until - 1, "some pods are unknown")
