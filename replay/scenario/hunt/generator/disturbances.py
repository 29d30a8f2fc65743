"""What users, controllers and Kubernetes do to a scheduler at a bad moment. All of it happens in healthy clusters."""

from collections.abc import Callable
from typing import NamedTuple

from ykreplay.eventstore.model.configuration import QueueConfig
from ykreplay.eventstore.model.observations import Taint
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.hunt.generator.plot import Plot
from ykreplay.replay.scenario.hunt.generator.situations import (
    Feature,
    new_gang,
    preemptor_shapes,
    submit_gang,
    tighten_a_limit,
)


class Disturbance(NamedTuple):
    strike: Callable[[Plot], None]
    needs: Feature | None = None  # of the situation
    restarts: bool = False


def _delete_pod(plot: Plot) -> None:
    plot.do(s.DeletePod(plot.pod, cascade=plot.random.random() < 0.7))


def _end_pod(plot: Plot) -> None:
    """Only a pod that runs can end by itself."""
    ending = s.FinishPod(plot.running, plot.random.choice(["succeeded", "failed"]))
    plot.do(ending if plot.running else s.DeletePod(plot.pod))


def _delete_placeholder(plot: Plot) -> None:
    plot.do(s.DeletePod(f"1 placeholder of {plot.application.name}"))


def another_pod(plot: Plot) -> str:
    """A further pod of the application, which may be unlike the first."""
    home, random = plot.application, plot.random
    group = home.task_groups[-1].name if home.gang and random.random() < 0.85 else None
    priority = plot.shape.priority or random.choice([0, 0, 100])
    return plot.new_pod(home, random.choice([1, 1, 0.5, 1.5]), group=group, priority=priority)


def _add_pods(plot: Plot) -> None:
    for _ in range(plot.random.randint(1, 2)):
        plot.do(s.CreatePod(another_pod(plot)))


def _resubmit(plot: Plot) -> None:
    """The job is deleted, and comes back under the same application id."""
    home = plot.application
    earlier = list(home.pods)
    for pod in earlier:
        plot.do(s.DeletePod(pod.name))
    again = plot.new_pod(home, size=earlier[0].size, group=earlier[0].group)
    plot.do(s.CreatePod(again, pause=plot.random.choice([0, 2]) * SECOND))


def _rival_gang(plot: Plot) -> None:
    submit_gang(plot, new_gang(plot, plot.random.choice([4, 900]) * SECOND, "rival"))


def _urgent_pods(plot: Plot) -> None:
    shape = plot.random.choice(preemptor_shapes(plot.material) or [plot.shape])
    home = plot.new_application("urgent", shape)
    for _ in range(plot.random.randint(1, 2)):
        plot.submit(home, plot.random.choice([1, 2]), priority=1000)
    plot.do(s.Wait(pause=3 * SECOND))


def _daemon_set(plot: Plot) -> None:
    if len(plot.nodes) == 1:
        plot.new_node()
    home, units = plot.new_application("daemon"), plot.random.choice([0.25, 0.25, 2])
    for node in plot.nodes:
        plot.submit(home, units, required_node=node.name)
    plot.do(s.Wait(pause=3 * SECOND))


def _foreign_pod(plot: Plot) -> None:
    millicores = plot.random.choice([plot.unit["vcore"], plot.node.capacity["vcore"]])
    is_bound_later = plot.random.random() < 0.5
    pod = plot.new_foreign_pod(millicores, None if is_bound_later else plot.node)
    plot.do(s.CreatePod(pod))
    if is_bound_later:
        plot.do(s.BindPod(pod, plot.node.name))
    plot.undoing.append(plot.random.choice([s.DeletePod(pod), s.FinishPod(pod)]))


def _remove_node(plot: Plot) -> None:
    plot.do(s.RemoveNode(plot.node.name))


def _node_returns(plot: Plot) -> None:
    plot.do(s.RemoveNode(plot.node.name))
    if plot.random.random() < 0.4:
        agent = plot.new_foreign_pod(plot.sized(0.25)["vcore"], plot.node)
        plot.do(s.CreatePod(agent))
        plot.undoing.append(s.DeletePod(agent))
    plot.do(s.AddNode(plot.node.name, pause=plot.random.choice([0, 2]) * SECOND))


def _shrink_node(plot: Plot) -> None:
    name = plot.random.choice(sorted(plot.unit))
    plot.do(s.ChangeNode(plot.node.name, capacity=plot.node.capacity | {name: plot.unit[name] // 2}))
    plot.undoing.append(s.ChangeNode(plot.node.name, capacity=plot.node.capacity))


def _close_node(plot: Plot) -> None:
    node = plot.node
    if plot.random.random() < 0.7:
        plot.do(s.ChangeNode(node.name, cordoned=True))
        plot.undoing.append(s.ChangeNode(node.name, cordoned=False))
    else:
        plot.do(s.ChangeNode(node.name, taints=[*node.taints, Taint(key="example.com/repair", effect="NoSchedule")]))
        plot.undoing.append(s.ChangeNode(node.name, taints=node.taints))


def _remove_queue(plot: Plot) -> None:
    def remove(queue: QueueConfig, parent: QueueConfig) -> None:
        parent.queues.remove(queue)
        parent.parent = True

    plot.reload(remove)


def _fail_binding(plot: Plot) -> None:
    pod = another_pod(plot)
    plot.do(s.FailCall("bind", pod))
    plot.do(s.CreatePod(pod))


def _delay_binding(plot: Plot) -> None:
    pod = another_pod(plot)
    plot.do(s.DelayCall("bind", pod, 4 * SECOND))
    plot.do(s.CreatePod(pod))


def _fail_deletion(plot: Plot) -> None:
    """It must be set up before the moment, which the scheduler's call begins."""
    plot.steps.insert(0, s.FailCall("delete", plot.doomed))
    plot.wait_instead(7 * SECOND)


def _delay_deletion(plot: Plot) -> None:
    plot.steps.insert(0, s.DelayCall("delete", plot.doomed, 4 * SECOND))


def _restart(plot: Plot) -> None:
    plot.do(s.RestartScheduler())


DISTURBANCES = {
    "pod deleted": Disturbance(_delete_pod),
    "pod ends": Disturbance(_end_pod, "running"),
    "placeholder deleted": Disturbance(_delete_placeholder, "gang"),
    "more pods": Disturbance(_add_pods),
    "job resubmitted": Disturbance(_resubmit),
    "rival gang": Disturbance(_rival_gang),
    "urgent pods": Disturbance(_urgent_pods),
    "DaemonSet": Disturbance(_daemon_set),
    "foreign pod": Disturbance(_foreign_pod),
    "node goes": Disturbance(_remove_node),
    "node returns": Disturbance(_node_returns),
    "node shrinks": Disturbance(_shrink_node),
    "node closed": Disturbance(_close_node),
    "limit lowered": Disturbance(tighten_a_limit),
    "queue removed": Disturbance(_remove_queue),
    "binding fails": Disturbance(_fail_binding),
    "binding delayed": Disturbance(_delay_binding),
    "deletion fails": Disturbance(_fail_deletion, "deletion"),
    "deletion delayed": Disturbance(_delay_deletion, "deletion"),
    "restart": Disturbance(_restart, restarts=True),
}
