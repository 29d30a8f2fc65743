"""The command and its bookkeeping. In place of a sandbox, a run leaves the evidence of the example's leak."""

import functools
import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import replay
from support.evidence import EXAMPLE
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.reading import read_scenario
from ykreplay.replay.scenario.hunt import hunting, sandboxes
from ykreplay.replay.scenario.sandbox.programs import SandboxError
from ykreplay.replay.scenario.sandbox.verdict import Outcome


@functools.cache
def findings():
    with replay.load(EXAMPLE) as incident:
        return incident.findings


def leaks(trial):
    """The program named `fixed` logs only its start."""
    is_fixed = trial.scheduler.endswith("fixed")
    if trial.evidence is None:
        comes = not is_fixed and any(isinstance(step, s.Hold) for step in trial.scenario.steps)
        return Outcome(scheduler=trial.scheduler, findings=findings(), matching=[1] if comes else [], watched=11)
    shutil.copytree(EXAMPLE, trial.evidence, ignore=shutil.ignore_patterns("*.json") if is_fixed else None)
    if is_fixed:
        log = trial.evidence / "scheduler.log"
        log.write_text(log.read_text().partition("scheduler state initialized")[0])
    return Outcome(scheduler=trial.scheduler, release="1.5.2")


@pytest.fixture
def hunt(cli, tmp_path, monkeypatch):
    """Ends when `runs` new scenarios are played, and no bug wants another try."""
    for name in ("etcd", "kube-apiserver", "old", "fixed"):
        (tmp_path / name).write_text(name)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    new_run = hunting._Hunt._new_run

    def call(*options, play=leaks, runs=2, schedulers=("old",)):
        numbers = itertools.count()
        monkeypatch.setattr(hunting._Hunt, "_new_run", lambda self: new_run(self) if next(numbers) < runs else None)
        monkeypatch.setattr(sandboxes, "run_apart", lambda trial, *_: play(trial))
        return cli("hunt", *(f"--scheduler={name}" for name in schedulers), "-o", "out", "--sandboxes=1", *options)

    return call


def test_a_bug_that_is_seen_twice_is_one_entry_with_all_that_a_report_needs(hunt, cli):
    result = hunt("--json")
    (bug,) = result.json["bugs"]
    assert (result.status, result.json["runs"], bug["seen"]) == (1, 2, 2)
    assert (bug["rule"], bug["known_issues"]) == ("allocation-without-pod", ["YUNIKORN-2562"])
    assert (bug["steps"], bug["reproduced"], bug["tries"]) == (len(read_scenario(bug["scenario"]).steps), 5, 5)
    assert bug["needs"] in ([], ["a gang"])
    assert bug["steps"] < 5 and read_scenario(bug["scenario"]).expects.rule == bug["rule"]
    for path in (bug["evidence"], bug["ticket"]):
        assert cli("diagnose", path, "--json").json["findings"][0]["rule"] == bug["rule"]
    covered = result.json["schedulers"]["old"]
    assert covered["call_sites"]["reached"] > 20 and covered["pairs"]["reached"] == 16
    assert "core-application: New -> Rejected" in covered["edges"]["not_reached"]
    assert "core-application: New -> Accepted" not in covered["edges"]["not_reached"]
    assert sorted(path.name for path in Path("out/seed-1").iterdir()) == ["bugs", "hunt.json"]
    assert {own_output(text) for text in (result.out, Path("out/seed-1/hunt.json").read_text())} == {Output.HUNT}


def test_finding_nothing_says_how_much_was_covered(hunt):
    result = hunt(schedulers=["fixed"])
    assert result.status == 0 and result.out.startswith("No bug found in 2 runs")
    assert "16 of " in result.out and "machine edges" in result.out


@pytest.mark.parametrize(("order", "effect"), [(["old", "fixed"], "cured"), (["fixed", "old"], "brought")])
def test_several_schedulers_play_the_same_scenarios_and_show_what_an_upgrade_does(hunt, order, effect):
    played = []
    result = hunt("--json", schedulers=order, play=lambda trial: played.append(trial) or leaks(trial))
    first, second = (trial for trial in played if trial.evidence)
    assert first.scenario == second.scenario and first.scheduler != second.scheduler
    assert result.json["bugs"][0]["upgrade"] == effect
    assert ("cures: 1;" if effect == "cured" else "brings: 1;") in hunt("--for=0").out


