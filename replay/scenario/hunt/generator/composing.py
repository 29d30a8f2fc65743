"""Writes plots for some aims, and joins them into a scenario that ends with pods which must fit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from random import Random

from msgspec.structs import replace

from ykreplay.eventstore.model.resources import Resource, minus, total
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import lineage, within
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import ApplicationSpec, NodeSpec, PodSpec, Scenario
from ykreplay.replay.scenario.hunt.generator.disturbances import DISTURBANCES, another_pod
from ykreplay.replay.scenario.hunt.generator.material import Material, WorkShape
from ykreplay.replay.scenario.hunt.generator.plot import PATIENCE, Aim, Plot
from ykreplay.replay.scenario.hunt.generator.situations import SITUATIONS, preemptor_shapes

_SETTLING = 2 * SECOND
_SMALL_JOBS, _TRAFFIC_SECONDS = 10, 30


def possible_aims(material: Material) -> list[Aim]:
    can_preempt = bool(preemptor_shapes(material)) and len({shape.queue for shape in material.shapes}) > 1
    return [
        Aim(moment, name)
        for moment, situation in SITUATIONS.items()
        if can_preempt or "guarantee" not in situation.features
        for name, disturbance in DISTURBANCES.items()
        if disturbance.needs in (None, *situation.features)
        and not (disturbance.restarts and moment == "scheduler down")
    ]


def restarts(aim: Aim) -> bool:
    return "restart" in SITUATIONS[aim.situation].features or DISTURBANCES[aim.disturbance].restarts


@dataclass(frozen=True)
class Composition:
    """A scenario that still knows its plots."""

    material: Material
    plots: list[Plot]
    traffic: Scenario = field(default_factory=Scenario)  # the nodes and applications of what goes on beside them
    has_probes: bool = True  # the last pods, which must fit

    def scenario(self) -> Scenario:
        probes = list(self._probes()) if self.has_probes else []
        steps = [step for plot in self.plots for step in plot.steps]
        applications = [home for plot in self.plots for home in plot.applications]
        for number, probe in enumerate(probes):
            steps.append(s.CreatePod(probe.pods[0].name, pause=0 if number else _SETTLING))
        if probes:
            all_run = s.Trigger(0, "runs", tuple(probe.pods[0].name for probe in probes))
            steps.append(s.Wait(when=all_run, patience=PATIENCE))
        return Scenario(
            duration=self.traffic.duration,
            configuration=self.material.configuration,
            nodes=[*(node for plot in self.plots for node in plot.nodes), *self.traffic.nodes],
            foreign_pods=[pod for plot in self.plots for pod in plot.foreign_pods],
            applications=[*applications, *self.traffic.applications, *probes],
            steps=steps,
        )

    def reached(self, missed: Collection[int]) -> list[Aim]:
        """The aims whose moment came and whose disturbance struck, given the numbers of the steps that missed."""
        aims, first = [], 1
        for plot in self.plots:
            if not any(number in missed for number in range(first, first + plot.cues)):
                aims.append(plot.aim)
            first += len(plot.steps)
        return aims

    def must_fit(self) -> set[str]:
        """The applications of the last pods."""
        return {probe.name for probe in self._probes()}

    def about(self, names: Collection[str]) -> "Composition":
        """Only the plots and small jobs that have one of these applications or nodes or, failing that, queues."""

        def own_names(plot: Plot) -> set[str]:
            return {_probe_name(plot), *(home.name for home in plot.applications), *(node.name for node in plot.nodes)}

        def uses_a_queue(plot: Plot) -> bool:
            return any(within(home.queue, name) for home in plot.applications for name in names if name != "root")

        named = [plot for plot in self.plots if not own_names(plot).isdisjoint(names)]
        # In a cut they come much sooner than they did, and can then keep the fault from happening.
        has_probes = not self.must_fit().isdisjoint(names)
        if small := [home for home in self.traffic.applications if home.name in names]:
            return Composition(self.material, named, replace(self.traffic, applications=small), has_probes)
        return Composition(self.material, named or list(filter(uses_a_queue, self.plots)), has_probes=has_probes)

    def with_its_restart(self, part: "Composition") -> "Composition | None":
        """The part, and the plot that restarts the scheduler, which all others feel. None if that adds nothing."""
        lacking = [plot for plot in self.plots if restarts(plot.aim) and plot not in part.plots]
        return Composition(self.material, [*lacking, *part.plots], part.traffic, part.has_probes) if lacking else None

    def _probes(self) -> Iterator[ApplicationSpec]:
        """For each cleared plot, a pod as large as its node and queue allow, so that the least leak keeps it out."""
        standing = [home for plot in self.plots if not plot.is_cleared for home in plot.applications]
        for plot in self.plots:
            node = plot.surviving_node()
            if not (plot.is_cleared and node):
                continue
            size = {name: node.capacity[name] for name in plot.unit}
            for name, amount in self._headroom(plot.shape.queue, standing).items():
                if name in size:
                    size[name] = min(size[name], amount)
            if min(size.values()) > 0 and self._admits_another(plot.shape.queue, standing):
                shape, name = plot.shape, _probe_name(plot)
                selector = {"kubernetes.io/hostname": node.name}
                pod = PodSpec(f"{shape.namespace}/{name}", size, selector=selector, tolerations=plot.tolerations)
                standing.append(ApplicationSpec(name, shape.queue, shape.user, shape.user_groups, pods=[pod]))
                yield standing[-1]

    def _headroom(self, queue: str, standing: list[ApplicationSpec]) -> Resource:
        """What is left under every limit even if all the standing pods and placeholders run."""
        headroom: Resource = {}
        for path in lineage(queue):
            used = total(*(_most_held(home) for home in standing if within(home.queue, path)))
            room = self.material.room_in(path)
            left = minus(room, used)
            headroom |= {name: min(left.get(name, 0), headroom.get(name, room[name])) for name in room}
        return headroom

    def _admits_another(self, queue: str, standing: list[ApplicationSpec]) -> bool:
        for path in lineage(queue):
            settings, count = self.material.settings(path), sum(within(home.queue, path) for home in standing)
            limits = [settings.max_applications, *(limit.applications for limit in settings.limits)]
            if any(0 < limit <= count for limit in limits):
                return False
        return True


def _probe_name(plot: Plot) -> str:
    return f"must-fit-{plot.number}"


def _most_held(home: ApplicationSpec) -> Resource:
    placeholders = [group.size for group in home.task_groups for _ in range(group.members)]
    return total(*placeholders, *(pod.size for pod in home.pods))


def compose(material: Material, aims: Sequence[Aim], random: Random) -> Composition:
    """One plot for each aim. A restart wipes out what went wrong before it, so plots with one come first."""
    shapes = cycle(random.sample(material.shapes, len(material.shapes)))
    plots = []
    for number, aim in enumerate(sorted(aims, key=restarts, reverse=True), 1):
        suitable = _suitable_shapes(material, aim)
        shape = next(one for one in shapes if one in suitable)
        plots.append(Plot(number, aim, material, shape, random))
        _write(plots[-1], is_cleared=number == len(aims) or random.random() < 0.5)
    return Composition(material, plots, _traffic(material, random))


def _suitable_shapes(material: Material, aim: Aim) -> list[WorkShape]:
    features = SITUATIONS[aim.situation].features
    if "guarantee" in features:
        return preemptor_shapes(material)
    if "gang" in features:  # the core rejects a gang in a queue that is sorted fairly
        in_order = [shape for shape in material.shapes if material.settings(shape.queue).sort_policy != "fair"]
        return in_order or material.shapes
    return material.shapes


def _traffic(material: Material, random: Random) -> Scenario:
    """Small, short jobs in all queues. They keep the scheduler busy, and a cause is found by contrast with them."""
    model = random.choice(material.nodes)
    node = NodeSpec("node-0", model.capacity, {"kubernetes.io/hostname": "node-0"})
    applications = []
    for number, shape in enumerate(random.choices(material.shapes, k=_SMALL_JOBS), 1):
        pod = PodSpec(
            f"{shape.namespace}/small-{number}",
            {"vcore": 10 * number},
            arrives=s.Trigger(random.randrange(_TRAFFIC_SECONDS) * SECOND),
            ends=s.Trigger(SECOND, "runs", (s.ITSELF,)),
            gives_up=2 * PATIENCE,
            selector=node.labels,
        )
        applications.append(ApplicationSpec(f"small-{number}", shape.queue, shape.user, shape.user_groups, pods=[pod]))
    return Scenario(duration=_TRAFFIC_SECONDS * SECOND, nodes=[node], applications=applications)


def _write(plot: Plot, is_cleared: bool) -> None:
    random = plot.random
    SITUATIONS[plot.aim.situation].stage(plot)
    DISTURBANCES[plot.aim.disturbance].strike(plot)
    plot.mark_cues()
    if random.random() < 0.35:  # some bugs take two accidents
        random.choice([one for one in DISTURBANCES.values() if not (one.needs or one.restarts)]).strike(plot)
    # The scheduler is started before anything else is undone, so that it has to recover into the disturbance.
    undoing = sorted(plot.undoing, key=lambda step: not isinstance(step, s.StartScheduler))
    for number, step in enumerate(undoing):
        follows_start = number == 1 and isinstance(undoing[0], s.StartScheduler)
        plot.do(replace(step, pause=max(step.pause, _SETTLING)) if number == 0 or follows_start else step)
    if random.random() < 0.3:
        plot.do(s.CreatePod(another_pod(plot), pause=SECOND))
    if is_cleared:
        _clear(plot)


def _clear(plot: Plot) -> None:
    plot.is_cleared = True
    pods = [*(pod for home in plot.applications for pod in reversed(home.pods)), *plot.foreign_pods]
    deleted = {step.pod for step in plot.steps if isinstance(step, s.DeletePod)}
    orphaning = any(isinstance(step, s.DeletePod) and not step.cascade for step in plot.steps)
    subjects = [pod.name for pod in pods if pod.name not in deleted]
    if orphaning and plot.application.gang:
        subjects.append(plot.placeholders)
    for number, subject in enumerate(subjects):
        plot.do(s.DeletePod(subject, pause=0 if number else _SETTLING))
