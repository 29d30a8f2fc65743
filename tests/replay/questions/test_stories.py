"""What `why` tells of restarts, obstacles, slow jobs and preemption."""

import shlex

import pytest

import replay
from support.scenario import CPU, Scenario, uid
from support.simulating import job, scenario
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.store.json_lines import lines_of_events

SMALL = "[{name: a, resources: {max: {vcore: 2}}}]"


@pytest.fixture
def saved(tmp_path):
    def save(events):
        path = tmp_path / "run.jsonl"
        path.write_text("".join(lines_of_events(events)))
        return path

    return save


@pytest.fixture
def ask(saved):
    def why(events, name, at="end"):
        with replay.load(saved(events)) as incident:
            return incident.why(name, at)

    return why


def spent(parts):
    return [(part.reason, round(part.duration / SECOND)) for part in parts if part.duration > SECOND // 2]


def restart(s, down=0):
    s.add(e.ProcessStopped)
    s.time += down * SECOND
    s.start()
    s.application()


def test_a_wait_goes_on_across_a_restart(ask):
    s = Scenario()
    s.application()
    s.ask("p")
    s.wait(20)
    restart(s, down=15)
    s.ask("p")
    s.wait(5)
    waiting = len(s.events)
    s.add(e.Allocated, pod=uid("p"), application="app", node="n1")
    s.task("p", "Scheduling", "Allocated")
    s.task("p", "Allocated", "Bound")
    s.wait(7)
    answer = ask(s.events, "p")
    assert spent(answer.life.parts) == [("unknown", 20), ("restart", 15), ("unknown", 5), ("running", 7)]
    assert "it waited 40 s" in answer.text
    earlier = ask(s.events, "p", waiting)
    assert ("has waited 40 s" in earlier.text, earlier.to_json()["wait_seconds"]) == (True, None)


@pytest.mark.parametrize(
    ("termination", "ending", "says"),
    [
        (None, "finished", "ran on n1 for 40 s"),
        ("NODE_REMOVED", "node-removed", "was on n1 for 40 s, until that node was removed"),
    ],
)
def test_a_pod_of_which_the_next_run_sees_only_the_end_has_run(ask, termination, ending, says):
    s = Scenario()
    s.application()
    s.run("p")
    s.wait(30)
    if termination:
        s.add(e.AllocationReleased, pod=uid("p"), termination=termination)
    restart(s, down=10)
    s.add(e.PodAdded, pod=uid("p"), application="app", state="Completed")
    answer = ask(s.events, "p")
    assert (answer.life.history.ending, says in answer.text) == (ending, True), answer.text


def test_the_time_after_a_failed_binding_is_a_part_with_its_cause(ask):
    s = Scenario()
    s.application()
    s.ask("p")
    s.add(e.Allocated, pod=uid("p"), application="app", node="n1")
    s.task("p", "Scheduling", "Allocated")
    s.add(e.BindFailed, pod=uid("p"), reason="etcd is away", final=True)
    s.task("p", "Allocated", "Failed")
    s.release("p")
    s.wait(90)
    restart(s)
    s.run("p")
    answer = ask(s.events, "p")
    assert (answer.reason, spent(answer.life.parts)) == ("running", [("abandoned", 90)])
    assert "its binding has failed: etcd is away" in answer.text


def test_a_pod_that_joins_a_rejected_application_was_not_failed_itself(ask):
    s = Scenario("1.4.0")
    s.add(e.ApplicationAdded, application="app")
    s.add(e.ApplicationSubmitted, application="app")
    s.add(e.ApplicationRejected, application="app", reason="no such queue")
    s.move("app", "New", "Rejected")
    for trigger in ("RejectApplication", "FailApplication", "FailApplication"):
        s.add(e.ShimApplicationMoved, application="app", trigger=trigger, inferred=True)
    s.wait(5)
    s.add(e.PodAdded, pod=uid("late"), application="app", alias="ns/late")
    s.wait(5)
    answer = ask(s.events, "late")
    assert (answer.reason, "was failed" in answer.text) == ("application-ended", False)


@pytest.mark.parametrize(
    ("size", "reason", "says"),
    [("fpga: 1", "too-large", "no node has any fpga"), ("gpu: 1", "ineligible", "gpu-1, has the taint gpu")],
)
def test_the_obstacle_that_cannot_pass_comes_first(ask, size, reason, says):
    odd = f"- {{name: odd, queue: root.a, pods: [{{name: odd-0, size: {{cpu: 1, {size}}}, arrives: 9s}}]}}\n"
    tainted = "{name: gpu-1, capacity: {cpu: 4, gpu: 1}, taints: [{key: gpu, effect: NoSchedule}]}"
    jobs = job("hog", pods=2, runs=0) + odd
    answer = ask(replay.simulate(scenario(jobs, SMALL, nodes=(4, tainted))), "odd-0")
    assert [obstacle.kind for obstacle in answer.obstacles] == [reason, "queue"]
    assert (answer.reason, says in answer.text, "root.a is full" in answer.text) == (reason, True, True), answer.text


def test_a_refusal_by_the_nodes_with_room_comes_after_the_full_ones(ask):
    s = Scenario()
    s.node("n2")
    s.application()
    s.run("hog", size={"vcore": 4000, "pods": 1})
    s.ask("p")
    s.add(e.AskWaiting, pod=uid("p"), cause="predicate", reason="node(s) didn't match Pod's node affinity/selector")
    answer = ask(s.events, "p")
    assert [obstacle.kind for obstacle in answer.obstacles] == ["nodes", "predicate"]
    assert (answer.places, [pod.short for pod in answer.holders]) == (["n1"], ["hog"])


def test_a_dump_is_cited_for_the_limit_and_not_for_a_later_total(ask):
    s = Scenario()
    s.application()
    s.run("first")
    dump = s.dump(QueueSettings(maximum={"vcore": 2000}))
    s.wait(5)
    s.run("second")
    s.ask("p")
    answer = ask(s.events, "p")
    assert [link.text for link in answer.chain if link.seq == dump.seq] == ["root.a may have 2 CPU"]
    assert [link.inferred for link in answer.chain if link.text == "root.a has 2 CPU in use"] == [True]


def test_a_wait_names_the_finding_that_leads_its_cause(recordings):
    with replay.load(recordings / "2526-restart-drift-1.5.2") as incident:
        found = incident.why("fresh", "17:11:00").findings
    assert {finding.cause for finding in found} <= {finding.number for finding in found}
    assert len(found) > 1


SPARK = """- {name: slow, queue: root.a, user: eve, pods: [
    {name: driver, size: {cpu: 1}, arrives: 5s, ends: 90s},
    {name: quick, size: {cpu: 1}, arrives: 20s, ends: 5s after it runs},
    {name: late, size: {cpu: 3}, arrives: 21s, ends: 20s after it runs}]}
"""


def test_the_critical_path_goes_through_the_executor_that_ended_last(cli, saved):
    others = job("big", cpu=2, runs=57, more="user: ann") + job("small", runs=57, more="user: bob")
    run = saved(replay.simulate(scenario(others + SPARK, "[{name: a, resources: {max: {vcore: 5}}}]", nodes=(16,))))
    answer = cli("why", "slow", run, "--json").json
    long = [(part["pod"], part["reason"]) for part in answer["critical_path"] if part["seconds"] > 6]
    driver, late = "default/driver", "default/late"
    assert long == [(driver, "running"), (late, "queue"), (late, "running"), (driver, "running")]
    assert sum(part["seconds"] for part in answer["critical_path"]) == pytest.approx(85, abs=0.1)
    shares = {share["user"]: share["share"] for share in answer["held_by_users"]}
    assert shares == pytest.approx({"ann": 0.49, "bob": 0.24, "eve": 0.27}, abs=0.01)
    shown = cli("why", "slow", run).out
    assert "slow (itself)" in shown
    command = shlex.split(shown.splitlines()[-1])[2:]
    assert command == ["what-if", str(run), "--set", "root.a:max.vcore=10"]
    figures = cli(*command, "--runs", 1, "--json").json["groups"]["root.a"]
    assert figures["changed"]["mean_wait"] < figures["unchanged"]["mean_wait"] / 2


@pytest.mark.parametrize(
    ("queues", "cpus", "options"),
    [
        ("[{name: a}]", 1, ["--add-nodes", "1"]),
        ("[{name: a, maxapplications: 1}]", 4, ["--set", "root.a:maxapplications=2"]),
        (
            "[{name: a, limits: [{limit: x, users: [nobody], maxresources: {vcore: 1}}]}]",
            4,
            ["--set", "root.a:user.nobody.max.vcore=2"],
        ),
    ],
)
def test_each_obstacle_has_its_holders_and_its_cure(ask, queues, cpus, options):
    path = ask(replay.simulate(scenario(job("first", runs=40) + job("second", at=5), queues, (cpus,))), "second").path
    assert (path.cure.options, path.applications) == (options, [("first", "nobody", 1)])


def test_pods_that_follow_one_another_leave_the_application_idle_between_them(ask):
    pods = "{name: a, size: {cpu: 1}, ends: 10s}, {name: b, size: {cpu: 1}, arrives: 20s, ends: 30s}"
    path = ask(replay.simulate(scenario(f"- {{name: steps, queue: root.a, pods: [{pods}]}}")), "steps").path
    assert [reason for reason, seconds in spent(path.parts) if seconds > 4] == ["running", "idle", "running"]
    assert path.cure is None


def test_the_path_of_an_unfinished_job_goes_through_the_pod_that_still_waits(ask):
    s = Scenario()
    s.application()
    s.submit("runs")
    s.ask("waits", size={"vcore": 4000})
    s.add(e.AskAdded, pod=uid("runs"), application="app", resource={"vcore": 1000})
    s.add(e.Allocated, pod=uid("runs"), application="app", node="n1")
    s.task("runs", "Scheduling", "Allocated")
    s.task("runs", "Allocated", "Bound")
    s.wait(30)
    assert spent(ask(s.events, "app").path.parts) == [("nodes", 30)]


def test_a_preemption_for_a_guarantee_is_told_from_both_sides(recordings):
    with replay.load(recordings / "healthy-preemption-1.8.0") as incident:
        victim, winner = incident.why("hog-1"), incident.why("urgent-0")
    assert "root.b was below its guarantee (0 of 2 CPU); root.a was above its guarantee (4 of 2 CPU)" in victim.text
    [told] = victim.to_json()["preemptions"]
    assert (told["purpose"], told["inferred"], told["lost_seconds"]) == ("guarantee", False, pytest.approx(5.863))
    assert winner.to_json()["preemptions"] == [told]
    assert "got its place by preempting hog-1" in winner.text


def test_a_placeholder_is_preempted_for_the_pod_that_reserved_its_node(ask):
    s = Scenario()
    s.application()
    s.run("tg-one", size={"vcore": 4000, "pods": 1}, placeholder=True)
    s.application("agents")
    s.ask("agent", "agents")
    s.add(e.Reserved, pod=uid("agent"), application="agents", node="n1")
    s.add(e.ReleaseRequested, pod=uid("tg-one"), termination="PREEMPTED_BY_SCHEDULER")
    [found] = ask(s.events, "tg-one").preemptions
    assert (found.purpose, found.preemptor.short, found.is_inferred) == ("required-node", "agent", True)
    assert found.text.startswith("was a placeholder, and was preempted, probably by ns/agent")
    assert "has probably preempted tg-one" in ask(s.events, "agent").text


def test_a_preemption_for_a_lowered_maximum_gives_the_use_against_it(ask):
    s = Scenario()
    s.application()
    s.run("a")
    s.run("b")
    s.dump(QueueSettings(maximum={"vcore": CPU["vcore"]}))
    s.add(e.Preempted, pod=uid("b"), application="app", quota=True)
    assert "preempted for a lowered maximum of root.a (2 of 1 CPU)" in ask(s.events, "b").text


def test_pods_whose_gang_timed_out_waited_for_it_and_a_reused_id_tells_its_last_life(recordings):
    with replay.load(recordings / "2860-hard-timeout-fixed-1.5.2") as incident:
        failed, again, both = incident.why("gang-a"), incident.why("gang-b"), incident.why("warmup")
    assert max(failed.path.parts, key=lambda part: part.duration).reason == "gang"
    assert again.text.endswith("of its 2 pods, 2 running")
    assert (both.reason, both.life.history.ending, both.path.is_finished) == ("ended", "finished", True)


def test_a_victim_that_is_chosen_again_was_preempted_for_the_first_pod(ask):
    s = Scenario()
    s.application()
    s.run("victim")
    s.application("urgent", "root.b")
    for name in ("first", "second"):
        s.ask(name, "urgent")
        s.add(e.Preempted, pod=uid("victim"), application="app", peer=uid(name))
        s.add(e.ReleaseRequested, pod=uid("victim"), termination="PREEMPTED_BY_SCHEDULER")
    answer = ask(s.events, "victim")
    assert "preempted by ns/first of root.b; root.b had nothing in use; root.a had 1 CPU in use" in answer.text
    assert answer.unknowns == ["the queues' guarantees at that time"]


def test_a_task_that_the_shim_adds_again_keeps_its_first_arrival(ask):
    s = Scenario()
    s.application()
    s.ask("p")
    s.wait(8)
    s.task("p", "Scheduling", "Failed")
    s.add(e.TaskRemoved, pod=uid("p"))
    s.wait(5)
    s.add(e.PodAdded, pod=uid("p"), application="app")
    assert spent(ask(s.events, "p").life.parts) == [("unknown", 8)]
