"""Finding a window in a plain file by reading small samples of it, and the number of the line where it begins."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from ykreplay.eventstore.ingest.window.stamps import SAMPLE_BYTES, Stamp, all_times, is_in_order, span_of_times, time_of
from ykreplay.eventstore.model.times import JUMP_BACK, TimeSpan
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.scanning import count_newlines

_SAMPLES = 1000  # whatever the size of the file
_LEAST_SPACING = 4 * SAMPLE_BYTES
_COUNTING_BYTES = 256 * 1024  # so that a block stays in the processor's cache


class Landmark(NamedTuple):
    offset: int  # where a record begins
    time: int


@dataclass(frozen=True)
class Outline:
    """Evenly spread landmarks of a file whose stamps are in order. The first is its start, and the last its end."""

    landmarks: list[Landmark]
    span: TimeSpan

    def offsets_of(self, window: Window) -> tuple[int, int] | None:
        """The offsets between which all of the window's records lie. None if the file has none."""
        marks = self.landmarks
        touched = [index for index in range(len(marks) - 1) if window.reads_any_of(_between(*marks[index : index + 2]))]
        if not touched:
            return None
        # One more stretch on each side allows for a clock that went back by less than a stretch lasts.
        return marks[max(touched[0] - 1, 0)].offset, marks[min(touched[-1] + 2, len(marks) - 1)].offset


def _between(one: Landmark, other: Landmark) -> TimeSpan:
    return TimeSpan(min(one.time, other.time) - JUMP_BACK, max(one.time, other.time) + JUMP_BACK)


def outline_of(path: Path, stamp: Stamp) -> Outline | None:
    """None where seeking is unsound or gains nothing: the file is out of order, has no stamp at an end, or is small."""
    size = path.stat().st_size
    if size < 4 * _LEAST_SPACING:
        return None
    spacing = max(size // _SAMPLES, _LEAST_SPACING)
    with path.open("rb", buffering=0) as file:
        first = all_times(_sample(file, 0), stamp)
        last = all_times(_sample(file, size - SAMPLE_BYTES), stamp)
        found = [_landmark_after(file, offset, stamp) for offset in range(spacing, size - SAMPLE_BYTES, spacing)]
    if not first or not last:
        return None
    landmarks = [Landmark(0, first[0]), *filter(None, found), Landmark(size, last[-1])]
    times = [*first, *(landmark.time for landmark in landmarks[1:-1]), *last]
    span = span_of_times(times)
    return Outline(landmarks, span) if span and is_in_order(times) else None


def _sample(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    return file.read(SAMPLE_BYTES)


def _landmark_after(file: IO[bytes], offset: int, stamp: Stamp) -> Landmark | None:
    text = _sample(file, offset)
    line_end = text.find(b"\n")
    match = stamp.search(text, line_end) if line_end >= 0 else None
    if match is None or not (time := time_of(match[1])):
        return None
    return Landmark(offset + text.rfind(b"\n", 0, match.start()) + 1, time)


def line_at(path: Path, offset: int) -> int:
    """The number of the line that begins there. This is the one cost of a window that grows with the file."""
    return 1 + sum(map(count_newlines, _blocks_before(path, offset)))


def _blocks_before(path: Path, offset: int) -> Iterator[memoryview]:
    """Each block is overwritten by the next."""
    buffer, left = memoryview(bytearray(_COUNTING_BYTES)), offset
    with path.open("rb", buffering=0) as file:
        while length := file.readinto(buffer[:left]):
            left -= length
            yield buffer[:length]
