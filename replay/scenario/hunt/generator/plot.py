"""One plot while it is being written: its nodes, pods and steps. Situations and disturbances are made of these parts.

A plot has nodes of its own, so that a step can name the node of a pod. Queues and the scheduler are shared.
"""

from collections.abc import Callable
from copy import deepcopy
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import replace

from ykreplay.eventstore.model.configuration import QueueConfig
from ykreplay.eventstore.model.observations import Taint
from ykreplay.eventstore.model.resources import Resource, fits
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.editing import written_queue
from ykreplay.replay.scenario.format.workload import ApplicationSpec, NodeSpec, PodSpec
from ykreplay.replay.scenario.hunt.generator.material import Material, WorkShape

PATIENCE = 10 * SECOND  # for a moment that an earlier plot, or another release, may keep from coming
UNITS = 4  # this many pods of the plot's size fit its queue and one of its nodes

_LABEL = "example.com/pool"


class Aim(NamedTuple):
    situation: str
    disturbance: str

    def __str__(self) -> str:
        return f"{self.situation}: {self.disturbance}"


class Plot:
    def __init__(self, number: int, aim: Aim, material: Material, shape: WorkShape, random: Random) -> None:
        self.number, self.aim, self.material, self.shape, self.random = number, aim, material, shape, random
        self.selector = {_LABEL: f"pool-{number}"}
        self._model = random.choice([node for node in material.nodes if fits(shape.size, node.capacity)])
        self.tolerations = [Taint(key=taint.key, operator="Exists") for taint in self._model.taints]
        self.unit = self._unit()
        self.nodes: list[NodeSpec] = []
        self.node = self.new_node()
        if random.random() < 0.35:
            self.new_node()
        self.foreign_pods: list[PodSpec] = []
        self.applications: list[ApplicationSpec] = []
        self.steps: list[s.ScenarioStep] = []
        self.undoing: list[s.ScenarioStep] = []  # what ends the situation and the disturbance
        self.cues = 0  # the aim is reached if this many of the first steps come as planned
        self.is_cleared = False  # its pods are deleted at its end, and not left standing
        self._awaited: tuple[s.Trigger, int] | None = None
        # The situation sets these.
        self.pod = ""  # the one that is in it
        self.running = ""  # one that runs, which may be the same
        self.doomed = ""  # what the scheduler is about to delete

    def _unit(self) -> Resource:
        """The shape's size, cut down where several such pods would not fit."""
        capacity, room = self._model.capacity, self.material.room_in(self.shape.queue)
        size = self.shape.size | {"vcore": self.shape.size.get("vcore") or 100}
        most = {name: min(capacity.get(name, 0), room.get(name, capacity.get(name, 0))) // UNITS for name in size}
        return {name: max(1, min(amount, most[name])) for name, amount in size.items() if amount}

    def sized(self, units: float) -> Resource:
        return self.unit | {"vcore": max(1, int(self.unit["vcore"] * units))}

    @property
    def application(self) -> ApplicationSpec:
        return next(home for home in self.applications if any(pod.name == self.pod for pod in home.pods))

    @property
    def placeholders(self) -> str:
        return f"placeholders of {self.application.name}"

    # What there is

    def new_node(self) -> NodeSpec:
        name = f"node-{self.number}{'abcd'[len(self.nodes)]}"
        labels = self._model.labels | {"kubernetes.io/hostname": name} | self.selector
        self.nodes.append(NodeSpec(name, self._model.capacity, labels, self._model.taints))
        return self.nodes[-1]

    def new_application(self, role: str, shape: WorkShape | None = None) -> ApplicationSpec:
        shape = shape or self.shape
        name = f"{role}-{self.number}"
        while any(home.name == name for home in self.applications):
            name += "x"
        self.applications.append(ApplicationSpec(name, shape.queue, shape.user, shape.user_groups))
        return self.applications[-1]

    def new_pod(self, home: ApplicationSpec, units: float = 1, **fields: Any) -> str:
        name = f"{self.shape.namespace}/{home.name}-{len(home.pods)}"
        pod = PodSpec(name, self.sized(units), selector=self.selector, tolerations=self.tolerations)
        home.pods.append(replace(pod, **({"priority": self.shape.priority} | fields)))
        return name

    def new_foreign_pod(self, millicores: int, node: NodeSpec | None) -> str:
        name = f"system/agent-{self.number}-{len(self.foreign_pods)}"
        self.foreign_pods.append(PodSpec(name, {"vcore": millicores}, node=node.name if node else None))
        return name

    def leave_room(self, units: float) -> None:
        """Fills the nodes with foreign pods, but for this much on the first and a little on the others."""
        for node in self.nodes:
            left = self.sized(units if node is self.node else 0.25)["vcore"]
            if node.capacity["vcore"] > left:
                self.new_foreign_pod(node.capacity["vcore"] - left, node)

    # What is done

    def wait_for(self, happening: s.Happening, *subjects: str, patience: int = PATIENCE, delay: int = 0) -> None:
        """Makes the next step wait."""
        if self._awaited:
            self.do(s.Wait())
        self._awaited = s.Trigger(delay, happening, subjects), patience

    def wait_instead(self, duration: int) -> None:
        """For when the moment that is awaited will not show."""
        self._awaited = None
        self.do(s.Wait(pause=duration))

    def do(self, step: s.ScenarioStep) -> None:
        if self._awaited:
            step = replace(step, when=self._awaited[0], patience=self._awaited[1])
        self._awaited = None
        self.steps.append(step)

    def submit(self, home: ApplicationSpec, units: float = 1, **fields: Any) -> str:
        name = self.new_pod(home, units, **fields)
        self.do(s.CreatePod(name))
        return name

    def hold(self, subject: str, longer: int = 0) -> None:
        """Keeps a short moment open: once deleted, the pod stays until the plot's end."""
        self.do(s.Hold(subject))
        self.undoing.append(s.LetGo(subject, pause=longer))

    def reload(self, change: Callable[[QueueConfig, QueueConfig], None]) -> None:
        """Changes the plot's queue, which is given with its parent, until the plot's end."""
        configuration = deepcopy(self.material.configuration)
        queue = written_queue(configuration.partition, self.shape.queue, None)
        parent = written_queue(configuration.partition, self.shape.queue.rpartition(".")[0], None, leaf=False)
        change(queue, parent)
        self.do(s.Configure(configuration))
        if (restoring := s.Configure(self.material.configuration)) not in self.undoing:
            self.undoing.append(restoring)

    def mark_cues(self) -> None:
        """Takes the steps so far for those that lead to the aim."""
        if self._awaited:
            self.do(s.Wait())
        self.cues = len(self.steps)

    def surviving_node(self) -> NodeSpec | None:
        """One that is there at the plot's end."""
        last = {step.node: step for step in self.steps if isinstance(step, s.AddNode | s.RemoveNode)}
        return next((node for node in self.nodes if not isinstance(last.get(node.name), s.RemoveNode)), None)
