"""The fewest lines that still give a finding. Every candidate is read again as text, as a recipient would read it."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.errors import ReplayError
from ykreplay.eventstore.ingest import stacks
from ykreplay.eventstore.ingest.logs import COMMENT, ChunkPlace, as_written, read_log
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model import events as e
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Finding, Severity
from ykreplay.replay.history.focus import in_order, naming
from ykreplay.replay.incident import Incident
from ykreplay.replay.minimise import minimise

MAX_REPEATS = 5
_MAX_CANDIDATES = 40_000
_RECENT_RUNS = 3  # up to the one in which the chain begins
_MAX_TRACE_LINES = 24
_SHORT = 30  # entries
_FRAME = (e.ProcessStarted, e.ProcessCrashed, e.ReleaseIdentified, e.Gap)
_CONTEXT = (e.DumpTaken, e.PodsListed, e.NodesListed, e.DumpRequested, e.ConfigurationReloaded)
_PARTS = {
    e.DumpTaken: ("cached_pods", "cached_nodes", "applications", "nodes", "queues"),
    e.PodsListed: ("pods",),
    e.NodesListed: ("nodes",),
}


class Entry(NamedTuple):
    event: e.Event
    text: str


class Excerpt(NamedTuple):
    finding: Finding
    entries: list[Entry]

    def body(self) -> str:
        return "".join(entry.text + "\n" for entry in self.entries)

    def _has_snapshot(self) -> bool:
        return any(type(entry.event) in _PARTS for entry in self.entries)

    def text(self, incident: Incident) -> str:
        finding, places = self.finding, dict[str, list[str]]()
        for entry in self.entries:
            file, _, line = incident.source(entry.event).rpartition(":")
            places.setdefault(file, []).append(line)
        remarks = [
            f"an excerpt for {finding.rule}: {finding.summary}",
            *filter(None, [wording.cause(finding)]),
            "it is not a reproducer, and most of the incident is omitted; `ykreplay diagnose` reads it",
            *([f"it shows {MAX_REPEATS} of {finding.count:,} repeats"] if finding.count > MAX_REPEATS else []),
            *(["dumps and lists are cut down to what the finding needs"] if self._has_snapshot() else []),
            "original lines: "
            + "; ".join(f"{file} {' '.join(dict.fromkeys(lines))}" for file, lines in places.items()),
        ]
        return "".join(COMMENT + " ".join(remark.split()) + "\n" for remark in remarks) + self.body()


def excerpt_for(incident: Incident, finding: Finding) -> Excerpt:
    real = {(found.rule, key) for found in incident.findings for key in found.keys}
    for strict in (True, False):  # as a last resort, start from an excerpt that has faults of its own making
        for events in _candidates(incident, finding):
            for as_lines in (True, False):
                entries, test = [_entry(incident, event, as_lines) for event in events], _Test(finding)
                if test(entries) and (not strict or test.other_faults <= real):
                    return Excerpt(finding, _shrink(entries, _required(finding, events), test))
    raise ReplayError(f"no excerpt gives finding {finding.number} by itself; export the whole incident instead")


def _keys(finding: Finding) -> list[str]:
    return finding.keys[:MAX_REPEATS]


def _required(finding: Finding, events: list[e.Event]) -> set[int]:
    """The chain and the lives of the first culprits, so that the excerpt tells the cause, and each run's banner."""
    per_repeat = finding.lead * MAX_REPEATS if finding.count > MAX_REPEATS else len(finding.chain)
    cited = {link.seq for link in finding.chain[:per_repeat]}
    if finding.explanation and not finding.upstream:
        cited.update(finding.explanation.positions)
    starts = [event.seq for event in events if isinstance(event, e.ProcessStarted)]
    return cited | {start for seq in cited if (start := max((s for s in starts if s <= seq), default=0))}


def _candidates(incident: Incident, finding: Finding) -> Iterator[list[e.Event]]:
    """First only what is about the culprits, then all that happened around them; and the latest runs before all."""
    ordered = incident.ordered
    cited = [ordered.event(seq) for seq in sorted(_required(finding, []))]
    last = min(len(ordered), max(finding.noticed + 1, *(event.seq for event in cited)))
    names = {name for event in cited for name in (event.pod, event.peer, event.alias) if name} | set(_keys(finding))
    about = naming(ordered, names, lambda v: not names.isdisjoint((v.pod, v.alias, v.peer)))
    owners = {name for event in cited + about for name in (event.application, event.node) if name} | set(_keys(finding))
    about += naming(ordered, owners, lambda v: v.pod is None and (v.application in owners or v.node in owners))
    frame = ordered.of_kind(*_FRAME) + list(ordered.between(last - 1, last))
    # One line of the core's shows that the log was not filtered, which some rules ask before they blame it.
    frame += ordered.of_kind(e.NodeAdded)[:1]

    context = ordered.of_kind(*_CONTEXT)
    starts = [run.seq for run in incident.conclusions.runs if run.seq <= cited[0].seq]
    recent = starts[-_RECENT_RUNS] if len(starts) > _RECENT_RUNS else 1
    for first in dict.fromkeys((recent, 1)):
        for more in ([], context, chain(context, ordered.between(max(first, last - _MAX_CANDIDATES), last))):
            yield [event for event in in_order(cited, about, frame, more) if first <= event.seq <= last]


