"""Reading many files, in worker processes when there is enough to share out."""

import multiprocessing
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from blake3 import blake3

from eventstore.ingest import files
from eventstore.ingest.reading import Job, jobs
from eventstore.pieces import Piece, Tally

_WORTH_SHARING_AFTER_JOBS = 2
_MAX_WORKERS = 6  # more cannot keep the one process that stores and folds any busier


@dataclass
class FileReport:
    name: str
    kind: str = "unknown"
    tally: Tally = field(default_factory=Tally)
    checksum: str = ""
    new_events: int = 0

    @property
    def recognised(self) -> bool:
        return self.kind != "unknown"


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
    """The same for the same evidence, so that importing it again joins it; different for other evidence."""
    fingerprints = []
    for _, path in found:
        if os.access(path, os.R_OK):
            with path.open("rb") as stream:
                fingerprints.append(blake3(stream.read(2**20) + b"%d" % path.stat().st_size).digest())
    stem = found[0][0].partition(".")[0] if len(found) == 1 else Path(os.path.commonpath([p for _, p in found])).name
    digest = blake3(b"".join(sorted(fingerprints))).hexdigest()[:6]
    return f"{re.sub(r'[^0-9A-Za-z._-]+', '-', stem)[:80] or 'incident'}-{digest}"


def read_files(
    found: list[tuple[str, Path]], release: str | None, workers: int, progress: Callable[[int], None]
) -> Iterator[tuple[FileReport, Piece | None]]:
    """The pieces of every recognised file in order. None marks a file's end, when its report is complete."""
    waiting: deque[tuple[FileReport, Future[Piece] | Piece | None]] = deque()
    with ExitStack() as stack:
        pool: ProcessPoolExecutor | None = None
        workers = min(workers, _MAX_WORKERS)
        for report, count, job in _all_jobs(found, release, progress):
            if job is None or count < _WORTH_SHARING_AFTER_JOBS or workers < 2:
                waiting.append((report, job() if job else None))
            else:
                if pool is None:
                    pool = ProcessPoolExecutor(workers, initializer=_serve_parent)
                    stack.callback(pool.shutdown, cancel_futures=True)
                waiting.append((report, pool.submit(job)))
            while waiting and (len(waiting) > 2 * workers or not isinstance(waiting[0][1], Future)):
                yield from _account(*waiting.popleft())
        while waiting:
            yield from _account(*waiting.popleft())


def _all_jobs(
    found: list[tuple[str, Path]], release: str | None, progress: Callable[[int], None]
) -> Iterator[tuple[FileReport, int, Job | None]]:
    done = 0
    for name, path in found:
        for evidence in files.open_file(name, path):
            report = FileReport(evidence.name)
            for count, job in enumerate(jobs(evidence, release)):
                if count > 2 * _MAX_WORKERS + 2 and not report.recognised:
                    evidence.problems.append("not read to its end")
                    break
                yield report, count, job
                progress(done + evidence.position())
            report.checksum = evidence.checksum.hexdigest()
            report.tally.problems[:0] = evidence.problems
            yield report, 0, None
        done += path.stat().st_size


def _account(report: FileReport, result: Future[Piece] | Piece | None) -> Iterator[tuple[FileReport, Piece | None]]:
    piece = result.result() if isinstance(result, Future) else result
    if piece is not None:
        report.tally.add(piece.tally)
        if not report.recognised:
            report.kind = piece.kind
    if piece is None or report.recognised:
        yield report, piece


def _serve_parent() -> None:
    """Ctrl-C is the parent's business, and a worker must not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
