from support.evidence import DATA
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.checks import check
from ykreplay.replay.scenario.format.reading import read_scenario
from ykreplay.replay.scenario.sandbox.shrinking import shrink


def test_what_is_not_needed_goes_with_all_that_names_it_and_nothing_is_tried_twice():
    scenario, tried = read_scenario(DATA / "scenarios/gang-deadlock.yaml"), []
    scenario.expects.about = ["gang-b"]

    def reproduces(candidate):
        check(candidate)
        assert candidate not in tried and "gang-b" in [home.name for home in candidate.applications]
        tried.append(candidate)
        names = [pod.name for pod in candidate.pods()]
        return {"default/gang-a-0", "default/gang-b-1"} <= set(names) and s.ChangeNode in map(type, candidate.steps)

    least = shrink(scenario, reproduces)
    assert [pod.name for pod in least.pods()] == ["default/gang-a-0", "default/gang-b-1"]
    assert [type(step) for step in least.steps] == [s.CreatePod, s.CreatePod, s.ChangeNode]
    assert least.steps[0].when == s.START  # it had waited for a pod that is gone
