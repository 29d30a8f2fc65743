"""Finding where a log's clock stepped, and how far its stamps are from the other files' times.

The stamps at the end of the last log stay as they are, and all other times are moved to fit them.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK, SECOND
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.clocks import Clocks, ClockStep, Period, SourceLine
from ykreplay.eventstore.timeline.matching import (
    LEAST_KUBERNETES_OFFSET,
    ONCE_PER_POD,
    Agreement,
    Match,
    Place,
    Witness,
    core_agreements,
    kubernetes_agreement,
    kubernetes_agreements,
)
from ykreplay.eventstore.timeline.seams import follows_on
from ykreplay.eventstore.timeline.tracks import END_OF_TIME, Read, Track, tracks_of

_START: Place = (0, 0)
_SMALL_BATCH = 1000  # events; a larger one is sampled only if there is no better witness, as reading it takes time


@dataclass
class _Stretch:
    """A part of a log between two steps of its clock."""

    first: Place
    stop: Place
    start: int
    end: int
    ahead: int = 0  # of the core's clock
    shift: int = 0

    def among(self, matches: list[Match]) -> list[Match]:
        return [match for match in matches if self.first <= match.place < self.stop]


@dataclass
class _Log:
    batches: list[BatchInfo]
    steps: dict[Place, ClockStep] = field(default_factory=dict)  # by the first row after each
    matches: list[Match] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    stretches: list[_Stretch] = field(default_factory=list)

    def events(self, first: Place, last: Place, read: Read) -> Iterator[tuple[Place, e.Event]]:
        for index in range(first[0], last[0] + 1):
            rows = enumerate(read(self.batches[index]))
            yield from (((index, row), event) for row, event in rows if first <= (index, row) <= last)


def align(batches: list[BatchInfo], read: Read) -> Clocks:
    """Most clocks are right, which a few batches show. All are read only if those show something odd."""
    tracks = tracks_of(batches)
    logs = [batch for track in tracks if track.kind == "log" for batch in track.batches]
    others = [
        [b for track in tracks if track.kind == kind for b in track.batches] for kind in ("dump", "records", "pods")
    ]
    if not logs:
        return Clocks()
    best = next((some for some in others if some), [])  # a dump has times by both of the other clocks
    sample = {batch for some in (logs, best) for batch in (*some[:1], *some[-1:])}
    sample.update(batch for some in others for batch in some[-1:] if batch.count <= _SMALL_BATCH)
    sample.update([batch for batch in logs if batch.has(e.DumpRequested)][-1:])
    if latest := max((batch.latest for some in others for batch in some), default=0):
        sample.add(min(logs, key=lambda batch: max(batch.earliest - latest, latest - batch.latest)))
    witnesses = [batch for some in others for batch in some]
    if not _aligned(tracks, witnesses, sample, read):
        return Clocks()
    return _aligned(tracks, witnesses, set(batches), read)


def _aligned(tracks: list[Track], witnesses: list[BatchInfo], sample: set[BatchInfo], read: Read) -> Clocks:
    logs = _logs([track for track in tracks if track.kind == "log"], read)
    witness = Witness((batch for batch in witnesses if batch in sample), read)
    for log in logs:
        log.matches = witness.matches(((index, b) for index, b in enumerate(log.batches) if b in sample), read)
        log.agreements = core_agreements(log.matches)
        _drop_stalls(log)
        _measure_steps(log, log.agreements, read)
        if not log.steps:
            _measure_steps(log, kubernetes_agreements(log.matches), read)
    agreements = [agreement for log in logs for agreement in log.agreements]
    for log in logs:
        log.stretches = list(_stretches(log, read))
        for stretch in log.stretches:
            stretch.ahead = _ahead_of_core(stretch, log.agreements, agreements)
    logs.sort(key=lambda log: log.stretches[0].start - log.stretches[0].ahead)
    clocks = Clocks()
    for index, log in enumerate(logs):
        _shift(log, logs[:index], clocks, sample, read)
    _note_other_clocks(logs, clocks)
    return _ending_unshifted(logs, clocks) if clocks else Clocks()


def _logs(tracks: list[Track], read: Read) -> list[_Log]:
    """With the steps that each shows by itself."""
    logs: list[_Log] = []
    last_of: dict[int, _Log] = {}
    for track in tracks:
        first = track.batches[0]
        log = last_of.get(first.source)
        if log and follows_on(log.batches, first, read):
            at = SourceLine(first.source, read(first)[0].line)
            log.steps[len(log.batches), 0] = ClockStep(at, first.earliest - log.batches[-1].latest, "order")
        else:
            log = last_of[first.source] = _Log([])
            logs.append(log)
        for index, batch in enumerate(track.batches, len(log.batches)):
            for row, event in enumerate(read(batch) if batch.has(e.ClockStepped) else ()):
                if isinstance(event, e.ClockStepped):
                    log.steps[index, row] = ClockStep(SourceLine(batch.source, event.line), event.by, event.basis)
        log.batches += track.batches
    return [log for log in logs if log.batches[0].earliest]


def _drop_stalls(log: _Log) -> None:
    """A pod that Kubernetes created in the midst of a silence shows that the time was real."""
    created = [match for match in log.matches if match.kind is e.PodAdded]
    for place, step in list(log.steps.items()):
        usual = min((match.ahead for match in created if match.place < place), default=None)
        following = next((match for match in created if match.place > place), None)
        if step.basis != "pace" or usual is None or following is None:
            continue
        if LEAST_KUBERNETES_OFFSET < following.ahead - usual < step.by - LEAST_KUBERNETES_OFFSET:
            del log.steps[place]


def _measure_steps(log: _Log, agreements: list[Agreement], read: Read) -> None:
    """Where the offset to another clock changes over a silence that is long enough, the log's own clock stepped."""
    for earlier, later in pairwise(agreements):
        first, last, by = earlier.matches[-1].place, later.matches[0].place, later.ahead - earlier.ahead
        known = [step for place, step in log.steps.items() if first < place <= last]
        if len(known) == 1 and known[0].by * by > 0:
            known[0].by, known[0].basis = by, "files"
        elif not known and by >= LEAST_KUBERNETES_OFFSET:
            pairs = pairwise(log.events(first, last, read))
            (_, before), (place, after) = max(pairs, key=lambda pair: pair[1][1].time - pair[0][1].time)
            silence = after.time - before.time
            if silence >= by - SECOND and type(after) is not e.Gap:
                log.steps[place] = ClockStep(SourceLine(after.source, after.line), min(by, silence), "files")


