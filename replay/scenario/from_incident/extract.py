"""Puts the scenario together."""

from dataclasses import dataclass
from statistics import fmean

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm.history import PodHistory
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.scenario.format.steps import RestartScheduler, Trigger
from ykreplay.replay.scenario.format.workload import Scenario, Timing
from ykreplay.replay.scenario.from_incident.applications import applications_of
from ykreplay.replay.scenario.from_incident.background import Background, Notes, rounded
from ykreplay.replay.scenario.from_incident.foreign import foreign_pods_of
from ykreplay.replay.scenario.from_incident.lives import Names, ObservedPod, lives_of
from ykreplay.replay.scenario.from_incident.nodes import nodes_of
from ykreplay.replay.scenario.from_incident.queues import configurations_of
from ykreplay.replay.scenario.from_incident.schedule import typical
from ykreplay.replay.scheduling.preflight import in_force


@dataclass(frozen=True)
class Extracted:
    scenario: Scenario
    names: dict[str, str]  # of the scenario's pods, by UID
    histories: list[PodHistory]
    assumed: Notes
    left_out: Notes


def extract(incident: Navigator) -> Extracted:
    conclusions = incident.conclusions
    if not conclusions.start:
        raise UsageError("these files show no workload over time; add the scheduler's log")
    # Of a range such as `1.6.1 to 1.8.0`, the last.
    told = (word for run in reversed(conclusions.runs) for word in reversed((run.release or "").split()))
    release = next(filter(releases.version, told), None)
    seen, names = Background(incident, release), Names()
    lives, node_histories = lives_of(incident.pods(), seen, names), incident.nodes()
    nodes, steps = nodes_of(node_histories, lives, seen)
    configuration, reloads = configurations_of(seen, in_force.assumed(incident.cursor().seek(len(incident))))
    steps += reloads + [RestartScheduler(when=Trigger(seen.since_start(run.time))) for run in conclusions.runs[1:]]
    applications = applications_of(lives, incident.applications(), seen, conclusions.end)
    foreign = foreign_pods_of(node_histories, {life.history.uid for life in lives}, seen, names)
    present = {node.name for node in nodes}
    for life in lives:
        life.pod.node = life.pod.node if life.pod.node in present else None
    if conclusions.gaps:
        seen.assumed.add("The evidence has gaps; pods that came and went in them are missing.")
    scenario = Scenario(
        release=release,
        start=conclusions.start,
        duration=seen.since_start(conclusions.end),
        timing=_timing(lives, seen),
        configuration=configuration,
        nodes=nodes,
        foreign_pods=[pod for pod in foreign if pod.node in present],
        applications=applications,
        steps=sorted(steps, key=lambda step: step.when.delay),
    )
    scenario.assumptions, scenario.left_out = seen.assumed.sentences(), seen.left_out.sentences()
    written = {pod.name for pod in scenario.pods()}
    by_uid = {uid: name for uid, name in names.by_uid.items() if name in written}
    return Extracted(scenario, by_uid, [life.history for life in lives], seen.assumed, seen.left_out)


def _timing(lives: list[ObservedPod], seen: Background) -> Timing:
    timing = Timing()
    if lives and not any(life.history.added for life in lives):
        timing.tick = 0  # a pod is first seen with its ask, when the shim's delays are behind it
    elif seen.tick_lengths:
        usual = typical(seen.tick_lengths)
        timing.tick = rounded(int(fmean(n for n in seen.tick_lengths if abs(n - usual) <= usual / 10 + MILLISECOND)))
    if seen.ticks and timing.tick:
        timing.first_tick = seen.since_start(seen.ticks[0]) % timing.tick
    marks = [(life.history.placed, life.history.bound) for life in lives]
    timing.binding = typical([bound.time - placed.time for placed, bound in marks if placed and bound and placed.time])
    evicted = [(life.is_placeholder, life.eviction) for life in lives if life.eviction]
    timing.placeholder_deletion = typical([took for is_placeholder, took in evicted if is_placeholder])
    timing.deletion = typical([took for is_placeholder, took in evicted if not is_placeholder])
    return timing
