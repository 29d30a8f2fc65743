"""A scheduler that places nothing, because it is busy with one thing over and over."""

from typing import NamedTuple

from ykreplay.eventstore.model.times import MINUTE, SECOND
from ykreplay.replay.diagnosis.causes.life import Life
from ykreplay.replay.diagnosis.causes.lives import Flood, Lives
from ykreplay.replay.diagnosis.complaints import FLOOD_LINES

_UNDER_WAY = SECOND  # a pod that is placed this soon after a flood began was already chosen


class Stall(NamedTuple):
    flood: Flood
    asked_during: int  # pods, none of which was placed
    placed_before: int


def flood_behind(waiting: list[Life], lives: Lives, until: int) -> Stall | None:
    """The largest flood about another pod that lasted as long as these waited, and during which no pod was placed."""
    run, asked = waiting[0].run, waiting[0].moves("pending")[0]
    if not asked:
        return None
    floods = [
        flood
        for flood in lives.floods.values()
        if flood.count >= FLOOD_LINES
        and flood.life.kind == "pod"
        and flood.life.run == run
        and flood.life not in waiting
        and flood.first.time <= asked[-1].time + MINUTE
        and flood.until >= until - MINUTE
    ]
    if not floods:
        return None
    flood = max(floods, key=lambda found: found.count)
    pods = [life for life in lives.all if life.kind == "pod" and life.run == run and life is not flood.life]
    placings = [step.time for life in pods for step in life.moves("queue")[0]]
    if any(flood.first.time + _UNDER_WAY < time < min(flood.until, until) for time in placings):
        return None
    unplaced = [life for life in pods if life.was_in("pending") and (life in waiting or "pending" in life.books)]
    return Stall(flood, len(unplaced), sum(time <= flood.first.time + _UNDER_WAY for time in placings))
