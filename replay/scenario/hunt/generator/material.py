"""What scenarios are made of: a configuration, kinds of node, and shapes of work. They are invented, or a user's."""

from dataclasses import dataclass, field
from random import Random

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.configuration import Configuration, Limit, QueueConfig, Template
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.resources import Resource, fits
from ykreplay.fsm.state import lineage
from ykreplay.replay.scenario.format.editing import open_configuration
from ykreplay.replay.scenario.format.workload import GangSpec, NodeSpec, Scenario, kubernetes_name

_GI = 2**30
_GPU = "nvidia.com/gpu"


@dataclass(frozen=True)
class WorkShape:
    """A kind of job: who runs it where, and how large its pods are."""

    queue: str
    size: Resource
    namespace: str = "default"
    user: str = "nobody"
    user_groups: list[str] = field(default_factory=list)
    priority: int = 0
    gang: GangSpec | None = None


@dataclass(frozen=True)
class Material:
    configuration: Configuration
    nodes: list[NodeSpec]
    shapes: list[WorkShape]  # each fits at least one of the nodes

    def settings(self, queue: str) -> QueueSettings:
        return settings_of(self.configuration.partition, queue)

    def room_in(self, queue: str) -> Resource:
        """The least that any maximum or limit allows one user there. A resource that is missing has no limit."""
        room: Resource = {}
        for settings in map(self.settings, lineage(queue)):
            for limit in (settings.maximum, *(entry.resource for entry in settings.limits)):
                room |= {name: min(amount, room.get(name, amount)) for name, amount in limit.items()}
        return room


def drawn_from(workload: Scenario) -> Material:
    """The configuration of a recorded workload, with one of each of its kinds of node and of job."""
    nodes = {repr((node.capacity, node.taints)): node for node in workload.nodes if node.capacity.get("vcore")}
    shapes: dict[str, WorkShape] = {}
    for home in workload.applications:
        for pod in home.pods:
            namespace, _ = kubernetes_name(pod.name)
            shape = WorkShape(
                home.queue_path, pod.size, namespace, home.user, home.user_groups, pod.priority, home.gang
            )
            if any(fits(pod.size, node.capacity) for node in nodes.values()):
                shapes.setdefault(repr((shape.queue, shape.size, shape.user, bool(shape.gang))), shape)
    if not shapes:
        raise UsageError(
            "this evidence shows no pod together with a node that it fits; add a state dump, "
            "or give no PATH to hunt in invented clusters"
        )
    return Material(workload.configuration or open_configuration(), list(nodes.values()), list(shapes.values()))


def invented(random: Random) -> Material:
    """A small cluster with every kind of limit, and queues that may preempt each other."""
    configuration = open_configuration()
    team = QueueConfig(name="team", max_applications=12, maximum={"vcore": "24", "memory": "96Gi"})
    team.queues = [_leaf(random, name) for name in ("etl", "lab")]
    for queue in team.queues:
        queue.max_applications = random.randint(3, 6)
    adhoc = QueueConfig(name="adhoc", parent=True, template=Template(maximum={"vcore": "6", "memory": "24Gi"}))
    assured = [_leaf(random, name, guaranteed="4") for name in ("prod", "web", "api")]
    spare = [_leaf(random, name, guaranteed="100m") for name in ("batch", "dev", "test")]
    configuration.partition.root.queues = [*assured, *spare, team, adhoc]
    configuration.partition.node_sort_policy = random.choice(["", "binpacking"])
    leaves = [path for path, queue in configuration.partition.walk() if queue.is_leaf]
    plain = {"vcore": 4000, "memory": 16 * _GI}
    nodes = [NodeSpec("plain", plain), NodeSpec("accelerated", plain | {_GPU: 4})]
    return Material(configuration, nodes, [_shape(random, path) for path in [*leaves, "root.adhoc.notebook"]])


def _leaf(random: Random, name: str, guaranteed: str = "") -> QueueConfig:
    queue = QueueConfig(name=name)
    if guaranteed:
        queue.guaranteed = {"vcore": guaranteed}
        queue.properties["preemption.delay"] = "1s"
    if random.random() < 0.5:
        queue.maximum = {"vcore": random.choice(["4", "6", "8"]), "memory": "32Gi"}
    if random.random() < 0.25:
        queue.limits = [Limit(users=["*"], maximum={"vcore": "4", "memory": "16Gi"}, max_applications=3)]
    if random.random() < 0.2:
        queue.properties["application.sort.policy"] = "fair"
    return queue


def _shape(random: Random, queue: str) -> WorkShape:
    size = {"vcore": random.choice([500, 1000, 1000]), "memory": random.choice([1, 2]) * _GI}
    if random.random() < 0.15:
        size[_GPU] = 1
    return WorkShape(queue, size, user=random.choice(["ada", "bob", "nobody"]), priority=random.choice([0, 0, 0, 10]))
