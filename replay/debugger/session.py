"""Where the debugger stands, where it has been, and how it moves."""

import re
from bisect import bisect_left, bisect_right

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import parse_duration
from ykreplay.fsm.state import State
from ykreplay.replay.debugger.paths import Path
from ykreplay.replay.debugger.search import Found, search
from ykreplay.replay.debugger.stops import Stop
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.steps import Step, step_at
from ykreplay.replay.incident import Incident

_STEPS_BEHIND = 50
_PLACE = re.compile(r"(finding|run) ?(\d{1,9})")
_OFFSET = re.compile(r"([+-])(\S+)")


class Session:
    def __init__(self, incident: Incident, finding: int | None = None) -> None:
        self.incident, self.cursor = incident, incident.cursor()
        self.cursor.leaves_checkpoints = True
        opening = incident.finding(finding or 1) if finding is not None or incident.findings else None
        self.seq = opening.first.seq if opening else 0
        self.focus: Focus | None = None
        self.stops: dict[int, Stop] = {}
        self.displays: list[Path] = []
        self.marks: dict[str, int] = {}
        self._story: list[int] = []
        self._visited: list[int] = []
        self._stops_made = 0
        self._searched = ""
        self._steps: dict[int, Step] = {}

    @property
    def state(self) -> State:
        return self.cursor.seek(self.seq)

    def last_step(self) -> Step | None:
        """Going back means loading a state, so one load works out the steps before this one too."""
        if self.seq and self.seq not in self._steps:
            stepping_back = self.seq + 1 in self._steps
            events = self.incident.ordered.between(self.seq - _STEPS_BEHIND * stepping_back, self.seq)
            self._steps = {event.seq: step_at(self.cursor, event) for event in events}
        return self._steps.get(self.seq)

    def go(self, seq: int) -> None:
        seq = max(0, min(seq, len(self.incident)))
        if seq != self.seq:
            self._visited.append(self.seq)
            self.seq = seq

    def back(self) -> None:
        if not self._visited:
            raise UsageError("there is no earlier place to go back to")
        self.seq = self._visited.pop()

    def set_focus(self, identifier: str | None) -> None:
        self.focus = self.incident.focus(identifier) if identifier else None
        self._story = [event.seq for event in self.focus.story()] if self.focus else []

    def next(self, count: int) -> bool:
        """Through the events about the focus; a negative count goes back. False if there are no more."""
        if self.focus is None:
            self.go(self.seq + count)
            return True
        index = (
            bisect_right(self._story, self.seq) + count - 1 if count > 0 else bisect_left(self._story, self.seq) + count
        )
        found = 0 <= index < len(self._story)
        if (
            self._story
            and (target := self._story[max(0, min(index, len(self._story) - 1))])
            and (target - self.seq) * count > 0
        ):
            self.go(target)
        return found

    def add_stop(self, stop: Stop) -> Stop:
        self._stops_made = stop.number = self._stops_made + 1
        self.stops[stop.number] = stop
        return stop

    def run(self, backwards: bool, times: int = 1) -> Stop | None:
        """To the nearest breakpoint or watch, so many times, else to that end."""
        seq, hit = self.seq, None
        while times:
            seq, hit = self._nearest(seq, backwards)
            if hit is None:
                break
            hit.hits += 1
            times, hit.skips = times - (not hit.skips), max(hit.skips - 1, 0)
        self.go(seq)
        return hit

    def search(self, text: str, backwards: bool) -> Found | None:
        """With no text, for the last one."""
        self._searched = text or self._searched
        if not self._searched:
            raise UsageError("write search TEXT")
        if found := search(self.incident.ordered, self._searched, self.seq, backwards):
            self.go(found.seq)
        return found

    def _nearest(self, here: int, backwards: bool) -> tuple[int, Stop | None]:
        first, last, hit = (1, here - 1, None) if backwards else (here + 1, len(self.incident), None)
        # Those that need no state go first, and leave less for the others to search.
        for stop in sorted(self.stops.values(), key=lambda stop: (hasattr(stop, "paths"), not stop.skips)):
            if stop.enabled and first <= last and (seq := stop.find(self.cursor, first, last, backwards)) is not None:
                first, last, hit = (seq, last, stop) if backwards else (first, seq, stop)
        return (first if hit else 0) if backwards else last, hit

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
