"""What the model does where two of its mechanisms meet."""

import pytest

from support.simulating import Played, job, scenario
from ykreplay.eventstore.model.times import parse_time
from ykreplay.replay.scenario.format.steps import DeletePod, Trigger

CLOSED = "{name: closed, capacity: {cpu: 9}, cordoned: true}"  # with it, root has headroom while the others are full
GUARANTEED = "{name: b, resources: {guaranteed: {vcore: 2}}, properties: {preemption.delay: 5s}}"
OVER_AND_UNDER = f"[{{name: a}}, {GUARANTEED}]"


def play(*arguments, **options):
    return Played(scenario(*arguments, **options))


def gang(members, more=""):
    return f"gang: {{groups: [{{name: g, members: {members}, size: {{cpu: 1}}}}], timeout: 20s, {more}}}"


def pooled(name, cpu, pool):
    return f"{{name: {name}, capacity: {{cpu: {cpu}}}, labels: {{pool: {pool}}}}}"


def of_kind(played, kind):
    return [event for event in played.events if event.kind == kind]


def states(played, name):
    return [(e.to_state, played.seconds(e)) for e in of_kind(played, "ApplicationMoved") if e.application == name]


# Reservations


def test_a_reserved_ask_takes_another_node_that_has_room_first():
    jobs = job("long", cpu=3, runs=100) + job("short", cpu=4, at=1) + job("large", cpu=2, at=2)
    played = play(jobs, nodes=(4, 4, CLOSED))
    assert [event.node for event in of_kind(played, "Reserved")] != [played.pods["large-0"].node]
    assert played.starts("large-0") == [14]


def test_a_reserved_ask_still_has_to_fit_its_queue():
    queues = "[{name: a, resources: {max: {vcore: 3}}}, {name: b}]"
    jobs = (
        job("hog", "b", cpu=3, runs=100)
        + job("large", cpu=3, at=1)
        + job("small", at=5, runs=50, pod="selector: {pool: x}")
    )
    jobs += job("other", "b", cpu=3, runs=20, pod="selector: {pool: x}, priority: 1")
    played = play(jobs, queues, nodes=(5, pooled("n2", 4, "x"), CLOSED))
    assert played.starts("small-0", "large-0") == [8, 58]


def test_a_reservation_counts_against_maxapplications():
    jobs = job("hog", "b", cpu=3, runs=50, pod="selector: {pool: x}")
    jobs += job("large", cpu=2, at=1, pod="selector: {pool: x}") + job("small", at=5)
    played = play(jobs, "[{name: a, maxapplications: 1}, {name: b}]", nodes=(pooled("n1", 4, "x"), 1, CLOSED))
    assert played.starts("large-0", "small-0") == [53, 63]


def test_a_reserved_ask_waits_while_its_user_runs_its_maximum_of_applications():
    jobs = job("hog", "b", cpu=3, pod="selector: {pool: x}")
    jobs += job("large", cpu=2, at=1, pod="selector: {pool: x}") + job("small", at=5, runs=30)
    queues = "[{name: a, limits: [{users: ['*'], maxapplications: 1}]}, {name: b}]"
    assert play(jobs, queues, nodes=(pooled("n1", 4, "x"), 1, CLOSED)).starts("small-0", "large-0") == [8, 38]


def test_a_daemonset_pod_needs_its_node_to_be_open_to_it():
    tainted = "{name: n1, capacity: {cpu: 4}, taints: [{key: gpu, effect: NoSchedule}]}"
    assert play(job("agent", pod="required_node: n1"), nodes=(tainted,)).starts("agent-0") == [None]


# Gangs


def test_a_placeholder_counts_against_maxapplications():
    jobs = job("hog", "b", cpu=3, runs=15) + job("g", at=1, pods=2, pod="group: g", more=gang(2))
    jobs += job("small", at=5, pod="selector: {pool: x}, tolerations: [{key: own}]")
    own = "{name: own, capacity: {cpu: 1}, labels: {pool: x}, taints: [{key: own, effect: NoSchedule}]}"
    played = play(jobs, "[{name: a, maxapplications: 1}, {name: b}]", nodes=(4, own))
    assert played.starts("g-0", "small-0") == [19, 29]


