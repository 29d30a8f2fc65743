"""What makes a violation a fault, a warning, or nothing."""

import pytest
from msgspec.structs import replace

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.loggers import CORE_PARTITION
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.state import Completeness, Mark, Silence
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.evidence import BY_DESIGN, STATED, Evidence, silence, suspected
from ykreplay.replay.diagnosis.findings import COLLECT, Run
from ykreplay.replay.diagnosis.memory import Violation
from ykreplay.replay.diagnosis.proof import Judge, unrefuted
from ykreplay.replay.diagnosis.rule import Rule

LEAKED = "allocation-without-pod/never-released first"


def leak(s):
    s.task("first", "Bound", "Completed")
    s.wait(30)


def lose_lines(s, count=1):
    for name in (f"other-{number}" for number in range(count)):
        s.run(name, size={"vcore": 1})
        s.lose(e.AskAdded, name)


def test_silence_is_proof_in_a_whole_log(s):
    leak(s)
    [finding] = s.findings()
    assert (finding.severity, finding.basis, finding.doubt) == ("fault", "silence", "")


def test_silence_is_no_proof_in_a_lossy_log(s):
    lose_lines(s)
    leak(s)
    [finding] = s.findings()
    assert (finding.severity, finding.remedy.action, finding.remedy.commands) == ("warning", "look", [COLLECT])
    assert "about 1 line in 20 is missing" in finding.doubt


def test_a_dump_proves_what_a_lossy_log_suggests(s):
    s.run("other")
    leak(s)
    dump = s.dump()
    s.lose(e.AskAdded, "other")
    [finding] = s.findings()
    assert (finding.severity, finding.basis, finding.chain[-1].seq) == ("fault", "confirmed", dump.seq)


def test_a_log_yields_to_a_dump_that_contradicts_it(s):
    s.task("first", "Bound", "Completed")
    s.release("first")
    s.run("second")
    s.wait(30)
    s.dump()
    s.lose(e.AllocationReleased, "first")
    s.lose(e.ReleaseReceived, "first")
    assert s.verdicts() == []


@pytest.mark.parametrize(("seconds", "found"), [(1, 0), (-60, 1), (3600, 1)])
def test_an_event_record_stands_in_for_a_lost_line(s, seconds, found):
    record = e.AllocationReleased(time=s.time + seconds * SECOND, pod=uid("first"), origin="record")
    leak(s)
    conclusions = s.conclusions([record])
    assert (len(conclusions.findings), conclusions.runs[0].completeness.missing) == (found, 1 - found)


@pytest.mark.parametrize(("has_a_release", "severity"), [(True, "fault"), (False, "warning")])
def test_a_log_from_mid_run_that_lacks_a_whole_kind_of_line_may_be_filtered(s, has_a_release, severity):
    s.events[0] = e.Heartbeat(time=s.events[0].time, seq=1)
    s.run("second")
    if has_a_release:
        s.task("second", "Bound", "Completed")
        s.release("second")
    leak(s)
    assert s.verdicts() == [f"{severity} {LEAKED}"]


@pytest.mark.parametrize(("pods", "severity"), [(1, "warning"), (30, "fault")])
def test_only_a_long_run_can_show_that_it_fared_better_than_a_lossy_one(s, pods, severity):
    lose_lines(s, 10)
    s.wait(30)
    s.start()
    s.application()
    for name in ["first", *map(str, range(pods))]:
        s.run(name, size={"vcore": 1})
    leak(s)
    assert s.verdicts() == [f"{severity} {LEAKED}"]


def listed(s, *names):
    pods = [PodInfo(uid(name), f"ns/{name}", True, "app", "n1", "Running", complete=True) for name in names]
    s.add(e.PodsListed, origin="snapshot", pods=pods)


def lacks_first(s):
    s.wait(30)
    s.dump()
    listed(s, "second")


@pytest.mark.parametrize(
    ("then", "found"),
    [
        (lambda s: None, ["warning"]),
        (lambda s: (s.task("first", "Bound", "Completed"), s.release("first"), s.wait(30)), []),
        (lambda s: (s.wait(30), s.dump(), listed(s, "first", "second")), []),
        (lacks_first, ["fault"]),
    ],
    ids=["alone", "it ends", "it is listed again", "a second list agrees"],
)
def test_one_pod_list_only_suggests_a_leak(s, then, found):
    s.run("second")
    lacks_first(s)
    then(s)
    assert [finding.severity for finding in s.findings()] == found


def test_a_list_of_running_pods_says_nothing_of_pending_ones(s):
    s.ask("waiter", size={"vcore": 4000})
    for _ in range(2):
        s.wait(20)
        s.dump().cached_pods[-1].phase = "Pending"
        listed(s, "first")
    assert s.verdicts() == []


def test_a_list_made_with_a_selector_says_nothing_of_other_pods(s):
    s.run("second")
    s.run("third")
    lacks_first(s)
    assert s.verdicts() == []


