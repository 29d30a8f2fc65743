"""Where only a total is wrong, the lives that add up to the difference are found, and no others."""

import pytest

from support.scenario import uid
from support.traffic import Traffic, size
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings, Usage
from ykreplay.eventstore.model.resources import minus, total
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.causes import reading


@pytest.fixture
def t():
    traffic = Traffic()
    traffic.lives(30)
    return traffic


def lose_node(t, *millicores, queue="root.a"):
    """Gives the pods' names, and the event that removes their node."""
    node = f"spot-{len(t.events)}"
    capacity = t.state().capacity
    t.node(node, cpus=100)
    names = [t.begin(millicores=amount, node=node, queue=queue) for amount in millicores]
    removal = t.add(e.NodeRemoved, node=node)
    t.add(e.ClusterResized, capacity=capacity)
    for name in names:
        t.add(e.AllocationReleased, pod=uid(name), application=f"app-{name}", termination="NODE_REMOVED")
    for name in names:
        t.end(name, "Deleted")
    return names, removal


def test_pods_that_lost_their_node_account_for_a_queue_that_was_not_credited(t):
    names, removal = lose_node(t, 500, 2000)
    t.lives(5)
    t.dump_with_excess(size(500), size(2000))
    [finding] = t.findings()
    explanation = finding.explanation
    assert (explanation.status, explanation.trigger) == ("inferred", "the node of a pod is removed")
    assert explanation.culprits == [uid(name) for name in names]
    assert (finding.first.seq, finding.first.inferred) == (removal.seq, True)
    assert "2 of 2, against 0 of 35 other pods" in explanation.text
    assert set(explanation.culprits) < set(finding.subjects)


def test_a_total_that_is_too_small_is_accounted_for_alike(t):
    _, removal = lose_node(t, 500, 2000)
    for _ in range(3):
        t.begin(millicores=3000)
    t.dump_with_excess(minus({}, total(size(500), size(2000))))
    assert t.findings()[0].first.seq == removal.seq


def test_a_step_that_is_made_twice_is_marked_at_the_second_time(t):
    victim = t.begin(millicores=2000)
    _, second, _ = (t.add(e.Preempted, pod=uid(victim), peer=uid("other")) for _ in range(3))
    t.end(victim, "Deleted")
    t.dump_with_excess(size(2000), size(2000), ledger="preempting")
    [finding] = t.findings()
    assert finding.first.seq == second.seq
    assert f"{victim} is preempted again, 3 times in all" in finding.explanation.text
    assert finding.remedy.action == "look"
    assert finding.advice.endswith("Expect it again whenever a pod is preempted again.")


def test_a_property_is_marked_where_the_first_pod_with_it_left(t):
    names = [t.begin(millicores=amount) for amount in (700, 1100, 1300)]
    left = len(t.events)
    for name in names:
        t.end(name)
    running = t.begin()
    t.dump_with_excess(*(t.sizes[name] for name in names))
    with_init = {name: {"init_containers": 1} for name in names}
    t.list_pods(**with_init, **{running: {"init_containers": 1, "phase": "Running"}})
    [finding] = t.findings()
    assert finding.explanation.trigger == "a pod has init containers"
    assert type(t.events[finding.first.seq - 1]) is e.AllocationReleased
    assert left < finding.first.seq <= left + 4
    assert finding.explanation.still_there == [running]
    assert f"That is already so for {running}." in finding.advice


def test_an_application_that_comes_back_accounts_for_a_count_and_takes_the_starved_pods_under_it(t):
    name = t.begin()
    t.move(f"app-{name}", "Running", "Completing")
    back = t.add(e.ApplicationMoved, application=f"app-{name}", from_state="Completing", to_state="Running")
    t.end(name)
    t.application("late")
    t.ask("waiter", "late")
    t.wait(90)
    dump = t.dump(QueueSettings(max_applications=1))
    for queue in dump.queues:
        queue.running = 1
    count, starved = t.findings()
    assert (count.pattern, count.first.seq, count.remedy.action) == ("running-count", back.seq, "restart")
    assert (starved.rule, starved.cause, starved.explanation) == ("starved-ask", count.number, None)


def test_pods_with_nothing_in_common_are_not_blamed_although_they_add_up(t):
    first, second = t.names[3], t.names[17]
    t.dump_with_excess(t.sizes[first], t.sizes[second])
    [finding] = t.findings()
    assert (finding.explanation.status, finding.explanation.culprits) == ("unknown", [])
    assert wording.cause(finding).startswith("Cause unknown: ")


def test_two_groups_that_fit_alike_leave_the_cause_unknown(t):
    lose_node(t, 500, 2000)
    for amount in (1000, 1500):
        t.end(t.begin(millicores=amount), "Failed")
    t.dump_with_excess(size(500), size(2000))
    assert t.findings()[0].explanation.status == "unknown"