@pytest.mark.parametrize(("hog", "start"), [("", 4), (job("hog", "b", cpu=1, pod="required_node: n2"), 13)])
def test_a_member_whose_placeholder_is_on_the_wrong_node_waits_for_room_on_a_right_one(hog, start):
    groups = "gang: {groups: [{name: g, members: 1, size: {cpu: 1}, selector: {pool: x}}]}"
    jobs = hog + job("g", pod="group: g, selector: {pool: y}", more=groups)
    played = play(jobs, nodes=(pooled("n1", 1, "x"), pooled("n2", 1, "y"), CLOSED))
    assert (played.pods["g-0"].node, *played.starts("g-0")) == ("n2", start)


def test_a_replaced_placeholder_gives_its_quota_back():
    jobs = job("g", pod="group: g", more=gang(1), runs=50) + job("next", at=5)
    assert play(jobs, "[{name: a, resources: {max: {vcore: 2}}}]").starts("next-0") == [8]


@pytest.mark.parametrize(("grace", "timing"), [("grace: 3s", ""), ("", "timing: {placeholder_deletion: 3s}")])
def test_a_member_starts_once_its_placeholder_has_gone(grace, timing):
    assert play(job("g", pod="group: g", more=gang(1, grace)), more=timing).starts("g-0") == [7]


def test_a_hard_gang_has_failed_only_when_its_placeholders_have_gone():
    played = play(job("g", pods=5, pod="group: g", more=gang(5, "style: hard, grace: 3s")), nodes=(4, CLOSED))
    (failing, since), (failed, until) = states(played, "g")[-2:]
    assert (failing, failed, until - since) == ("Failing", "Failed", 3)


def test_an_application_completes_half_a_minute_after_its_last_pod():
    assert states(play(job("j")), "j")[-2:] == [("Completing", 13), ("Completed", 43)]


def test_an_application_whose_pod_gives_up_before_it_is_asked_for_is_forgotten():
    played = play(job("j", pod="gives_up: 1s"))
    assert [event.application for event in of_kind(played, "ApplicationRemoved")] == ["j"]


def never_whole(pods):
    """A gang with one placeholder that is placed, and one that no node is open to."""
    groups = "{name: g, members: 1, size: {cpu: 1}}, {name: h, members: 1, size: {cpu: 1}, selector: {pool: none}}"
    return job("g", pods=pods, pod="group: g", more=f"gang: {{groups: [{groups}], timeout: 20s}}")


def test_half_a_gang_counts_as_running_in_its_queue_and_in_a_dump():
    jobs, queues = never_whole(1) + job("next", at=5, pod="assumed: true"), "[{name: a, maxapplications: 1}]"
    played = play(jobs.replace("group: g}", "group: g, assumed: true}"), queues, more="duration: 15s")
    dump = played.events[-1]
    assert played.starts("next-0") == [None]
    assert (dump.queues[-1].running, dump.queues[-1].admitted) == (0, ["g"])
    assert sorted(counters.group for counters in dump.applications[0].counters) == ["g", "h"]


def test_a_member_that_goes_early_does_not_release_the_others():
    jobs = never_whole(2).replace("name: g-1,", "name: g-1, gives_up: 5s,")
    assert play(jobs).starts("g-0", "g-1") == [23, None]


def test_an_application_is_completing_once_its_last_real_pod_ends_although_a_placeholder_is_left():
    assert ("Completing", 9) in states(play(job("g", runs=5, pod="group: g", more=gang(2))), "g")


def test_a_hard_gang_that_has_lost_a_placeholder_with_its_node_does_not_fail():
    jobs = never_whole(1).replace("timeout: 20s", "timeout: 20s, style: hard")
    played = play(jobs, more="steps: [{do: remove-node, node: n1, when: 10s}]")
    assert [state for state, _ in states(played, "g")] == ["Accepted"]


def test_the_shim_runs_a_gang_once():
    moves = of_kind(play(job("g", pods=2, pod="group: g", more=gang(2))), "ShimApplicationMoved")
    assert [event.trigger for event in moves] == ["AcceptApplication", "TryReserve", "RunApplication"]


# Preemption


def test_asks_that_failed_to_preempt_try_again_every_fifteen_seconds():
    jobs = job("hog", pods=4, runs=200, pod="grace: 2s") + job("urgent", "b", at=10, pods=3, runs=200)
    played = play(jobs, OVER_AND_UNDER.replace("vcore: 2", "vcore: 3"))
    assert sorted(played.starts("urgent-0", "urgent-1", "urgent-2")) == [17, 32, 47]


