"""The nodes, foreign pods and configuration that the cast needs, and the changes to them."""

from copy import deepcopy

from msgspec.structs import replace

from ykreplay.eventstore.ingest.configuration import to_document
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.resources import exceeded, total
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm.state import lineage, within
from ykreplay.replay.history.positions import at_time
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import NodeSpec, PodSpec
from ykreplay.replay.scenario.from_finding.actions import SchedulerStart, just_before
from ykreplay.replay.scenario.from_finding.cast import Cast, by_steps_only
from ykreplay.replay.scenario.from_finding.script import Action, Script
from ykreplay.replay.scenario.from_finding.waits import WaitStaging, holds
from ykreplay.replay.scenario.from_incident.extract import Extracted

_HOSTNAME = "kubernetes.io/hostname"


class Surroundings:
    def __init__(
        self,
        incident: Incident,
        cast: Cast,
        extracted: Extracted,
        script: Script,
        waits: WaitStaging,
        starts: list[SchedulerStart],
    ) -> None:
        self._incident, self._cast, self._script, self._starts = incident, cast, script, starts
        self._whole, self._names = extracted.scenario, extracted.names
        self._pods = cast.pods | waits.holders
        self.nodes = self._chosen_nodes()
        self.foreign_pods = self._foreign_pods(crowded=waits.for_room)
        self._begins = min((action.place for action in script.actions), default=cast.horizon)
        self.configuration = self._configuration()
        for node in self.nodes.values():
            self._add_changes(node)
        self._label(waits)

    def _action(self, when: s.Trigger, step: s.ScenarioStep) -> Action:
        """Places a step of the whole workload, which has only a time, among the events."""
        time = (self._whole.start or 0) + when.delay
        seq = at_time(self._incident.ordered, self._incident.snapshots, time - MILLISECOND) + 1
        return Action(just_before(seq, self._starts), time, step, unseen=True)

    def _chosen_nodes(self) -> dict[str, NodeSpec]:
        cast = self._cast
        uids = (*self._pods, *cast.placeholders)
        used = {cast.histories[uid].node for uid in uids} | {pod.required_node for pod in self._pods.values()}
        nodes = [node for node in self._whole.nodes if node.name in used or node.name in cast.named]
        nodes = nodes or sorted(self._whole.nodes, key=lambda node: -node.capacity.get("vcore", 0))[:1]
        return {node.name: replace(node, arrives=s.START, ends=None) for node in nodes}

    def _foreign_pods(self, crowded: bool) -> list[PodSpec]:
        """The foreign pods that matter: those on a node that the finding names, or where room was short."""
        cast, kept = self._cast, []
        named = cast.named | {self._names[uid] for uid in cast.named & self._names.keys()}
        listed = (info for event in self._incident.ordered.of_kind(e.PodsListed) for info in event.pods)
        bound_later = {self._names.get(info.uid) for info in listed if info.attempted and not info.ours}
        first = min((action.place for action in self._script.actions), default=0)
        for pod in self._whole.foreign_pods:
            if pod.node not in self.nodes or not (crowded or pod.name in named or pod.node in cast.named):
                continue
            comes = self._action(pod.arrives, s.CreatePod(pod.name))
            goes = pod.ends and self._action(pod.ends, s.DeletePod(pod.name))
            if comes.place > cast.last_logged or (goes and goes.place < first and pod.name not in named):
                continue
            kept.append(by_steps_only(pod))
            if pod.arrives.delay and (comes.place > first or pod.name in named or pod.node in cast.named):
                self._script.add(comes)
                if pod.name in bound_later:
                    kept[-1].node = None
                    self._script.add(Action(comes.place + 0.01, comes.time, s.BindPod(pod.name, pod.node), unseen=True))
            if goes and goes.place < cast.last_logged:
                self._script.add(goes)
        return kept

    def _configuration(self) -> Configuration | None:
        configuration = current = self._whole.configuration
        for step in self._whole.steps:
            if not isinstance(step, s.Configure):
                continue
            action = self._action(step.when, step)
            if action.place < self._cast.last_logged:
                if action.place <= self._begins:
                    configuration = step.configuration
                elif current is None or self._concerning(current) != self._concerning(step.configuration):
                    self._script.add(action)
                current = step.configuration
        ordered = self._incident.ordered
        dump = ordered.next_of_kind(0, e.DumpTaken)
        reloads = [
            one for one in ordered.of_kind(e.ConfigurationReloaded) if dump and self._begins < one.seq < dump.seq
        ]
        if configuration and reloads and self._reload_matters(reloads[-1], configuration):
            self._cast.notes.append(
                "No dump shows the configuration before its reload; until then no queue has a limit."
            )
            self._script.add(Action(reloads[-1].seq - 0.5, reloads[-1].time, s.Configure(configuration), unseen=True))
            return None
        return configuration

    def _reload_matters(self, reload: e.Event, configuration: Configuration) -> bool:
        """Whether the chain cites it, or the cast held more before it than the configuration after it allows."""
        cast = self._cast
        if reload.seq >= cast.horizon:
            return False
        held = [one for uid in (*self._pods, *cast.placeholders) if holds(one := cast.histories[uid], reload.seq)]
        for path in {path for one in held for path in lineage(one.queue or "root")}:
            used = total(*(one.resource for one in held if within(one.queue, path)))
            if exceeded(used, {}, settings_of(configuration.partition, path).maximum):
                return True
        return any(link.seq == reload.seq for link in cast.links)

    def _concerning(self, configuration: Configuration) -> object:
        """The configuration without the queues that the cast has nothing to do with."""
        paths = {path for home in self._cast.applications.values() for path in lineage(home.queue)} | self._cast.named
        pruned = deepcopy(configuration)
        for path, queue in pruned.partition.walk():
            queue.queues = [child for child in queue.queues if f"{path}.{child.name.lower()}" in paths]
        return to_document(pruned)

    def _add_changes(self, node: NodeSpec) -> None:
        """Adds a node's changes, but for labels. Taints and cordons count only on a node that is named."""
        named = node.name in self._cast.named
        if not named:
            node.taints, node.cordoned = [], False
        steps = [step for step in self._whole.steps if getattr(step, "node", None) == node.name]
        arrives = next(other.arrives for other in self._whole.nodes if other.name == node.name)
        if arrives != s.START and not any(isinstance(step, s.AddNode) for step in steps):
            steps.insert(0, s.AddNode(node.name, when=arrives))
        actions = [self._action(step.when, step) for step in steps]
        actions = [action for action in actions if action.place < self._cast.last_logged]
        if not named and not any(isinstance(one.step, s.RemoveNode) and self._is_used(node, one) for one in actions):
            actions = [action for action in actions if isinstance(action.step, s.ChangeNode)]
        for action in actions:
            step = action.step
            if isinstance(step, s.ChangeNode):
                node.labels = node.labels if step.labels is None else step.labels
                taints, cordoned = (step.taints, step.cordoned) if named else (None, None)
                step = action.step = s.ChangeNode(node.name, step.capacity, None, taints, cordoned)
            if step == s.ChangeNode(node.name):
                continue
            if action.place > self._begins:
                self._script.add(action)
            elif isinstance(step, s.ChangeNode):
                for name in ("capacity", "taints", "cordoned"):
                    setattr(node, name, getattr(node, name) if getattr(step, name) is None else getattr(step, name))

    def _is_used(self, node: NodeSpec, action: Action) -> bool:
        pods = (self._cast.histories[uid] for uid in (*self._pods, *self._cast.placeholders))
        return any(pod.node == node.name and holds(pod, action.place - 1) for pod in pods)

    def _label(self, waits: WaitStaging) -> None:
        """Gives each node the labels that its pods asked for. A gate's label comes only when the gate opens."""
        cast = self._cast
        wants = [(cast.histories[uid].node, pod.selector) for uid, pod in self._pods.items()]
        for uid, subject in cast.placeholders.items():
            home = cast.applications[subject.name]
            groups = [group for group in home.task_groups if subject.covers(home.name, group.name)]
            wants += [(cast.histories[uid].node, group.selector) for group in groups]
        for name, selector in wants:
            if name in self.nodes:
                self.nodes[name].labels = self.nodes[name].labels | selector
        self._pin()
        closed = {key for gate in waits.gates for key in gate.labels}
        for node in self.nodes.values():
            node.labels = labels = {key: value for key, value in node.labels.items() if key not in closed}
            opening = [(gate.opens, gate) for gate in waits.gates if gate.opens and node.name in gate.nodes]
            for opens, gate in sorted(opening, key=lambda pair: pair[0].place):
                labels = labels | gate.labels
                self._script.add(Action(opens.place, opens.time, s.ChangeNode(node.name, labels=labels), opens.unseen))

    def _pin(self) -> None:
        """Sends each pod outside a gang to the node that it went to, since the rest depends on that."""
        if len(self.nodes) <= 1:
            return
        preemptors = {preemption.peer for preemption in self._cast.preemptions}  # they go where their victims were
        for uid, pod in self._pods.items():
            node = self.nodes.get(self._cast.histories[uid].node or "")
            if node and uid not in preemptors and not (pod.group or pod.required_node or pod.node):
                node.labels = {_HOSTNAME: node.name} | node.labels
                pod.selector = pod.selector | {_HOSTNAME: node.labels[_HOSTNAME]}