def test_a_trait_that_left_another_queue_right_is_not_blamed_on_thin_grounds(t):
    lose_node(t, 1000)
    t.add(e.QueueAdded, queue="root.b")
    lose_node(t, 500, queue="root.b")
    t.dump_with_excess(size(1000))
    assert t.findings()[0].explanation.status == "unknown"


def test_an_earlier_dump_bounds_the_stretch_and_clears_what_came_before_it(t):
    lose_node(t, 500, 2000)
    right = t.dump_with_excess()
    t.lives(10)
    wrong = t.dump_with_excess(size(500), size(2000))
    t.lives(3)
    t.dump_with_excess(size(500), size(2000))
    explanation = t.findings()[0].explanation
    assert (explanation.status, explanation.since.seq, explanation.until.seq) == ("unknown", right.seq, wrong.seq)


def test_a_refusal_that_only_the_drift_explains_bounds_it_sooner_than_the_dump(t):
    t.wait(10)
    t.application("late")
    t.ask("waiter", "late", size(3000))
    refusal = t.add(e.AskWaiting, pod=uid("waiter"), cause="queue")
    t.dump_with_excess(size(1234), settings=QueueSettings({"vcore": 4000}))
    [finding] = t.findings()
    assert finding.explanation.until.seq == finding.first.seq == refusal.seq


def test_a_user_who_is_charged_too_much_is_accounted_for(t):
    _, removal = lose_node(t, 500, 2000)
    for event in t.events:
        if isinstance(event, e.AskAdded):
            event.user = "ann"
    t.dump_with_excess()
    t.add(e.UsageListed, origin="snapshot", usages=[Usage("root.a", "ann", resource=total(size(500), size(2000)))])
    [finding] = t.findings()
    assert (finding.pattern, finding.severity, finding.first.seq) == ("user-total", "warning", removal.seq)


def test_a_foreign_pod_that_is_subtracted_twice_is_found_without_its_name():
    t = Traffic("1.4.0")
    for amount in (100, 200, 300):
        t.add(e.ForeignPodAdded, node="n1", resource=size(amount))
        t.add(e.ForeignPodRemoved, node="n1", resource=size(amount))
    again = t.add(e.ForeignPodRemoved, node="n1", resource=size(200))
    t.dump_with_excess()
    [finding] = t.findings()
    assert (finding.rule, finding.first.seq, finding.explanation.status) == ("occupied-mismatch", again.seq, "inferred")
    assert finding.subjects == ["n1"]


@pytest.mark.parametrize("seed", range(3))
def test_differences_made_of_arbitrary_pods_are_seldom_given_a_cause(seed):
    t = Traffic(seed=seed)
    for _ in range(4):
        t.lives(8)
        t.end(t.begin(), "Failed")
        lose_node(t, t.random.choice([250, 1000, 3000]))
    dump = t.dump_with_excess()
    named = 0
    for _ in range(15):
        excess = total(*(t.sizes[name] for name in t.random.sample(t.names, t.random.randint(1, 6))))
        for queue in dump.queues:
            queue.allocated = excess
        named += t.findings()[0].explanation.status == "inferred"
    assert named <= 1


def test_a_resource_that_few_pods_have_accounts_for_their_applications_totals(t):
    names = []
    t.add(e.NodeAdded, node="accelerated", capacity={"vcore": 9000, "pods": 9, "gpu": 2})
    for _ in range(2):
        names.append(t.begin(node="accelerated"))
        next(event for event in reversed(t.events) if isinstance(event, e.AskAdded)).resource |= {"gpu": 1}
        t.add(e.PodEnded, pod=uid(names[-1]), phase="Succeeded")
        t.release(names[-1], f"app-{names[-1]}")
    dump = t.dump_with_excess()
    for application in dump.applications[-2:]:
        application.used = {"gpu": 1}
    [finding] = t.findings()
    assert (finding.explanation.trigger, finding.explanation.culprits) == ("a pod asks for gpu", list(map(uid, names)))


def test_a_long_stretch_is_narrowed_to_the_queue_and_gives_the_same_culprits(t, monkeypatch):
    names, removal = lose_node(t, 500, 2000)
    t.add(e.QueueAdded, queue="root.b")
    t.lives(20, queue="root.b")
    t.dump_with_excess(size(500), size(2000))
    monkeypatch.setattr(reading, "SHORT", 100)
    monkeypatch.setattr(reading, "SAMPLE", 50)
    [finding] = t.findings()
    assert (finding.first.seq, finding.explanation.culprits) == (removal.seq, list(map(uid, names)))
