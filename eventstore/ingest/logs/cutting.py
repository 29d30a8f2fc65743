"""Cut: keep the records of a window. Each goes by its own stamp, and a trace goes with the record above it.

Stamps step back by milliseconds, but an effect is never stamped before its cause. So this is a clean cut, although it
may not fall between two neighbouring lines.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.model.times import JUMP_BACK, parse_time
from ykreplay.eventstore.model.window import Window

NumberedLine = tuple[int, bytes]

_ELISION = b"..."
_MOST_TABS = 5  # in one record


@dataclass
class Cut:
    kept: list[NumberedLine] = field(default_factory=list)
    left_out: int = 0
    first_time: int = 0  # of all records, kept or not
    last_time: int = 0
    may_hide_records: bool = False  # a line that was left out has a record in its midst


def cut_lines(lines: Iterable[NumberedLine], window: Window) -> Cut:
    """Where the log strays far from the window and comes back, `...` stands for what was left out."""
    cut, above = Cut(), list[NumberedLine]()
    stamp, is_inside, has_strayed = b"", False, False
    for number, line in lines:
        written = line.partition(b"\t")[0]
        is_record = bool(stamp) and written == stamp
        if not is_record and (time := _time_of(written)):
            is_record, stamp, is_inside = True, written, window.reads(time)
            cut.first_time, cut.last_time = cut.first_time or time, time
            has_strayed |= not window.start - JUMP_BACK <= time <= window.until + JUMP_BACK
        if not stamp:
            above.append((number, line))
        elif is_inside:
            if has_strayed and cut.kept:
                cut.kept.append((number, _ELISION))
            has_strayed = False
            cut.kept.append((number, line))
        else:
            _leave_out(cut, line, is_record)
    # What stands above the first record goes with it.
    if not cut.first_time or window.reads(cut.first_time):
        cut.kept[:0] = above
    else:
        for _, line in above:
            _leave_out(cut, line, is_record=False)
    return cut


def _leave_out(cut: Cut, line: bytes, is_record: bool) -> None:
    cut.left_out += 1
    if is_record:
        cut.may_hide_records |= line.count(b"\t") > _MOST_TABS
    else:
        cut.may_hide_records |= HEADER.search(line.decode()) is not None


def _time_of(stamp: bytes) -> int:
    """Zero for anything that is no stamp."""
    if stamp[13:14] != b":":  # a date alone would parse
        return 0
    try:
        return parse_time(stamp.decode())
    except ValueError:
        return 0