def _inline(event: e.Event) -> Entry:
    return Entry(event, codec.encode(codec.to_document(event)).decode())


def _entry(incident: Incident, event: e.Event, as_line: bool) -> Entry:
    """Its own line if that reads as the same kind of event; else the event as JSON."""
    if not as_line or event.origin != "log" or isinstance(event, e.Gap | e.ReleaseIdentified):
        return _inline(event)
    crash = isinstance(event, e.ProcessCrashed)
    stored = list(incident.ordered.log.lines(event.source, event.line, event.line + _MAX_TRACE_LINES * crash).values())
    lines = stored[:1] if crash and stored and stacks.PANIC.match(stored[0]) else as_written(stored[:1])[:1]
    for line in stored[1:]:
        if line.strip() and not stacks.TRACE_LINE.match(line) and not line.startswith("("):
            break
        if stacks.TRACE_LINE.match(line):
            lines.append(line)
    read = [found for track in read_log("\n".join(lines), ChunkPlace())[0] for found in track]
    return Entry(event, "\n".join(lines)) if any(type(found) is type(event) for found in read) else _inline(event)


class _Test:
    """The finding is still there, and leaving things out has not made up another."""

    def __init__(self, finding: Finding) -> None:
        self._finding = finding
        self._others: dict[tuple[str, str], Severity] | None = None

    def __call__(self, entries: list[Entry]) -> bool:
        wanted = self._finding
        found = _diagnose(Excerpt(wanted, entries).body())
        same = [f for f in found if (f.rule, f.pattern, f.severity) == (wanted.rule, wanted.pattern, wanted.severity)]
        keys = {key for f in same for key in f.keys}
        if not keys.issuperset(_keys(wanted)):
            return False
        others = {(f.rule, key): f.severity for f in found for key in f.keys if not (f in same and key in wanted.keys)}
        if self._others is not None and not others.items() <= self._others.items():
            return False
        self._others = others
        return True

    @property
    def other_faults(self) -> set[tuple[str, str]]:
        return {other for other, severity in (self._others or {}).items() if severity == "fault"}


def _diagnose(text: str) -> list[Finding]:
    events = [event for track in read_log(text, ChunkPlace())[0] for event in track]
    for seq, event in enumerate(events, 1):
        event.seq = seq
    checker = Checker()
    checker.apply_all(events)
    return conclude(checker, {event.kind for event in events}, "{}:{}".format).findings


def _shrink(entries: list[Entry], required: set[int], test: _Test) -> list[Entry]:
    def with_required(optional: list[Entry]) -> list[Entry]:
        return sorted(fixed + optional, key=lambda entry: entry.event.seq)

    for _ in range(2):  # a smaller dump can make more lines needless
        fixed = [entry for entry in entries if entry.event.seq in required]
        optional = [entry for entry in entries if entry.event.seq not in required]
        # A log that lacks one line of several proves nothing, so whole applications and pods go before single lines.
        for owner in map(attrgetter, ("application", "pod", "seq")):
            groups: dict[object, list[Entry]] = {}
            for entry in optional:
                groups.setdefault(owner(entry.event), []).append(entry)
            kept = minimise(list(groups.values()), lambda some: test(with_required(list(chain(*some)))))
            optional = list(chain(*kept))
        entries = with_required(optional)
        for index, entry in enumerate(entries):
            for part in _PARTS.get(type(entry.event), ()):
                entries[index] = _trimmed(entries, index, part, test)
        entries = _admitting_its_cuts(entries, required, test)
    return entries


def _admitting_its_cuts(entries: list[Entry], required: set[int], test: _Test) -> list[Entry]:
    """A log that seems whole must have a line for all that its dumps hold. One that begins with a gap need not."""
    start = entries[0].event
    if (
        type(start) is not e.ProcessStarted
        or start.seq not in required
        or not any(type(n.event) in _PARTS for n in entries)
    ):
        return entries
    gap = _inline(e.Gap(start.time, start.line, certain=True, seq=start.seq, source=start.source))
    marked = [entries[0], gap, *entries[1:]]
    return marked if len(entries) > _SHORT and gap not in entries and test(marked) else entries


def _trimmed(entries: list[Entry], index: int, part: str, test: _Test) -> Entry:
    event = entries[index].event

    def having(items: list[object] | None) -> Entry:
        return _inline(replace(event, **{part: items}))

    def passes(items: list[object] | None) -> bool:
        return test([*entries[:index], having(items), *entries[index + 1 :]])

    if not getattr(event, part):
        return entries[index]
    return having(None if part.startswith("cached") and passes(None) else minimise(getattr(event, part), passes))