def test_an_ask_preempts_on_the_node_that_it_has_reserved():
    jobs = job("hog", cpu=3, pods=2, runs=100) + job("urgent", "b", cpu=2, at=10, pods=2, runs=200)
    played = play(jobs, OVER_AND_UNDER.replace("vcore: 2", "vcore: 3"), nodes=(4, 4))
    assert min(played.starts("urgent-0", "urgent-1")) == 15


@pytest.mark.parametrize(("size", "victims"), [("cpu: 1", []), ("cpu: 1, memory: 1Gi", ["low-0"])])
def test_victims_that_are_smaller_than_the_ask_in_every_resource_do_not_suffice(size, victims):
    jobs = job("low", runs=100).replace("cpu: 1", size) + job("high", cpu=2, runs=100, pod="priority: 9")
    jobs += job("urgent", "b", cpu=2, at=10).replace("cpu: 2", "cpu: 2, memory: 1Mi")
    nodes = ("{name: n1, capacity: {cpu: 4, memory: 4Gi}}", CLOSED)
    assert play(jobs, OVER_AND_UNDER, nodes).ended("preempted") == victims


def test_a_full_parent_is_not_relieved_at_the_cost_of_a_guarantee():
    guaranteed = OVER_AND_UNDER.replace("{name: a}", "{name: a, resources: {guaranteed: {vcore: 2}}}")
    queues = f"[{{name: p, resources: {{max: {{vcore: 3}}}}, queues: {guaranteed}}}, {{name: c}}]"
    jobs = job("inside", "p.a", pods=3, runs=100, pod="selector: {pool: x}")
    jobs += job("outside", "c", cpu=2, runs=100, pod="selector: {pool: y}")
    jobs += job("urgent", "p.b", cpu=2, at=10, pod="selector: {pool: y}")
    assert play(jobs, queues, nodes=(pooled("n1", 3, "x"), pooled("n2", 2, "y"))).ended("preempted") == []


def test_a_queue_with_no_guarantee_gives_up_pods_but_never_a_daemonsets():
    hogs = job("plain", cpu=1, runs=100) + job("agents", pods=3, at=1, runs=100, pod="required_node: n1")
    played = play(hogs + job("urgent", "b", at=10, pods=2, runs=200), OVER_AND_UNDER, nodes=(4, CLOSED))
    assert played.ended("preempted") == ["plain-0"]


def test_an_ask_preempts_once_however_long_its_victim_takes_to_go():
    jobs = job("hog", pods=4, runs=200, pod="grace: 50s") + job("urgent", "b", at=10)
    assert len(play(jobs, OVER_AND_UNDER).ended("preempted")) == 1


def test_an_ask_that_has_gone_preempts_nothing():
    jobs = job("hog", pods=4, runs=100) + job("urgent", "b", at=10, pod="gives_up: 4s")
    assert play(jobs, OVER_AND_UNDER).ended("preempted") == []


def test_victims_are_not_taken_below_their_own_guarantee():
    queues = f"[{{name: a, resources: {{guaranteed: {{vcore: 3}}}}}}, {GUARANTEED}]"
    assert play(job("hog", pods=4, runs=100) + job("urgent", "b", cpu=2, at=10), queues).ended("preempted") == []


def test_under_a_full_parent_victims_come_from_below_it_on_any_node():
    queues = f"[{{name: p, resources: {{max: {{vcore: 2}}}}, queues: {OVER_AND_UNDER}}}, {{name: c}}]"
    jobs = job("inside", "p.a", pods=2, runs=100, pod="selector: {pool: x}")
    jobs += job("outside", "c", pods=3, at=1, runs=100, pod="selector: {pool: y}")
    jobs += job("urgent", "p.b", at=10, pod="selector: {pool: y}")
    played = play(jobs, queues, nodes=(pooled("n1", 2, "x"), pooled("n2", 3, "y")))
    assert sorted(name[:-2] for name in played.ended("preempted")) == ["inside", "outside"]
    assert played.starts("urgent-0") == [15]


# Queues


@pytest.mark.parametrize(
    ("queue", "create", "start"),
    [("new", "true", 3), ("new", "false", None), ("a.x", "true", None), ("p", "true", None)],
)
def test_a_rule_creates_a_leaf_only_below_a_parent(queue, create, start):
    rules = f"placementrules: [{{name: provided, create: {create}}}],"
    played = play(job("j", queue), "[{name: a}, {name: p, parent: true}]", partition=rules)
    assert played.starts("j-0") == [start]


def test_with_no_configuration_any_leaf_may_be_used():
    unconfigured = scenario(job("below", "x.y") + job("above", "x", at=1))
    unconfigured.configuration = None
    assert Played(unconfigured).starts("below-0", "above-0") == [3, None]


