"""Each rule on faults that no recording has, and on the healthy cases that look like them."""

import pytest

from support.scenario import CPU, Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import (
    Claim,
    GroupCounters,
    HealthFailure,
    PodInfo,
    QueueSettings,
    Refusal,
    Requirement,
    StackGroup,
    Taint,
    UserLimit,
)
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scheduling.survey import Survey


def test_a_healthy_cluster_and_its_dump_give_nothing(s):
    s.wait(600)
    s.dump()
    assert s.verdicts() == []


@pytest.mark.parametrize(("seconds", "found"), [(9, []), (11, ["fault allocation-without-pod/never-released first"])])
def test_the_halves_get_ten_seconds_to_agree(s, seconds, found):
    s.task("first", "Bound", "Completed")
    s.wait(seconds)
    assert s.verdicts() == found


def test_a_fault_that_heals_is_still_reported_with_its_length(s):
    s.run("second")
    s.task("first", "Bound", "Completed")
    s.wait(40)
    s.release("first")
    s.wait(100)
    [finding] = s.findings()
    assert not finding.ongoing
    assert (finding.until - finding.first.time) // SECOND == 40


@pytest.mark.parametrize("certain", [True, False])
def test_no_wait_is_counted_across_a_gap(s, certain):
    s.task("first", "Bound", "Completed")
    s.time += 100 * SECOND
    s.add(e.Gap, certain=certain)
    s.wait(100)
    assert s.verdicts() == []


def test_a_leak_names_only_the_pods_that_it_keeps_waiting(s):
    s.task("first", "Bound", "Completed")
    s.ask("small")
    s.ask("huge", size={"vcore": 3000})
    s.wait(30)
    s.dump(QueueSettings({"vcore": 1000}))
    [leak] = s.findings()
    assert [(harm.name, harm.proven) for harm in leak.harms] == [("ns/small", True)]
    assert uid("huge") not in leak.subjects


def test_an_ask_outlives_its_pod(s):
    s.ask("second")
    s.task("second", "Scheduling", "Completed")
    s.wait(11)
    assert s.verdicts() == ["fault ask-without-pod/pod-ended second"]


def test_one_miss_in_the_cache_just_before_the_ask_goes_is_no_fault(s):
    s.ask("second")
    s.wait(30)
    s.add(e.AskWaiting, pod=uid("second"), cause="pod-unknown")
    s.task("second", "Scheduling", "Completed")
    s.add(e.AskRemoved, pod=uid("second"))
    s.wait(30)
    assert s.verdicts() == []


def test_the_core_drops_a_running_pod(s):
    s.run("second")
    s.release("second")
    s.wait(11)
    assert s.verdicts() == ["fault pod-without-ask/allocation-dropped second"]


@pytest.mark.parametrize(("claims", "severity"), [(False, "fault"), (True, "warning"), (None, "warning")])
def test_a_task_that_never_moves_is_proven_only_without_volume_claims(s, claims, severity):
    s.add(e.PodAdded, pod=uid("stuck"), application="app", alias="ns/stuck")
    s.wait(70)
    s.dump(pod={"claims": claims})
    assert s.verdicts() == [f"{severity} pod-without-ask/never-submitted stuck"]


def test_a_gated_pod_may_wait(s):
    s.add(e.PodAdded, pod=uid("gated"), application="app")
    s.dump(pod={"gated": True})
    s.wait(70)
    assert s.verdicts() == []


def test_a_request_goes_unanswered(s):
    s.submit("second")
    s.wait(11)
    assert s.verdicts() == ["fault request-backlog/ask-unanswered second"]


def test_a_log_without_the_cores_lines_does_not_prove_a_backlog():
    s = Scenario()
    del s.events[1:]
    s.submit("only")
    s.wait(11)
    assert s.verdicts() == ["warning request-backlog/ask-unanswered only"]


def test_stacks_alone_show_a_locked_handler():
    s = Scenario()
    s.events.clear()
    idle, locked = (
        StackGroup("select", "idle", minutes=900),
        StackGroup("sync.Mutex.Lock", "stuck", 1, 5, True, "the loop"),
    )
    s.add(e.StacksDumped, origin="snapshot", groups=[idle, locked])
    assert s.verdicts() == ["fault request-backlog/locked stuck"]


def test_an_application_lingers_with_nothing(s):
    s.task("first", "Bound", "Completed")
    s.release("first")
    s.wait(30)
    s.dump()
    s.wait(35)
    assert s.verdicts() == ["fault application-state/lingers-running app"]


