"""Each test is one behaviour of upstream's. A new application's first pod is asked for at the third tick."""

import pytest

from support.simulating import Played, job, scenario

GANG = "gang: {groups: [{name: g, members: %d, size: {cpu: 1}}], timeout: 20s, style: %s}"
# With it, root has headroom although the one open node is full.
CLOSED = "{name: closed, capacity: {cpu: 9}, cordoned: true}"
SHARED = """[{name: a, resources: {guaranteed: {vcore: 1}}, properties: {%s}},
             {name: b, resources: {guaranteed: {vcore: 2}}, properties: {preemption.delay: 5s, %s}}]"""


def play(*arguments, **options):
    played = Played(scenario(*arguments, **options))
    assert [found.summary for found in played.findings if found.severity == "fault"] == []
    return played


def gang(name, members, style="soft", **options):
    return job(name, pods=options.pop("pods", members), pod="group: g", more=GANG % (members, style), **options)


def test_a_wait_moves_all_that_follows_from_it():
    spark = """
    - name: spark
      queue: root.a
      pods:
      - {name: driver, size: {cpu: 1}, arrives: 1.5s, ends: 1s after the others end}
      - {name: exec, size: {cpu: 1}, arrives: 2.5s after driver runs, ends: 5s after it runs}
    """.replace("\n    ", "\n")
    alone, behind = play(spark), play(job("hog", cpu=4) + spark)
    assert alone.starts("driver", "exec") == [4, 7] and alone.seconds(alone.pods["driver"].ended) == 13
    assert behind.starts("driver", "exec") == [13, 16] and behind.seconds(behind.pods["driver"].ended) == 22


def test_a_parents_maximum_binds_its_children_and_nothing_blocks_the_line():
    queues = "[{name: p, resources: {max: {vcore: 3}}, queues: [{name: a}, {name: b}]}]"
    played = play(job("one", "p.a", 2) + job("big", "p.b", 2, at=1) + job("small", "p.b", 1, at=2), queues)
    assert played.starts("one-0", "big-0", "small-0") == [3, 13, 5]


def test_maxapplications_holds_back_a_whole_application():
    played = play(job("one") + job("two", at=1), "[{name: a, maxapplications: 1}]")
    assert played.starts("one-0", "two-0") == [3, 13]


@pytest.mark.parametrize(
    ("limit", "starts"),
    [
        ("users: ['*'], maxresources: {vcore: 1}", [3, 13, 5]),
        ("users: [ann], maxapplications: 1", [3, 13, 5]),
        ("groups: [staff], maxresources: {vcore: 1}", [3, 13, 23]),
    ],
)
def test_user_and_group_limits(limit, starts):
    users = ("ann", "ann", "bob")
    jobs = "".join(job(f"j{n}", at=n, more=f"user: {user}, user_groups: [staff]") for n, user in enumerate(users))
    assert play(jobs, f"[{{name: a, limits: [{{{limit}}}]}}]").starts("j0-0", "j1-0", "j2-0") == starts


@pytest.mark.parametrize(("properties", "first"), [("", "high-0"), ("application.sort.priority: disabled", "low-0")])
def test_priority_goes_before_age_unless_switched_off(properties, first):
    jobs = job("hog") + job("low", at=1) + job("high", at=2, pod="priority: 9")
    played = play(jobs, f"[{{name: a, resources: {{max: {{vcore: 1}}}}, properties: {{{properties}}}}}]")
    assert played.starts(first) == [13]


@pytest.mark.parametrize(("policy", "started"), [("fifo", 0), ("fair", 2)])
def test_a_fair_queue_shares_between_applications(policy, started):
    jobs = job("hog", cpu=4) + job("old", at=1, pods=4) + job("new", at=2, pods=4)
    played = play(jobs, f"[{{name: a, properties: {{application.sort.policy: {policy}}}}}]")
    assert played.starts(*(f"new-{n}" for n in range(4))).count(13) == started


@pytest.mark.parametrize(("offset", "started"), [(0, 2), (5, 4)])
def test_queues_take_turns_by_their_usage_unless_one_has_priority(offset, started):
    jobs = job("hog", cpu=4) + job("x", "a", at=1, pods=4) + job("y", "b", at=2, pods=4)
    played = play(jobs, f"[{{name: a}}, {{name: b, properties: {{priority.offset: {offset}}}}}]")
    assert played.starts(*(f"y-{n}" for n in range(4))).count(13) == started


def test_stateaware_starts_one_application_at_a_time_where_the_release_has_it():
    jobs, queues = (
        job("one", runs=20) + job("two", at=1),
        "[{name: a, properties: {application.sort.policy: stateaware}}]",
    )
    assert [play(jobs, queues, release=release).starts("two-0") for release in ("1.5.2", "1.8.0")] == [[23], [4]]


