"""A window: the stretch of time to which the reading of some files was limited."""

from msgspec import Struct

from ykreplay.eventstore.model.times import JUMP_BACK, SECOND, TimeSpan, format_time

NO_END = 2**63 - 1

# What moves while a dump is written may or may not be in it, so the log must be known from a little earlier.
_BEFORE_DUMP = 2 * SECOND


class Window(Struct, frozen=True, omit_defaults=True):
    """Both ends are inside it. Times are as the files have them, before any clock is corrected."""

    since: int = 0
    until: int = NO_END
    dump: int = 0  # the time of the last dump before it, where reading starts; 0 if there is none

    @property
    def start(self) -> int:
        """The earliest time that is read."""
        return self.dump - _BEFORE_DUMP if self.dump else self.since

    def in_words(self) -> str:
        since, until = format_time(self.since), format_time(self.until)
        if self.until == NO_END:
            return f"since {since}" if since else "since the start"
        return f"from {since} to {until}" if since else f"until {until}"

    def to_json(self) -> dict[str, str | None]:
        until = None if self.until == NO_END else format_time(self.until)
        return {"since": format_time(self.since), "until": until, "dump": format_time(self.dump)}

    def reads(self, time: int) -> bool:
        return self.start <= time <= self.until

    def is_entered_after(self, time: int) -> bool:
        """Whether a record inside that follows one of that time begins a stretch, and is not merely written late."""
        return not self.start <= time <= self.until + JUMP_BACK

    def reads_dump(self, time: int) -> bool:
        return (self.dump or self.since) <= time <= self.until

    def reads_any_of(self, span: TimeSpan) -> bool:
        return not span.is_apart_from(TimeSpan(self.start, self.until))

    def reads_all_of(self, span: TimeSpan) -> bool:
        return self.reads(span.earliest_ns) and self.reads(span.latest_ns)