@pytest.mark.parametrize(("seconds", "found"), [(35, []), (95, ["fault application-state/lingers-completing app"])])
def test_completing_has_a_timer(s, seconds, found):
    s.task("first", "Bound", "Completed")
    s.release("first")
    s.move("app", "Running", "Completing")
    s.wait(seconds)
    assert s.verdicts() == found


def test_an_application_ends_under_a_running_pod(s):
    s.move("app", "Running", "Completing")
    s.wait(30)
    [finding] = s.findings()
    assert (finding.rule, finding.severity, finding.subjects) == ("application-state", "fault", ["app", uid("first")])


@pytest.mark.parametrize(("release", "severity"), [("1.8.0", "fault"), ("2.0.0", "warning")])
def test_an_edge_that_the_release_lacks(release, severity):
    s = Scenario(release)
    s.application()
    s.move("app", "Accepted", "Starting")
    assert s.verdicts() == [f"{severity} illegal-transition/no-edge app"]
    assert s.state().applications["app"].state == "Starting"


def corrupt(dump, pattern):
    [node], [application], leaf = dump.nodes, dump.applications, dump.queues[-1]
    match pattern:
        case "application-total":
            application.used = {}
        case "node-total":
            node.allocated = {"vcore": 2000}
        case "node-available":
            node.available = node.capacity
        case "queue-total":
            leaf.allocated = dump.queues[0].allocated = {"vcore": 2000, "pods": 1}
        case "queue-pending":
            leaf.pending = dump.queues[0].pending = CPU
        case "queue-preempting":
            leaf.preempting = dump.queues[0].preempting = CPU
        case "running-count":
            leaf.running = 2
        case "admitted-count":
            leaf.admitted = ["gone"]
        case "cluster-size":
            dump.queues[0].settings = QueueSettings({"vcore": 9000})
        case "stale-reservation":
            node.reservations = [uid("gone")]
        case "off-node":
            node.allocations, node.allocated = [], {}
        case "orphan":
            node.allocations.append(Claim(uid("gone")))


DUMP_PATTERNS = """application-total node-total node-available queue-total queue-pending queue-preempting running-count
    admitted-count cluster-size stale-reservation off-node orphan"""


@pytest.mark.parametrize("pattern", DUMP_PATTERNS.split())
def test_a_dump_contradicts_itself(s, pattern):
    s.wait(20)
    corrupt(s.dump(), pattern)
    assert [(f.severity, f.rule, f.pattern) for f in s.findings()] == [("fault", "ledger-mismatch", pattern)]


@pytest.mark.parametrize("pattern", DUMP_PATTERNS.split())
def test_what_moved_while_the_dump_was_written_is_excused(s, pattern):
    corrupt(s.dump(), pattern)
    assert s.verdicts() == []


def test_one_busy_dump_suspects_and_a_second_proves(s):
    first = s.dump()
    s.wait(11)
    s.run("second")
    second = s.dump()
    for dump in (first, second):
        corrupt(dump, "node-available")
    s.events = [first]
    assert s.verdicts() == ["warning ledger-mismatch/node-available n1"]
    s.events = [first, second]
    assert s.verdicts() == ["fault ledger-mismatch/node-available n1"]


def test_a_second_dump_can_clear_a_suspicion(s):
    first = s.dump()
    corrupt(first, "node-total")
    s.wait(11)
    s.events = [first, s.dump()]
    assert s.verdicts() == []


def test_an_orphan_in_two_health_checks(s):
    failure = HealthFailure("orphans", about="orphan", names=[uid("first")])
    s.add(e.HealthChecked, failures=[failure])
    assert s.verdicts() == []
    s.wait(30)
    s.add(e.HealthChecked, failures=[failure])
    assert s.verdicts() == ["fault ledger-mismatch/orphan first"]


def test_a_foreign_pod_that_has_gone_is_still_counted(s):
    s.add(e.ForeignPodAdded, node="n1", pod=uid("agent"), resource=CPU)
    s.wait(20)
    dump = s.dump()
    assert s.verdicts() == ["fault occupied-mismatch/foreign-pod-kept n1"]
    dump.cached_pods.append(PodInfo(uid("agent"), "ns/agent", node="n1", resource=CPU))
    assert s.verdicts() == []


def test_counters_promise_a_placeholder_that_is_not_there(s):
    s.ask("second", size={"vcore": 9000})
    s.wait(20)
    [application] = s.dump().applications
    application.counters = [GroupCounters("workers", count=2, replaced=1)]
    assert s.verdicts() == []
    application.asks[0].group = "workers"
    assert s.verdicts() == ["fault placeholder-count/miscounted app"]