def test_a_new_limit_counts_what_its_user_already_holds():
    queues = "[{name: root, queues: [{name: a, limits: [{users: ['*'], maxresources: {vcore: 1}}]}]}]"
    step = f"steps: [{{do: configure, when: 5s, configuration: {{partitions: [{{name: default, queues: {queues}}}]}}}}]"
    assert play(job("one") + job("two", at=6), more=step).starts("two-0") == [13]


def test_stateaware_starts_the_oldest_application_first():
    jobs = job("first", runs=20) + job("second", at=1) + job("third", cpu=2, at=2)
    played = play(jobs, "[{name: a, properties: {application.sort.policy: stateaware}}]", release="1.5.2")
    assert played.starts("second-0", "third-0") == [23, 33]


def test_a_created_queue_keeps_its_template_across_a_reload():
    parent = "[{name: p, parent: true, childtemplate: {resources: {max: {vcore: 1}}}}]"
    rules = "placementrules: [{name: provided, create: true}],"
    reloaded = f"{{partitions: [{{{rules} name: default, queues: [{{name: root, queues: {parent}}}]}}]}}"
    step = f"steps: [{{do: configure, when: 5s, configuration: {reloaded}}}]"
    assert play(job("one", "p.x") + job("two", "p.x", at=1), parent, more=step, partition=rules).starts("two-0") == [13]


# The run


def test_what_needs_a_real_scheduler_never_comes_but_a_step_is_taken_at_once():
    written = scenario(job("never") + job("endless") + job("deleted"), nodes=(4, 4))
    never, endless, _ = written.pods()
    never.arrives = endless.ends = written.nodes[1].arrives = Trigger(0, "is preempted", ("deleted-0",))
    written.steps = [DeletePod(when=Trigger(0, "runs", ("a placeholder of endless",)), pod="deleted-0")]
    played = Played(written)
    assert list(played.pods) == ["endless-0"] and played.pods["endless-0"].ended is None
    assert [event.node for event in of_kind(played, "NodeAdded")] == ["n1"]


def test_the_shims_ticks_count_from_its_first():
    assert play(job("j"), more="timing: {first_tick: 200ms}").starts("j-0") == [3.2]


@pytest.mark.parametrize(("runs", "start"), [(5, 8), (100, None)])
def test_a_run_goes_from_its_start_for_its_duration(runs, start):
    jobs = job("hog", cpu=4, runs=runs, pod="assumed: true") + job("next", at=1, runs=0)
    played = play(jobs, more="start: 2024-05-01T00:00:00Z\nduration: 50s")
    assert played.events[0].time == parse_time("2024-05-01T00:00:00Z")
    assert (played.starts("next-0"), played.seconds(played.events[-1])) == ([start], 50)


def test_a_pod_that_has_started_does_not_give_up():
    played = play(job("j", pod="gives_up: 5s"))
    assert played.seconds(played.pods["j-0"].ended) == 13


def test_a_pod_that_is_on_a_node_already_runs_there_at_once():
    played = play(job("j", pod="node: n2"), nodes=(4, 4))
    assert (played.pods["j-0"].node, played.seconds(played.pods["j-0"].ended)) == ("n2", 10.5)


@pytest.mark.parametrize(("ending", "ends"), [("deleted", 13), ("succeeded", 103)])
def test_a_pod_goes_when_its_owner_is_deleted(ending, ends):
    played = play(job("owner", pod=f"ending: {ending}") + job("owned", runs=100, pod="owner: owner-0"))
    assert played.seconds(played.pods["owned-0"].ended) == ends


def test_a_dump_has_what_why_needs():
    jobs = job("one", runs=0, pod="required_node: n1") + job(
        "two", at=1, runs=0, pod="affinity: [[{key: pool, operator: Exists}]]"
    )
    played = play(jobs, "[{name: a, maxapplications: 1}]")
    dump = played.events[-1]
    assert {queue.path: queue.running for queue in dump.queues} == {"root": 1, "root.a": 1}
    assert [node.schedulable for node in dump.nodes] == [True]
    assert [(pod.claims, len(pod.node_terms)) for pod in dump.cached_pods] == [(False, 1), (False, 1)]
    assert not any(claim.replaces for found in dump.applications for claim in found.asks + found.allocations)
    assert [event.capacity["vcore"] for event in of_kind(played, "ClusterResized")] == [4000]
