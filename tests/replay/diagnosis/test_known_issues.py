"""The patterns that name a mechanism in YuniKorn's source, and the releases that each is claimed for."""

import pytest

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings


@pytest.mark.parametrize(
    ("since", "until", "bases"),
    [
        ("1.7.0", "1.8.0", ["same pattern and release"]),
        ("1.8.0", "1.9.0", ["same pattern, if the release is 1.3.0 to 1.8.0"]),
        ("1.9.0", "1.9.0", []),
    ],
)
def test_a_ticket_is_claimed_only_as_far_as_the_release_is_known(since, until, bases):
    s = Scenario(None)
    s.add(e.ReleaseIdentified, since=since, until=until)
    s.add(e.ApplicationAdded, application="app")
    s.add(e.PodAdded, pod=uid("brief"), application="app")
    s.task("brief", "New", "Completed")
    s.add(e.ApplicationSubmitted, application="app")
    s.add(e.ApplicationPlaced, application="app", queue="root.a")
    s.add(e.ShimApplicationMoved, application="app", trigger="AcceptApplication", inferred=True)
    s.wait(100)
    [finding] = s.findings()
    assert [issue.basis for issue in finding.upstream] == bases


def gang(release, placed=True):
    s = Scenario(release)
    s.application("gang")
    (s.run if placed else s.ask)("tg-0", "gang", placeholder=True)
    return s


def test_a_soft_gang_with_no_pod_left_stays_accepted():
    s = gang("1.8.0")
    s.add(e.PlaceholdersTimedOut, application="gang", style="Soft")
    s.move("gang", "Accepted", "Resuming")
    s.add(e.ReleaseRequested, pod=uid("tg-0"), application="gang", termination="TIMEOUT")
    s.task("tg-0", "Bound", "Completed", "gang")
    s.release("tg-0", "gang")
    s.move("gang", "Resuming", "Accepted")
    s.wait(100)
    assert s.verdicts() == ["fault application-state/lingers-resumed gang"]


def test_a_gang_that_fails_in_mid_recovery_stays_charged_to_its_node():
    s = Scenario("1.4.0")
    s.application("gang")
    s.run("member", "gang")
    s.move("gang", "Running", "Failing")
    s.move("gang", "Failing", "Failed")
    s.add(e.ApplicationLeftQueue, application="gang")
    s.wait(100)
    [finding] = [found for found in s.findings() if found.rule == "ledger-mismatch"]
    assert (finding.severity, finding.pattern) == ("fault", "failed-with-allocations")
    assert finding.upstream[0].fixed_in == "1.5.0"


@pytest.mark.parametrize(
    ("ran_before", "found"), [(True, ["warning application-state/failed-on-restart gang"]), (False, [])]
)
def test_a_restart_times_out_a_running_hard_gang(ran_before, found):
    s = Scenario()
    s.application("gang")
    s.run("member" if ran_before else "another", "gang")
    s.start()
    s.application("gang")
    s.add(e.PodAdded, pod=uid("member"), application="gang")
    s.add(e.PlaceholdersTimedOut, application="gang", style="Hard")
    s.add(e.ShimApplicationMoved, application="gang", trigger="FailApplication", inferred=True)
    s.add(e.PodFailed, alias="member")
    assert s.verdicts() == found
    assert [finding.remedy.action for finding in s.findings()] == ["resubmit"] * ran_before


def test_a_placeholder_that_its_running_gang_never_submits_is_only_a_warning(s):
    s.add(e.PodAdded, pod=uid("tg-0"), application="app")
    s.add(e.PlaceholderBound, application="app")
    s.wait(100)
    s.dump().cached_pods[-1].placeholder = True
    assert [(found.severity, found.pattern) for found in s.findings()] == [("warning", "placeholder-stranded")]