NO_SCHEDULE = Taint("gpu", "yes", "NoSchedule")


@pytest.mark.parametrize(
    ("dump", "obstacle"),
    [
        ({"settings": QueueSettings({"vcore": 1000})}, "queue"),
        ({"settings": QueueSettings(max_applications=1)}, "applications"),
        ({"settings": QueueSettings(stopped=True)}, "policy"),
        ({"settings": QueueSettings(limits=[UserLimit(["ann"], resource={"vcore": 1000})])}, "user-limit"),
        ({"settings": QueueSettings(limits=[UserLimit(["*"], applications=1)])}, "user-limit"),
        ({"settings": QueueSettings(limits=[UserLimit(groups=["dev"], resource={"vcore": 1000})])}, "user-limit"),
        ({"settings": QueueSettings(limits=[UserLimit(["bob"], resource={"vcore": 1000})])}, "nothing"),
        ({"pod": {"selector": {"zone": "a"}}}, "ineligible"),
        ({"pod": {"selector": {"zone": "a"}}, "node": {"labels": {"zone": "a"}}}, "nothing"),
        ({"pod": {"node_terms": [[Requirement("metadata.name", "NotIn", ["n1"])]]}}, "ineligible"),
        ({"pod": {"node_terms": [[Requirement("age", "Gt", ["3"])]]}, "node": {"labels": {"age": "10"}}}, "nothing"),
        ({"node": {"taints": [NO_SCHEDULE]}, "pod": {"complete": True}}, "ineligible"),
        ({"node": {"taints": [NO_SCHEDULE]}, "pod": {"tolerations": [Taint(operator="Exists")]}}, "nothing"),
        ({"node": {"taints": [NO_SCHEDULE]}, "pod": {"tolerations": [NO_SCHEDULE], "complete": True}}, "nothing"),
        (
            {"node": {"taints": [NO_SCHEDULE]}, "pod": {"tolerations": [Taint("gpu", "no")], "complete": True}},
            "ineligible",
        ),
        ({"node": {"cordoned": True}, "pod": {"complete": True}}, "ineligible"),
        ({}, "nothing"),
    ],
)
def test_an_ask_is_starved_only_if_nothing_is_in_its_way(s, dump, obstacle):
    s.application("other")
    s.ask("waiter", "other")
    s.wait(70)
    assert s.verdicts() == ["warning starved-ask/fits waiter"]
    s.dump(**dump)
    state = s.state()
    assert Survey(state).obstacle(state.pods[uid("waiter")]).kind == obstacle
    assert s.verdicts() == ["fault starved-ask/fits waiter"] * (obstacle == "nothing")


SELECTOR = "node(s) didn't match Pod's node affinity/selector"
PORTS = "node(s) didn't have free ports for the requested pod ports"


@pytest.mark.parametrize(
    ("reasons", "facts", "obstacle"),
    [
        ([SELECTOR], {}, "nothing"),
        ([SELECTOR, "node(s) had untolerated taint {gpu: yes}"], {}, "nothing"),
        ([SELECTOR], {"claims": True}, "predicate"),
        ([SELECTOR, "Insufficient cpu"], {}, "predicate"),
        ([f"{SELECTOR} (3x); {PORTS} (1x)"], {}, "predicate"),
    ],
)
def test_a_refusal_by_the_nodes_that_a_pod_does_not_select_explains_no_wait(s, reasons, facts, obstacle):
    s.application("other")
    s.ask("waiter", "other")
    s.wait(70)
    dump = s.dump(pod={"selector": {"zone": "a"}, **facts}, node={"labels": {"zone": "a"}})
    dump.applications[1].asks[0].refusals = [Refusal("predicate", reason, dump.time) for reason in reasons]
    state = s.state()
    assert Survey(state).obstacle(state.pods[uid("waiter")]).kind == obstacle
    assert s.verdicts() == ["fault starved-ask/fits waiter"] * (obstacle == "nothing")


def test_asks_share_an_obstacle_only_if_their_application_and_size_are_the_same(s):
    s.application("elsewhere", "root.b")
    large = {"vcore": 3000}
    asks = {"small": ("app", CPU), "large": ("app", large), "twin": ("app", large), "free": ("elsewhere", large)}
    for name, (application, size) in asks.items():
        s.ask(name, application, size)
    state = s.state()
    state.queues["root.a"].maximum = {"vcore": 2500}
    survey = Survey(state)
    kinds = [survey.obstacle(state.pods[uid(name)]).kind for name in asks]
    assert kinds == ["nothing", "too-large", "too-large", "nothing"]


