"""The moments at which a disturbance can be aimed. Each function brings a plot to one, and keeps it there if it can."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.configuration import Limit, QueueConfig
from ykreplay.eventstore.model.resources import to_quantity
from ykreplay.eventstore.model.times import MINUTE, SECOND
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import ApplicationSpec, GangSpec, TaskGroupSpec
from ykreplay.replay.scenario.hunt.generator.material import Material, WorkShape
from ykreplay.replay.scenario.hunt.generator.plot import PATIENCE, UNITS, Plot

Feature = Literal[
    "gang",  # it has placeholders
    "running",  # it has a pod that runs
    "deletion",  # the scheduler deletes a pod
    "restart",
    "guarantee",  # it needs a queue that may preempt
]

_SHORT_TIMEOUT, _LONG_TIMEOUT = 4 * SECOND, 15 * MINUTE
_LONGEST_PREEMPTION_DELAY = 45 * SECOND
_UNTIL_IT_RESERVES = 3 * SECOND
_ABOVE_ALL = 1_000_000  # a priority


class Situation(NamedTuple):
    stage: Callable[[Plot], None]
    features: tuple[Feature, ...] = ()


def _just_submitted(plot: Plot) -> None:
    plot.pod = plot.submit(plot.new_application("job"))
    plot.wait_for("is seen", plot.pod)


def _just_accepted(plot: Plot) -> None:
    if plot.random.random() < 0.3:
        plot.pod = submit_gang(plot, new_gang(plot))
    else:
        plot.pod = plot.submit(plot.new_application("job"))
    plot.wait_for("is accepted", f"application {plot.application.name}")


def _running(plot: Plot) -> None:
    home = plot.new_application("job")
    plot.pod, *others = [plot.submit(home) for _ in range(plot.random.randint(1, 2))]
    plot.running = plot.pod
    plot.wait_for("runs", plot.pod, *others)


def _waiting_for_a_node(plot: Plot) -> None:
    plot.leave_room(1)
    _running_one(plot)
    plot.pod = plot.submit(plot.application if plot.random.random() < 0.5 else plot.new_application("job"))
    plot.wait_for("is asked for", plot.pod, delay=plot.random.choice([0, _UNTIL_IT_RESERVES]))


def _waiting_at_a_limit(plot: Plot) -> None:
    tighten_a_limit(plot)
    _running_one(plot)
    plot.pod = plot.submit(plot.new_application("job"))
    plot.wait_for("is asked for", plot.pod)


def _running_one(plot: Plot) -> None:
    plot.pod = plot.running = plot.submit(plot.new_application("job"))
    plot.wait_for("runs", plot.pod)


def _binding(plot: Plot) -> None:
    plot.pod = plot.new_pod(plot.new_application("job"))
    plot.do(s.DelayCall("bind", plot.pod, 3 * SECOND))
    plot.do(s.CreatePod(plot.pod))
    plot.wait_for("is placed", plot.pod)


def _terminating(plot: Plot) -> None:
    _running(plot)
    plot.hold(plot.pod)
    plot.do(s.DeletePod(plot.pod))
    plot.wait_for("is terminating", plot.pod)


def _completing(plot: Plot) -> None:
    _running_one(plot)
    plot.do(s.FinishPod(plot.pod))
    plot.wait_for("is idle", f"application {plot.application.name}")


def _gang_reserving(plot: Plot, timeout: int = _LONG_TIMEOUT) -> None:
    """One group is placed. The other needs a label that the node gets only at the plot's end."""
    home = new_gang(plot, timeout)
    wanted = {"example.com/ready": "yes"}
    home.task_groups[-1].selector = plot.selector | wanted
    plot.pod = submit_gang(plot, home)
    plot.undoing.append(s.ChangeNode(plot.node.name, labels=plot.node.labels | wanted))
    plot.wait_for("runs", f"1 placeholder of {home.name}")


def _gang_timing_out(plot: Plot) -> None:
    _gang_reserving(plot, _SHORT_TIMEOUT)
    plot.doomed = plot.placeholders
    if plot.random.random() < 0.5:
        plot.hold(plot.placeholders)
    plot.wait_for("times out", f"application {plot.application.name}")


def _gang_replacing(plot: Plot) -> None:
    home = new_gang(plot)
    plot.doomed = f"placeholders of {home.name}"
    plot.hold(plot.doomed)
    plot.pod = submit_gang(plot, home)
    plot.wait_for("is terminating", f"1 placeholder of {home.name}")


def _gang_running(plot: Plot) -> None:
    """Its first pod runs, and the placeholders of the others are yet to be used."""
    timeout = plot.random.choice([2 * _SHORT_TIMEOUT, _LONG_TIMEOUT])
    plot.pod = plot.running = submit_gang(plot, new_gang(plot, timeout))
    plot.wait_for("runs", plot.pod)


def _preempting(plot: Plot) -> None:
    shape = plot.random.choice(victim_shapes(plot.material))
    plot.leave_room(UNITS)
    # The core takes no victim that would leave its queue below the guarantee, so one pod has to stay.
    plot.submit(plot.new_application("staying", shape), UNITS - 2, priority=_ABOVE_ALL)
    victim = _fill_with_victims(plot, shape)
    preemptor = plot.submit(plot.new_application("job"), 2)
    plot.pod = plot.random.choice([victim, preemptor])
    plot.wait_for("is preempted", victim, patience=PATIENCE + plot.material.settings(plot.shape.queue).preemption_delay)


