import pytest

import replay
from support.evidence import MIXED, RECORDINGS, evidence_of, logs_of
from support.simulating import Played, job, scenario
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.steps import (
    ITSELF,
    OTHERS,
    AddNode,
    ChangeNode,
    Configure,
    RemoveNode,
    RestartScheduler,
    Trigger,
)
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.from_incident.extract import extract
from ykreplay.replay.scenario.model.run import simulate


def extracted(paths):
    with replay.load(*paths) as incident:
        return extract(incident).scenario


def by_name(found):
    return {pod.name.partition("/")[2]: pod for pod in found.pods()}


@pytest.fixture
def again(tmp_path):
    """The scenario that comes out of the model's run of another."""

    def run(original, keep=lambda event: True):
        with replay.append(filter(keep, simulate(original)), tmp_path / "run.db") as incident:
            return extract(incident).scenario

    return run


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_recording_gives_a_valid_file(recordings, name):
    text = format_scenario(extracted(evidence_of(recordings / name)))
    assert format_scenario(parse_scenario(text)) == text and "/tg-" not in text


@pytest.mark.parametrize("evidence", [evidence_of, logs_of])
def test_a_gang_is_the_same_from_its_placeholders_as_from_its_annotations(recordings, evidence):
    ray = extracted(evidence(recordings / "healthy-soft-gang-timeout-1.8.0")).applications[1]
    [group] = ray.gang.groups
    assert (group.name, group.members, ray.gang.timeout, ray.gang.style) == ("workers", 3, 20 * SECOND, "soft")
    assert [pod.group for pod in ray.pods] == ["workers"] * 2


def test_what_was_done_to_the_cluster_becomes_steps(recordings):
    found = extracted(evidence_of(recordings / MIXED))
    assert {type(step) for step in found.steps} == {ChangeNode, Configure, RemoveNode, RestartScheduler}
    assert sum(node.arrives != Trigger() for node in found.nodes) == 1
    assert all(pod.node is None for application in found.applications for pod in application.pods)
    exporter = by_name(found)["node-exporter"]
    assert exporter in found.foreign_pods and 0 < exporter.arrives.delay < exporter.ends.delay


@pytest.mark.parametrize("release", ["1.4.0", "1.5.2", "1.8.0"])
def test_the_log_alone_gives_the_same_foreign_pods_across_a_restart(recordings, release):
    folder = recordings / f"healthy-mixed-{release}"
    whole, logged = (extracted(evidence(folder)).foreign_pods for evidence in (evidence_of, logs_of))
    assert sorted((p.node, p.size["vcore"], bool(p.ends)) for p in whole) == sorted(
        (p.node, p.size["vcore"], bool(p.ends)) for p in logged
    )


def test_a_label_that_came_late_is_found_from_the_refusals(recordings):
    found = extracted(evidence_of(recordings / "2860-gang-deadlock-1.5.2"))
    [step] = found.steps
    assert "slot" not in found.nodes[0].labels and step.labels["slot"] == "a"
    assert 16 * SECOND < step.when.delay < 18.5 * SECOND


def test_executors_follow_their_driver_and_it_outlasts_them(again):
    spark = """
- name: spark
  queue: root.a
  pods:
  - {name: driver, size: {cpu: 1}, arrives: 1.5s, ends: 1s after the others end}
  - {name: x, size: {cpu: 1}, arrives: 2.5s after driver runs, ends: 5s after it runs}
  - {name: y, size: {cpu: 1}, arrives: 3s after driver runs, ends: 7s after it runs}
"""
    pods = by_name(again(scenario(job("hog", cpu=4) + spark + job("peers", at=30, pods=2))))
    assert (pods["driver"].arrives, pods["driver"].ends) == (Trigger(1.5 * SECOND), Trigger(SECOND, "ends", (OTHERS,)))
    assert pods["x"].arrives == Trigger(2.5 * SECOND, "runs", ("default/driver",))
    assert pods["y"].ends == Trigger(7 * SECOND, "runs", (ITSELF,))
    assert pods["peers-1"].arrives == Trigger(30.5 * SECOND)


def test_unknown_running_times_are_assumed_and_said(again):
    jobs = job("short", runs=5) + job("long", runs=50) + job("service", runs=0) + job("cut", at=80, runs=0)
    found = again(scenario(jobs + job("big", cpu=9, pod="gives_up: 30s"), more="duration: 100s"))
    pods = by_name(found)
    assert {name for name, pod in pods.items() if pod.assumed} == {"service-0", "big-0", "cut-0"}
    assert (pods["service-0"].ends, pods["cut-0"].ends.delay) == (None, 50 * SECOND)
    assert (pods["big-0"].ends.delay, pods["big-0"].gives_up) == (5 * SECOND, 30 * SECOND)
    assert sum("running time" in sentence for sentence in found.assumptions) == 3


def test_the_configuration_timing_and_nodes_come_back(again):
    queues = """[{name: p, maxapplications: 3, properties: {priority.policy: fence}, queues: [
        {name: a, maxapplications: 2, resources: {max: {vcore: 3}, guaranteed: {memory: 1Gi}},
         properties: {preemption.delay: 1m}, limits: [{users: [ann], maxresources: {vcore: 1500m}}]}]}]"""
    more = """timing: {tick: 0.25s, first_tick: 0.1s, binding: 0.02s}
steps: [{do: add-node, node: n1}, {do: remove-node, node: n1, when: 40s}, {do: add-node, node: n1, when: 50s}]"""
    original = scenario(job("j", "p.a"), queues, more=more)
    found = again(original)
    assert found.timing == original.timing
    assert [type(step) for step in found.steps] == [AddNode, RemoveNode, AddNode]
    first, second = ({q.path: q.settings for q in Played(one).events[-1].queues} for one in (original, found))
    assert first == second


def test_evidence_without_nodes_says_what_to_add(again):
    with pytest.raises(UsageError, match="no node's capacity; add a state dump"):
        again(scenario(job("j")), lambda event: not event.kind.startswith(("Node", "Dump", "Cluster")))


def test_the_command_redacts_and_spares_the_evidence(cli, recordings):
    folder = recordings / "2860-gang-deadlock-1.5.2"
    plain, masked = (cli("scenario", folder, "-o", "-", *flags).out for flags in ([], ["--redact"]))
    assert "gang-a" in plain and not any(word in masked for word in ("gang-a", "my-dev", "warmup", "slot"))
    assert [pod.size for pod in parse_scenario(masked).pods()] == [pod.size for pod in parse_scenario(plain).pods()]
    assert cli("scenario", folder, "-o", folder / "dump-1.json").status == 2


def test_it_comes_from_the_histories_alone(recordings, monkeypatch):
    with replay.load(*evidence_of(recordings / MIXED)) as incident:
        expected = extract(incident).scenario
        monkeypatch.setattr(incident.ordered.log, "read", lambda *_: pytest.fail("events were read"))
        assert extract(incident).scenario == expected


def test_an_eviction_is_timed_where_the_log_names_only_the_allocation(recordings):
    with replay.load(*logs_of(recordings / "healthy-mixed-1.4.0")) as incident:
        assert extract(incident).scenario.timing.placeholder_deletion == 299 * SECOND // 1000
