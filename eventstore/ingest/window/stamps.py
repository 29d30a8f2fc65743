"""Telling from a sample of its stamps which times some text covers, without reading its records."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from ykreplay.eventstore.model.times import JUMP_BACK, TimeSpan, is_time, parse_time

Stamp = re.Pattern[bytes]  # its group is an ISO 8601 time or Unix nanoseconds

SAMPLE_BYTES = 16 * 1024
_SMALL_BYTES = 16 * SAMPLE_BYTES  # of a text in which every stamp is looked at


def time_of(stamp: bytes) -> int:
    """Zero if it is no time."""
    try:
        time = int(stamp) if stamp.isdigit() else parse_time(stamp.decode())
    except ValueError:
        return 0
    return time if is_time(time) else 0


def all_times(text: bytes, stamp: Stamp) -> list[int]:
    return [time for time in map(time_of, dict.fromkeys(stamp.findall(text))) if time]


def first_time(text: bytes, stamp: Stamp) -> int:
    """Zero if the text's beginning has none."""
    match = stamp.search(text, 0, SAMPLE_BYTES)
    return time_of(match[1]) if match else 0


def last_time(text: bytes, stamp: Stamp) -> int:
    """Zero if the text's end has none."""
    found = stamp.findall(text[-SAMPLE_BYTES:])
    return time_of(found[-1]) if found else 0


def is_in_order(times: Sequence[int]) -> bool:
    """Whether they run oldest first or newest first, but for the small steps back that any log has."""
    newest_so_far, oldest_so_far = accumulate(times, max), accumulate(times, min)
    if all(time >= newest - JUMP_BACK for time, newest in zip(times, newest_so_far, strict=True)):
        return True
    return all(time <= oldest + JUMP_BACK for time, oldest in zip(times, oldest_so_far, strict=True))


def span_of_times(times: Iterable[int]) -> TimeSpan | None:
    known = [time for time in times if time]
    return TimeSpan(min(known), max(known)) if known else None


def span_of_text(text: bytes, stamp: Stamp) -> TimeSpan | None:
    """The earliest and the latest time. If the samples are in order, what lies between them is taken to be so too."""
    if len(text) > _SMALL_BYTES:
        found = (stamp.search(text, start, start + SAMPLE_BYTES) for start in range(0, len(text), SAMPLE_BYTES))
        samples = [time_of(match[1]) for match in found if match]
        first, last = all_times(text[:SAMPLE_BYTES], stamp), all_times(text[-SAMPLE_BYTES:], stamp)
        if first and last and is_in_order([*samples, last[-1]]):
            return span_of_times([*first, *samples, *last])
    return span_of_times(all_times(text, stamp))