def _daemon_preempting(plot: Plot) -> None:
    plot.leave_room(2)
    victim = _fill_with_victims(plot, plot.shape)
    daemon = plot.submit(plot.new_application("daemon"), 2, required_node=plot.node.name)
    plot.pod = plot.random.choice([victim, daemon])
    plot.wait_for("is terminating", victim)


def _fill_with_victims(plot: Plot, shape: WorkShape) -> str:
    """Runs pods of two units in all, and gives one of them, which will be slow to go."""
    home = plot.new_application("victim", shape)
    if plot.random.random() < 0.25:
        home.gang = GangSpec([_group(plot, "workers", 2)])
        plot.submit(home, group="workers", priority=0)
    else:
        for units in plot.random.choice([[2], [1, 1]]):
            plot.submit(home, units, priority=0)
    plot.wait_for("runs", *(pod.name for pod in home.pods))
    plot.doomed = plot.running = home.pods[0].name
    plot.hold(plot.doomed, longer=5 * SECOND)  # so that a pod which comes meanwhile has time to preempt too
    return plot.doomed


def _daemon_waiting(plot: Plot) -> None:
    plot.leave_room(0.5)
    plot.pod = plot.submit(plot.new_application("daemon"), required_node=plot.node.name)
    plot.wait_for("reserves a node", plot.pod)


def _before_a_restart(plot: Plot) -> None:
    plot.random.choice([_running, _running, _waiting_for_a_node, _gang_reserving, _gang_running])(plot)


def _scheduler_down(plot: Plot) -> None:
    _before_a_restart(plot)
    plot.do(s.StopScheduler())
    plot.undoing.append(s.StartScheduler())


def _recovering(plot: Plot) -> None:
    _before_a_restart(plot)
    plot.do(s.RestartScheduler(waits=False))
    plot.wait_for("is seen", plot.pod, patience=2 * PATIENCE)


SITUATIONS = {
    "just submitted": Situation(_just_submitted),
    "just accepted": Situation(_just_accepted),
    "waiting for a node": Situation(_waiting_for_a_node, ("running",)),
    "waiting at a limit": Situation(_waiting_at_a_limit, ("running",)),
    "mid-binding": Situation(_binding),
    "running": Situation(_running, ("running",)),
    "terminating": Situation(_terminating, ("running",)),
    "completing": Situation(_completing),
    "gang half placed": Situation(_gang_reserving, ("gang",)),
    "gang timing out": Situation(_gang_timing_out, ("gang", "deletion")),
    "mid-replacement": Situation(_gang_replacing, ("gang", "deletion")),
    "gang running": Situation(_gang_running, ("gang", "running")),
    "mid-preemption": Situation(_preempting, ("running", "deletion", "guarantee")),
    "DaemonSet preempting": Situation(_daemon_preempting, ("running", "deletion")),
    "DaemonSet waiting": Situation(_daemon_waiting),
    "scheduler down": Situation(_scheduler_down, ("running", "restart")),
    "mid-recovery": Situation(_recovering, ("running", "restart")),
}


# Parts that disturbances use too


def new_gang(plot: Plot, timeout: int = _LONG_TIMEOUT, role: str = "gang") -> ApplicationSpec:
    home, recorded = plot.new_application(role), plot.shape.gang
    groups = [_group(plot, "driver", 1), _group(plot, "workers", plot.random.randint(1, 2))]
    home.gang = GangSpec(groups, timeout, recorded.style if recorded else plot.random.choice(["soft", "hard"]))
    return home


def _group(plot: Plot, name: str, members: int) -> TaskGroupSpec:
    return TaskGroupSpec(name, members, plot.unit, plot.selector, tolerations=plot.tolerations)


def submit_gang(plot: Plot, home: ApplicationSpec) -> str:
    """Submits its first pod, which may be smaller or larger than its placeholder."""
    return plot.submit(home, plot.random.choice([1, 1, 1, 1, 0.5, 1.5]), group="driver")


def tighten_a_limit(plot: Plot) -> None:
    """Leaves the plot's queue room for one of its pods, by a maximum, a user's limit or maxapplications."""
    one = {name: to_quantity(name, amount) for name, amount in plot.unit.items()}
    kind = plot.random.choice(["maximum", "user", "applications"])

    def tighten(queue: QueueConfig, _: QueueConfig) -> None:
        queue.guaranteed, queue.limits = {}, []  # the core refuses these if they are above the new limit
        if kind == "maximum":
            queue.maximum = one
        elif kind == "user":
            queue.limits = [Limit(users=[plot.shape.user], maximum=one, max_applications=1)]
        else:
            queue.max_applications = 1

    plot.reload(tighten)


def preemptor_shapes(material: Material) -> list[WorkShape]:
    """Those whose queue is guaranteed more than a few of their pods, and preempts before a run is over."""

    def may_preempt(shape: WorkShape) -> bool:
        settings = material.settings(shape.queue)
        is_assured = settings.guaranteed.get("vcore", 0) >= 2 * max(shape.size.get("vcore", 0), 1)
        return is_assured and settings.preemption_delay <= _LONGEST_PREEMPTION_DELAY

    return list(filter(may_preempt, material.shapes))


def victim_shapes(material: Material) -> list[WorkShape]:
    """Those with the least guarantee. One with none at all comes last, as some releases leave such a queue alone."""

    def guarantee(shape: WorkShape) -> float:
        return material.settings(shape.queue).guaranteed.get("vcore") or float("inf")

    preemptors = preemptor_shapes(material)
    shapes = [shape for shape in material.shapes if shape not in preemptors] or material.shapes
    least = min(map(guarantee, shapes))
    return [shape for shape in shapes if guarantee(shape) == least]