@pytest.mark.parametrize(("policy", "nodes"), [("fair", {"n1", "n2"}), ("binpacking", {"n1"})])
def test_node_sorting(policy, nodes):
    played = play(job("j", pods=2), nodes=(4, 4), partition=f"nodesortpolicy: {{type: {policy}}},")
    assert {pod.node for pod in played.pods.values()} == nodes


def test_selectors_and_taints():
    gpu = "{name: gpu, capacity: {cpu: 9}, labels: {kind: gpu}, taints: [{key: gpu, effect: NoSchedule}]}"
    wanted = "selector: {kind: gpu}"
    jobs = job("plain") + job("shy", pod=wanted) + job("bold", pod=wanted + ", tolerations: [{key: gpu}]")
    played = play(jobs, nodes=(4, gpu))
    assert [played.pods[name].node for name in ("plain-0", "shy-0", "bold-0")] == ["n1", None, "gpu"]


def test_a_reservation_keeps_small_pods_from_starving_a_large_one():
    played = play(job("first", cpu=2) + job("large", cpu=3, at=1) + job("small", at=5), nodes=(4, CLOSED))
    assert played.starts("large-0", "small-0") == [13, 13]


def test_a_gang_starts_only_when_all_of_it_fits():
    played = play(job("hog", cpu=3) + gang("g", 2, at=1))
    assert played.starts("g-0", "g-1") == [14, 14] and len(played.ended("replaced")) == 2


def test_a_soft_gang_goes_on_one_by_one_and_a_hard_one_fails():
    soft, hard = (play(job("hog", cpu=3, runs=0) + gang("g", 2, style, at=1)) for style in ("soft", "hard"))
    assert soft.starts("g-0", "g-1") == [24, 34]
    assert hard.starts("g-0", "g-1") == [None, None] and hard.seconds(hard.pods["g-0"].ended) == 23


def test_unused_placeholders_time_out():
    played = play(gang("g", 4, pods=1, runs=60) + job("late", at=5))
    assert len(played.ended("timed-out")) == 3 and played.starts("late-0") == [22]


@pytest.mark.parametrize(
    "queues",
    [
        "[{name: a, resources: {max: {vcore: 1}}}]",
        "[{name: a, properties: {application.sort.policy: fair}}]",
        "[{name: z}]",
    ],
)
def test_an_application_that_its_queue_cannot_take_is_rejected(queues):
    played = play(gang("g", 2), queues)
    assert played.starts("g-0") == [None] and any(event.kind == "ApplicationRejected" for event in played.events)


def test_preemption_takes_the_youngest_after_the_delay_and_stops_at_the_guarantee():
    hogs = "".join(job(f"hog{n}", at=n, runs=100, pod="grace: 2s") for n in range(4))
    played = play(hogs + job("urgent", "b", at=10, pods=3, runs=200), SHARED % ("", ""))
    assert played.ended("preempted") == ["hog2-0", "hog3-0"]
    assert sorted(played.starts("urgent-0", "urgent-1", "urgent-2")) == [17, 32, 103]


def test_victims_make_up_the_whole_size_of_the_ask():
    played = play(job("hog", pods=3, runs=100) + job("urgent", "b", cpu=2, at=10), SHARED % ("", ""))
    assert len(played.ended("preempted")) == 2 and played.starts("urgent-0") == [15]


def test_the_core_sleeps_after_each_reservation():
    played = play(job("hog", cpu=3, pods=3) + job("large", cpu=2, at=1, pods=3), nodes=(4, 4, 4))
    assert [played.seconds(event) for event in played.events if event.kind == "Reserved"] == [4, 4.1, 4.2]


@pytest.mark.parametrize(
    ("victims", "askers", "victim", "asker", "partition"),
    [
        ("preemption.policy: disabled", "", "", "", ""),
        ("", "preemption.policy: fence", "", "", ""),
        ("priority.offset: 1", "", "", "", ""),
        ("", "", "priority: 1", "", ""),
        ("", "", "", "preempts: false", ""),
        ("", "", "", "", "preemption: {enabled: false},"),
    ],
)
def test_what_forbids_preemption(victims, askers, victim, asker, partition):
    jobs = job("hog", pods=4, runs=100, pod=victim) + job("urgent", "b", at=10, pod=asker)
    assert play(jobs, SHARED % (victims, askers), partition=partition).starts("urgent-0") == [103]


def test_preemption_under_a_full_parent():
    queues = "[{name: p, resources: {max: {vcore: 2}}, queues: %s}]" % (
        SHARED.replace("vcore: 2", "vcore: 1") % ("", "")
    )
    played = play(job("hog", "p.a", pods=2, runs=100) + job("urgent", "p.b", at=10), queues)
    assert len(played.ended("preempted")) == 1 and played.starts("urgent-0") == [15]