def _stretches(log: _Log, read: Read) -> Iterator[_Stretch]:
    first, start = _START, log.batches[0].earliest
    for index, row in sorted(log.steps):
        events = read(log.batches[index])
        end = events[row - 1].time if row else log.batches[index - 1].latest
        yield _Stretch(first, (index, row), start, end)
        first, start = (index, row), events[row].time
    yield _Stretch(first, (len(log.batches), 0), start, log.batches[-1].latest)


def _ahead_of_core(stretch: _Stretch, own: list[Agreement], of_all_logs: list[Agreement]) -> int:
    """By the steps in the stretch or, with none, by the nearest."""

    def rank(agreement: Agreement) -> tuple[int, int]:
        inside = len(stretch.among(agreement.matches)) if own else 0
        return -inside, min(abs(match.in_log.time - stretch.start) for match in agreement.matches)

    return min(own or of_all_logs, key=rank).ahead if of_all_logs else 0


def _shift(log: _Log, earlier: list[_Log], clocks: Clocks, sample: set[BatchInfo], read: Read) -> None:
    """Takes the log's steps out, and joins it on to the logs that begin before it."""
    for before, stretch in pairwise(log.stretches):
        stretch.shift = before.shift - log.steps[stretch.first].by
    known_steps = {(step.by, step.basis) for other in earlier for step in other.steps.values()}
    clocks.steps += [step for _, step in sorted(log.steps.items()) if (step.by, step.basis) not in known_steps]
    shift = _shift_of_copy(log, earlier, clocks, sample, read)
    if shift is None:
        shift = _shift_at_start(log.stretches[0], [stretch for other in earlier for stretch in other.stretches])
    for stretch in log.stretches:
        stretch.shift += shift


def _shift_at_start(first: _Stretch, earlier: list[_Stretch]) -> int:
    """That of the stretch which began or ended just then, or else of the nearest."""
    if not earlier:
        return 0
    time = first.start - first.ahead

    def rank(stretch: _Stretch) -> tuple[int, int]:
        start, end = stretch.start - stretch.ahead, stretch.end - stretch.ahead
        return max(start - time, time - end, JUMP_BACK), min(abs(start - time), abs(end - time))

    nearest = min(earlier, key=rank)
    return nearest.shift + nearest.ahead - first.ahead


