"""Recordings with odd clocks, or beside another cluster's, must give the findings that they give alone."""

import json
import random

import pytest

from support.clocks import STAMP, moved, only, stamps, texts_of, with_other_uids, written
from support.evidence import LEAK, MIXED, evidence_of
from ykreplay.eventstore.model.times import SECOND, format_time, parse_time
from ykreplay.replay.loading.importing import Options, import_paths

CALM = "healthy-preemption-1.8.0"
ALL, LOG = ("",), ("scheduler",)


@pytest.fixture
def recorded(recordings):
    return lambda name, kinds=ALL: only(texts_of(evidence_of(recordings / name)), *kinds)


@pytest.fixture
def diagnosed(tmp_path):
    """The findings of each scheduler, and the notices, for one folder of files for each argument."""

    def diagnose(*clusters):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, texts in zip("ab", clusters, strict=False):
            written(texts, folder / name)
        with import_paths([folder], None, Options(histories=False)) as incident:
            each = map(incident.of_scheduler, range(1, max(len(incident.schedulers()), 1) + 1))
            findings = [sorted((f.rule, f.severity, f.count) for f in one.findings) for one in each]
            return findings, " ".join(incident.notices())

    return diagnose


def time_of(texts, message, index=0):
    lines = [line for text in only(texts, *LOG).values() for line in text.splitlines() if message in line]
    return parse_time(STAMP.match(lines[index])[0])


@pytest.mark.parametrize(("name", "other"), [(LEAK, ""), (LEAK, "dump"), (CALM, "stream"), (MIXED, "pods")])
def test_a_log_that_is_off_the_other_files_is_corrected(recorded, diagnosed, name, other):
    texts = recorded(name, (*LOG, other))
    expected, notices = diagnosed(texts)
    assert notices == ""
    for seconds in random.Random(name + other).sample([30, -30, 7.3, 19_800, -28_800], 2):
        found, notices = diagnosed(moved(texts, seconds, ["log"]))
        assert found == expected
        assert ("ahead of" if seconds > 0 else "behind") in notices


def test_a_copy_of_a_log_in_another_zone_counts_once(recorded, diagnosed):
    texts = recorded(LEAK, LOG)
    found, notices = diagnosed(texts, moved(texts, 7200))
    assert found == diagnosed(texts)[0]
    assert "120 min ahead of" in notices


def test_a_cited_line_keeps_its_stamp_and_can_be_asked_for_by_it(recorded, cli, tmp_path):
    texts = recorded(LEAK)
    texts = moved(texts, 600, ["log"], after=stamps(texts)[-1] - 45 * SECOND)
    folder = written(texts, tmp_path / "stepped")
    assert "steps forward by 10 min" in cli("import", folder).err + cli("diagnose").err
    lines = texts["scheduler-1.log"].splitlines()
    links = [link for link in cli("diagnose", "--json").json["findings"][0]["chain"] if ".log:" in link["source"]]
    assert [link["time"] for link in links] == [lines[int(link["source"].split(":")[1]) - 1][:24] for link in links]
    assert cli("events", "--json", "--to", links[0]["time"]).json_lines[-1]["time"] == links[0]["time"]
    assert cli("db", "check").status == 0


@pytest.mark.parametrize("name", [LEAK, MIXED])
@pytest.mark.parametrize(("seconds", "clocks"), [(60, ["log"]), (-60, ["log", "core"]), (-3600, ["log"])])
def test_a_step_of_the_clock_changes_no_finding(recorded, diagnosed, name, seconds, clocks):
    texts = recorded(name)
    at = random.Random(f"{name} {seconds}").choice(stamps(texts)[150:300])
    found, notices = diagnosed(moved(texts, seconds, clocks, after=at))
    assert found == diagnosed(texts)[0]
    assert f"the clock steps {'forward' if seconds > 0 else 'back'}" in notices


def test_a_timer_measures_a_step_in_a_log_alone(recorded, diagnosed):
    texts = recorded(MIXED, LOG)
    at = time_of(texts, '"destination": "Completed"', -1) - 10 * SECOND
    found, notices = diagnosed(moved(texts, 90, after=at))
    assert found == [[]]
    assert "forward by 90 s" in notices
    assert "timer" in notices


def test_work_that_stops_in_mid_step_shows_a_step(recorded, diagnosed):
    texts = recorded(CALM, LOG)
    found, notices = diagnosed(moved(texts, 3600, after=time_of(texts, "handle app submission", -1)))
    assert found == [[]]
    assert "it seems" in notices


@pytest.fixture
def stalled(recorded):
    """A log up to a release, and the core's lines of that release a minute late."""
    lines = recorded(MIXED, LOG)["scheduler-1.log"].splitlines(keepends=True)
    release = next(index for index, line in enumerate(lines) if "removing allocation from application" in line)
    rest = [line for line in lines[release : release + 8] if "\tcore." in line]
    return "".join(lines[:release]), moved({"scheduler": "".join(rest)}, 60)["scheduler"]


def test_a_silence_that_may_be_a_stall_or_a_step_is_only_a_warning(stalled, cli, tmp_path):
    result = cli("diagnose", written({"scheduler.log": "".join(stalled)}, tmp_path / "paused"), "--json")
    assert result.status == 0
    assert "allocation-without-pod" in [finding["rule"] for finding in result.json["findings"]]
    assert all(
        "may have stalled" in finding["doubt"] for finding in result.json["findings"] if finding["basis"] == "silence"
    )