def test_a_daemonset_pod_preempts_on_its_node():
    played = play(job("hog", pods=4, runs=100) + job("agent", "b", at=10, pod="required_node: n1"), nodes=(4, CLOSED))
    assert len(played.ended("preempted")) == 1 and played.starts("agent-0") == [13]


def test_steps_change_the_cluster():
    raised = "{partitions: [{name: default, queues: [{name: root, queues: [{name: a}]}]}]}"
    steps = f"""steps:
    - {{do: configure, when: 20s, configuration: {raised}}}
    - {{do: remove-node, node: n1, when: 25s}}
    - {{do: change-node, node: n2, cordoned: false}}"""
    nodes = (2, "{name: n2, capacity: {cpu: 2}, cordoned: true}")
    played = play(job("j", pods=3, runs=0), "[{name: a, resources: {max: {vcore: 1}}}]", nodes, steps)
    assert sorted(played.starts("j-0", "j-1", "j-2")) == [3, 20, 25] and len(played.ended("node-removed")) == 2


def test_what_waits_for_a_pod_that_never_runs_never_comes():
    jobs = job("big", cpu=9, pod="gives_up: 30s") + job("next").replace("arrives: 0.5s", "arrives: after big-0 runs")
    played = play(jobs)
    assert list(played.pods) == ["big-0"] and played.seconds(played.pods["big-0"].ended) == 30.5


def test_a_run_outlasts_its_duration_only_for_pods_that_really_ended():
    jobs = job("hog", cpu=4, runs=50) + job("late", at=1, pod="assumed: %s")
    assert [play(jobs % assumed, more="duration: 20s").starts("late-0") for assumed in ("true", "false")] == [
        [None],
        [53],
    ]


def test_an_ask_reserves_a_node_only_once_it_is_two_seconds_old():
    played = play(job("hog", cpu=3) + job("large", cpu=2, at=1), nodes=(4, CLOSED), release="1.6.3")
    [reserved] = [event for event in played.events if event.kind == "Reserved"]
    assert played.seconds(reserved) - played.seconds(played.pods["large-0"].asked) == 2


def test_preemption_spares_a_pod_that_opts_out_and_then_an_applications_first():
    def victims(young):
        old = job("old", pods=2, runs=100)
        return play(old + young + job("urgent", "b", at=10), SHARED % ("", "")).ended("preempted")

    assert victims(job("young", at=2, pods=2, runs=100)) == ["young-1"]
    assert victims(job("young", at=2, pods=2, runs=100, pod="preemptible: false")) == ["old-1"]
    assert victims(job("young", cpu=2, at=2, runs=100)) == ["old-1"]


@pytest.mark.parametrize(("guarantee", "victims"), [(4, 0), (3, 1)])
def test_preemption_takes_only_from_a_queue_that_is_over_its_guarantee(guarantee, victims):
    queues = SHARED.replace("vcore: 1", f"vcore: {guarantee}") % ("", "")
    played = play(job("hog", pods=4, runs=100) + job("urgent", "b", at=10, pods=2, runs=200), queues)
    assert len(played.ended("preempted")) == victims


@pytest.mark.parametrize(("pod", "kind"), [("", "Allocated"), ("required_node: n1, priority: -1", "Reserved")])
def test_a_young_ask_takes_room_and_a_daemonsets_reserves_its_node_at_once(pod, kind):
    hog = job("hog", cpu=4 if pod else 1)
    played = play(hog + job("young", at=1, pod=pod), nodes=(4, CLOSED), release="1.6.3")
    assert [played.seconds(e) for e in played.events if e.kind == kind and e.application == "young"] == [4]


@pytest.mark.parametrize(
    ("release", "maximum", "victims"),
    [
        ("1.5.2", "{vcore: 4, pods: 4}", []),
        ("1.8.0", "{vcore: 4}", []),
        ("1.8.0", "{vcore: 4, pods: 4}", ["hog-2", "hog-3"]),
        ("1.9.0", "{vcore: 4}", ["hog-2", "hog-3"]),
    ],
)
def test_a_full_parent_fences_preemption_as_the_release_does(release, maximum, victims):
    """Without the fence the core picks the one large victim outside, which frees nothing in the parent."""
    inside = "[{name: a}, {name: b, resources: {guaranteed: {vcore: 2}}}]"
    queues = f"[{{name: p, resources: {{max: {maximum}}}, queues: {inside}}}, {{name: o}}]"
    outside = "- {name: out, queue: root.o, pods: [{name: lead, size: {cpu: 1}, node: n1}, "
    outside += "{name: large, size: {cpu: 2}, node: n2}]}\n"
    jobs = outside + job("hog", "p.a", pods=4, runs=100) + job("urgent", "p.b", cpu=2, at=10)
    assert Played(scenario(jobs, queues, nodes=(1, 2, 4), release=release)).ended("preempted") == victims
