"""One cause is one group, and what is still going on comes first."""

import replay
from support.scenario import uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis import wording


def leak(s, name, application="app"):
    s.task(name, "Bound", "Completed", application)
    s.wait(20)


def test_a_repeat_that_a_restart_cured_is_apart_from_one_that_goes_on(s):
    leak(s, "first")
    restart = len(s.events) + 1
    s.start()
    s.application()
    s.run("second")
    leak(s, "second")
    s.wait(300)
    live, healed = s.findings()
    assert (live.labels, live.ongoing, live.remedy.action) == (["second"], True, "restart")
    assert (healed.labels, healed.ongoing, healed.remedy.action) == (["first"], False, "none")
    assert (healed.lasted // SECOND, healed.healed_by.seq, healed.cause) == (20, restart, live.number)
    assert wording.verdict(s.conclusions()) == "2 faults with 1 cause (1 ended)"


def test_what_healed_a_fault_is_cited(s):
    leak(s, "first")
    s.release("first")
    released = s.events[-1]
    s.wait(20)
    [finding] = s.findings()
    assert (finding.healed_by.seq, finding.healed_by.text) == (released.seq, "the core lets the pod go")


def test_the_fault_that_keeps_pods_waiting_comes_before_an_earlier_one(s):
    leak(s, "first")
    s.add(e.QueueAdded, queue="root.b")
    s.application("other", "root.b")
    s.run("second", "other")
    leak(s, "second", "other")
    s.ask("waiter", "other")
    s.wait(20)
    s.dump(QueueSettings({"vcore": 1000}))
    assert [(found.labels, found.cause) for found in s.findings()] == [(["second"], 1), (["first"], 2)]
    assert [harm.uid for harm in s.findings()[0].harms] == [uid("waiter")]


def test_a_wait_in_a_leaking_queue_hangs_under_the_leak_with_its_remedy(s):
    leak(s, "first")
    s.application("other")
    s.ask("waiter", "other")
    s.wait(70)
    leaked, waits = s.findings()
    assert (waits.rule, waits.cause, waits.remedy) == ("starved-ask", leaked.number, leaked.remedy)


def test_faults_about_different_things_have_different_causes(s):
    leak(s, "first")
    s.application("other")
    s.submit("unheard", "other")
    s.wait(20)
    assert [(found.rule, found.cause) for found in s.findings()] == [
        ("request-backlog", 1),
        ("allocation-without-pod", 2),
    ]


def test_a_permanent_leak_leads_a_backlog_that_has_cleared(recordings):
    with replay.load(recordings / "2526-restart-drift-1.5.2") as incident:
        first, *others = incident.conclusions.faults
    assert (first.rule, first.ongoing) == ("allocation-without-pod", True)
    assert any(other.rule == "request-backlog" and other.healed_by for other in others)


def test_one_bug_is_one_cause_with_one_remedy(recordings):
    with replay.load(recordings / "2926-pod-larger-than-placeholder-1.5.2") as incident:
        [members] = incident.conclusions.causes
    assert len(members) > 1
    assert {member.remedy.action for member in members if member.ongoing} == {"configure"}


def test_two_known_bugs_in_one_application_keep_their_own_remedies(s):
    s.ask("second")
    s.add(e.ReplacementStarted, pod=uid("second"), application="app", peer=uid("tg"))
    s.task("second", "Scheduling", "Completed")
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.ask("third")
    s.add(e.Allocated, pod=uid("third"), application="app", node="n1")
    s.task("third", "Scheduling", "Allocated")
    s.task("third", "Allocated", "Failed")
    s.release("third")
    s.wait(20)
    assert [(found.cause, found.remedy.action) for found in s.findings()] == [(1, "restart"), (2, "delete-pods")]


def test_a_fault_that_can_stay_never_leads_a_stranded_pod(s):
    s.add(e.ApplicationAdded, application="idle")
    s.add(e.ApplicationPlaced, application="idle", queue="root.a")
    s.ask("second")
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.task("second", "Scheduling", "Allocated")
    s.task("second", "Allocated", "Failed")
    s.release("second")
    s.wait(90)
    leaders = [members[0] for members in s.conclusions().causes]
    assert [(found.severity, found.remedy.action) for found in leaders] == [
        ("warning", "delete-pods"),
        ("fault", "none"),
    ]


def test_a_queue_that_is_under_its_maximum_again_has_ended_its_finding(s):
    s.run("second")
    s.wait(20)
    s.dump(QueueSettings({"vcore": 1500}))
    assert [found.ongoing for found in s.findings()] == [True]
    s.task("second", "Bound", "Completed")
    s.release("second")
    assert [found.ongoing for found in s.findings()] == [False]


def test_episodes_are_told_apart_and_a_pod_that_the_next_run_finds_was_there_all_along(s):
    for name in ("second", "third"):
        s.ask(name)
        s.add(e.Allocated, pod=uid(name), application="app", node="n1")
        s.task(name, "Scheduling", "Allocated")
        s.task(name, "Allocated", "Failed")
        s.release(name)
        s.wait(30)
        s.start()
        s.application()
        s.run(name)
        s.wait(100)
    [finding] = s.findings()
    assert (finding.severity, finding.doubt) == ("fault", "")
    assert [(episode.labels, (episode.until - episode.since) // SECOND) for episode in finding.episodes] == [
        (["second"], 30),
        (["third"], 30),
    ]
    assert wording.harm(finding) == "It happened 2 times: for 30 s from 00:00:00 and for 30 s from 00:02:10."
