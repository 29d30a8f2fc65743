"""Breakpoints and watches. Each finds its nearest hit in a stretch of the timeline, from either end."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.fsm.state import State
from ykreplay.fsm.tables import MACHINES
from ykreplay.replay.debugger import log_lines
from ykreplay.replay.debugger.conditions import COMPARISON, event_test, record_test, state_condition
from ykreplay.replay.debugger.listing import GO_LINE
from ykreplay.replay.debugger.paths import Gone, Path, nearest, parse_path
from ykreplay.replay.debugger.records import records_in
from ykreplay.replay.debugger.search import Place, search
from ykreplay.replay.debugger.stillness import stretches_with_change
from ykreplay.replay.history.cursor import Cursor
from ykreplay.replay.history.steps import is_forgetting, touched_by
from ykreplay.replay.incident import Incident

_EDGE = re.compile(r"(?:([\w-]+)[: ]\s*)?(\w+|\*)?\s*->\s*(\w+|\*)")
_GUARD = re.compile(r"(?:(.+?)\s+)?if\s+(.+)")
_NEIGHBOURS = 500  # events about one thing that are closer than this are scanned as one stretch
_STRETCH = 12_000


@dataclass
class Stop:
    text: str
    number: int = 0
    enabled: bool = True
    hits: int = 0
    skips: int = 0  # hits that are still to be passed over
    once: bool = False  # it is removed at its first hit
    subjects: dict[int, list[str]] = field(default_factory=dict)  # what a wildcard stood for, by the position of a hit

    def nearest(self, cursor: Cursor, here: Place, end: Place) -> Place | None:
        """Its first hit on the way from here to the end, which may lie behind."""
        backwards = end < here
        if backwards:
            first = end.seq + 1 if end.line else end.seq
            last = here.seq if here.line else here.seq - 1
        else:
            first, last = here.seq + 1, end.seq
        first = max(first, 1)
        seq = self.find(cursor, first, last, backwards) if first <= last else None
        return None if seq is None else Place(seq)

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        raise NotImplementedError


@dataclass(kw_only=True)
class AtLines(Stop):
    lines_in: log_lines.LinesIn

    def nearest(self, cursor: Cursor, here: Place, end: Place) -> Place | None:
        return search(cursor.ordered, self.lines_in, here, end)


@dataclass(kw_only=True)
class AtEvents(Stop):
    seqs: list[int]

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        hits = [seq for seq in self.seqs if first <= seq <= last]
        return max(hits, default=None) if backwards else min(hits, default=None)


@dataclass(kw_only=True)
class AtKind(Stop):
    kinds: tuple[type[e.Event], ...]
    matches: Callable[[Any], bool] = lambda _: True

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        ordered = cursor.ordered
        spans = ordered.spans(first, last, lambda batch: any(map(batch.has, self.kinds)))
        for start, end in reversed(spans) if backwards else spans:
            events = ordered.between(start, end)
            hits = [event.seq for event in events if type(event) in self.kinds and self.matches(event)]
            if hits:
                return hits[-1 if backwards else 0]
        return None


@dataclass(kw_only=True)
class OnState(Stop):
    """Stops where `read` gives something new that `counts`."""

    paths: list[Path]
    read: Callable[..., Any]
    counts: Callable[[Any, Any], bool]

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        # Queues and nodes change with their pods, whose events do not always name them.
        if any(path.focus is None or path.section == "nodes" for path in self.paths):
            changing = stretches_with_change(cursor, self.paths, first, last, backwards)
            stretches: Iterable[tuple[int, int, bool]] = ((start, end, True) for start, end in changing)
        else:
            stretches = sorted(self._stretches(cursor, first, last), reverse=backwards)
        for start, end, busy in stretches:
            hits = self._scan(cursor, start, end, backwards) if busy else self._bisect(cursor, start, end)
            if hits:
                return hits[-1 if backwards else 0]
        return None

    def _stretches(self, cursor: Cursor, first: int, last: int) -> Iterator[tuple[int, int, bool]]:
        """Where the log names the thing, every event is tried. Between, only a restart or a snapshot can change it."""
        named = {event.seq for path in self.paths if path.focus for event in path.focus.events}
        named |= {event.seq for event in cursor.ordered.of_kind(e.ProcessStarted, e.DumpTaken, e.PodsListed)}
        busy: list[list[int]] = []
        for seq in sorted(seq for seq in named if first <= seq <= last):
            if busy and seq - busy[-1][1] < _NEIGHBOURS and seq - busy[-1][0] < _STRETCH:
                busy[-1][1] = seq
            else:
                busy.append([seq, seq])
        for start, end in [*busy, [last + 1, last]]:
            if first < start:
                yield first, start - 1, False
            if start <= end:
                yield start, end, True
            first = end + 1

    def _scan(self, cursor: Cursor, start: int, end: int, to_the_end: bool) -> list[int]:
        hits, before = [], self.read(cursor.seek(start - 1))
        for event in cursor.each(end):
            after = self.read(cursor.state)
            if after != before and self.counts(before, after):
                hits.append(event.seq)
                if not to_the_end:
                    break
            before = after
        return hits

    def _bisect(self, cursor: Cursor, start: int, end: int) -> list[int]:
        before, after = self.read(cursor.seek(start - 1)), self.read(cursor.seek(end))
        if before == after or not self.counts(before, after):
            return []
        while end - start > _STRETCH:
            middle = (start + end) // 2
            if self.read(cursor.seek(middle)) == before:
                start = middle + 1
            else:
                end = middle
        return self._scan(cursor, start, end, to_the_end=True)


@dataclass(kw_only=True)
class OnEach(OnState):
    """With wildcards. Each thing is watched by itself, and read again only when an event touches it."""

    def _scan(self, cursor: Cursor, start: int, end: int, to_the_end: bool) -> list[int]:
        holder = next(path.holder for path in self.paths if path.pattern)
        reads_all = holder == "users" or not all(path.pattern for path in self.paths)
        reads_records = not all(path.is_in_state_json for path in self.paths)
        state, hits = cursor.seek(start - 1), []
        values = {key: self.read(state, key) for key in records_in(state, holder)}
        if_gone = self.read(State(), "")
        for event in cursor.ordered.between(start, end):
            touched = None if reads_all else touched_by(state, event)
            if reads_records:
                touched = _with_other_records(state, event, touched)
            cursor.fold.apply(event)
            state, moved = cursor.state, []
            records = records_in(state, holder)
            for key in touched[holder] if touched else list(values | records):
                before, after = values.pop(key, if_gone), self.read(state, key)
                if key in records:
                    values[key] = after
                if after != before and self.counts(before, after):
                    moved.append(key)
            if moved:
                hits.append(event.seq)
                self.subjects[event.seq] = moved
                if not to_the_end:
                    break
        return hits


def _with_other_records(
    state: State, event: e.Event, touched: dict[str, list[str]] | None
) -> dict[str, list[str]] | None:
    """Adds the records of which the event may change a field that `state --json` does not show."""
    has_only_pod_name = event.alias is not None and event.pod is None
    if touched is None or event.origin == "snapshot" or has_only_pod_name:
        return None
    application = state.applications.get(event.application or "")
    if application and event.pod is None:
        return touched | {"pods": [*touched["pods"], *application.pods]}
    return touched


def _on_state(label: str, paths: list[Path], read: Callable[..., Any], counts: Callable[[Any, Any], bool]) -> Stop:
    holders = {path.holder for path in paths if path.pattern}
    if len(holders) > 1:
        raise UsageError(f"all wildcards stand for one thing, so they cannot be of {' and of '.join(sorted(holders))}")
    kind = OnEach if holders else OnState
    return kind(label, paths=paths, read=read, counts=counts)


def watch(incident: Incident, text: str) -> Stop:
    path = parse_path(incident, text)
    if not (path.keys or path.pattern):  # a whole section is too much to read again after each event
        path = replace(path, pattern="*")

    def read(state: State, key: str = "") -> Any:
        if path.pattern and not path.covers(state, key):
            return Gone.RECORD
        return path.of(key).look(state)

    def counts(before: Any, after: Any) -> bool:
        """The state drops what has finished, which is not the scheduler's doing."""
        if after is Gone.RECORD:
            return path.is_in_state_json and before is not None and not is_forgetting(before, None)
        return before is not Gone.RECORD or after is not None

    return _on_state(f"watch {text}", [path], read, counts)


