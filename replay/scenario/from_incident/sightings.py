"""What a scenario needs beside the histories, gathered in one pass over the events."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Claim, DumpedApplication, NodeInfo, PodInfo
from ykreplay.eventstore.model.times import MILLISECOND

Foreign = e.ForeignPodAdded | e.ForeignPodRemoved | e.ProcessStarted


class SeenNode(NamedTuple):
    time: int
    info: NodeInfo


class Notes:
    """Sentences about the scenario. `{}` in one stands for how many things it was said of."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, sentence: str, noun: str = "") -> None:
        self._counts[sentence, noun] += 1

    def sentences(self) -> list[str]:
        return [
            sentence.replace("{}", f"{number:,} {noun}{'s' * (number != 1)}") if noun else sentence
            for (sentence, noun), number in self._counts.items()
        ]


class Sightings:
    def __init__(self, events: Iterable[e.Event], start: int, release: str | None) -> None:
        self.start, self.release = start, release
        self.assumed, self.left_out = Notes(), Notes()
        self.infos: dict[str, PodInfo] = {}
        self.claims: dict[str, Claim] = {}
        self.refused: dict[str, int] = {}  # when Kubernetes last refused a pod a node that had room
        self.applications: dict[str, DumpedApplication] = {}
        self.asked_queues: dict[str, str] = {}
        self.evictions: dict[str, int] = {}
        self.nodes: dict[str, list[SeenNode]] = {}
        self.node_arrivals: set[int] = set()  # the events that add a node which recovery did not find
        self.foreign: list[Foreign] = []
        self.dumps: list[e.DumpTaken] = []
        self.reloads: list[int] = []
        self.ticks: list[int] = []  # at which the shim submitted an application
        self.tick_lengths: list[int] = []
        self._submitted: dict[str | None, int] = {}
        self._recovering = False
        self._now = start
        for event in events:
            self._now = max(self._now, event.time)
            if take := _TAKERS.get(type(event)):
                take(self, event)

    def since_start(self, time: int) -> int:
        return rounded(time - self.start)

    def _pods(self, infos: list[PodInfo]) -> None:
        for info in infos:
            if info.complete or not self.infos.get(info.uid, info).complete:
                self.infos[info.uid] = info

    def _nodes(self, infos: list[NodeInfo]) -> None:
        for info in infos:
            self.nodes.setdefault(info.name, []).append(SeenNode(self._now, info))

    def _dump(self, dump: e.DumpTaken) -> None:
        self._pods(dump.cached_pods or [])
        self._nodes(dump.cached_nodes or [])
        for application in dump.applications or []:
            self.applications[application.id] = application
            for claim in (*application.asks, *application.allocations):
                self.claims[claim.uid] = claim
                for refusal in claim.refusals:
                    if refusal.cause == "predicate":
                        self.refused[claim.uid] = max(refusal.time, self.refused.get(claim.uid, 0))
        if dump.queues:
            self.dumps.append(dump)

    def _waiting(self, event: e.AskWaiting) -> None:
        if event.pod and event.cause == "predicate":
            self.refused[event.pod] = max(event.time, self.refused.get(event.pod, 0))

    def _started(self, event: e.ProcessStarted) -> None:
        self.foreign.append(event)
        self.reloads.append(event.time)

    def _recovery(self, event: e.Event) -> None:
        self._recovering = type(event) is e.RecoveryStarted

    def _node_added(self, event: e.NodeAdded) -> None:
        if not self._recovering:
            self.node_arrivals.add(event.seq)

    def _submission(self, event: e.ApplicationSubmitted) -> None:
        if event.application and event.queue:
            self.asked_queues[event.application] = event.queue
        self.ticks.append(event.time)
        self._submitted[event.application] = event.time

    def _shim_moved(self, event: e.ShimApplicationMoved) -> None:
        """The step after an application's submission comes with the next tick."""
        if (
            event.inferred
            and event.trigger in ("RunApplication", "TryReserve")
            and event.application in self._submitted
        ):
            self.tick_lengths.append(event.time - self._submitted.pop(event.application))

    def _eviction(self, event: e.ReleaseRequested) -> None:
        self.evictions.setdefault(event.pod or "", event.time)

    def _resized(self, _: e.Event) -> None:
        self.left_out.add("Resizing in place ({}): each pod keeps one size.", "time")


def rounded(duration: int) -> int:
    """A scenario is written to the millisecond, and holds nothing that its file would not."""
    return max(0, (duration + MILLISECOND // 2) // MILLISECOND * MILLISECOND)


_TAKERS: dict[type[e.Event], Any] = {
    e.DumpTaken: Sightings._dump,
    e.PodsListed: lambda seen, event: seen._pods(event.pods),
    e.NodesListed: lambda seen, event: seen._nodes(event.nodes),
    e.AskWaiting: Sightings._waiting,
    e.ProcessStarted: Sightings._started,
    e.ConfigurationReloaded: lambda seen, event: seen.reloads.append(event.time),
    e.NodeAdded: Sightings._node_added,
    e.ApplicationSubmitted: Sightings._submission,
    e.ShimApplicationMoved: Sightings._shim_moved,
    e.ReleaseRequested: Sightings._eviction,
    **dict.fromkeys((e.RecoveryStarted, e.RecoveryFinished), Sightings._recovery),
    **dict.fromkeys((e.PodResized, e.ForeignPodResized), Sightings._resized),
    **dict.fromkeys((e.ForeignPodAdded, e.ForeignPodRemoved), lambda seen, event: seen.foreign.append(event)),
}
