"""What the runs have reached in a scheduler, and which aims to take next so that they reach more."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from msgspec import Struct

from ykreplay.eventstore.ingest.callers import caller_in
from ykreplay.eventstore.model import releases
from ykreplay.fsm.tables import MACHINES
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.hunt.generator.composing import restarts
from ykreplay.replay.scenario.hunt.generator.plot import Aim


class Coverage(Struct):
    edges: set[str] = set()  # of the three state machines
    call_sites: set[str] = set()  # of the log, as `folder/file.go:LINE`
    aims: set[str] = set()  # pairs of situation and disturbance

    def add(self, other: "Coverage") -> bool:
        """Takes in the other, and says whether that had an edge or a call site which was new."""
        is_new = not (other.edges <= self.edges and other.call_sites <= self.call_sites)
        self.edges |= other.edges
        self.call_sites |= other.call_sites
        self.aims |= other.aims
        return is_new


def coverage_of(incident: Incident, evidence: Path, aims: list[Aim]) -> Coverage:
    cursor = incident.cursor()
    edges = {
        _edge(move.machine, move.step.source, move.step.destination)
        for event in incident.events()
        for move in cursor.apply(event)
        if move.step.basis in ("seen", "implied")
    }
    return Coverage(edges, set(_call_sites(evidence)), set(map(str, aims)))


def _call_sites(evidence: Path) -> Iterator[str]:
    for log in evidence.glob("*.log"):
        with log.open(errors="replace") as lines:
            yield from (f"{caller.path}:{caller.line}" for caller in map(caller_in, lines) if caller and caller.folder)


def _edge(machine: str, source: str | None, destination: str) -> str:
    return f"{machine}: {source} -> {destination}"


def edges_of(release: str | None) -> set[str]:
    """Those that a log can show, which a move from a state to itself is not."""
    known = release if release in releases.RELEASES else None
    return {
        _edge(machine.name, source, edge.destination)
        for machine in MACHINES.values()
        for edge in machine.edges_in(known)
        for source in edge.sources.split()
        if source != edge.destination
    }


class Steering(Struct):
    """What has come of each aim so far."""

    tried: dict[str, int] = {}
    reached: dict[str, int] = {}
    fruitful: dict[str, int] = {}  # it was in a run that showed something new

    def choose(self, possible: list[Aim], count: int, random: Random) -> list[Aim]:
        """Prefers aims that were never tried, then those that missed their moment or led to something new."""
        chosen: list[Aim] = []
        while possible and len(chosen) < count:
            (aim,) = random.choices(possible, list(map(self._weight, possible)))
            chosen.append(aim)
            # A second restart would wipe out what the first did.
            possible = [other for other in possible if other != aim and not (restarts(aim) and restarts(other))]
        _count(self.tried, chosen)
        return chosen

    def _weight(self, aim: Aim) -> float:
        tried, reached, fruitful = (counts.get(str(aim), 0) for counts in (self.tried, self.reached, self.fruitful))
        return (1 + 2 * fruitful) / (1 + tried + 3 * reached) ** 2

    def learn(self, reached: list[Aim], was_fruitful: bool) -> None:
        _count(self.reached, reached)
        if was_fruitful:
            _count(self.fruitful, reached)


def _count(counts: dict[str, int], aims: list[Aim]) -> None:
    for name in map(str, aims):
        counts[name] = counts.get(name, 0) + 1