def breakpoint_on(incident: Incident, text: str) -> Stop:
    label, kinds = f"break {text}", {name.lower(): kind for name, kind in e.KINDS.items()}
    kinds |= {"crash": e.ProcessCrashed, "panic": e.ProcessCrashed}
    word, _, rest = text.partition(" ")
    if guarded := _GUARD.fullmatch(text):
        return _guarded(incident, label, guarded[1], guarded[2])
    if go_line := GO_LINE.fullmatch(text):
        return AtLines(label, lines_in=log_lines.written_at(incident.ordered, go_line[1], int(go_line[2])))
    if text.endswith(".go"):
        raise UsageError(f"give a line too, as in `break {text}:100`")
    if text in ("error", "errors"):
        return AtLines(label, lines_in=log_lines.errors(incident.ordered))
    if word in ("finding", "findings"):
        if rest and not rest.strip().isdecimal():
            raise UsageError("write `break finding` or `break finding N`")
        findings = [incident.finding(int(rest))] if rest else incident.findings
        return AtEvents(label, seqs=[finding.first.seq for finding in findings])
    if edge := _EDGE.fullmatch(text):
        return _on_edge(label, *edge.groups())
    if COMPARISON.search(text):
        condition = state_condition(incident, text)
        return _on_state(label, condition.paths, condition.holds, lambda _, holds: bool(holds))
    if kind := kinds.get(word.lower()):
        if rest:
            return AtEvents(label, seqs=[event.seq for event in incident.focus(rest).events if type(event) is kind])
        return AtKind(label, kinds=(kind,))
    try:
        return AtEvents(label, seqs=[event.seq for event in incident.focus(text).events])
    except UsageError:
        if text[:1].isupper():
            hint = f"{nearest(word, e.KINDS)} A place in the code is written FILE.go:LINE."
            raise UsageError(f"there is no kind of event {word!r}; {hint}") from None
        raise