@pytest.mark.parametrize(("maximum", "found"), [(2000, []), (1999, ["warning queue-over-maximum/over root.a"])])
def test_a_queue_over_its_maximum(s, maximum, found):
    s.run("second")
    s.wait(5)
    s.dump(QueueSettings({"vcore": maximum}))
    assert s.verdicts() == found


def test_recovery_lets_a_new_pod_overtake_a_running_one(s):
    s.start()
    s.application("eager")
    s.run("new", "eager")
    s.application()
    s.submit("first")
    s.add(e.RunningPodFound, pod=uid("first"), application="app", node="n1", resource={"vcore": 1000})
    s.add(e.AllocationRecovered, pod=uid("first"), application="app", node="n1", placeholder=False)
    s.wait(5)
    s.dump(QueueSettings({"vcore": 1000}))
    [finding] = [found for found in s.findings() if found.rule == "queue-over-maximum"]
    assert (finding.pattern, finding.summary) == (
        "in-recovery",
        "root.a is over its maximum (2 of 1 CPU) since the restart",
    )


@pytest.mark.parametrize("rolled_back", [True, False])
def test_a_binding_that_is_rolled_back_abandons_no_pod(s, rolled_back):
    s.ask("second")
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.task("second", "Scheduling", "Allocated")
    s.add(e.BindFailed, alias="ns/second", reason="timeout")
    if rolled_back:
        s.add(e.BindFailed, pod=uid("second"), application="app", final=False)
        s.add(e.AllocationRolledBack, pod=uid("second"), application="app")
    else:
        s.task("second", "Allocated", "Failed")
        s.release("second")
    s.wait(20)
    assert s.verdicts() == ([] if rolled_back else ["warning pod-without-ask/bind-failed second"])
    assert s.state().pods[uid("second")].phase == ("pending" if rolled_back else None)
    assert s.state().nodes["n1"].allocated["vcore"] == 1000


def test_a_gang_that_could_never_fit_is_not_in_a_deadlock(s):
    for name in ("left", "right"):
        s.application(name)
        s.run(f"{name}-0", name, size={"vcore": 500}, placeholder=True)
        s.ask(f"{name}-1", name, size={"vcore": 3000}, placeholder=True)
    s.wait(70)
    s.dump(QueueSettings({"vcore": 2000}))
    assert s.verdicts() == ["warning starved-ask/too-large left-1 right-1"]


@pytest.mark.parametrize("core_is_quicker", [False, True])
def test_a_pod_that_is_placed_again_after_a_rollback_has_lost_no_line(s, core_is_quicker):
    second = {"pod": uid("second"), "application": "app"}
    s.node("n2")
    s.ask("second")
    s.add(e.Allocated, node="n1", **second)
    s.task("second", "Scheduling", "Allocated")
    s.add(e.BindFailed, final=False, **second)
    steps = [(e.AllocationRolledBack, {}), (e.Allocated, {"node": "n2"})]
    for kind, fields in reversed(steps) if core_is_quicker else steps:
        s.add(kind, **second, **fields)
    s.task("second", "Scheduling", "Allocated")
    s.task("second", "Allocated", "Bound")
    s.wait(20)
    conclusions = s.conclusions()
    assert (conclusions.findings, conclusions.runs[0].completeness.missing) == ([], 0)
    assert s.state().pods[uid("second")].on_node == "n2"


@pytest.mark.parametrize("is_subtracted", [False, True])
@pytest.mark.parametrize("removal_is_seen", [False, True])
def test_a_node_that_registers_again_loses_count_of_its_foreign_pods(s, removal_is_seen, is_subtracted):
    agent = {"pod": uid("agent"), "node": "n2", "resource": {"vcore": 500}}
    if removal_is_seen:
        s.node("n2")
        s.add(e.ForeignPodAdded, **agent)
        s.add(e.NodeRemoved, node="n2")
    s.node("n2")
    s.add(e.OrphanAdopted, node="n2", alias="ns/agent")
    warning = s.add(e.Notice, pod=uid("agent"), meaning="foreign-uncharged")
    s.wait(20)
    if is_subtracted:
        s.add(e.ForeignPodRemoved, **agent)
    conclusions = s.conclusions()
    [fault] = conclusions.faults
    assert (fault.pattern, fault.labels, fault.first.seq) == ("uncounted-after-return", ["n2"], warning.seq)
    assert ("negative" in fault.summary, len(fault.upstream)) == (is_subtracted, 1)
    assert conclusions.runs[0].completeness.missing == 0


