import pytest

from support.simulating import job, scenario
from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.model.omissions import not_modelled
from ykreplay.replay.scenario.what_if.changes import Variation, changed
from ykreplay.replay.scenario.what_if.settings import read_setting

QUEUES = """[{name: a, resources: {max: {vcore: 4, memory: 8Gi}}, limits: [{users: [ann, bob], maxapplications: 2}]},
             {name: made, parent: true, childtemplate: {maxapplications: 7, resources: {max: {vcore: 2}}}}]"""
RELOAD = (
    "steps: [{do: configure, when: 9s, configuration: {partitions: [{queues: [{name: root, queues: [{name: a}]}]}]}}]"
)


def after(*settings, more=""):
    original = scenario(job("j") + job("k", "made.x"), QUEUES, more=more)
    text = format_scenario(original)
    result = changed(original, Variation(settings=tuple(map(read_setting, settings))))
    assert format_scenario(original) == text
    return result


def test_a_setting_changes_that_and_nothing_else():
    found = after("root.A:resources.max.vcore=24", "root.a:max.memory=none", "root.a:preemption.delay=1m")
    settings = settings_of(found.configuration.partition, "root.a")
    assert (settings.maximum, settings.preemption_delay, len(settings.limits)) == ({"vcore": 24000}, 60 * SECOND, 1)


def test_a_setting_outlasts_the_reloads():
    [step] = after("root.a:maxapplications=5", more=RELOAD).steps
    assert settings_of(step.configuration.partition, "root.a").max_applications == 5


def test_a_queue_that_a_rule_created_keeps_the_rest_of_its_template():
    partition = after("root.made.x:max.vcore=3").configuration.partition
    mine, other = (settings_of(partition, f"root.made.{name}") for name in "xy")
    assert (mine.maximum, mine.max_applications, other.maximum) == ({"vcore": 3000}, 7, {"vcore": 2000})


def test_one_users_limit_leaves_those_who_shared_its_entry():
    limits = settings_of(after("root.a:user.ann.max.vcore=1").configuration.partition, "root.a").limits
    assert [(one.users, one.resource, one.applications) for one in limits] == [
        (["bob"], {}, 2),
        (["ann"], {"vcore": 1000}, 2),
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("max.vcore=1", "is not QUEUE:KEY=VALUE"),
        ("root.aa:max.vcore=1", "no such queue; did you mean root.a?"),
        ("root.a:maxaplications=1", "did you mean maxapplications?"),
        ("root.a:max.cpu=1", "calls it vcore"),
        ("root.a:max.vcores=1", "no pod or node has vcores; did you mean vcore?"),
        ("root.a:max.vcore=1.5", "whole number with an optional unit"),
        ("root.a:maxapplications=-1", "whole number"),
        ("root.a:preemption.delay=5", "a duration with its unit"),
        ("root.a:guaranteed.vcore=9", "YuniKorn would refuse"),
        ("partition:nodesortpolicy=random", "fair or binpacking"),
    ],
)
def test_a_wrong_setting_is_refused(setting, message):
    with pytest.raises(UsageError) as raised:
        after(setting)
    assert message in str(raised.value)


def test_nodes_come_and_go_with_their_foreign_pods():
    agents = ", ".join(f"{{name: agent{n}, size: {{cpu: {n}00m}}, node: n{n}}}" for n in (1, 2, 3))
    original = scenario(
        job("j", pod="node: n2") + job("d", pod="required_node: n2"), nodes=(16, 4, 4), more=f"foreign_pods: [{agents}]"
    )
    more = changed(original, Variation(add_nodes=2))
    assert [node.capacity["vcore"] for node in more.nodes[3:]] == [4000, 4000]
    assert [(pod.node, pod.size) for pod in more.foreign_pods[3:]] == [(f"added-{n}", {"vcore": 200}) for n in (1, 2)]
    fewer = changed(original, Variation(remove_nodes=1, remove_named=("n1",)))
    assert [node.name for node in fewer.nodes] == [pod.node for pod in fewer.foreign_pods] == ["n3"]
    assert [[pod.node for pod in application.pods] for application in fewer.applications] == [[None], []]
    with pytest.raises(UsageError, match="there are 2 of the commonest"):
        changed(original, Variation(remove_nodes=3))


@pytest.mark.parametrize(("load", "number"), [(0.5, 5), (1.5, 15), (3, 30)])
def test_load_drops_or_copies_applications_in_each_queue(load, number):
    follower = "{name: f%d, size: {cpu: 1}, arrives: after a%d-0 runs}]"
    jobs = "".join(job(f"a{n}", at=6 * n).replace("]", ", " + follower % (n, n)) + job(f"b{n}", "b") for n in range(10))
    found = parse_scenario(format_scenario(changed(scenario(jobs), Variation(load=load))))
    ours = [application for application in found.applications if application.queue == "root.a"]
    assert len(ours) == len(found.applications) / 2 == number
    assert len({application.pods[0].arrives for application in ours}) == number
    assert all(application.pods[1].arrives.pods == (application.pods[0].name,) for application in ours)


@pytest.mark.parametrize("change", [Variation(load=1e9), Variation(add_nodes=10**8)])
def test_too_much_is_refused_at_once(change):
    with pytest.raises(LimitExceeded):
        changed(scenario(job("j")), change)


def test_what_the_model_ignores_is_listed():
    queues = "[{name: a, properties: {application.unschedasks.backoff: 5}}]"
    more = "left_out: [Volumes.]\nsteps: [{do: restart}, {do: delete-pod, pod: j-0, when: after j-0 is asked for}]"
    found = " ".join(not_modelled(scenario(job("j"), queues, more=more, partition="placementrules: [{name: user}],")))
    for word in ("Volumes.", "1 `restart` step", "Triggers", "back-off of root.a", "Placement rules", "Access lists"):
        assert word in found
