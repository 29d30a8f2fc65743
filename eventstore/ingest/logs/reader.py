"""Name: from the records of a scheduler log to events.

A chunk is first read as the scheduler wrote it, which is the hot path. At the first sign that
something has been done to it, `unwrap` and `reflow` restore the records and the same loop reads those.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple

import msgspec

from ykreplay.eventstore.ingest import stacks
from ykreplay.eventstore.ingest.clock_steps import LEAST_STEP, LogGap, mark_steps
from ykreplay.eventstore.ingest.logs import messages
from ykreplay.eventstore.ingest.logs.columns import QUIET_LEVELS, Head, split_record
from ykreplay.eventstore.ingest.logs.cutting import Cut, NumberedLine, cut_lines
from ykreplay.eventstore.ingest.logs.reflow import DAMAGED, ELISION, HEADER, reflow, salvage_fields
from ykreplay.eventstore.ingest.logs.release_signs import infer_releases
from ykreplay.eventstore.ingest.logs.stamps import StampParser
from ykreplay.eventstore.ingest.logs.unwrap import unwrap
from ykreplay.eventstore.ingest.registry import ChunkPlace
from ykreplay.eventstore.model import codec, releases
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import JUMP_BACK, MILLISECOND, MINUTE, SECOND
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.store.pieces import OUTSIDE, Tally

# How an exported excerpt writes a remark, and an event that has no log line.
COMMENT = "# ykreplay: "
INLINE_EVENT = '{"time":'

_JUMP_BACK_AFTER_PROSE = 50 * MILLISECOND
_BANNER_REACH_LINES = 200
_DISORDER_EVENTS = 50  # among the last so many is the one with the latest stamp
_MOST_TRACE_LINES = 400
_MAX_REMEMBERED = 2000  # heads, and messages to ignore
_FLOOD_LINES, _FLOOD_WITHIN = 10, 5 * SECOND  # so many equal INFO lines in that time are an event
_MARKUP_IN_RECORDS = ("](http", "|http", "\xa0")
_KLOG = re.compile(r"([IWEF])\d{4} \d\d:\d\d:\d\d\.\d+\s+\d+ \S+\] (.*)")
_KLOG_LEVELS = {"W": "WARN", "E": "ERROR", "F": "FATAL"}
_MISREAD = (KeyError, TypeError, ValueError, AttributeError, IndexError)

decode_fields = msgspec.json.Decoder(dict[str, Any]).decode


class _NotAsWritten(Exception):
    """The chunk shows a sign of handling, so its records must be restored first."""


def read_log(text: str, place: ChunkPlace) -> tuple[list[list[e.Event]], Tally]:
    """The chunk's tracks: stretches that are each in order, but may be in any order among themselves."""
    try:
        return _read_as_written(text, place)
    except _NotAsWritten:
        return _read_restored(text, place)


def _read_as_written(text: str, place: ChunkPlace) -> tuple[list[list[e.Event]], Tally]:
    if place.opens and any(markup in text for markup in _MARKUP_IN_RECORDS):
        raise _NotAsWritten
    reader = _Reader(place, strict=True)
    lines = enumerate(BytesIO(text.encode(errors="replace")), place.first_line)
    if place.window:
        cut = cut_lines(lines, place.window)
        if cut.may_hide_records or not cut.first_time or cut.last_time < cut.first_time:
            raise _NotAsWritten
        reader.read_cut(cut, place.window)
        return reader.finish(b"".join(line for _, line in cut.kept).decode()), reader.tally
    reader.read(lines)
    first = next((event.time for track in reader.tracks for event in track), 0)
    if not reader.has_records or reader.time < first:  # it may be newest first
        raise _NotAsWritten
    return reader.finish(text), reader.tally


def _read_restored(text: str, place: ChunkPlace) -> tuple[list[list[e.Event]], Tally]:
    reader = _Reader(place, strict=False)
    restored: list[NumberedLine] = []
    for stream in unwrap(text, place.first_line, place.head, reader.tally):
        lines = [(number, line.encode(errors="replace")) for number, line in reflow(stream)]
        if restored:
            reader.open_track()
        if place.window:
            cut = cut_lines(lines, place.window)
            reader.read_cut(cut, place.window)
            restored += cut.kept
        else:
            reader.read(lines)
            restored += lines
    return reader.finish(b"\n".join(line for _, line in restored).decode()), reader.tally


