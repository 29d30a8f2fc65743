"""The jobs that read a window of some files, and which of their pieces belong to it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise, starmap
from pathlib import Path

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.ingest.cutting import WRITTEN
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.reading import Job, OpenedText, recognised
from ykreplay.eventstore.ingest.registry import ChunkPlace
from ykreplay.eventstore.ingest.window import seeking, stamps
from ykreplay.eventstore.ingest.window.bounds import Bounds
from ykreplay.eventstore.ingest.window.stamps import Stamp
from ykreplay.eventstore.ingest.window.survey import FileSurvey, SurveyedFile
from ykreplay.eventstore.model.times import JUMP_BACK, SECOND, TimeSpan, format_time
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.store.pieces import DATED, OUTSIDE, UNDATED, Piece, snapshot_suffix

Chunks = Iterator[tuple[bytes, ChunkPlace]]

_LIST_AFTER_DUMP = 30 * SECOND  # a list with anything newer does not go with that dump, as in the timeline


class WindowedFiles:
    def __init__(self, survey: FileSurvey, span: TimeSpan, bounds: Bounds) -> None:
        """`span` is that of all the evidence. Refuses a window that lies before or after it."""
        self._survey, self._span = survey, span
        since, until = bounds.times(span)
        self.window = Window(since, until, survey.last_dump_before(since))
        if span.is_apart_from(TimeSpan(since, until)):
            raise self.nothing_inside()
        self._dumps: dict[tuple[str, str], list[int]] = {}
        for (_, name), surveyed in survey.files.items():
            self._dumps.setdefault(snapshot_suffix(name), []).extend(surveyed.dumps)

    def nothing_inside(self) -> UsageError:
        first, last = map(format_time, self._span)
        return UsageError(f"there is no evidence {self.window.in_words()}; it runs from {first} to {last}")

    def surveyed(self, path: Path, name: str) -> SurveyedFile:
        return self._survey.files.get((path, name)) or SurveyedFile()

    def jobs(self, path: Path, evidence: InputFile, release: str | None, skipped: Callable[[], None]) -> Iterator[Job]:
        """As `reading.jobs`, without what is known to lie outside. `skipped` is called for each chunk passed over."""
        surveyed = self.surveyed(path, evidence.name)
        if surveyed.kind == "dump" and not any(map(self.window.reads_dump, surveyed.dumps)):
            return
        if surveyed.span and surveyed.kind in ("log", "records") and not self._is_near(surveyed.span):
            return
        text = recognised(evidence)
        if text is None:
            return
        if text.shape is None:
            yield text.document_job(release, self.window)
            return
        place = ChunkPlace(release=release, window=self.window)
        if surveyed.outline and text.plain_path:
            chunks = self._sought(text, text.plain_path, surveyed.outline, place)
        else:
            chunks = text.chunks(place)
        if text.shape.stamp:
            yield from self._skimmed(text, chunks, text.shape.stamp, skipped)
        else:
            yield from starmap(text.job, chunks)

    def _is_near(self, span: TimeSpan) -> bool:
        return self.window.reads_any_of(span.widened(JUMP_BACK))

    def _sought(self, text: OpenedText, path: Path, outline: seeking.Outline, place: ChunkPlace) -> Chunks:
        """The chunks of the part of a plain file in which the window lies."""
        offsets = outline.offsets_of(self.window)
        if offsets is None:
            return
        position, stop = offsets
        with path.open("rb") as file:
            if position:
                file.seek(position)
                text = replace(text, blocks=iter(partial(file.read, reading.CHUNK_BYTES), b""))
                place = replace(place, first_line=seeking.line_at(path, position))
            for chunk, chunk_place in text.chunks(place):
                position += len(chunk)
                text.evidence.position = partial(int, position)
                yield chunk, chunk_place
                if position >= stop:
                    return

    def _skimmed(self, text: OpenedText, chunks: Chunks, stamp: Stamp, skipped: Callable[[], None]) -> Iterator[Job]:
        """A job for each chunk that has a stamp in the window, or none that can be seen."""
        before = b""
        for (chunk, place), (after, _) in pairwise(chain(chunks, [(b"", ChunkPlace())])):
            span = stamps.span_of_text(chunk, stamp)
            if span and not self._is_near(span):
                skipped()
            else:
                # The window's edge may fall between two chunks, where neither reader would see it.
                previous, following = stamps.last_time(before, stamp), stamps.first_time(after, stamp)
                opens = place.opens or (previous != 0 and self.window.is_entered_after(previous))
                closes = not after or (following != 0 and not self.window.reads(following))
                needs_no_cut = span is not None and self.window.reads_all_of(span.widened(JUMP_BACK))
                window = None if needs_no_cut else self.window
                yield text.job(chunk, replace(place, opens=opens, closes=closes, window=window))
            before = chunk

    def takes(self, name: str, piece: Piece) -> bool:
        """Whether a piece that was read belongs to the window."""
        if not piece.batches:
            return OUTSIDE not in piece.tally.ignored
        newest = max(batch.summary["latest_ns"] for batch in piece.batches)
        if _is_written(piece) or (newest and piece.kind in DATED):  # the readers have cut those
            return True
        if piece.kind in UNDATED:
            dumps = [time for time in self._dumps.get(snapshot_suffix(name), []) if newest <= time + _LIST_AFTER_DUMP]
            if dumps:
                return any(map(self.window.reads_dump, dumps))
        # With no dump to go by, it is placed after the newest time in it or, with none, at the very end.
        return (newest or self._span.latest_ns) <= self.window.until

    def shows_time(self, piece: Piece) -> bool:
        """Whether the piece says anything of the time that is read, as a list or a configuration does not."""
        if piece.kind not in DATED:
            return False
        return any(batch.summary["latest_ns"] >= max(self.window.start, 1) for batch in piece.batches)


def _is_written(piece: Piece) -> bool:
    kinds = {kind for batch in piece.batches for kind in batch.summary["kinds"].split()}
    return any(kind.__name__ in kinds for kind in WRITTEN)