@pytest.mark.parametrize(("unread", "found"), [([], 1), (["usedResource"], 0), (["tolerations"], 1)])
def test_sums_with_an_unread_amount_prove_nothing(s, unread, found):
    s.wait(30)
    dump = s.dump()
    dump.applications[0] = replace(dump.applications[0], used={})
    dump.unread = unread
    assert len(s.findings()) == found


@pytest.mark.parametrize(("log_has_it", "found"), [(True, []), (False, ["fault pod-without-ask/unknown-to-core late"])])
def test_a_pod_that_a_whole_log_never_names_was_missed(s, log_has_it, found):
    s.add(e.ShimApplicationMoved, application="app", trigger="RunApplication", inferred=True)
    created = s.time
    if log_has_it:
        s.run("late")
    s.wait(30)
    dump = s.dump()
    if not log_has_it:
        dump.cached_pods.append(PodInfo(uid("late"), "ns/late", True, "app", phase="Pending", created=created))
    assert s.verdicts() == found


def test_records_alone_do_not_make_a_completing_gang_a_fault():
    s = Scenario()
    s.events.clear()
    about = {"origin": "record", "application": "gang"}
    s.add(e.ApplicationMoved, to_state="Accepted", **about)
    s.add(e.Allocated, pod=uid("tg"), node="n1", resource={"vcore": 1}, **about)
    s.add(e.ApplicationMoved, to_state="Completing", **about)
    s.time += 20 * SECOND
    s.add(e.ApplicationMoved, origin="record", application="next", to_state="Accepted")
    conclusions = s.conclusions()
    assert conclusions.findings == []
    assert "allocation-without-pod" in {found.rule for found in conclusions.unchecked if not found.partly}


def test_a_new_rule_sees_settled_pods_unless_it_says_otherwise(s):
    seen = []

    class Curious(Rule):
        def check_pod(self, pod):
            seen.append((pod.short, pod.settled))

    s.wait(30)
    s.wait(30)
    Checker(rules=[Curious]).apply_all(s.events)
    assert seen == [("first", True)]


@pytest.mark.parametrize(
    ("expected", "missing", "words"), [(1040, 10, "about 1 line in 100"), (9, 3, "1 line in 3"), (4, 2, "much of")]
)
def test_a_loss_is_said_to_one_figure(expected, missing, words):
    assert words in wording.loss(Completeness(expected, missing))


def test_an_application_that_the_core_moves_was_answered_in_lost_lines(s):
    s.add(e.ApplicationAdded, application="late")
    s.add(e.ApplicationSubmitted, application="late")
    s.move("late", "Running", "Completing")
    s.wait(20)
    conclusions = s.conclusions()
    assert (conclusions.findings, conclusions.runs[0].completeness.missing) == ([], 1)


@pytest.mark.parametrize(
    ("release", "name", "found", "missing"),
    [("1.5.2", {"alias": "ns/agent"}, ["adopted-uncounted"], 0), ("1.8.0", {"pod": uid("agent")}, [], 1)],
)
def test_a_foreign_pod_that_is_subtracted_by_uid_was_added_in_a_lost_line(release, name, found, missing):
    s = Scenario(release)
    for kind in (e.ForeignPodSkipped, e.OrphanAdopted):
        s.add(kind, node="n1", alias="ns/agent")
    s.wait(20)
    s.add(e.ForeignPodRemoved, node="n1", resource={"vcore": 500}, **name)
    conclusions = s.conclusions()
    assert ([fault.pattern for fault in conclusions.faults], conclusions.runs[0].completeness.missing) == (
        found,
        missing,
    )


def pod_ends_unlogged(s):
    s.task("first", "Bound", "Completed")
    s.release("first")
    s.move("app", "Running", "Completing")
    s.wait(20)
    s.dump()
    s.lose(e.TaskMoved, "first")


def test_a_recovery_whose_last_line_is_lost_ends_when_a_pod_is_submitted(s):
    s.add(e.RecoveryStarted)
    s.run("second")
    assert not s.state().recovering
    s.task("second", "Bound", "Completed")
    s.release("second")
    pod_ends_unlogged(s)
    assert s.verdicts() == []


def test_a_dump_from_a_recovery_confirms_nothing_about_a_pod(s):
    s.run("other")
    s.add(e.RecoveryStarted)
    leak(s)
    s.dump()
    s.lose(e.AskAdded, "other")
    assert s.verdicts() == [f"warning {LEAKED}"]


def test_a_crash_is_laid_to_the_application_that_last_moved_if_no_pod_did(s):
    s.wait(5)
    s.move("app", "Running", "Completing")
    s.add(e.ProcessCrashed, message="panic")
    [crash] = [finding for finding in s.findings() if finding.rule == "crash"]
    assert "app" in crash.subjects and "guess" in crash.doubt


def at(seq):
    return Mark(seq, seq * SECOND)


def violation(basis=None, first=10_000, **more):
    """By default it rests on a release that was due at event 10,000, and is noticed 100 events later."""
    basis = basis or silence(at(10_000), e.AllocationReleased)
    return Violation("allocation-without-pod", Named("pattern", at(first)), basis, 1, at(10_100), **more)


class Named(Evidence):
    @property
    def label(self):
        return "app"


