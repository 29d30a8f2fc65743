"""Each finding's scenario is kept in tests/data/scenarios; `pytest --rewrite` writes them again, for review."""

import pytest
import yaml

import replay
from support.evidence import DATA, LEAK, PANIC, RECORDINGS, evidence_of, logs_of
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.writing import format_scenario

GOLDEN = {
    "panic": PANIC,
    "capacity-leak": LEAK,
    "stuck-daemonset": "2784-daemonset-stuck-1.5.2",
    "gang-deadlock": "2860-gang-deadlock-1.5.2",
    "abandoned-pod": "2895-abandoned-pod-1.5.2",
    "queue-mismatch": "2895-queue-node-mismatch-1.5.2",
    "pod-before-node": "2895-negative-occupied-1.5.2",
}


@pytest.mark.parametrize("name", GOLDEN)
def test_the_scenario_is_the_one_that_was_tried(name, recordings, cli, request):
    result = cli("scenario", *evidence_of(recordings / GOLDEN[name]), "--finding", 1, "-o", "-")
    golden = DATA / "scenarios" / f"{name}.yaml"
    if request.config.getoption("--rewrite"):
        golden.write_text(result.out)
    assert result.out == golden.read_text()


@pytest.mark.parametrize("name", [name for name in RECORDINGS if not name.startswith("healthy")])
@pytest.mark.parametrize("files", [evidence_of, logs_of])
def test_every_finding_gives_a_valid_scenario_whose_steps_name_only_what_is_there_by_then(name, files, recordings):
    with replay.load(*files(recordings / name)) as incident:
        for finding in incident.findings:
            scenario = parse_scenario(format_scenario(replay.scenario_for(incident, finding.number)))
            assert (scenario.expects.rule, scenario.expects.pattern) == (finding.rule, finding.pattern)
            to_come = {step.pod for step in scenario.steps if isinstance(step, s.CreatePod)}
            for step in scenario.steps:
                assert to_come.isdisjoint(step.when.pods)
                assert not (isinstance(step, s.DeletePod | s.FinishPod) and step.pod in to_come)
                to_come -= {step.pod} if isinstance(step, s.CreatePod) else set()


def test_from_logs_alone_a_wait_that_nothing_explains_is_kept_by_a_label(recordings):
    with replay.load(*logs_of(recordings / PANIC)) as incident:
        scenario = replay.scenario_for(incident, 1)
    driver, executors = scenario.applications[0].gang.groups
    assert not driver.selector and executors.selector and not scenario.nodes[0].labels
    assert [type(step) for step in scenario.steps if not isinstance(step, s.Wait)] == [
        s.CreatePod,
        s.RestartScheduler,
        s.ChangeNode,
    ]
    assert scenario.steps[-1].labels == executors.selector


@pytest.mark.parametrize("form", ["scenario", "manifests"])
@pytest.mark.parametrize("name", GOLDEN)
def test_a_redacted_scenario_has_the_same_steps_and_no_name(name, form, recordings, cli):
    arguments = ("scenario", recordings / GOLDEN[name], "--finding", 1, "--format", form, "-o", "-")
    plain, masked = cli(*arguments).out, cli(*arguments, "--redact").out
    secrets = ("spark", "etl-", "ipmi", "ceph", "gang-a", "my-dev", "slot", "batch", "train-0", "log-agent", "warmup")
    assert [word for word in secrets if word in plain] and not [word for word in secrets if word in masked]
    if form == "scenario":
        assert [type(step) for step in parse_scenario(masked).steps] == [
            type(step) for step in parse_scenario(plain).steps
        ]


def test_manifests_are_labelled_with_the_step_that_applies_them(recordings, cli, tmp_path):
    cli("scenario", recordings / LEAK, "--finding", 1, "--format", "manifests", "-o", "a leak.yaml")
    text = (tmp_path / "a leak.yaml").read_text()
    objects = [(thing["kind"], thing["metadata"]["labels"]["step"]) for thing in yaml.safe_load_all(text)]
    assert objects == [("Namespace", "2"), ("Namespace", "2"), ("ConfigMap", "2"), ("Pod", "4")]
    assert "# 4. Create spark/etl-0-exec.\n#      kubectl apply -f 'a leak.yaml' -l step=4\n" in text
    assert cli("scenario", recordings / LEAK, "--format", "manifests", "-o", "-").status == 2
