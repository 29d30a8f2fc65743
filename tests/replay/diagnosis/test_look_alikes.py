"""Each fault beside the healthy case that differs from it in one thing."""

import pytest

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedQueue, HealthFailure, PodInfo, QueueSettings


@pytest.mark.parametrize(("seconds", "deadlocked"), [(30, False), (70, True)])
def test_gangs_that_have_only_just_met_are_in_no_deadlock(s, seconds, deadlocked):
    for gang in ("left", "right"):
        s.application(gang)
        s.run(f"{gang}-0", gang, placeholder=True)
        s.ask(f"{gang}-1", gang, placeholder=True)
    s.wait(seconds)
    s.dump(QueueSettings({"vcore": 2000}))
    assert ("fault gang-deadlock/deadlock left right" in s.verdicts()) is deadlocked


@pytest.mark.parametrize(("heard", "found"), [(True, []), (False, ["fault request-backlog/preemption-unheard first"])])
def test_a_victim_may_be_slow_to_go_once_the_shim_has_heard(s, heard, found):
    s.add(e.Preempted, pod=uid("first"), application="app")
    if heard:
        s.add(e.ReleaseRequested, pod=uid("first"), application="app", termination="PREEMPTED_BY_SCHEDULER")
    s.wait(90)
    assert s.verdicts() == found


@pytest.mark.parametrize("passes", [True, False])
def test_a_failed_health_check_ends_with_one_that_passes(s, passes):
    failing = [HealthFailure("Negative resources", about="negative")]
    s.add(e.HealthChecked, failures=failing)
    s.wait(30)
    s.add(e.HealthChecked, failures=[] if passes else failing)
    assert [(found.pattern, found.ongoing) for found in s.findings()] == [("unhealthy", not passes)]


@pytest.mark.parametrize(("foreign", "patterns"), [(4000, []), (1000, ["unhealthy"])])
def test_the_health_check_may_fail_for_a_node_that_is_over_committed(s, foreign, patterns):
    agent = {"node": "n1", "pod": uid("agent"), "resource": {"vcore": foreign}}
    s.add(e.ForeignPodAdded, **agent)
    s.add(e.HealthChecked, failures=[HealthFailure("Negative resources", about="negative", names=["n1"])])
    s.add(e.ForeignPodRemoved, **agent)
    assert [found.pattern for found in s.findings()] == patterns


def test_a_parent_whose_children_are_gone_is_not_taken_for_a_leaf(s):
    s.wait(20)
    s.dump().queues.append(DumpedQueue("root.adhoc", QueueSettings(), admitted=["gone"], is_empty_parent=True))
    assert s.verdicts() == []


@pytest.mark.parametrize(("age", "found"), [(1, []), (30, ["fault occupied-mismatch/foreign-pod-missed n1"])])
def test_a_foreign_pod_that_has_just_come_need_not_be_counted(s, age, found):
    s.wait(60)
    dump = s.dump()
    came = dump.time - age * 10**9
    dump.cached_pods.append(
        PodInfo(uid("agent"), "ns/agent", node="n1", phase="Running", resource={"vcore": 5}, changed=came)
    )
    assert s.verdicts() == found


@pytest.mark.parametrize(("placed", "found"), [(False, []), (True, ["fault pod-without-ask/gang-stalled member"])])
def test_a_member_waits_rightly_while_a_placeholder_is_unplaced(placed, found):
    s = Scenario()
    s.add(e.ApplicationAdded, application="gang")
    s.add(e.PodAdded, pod=uid("member"), application="gang", alias="ns/member")
    s.add(e.ApplicationSubmitted, application="gang")
    s.add(e.ApplicationPlaced, application="gang", queue="root.a")
    s.add(e.ShimApplicationMoved, application="gang", trigger="AcceptApplication", inferred=True)
    s.move("gang", "New", "Accepted")
    (s.run if placed else s.ask)("tg-0", "gang", placeholder=True)
    s.wait(100)
    assert [verdict for verdict in s.verdicts() if "pod-without-ask" in verdict] == found


def test_a_pod_from_before_the_log_was_not_missed_by_it(s):
    s.wait(100)
    s.dump().cached_pods.append(PodInfo(uid("old"), "ns/old", True, "app", phase="Pending", created=1))
    assert s.verdicts() == ["warning pod-without-ask/unknown-to-core old"]


def test_a_task_that_fails_after_it_was_allocated_failed_to_bind(s):
    s.ask("second")
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.task("second", "Scheduling", "Allocated")
    s.task("second", "Allocated", "Failed")
    s.release("second")
    s.wait(20)
    assert s.verdicts() == ["warning pod-without-ask/bind-failed second"]


def test_a_fault_of_one_run_does_not_explain_one_of_the_next(s):
    s.task("first", "Bound", "Completed")
    s.wait(20)
    s.start()
    s.application()
    s.submit("unheard")
    s.wait(20)
    assert [(found.rule, found.cause) for found in s.findings()] == [
        ("request-backlog", 1),
        ("allocation-without-pod", 2),
    ]


def test_only_a_node_that_stood_still_takes_its_capacity_from_a_dump(s):
    s.wait(20)
    dump = s.events.pop(s.events.index(s.dump()))
    s.add(e.NodeResized, node="n1", capacity={"vcore": 8000, "pods": 100})
    dump.seq += 1
    s.events.append(dump)
    assert (s.state().nodes["n1"].capacity["vcore"], s.verdicts()) == (8000, [])
