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
from pathlib import Path

from blake3 import blake3

from ykreplay.eventstore.ingest import files
from ykreplay.eventstore.ingest.limits import MEGABYTE
from ykreplay.eventstore.ingest.own_output import Output
from ykreplay.eventstore.ingest.reading import Job, jobs
from ykreplay.eventstore.ingest.selection import OwnFile, Selection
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


def read_files(selection: Selection, release: str | None, workers: int, progress: Callable[[int], None]) -> Pieces:
    """The pieces of every recognised file in order. None marks a file's end, when its report is complete."""
    helpers = min(workers, _MAX_HELPERS) if workers > 1 else 0
    ahead = _JOBS_AHEAD if helpers else 0
    with closing(Workers(helpers, ahead + 1)) if helpers else nullcontext() as pool:
        has_evidence = False
        for opened in _attempts(selection):
            for report, piece in _run(_all_jobs(opened, release, progress), pool, ahead):
                has_evidence |= report.recognised
                if report.recognised or not selection.chosen:
                    yield report, piece
            if has_evidence:
                break
            selection.chosen = []
    for file in selection.own:
        if file not in selection.chosen:
            yield FileReport(file.name, tally=Tally(problems=[file.output.value]), left_out_as=file.output), None


def _attempts(selection: Selection) -> Iterator[Iterator[tuple[Path, files.InputFile]]]:
    """The sets of files to try, until one has evidence."""
    yield selection.others()
    for own in selection.stand_ins():
        selection.chosen = own
        yield _each_opened(own)


def _each_opened(own: list[OwnFile]) -> Iterator[tuple[Path, files.InputFile]]:
    for file in own:
        with file.opened() as evidence:
            yield file.holder[1], evidence


def _all_jobs(
    opened: Iterable[tuple[Path, files.InputFile]], release: str | None, progress: Callable[[int], None]
) -> Iterator[tuple[FileReport, Job | None]]:
    done, previous = 0, None
    for path, evidence in opened:
        if previous and path != previous:
            done += previous.stat().st_size
        report, previous = FileReport(evidence.name, path=path.resolve()), path
        for count, job in enumerate(jobs(evidence, release)):
            if count > _GIVE_UP_AFTER_JOBS and not report.recognised:
                evidence.problems.append("not read to its end")
                break
            yield report, job
            progress(done + evidence.position())
        report.checksum = evidence.checksum.hexdigest()
        report.tally.problems[:0] = evidence.problems
        yield report, None


def _run(all_jobs: Iterable[tuple[FileReport, Job | None]], pool: Workers | None, ahead: int) -> Pieces:
    waiting: deque[tuple[FileReport, Callable[[], Piece] | None]] = deque()
    for report, job in all_jobs:
        waiting.append((report, pool.submit(job) if pool and job else job))
        while len(waiting) > ahead:
            yield from _account(*waiting.popleft())
    while waiting:
        yield from _account(*waiting.popleft())


def _account(report: FileReport, result: Callable[[], Piece] | None) -> Pieces:
    piece = result() if result else None
    if piece is not None:
        report.tally.add(piece.tally)
        if not report.recognised:
            report.kind = piece.kind
    if piece is None or report.recognised:
        yield report, piece
