"""Plays a scenario on the model."""

from collections.abc import Iterator

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.observations import NodeInfo
from ykreplay.eventstore.model.resources import without_zeros
from ykreplay.eventstore.model.times import SECOND, parse_time
from ykreplay.fsm.state import LOG_LAG
from ykreplay.replay.scenario.format import steps
from ykreplay.replay.scenario.format.workload import ApplicationSpec, Ending, NodeSpec, PodSpec, Scenario
from ykreplay.replay.scenario.model import cluster
from ykreplay.replay.scenario.model.clock import Clock, Triggers, is_modelled
from ykreplay.replay.scenario.model.core import ModelCore
from ykreplay.replay.scenario.model.cycle import schedule
from ykreplay.replay.scenario.model.dumps import emit_dump, pod_info
from ykreplay.replay.scenario.model.entities import ModelTask
from ykreplay.replay.scenario.model.preemption import PreemptionAttempts
from ykreplay.replay.scenario.model.shim import ModelShim

PLAYED = (
    steps.Wait, steps.CreatePod, steps.BindPod, steps.FinishPod, steps.DeletePod, steps.AddNode, steps.RemoveNode,
    steps.ChangeNode, steps.Configure,
)  # fmt: skip

_DEFAULT_START = parse_time("2000-01-01T00:00:00Z")
_KUBELET_PODS = 110  # the kubelet's default


def simulate(scenario: Scenario, seed: int = 0) -> Iterator[e.Event]:
    """The events of one run. The seed decides between equals, which a real scheduler does by chance."""
    return _Run(scenario, seed).events()


def start_of(scenario: Scenario) -> int:
    return scenario.start or _DEFAULT_START


def _info(node: NodeSpec) -> NodeInfo:
    capacity = without_zeros({"pods": _KUBELET_PODS} | node.capacity)
    return NodeInfo(node.name, capacity, node.labels, node.taints, node.cordoned)


