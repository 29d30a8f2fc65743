import pytest

import replay
from support.evidence import LEAK, evidence_of, logs_of
from support.simulating import Played, job, scenario
from ykreplay.replay.scenario.format.writing import format_scenario

DEADLOCK = "2860-gang-deadlock-1.5.2"
QUEUES = "[{name: a, resources: {max: {vcore: 1}}}, {name: b}, {name: idle, resources: {max: {vcore: 1}}}]"


@pytest.fixture
def day(tmp_path):
    """Four pods of root.a take turns in its one CPU, and root.b's comes later and needs three of the four."""
    path = tmp_path / "day.yaml"
    path.write_text(format_scenario(scenario(job("many", pods=4) + job("late", "b", cpu=3, at=2), QUEUES)))
    return path


@pytest.mark.parametrize(
    "name",
    ["healthy-preemption-1.8.0", "healthy-full-queue-1.8.0", "healthy-soft-gang-timeout-1.8.0",
     "2860-hard-timeout-fixed-1.5.2", "2784-daemonset-stuck-fixed-1.8.0", DEADLOCK],
)  # fmt: skip
def test_the_unchanged_run_has_the_outcomes_of_the_real_one(recordings, name):
    def outcomes(pods):
        real = {pod.name: (pod.ending, bool(pod.bound)) for pod in pods if not pod.placeholder}
        # Which of an application's equal pods is preempted is chance.
        return sorted((pod.application, str(pod.ending), bool(pod.bound)) for pod in pods), real.keys()

    with replay.load(*evidence_of(recordings / name)) as incident:
        answer, observed = replay.what_if(incident, runs=3), incident.pods()
    played = Played(answer.baseline.scenario)
    assert answer.trusted and outcomes(played.histories) == outcomes(observed)
    waits = {pod.name: pod.wait for pod in played.histories}
    assert all(abs(waits[pod.name] - pod.wait) < 0.5e9 for pod in observed if pod.wait and not pod.placeholder)


def test_maxapplications_avoids_the_deadlock_and_every_command_reads_the_run(cli, recordings):
    arguments = "what-if", recordings / DEADLOCK, "--runs", 2
    answer = cli(*arguments, "--set", "root.my-dev:maxapplications=1", "--json", "-o", "cured.jsonl").json
    group = answer["groups"]["root.my-dev"]
    assert [(side["deadlocked_gangs"], side["never_started"]) for side in group.values()] == [(2, 8), (2, 8), (0, 0)]
    assert (answer["trusted"], answer["effects"][0]["verdict"]) == (True, "gains")
    cli(*arguments, "-o", "same.jsonl")
    assert [
        [f["rule"] for f in cli("diagnose", name, "--json").json["findings"]] for name in ("same.jsonl", "cured.jsonl")
    ] == [["gang-deadlock"], []]
    stats = cli("stats", "cured.jsonl", "--json").json["groups"]["root.my-dev"]
    assert stats["mean_wait"] in [pytest.approx(end, abs=0.01) for end in answer["spread"]["root.my-dev"]["mean_wait"]]
    assert cli("compare", "same.jsonl", "cured.jsonl", "--json").json["differences"]
    for command in (["why", "gang-c-0"], ["stats"], ["pending"], ["debug", "-c", "step"], ["state"]):
        result = cli(*command, "same.jsonl")
        assert result.status == 0 and "simulated" in result.err
    assert "root.my-dev" in cli("why", "gang-c-0", "same.jsonl").out
    assert "simulated run" in cli("report", "same.jsonl", "-o", "-").out
    assert "is simulated" in cli("export", "same.jsonl", "--finding", 1, "--format", "markdown", "-o", "-").out


def test_where_the_model_is_far_off_it_says_so_first_and_does_not_advise(cli, recordings):
    text = cli("what-if", recordings / LEAK, "--add-nodes", 1, "--runs", 1).out
    assert text.startswith("The model does not reproduce") and "allocation-without-pod" in text
    assert not any(line.startswith(("gains", "loses", "same")) for line in text.splitlines())
    found = cli(
        "what-if", recordings / LEAK, "--add-nodes", "0,1", "--find", "mean_wait<1h", "--runs", 1, "--json"
    ).json
    assert (found["trusted"], found["effects"], found["found"]) == (False, [], None)


def test_a_log_alone_lacks_the_limits_until_the_configuration_is_beside_it(cli, recordings, tmp_path):
    folder = recordings / "healthy-full-queue-1.8.0"
    written = cli("scenario", folder, "-o", "-").out
    (tmp_path / "queues.yaml").write_text(written[written.index("  partitions:") : written.index("nodes:\n")])
    alone, both = (
        cli("what-if", *logs_of(folder), *more, "--runs", 1, "--json").json for more in ([], ["queues.yaml"])
    )
    assert (alone["trusted"], both["trusted"]) == (False, True)
    assert any("no queue has a limit" in sentence for sentence in alone["assumptions"])


