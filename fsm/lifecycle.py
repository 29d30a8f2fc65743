"""A lifecycle as one table: declared to `transitions`, drawn as Mermaid, and compiled to routes for the fold."""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Generic, Literal, NamedTuple, TypeVar

from transitions import Machine

from ykreplay.eventstore.model.releases import EVERY_RELEASE, RELEASES, Span

Releases = tuple[str, ...]  # any of which it may be; none stands for all
Table = dict[str, dict[str, list[str]]]  # the triggers from each source to each destination


class Edge(NamedTuple):
    trigger: str
    sources: str  # separated by spaces
    destination: str
    releases: Span = EVERY_RELEASE


Property = TypeVar("Property", bound=str)


class StateTable(Generic[Property]):
    """The states of one lifecycle, each with what is true of it. The first is the initial one."""

    def __init__(self) -> None:
        self.properties: dict[str, tuple[Property, ...]] = {}
        self.timers: dict[str, int] = {}

    def add(self, name: str, *properties: Property, timer: int | None = None) -> str:
        """Declares a state. A `timer` is how long the scheduler waits before it leaves the state by itself."""
        self.properties[name] = properties
        if timer is not None:
            self.timers[name] = timer
        return name

    def having(self, wanted: Property) -> frozenset[str]:
        return frozenset(name for name, properties in self.properties.items() if wanted in properties)


class MachineStep(NamedTuple):
    source: str | None
    destination: str
    trigger: str | None
    # seen: the evidence reports it. implied: another line does. missing: it lies between two seen states.
    # refused: the table has no such edge, and the state is mirrored all the same.
    basis: Literal["seen", "implied", "missing", "refused"]


class Lifecycle:
    def __init__(self, name: str, states: Collection[str], edges: Sequence[Edge]) -> None:
        named = {state for edge in edges for state in (*edge.sources.split(), edge.destination)}
        if undeclared := named.difference(states):
            raise ValueError(f"the edges of {name} name states that its table lacks: {sorted(undeclared)}")
        self.name, self.states, self.edges = name, states, edges
        self.initial = next(iter(states))
        # A trigger costs `transitions` as much as fifty lookups, so its answers are kept.
        self.table = cache(self._compile)
        self.route = lru_cache(maxsize=4096)(self._route)

    def edges_in(self, release: str | None) -> list[Edge]:
        return [edge for edge in self.edges if release is None or edge.releases.covers(release)]

    def machine(self, release: str) -> Machine:
        edges = self.edges_in(release)
        states = dict.fromkeys(
            [self.initial, *(s for edge in edges for s in (*edge.sources.split(), edge.destination))]
        )
        return Machine(
            states=list(states),
            initial=self.initial,
            transitions=[[edge.trigger, edge.sources.split(), edge.destination] for edge in edges],
            auto_transitions=False,
        )

    def _compile(self, releases: Releases) -> Table:
        table: Table = {}
        for release in releases or RELEASES:
            for trigger, event in self.machine(release).events.items():
                for transition in (found for group in event.transitions.values() for found in group):
                    triggers = table.setdefault(str(transition.source), {}).setdefault(str(transition.dest), [])
                    if trigger not in triggers:
                        triggers.append(trigger)
        return table

    def allows(self, releases: Releases, source: str | None, trigger: str | None, destination: str) -> bool:
        """Whether any of the releases has that edge. What is None is unknown, and matches anything."""
        return any(
            source in (None, start) and destination in exits and trigger in (None, *exits[destination])
            for start, exits in self.table(releases).items()
        )

    def _route(
        self, releases: Releases, current: str | None, source: str | None, trigger: str | None, destination: str
    ) -> tuple[MachineStep, ...]:
        """The steps to what the evidence reports, which may be only a trigger or only a destination."""
        if not destination:
            return self._fire(releases, current, trigger)
        if source is None and current is not None and (path := self._path(releases, current, destination)):
            return (*path[:-1], path[-1]._replace(basis="seen"))
        if source is None and current == destination:
            return ()
        lead = self._path(releases, current, source) if current and source else ()
        source = source or current
        legal = self.allows(releases, source, trigger, destination)
        return (*lead, MachineStep(source, destination, trigger, "seen" if legal else "refused"))

    def _fire(self, releases: Releases, current: str | None, trigger: str | None) -> tuple[MachineStep, ...]:
        exits = self.table(releases).get(current or "", {})
        if reached := next((state for state, triggers in exits.items() if trigger in triggers), None):
            return (MachineStep(current, reached, trigger, "implied"),)
        ends = [edge.destination for edge in self.edges if edge.trigger == trigger]
        if not ends or current in ends:
            return ()
        if current is None:
            return (MachineStep(None, ends[0], trigger, "implied"),)
        if path := self._path(releases, current, ends[0]):
            return (*path[:-1], MachineStep(path[-1].source, ends[0], trigger, "implied"))
        return (MachineStep(current, ends[0], trigger, "refused"),)

    def _path(self, releases: Releases, start: str, goal: str) -> tuple[MachineStep, ...]:
        """The shortest path between two states. If there are several, it is one leap, as the table cannot choose."""
        table, visited = self.table(releases), {start}
        paths: list[tuple[MachineStep, ...]] = [()]
        while paths:
            longer = []
            for path in paths:
                here = path[-1].destination if path else start
                for there, triggers in table.get(here, {}).items():
                    if there not in visited:
                        trigger = triggers[0] if len(triggers) == 1 else None
                        longer.append((*path, MachineStep(here, there, trigger, "missing")))
            paths = longer
            if found := [path for path in paths if path[-1].destination == goal]:
                return found[0] if len(found) == 1 else (MachineStep(start, goal, None, "missing"),)
            visited.update(path[-1].destination for path in paths)
        return ()

    def mermaid(self, release: str | None = None) -> str:
        lines = ["stateDiagram-v2", f"    [*] --> {self.initial}"]
        for edge in self.edges_in(release):
            label = edge.trigger
            if release is None and edge.releases != EVERY_RELEASE:
                label += f" ({edge.releases.in_words()})"
            lines += [f"    {source} --> {edge.destination}: {label}" for source in edge.sources.split()]
        return "\n".join(lines)
