from random import Random

import pytest

import replay
from support.evidence import EXAMPLE
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.configuration import write_configuration
from ykreplay.eventstore.model.resources import fits, total
from ykreplay.fsm.state import lineage, within
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.workload import Scenario
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.hunt.coverage import Steering
from ykreplay.replay.scenario.hunt.generator.composing import compose, possible_aims, restarts
from ykreplay.replay.scenario.hunt.generator.material import drawn_from, invented
from ykreplay.replay.scenario.hunt.generator.plot import Aim


def composed(seed, aims=None, material=None):
    random = Random(seed)
    material = material or invented(random)
    return compose(material, aims or Steering().choose(possible_aims(material), 8, random), random)


@pytest.fixture(scope="module")
def every_aim():
    aims = possible_aims(invented(Random(0)))
    return [composed(start, aims[start : start + 8]) for start in range(0, len(aims), 8)]


def test_a_seed_gives_one_scenario():
    first, again, other = (format_scenario(composed(seed).scenario()) for seed in (1, 1, 2))
    assert first == again != other


def test_every_aim_gives_a_scenario_that_reproduce_reads_and_together_they_take_every_kind_of_step(every_aim):
    scenarios = [parse_scenario(format_scenario(composition.scenario())) for composition in every_aim]
    kinds = {type(step) for scenario in scenarios for step in scenario.steps}
    assert kinds == set(s.ScenarioStep.__subclasses__())
    gangs = [home for scenario in scenarios for home in scenario.applications if home.gang]
    assert {home.gang.style for home in gangs} == {"soft", "hard"}
    ratios = {home.pods[0].size["vcore"] / home.task_groups[0].size["vcore"] for home in gangs}
    assert min(ratios) < 1 < max(ratios)


def test_no_step_waits_for_ever_and_nothing_stays_held_or_stopped(every_aim):
    for plot in (plot for composition in every_aim for plot in composition.plots):
        assert all(step.patience for step in plot.steps if step.when.pods)
        held, freed = ([step.pod for step in plot.steps if isinstance(step, kind)] for kind in (s.Hold, s.LetGo))
        assert held == freed
        kinds = list(map(type, plot.steps))
        assert kinds.count(s.StopScheduler) == kinds.count(s.StartScheduler)


def test_the_scheduler_would_accept_each_configuration(every_aim, tmp_path):
    reloads = [step for composition in every_aim for step in composition.scenario().steps if type(step) is s.Configure]
    for number, text in enumerate(dict.fromkeys(write_configuration(step.configuration) for step in reloads[::3])):
        (file := tmp_path / f"queues-{number}.yaml").write_text(text)
        with replay.load(file, release="1.8.0") as incident:
            assert [fault.summary for fault in incident.conclusions.faults] == []


def test_a_disturbance_waits_for_its_moment():
    composition = composed(3, [Aim("mid-replacement", "node goes")])
    steps = composition.scenario().steps
    ((number, removal),) = [(number, step) for number, step in enumerate(steps, 1) if isinstance(step, s.RemoveNode)]
    assert s.write_trigger(removal.when) == "after 1 placeholder of gang-1 is terminating"
    assert composition.reached([len(steps)]) == [Aim("mid-replacement", "node goes")]
    assert composition.reached([number]) == []


def test_the_last_pods_fit_beside_all_that_is_left_standing(every_aim):
    count = 0
    for composition in every_aim:
        scenario, material = composition.scenario(), composition.material
        probes = [home for home in scenario.applications if home.name.startswith("must-fit")]
        standing = [home for plot in composition.plots if not plot.is_cleared for home in plot.applications]
        capacities = {node.name: node.capacity for node in scenario.nodes}
        for probe in probes:
            (pod,) = probe.pods
            assert fits(pod.size, capacities[pod.selector["kubernetes.io/hostname"]])
            for path in lineage(probe.queue):
                homes = [home for home in standing + probes if within(home.queue, path)]
                used = total(*(pod.size for home in homes for pod in home.pods))
                assert all(used[name] <= most for name, most in material.room_in(path).items())
        count += len(probes)
    assert count > 2 * len(every_aim)


def test_a_slice_has_the_plots_that_a_finding_names():
    composition = composed(4)
    assert [plot.number for plot in composition.about({"node-3a", "a UID", "root"}).plots] == [3]
    queue = composition.plots[4].shape.queue
    assert composition.plots[4] in composition.about({queue}).plots
    assert composition.about({"root"}).plots == []
    probe = min(composition.must_fit())
    for name, has_probe in ((probe, True), (f"node-{probe[-1]}a", False)):
        assert (probe in format_scenario(composition.about({name}).scenario())) == has_probe


def test_steering_tries_nearly_everything_before_it_repeats_itself_and_restarts_once_in_a_run():
    possible, steering, random = possible_aims(invented(Random(0))), Steering(), Random(0)
    for _ in range(len(possible) // 8):
        aims = steering.choose(possible, 8, random)
        assert sum(map(restarts, aims)) <= 1
        steering.learn(aims, was_fruitful=False)
    assert len(steering.reached) > 0.85 * len(possible)  # blind choice would reach 63%


def test_steering_returns_to_what_showed_something_new():
    fruitful, barren = Aim("running", "pod ends"), Aim("running", "pod deleted")
    chosen = []
    for seed in range(200):
        steering = Steering()
        steering.learn([fruitful], was_fruitful=True)
        steering.learn([barren], was_fruitful=False)
        chosen += steering.choose([fruitful, barren], 1, Random(seed))
    assert chosen.count(fruitful) > 2 * chosen.count(barren) > 0


def test_scenarios_from_an_incident_have_its_configuration_nodes_and_queues():
    with replay.load(EXAMPLE) as incident:
        workload = replay.scenario_for(incident)
    material = drawn_from(workload)
    assert not any(aim.situation == "mid-preemption" for aim in possible_aims(material))  # no queue has a guarantee
    for seed in range(10):
        scenario = composed(seed, material=material).scenario()
        parse_scenario(format_scenario(scenario))
        assert scenario.configuration == workload.configuration
        assert all(node.capacity in [one.capacity for one in workload.nodes] for node in scenario.nodes)
        assert {home.queue for home in scenario.applications} <= {home.queue for home in workload.applications}


def test_evidence_with_no_work_is_refused():
    with pytest.raises(UsageError, match="add a state dump"):
        drawn_from(Scenario())
