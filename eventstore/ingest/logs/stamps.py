"""Parsing the stamps of consecutive records, most of which differ from the last only in their milliseconds."""

from functools import lru_cache

from ykreplay.eventstore.model.times import MILLISECOND, SECOND, parse_time

_FRACTION_AT = len("2026-12-25T16:37:13.")


class StampParser:
    """Parses each second once, and looks up the rest. With `parse_time` alone, a busy log takes a tenth longer."""

    def __init__(self) -> None:
        self._second, self._second_ns = b"", 0
        self._fractions: dict[bytes, int] = {}

    def time_of(self, stamp: bytes) -> int:
        """Raises ValueError."""
        if stamp[:_FRACTION_AT] == self._second:
            fraction = self._fractions.get(stamp[_FRACTION_AT:])
            if fraction is not None:
                return self._second_ns + fraction
        time = parse_time(stamp.decode())
        second, zone = stamp[:_FRACTION_AT], stamp[_FRACTION_AT + 3 :]
        if second.endswith(b".") and zone.startswith((b"Z", b"+", b"-")):
            self._second, self._second_ns, self._fractions = second, time - time % SECOND, _fractions_in(zone)
        return time


@lru_cache(maxsize=64)
def _fractions_in(zone: bytes) -> dict[bytes, int]:
    """How far into its second a stamp is, by all that follows the decimal point."""
    return {b"%03d%s" % (count, zone): count * MILLISECOND for count in range(1000)}