class _DueGap(Enum):
    """The Gap that must come before the next event. The value is its `certain`."""

    POSSIBLE = False
    CERTAIN = True


class _Crash(NamedTuple):
    """A panic whose stack is still being read."""

    line: int
    message: str
    trace: list[str]


class _Reader:
    """Turns the lines of one chunk into tracks of events, and accounts for every line in its tally."""

    def __init__(self, place: ChunkPlace, strict: bool) -> None:
        """A `strict` reader raises _NotAsWritten where another would salvage what it can."""
        self.place, self.strict = place, strict
        self.tally = Tally()
        self.tracks: list[list[e.Event]] = [[]]
        self.silences: dict[int, list[LogGap]] = {}  # by track
        self.ignored: Counter[str] = Counter()
        self.floods: dict[tuple[Any, ...], e.Flood] = {}  # the event that counts the repeats of each line
        self.about_nothing: set[tuple[str, bytes]] = set()  # INFO lines that repeat, and name no subject
        self.has_records = False
        self.time, self.line = 0, 0  # of the last record
        self.gap = _DueGap.POSSIBLE if place.opens else None
        self.is_after_prose = False
        self.is_after_fatal = False
        self.start_line = None if place.opens else place.first_line  # where a run was last seen to start, or may have
        self.crash: _Crash | None = None

    def read_cut(self, cut: Cut, window: Window) -> None:
        """Reads what a window left of the lines, as a log that begins or ends where it was cut."""
        self._ignore(OUTSIDE, cut.left_out)
        if cut.kept and cut.left_out:
            if window.is_entered_after(cut.first_time) and self.gap is None:
                self.place, self.gap, self.start_line = replace(self.place, opens=True), _DueGap.POSSIBLE, None
            if not window.reads(cut.last_time):
                self.place = replace(self.place, closes=True)
        self.read(cut.kept)

    def read(self, lines: Iterable[NumberedLine]) -> None:
        """Reads lines, which may still have their newlines.

        `_name` can read any record. This loop takes three short cuts past it, without which a busy log takes 2.4
        times as long: for a record that gives an event, one that changes nothing, and a repeat of a flood.
        A test shows that they change no result.
        """
        heads: dict[bytes, Head] = {}  # by the text between the stamp and the fields
        ignored: dict[str, int] = {}  # by message
        recent: dict[bytes, int] = {}  # how often each idle line has come, until `recent_until`
        recent_until = 0
        stamps, stamp = StampParser(), b""
        time, last = self.time, self.line  # of the last record; `self` is brought up to date only for the slow ways
        track = self.tracks[-1]
        must_resume = True  # the next record does not simply follow the last
        for number, line in lines:
            written, _, rest = line.partition(b"\t")
            between, _, fields = rest.rpartition(b"\t")
            head = heads.get(between)
            if head is None:
                text = line.decode().removesuffix("\n")
                record = split_record(text)
                if record is None:
                    if text:
                        self.time, self.line, must_resume = time, last, True
                        self._stray(number, text)
                    continue
                head, fields = record[0], record[1].encode()
                if fields and len(heads) < _MAX_REMEMBERED:
                    heads[between] = head

            time_before, line_before, last = time, last, number
            if written != stamp:
                stamp = written
                try:
                    time = stamps.time_of(stamp)
                except ValueError:
                    self._refuse_if_strict()
                if time < time_before - JUMP_BACK:
                    must_resume = True
                elif time > time_before + LEAST_STEP:
                    self._note_silence(time_before, time, number)
            if must_resume:
                self.time, self.line = time_before, line_before
                self._resume(time)
                track, must_resume = self.tracks[-1], self.gap is not None

            message = head.message
            if head.reader is not None and not must_resume and stamp:
                try:
                    event = head.reader(time, number, decode_fields(fields))
                except (*_MISREAD, RecursionError):
                    pass
                else:
                    if event is not None:
                        track.append(event)
                    else:
                        ignored[message] = ignored.get(message, 0) + 1
                    continue
            elif head.is_idle and message in ignored:
                if time > recent_until:
                    recent, recent_until = {}, time + _FLOOD_WITHIN
                repeats = recent[rest] = recent.get(rest, 0) + 1
                if repeats < _FLOOD_LINES or not self._floods_at_info(time, number, head, fields):
                    ignored[message] += 1
                elif repeats == _FLOOD_LINES:
                    self.floods[message, fields].count += _FLOOD_LINES - 1
                continue
            text = fields.decode().removesuffix("\n")
            if head.flood and self._repeats((message, head.flood(text)), time):
                continue

            self.time, self.line = time_before, line_before
            matters = self._name(time, number, head, text, is_stamped=bool(stamp))
            if not matters and len(ignored) < _MAX_REMEMBERED:
                ignored.setdefault(message, 0)
            must_resume = self.gap is not None or self.is_after_fatal
        self.time, self.line = time, last
        self._end_crash()
        for message, repeats in ignored.items():
            self._ignore(message, repeats)

    def _refuse_if_strict(self) -> None:
        if self.strict:
            raise _NotAsWritten from None

    def _note_silence(self, start: int, end: int, number: int) -> None:
        """Keeps a silence for `mark_steps`, which may find it to be a step of the clock."""
        silence = LogGap(start, end, number, position=len(self.tracks[-1]))
        self.silences.setdefault(len(self.tracks) - 1, []).append(silence)

    def _resume(self, time: int) -> None:
        """Decides how the record at `time` joins on to what came before it."""
        self.has_records = True
        crashed = self._end_crash() or self.is_after_fatal
        allowed_step_back = JUMP_BACK
        if self.is_after_prose or crashed:
            # In whole seconds, the usual step back of a few milliseconds can look like a second.
            has_fractions = time % SECOND or self.time % SECOND
            allowed_step_back = _JUMP_BACK_AFTER_PROSE if has_fractions else SECOND
        may_lack_lines = crashed or (self.is_after_prose and time > self.time + JUMP_BACK)
        if time < self.time - allowed_step_back:
            self.open_track()
        elif may_lack_lines and self.gap is None:
            self.gap = _DueGap.POSSIBLE
        self.is_after_prose = self.is_after_fatal = False

    def open_track(self) -> None:
        """Begins a stretch that does not follow on from the last."""
        self._heartbeat()
        self.tracks.append([])
        self.floods.clear()
        self.gap, self.time, self.start_line = _DueGap.POSSIBLE, 0, None

    def _heartbeat(self) -> None:
        """Says that the log went on to its last record, if that gave no event."""
        track = self.tracks[-1]
        if track and self.time > max(event.time for event in track[-_DISORDER_EVENTS:]):
            track.append(e.Heartbeat(self.time, self.line))

    def _emit(self, event: e.Event) -> None:
        """Appends an event, after the Gap that is due. A start needs none."""
        if isinstance(event, e.ProcessStarted):
            if self.gap is None:
                self._heartbeat()
            self.floods.clear()
        elif self.gap is not None:
            self.tracks[-1].append(e.Gap(event.time, event.line, certain=self.gap.value))
        self.gap = None
        self.tally.partial += event.partial
        self.tracks[-1].append(event)

    def _ignore(self, message: str, count: int = 1) -> None:
        if count:
            self.ignored[_without_details(message[:80])] += count

    def _name(self, time: int, number: int, head: Head, text: str, is_stamped: bool) -> bool:
        """Reads any one record. False if no record with this message matters."""
        level, message, reader = head.level, head.message, messages.READERS.get(head.message)
        starts = message.startswith(messages.BANNER) or message in messages.START_MESSAGES
        if head.is_foreign or (reader is None and level in QUIET_LEVELS and not starts):
            self._ignore(message)
            return starts or reader is not None
        flood = messages.FLOODS.get(message)
        key = (message, flood(text) if flood else text)
        if level != "FATAL" and self._repeats(key, time):
            return True
        fields, partial = self._fields(text)
        partial |= not is_stamped
        if starts:
            self._start(time, number, message, fields)
            return True
        event: e.Event | None = None
        if reader is not None:
            try:
                event = reader(time, number, fields)
                if isinstance(event, e.SettingsReloaded) and self._is_starting(time):
                    event = None
                if event is None and level != "FATAL":
                    self._ignore(message)
                    return True
            except _MISREAD:
                partial = True
        if level == "FATAL":
            event, self.is_after_fatal = e.ProcessCrashed(time, number, message=f"{message} {text}".strip()[:500]), True
        event = event or messages.notice(time, number, level, message, text, fields)
        event.partial = partial
        if isinstance(event, e.Notice):
            # Lines about one subject are one flood, even if a time or a counter in them differs.
            subject = (message, event.pod, event.application, event.node)
            if any(subject[1:]) and self._repeats(subject, time):
                self.floods[key] = self.floods[subject]
                return True
            self.floods[key] = self.floods[subject] = event
        elif flood and isinstance(event, e.Flood):
            self.floods[key] = event
        self._emit(event)
        return True

    def _is_starting(self, time: int) -> bool:
        """Whether a reload of the settings at that time is only part of the start.

        A scheduler reads its first settings three times, the last at about the end of its recovery.
        """
        if self.gap is not None:
            return True  # the log begins here, and no level is known yet
        for event in reversed(self.tracks[-1]):
            if isinstance(event, e.RecoveryFinished):
                return time <= event.time + SECOND
            if isinstance(event, e.ProcessStarted | e.RecoveryStarted):
                return time <= event.time + MINUTE
        return False

    def _floods_at_info(self, time: int, number: int, head: Head, text: bytes) -> bool:
        """Counts a line that keeps coming. False if it is about nothing in particular, as a timer's line is."""
        key = (head.message, text)
        if self._repeats(key, time):
            return True
        if head.level != "INFO" or key in self.about_nothing:
            return False
        written = text.decode().removesuffix("\n")
        notice = messages.notice(time, number, head.level, head.message, written, self._fields(written)[0])
        if not (notice.pod or notice.application or notice.node):
            self.about_nothing.add(key)
            return False
        notice.meaning, self.floods[key] = "flood", notice
        self._emit(notice)
        return True

    def _repeats(self, key: tuple[Any, ...], time: int) -> bool:
        """Counts the line as a repeat, if its flood began within the last minute."""
        first = self.floods.get(key)
        if first is None or time - first.time >= MINUTE:
            return False
        first.count += 1
        first.until = time
        self.tally.collapsed += 1
        return True

    def _fields(self, text: str) -> tuple[dict[str, Any], bool]:
        """A record's fields, and whether they are damaged."""
        if not text:
            return {}, False
        try:
            return decode_fields(text), False
        except (ValueError, RecursionError):
            self._refuse_if_strict()
            return salvage_fields(text.removesuffix(DAMAGED)), True

    def _start(self, time: int, number: int, message: str, fields: dict[str, Any]) -> None:
        """Opens a run at its banner or, if that was cut off, at another line that only a start writes."""
        banner = message.startswith(messages.BANNER)
        has_just_started = self.start_line is not None and abs(number - self.start_line) < _BANNER_REACH_LINES
        if has_just_started and not banner:
            self._ignore(message)
            return
        self.start_line = number
        version = messages.banner_version(message, fields) if banner else ""
        given = self.place.release
        release = given or (version if releases.version(version) else None)
        started = e.ProcessStarted(time, number, release=release, given=bool(given), inferred=not banner)
        started.plugin_mode = messages.banner_plugin_mode(message)
        self._emit(started)

    def _stray(self, number: int, text: str) -> None:
        """Reads a line that is not a record: part of a trace, another library's output, or someone's prose."""
        if text.startswith(INLINE_EVENT) and self._inline(number, text):
            return
        if text.startswith(COMMENT):
            self._ignore("comment")
            return
        if self.strict and _shows_handling(text):
            raise _NotAsWritten
        if self.crash is None and (panic := stacks.PANIC.match(text)):
            self.crash = _Crash(number, panic[1], [])
        elif klog := _KLOG.match(text):
            self._library_line(number, klog[1], klog[2])
        elif stacks.TRACE_LINE.match(text[:400]):
            if self.crash is None:
                self._ignore("stack trace")
            elif len(self.crash.trace) < _MOST_TRACE_LINES:
                self.crash.trace.append(text)
        elif ELISION.fullmatch(text):
            self.gap, self.is_after_prose = _DueGap.CERTAIN, True
        elif text.strip():
            if self.crash is not None and len(self.crash.trace) > 2:
                self._end_crash()
            self.is_after_prose = True
            self.tally.unreadable += 1
            self.tally.note(f"line {number}: {text.strip()[:80]}")

    def _inline(self, number: int, text: str) -> bool:
        """Reads an event that an excerpt has in JSON. False if the line is none."""
        try:
            event = codec.from_document(decode_fields(text))
        except (ValueError, RecursionError):
            return False
        self._end_crash()
        event.line, self.has_records = number, True
        # A snapshot is no sign that the log is missing before it.
        if event.origin == "log" and not isinstance(event, e.Gap):
            self._emit(event)
        else:
            self.tracks[-1].append(event)
        return True

    def _library_line(self, number: int, letter: str, text: str) -> None:
        """Reads a line of Kubernetes' own libraries. Its stamp has no year or zone, so it takes the last record's."""
        message = re.sub(r"""['"&{].*""", "", text).strip()[:200] or text[:200]
        if letter == "I":
            self._ignore("Kubernetes library")
        elif not self._repeats((message,), self.time):
            notice = e.Notice(self.time, number, level=_KLOG_LEVELS[letter], message=message)
            self.floods[(message,)] = notice
            self._emit(notice)

    def _end_crash(self) -> bool:
        """Emits the crash that was being read. False if there was none."""
        if self.crash is None:
            return False
        crash, self.crash = stacks.read_crash(self.time, *self.crash), None
        # "panic:" in someone's sentence has no stack after it, and no record before it.
        if not crash.frames and not self.has_records:
            return False
        self._emit(crash)
        self.is_after_fatal = True
        return True

    def finish(self, text: str) -> list[list[e.Event]]:
        """Gives the tracks, with what only the whole chunk tells: its end, steps of the clock, and the release."""
        # The next chunk would not know that a window began in this one.
        owes_gap = self.place.window is not None and self.place.opens and not any(self.tracks)
        if self.has_records and (self.place.closes or owes_gap):
            if any(self.tracks):
                self._heartbeat()
            else:
                self._emit(e.Heartbeat(self.time, self.line))
        for index, track in enumerate(self.tracks):
            mark_steps(track, self.silences.get(index, []))
            _date_beginning(track)
            if index or self.place.opens or e.ProcessStarted in map(type, track):
                self._identify_release(track, text)
        self.tally.ignored = dict(self.ignored)
        return self.tracks

    def _identify_release(self, track: list[e.Event], text: str) -> None:
        """Says what the release is, wherever a run or an excerpt begins without saying so itself."""
        for index in reversed(range(len(track))):
            event = track[index]
            starts_unnamed = type(event) is e.ProcessStarted and not event.release
            opens_in_mid_run = index == 0 and type(event) is e.Gap
            if not (starts_unnamed or opens_in_mid_run):
                continue
            given = self.place.release
            span = (given, given) if given else infer_releases(text)
            if span:
                found = e.ReleaseIdentified(event.time, event.line, since=span[0], until=span[1], given=bool(given))
                track.insert(index + 1, found)


def _shows_handling(line: str) -> bool:
    """Whether a line that is no record looks like one that was prefixed, coloured, wrapped or quoted."""
    return HEADER.search(line) is not None or "\x1b[" in line or line.startswith(("\\{", '{"', "> ", '"'))


def _date_beginning(track: list[e.Event]) -> None:
    """Gives the lines that stand above the first stamp its time."""
    if not track or track[0].time:
        return
    first_time = next((event.time for event in track if event.time), 0)
    for event in track:
        event.time = event.time or first_time


def as_written(lines: list[str]) -> list[str]:
    """Gives stored lines without what a collector put around them, as far as they tell by themselves."""
    if all("\t" in line and HEADER.match(line) for line in lines[:1]):
        return lines
    return [text for stream in unwrap("\n".join(lines), 1, "", Tally()) for _, text in reflow(stream)]


@lru_cache(maxsize=_MAX_REMEMBERED)
def _without_details(message: str) -> str:
    """Shortens a message to what its repeats have in common."""
    return re.sub(r"\d+|[:{(].*", "", message).strip()