def test_who_gains_and_who_loses(cli, day):
    answer = cli("what-if", day, "--set", "root.a:max.vcore=4", "--json").json
    assert [(effect["queue"], effect["verdict"]) for effect in answer["effects"]] == [
        ("root.a", "gains"),
        ("root.b", "loses"),
    ]
    waits = [side and side["mean_wait"] for side in answer["groups"]["root.a"].values()]
    assert waits == [None, pytest.approx(17.5, abs=0.05), pytest.approx(2.5, abs=0.05)]
    assert {effect.verdict for effect in replay.what_if(day, settings="root.idle:max.vcore=2").effects} == {"same"}


def test_runs_differ_in_where_the_tick_falls_and_their_range_is_shown(cli, day):
    """A new application waits for three ticks, the first of which comes within a second."""
    arguments = "what-if", day, "--set", "root.a:max.vcore=4"
    least, most = cli(*arguments, "--json").json["spread"]["root.a"]["mean_wait"]
    assert (least, most) == pytest.approx((2, 3), abs=0.1)
    assert f"{least:.1f} s to {most:.1f} s" in cli(*arguments).out
    assert "single runs" not in cli(*arguments, "--runs", 1).out


def test_a_whole_configuration_that_lacks_a_queue_rejects_its_applications(cli, day, tmp_path):
    (tmp_path / "new.yaml").write_text(
        "partitions:\n- name: default\n  queues:\n  - name: root\n    queues: [{name: a}]\n"
    )
    text = cli("what-if", day, "--config", "new.yaml").out
    assert "loses root.b: pods not started up from 0 to 1" in text and "1 application: there is no queue root.b" in text


def test_a_sweep_gives_a_table_and_a_curve(cli, day):
    arguments = "what-if", day, "--set", "root.a:max.vcore=1,2,4", "--add-nodes", 1, "--runs", 1
    points = cli(*arguments, "--json").json["sweep"]
    assert [(point["value"], point["groups"]["root.a"]["mean_wait"]) for point in points] == [
        ("1", 17.5),
        ("2", 7.5),
        ("4", 2.5),
    ]
    assert [line.count("█") for line in cli(*arguments).out.splitlines() if "█" in line][1:4] == [24, 11, 4]


def test_each_cell_of_a_grid_is_that_pair_of_changes(cli, day):
    grid = replay.what_if(day, settings="root.a:max.vcore=4,1", add_nodes="0,1", find="mean_wait<3", runs=1)
    assert list(grid.points) == ["1, 0", "1, 1", "4, 0", "4, 1"]
    for (maximum, nodes), point in grid.cells.items():
        alone = replay.what_if(day, settings=f"root.a:max.vcore={maximum}", add_nodes=nodes, runs=1)
        assert point.groups == alone.groups
    assert [row["verdict"] for row in grid.rows() if row["root.a:max.vcore"] == "4" and row["added nodes"] == "0"] == [
        "gains",
        "loses",
    ]
    text = cli("what-if", day, "--set", "root.a:max.vcore=1,4", "--add-nodes", "0,1", "--runs", 1).out
    assert ["4", "2.5", "s", "2.5", "s"] in [line.split() for line in text.splitlines()]
    assert "At (1, 0) and (1, 1): no queue gains or loses." in text
    assert "root.a gains; root.b loses." in text


def test_the_heading_counts_the_nodes_of_both_sides(cli, day):
    text = cli("what-if", day, "--add-nodes", 2, "--runs", 1).out
    assert "5 pods on 1 node unchanged, and 5 pods on 3 nodes changed" in text


@pytest.mark.parametrize(
    ("values", "goal", "found"),
    [
        ("1..100", "root.a:mean_wait<=2.5", "4"),
        ("1..100", "root.a:mean_wait<7.5s", "3"),
        ("9,4,1", "root.a:p95_wait<=3", "4"),
        ("9,4,1", "p95_wait<=3", None),  # what helps root.a makes root.b wait
        ("500m..4500m", "root.a:mean_wait<=7.5", "2000m"),
        ("1..3", "root.a:mean_wait<=2.5", None),
    ],
)
def test_the_smallest_value_that_meets_a_goal(day, values, goal, found):
    assert replay.what_if(day, settings=f"root.a:max.vcore={values}", add_nodes=1, find=goal, runs=1).found == found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--add-nodes", "1,2", "--load", "1,2", "--set", "root.a:max.vcore=1,2"], "at most two things can be varied"),
        (["--set", "root.a:max.vcore=1,2", "--set", "root.a:max.vcore=3,4"], "is varied twice"),
        (["--redact"], "need --html"),
        (["--redact", "--html", "a.html"], "--redact needs the evidence"),
        (["--add-nodes", "-1"], "takes a whole number"),
        (["--add-nodes", "5..1"], "is not a range"),
        (["--load", "0"], "a factor above 0"),
        (["--find", "p95_wait<1"], "needs values to try"),
        (["--add-nodes", "1,2", "--find", "wait<1"], "there is no figure wait"),
        (["--add-nodes", "1,2", "--find", "root.c:p95_wait<1"], "root.c has no pods"),
        (["--remove-node", "n2"], "no node named n2"),
        (["--config", "missing.yaml"], "cannot read missing.yaml"),
        (["-o", "day.yaml"], "writing day.yaml would destroy"),
    ],
)
def test_wrong_usage_names_the_cause(cli, day, arguments, message):
    result = cli("what-if", day, *arguments)
    assert result.status == 2 and message in result.err
