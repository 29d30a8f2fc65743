"""Reading many files, in worker processes when there is enough to share out."""

import os
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from blake3 import blake3

from ykreplay.eventstore.ingest import files
from ykreplay.eventstore.ingest.limits import MEGABYTE
from ykreplay.eventstore.ingest.own_output import Output
from ykreplay.eventstore.ingest.reading import Job, jobs
from ykreplay.eventstore.ingest.selection import OwnFile, Selection
from ykreplay.eventstore.ingest.window.bounds import Bounds
from ykreplay.eventstore.ingest.window.survey import FileSurvey, Opened
from ykreplay.eventstore.ingest.window.windowed import WindowedFiles
from ykreplay.eventstore.ingest.workers import Workers
from ykreplay.eventstore.store.pieces import Piece, Tally

_LARGE_BYTES = 8 * MEGABYTE
_PACKING = 15
_JOBS_AHEAD = 12
_MAX_HELPERS = 3  # more cannot keep the one process that stores any busier
_GIVE_UP_AFTER_JOBS = 2 * _JOBS_AHEAD  # of a file in which nothing was recognised


@dataclass
class FileReport:
    name: str
    kind: str = "unknown"
    tally: Tally = field(default_factory=Tally)
    checksum: str = ""
    new_events: int = 0
    path: Path | None = None  # on disk, with links followed; for a member, its archive
    left_out_as: Output | None = None  # it is ykreplay's own
    is_outside: bool = False  # it has nothing in the window

    @property
    def recognised(self) -> bool:
        return self.kind != "unknown"


Pieces = Generator[tuple[FileReport, Piece | None], None, None]


@contextmanager
def located(paths: Sequence[str | Path]) -> Iterator[list[tuple[str, Path]]]:
    """Each file's name and place. Standard input (`-`) and pipes are copied, so that they can be read twice."""
    with ExitStack() as stack:
        pipes = [path for path in paths if str(path) == "-" or Path(path).is_fifo()]
        found = files.expand([Path(path) for path in paths if path not in pipes])
        for index, pipe in enumerate(pipes):
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ykreplay-")), "input")
            stream = sys.stdin.buffer if str(pipe) == "-" else stack.enter_context(Path(pipe).open("rb"))
            with copy.open("wb") as target:
                shutil.copyfileobj(stream, target)
            found.append(("stdin" if str(pipe) == "-" else f"pipe-{index + 1}", copy))
        yield found


def default_name(found: list[tuple[str, Path]]) -> str:
    """Names an incident after its files, so that importing the same files again joins it."""
    fingerprints = []
    for _, path in found:
        if os.access(path, os.R_OK):
            with path.open("rb") as stream:
                fingerprints.append(blake3(stream.read(2**20) + b"%d" % path.stat().st_size).digest())
    stem = found[0][0].partition(".")[0] if len(found) == 1 else Path(os.path.commonpath([p for _, p in found])).name
    digest = blake3(b"".join(sorted(fingerprints))).hexdigest()[:6]
    return f"{re.sub(r'[^0-9A-Za-z._-]+', '-', stem)[:80] or 'incident'}-{digest}"


def is_large(found: list[tuple[str, Path]]) -> bool:
    """Whether more processes would repay their start. A wrong guess costs only time."""
    packed = (".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip")
    return sum(path.stat().st_size * (_PACKING if path.suffix in packed else 1) for _, path in found) > _LARGE_BYTES


@dataclass(frozen=True)
class ReadingOptions:
    release: str | None = None  # given by the user
    bounds: Bounds = field(default_factory=Bounds)
    workers: int = 1
    progress: Callable[[int], None] = lambda done: None  # bytes on disk
    notify: Callable[[str], None] = lambda _: None


def read_files(selection: Selection, options: ReadingOptions) -> Pieces:
    """The pieces of every recognised file in order. None marks a file's end, when its report is complete."""
    helpers = min(options.workers, _MAX_HELPERS) if options.workers > 1 else 0
    ahead = _JOBS_AHEAD if helpers else 0
    with closing(Workers(helpers, ahead + 1)) if helpers else nullcontext() as pool:
        has_evidence = False
        for opened in _attempts(selection):
            windowed = _windowed(opened, options)
            pieces = _run(_all_jobs(opened(), options, windowed), pool, ahead)
            for report, piece in _inside(pieces, windowed) if windowed else _counted(pieces):
                has_evidence |= report.recognised
                if report.recognised or not selection.chosen:
                    yield report, piece
            if has_evidence:
                if options.bounds and windowed is None:
                    options.notify(
                        "--since and --until change nothing, as there is no log, event record or dump to cut"
                    )
                break
            selection.chosen = []
    for file in selection.own:
        if file not in selection.chosen:
            yield FileReport(file.name, tally=Tally(problems=[file.output.value]), left_out_as=file.output), None


