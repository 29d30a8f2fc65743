from random import Random

import pytest
from msgspec.structs import replace

from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import Expected
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.hunt.bugs import Bug, Mechanism
from ykreplay.replay.scenario.hunt.generator.composing import compose
from ykreplay.replay.scenario.hunt.generator.material import invented
from ykreplay.replay.scenario.hunt.generator.plot import Aim
from ykreplay.replay.scenario.hunt.refining import Refinement, TryPurpose, digest_of

AIMS = [Aim("running", "node closed"), Aim("mid-binding", "node goes"), Aim("gang running", "foreign pod")]


def new_bug():
    """Its first start lacks what it needs."""
    random = Random(1)
    whole = compose(invented(random), AIMS, random)
    cuts = [whole.about({"job-1"}).scenario(), whole.scenario()]
    starts = [format_scenario(replace(cut, expects=Expected("crash"))) for cut in cuts]
    mechanism = Mechanism("crash", "died")
    return Bug(folder="", mechanism=mechanism, summary="", finding=1, upstream=[], scheduler="old", starts=starts)


def kinds(scenario):
    return set(map(type, scenario.steps))


def removes_a_node(scenario, _):
    return s.RemoveNode in kinds(scenario) and any(home.name == "job-2" for home in scenario.applications)


def refine(bug, comes, schedulers=("old",), at_once=1, late_after=1000):
    played, under_way = [], []
    while True:
        while len(under_way) < at_once:
            if not (wanted := Refinement(bug, under_way).wanted(list(schedulers), len(played) >= late_after)):
                break
            under_way.append(wanted)
        if not under_way:
            return played
        played.append(tried := under_way.pop(0))
        result = "reproduced" if comes(tried.scenario, tried.scheduler) else "not reproduced"
        bug.note(tried.scheduler, digest_of(tried.scenario), result)


@pytest.mark.parametrize("at_once", [1, 4])
def test_it_ends_with_the_least_scenario_tried_five_times(at_once):
    played = refine(bug := new_bug(), removes_a_node, at_once=at_once)
    best = Refinement(bug, []).best()
    assert (len(best.steps), kinds(best)) == (2, {s.CreatePod, s.RemoveNode})
    assert (len(best.nodes), len(list(best.pods()))) == (1, 1)
    assert len(list(best.configuration.partition.walk())) <= 3
    assert bug.results("old", digest_of(best)) == ["reproduced"] * 5
    assert [one.purpose for one in played[:2]] == [TryPurpose.SLICE] * 2


def test_a_smaller_scenario_that_came_by_luck_is_not_handed_over():
    lucky = set()

    def comes(scenario, scheduler):
        if s.DelayCall in kinds(scenario) or not removes_a_node(scenario, scheduler):
            return removes_a_node(scenario, scheduler)
        is_first_try = digest_of(scenario) not in lucky
        lucky.add(digest_of(scenario))
        return is_first_try

    refine(bug := new_bug(), comes)
    best = Refinement(bug, []).best()
    assert lucky and s.DelayCall in kinds(best)
    assert bug.results("old", digest_of(best)) == ["reproduced"] * 5


def test_when_time_is_short_it_counts_what_it_has():
    played = refine(bug := new_bug(), removes_a_node, late_after=5)
    assert len(played) <= 9
    assert bug.results("old", digest_of(Refinement(bug, []).best())) == ["reproduced"] * 5


def test_a_bug_that_never_comes_again_keeps_its_whole_run():
    played = refine(bug := new_bug(), lambda *_: False)
    refinement = Refinement(bug, [])
    assert len(played) == 6 and refinement.needs_another_start
    assert format_scenario(refinement.best()) == bug.starts[-1]


def test_other_schedulers_are_tried_until_it_comes_or_has_failed_three_times():
    played = refine(new_bug(), lambda one, on: on != "fixed" and removes_a_node(one, on), ["old", "fixed", "broken"])
    assert [[one.scheduler for one in played].count(name) for name in ("fixed", "broken")] == [3, 1]


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ({}, True),
        ({"trigger": ""}, True),
        ({"trigger": "a pod is preempted"}, False),
        ({"pattern": "node-total"}, False),
        ({"known_as": "An old bug"}, False),
    ],
)
def test_a_mechanism_is_told_by_its_symptom_and_its_cause(other, is_same):
    mechanism = Mechanism("ledger-mismatch", "queue-total", trigger="the node of a pod is removed")
    assert mechanism.is_same_as(replace(mechanism, **other)) == is_same


def test_two_symptoms_of_a_known_bug_are_one_and_two_crashes_are_two():
    assert Mechanism("crash", "died", known_as="A").is_same_as(Mechanism("placeholder-count", "x", known_as="A"))
    assert not Mechanism("crash", "died", "f").is_same_as(Mechanism("crash", "died", "g"))


def test_with_no_trigger_a_symptom_is_another_bug_where_what_the_first_needs_is_absent():
    seen = Mechanism("ledger-mismatch", "queue-total")
    removal, gang = frozenset({"a node's removal"}), frozenset({"a gang"})
    shrunk = replace(seen, needs=removal)
    assert seen.explains(seen, gang) and shrunk.explains(seen, removal | gang)
    assert not shrunk.explains(seen, gang)
    assert not shrunk.is_same_as(replace(seen, needs=gang))
    assert shrunk.is_same_as(replace(seen, needs=removal | gang))


def test_only_the_shrinker_s_tries_are_cut_short():
    bug = new_bug()
    bug.comes_within = 5
    played = refine(bug, removes_a_node, ["old", "new"])
    hurried = [one for one in played if one.scenario.expects.within]
    assert hurried and {one.scheduler for one in hurried} == {"old"}
    assert len({digest_of(one.scenario) for one in hurried}) == len(hurried)
    assert Refinement(bug, []).best().expects.within is None