@pytest.mark.parametrize("returns", [True, False])
def test_up_to_1_4_a_negative_total_is_put_down_to_the_node_s_return_only_if_it_returned(returns):
    s = Scenario("1.4.0")
    s.node("n2")
    if returns:
        s.add(e.OccupiedReported, node="n2", occupied={"vcore": 500})
        s.add(e.NodeRemoved, node="n2")
        s.node("n2")
    s.add(e.OccupiedReported, node="n2", occupied={"vcore": -500})
    [fault] = s.conclusions().faults
    assert (fault.pattern, len(fault.upstream)) == (("uncounted-after-return", 1) if returns else ("negative", 0))


@pytest.mark.parametrize(("waited", "pattern"), [(0, "left-by-application"), (20, "never-submitted")])
def test_a_pod_that_arrives_just_before_its_application_completes_is_dropped_with_it(waited, pattern):
    s = Scenario("1.8.0")
    s.application()
    s.move("app", "Accepted", "Completing")
    s.add(e.PodAdded, pod=uid("late"), application="app")
    s.wait(waited)
    s.move("app", "Completing", "Completed")
    s.wait(70)
    assert [finding.pattern for finding in s.findings()] == [pattern]


def reserving_gang():
    s = Scenario("1.4.0")
    s.add(e.ApplicationAdded, application="app")
    s.add(e.ApplicationSubmitted, application="app")
    s.add(e.ApplicationPlaced, application="app", queue="root.a")
    for trigger in ("AcceptApplication", "TryReserve"):
        s.add(e.ShimApplicationMoved, application="app", trigger=trigger, inferred=True)
    s.move("app", "New", "Accepted")
    return s


def test_a_gang_whose_placeholder_is_deleted_waits_for_nothing():
    s = reserving_gang()
    s.add(e.PodAdded, pod=uid("member"), application="app")
    s.run("tg-0", placeholder=True)
    s.run("tg-1", placeholder=True)
    deleted = s.add(e.PodEnded, pod=uid("tg-1"))
    s.task("tg-1", "Bound", "Completed")
    s.release("tg-1")
    s.wait(100)
    [found] = s.findings()
    assert (found.pattern, found.first.seq, len(found.upstream)) == ("placeholder-lost", deleted.seq, 1)


def test_a_pod_that_waits_for_its_gang_is_dropped_when_the_application_completes():
    s = reserving_gang()
    s.move("app", "Accepted", "Completing")
    s.add(e.PodAdded, pod=uid("late"), application="app")
    s.wait(30)
    s.move("app", "Completing", "Completed")
    s.wait(70)
    assert [finding.pattern for finding in s.findings()] == ["left-by-application"]


@pytest.mark.parametrize(("required", "pattern"), [("n1", "behind-reservation"), ("gone", "behind-missing-node")])
def test_one_pod_of_a_daemon_set_holds_up_those_for_other_nodes(required, pattern):
    s = Scenario("1.4.0")
    s.node("n2")
    s.application()
    s.run("filler", size={"vcore": 4000})
    s.ask("on-n1")
    if required == "n1":
        s.add(e.Reserved, pod=uid("on-n1"), node="n1")
    s.ask("on-n2")
    s.wait(70)
    dump = s.dump()
    for claim, node in zip(dump.applications[0].asks, (required, "n2"), strict=True):
        claim.required_node = node
    s.wait(70)
    [found] = s.conclusions().faults
    assert (found.pattern, found.keys, found.known_issues[0]) == (pattern, [uid("on-n2")], "YUNIKORN-2976")


