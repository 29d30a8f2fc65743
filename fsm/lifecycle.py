"""A lifecycle as one table: declared to `transitions`, drawn as Mermaid, and compiled to a dict for the fold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from transitions import Machine

from ykreplay.eventstore.model.releases import NEWEST, OLDEST, RELEASES, between


class Edge(NamedTuple):
    trigger: str
    sources: str  # separated by spaces
    destination: str
    since: str = OLDEST
    until: str = NEWEST

    @property
    def releases(self) -> str:
        """Empty for an edge that every release has."""
        if self.until == NEWEST:
            return "" if self.since == OLDEST else f"from {self.since}"
        return f"up to {self.until}" if self.since == OLDEST else f"{self.since} to {self.until}"


@dataclass(frozen=True)
class Lifecycle:
    name: str
    edges: Sequence[Edge]
    initial: str = "New"

    def edges_in(self, release: str | None) -> list[Edge]:
        return [edge for edge in self.edges if release is None or release in between(edge.since, edge.until)]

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

    @cached_property
    def compiled(self) -> dict[tuple[str | None, str | None, str], frozenset[str]]:
        """The releases that have each (source, trigger, destination). A trigger costs `transitions` 50 lookups."""
        found: dict[tuple[str | None, str | None, str], set[str]] = {}
        for release in RELEASES:
            for trigger, event in self.machine(release).events.items():
                for source, transitions in event.transitions.items():
                    for transition in transitions:
                        found.setdefault((source, trigger, str(transition.dest)), set()).add(release)
        return {edge: frozenset(releases) for edge, releases in found.items()}

    def allows(self, source: str | None, trigger: str | None, destination: str, releases: Collection[str]) -> bool:
        """In any of the releases. What is None is unknown, and matches anything."""
        if (having := self.compiled.get((source, trigger, destination))) is not None:
            return not having.isdisjoint(releases)
        return (source is None or trigger is None) and any(
            source in (None, edge[0]) and trigger in (None, edge[1]) and destination == edge[2]
            for edge, having in self.compiled.items()
            if not having.isdisjoint(releases)
        )

    @cached_property
    def _destinations(self) -> dict[tuple[str | None, str | None], str]:
        return {(source, trigger): destination for source, trigger, destination in self.compiled}

    def destination(self, source: str | None, trigger: str | None) -> str | None:
        """From an unknown state, the trigger's usual destination."""
        if source is not None:
            return self._destinations.get((source, trigger))
        return next((edge.destination for edge in self.edges if edge.trigger == trigger), None)

    def mermaid(self, release: str | None = None) -> str:
        lines = ["stateDiagram-v2", f"    [*] --> {self.initial}"]
        for edge in self.edges_in(release):
            label = f"{edge.trigger} ({edge.releases})" if edge.releases and release is None else edge.trigger
            lines += [f"    {source} --> {edge.destination}: {label}" for source in edge.sources.split()]
        return "\n".join(lines)