@pytest.mark.parametrize(
    "message",
    [
        "ask removed successfully from application",
        "replacing placeholder allocation\t",
        "removing allocation from node",
        "setting pod to failed",
        "Application completed and removed from queue",
        '"destination": "Completing"',
    ],
)
def test_a_step_before_a_line_that_only_follows_other_work_gives_no_fault(recorded, diagnosed, message):
    lines = recorded("2860-hard-timeout-fixed-1.5.2", LOG)["scheduler-1.log"].splitlines(keepends=True)
    steps = [index for index, line in enumerate(lines) if message in line]
    for step in (steps[0], steps[-1]):
        later = moved({"scheduler": "".join(lines[step:])}, 3600)["scheduler"]
        found, _ = diagnosed({"scheduler.log": "".join(lines[:step]) + later})
        assert "fault" not in [severity for _, severity, _ in found[0]]


def test_a_stall_of_the_core_while_the_shim_goes_on_is_a_fault(stalled, diagnosed):
    before, after = stalled
    last = parse_time(STAMP.findall(before)[-1])
    line = "{}\tINFO\tshim.scheduler\tshim/scheduler.go:1\tNo outstanding apps found for a while\n"
    meanwhile = "".join(line.format(format_time(last + seconds * SECOND)) for seconds in range(5, 60, 5))
    found, notices = diagnosed({"scheduler.log": before + meanwhile + after})
    assert ("allocation-without-pod", "fault") in [finding[:2] for finding in found[0]]
    assert "clock" not in notices


def test_a_leak_that_outlasts_a_pause_is_still_a_fault(recorded, diagnosed):
    texts = recorded(LEAK, LOG)
    at = time_of(texts, "replacing placeholder allocation on node", -1)
    found, _ = diagnosed(moved(texts, 20, after=at))
    assert ("allocation-without-pod", "fault", 3) in found[0]


def test_a_quiet_night_counts_in_full(recorded, cli, tmp_path):
    texts = recorded(LEAK, LOG)
    night = written(moved(texts, 8 * 3600, after=time_of(texts, "State dump requested", -1)), tmp_path / "night")
    result = cli("diagnose", night)
    assert (result.status, result.err) == (1, "")
    assert "8 h" in result.out


@pytest.mark.parametrize(("other", "kinds"), [(LEAK, ALL), (CALM, LOG), (LEAK, ("dump", "pods")), (CALM, ("stream",))])
def test_two_clusters_are_judged_apart(recorded, diagnosed, other, kinds):
    seconds = (stamps(recorded(LEAK))[0] - stamps(recorded(other))[0]) // SECOND + 3
    first, second = with_other_uids(moved(recorded(other, kinds), seconds)), recorded(LEAK, kinds)
    found, notices = diagnosed(first, second)
    assert found == diagnosed(first)[0] + diagnosed(second)[0]
    assert "2 schedulers" in notices


def test_a_fault_in_the_second_scheduler_is_reported_and_can_be_asked_about(recorded, cli, tmp_path):
    leak, healthy = recorded(LEAK, LOG), recorded(MIXED, LOG)
    written(moved(healthy, (stamps(leak)[0] - stamps(healthy)[0]) // SECOND), tmp_path / "a")
    written(leak, tmp_path / "b")
    result = cli("diagnose", "a", "b")
    assert result.status == 1
    assert result.out.index("No fault found") < result.out.index("Scheduler 2 of 2") < result.out.index("FAULT 1")
    assert "ykreplay debug a b --scheduler 2 --finding 1" in result.out
    assert cli("diagnose", "a", "b", "--json").json["other_schedulers"][0]["findings"]
    cli("import", "a", "b")
    assert cli("state", "--scheduler", 2, "--json").json == cli("state", "b", "--json").json
    assert "no scheduler 3" in cli("state", "--scheduler", 3).err


def test_a_rolling_update_is_two_runs_of_one_scheduler(recorded, diagnosed):
    texts = recorded("2895-queue-node-mismatch-fixed-1.8.0", LOG)
    expected = diagnosed(texts)
    start = stamps(only(texts, "scheduler-2"))[0]
    texts["scheduler-1.log"] += f"{format_time(start + 5 * SECOND)}\tINFO\tshim\tshim/main.go:60\t"
    texts["scheduler-1.log"] += "Shutdown signal received, exiting...\n"
    assert diagnosed(texts) == expected


def test_a_fault_in_a_further_partition_stays_there(recorded, diagnosed):
    healthy = recorded(CALM)["dump-1.json"]
    both, further = json.loads(healthy), json.loads(with_other_uids({"": healthy})[""].replace('"default"', '"gpu"'))
    further["nodes"][0]["nodesInfo"][0]["allocated"] = {"vcore": 77_000}
    for section in ("partitions", "queues", "nodes", "applications"):
        both[section] = further[section] + both[section]
    del both["rmDiagnostics"]
    found, notices = diagnosed({"dump.json": json.dumps(both)})
    assert found[0] == []
    assert {rule for rule, _, _ in found[1]} == {"ledger-mismatch"}
    assert "partition gpu" in notices