@pytest.mark.parametrize(("preemptors", "tickets"), [(["first"], []), (["first", "second"], ["YUNIKORN-3003"])])
def test_a_wrong_total_of_victims_is_the_known_issue_only_if_one_was_chosen_twice(preemptors, tickets):
    s = Scenario("1.4.0")
    s.application()
    s.run("stays")
    s.run("victim")
    for name in preemptors:
        s.add(e.Preempted, pod=uid("victim"), application="app", peer=uid(name))
    s.add(e.PodEnded, pod=uid("victim"))
    s.task("victim", "Bound", "Completed")
    s.release("victim")
    s.wait(20)
    for queue in s.dump().queues:
        queue.preempting = {"vcore": 1000}
    [found] = s.findings()
    assert (found.pattern, found.known_issues) == ("queue-preempting", tickets)


@pytest.mark.parametrize(("reload_ends", "tickets"), [(False, ["YUNIKORN-2630"]), (True, [])])
def test_an_ask_that_meets_a_reload_which_never_ends_is_the_known_deadlock(reload_ends, tickets):
    s = Scenario("1.4.0")
    s.application()
    s.wait(20)
    s.submit("first")
    s.add(e.SettingsReloaded)
    if reload_ends:
        s.add(e.ConfigurationReloaded)
    s.wait(20)
    [found] = s.findings()
    assert (found.pattern, found.known_issues) == ("ask-unanswered", tickets)


@pytest.mark.parametrize(("is_overtaken", "tickets"), [(True, ["YUNIKORN-2329"]), (False, [])])
def test_an_ask_that_reaches_the_core_after_its_pod_has_ended_was_overtaken(is_overtaken, tickets):
    s = Scenario("1.4.0")
    s.application()
    s.submit("first")
    steps = [(e.AskAdded, {"resource": {"vcore": 1000}}), (e.PodEnded, {})]
    for kind, fields in reversed(steps) if is_overtaken else steps:
        s.add(kind, pod=uid("first"), application="app", **fields)
    s.task("first", "Scheduling", "Completed")
    s.wait(20)
    [found] = s.findings()
    assert (found.rule, found.known_issues) == ("ask-without-pod", tickets)


@pytest.mark.parametrize(("swapped_after", "is_known"), [(0, True), (5, False)])
def test_a_node_s_wrong_total_is_the_known_race_only_if_a_swap_met_its_caching(swapped_after, is_known):
    s = gang("1.4.0")
    s.ask("member", "gang")
    s.add(e.Notice, node="n1", meaning="node-followed")
    s.wait(swapped_after)
    s.add(e.ReplacementStarted, pod=uid("member"), application="gang", peer=uid("tg-0"))
    s.add(e.PodEnded, pod=uid("tg-0"))
    s.task("tg-0", "Bound", "Completed", "gang")
    s.add(e.ReplacementConfirmed, pod=uid("tg-0"), application="gang")
    s.add(e.PlaceholderReplaced, pod=uid("tg-0"), node="n1")
    s.task("member", "Scheduling", "Allocated", "gang")
    s.task("member", "Allocated", "Bound", "gang")
    s.wait(20)
    [node] = s.dump().nodes
    node.allocated = {"vcore": 2000, "pods": 2}
    [found] = [found for found in s.findings() if found.pattern == "node-total"]
    assert bool(found.upstream) == is_known


@pytest.mark.parametrize(
    ("release", "reason", "tickets"),
    [
        ("1.5.2", "application 'app' rejected, cannot create queue 'root.a'", [["YUNIKORN-2498"]]),
        ("1.8.0", "application 'app' rejected, cannot create queue 'root.a'", []),
        ("1.5.2", "queue root.a cannot fit application app: task group request map[vcore:3] larger than max", [[]]),
        ("1.8.0", "queue root.a cannot run application app with task group request: unsupported sort type", [[]]),
    ],
)
def test_a_rejection_on_restart_is_known_by_its_reason(release, reason, tickets):
    s = Scenario(release)
    s.application()
    s.run("first")
    s.start()
    s.add(e.PodAdded, pod=uid("first"), application="app")
    s.add(e.ApplicationRejected, application="app", reason=reason)
    [found] = s.findings()
    assert (found.pattern, [issue.tickets for issue in found.upstream]) == ("rejected-on-restart", tickets)