def _guarded(incident: Incident, label: str, what: str | None, condition: str) -> Stop:
    stop = breakpoint_on(incident, what) if what else AtKind(label, kinds=tuple(e.KINDS.values()))
    if isinstance(stop, AtLines):
        return AtLines(label, lines_in=_only_records(incident, stop.lines_in, condition))
    if isinstance(stop, AtKind):
        matches, test = stop.matches, event_test(incident, stop.kinds, condition)
        return AtKind(label, kinds=stop.kinds, matches=lambda event: matches(event) and test(event))
    if not isinstance(stop, AtEvents):
        raise UsageError("`if` tests an event's fields; join conditions on the state with `and`")
    test = event_test(incident, e.KINDS.values(), condition)
    return AtEvents(label, seqs=[seq for seq in stop.seqs if test(incident.ordered.event(seq))])


def _only_records(incident: Incident, lines_in: log_lines.LinesIn, condition: str) -> log_lines.LinesIn:
    test = record_test((text for batch in incident.ordered.batches for text in lines_in(batch).values()), condition)

    def passing(batch: BatchInfo) -> dict[int, str]:
        return {number: text for number, text in lines_in(batch).items() if test(text)}

    return passing


def _on_edge(label: str, machine: str | None, source: str | None, destination: str) -> Stop:
    chosen = {kind: found for kind, found in MACHINES.items() if (machine or "") in found.name}
    if not chosen:
        raise UsageError(
            f"there is no machine {machine!r}; {nearest(machine or '', [m.name for m in MACHINES.values()])}"
        )
    states = {
        state
        for found in chosen.values()
        for edge in found.edges
        for state in (*edge.sources.split(), edge.destination)
    }
    for state in {source, destination} - {None, "*", *states}:
        raise UsageError(f"there is no state {state!r}; {nearest(str(state), sorted(states))}")

    def matches(event: e.Transition) -> bool:
        return source in (None, "*", event.from_state) and destination in ("*", event.to_state)

    return AtKind(label, kinds=tuple(chosen), matches=matches)
