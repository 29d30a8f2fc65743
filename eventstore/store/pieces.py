"""What a reader hands to the log: a piece of a file with the events found in it."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from blake3 import blake3
from msgspec import Struct

from ykreplay.eventstore.model.events import Event, Notice
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.scanning import count_newlines
from ykreplay.eventstore.store.rows import Rows, from_bytes, pack, to_bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SourceKind = str  # such as log, records, events or dump; "unknown" is no evidence

# Evidence with no time of capture. It goes with the dump that shares its file name's suffix.
UNDATED: frozenset[SourceKind] = frozenset({"pods", "nodes", "health", "usage", "stacks", "kubectl"})

# Evidence that runs through time, of which a window may take a part.
STREAMS: frozenset[SourceKind] = frozenset({"log", "records", "events"})
DATED = STREAMS | {"dump"}
OUTSIDE = "outside the window"  # in a tally, among what was ignored

_MAX_PROBLEMS = 5
_KIND_WORDS = re.compile(
    r"full|state|dump|pods?|nodes?|health|usage|users|check|stacks?|goroutines?|yunikorn|list|[^a-z0-9]"
)


def snapshot_suffix(name: str) -> tuple[str, str]:
    """What `dump-2.json.gz` and `pods-2.yaml` have in common."""
    folder, _, base = name.lower().rpartition("/")
    return folder, _KIND_WORDS.sub("", re.sub(r"(\.[a-z]\w*)+$", "", base))


def compress(data: bytes) -> bytes:
    return zstd.compress(data, 1)


def decompress(data: bytes) -> bytes:
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from error


class Tally(Struct, omit_defaults=True):
    """Where every line went."""

    lines: int = 0
    events: int = 0
    collapsed: int = 0  # repeats of a flood
    ignored: dict[str, int] = {}  # records that say nothing about the state, by message
    unreadable: int = 0  # lines that are no record at all
    partial: int = 0
    problems: list[str] = []
    window: Window | None = None  # only what lies in it was read
    titles: str = ""  # a CSV file's first line, which a window may not store
    is_replaced: bool = False  # it was a window of a file of which more is stored, and so gives no events

    def note(self, problem: str) -> None:
        if problem not in self.problems and len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(problem)

    def add(self, other: "Tally") -> None:
        self.window = self.window or other.window
        self.titles = self.titles or other.titles
        self.lines += other.lines
        self.events += other.events
        self.collapsed += other.collapsed
        self.unreadable += other.unreadable
        self.partial += other.partial
        self.ignored = dict((Counter(self.ignored) + Counter(other.ignored)).most_common(1000))
        for problem in other.problems:
            self.note(problem)


class Batch(Struct, array_like=True):
    """Its rows stay packed, as the process that passes it on to the fold or a scratch database never reads them."""

    packed: bytes
    events: int
    summary: dict[str, Any]
    digest: bytes
    opens_track: bool  # it does not follow on from the batch before it

    @classmethod
    def of(cls, rows: Rows, opens_track: bool) -> "Batch":
        return cls(to_bytes(rows), len(rows.times), rows.summary(), rows.digest(), opens_track)

    @property
    def rows(self) -> Rows:
        return from_bytes(self.packed)


class Piece(Struct, array_like=True):
    kind: SourceKind
    first_line: int
    text: bytes  # compressed
    digest: bytes
    batches: list[Batch]
    tally: Tally


def make_piece(
    kind: SourceKind, text: bytes, first_line: int, tracks: Iterable[Sequence[Event]], tally: Tally
) -> Piece:
    """Packs text and its events. Each of the `tracks` is in order; all but the first start afresh."""
    batches, mistyped = [], list[Notice]()
    for index, events in enumerate(tracks):
        if events:
            batches.append(Batch.of(pack(events, mistyped.append), index > 0))
            tally.events += len(events)
    tally.unreadable += len(mistyped)
    for notice in mistyped:
        tally.note(f"data with a field of the wrong type (line {notice.line}, {notice.message[:200]})")
    if mistyped and len(mistyped) == tally.events:
        kind, batches, tally.events = "unknown", [], 0
    tally.lines = count_newlines(text)
    if text and not text.endswith(b"\n"):
        tally.lines += 1
    return Piece(kind, first_line, compress(text), blake3(text).digest(), batches, tally)
