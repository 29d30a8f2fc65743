"""Where the debugger stands, where it has been, and how it moves."""

import re
from bisect import bisect_left, bisect_right

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.logs.remarks import read_record
from ykreplay.eventstore.model.events import Event, Notice
from ykreplay.eventstore.model.times import parse_duration
from ykreplay.fsm.state import State
from ykreplay.replay.debugger.checkouts import Checkouts
from ykreplay.replay.debugger.paths import Path
from ykreplay.replay.debugger.search import Place, search
from ykreplay.replay.debugger.stops import OnState, Stop
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.steps import Step, step_at
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import Backtrace

_STEPS_BEHIND = 50
_LAST_LINE = 2**63
_PLACE = re.compile(r"(finding|run) ?(\d{1,9})")
_OFFSET = re.compile(r"([+-])(\S+)")


class Session:
    def __init__(self, incident: Incident, finding: int | None = None, checkouts: Checkouts | None = None) -> None:
        self.incident, self.cursor = incident, incident.cursor()
        self.cursor.leaves_checkpoints = True
        opening = incident.finding(finding or 1) if finding is not None or incident.findings else None
        self.place = Place(opening.first.seq if opening else 0)
        self.checkouts = checkouts or Checkouts()
        self.stack: Backtrace | None = None  # the one that is being walked, until the next move
        self.frame: int | None = None
        self.focus: Focus | None = None
        self.stops: dict[int, Stop] = {}
        self.displays: list[Path] = []
        self.marks: dict[str, int] = {}
        self._story: list[int] = []
        self._visited: list[Place] = []
        self._stops_made = 0
        self._searched = ""
        self._steps: dict[int, Step] = {}

    @property
    def seq(self) -> int:
        return self.place.seq

    @property
    def event(self) -> Event | None:
        """What the debugger stands at. A line that is no event is given as a notice."""
        seq, line, source = self.place
        if not line:
            return self.incident.ordered.event(seq) if seq else None
        notice = Notice(line=line, seq=seq, source=source, level="", message="a line that is no log record")
        if record := read_record(self.incident.ordered.line_of(notice)):
            notice.time, notice.level, notice.message = record.time, record.level, record.message[:200]
        return notice

    @property
    def state(self) -> State:
        return self.cursor.seek(self.seq)

    def last_step(self) -> Step | None:
        """Going back means loading a state, so one load works out the steps before this one too."""
        if self.seq and self.seq not in self._steps:
            is_stepping_back = self.seq + 1 in self._steps
            first = self.seq - _STEPS_BEHIND if is_stepping_back else self.seq
            events = self.incident.ordered.between(first, self.seq)
            self._steps = {event.seq: step_at(self.cursor, event) for event in events}
        return self._steps.get(self.seq)

    def go(self, seq: int) -> None:
        self._go_to(Place(max(0, min(seq, len(self.incident)))))

    def _go_to(self, place: Place) -> None:
        if place != self.place:
            self._visited.append(self.place)
            self.place, self.stack, self.frame = place, None, None

    def step(self, count: int) -> None:
        """A negative count goes back. From a line that is no event, one step back is the event above it."""
        self.go(self.seq + count + 1 if count < 0 and self.place.line else self.seq + count)

    def back(self) -> None:
        if not self._visited:
            raise UsageError("there is no earlier place to go back to")
        self.place, self.stack, self.frame = self._visited.pop(), None, None

    def set_focus(self, identifier: str | None) -> None:
        self.focus = self.incident.focus(identifier) if identifier else None
        self._story = [event.seq for event in self.focus.story()] if self.focus else []

    def next(self, count: int) -> bool:
        """Through the events about the focus; a negative count goes back. False if there are no more."""
        if self.focus is None:
            self.step(count)
            return True
        if count > 0:
            ahead = self._story[bisect_right(self._story, self.seq) :]
        else:
            ahead = self._story[: bisect_left(self._story, self.place, key=Place)][::-1]
        if ahead:
            self.go(ahead[min(abs(count), len(ahead)) - 1])
        return abs(count) <= len(ahead)

    def add_stop(self, stop: Stop) -> Stop:
        self._stops_made = stop.number = self._stops_made + 1
        self.stops[stop.number] = stop
        return stop

    def run(self, backwards: bool, times: int = 1) -> Stop | None:
        """To the nearest breakpoint or watch, so many times, else to that end."""
        place, hit = self.place, None
        while times:
            place, hit = self._nearest(place, backwards)
            if hit is None:
                break
            hit.hits += 1
            if hit.skips:
                hit.skips -= 1
                continue
            times -= 1
            if hit.once:
                del self.stops[hit.number]
        self._go_to(place)
        return hit

    def search(self, text: str, backwards: bool) -> bool:
        """To the nearest line that has the text or, with none, the last text. False if there is no such line."""
        self._searched = text or self._searched
        if not self._searched:
            raise UsageError("write search TEXT")
        ordered = self.incident.ordered
        found = search(
            ordered,
            lambda batch: ordered.log.lines_with(batch.block, self._searched),
            self.place,
            self._end(backwards),
        )
        if found:
            self._go_to(found)
        return found is not None

    def _end(self, backwards: bool) -> Place:
        return Place(0) if backwards else Place(len(self.incident), _LAST_LINE)

    def _nearest(self, here: Place, backwards: bool) -> tuple[Place, Stop | None]:
        end, hit = self._end(backwards), None
        # Those that need no state go first, and leave less for the others to search.
        for stop in sorted(self.stops.values(), key=lambda stop: (isinstance(stop, OnState), not stop.skips)):
            found = stop.nearest(self.cursor, here, end) if stop.enabled and here != end else None
            if found:
                end, hit = found, stop
        return (end if hit else Place(end.seq)), hit

    def locate(self, text: str) -> int:
        """Any position, and also a mark, `finding N`, `run N`, `here`, or an offset such as `-30s` or `+5`."""
        incident = self.incident
        if text in self.marks or text == "here":
            return self.marks.get(text, self.seq)
        if place := _PLACE.fullmatch(text):
            if place[1] == "finding":
                return incident.finding(int(place[2])).first.seq
            if run := next((run for run in incident.conclusions.runs if run.number == int(place[2])), None):
                return run.seq
            raise UsageError(f"there is no run {place[2]}; the incident has {len(incident.conclusions.runs)}")
        if offset := _OFFSET.fullmatch(text):
            sign = -1 if offset[1] == "-" else 1
            if offset[2].isdecimal() and len(offset[2]) < 19:
                return max(0, min(self.seq + sign * int(offset[2]), len(incident)))
            try:
                time = (self.state.time or incident.conclusions.start) + sign * parse_duration(offset[2])
            except ValueError as error:
                raise UsageError(str(error)) from error
            return incident.position_at(time)
        return incident.position(text)
