"""What decides between a fault, a warning and nothing, one condition at a time."""

import pytest

from support.scenario import CPU, Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import HealthFailure


def misses_its_pod(s):
    s.add(e.AskWaiting, pod=uid("ghost"), application="app", cause="pod-unknown", reason="pod not found")


def old_ask(s):
    s.add(e.AskAdded, pod=uid("ghost"), application="app", resource=CPU)
    s.wait(20)
    misses_its_pod(s)


def test_an_old_ask_that_misses_its_pod_is_proven_dead_once_that_goes_on(s):
    old_ask(s)
    s.wait(2)
    misses_its_pod(s)
    assert s.verdicts() == ["warning ask-without-pod/pod-unknown " + uid("ghost")[:8]]
    s.wait(11)
    misses_its_pod(s)
    assert [(found.severity, found.basis) for found in s.findings()] == [("fault", "stated")]


@pytest.mark.parametrize(("shim_knows", "severity"), [(False, "fault"), (True, "warning")])
def test_in_an_excerpt_one_miss_is_proof_unless_the_shim_still_had_the_pod(s, shim_knows, severity):
    s.add(e.Gap, certain=True)
    if shim_knows:
        s.submit("ghost")
    old_ask(s)
    assert [found.severity for found in s.findings() if found.rule == "ask-without-pod"] == [severity]


@pytest.mark.parametrize(
    ("kind", "seconds", "found"),
    [(e.TaskFailed, 2, []), (e.TaskFailed, 11, ["task-failed"]), (e.BindFailed, 2, ["bind-failed"])],
)
def test_a_failed_task_gets_its_grace_but_a_failed_binding_is_told_at_once(s, kind, seconds, found):
    s.submit("unlucky")
    s.add(kind, pod=uid("unlucky"), application="app", reason="no")
    s.task("unlucky", "Scheduling", "Failed")
    s.wait(seconds)
    findings = s.findings()
    assert [finding.pattern for finding in findings] == found
    assert [f.first.text for f in findings] == [
        f"the {'binding' if kind is e.BindFailed else 'task'} of unlucky fails: no"
    ] * len(found)


def test_a_binding_that_fails_by_name_is_that_pods_and_no_other(s):
    for name in ("named", "later"):
        s.ask(name)
        s.add(e.Allocated, pod=uid(name), application="app", node="n1")
        s.task(name, "Scheduling", "Allocated")
    s.add(e.BindFailed, alias="ns/named", reason="500")
    s.add(e.BindFailed, alias="ns/first", reason="500")
    assert [pod.short for pod in s.state().pods.values() if pod.failed_at] == ["named"]


@pytest.mark.parametrize(("seconds", "found"), [(5, []), (11, ["charge-outlives-allocation"])])
def test_a_release_gets_its_grace_to_reach_the_node(s, seconds, found):
    s.run("second")
    s.task("first", "Bound", "Completed")
    s.add(e.ReleaseReceived, pod=uid("first"), application="app")
    s.wait(seconds)
    assert [finding.pattern for finding in s.findings()] == found


@pytest.mark.parametrize(
    ("names", "blamed"), [({}, "other"), ({"pod": uid("first")}, "app"), ({"application": "app"}, "app")]
)
def test_a_negative_total_is_laid_to_what_the_line_names_or_else_the_last_pod(s, names, blamed):
    s.application("other")
    s.run("last", "other")
    s.add(e.Notice, message="negative", meaning="negative-total", **names)
    assert s.verdicts() == [f"fault ledger-mismatch/negative {blamed}"]


def test_the_health_checks_orphan_is_excused_while_it_replaces_a_placeholder(s):
    s.run("holder", placeholder=True)
    s.ask("real")
    s.add(e.ReplacementStarted, pod=uid("real"), peer=uid("holder"), application="app")
    for _ in range(2):
        s.add(e.HealthChecked, failures=[HealthFailure("orphans", about="orphan", names=[uid("real")])])
        s.wait(15)
    assert s.verdicts() == []


@pytest.mark.parametrize(("recovering", "found"), [(True, ["warning"]), (False, [])])
def test_a_rejection_is_suspect_only_for_an_application_from_before_the_start(recovering, found):
    s = Scenario("1.5.2")
    s.add(e.RecoveryStarted if recovering else e.Heartbeat)
    s.add(e.ApplicationAdded, application="app")
    s.add(e.ApplicationRejected, application="app", reason="no queue")
    assert [finding.severity for finding in s.findings()] == found


def test_a_rejection_after_a_restart_is_not_suspect_if_the_log_before_it_shows_no_pod_running():
    s = Scenario("1.5.2")
    s.wait(5)
    s.start()
    s.add(e.RecoveryStarted)
    s.add(e.ApplicationAdded, application="app")
    s.add(e.ApplicationRejected, application="app", reason="no queue")
    assert s.findings() == []


def test_a_crash_blames_a_swap_only_if_one_had_begun(s):
    s.wait(5)
    s.add(e.AllocationRecovered, pod=uid("old"), application="app", node="n1", placeholder=True)
    s.application("bystander")
    crash = s.add(e.ProcessCrashed, message="panic")
    [finding] = [finding for finding in s.findings() if finding.rule == "crash"]
    assert (finding.summary, finding.first.seq) == ("the scheduler crashed", crash.seq)
    assert uid("old") in finding.subjects