def _shift_of_copy(log: _Log, earlier: list[_Log], clocks: Clocks, sample: set[BatchInfo], read: Read) -> int | None:
    """What makes the lines that it shares with another file equal to them."""
    own = [(index, batch) for index, batch in enumerate(log.batches) if batch in sample]
    if not own:
        return None
    for other in earlier[-2:]:
        if other.batches[0].source == log.batches[0].source:
            continue
        theirs = {batch.id: index for index, batch in enumerate(other.batches) if batch in sample}
        witness = Witness((other.batches[index] for index in theirs.values()), read)
        matches = [match for match in log.stretches[0].among(witness.matches(own, read)) if match.kind in ONCE_PER_POD]
        for ahead, count in Counter(match.ahead for match in matches).most_common(1):
            if count < 2 or count * 2 <= len(matches):
                continue
            agreement = Agreement(ahead, [match for match in matches if match.ahead == ahead])
            time = agreement.matches[0].in_other.time
            original = min(other.stretches, key=lambda stretch: max(stretch.start - time, time - stretch.end, 0))
            if abs(ahead) >= SECOND:
                clocks.offsets.append(agreement.as_offset())
                return original.shift - ahead
            return original.shift
    return None


def _note_other_clocks(logs: list[_Log], clocks: Clocks) -> None:
    """Makes a period of the core's clock and of Kubernetes' for each stretch of a log."""
    # An offset that only begins or ends at a step is told as that step.
    agreements = [log.agreements[0] for log in logs if log.agreements and all(found.ahead for found in log.agreements)]
    skew = 0  # of the core's clock to Kubernetes'
    for log in logs:
        for stretch in log.stretches:
            agreement = kubernetes_agreement(stretch.among(log.matches), expected=stretch.ahead + skew)
            if agreement:
                if agreement.ahead != stretch.ahead + skew:
                    agreements.append(agreement)
                skew = agreement.ahead - stretch.ahead
            elif clocks.kubernetes:  # it may or may not have stepped too, and a list that is put too early does no harm
                skew = min(skew, clocks.kubernetes[-1].shift - stretch.shift - stretch.ahead)
            for periods, ahead in ((clocks.core, stretch.ahead), (clocks.kubernetes, stretch.ahead + skew)):
                periods.append(Period(stretch.start - ahead, stretch.end - ahead, stretch.shift + ahead))
    told = {agreement.ahead: agreement for agreement in reversed(agreements)}
    clocks.offsets += [agreement.as_offset() for agreement in reversed(told.values())]


def _ending_unshifted(logs: list[_Log], clocks: Clocks) -> Clocks:
    """Moves all times alike, so that what is yet to be logged needs no correction, and notes each batch's shift."""
    stretches = [stretch for log in logs for stretch in log.stretches]
    last = max(range(len(stretches)), key=lambda index: (stretches[index].end + stretches[index].shift, -index))
    base = stretches[last].shift
    clocks.logs = [Period(stretch.start, stretch.end, stretch.shift) for stretch in stretches]
    for periods in (clocks.logs, clocks.core, clocks.kubernetes):
        periods[last] = periods[last]._replace(end=END_OF_TIME - 1)
        periods[:] = [period._replace(shift=period.shift - base) for period in periods]
    clocks.seams = [log.batches[place[0]].id for log in logs for place, step in log.steps.items() if step.by < 0]
    for log in logs:
        for stretch in log.stretches:
            if clocks.seams:
                written_by = END_OF_TIME if stretch is stretches[last] else stretch.end + stretch.shift - base
                matches = stretch.among([match for agreement in log.agreements for match in agreement.matches])
                clocks.written_by |= {match.in_other.batch: written_by for match in matches}
            for index in range(stretch.first[0], stretch.stop[0] + bool(stretch.stop[1])):
                batch, row = log.batches[index].id, stretch.first[1] if index == stretch.first[0] else 0
                if stretch.shift != base or batch in clocks.rows:
                    clocks.rows.setdefault(batch, []).append((row, stretch.shift - base))
    return clocks
