"""Breakpoints and watches. Each finds its nearest hit in a stretch of the timeline, from either end."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import events as e
from ykreplay.fsm.state import State
from ykreplay.fsm.tables import MACHINES
from ykreplay.replay.debugger.fields import event_test
from ykreplay.replay.debugger.paths import COMPARISON, Path, nearest, parse_condition, parse_path
from ykreplay.replay.debugger.stillness import stirring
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
    subjects: dict[int, list[str]] = field(default_factory=dict)  # what a wildcard stood for, by the position of a hit

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        raise NotImplementedError


@dataclass(kw_only=True)
class AtEvents(Stop):
    seqs: list[int]

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        return (max if backwards else min)((seq for seq in self.seqs if first <= seq <= last), default=None)


@dataclass(kw_only=True)
class AtKind(Stop):
    kinds: tuple[type[e.Event], ...]
    matches: Callable[[Any], bool] = lambda _: True

    def find(self, cursor: Cursor, first: int, last: int, backwards: bool) -> int | None:
        ordered = cursor.ordered
        spans = ordered.spans(first, last, lambda batch: any(map(batch.has, self.kinds)))
        for start, end in reversed(spans) if backwards else spans:
            if hits := [v.seq for v in ordered.between(start, end) if type(v) in self.kinds and self.matches(v)]:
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
            stretches: Iterable[tuple[int, int, bool]] = (
                (start, end, True) for start, end in stirring(cursor, self.paths, first, last, backwards)
            )
        else:
            stretches = sorted(self._stretches(cursor, first, last), reverse=backwards)
        for start, end, busy in stretches:
            if hits := self._scan(cursor, start, end, backwards) if busy else self._bisect(cursor, start, end):
                return hits[-1 if backwards else 0]
        return None

    def _stretches(self, cursor: Cursor, first: int, last: int) -> Iterator[tuple[int, int, bool]]:
        """Where the log names the thing, every event is tried. Between, only a restart or a dump can change it."""
        named = {event.seq for path in self.paths if path.focus for event in path.focus.events}
        named |= {event.seq for event in cursor.ordered.of_kind(e.ProcessStarted)}
        busy: list[list[int]] = []
        for seq in sorted(seq for seq in named if first <= seq <= last):
            if busy and seq - busy[-1][1] < _NEIGHBOURS and seq - busy[-1][0] < _STRETCH:
                busy[-1][1] = seq
            else:
                busy.append([seq, seq])
        for start, end in [*busy, [last + 1, last]]:
            yield from [(first, start - 1, False)] if first < start else []
            yield from [(start, end, True)] if start <= end else []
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
            start, end = (middle + 1, end) if self.read(cursor.seek(middle)) == before else (start, middle)
        return self._scan(cursor, start, end, True)


@dataclass(kw_only=True)
class OnEach(OnState):
    """With wildcards. Each thing is watched by itself, and read again only when an event touches it."""

    def _scan(self, cursor: Cursor, start: int, end: int, to_the_end: bool) -> list[int]:
        holder = next(path.holder for path in self.paths if path.pattern)
        mixed, state, hits = not all(path.pattern for path in self.paths), cursor.seek(start - 1), []
        values = {key: self.read(state, key) for key in getattr(state, holder)}
        for event in cursor.ordered.between(start, end):
            touched = None if mixed else touched_by(state, event)
            cursor.fold.apply(event)
            state, moved = cursor.state, []
            for key in touched[holder] if touched else [*(values | getattr(state, holder))]:
                before, values[key] = values.get(key), self.read(state, key)
                moved += [key] if values[key] != before and self.counts(before, values[key]) else []
            if moved:
                hits.append(event.seq)
                self.subjects[event.seq] = moved
                if not to_the_end:
                    break
        return hits


def _on_state(label: str, paths: list[Path], read: Callable[..., Any], counts: Callable[[Any, Any], bool]) -> Stop:
    holders = {path.holder for path in paths if path.pattern}
    if len(holders) > 1:
        raise UsageError(f"all wildcards stand for one thing, so they cannot be of {' and of '.join(sorted(holders))}")
    return (OnEach if holders else OnState)(label, paths=paths, read=read, counts=counts)


def watch(incident: Incident, text: str) -> Stop:
    path = parse_path(incident, text)
    if not (path.keys or path.pattern):  # a whole section is too much to read again after each event
        path = replace(path, pattern="*")

    def read(state: State, key: str = "") -> Any:
        return path.of(key).read(state) if not path.pattern or path.covers(state, key) else None

    return _on_state(f"watch {text}", [path], read, lambda old, new: not is_forgetting(old, new))


def breakpoint_on(incident: Incident, text: str) -> Stop:
    label, kinds = f"break {text}", {name.lower(): kind for name, kind in e.KINDS.items()}
    word, _, rest = text.partition(" ")
    if guarded := _GUARD.fullmatch(text):
        return _guarded(incident, label, guarded[1], guarded[2])
    if word in ("finding", "findings"):
        if rest and not rest.strip().isdecimal():
            raise UsageError("write `break finding` or `break finding N`")
        findings = [incident.finding(int(rest))] if rest else incident.findings
        return AtEvents(label, seqs=[finding.first.seq for finding in findings])
    if edge := _EDGE.fullmatch(text):
        return _on_edge(label, *edge.groups())
    if COMPARISON.search(text):
        condition = parse_condition(incident, text)
        return _on_state(label, condition.paths, condition.holds, lambda _, holds: bool(holds))
    if kind := kinds.get(word.lower()):
        if rest:
            return AtEvents(label, seqs=[event.seq for event in incident.focus(rest).events if type(event) is kind])
        return AtKind(label, kinds=(kind,))
    try:
        return AtEvents(label, seqs=[event.seq for event in incident.focus(text).events])
    except UsageError:
        if text[:1].isupper():
            raise UsageError(f"there is no kind of event {word!r}; {nearest(word, e.KINDS)}") from None
        raise


def _guarded(incident: Incident, label: str, what: str | None, condition: str) -> Stop:
    stop = breakpoint_on(incident, what) if what else AtKind(label, kinds=tuple(e.KINDS.values()))
    if isinstance(stop, AtKind):
        matches, test = stop.matches, event_test(incident, stop.kinds, condition)
        return AtKind(label, kinds=stop.kinds, matches=lambda event: matches(event) and test(event))
    if not isinstance(stop, AtEvents):
        raise UsageError("`if` tests an event's fields; join conditions on the state with `and`")
    test = event_test(incident, e.KINDS.values(), condition)
    return AtEvents(label, seqs=[seq for seq in stop.seqs if test(incident.ordered.event(seq))])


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