@pytest.mark.parametrize(
    ("then", "severities"),
    [("nothing", ["warning"]), ("a dump", ["fault"]), ("it ends", []), ("it terminates", []), ("more tries", [])],
)
def test_a_victim_whose_deletion_fails_stays(s, then, severities):
    s.add(e.ReleaseRequested, pod=uid("first"), application="app", termination="PREEMPTED_BY_SCHEDULER")
    failure = s.add(e.Notice, alias="ns/first", meaning="deletion-failed", count=12 if then == "more tries" else 1)
    if then == "it ends":
        s.task("first", "Bound", "Completed")
        s.release("first")
        s.move("app", "Running", "Completing")
        s.wait(30)
        s.move("app", "Completing", "Completed")
    s.wait(70)
    if then in ("a dump", "it terminates"):
        s.dump().cached_pods[0].deleted = failure.time if then == "it terminates" else 0
    findings = s.findings()
    assert [found.severity for found in findings] == severities
    assert all((found.first.seq, len(found.upstream)) == (failure.seq, 1) for found in findings)


@pytest.mark.parametrize("is_orphan", [True, False])
def test_a_pod_that_was_not_recovered_is_the_known_issue_only_if_its_node_was_absent(is_orphan):
    s = Scenario("1.4.0")
    s.application()
    s.add(e.PodAdded, pod=uid("first"), application="app", state="Bound")
    if is_orphan:
        s.add(e.Notice, pod=uid("first"), meaning="node-missing")
    s.wait(70)
    [found] = [found for found in s.findings() if found.rule == "pod-without-ask"]
    assert (found.pattern, bool(found.upstream)) == ("not-recovered", is_orphan)


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_gang_that_is_completed_by_its_last_swap_leaves_the_real_pod_on_its_node(has_ended):
    s = gang("1.8.0")
    s.start_running("gang")
    s.ask("member", "gang")
    s.add(e.ReplacementStarted, pod=uid("member"), application="gang", peer=uid("tg-0"))
    if has_ended:
        s.add(e.PodEnded, pod=uid("member"))
    s.move("gang", "Running", "Completing")
    s.add(e.PodEnded, pod=uid("tg-0"))
    s.task("tg-0", "Bound", "Completed", "gang")
    s.add(e.ReplacementConfirmed, pod=uid("tg-0"), application="gang")
    s.move("gang", "Completing", "Completed")
    completed = s.events[-1]
    s.add(e.PlaceholderReplaced, pod=uid("tg-0"), node="n1")
    s.add(e.ApplicationLeftQueue, application="gang")
    s.wait(20)
    [found] = [found for found in s.findings() if found.rule == "ledger-mismatch"]
    assert (found.pattern, found.first.seq, len(found.upstream)) == ("completed-in-swap", completed.seq, 1)


@pytest.mark.parametrize(
    ("order", "pattern"), [(["pinned", "free"], "behind-reservation"), (["free", "pinned"], "fits")]
)
def test_a_pod_that_requires_a_full_node_holds_up_only_the_later_pods_of_its_application(order, pattern):
    s = Scenario("1.4.0")
    s.node("n2")
    s.application()
    s.run("filler", size={"vcore": 4000})
    for name in order:
        s.ask(name)
    s.add(e.Reserved, pod=uid("pinned"), node="n1")
    s.wait(70)
    s.dump().applications[0].asks[order.index("pinned")].required_node = "n1"
    s.wait(70)
    [found] = s.conclusions().faults
    assert (found.pattern, found.keys) == (pattern, [uid("free")])
