"""Reading an incident's stored lines again, with today's readers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BytesIO
from itertools import count

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.importer import FileReport
from ykreplay.eventstore.ingest.logs import ChunkPlace
from ykreplay.eventstore.ingest.reading import Job, jobs
from ykreplay.eventstore.live.journal import read_recorded
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.pieces import Piece, Tally, make_piece
from ykreplay.eventstore.store.readings import Block, NewReading, new_reading


def reread(log: EventLog, release: str | None, progress: Callable[[int, int], None]) -> list[FileReport]:
    """Reads every source again. Blocks keep their cuts, so a reader that has not changed gives the same events."""
    reports = []
    with new_reading(log) as reading:
        stored = _Stored(log, reading)
        done, total = count(1), sum(map(len, stored.blocks.values()))
        for source in stored.sources.values():
            if source.tally.is_replaced:
                reading.finish(source, source.kind, source.tally, source.release)
                continue
            report = FileReport(source.name, tally=Tally(window=source.tally.window), checksum=source.checksum or "")
            given = release or stored.release_of(source)
            for block, piece in zip(stored.blocks[source.id], stored.pieces(source, given), strict=True):
                report.tally.add(piece.tally)
                report.kind = report.kind if report.recognised else piece.kind
                if reading.offer(source, block, piece.batches):
                    report.new_events += piece.tally.events
                progress(next(done), total)
            # A source may be the last lines of a log, which by themselves look like nothing.
            report.kind = report.kind if report.recognised else source.kind
            reading.finish(source, report.kind, report.tally, given)
            reports.append(report)
    return reports


class _Stored:
    def __init__(self, log: EventLog, reading: NewReading) -> None:
        self._reading, self.sources = reading, log.sources()
        self.blocks = {source.id: reading.blocks(source) for source in self.sources.values()}
        # Format 0001 kept an import's `--release` only in the events that it gave.
        self._given = {
            batch.source: event.release if isinstance(event, e.ProcessStarted) else event.since
            for batch in log.batches()
            if self.sources[batch.source].release is None
            and (batch.has(e.ProcessStarted) or batch.has(e.ReleaseIdentified))
            for event in log.read(batch)
            if isinstance(event, e.ProcessStarted | e.ReleaseIdentified) and event.given
        }

    def release_of(self, source: Source) -> str | None:
        if source.release is None:
            return self._given.get(source.id) or self._given.get(self._beginning(source).id)
        return source.release or None

    def _beginning(self, source: Source) -> Source:
        """The source with the file's first lines. Of a file that had grown, only the new part was stored."""
        line = self.blocks[source.id][0].first_line
        if line == 1 or source.tally.window:
            return source
        before = [
            other
            for other in self.sources.values()
            if other.id < source.id and any(block.first_line + block.lines == line for block in self.blocks[other.id])
        ]
        nearest = max(before, key=lambda other: (other.name == source.name, other.id), default=None)
        return self._beginning(nearest) if nearest else source

    def pieces(self, source: Source, release: str | None) -> Iterator[Piece]:
        """Reads the source again, into one piece for each block."""
        blocks, text = self.blocks[source.id], self._reading.text
        if source.cursor:
            yield from (read_recorded(source.kind, text(block), block.first_line, release) for block in blocks)
            return
        opening = text(self.blocks[self._beginning(source).id][0])
        job = next(jobs(InputFile(source.name, BytesIO(opening)), release, source.tally.window), None)
        if job is None:
            yield from (make_piece("unknown", text(block), block.first_line, [], Tally()) for block in blocks)
        elif isinstance(job.context, ChunkPlace):
            following = 1  # the line after the previous block
            for block in blocks:
                is_cut_before = source.tally.window is not None and block.first_line != following
                opens = block.first_line == 1 or is_cut_before
                closes = block is blocks[-1] and source.checksum is not None
                following = block.first_line + block.lines
                head = source.tally.titles or job.context.head
                place = replace(job.context, first_line=block.first_line, opens=opens, closes=closes, head=head)
                yield replace(job, data=text(block), context=place)()
        else:
            yield self._as_document(source, blocks, job)
            yield from (make_piece("unknown", b"", block.first_line, [], Tally()) for block in blocks[1:])

    def _as_document(self, source: Source, blocks: list[Block], job: Job) -> Piece:
        """Reads the blocks as one document, which an older reader may have taken for lines and cut up."""
        if len(blocks) == 1 and blocks[0].first_line == 1:
            return job()
        data = bytearray(b"\n" * (blocks[0].first_line - 1))
        for block in blocks:
            data += self._reading.text(block)
            if len(data) > limits.DOCUMENT_BYTES:
                megabytes = limits.DOCUMENT_BYTES // limits.MEGABYTE
                raise LimitExceeded(f"{source.name} is one document of more than {megabytes} MB")
        return replace(job, data=bytes(data))()