def test_pod_affinity_is_not_evaluated_so_it_stays_a_warning(s):
    s.ask("waiter")
    s.wait(70)
    s.dump(pod={"pod_rules": True})
    assert s.verdicts() == ["warning starved-ask/fits waiter"]


def test_room_that_has_just_come_free_starves_nobody(s):
    s.run("big", size={"vcore": 3000})
    s.ask("waiter")
    s.wait(300)
    s.task("big", "Bound", "Completed")
    s.release("big")
    s.wait(1)
    s.dump()
    assert s.verdicts() == []


@pytest.mark.parametrize(("maximum", "deadlocked"), [(2000, True), (3000, False)])
def test_gangs_deadlock_only_if_none_can_finish_once_other_pods_end(s, maximum, deadlocked):
    for gang in ("left", "right"):
        s.application(gang)
        s.run(f"{gang}-0", gang, placeholder=True)
        s.ask(f"{gang}-1", gang, placeholder=True)
    s.wait(70)
    s.dump(QueueSettings({"vcore": maximum}))
    assert s.verdicts()[:1] == ["fault gang-deadlock/deadlock left right"] * deadlocked


@pytest.mark.parametrize(
    ("accepted", "pattern", "tickets"),
    [(False, "lingers-new", ["YUNIKORN-3089"]), (True, "lingers-new-after-acceptance", [])],
)
def test_an_application_whose_pods_went_before_their_asks_stays_new(s, accepted, pattern, tickets):
    s.add(e.ApplicationAdded, application="brief")
    s.add(e.PodAdded, pod=uid("brief-0"), application="brief", alias="ns/brief-0")
    steps = [
        lambda: s.task("brief-0", "New", "Completed", "brief"),
        lambda: s.add(e.ApplicationPlaced, application="brief", queue="root.a"),
    ]
    for step in reversed(steps) if accepted else steps:
        step()
    s.wait(70)
    assert (s.verdicts(), s.findings()[0].known_issues) == ([f"fault application-state/{pattern} brief"], tickets)


def test_a_pod_does_not_replace_its_placeholder_in_a_full_queue(s):
    s.run("held", placeholder=True)
    s.ask("real")
    s.wait(70)
    [application] = s.dump(QueueSettings({"vcore": 2000})).applications
    assert s.verdicts() == []
    application.asks[0].group = application.allocations[1].group = "workers"
    application.counters = [GroupCounters("workers", count=1)]
    assert s.verdicts() == ["fault starved-ask/fits real"]


@pytest.mark.parametrize("reserver_is_placed", [False, True])
def test_a_reservation_explains_a_wait_only_while_its_pod_needs_it(s, reserver_is_placed):
    s.ask("large", size={"vcore": 4000})
    s.add(e.Reserved, pod=uid("large"), node="n1")
    if reserver_is_placed:
        s.node("n2")
        s.add(e.Allocated, pod=uid("large"), node="n2")
        s.task("large", "Scheduling", "Allocated")
        s.task("large", "Allocated", "Bound")
    s.ask("small")
    s.wait(70)
    s.dump()
    assert (
        s.verdicts()
        == ["fault ledger-mismatch/stale-reservation n1", "fault starved-ask/fits small"] * reserver_is_placed
    )


def test_an_unknown_crash_cites_the_last_words_and_only_guesses_at_the_pod(s):
    s.ask("second")
    s.wait(5)
    words = s.add(e.Notice, level="DPANIC", message="impossible")
    s.add(e.ProcessCrashed, message="panic: impossible", frames=["zap.(*Logger).DPanic", "objects.(*Queue).Grow"])
    [crash] = s.findings()
    assert (crash.summary, crash.known_issues) == ("the scheduler crashed in Grow", [])
    assert (crash.subjects, "a guess" in crash.doubt) == ([uid("second"), "app"], True)
    assert words.seq in [link.seq for link in crash.chain]


def test_an_early_end_keeps_the_step_that_led_to_it(s):
    s.move("app", "Running", "Completing")
    completing = s.events[-1].seq
    s.wait(30)
    s.move("app", "Completing", "Completed")
    [finding] = s.findings()
    assert (finding.severity, finding.pattern, finding.first.seq) == ("fault", "ended-early", completing)
    assert completing in [link.seq for link in finding.chain]


