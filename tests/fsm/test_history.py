import pytest

import replay
from support.evidence import EXAMPLE, MIXED, RECORDINGS, evidence_of, logs_of
from support.scenario import Scenario
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import history
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Mark


def histories(events):
    fold = Fold()
    fold.histories = []
    fold.apply_all(events)
    parts = [*fold.histories, *history.living(fold.state)]
    return [
        join(part for part in parts if isinstance(part, kind))
        for kind, join in (
            (history.PodHistory, history.joined_pods),
            (history.ApplicationHistory, history.joined_applications),
            (history.NodeHistory, history.joined_nodes),
        )
    ]


def of_files(*paths):
    with replay.load(*paths) as incident:
        return histories(incident.events())


def reasons(thing):
    return [interval.reason for interval in thing.intervals()]


def named(pods, name):
    [pod] = [pod for pod in pods if pod.name.endswith(f"/{name}")]
    return pod


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_histories_end_as_the_state_does(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as incident:
        (pods, applications, nodes), state = histories(incident.events()), incident.state()
    assert {pod.uid: pod.node for pod in pods if pod.placed and not pod.released} == {
        uid: found["node"] for uid, found in state["allocations"].items()
    }
    assert {found.id: found.stages[-1].reason for found in applications if not found.ended}.items() <= {
        name: found["state"] for name, found in state["applications"].items()
    }.items()
    assert {node.name: node.stages[-1].capacity for node in nodes if node.stages[-1].reason in ("open", "closed")} == {
        name: found["capacity"] for name, found in state["nodes"].items()
    }


def test_a_leak_is_an_interval_that_never_ends():
    leaked = named(of_files(EXAMPLE)[0], "etl-0-exec")
    assert reasons(leaked) == ["shim", "gang", "shim", "pending", "replacing", "gone"]
    assert (leaked.queue, leaked.intervals()[-1].until, leaked.wait) == ("root.a", None, None)


def test_a_wait_is_the_whole_wait(recordings):
    waiter = named(of_files(*logs_of(recordings / "healthy-soft-gang-timeout-1.8.0"))[0], "ray-0")
    spent = {found.reason: found.until.time - found.since.time for found in waiter.intervals() if found.until}
    assert spent["gang"] > 19 * SECOND
    assert waiter.wait == waiter.bound.time - waiter.added.time > spent["gang"]


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("healthy-preemption-1.8.0", "preempted"),
        ("healthy-node-lost-1.8.0", "node-removed"),
        ("healthy-soft-gang-timeout-1.8.0", "timed-out"),
        ("healthy-replacements-1.8.0", "replaced"),
        ("2895-abandoned-pod-1.5.2", "failed"),
    ],
)
def test_how_a_pod_ended(recordings, name, ending):
    assert ending in {pod.ending for pod in of_files(*logs_of(recordings / name))[0]}


def test_a_pod_that_runs_through_a_restart_has_one_history_with_its_first_wait(recordings):
    logs = logs_of(recordings / MIXED)
    before = {pod.uid: pod for pod in of_files(logs[0])[0]}
    recovered = [pod.uid for pod in of_files(logs[1])[0] if pod.placed and not pod.placed.time]
    whole = {pod.uid: pod for pod in of_files(*logs)[0]}
    assert [whole[uid].wait for uid in recovered] == [before[uid].wait for uid in recovered] != []
    assert "restart" not in {whole[uid].ending for uid in recovered}


def test_an_application_that_goes_round_keeps_a_short_state_and_a_whole_history():
    s = Scenario()
    s.application()
    s.move("app", "Accepted", "Running")
    for _ in range(100):
        s.move("app", "Running", "Completing")
        s.move("app", "Completing", "Running")
    [application] = histories(s.events)[1]
    assert reasons(application) == ["New", "Accepted", "Running", *["Completing", "Running"] * 100]
    assert len(s.state().applications["app"].stages) < 100


def test_a_pod_whose_binding_failed_holds_nothing_until_the_next_run_places_it():
    def part(run, ending, **steps):
        marks = {step: Mark(seq, seq * SECOND) for step, seq in steps.items()}
        return history.PodHistory(**marks | {"uid": "u", "run": run, "node": f"n{run}", "ending": ending})

    failed = part(1, "failed", added=1, asked=2, placed=3, ended=4, released=4)
    [pod] = history.joined_pods(
        [failed, part(2, "finished", added=6, asked=7, placed=8, bound=9, ended=20, released=20)]
    )
    assert (pod.placed.seq, pod.ended.seq, pod.node, pod.ending, pod.wait) == (8, 20, "n2", "finished", 8 * SECOND)


@pytest.mark.parametrize(
    ("earlier", "later", "placed"),
    [
        ({}, {}, 7),
        ({"bound": Mark(3, 3)}, {}, 2),
        ({"ending": "restart"}, {}, 2),
        ({}, {"run": 1}, 2),
        ({}, {"placed": None, "ended": Mark(7, 7)}, 2),
    ],
)
def test_only_a_placing_whose_binding_failed_gives_way_to_the_next_runs(earlier, later, placed):
    def part(run, **facts):
        return history.PodHistory(uid="a", run=run, **facts)

    parts = (
        part(1, **{"placed": Mark(2, 2), "ending": "failed"} | earlier),
        part(**{"run": 2, "placed": Mark(7, 7)} | later),
    )
    assert [pod.placed.seq for pod in history.joined_pods(parts)] == [placed]