def judged(tally, *other_runs, found=None, kinds=("NodeAdded",)):
    runs = {
        number: Run(number, 1, 0, from_start=True, completeness=each)
        for number, each in enumerate([tally, *other_runs], 1)
    }
    return Judge(runs, kinds, [])(found or violation()).severity


@pytest.mark.parametrize(("expected", "severity"), [(20_000, "warning"), (20_001, "fault")])
def test_from_one_lost_line_in_2000_silence_proves_nothing_anywhere_in_the_run(expected, severity):
    assert judged(Completeness(expected, 10, [(1, 2)])) == severity


@pytest.mark.parametrize(
    ("expected", "elsewhere", "severity"), [(9999, 10_001, "warning"), (10_000, 10_000, "fault"), (9, 19_992, "fault")]
)
def test_a_short_run_shares_the_losses_of_the_others(expected, elsewhere, severity):
    assert judged(Completeness(expected, 0), Completeness(elsewhere, 10)) == severity


@pytest.mark.parametrize(("absent", "severity"), [([e.AllocationReleased], "warning"), ([], "fault")])
def test_a_log_without_the_cores_lines_may_be_filtered(absent, severity):
    assert judged(Completeness(), found=violation(silence(at(10_000), *absent)), kinds=["TaskMoved"]) == severity


def stands(found, *silences, records=(), simulated=False):
    run = Run(1, 1, 0, simulated=simulated, completeness=Completeness(past_silences=list(silences)))
    return unrefuted([found], {1: run}, lambda _: list(records)) == [found]


def quiet(since=9000, until=11_000, shown_by=9500, after_reload=True):
    return Silence(CORE_PARTITION, at(since), after_reload, at(until), True, shown_by and at(shown_by))


@pytest.mark.parametrize(
    ("found", "stretch", "is_kept"),
    [
        (violation(), quiet(), False),
        (violation(), quiet(until=9999), True),
        (violation(), quiet(since=10_101), True),
        (violation(STATED), quiet(), True),
        (violation(BY_DESIGN), quiet(), True),
        (violation(confirmed=at(10_200)), quiet(), True),
        (violation(releases=("1.3.0",)), quiet(), True),
        (violation(suspected()), quiet(), False),
        (violation(suspected()), quiet(until=9999), True),
        (violation(silence(at(9000))), quiet(until=9999), False),
        (violation(silence(at(10_000)), first=9000), quiet(until=9999), False),
        (violation(), quiet(shown_by=None), False),
        (violation(), quiet(shown_by=None, since=10_050), True),
        (violation(), quiet(shown_by=None, after_reload=False), True),
        (violation(silence(at(10_000))), quiet(shown_by=None), True),
    ],
)
def test_what_a_silent_logger_explains(found, stretch, is_kept):
    assert stands(found, replace(stretch)) == is_kept


def test_a_simulated_run_has_no_loggers():
    assert stands(violation(), quiet(), simulated=True)


@pytest.mark.parametrize(
    ("kind", "second", "confirmed", "is_kept"),
    [
        (e.AllocationReleased, 10_001, None, True),
        (e.AllocationReleased, 10_002, None, False),
        (e.AllocationReleased, 10_100, None, False),
        (e.AllocationReleased, 10_100, at(10_200), True),
        (e.AskAdded, 10_050, None, True),
    ],
)
def test_which_record_of_an_application_stands_in_for_a_line(kind, second, confirmed, is_kept):
    record = kind(time=second * SECOND, application="app", origin="record")
    assert stands(violation(confirmed=confirmed), records=[record]) == is_kept


@pytest.mark.parametrize(
    ("expected", "stretch", "severity"),
    [
        (2000, (1, 2), "warning"),
        (2001, (1, 2), "fault"),
        (9000, (1, 7999), "fault"),
        (9000, (1, 8000), "warning"),
        (9000, (12_100, 20_000), "warning"),
        (9000, (12_101, 20_000), "fault"),
    ],
)
def test_one_lost_line_casts_doubt_nearby_or_in_a_short_run(expected, stretch, severity):
    assert judged(Completeness(expected, 1, [stretch])) == severity


def test_a_dump_that_differs_from_the_log_leaves_a_fault_elsewhere_a_fault(s):
    s.application("other")
    s.run("second", "other")
    s.wait(20)
    dump = s.dump()
    dump.applications[1] = replace(dump.applications[1], state="Accepted")
    leak(s)
    assert f"fault {LEAKED}" in s.verdicts()
    assert s.conclusions().runs[0].completeness.missing == 0


@pytest.mark.parametrize(("requested_after", "missing"), [(5, 0), (None, 1)])
def test_a_dump_proves_a_line_that_may_come_some_seconds_later(s, requested_after, missing):
    s.wait(20)
    dump = s.dump()
    s.events[-2] = e.Heartbeat(time=dump.time - SECOND, seq=dump.seq - 1)
    s.events[-3].time -= SECOND
    s.wait(requested_after or 5)
    if requested_after:
        s.add(e.DumpRequested)
    s.wait(20)
    assert s.conclusions().runs[0].completeness.missing == missing