def _attempts(selection: Selection) -> Iterator[Callable[[], Opened]]:
    """The sets of files to try, until one has evidence. Each can be opened more than once."""
    yield selection.others
    for own in selection.stand_ins():
        selection.chosen = own
        yield partial(_each_opened, own)


def _each_opened(own: list[OwnFile]) -> Opened:
    for file in own:
        with file.opened() as evidence:
            yield file.holder[1], evidence


class _Meter:
    """Reports how many bytes on disk have been gone through, in one pass over the files."""

    def __init__(self, progress: Callable[[int], None]) -> None:
        self._progress, self._finished = progress, 0
        self._path: Path | None = None

    def reach(self, path: Path, evidence: files.InputFile) -> None:
        if self._path and path != self._path:
            self._finished += self._path.stat().st_size
        self._path = path
        self._progress(self._finished + evidence.position())


def _windowed(opened: Callable[[], Opened], options: ReadingOptions) -> WindowedFiles | None:
    """None if no window is asked for, or the files have no times."""
    if not options.bounds:
        return None
    survey = FileSurvey(opened, _Meter(options.progress).reach)
    return WindowedFiles(survey, survey.span, options.bounds) if survey.span else None


def _all_jobs(
    opened: Opened, options: ReadingOptions, windowed: WindowedFiles | None
) -> Iterator[tuple[FileReport, Job | None]]:
    meter = _Meter(options.progress)
    for path, evidence in opened:
        report, advance = FileReport(evidence.name, path=path.resolve()), partial(meter.reach, path, evidence)
        if windowed:
            report.kind = windowed.surveyed(path, evidence.name).kind
            its_jobs = windowed.jobs(path, evidence, options.release, advance)
        else:
            its_jobs = jobs(evidence, options.release)
        for count, job in enumerate(its_jobs):
            if count > _GIVE_UP_AFTER_JOBS and not report.recognised:
                evidence.problems.append("not read to its end")
                break
            yield report, job
            advance()
        advance()
        report.checksum = evidence.checksum.hexdigest()
        report.tally.problems[:0] = evidence.problems
        yield report, None


def _run(all_jobs: Iterable[tuple[FileReport, Job | None]], pool: Workers | None, ahead: int) -> Pieces:
    """Does the jobs, up to `ahead` of them before their turn, and gives their pieces in order."""
    waiting: deque[tuple[FileReport, Callable[[], Piece] | None]] = deque()

    def oldest() -> tuple[FileReport, Piece | None]:
        report, result = waiting.popleft()
        return report, result() if result else None

    for report, job in all_jobs:
        waiting.append((report, pool.submit(job) if pool and job else job))
        while len(waiting) > ahead:
            yield oldest()
    while waiting:
        yield oldest()


def _counted(pieces: Iterable[tuple[FileReport, Piece | None]]) -> Pieces:
    """Adds each piece to its file's report. Pieces before the first that is recognised go no further."""
    for report, piece in pieces:
        if piece is not None:
            report.tally.add(piece.tally)
            if not report.recognised:
                report.kind = piece.kind
        if piece is None or report.recognised:
            yield report, piece


def _inside(pieces: Pieces, windowed: WindowedFiles) -> Pieces:
    """The window's pieces, counted. None is given until one shows that the window holds something."""
    held: list[tuple[FileReport, Piece | None]] = []
    counted = _counted(_taken(pieces, windowed))
    for report, piece in counted:
        held.append((report, piece))
        if piece and windowed.shows_time(piece):
            yield from held
            yield from counted
            return
    raise windowed.nothing_inside()


def _taken(pieces: Pieces, windowed: WindowedFiles) -> Pieces:
    for report, piece in pieces:
        if piece is None:
            report.is_outside = report.recognised and not report.tally.lines
            yield report, None
        elif windowed.takes(report.name, piece):
            piece.tally.window = windowed.window
            yield report, piece
        elif not report.recognised:
            report.kind = piece.kind