@pytest.mark.parametrize("deleted", [False, True])
def test_placeholders_must_go_when_they_time_out(s, deleted):
    s.run("held", placeholder=True)
    s.add(e.PlaceholdersTimedOut, application="app")
    if deleted:
        s.add(e.ReleaseRequested, pod=uid("held"))
    s.wait(70)
    assert s.verdicts() == ["fault application-state/placeholders-kept app"] * (not deleted)


def test_the_schedulers_own_count_of_applications_is_believed_only_until_a_dump(s):
    s.application("other")
    s.ask("waiter", "other")
    s.add(e.ApplicationHeld, application="other")
    s.wait(70)
    assert s.verdicts() == []
    s.dump(QueueSettings(max_applications=2))
    assert s.verdicts() == ["fault starved-ask/fits waiter"]


def test_a_dump_from_before_there_was_room_does_not_prove_starvation(s):
    s.run("big", size={"vcore": 3000})
    s.ask("waiter")
    s.dump()
    s.task("big", "Bound", "Completed")
    s.release("big")
    s.wait(70)
    assert s.verdicts() == ["warning starved-ask/fits waiter"]


@pytest.mark.parametrize(("occupied", "deadlocked"), [(2000, True), (1000, False)])
def test_gangs_deadlock_on_what_foreign_pods_leave_of_the_cluster(occupied, deadlocked):
    s = Scenario()
    s.add(e.ForeignPodAdded, pod=uid("agent"), node="n1", resource={"vcore": occupied})
    for gang in ("left", "right"):
        s.application(gang)
        s.run(f"{gang}-0", gang, placeholder=True)
        s.ask(f"{gang}-1", gang, placeholder=True)
    s.wait(70)
    s.dump()
    assert ("fault gang-deadlock/deadlock left right" in s.verdicts()) is deadlocked


@pytest.mark.parametrize(
    ("then", "found", "first"),
    [
        ([], "fault pod-without-ask/replacement-stalled member", e.ReplacementStarted),
        (["asked"], "warning pod-without-ask/replacement-slow member", e.ReplacementStarted),
        (["asked", "gone"], "fault pod-without-ask/replacement-stalled member", e.TaskMoved),
    ],
)
def test_a_replacement_that_does_not_finish(s, then, found, first):
    s.run("tg-0", placeholder=True)
    s.ask("member")
    s.add(e.ReplacementStarted, pod=uid("member"), application="app", peer=uid("tg-0"))
    if "asked" in then:
        s.add(e.ReleaseRequested, pod=uid("tg-0"), application="app", termination="PLACEHOLDER_REPLACED")
    if "gone" in then:
        s.task("tg-0", "Bound", "Completed")
    s.wait(70)
    finding = s.findings()[s.verdicts().index(found)]
    assert type(s.events[finding.first.seq - 1]) is first
    assert finding.first.text


@pytest.mark.parametrize(("cpus", "found"), [(500, ["warning ledger-mismatch/over-committed n1"]), (1000, [])])
def test_a_node_that_shrinks_under_its_pods(s, cpus, found):
    s.add(e.NodeResized, node="n1", capacity={"vcore": cpus, "pods": 100})
    s.wait(20)
    assert s.verdicts() == found


def test_an_unanswered_application_names_the_pods_that_still_wait(s):
    s.add(e.ApplicationAdded, application="late")
    for name in ("waits", "left"):
        s.add(e.PodAdded, pod=uid(name), application="late")
    s.add(e.ApplicationSubmitted, application="late")
    s.task("left", "New", "Completed", "late")
    s.wait(20)
    [finding] = s.findings()
    assert (finding.severity, finding.subjects) == ("fault", ["late", uid("waits")])


def test_an_accepted_application_that_never_timed_out_did_not_resume(s):
    s.application("idle")
    s.wait(100)
    assert s.verdicts() == ["fault application-state/lingers-accepted idle"]


def test_a_failed_binding_that_names_only_the_pod_finds_its_task(s):
    s.ask("second")
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.task("second", "Scheduling", "Allocated")
    s.add(e.BindFailed, alias="ns/second", reason="timeout")
    assert s.state().pods[uid("second")].failure == "timeout"


@pytest.mark.parametrize(("in_gang", "found"), [(True, []), (False, ["fault pod-without-ask/unknown-to-core late"])])
def test_in_a_lone_dump_only_its_gang_excuses_a_pod_that_the_core_lacks(s, in_gang, found):
    s.run("other", placeholder=in_gang)
    s.wait(100)
    dump = s.dump()
    dump.cached_pods.append(PodInfo(uid("late"), "ns/late", True, "app", phase="Pending", attempted=True))
    s.events, dump.seq = [dump], 1
    assert s.verdicts() == found
