"""What a scenario needs beside the lives of pods, applications and nodes, gathered from the other histories."""

from collections import Counter
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.observations import NodeInfo, PodInfo
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm.circumstances import (
    DumpedSettings,
    ForeignPodChange,
    Inventory,
    NodeArrival,
    PodResize,
    PredicateRefusal,
    ShimTick,
)
from ykreplay.fsm.state import Mark
from ykreplay.replay.history.navigator import Navigator

Topic = Literal["running times", "failed bindings", "other"]


class SeenNode(NamedTuple):
    time: int
    info: NodeInfo


class Notes:
    """Sentences about the scenario. `{}` in one stands for how many things it was said of."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, Topic]] = Counter()

    def add(self, sentence: str, noun: str = "", topic: Topic = "other") -> None:
        self._counts[sentence, noun, topic] += 1

    def sentences(self, without: Topic | None = None) -> list[str]:
        found = []
        for (sentence, noun, topic), number in self._counts.items():
            if topic == without:
                continue
            counted = f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
            found.append(sentence.replace("{}", counted) if noun else sentence)
        return found


class Background:
    """The cluster as the histories show it, with notes on what the scenario assumes and leaves out."""

    def __init__(self, incident: Navigator, release: str | None) -> None:
        self.start, self.release = incident.conclusions.start, release
        self.assumed, self.left_out = Notes(), Notes()

        self.infos: dict[str, PodInfo] = {}
        self.nodes: dict[str, list[SeenNode]] = {}
        self.required_nodes: dict[str, str | None] = {}
        self.owners: dict[str, tuple[str | None, list[str]]] = {}
        for inventory in incident.history_parts(Inventory):
            self._take_inventory(inventory)

        self.asked_queues: dict[str, str] = {}
        self.ticks: list[int] = []  # at which the shim submitted an application
        self.tick_lengths: list[int] = []
        self._take_ticks(incident.history_parts(ShimTick))

        self.refused: dict[str, int] = {}  # when Kubernetes last refused a pod a node that had room
        for refusal in incident.history_parts(PredicateRefusal):
            self.refused[refusal.uid] = max(refusal.time, self.refused.get(refusal.uid, 0))

        self.node_arrivals = {arrival.at.seq for arrival in incident.history_parts(NodeArrival)}
        self.foreign = incident.history_parts(ForeignPodChange)
        self.dumps = incident.history_parts(DumpedSettings)
        self.starts = [Mark(run.seq, run.time) for run in incident.conclusions.runs if run.from_start]
        self.reloads = [step.at.time for step in incident.settings_history if step.reason == "reload"]
        for _ in incident.history_parts(PodResize):
            self.left_out.add("Resizing in place ({}): each pod keeps one size.", "time")

    def since_start(self, time: int) -> int:
        return rounded(time - self.start)

    def _take_inventory(self, inventory: Inventory) -> None:
        for pod in inventory.pods:
            if pod.complete or not self.infos.get(pod.uid, pod).complete:
                self.infos[pod.uid] = pod
        for node in inventory.nodes:
            self.nodes.setdefault(node.name, []).append(SeenNode(max(inventory.time, self.start), node))
        self.required_nodes |= inventory.required_nodes
        self.owners |= inventory.owners

    def _take_ticks(self, ticks: list[ShimTick]) -> None:
        """Measures the shim's clock: the step after an application's submission comes with the next tick."""
        submitted: dict[str | None, int] = {}
        for tick in ticks:
            if tick.step == "submit":
                self.ticks.append(tick.time)
                submitted[tick.application] = tick.time
            elif tick.application in submitted:
                self.tick_lengths.append(tick.time - submitted.pop(tick.application))
            if tick.application and tick.queue:
                self.asked_queues[tick.application] = tick.queue


def rounded(duration: int) -> int:
    """Rounds to the millisecond, so that a scenario holds nothing that its file would not."""
    return max(0, (duration + MILLISECOND // 2) // MILLISECOND * MILLISECOND)