class _Run:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario = scenario
        self.clock = Clock(start_of(scenario))
        release = (
            releases.nearest(scenario.release)[-1]
            if releases.version(scenario.release) and scenario.release
            else releases.NEWEST
        )
        self.core = ModelCore(self.clock, release, seed)
        self.shim = ModelShim(self.core, scenario.timing, self)
        self.preemption, self.triggers = PreemptionAttempts(self.core), Triggers(self.clock)
        self.nodes = {node.name: node for node in scenario.nodes}
        self.pods = {pod.name: pod for pod in scenario.pods()}
        self.homes = {pod.name: application for application in scenario.applications for pod in application.pods}
        self.tasks: dict[str, ModelTask] = {}
        self.owned: dict[str, list[PodSpec]] = {}
        self.early: dict[str, list[PodSpec]] = {}  # pods that wait for their node to arrive
        # The pods whose end the evidence shows. The run goes on until they have ended.
        self.owed = {pod.name for pod in self.pods.values() if pod.ends and not pod.assumed and pod.name in self.homes}

    def events(self) -> Iterator[e.Event]:
        core, clock, duration = self.core, self.clock, self.scenario.duration
        end = None if duration is None else clock.now + duration
        self._set_up()
        while clock.next is not None and (end is None or clock.next <= end or self.owed):
            before = core.changes
            clock.advance()
            self._settle(before)
            yield from core.events
            core.events.clear()
        clock.now = max(clock.now, end or 0)
        self._dump()
        yield from core.events

    def _settle(self, before: int) -> None:
        core = self.core
        if core.changes != before:
            schedule(core)
        waiting = [task for task in core.asked if task.phase == "pending"]
        core.asked.clear()
        if waiting:  # so that `why` knows their selectors
            core.emit(e.PodsListed(self.clock.now, pods=list(map(pod_info, waiting)), partial=True))
        for task in waiting:
            self.preemption.watch(task)
        self.preemption.run()

    def _dump(self) -> None:
        placeholders = [task for app in self.shim.apps.values() for task in app.placeholders]
        emit_dump(self.core, [*self.tasks.values(), *placeholders])

    def _set_up(self) -> None:
        scenario, core, when = self.scenario, self.core, self.triggers.when
        core.emit(e.ProcessStarted(self.clock.now, release=core.release, simulated=True))
        cluster.configure(core, scenario.configuration)
        pods_by_step = {step.pod for step in scenario.steps if isinstance(step, steps.CreatePod)}
        nodes_by_step = steps.nodes_brought_by(scenario.steps)
        for node in scenario.nodes:
            if node.name not in nodes_by_step and is_modelled(node.arrives):
                when(node.arrives, self._add_node, node.name)
            if node.ends and is_modelled(node.ends):
                when(node.ends, self._remove_node, node.name)
        for pod in self.pods.values():
            if pod.name not in pods_by_step and is_modelled(pod.arrives):
                when(pod.arrives, self._arrive, pod, self._cancel, self.homes.get(pod.name))
            if pod.owner:
                self.owned.setdefault(pod.owner, []).append(pod)
        self._await_step(0)
        self.clock.after(0, self._dump)

    # Nodes

    def _add_node(self, name: str) -> None:
        cluster.put_node(self.core, _info(self.nodes[name]))
        for pod in self.early.pop(name, ()):
            self._arrive(pod)

    def _remove_node(self, name: str) -> None:
        cluster.remove_node(self.shim, name)

    # Pods

    def _arrive(self, pod: PodSpec) -> None:
        home: ApplicationSpec | None = self.homes.get(pod.name)
        host = self.core.hosts.by_name.get(pod.node or "")
        if pod.name in self.tasks or self.triggers.has(pod.name, "ends"):
            return
        if host is None and (pod.node or home is None):
            self.early.setdefault(pod.node or "", []).append(pod)
            return
        task = self.tasks[pod.name] = self.shim.new_task(pod)
        self.triggers.happened(pod.name, "arrives")
        if pod.ends and is_modelled(pod.ends):
            self.triggers.when(pod.ends, self._finish, pod, None, home)
        if pod.gives_up is not None:
            self.clock.after(pod.gives_up, self._give_up, task)
        if home:
            self.shim.add(task, home, host)
        elif host:
            self.shim.add_foreign(task, host)

    def _finish(self, pod: PodSpec, ending: Ending | None = None) -> None:
        if task := self.tasks.get(pod.name):
            self.shim.end(task, ending or pod.ending)

    def _delete(self, pod: PodSpec) -> None:
        if task := self.tasks.get(pod.name):
            self.shim.delete(task)
        else:
            self._cancel(pod)

    def _give_up(self, task: ModelTask) -> None:
        if task.phase != "allocated" and not task.foreign:
            self.shim.end(task, "deleted")

    def _cancel(self, pod: PodSpec) -> None:
        """Gives up a pod that will never arrive. It counts as ended for those that wait for it."""
        if not self.triggers.has(pod.name, "arrives"):
            self.owed.discard(pod.name)
            self.triggers.happened(pod.name, "ends")

    def runs(self, task: ModelTask) -> None:
        self.triggers.happened(task.spec.name, "runs")

    def ends(self, task: ModelTask, ending: Ending) -> None:
        name = task.spec.name
        del self.tasks[name]
        self.owed.discard(name)
        self.triggers.happened(name, "ends")
        if ending == "deleted":
            for pod in self.owned.get(name, ()):
                self.clock.after(0, self._delete, pod)

    # Steps

    def _await_step(self, index: int) -> None:
        if index == len(self.scenario.steps):
            return
        step, turn = self.scenario.steps[index], [index]  # the first to come takes the turn
        if is_modelled(step.when):
            self.triggers.when(step.when, self._take_turn, turn, self._take_turn)
        if step.patience is not None or not is_modelled(step.when):
            self.clock.after(step.patience or 0, self._take_turn, turn)

    def _take_turn(self, turn: list[int]) -> None:
        if turn:
            index = turn.pop()
            self._play(self.scenario.steps[index])
            self._await_step(index + 1)

    def _play(self, step: steps.ScenarioStep) -> None:
        pod = self.pods.get(getattr(step, "pod", ""))
        match step:
            case steps.CreatePod() if pod:
                self._arrive(pod)
            case steps.BindPod() if pod:
                self._arrive(replace(pod, node=step.node))
            case steps.FinishPod() if pod:
                self._finish(pod, step.ending)
            case steps.DeletePod() if pod:
                self._delete(pod)
            case steps.AddNode():
                self._add_node(step.node)
            case steps.RemoveNode():
                self._remove_node(step.node)
            case steps.ChangeNode():
                given = {name: getattr(step, name) for name in ("capacity", "labels", "taints", "cordoned")}
                changes = {name: value for name, value in given.items() if value is not None}
                self.nodes[step.node] = replace(self.nodes[step.node], **changes)
                if step.node in self.core.hosts.by_name:
                    self._add_node(step.node)
            case steps.Configure():
                self.core.emit(e.ConfigurationReloaded(self.clock.now))
                cluster.configure(self.core, step.configuration)
                # The fold takes no limits from a dump that a reload may have raced with.
                self.clock.after(SECOND + 2 * LOG_LAG, self._dump)