def test_a_scheduler_on_which_the_scenario_cannot_be_played_has_not_cured_it(hunt):
    def play(trial):
        if trial.scheduler.endswith("fixed") and not trial.evidence:
            raise SandboxError("step 2 did not come")
        return leaks(trial)

    assert hunt("--json", schedulers=["old", "fixed"], play=play).json["bugs"][0]["upgrade"] == "unknown"


def test_a_slow_machine_and_a_run_that_cannot_be_played_are_no_bugs(hunt):
    def stalls(trial):
        outcome = leaks(trial)
        outcome.stalled = 9
        return outcome

    def fails(_):
        raise SandboxError("old ended with status 3")

    slow = hunt("--json", play=stalls, runs=4)
    assert (slow.status, slow.json["runs"], slow.json["bugs"]) == (3, 0, [])
    assert slow.json["schedulers"]["old"]["unplayed"] == {sandboxes.TOO_SLOW: 4}
    broken = hunt(play=fails, runs=100)
    assert broken.status == 3 and "no scenario could be played on old: old ended with status 3" in broken.err
    assert broken.err.count("does not count") == 3


def test_a_warning_is_a_lead_and_no_bug(hunt):
    def loses_lines(trial):
        outcome = leaks(trial)
        for snapshot in trial.evidence.glob("*.json"):
            snapshot.unlink()
        log = trial.evidence / "scheduler.log"
        lines = [line for line in log.open() if '"source": "Pending"' not in line]
        log.write_text("".join(lines).replace("version=1.5.2", "version=1.4.0"))  # which has no such known issue
        return outcome

    result = hunt("--json", play=loses_lines)
    assert (result.status, result.json["bugs"]) == (0, [])
    assert result.json["leads"] and all(Path(lead["evidence"]).is_dir() for lead in result.json["leads"])


@pytest.mark.parametrize("kept_from", [0, 200])
def test_an_interrupted_hunt_reports_and_goes_on_with_new_scenarios_and_spares_an_edited_file(hunt, kept_from):
    played = []

    def interrupts(trial):
        played.append(trial.scenario)
        if len(played) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return leaks(trial)

    stopped = hunt("--json", play=interrupts)
    (before,) = stopped.json["bugs"]
    assert stopped.status == 130 and before["tries"] < 5
    edited = Path(before["scenario"]).read_text()[kept_from:] + "# mine\n"
    Path(before["scenario"]).write_text(edited)
    Path(before["ticket"]).unlink()
    (after,) = hunt("--json", play=interrupts, runs=1).json["bugs"]
    assert (after["seen"], after["tries"]) == (2, 5) and played.count(played[0]) == 1
    assert Path(before["scenario"]).read_text() == edited != Path(after["scenario"]).read_text()
    assert Path(after["ticket"]).exists()


def test_seeds_that_are_copied_into_one_folder_are_joined(hunt, cli):
    for seed in (1, 2):
        hunt(f"--seed={seed}", runs=1)
        shutil.move(f"out/seed-{seed}", f"joined/seed-{seed}")
    result = cli("hunt", "--for=0", "-o", "joined", "--json")
    (bug,) = result.json["bugs"]
    assert (result.status, result.json["seeds"], result.json["runs"], bug["seen"]) == (1, [1, 2], 2, 2)
    assert Path(bug["scenario"]).is_file()


def test_a_folder_of_another_hunt_or_of_other_files_is_left_alone(hunt, cli):
    hunt(runs=1)
    record = Path("out/seed-1/hunt.json").read_text()
    assert "not drawn from this evidence" in hunt(EXAMPLE).err
    Path("old").write_text("built again")
    for seed in (1, 2):
        assert "build" in (result := hunt(f"--seed={seed}")).err and result.status == 2
    assert Path("out/seed-1/hunt.json").read_text() == record and not Path("out/seed-2").exists()
    Path("out/seed-1/hunt.json").write_text(json.dumps({"mine": 1}))
    assert "not the record of a hunt" in hunt().err
    Path("out/seed-1/hunt.json").unlink()
    assert "holds files that are not a hunt's" in hunt().err
    assert "holds no hunt" in cli("hunt", "--for=0", "-o", "absent").err


def test_with_an_incident_the_runs_use_its_configuration(hunt):
    played = []
    hunt(EXAMPLE, schedulers=["fixed"], play=lambda trial: played.append(trial.scenario) or leaks(trial))
    with replay.load(EXAMPLE) as incident:
        assert [one.configuration for one in played] == [replay.scenario_for(incident).configuration] * 2
