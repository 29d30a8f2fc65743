"""A logger that is set to WARN is named, and what it would have said gives no finding."""

import random
import re

import pytest

import replay
from support.evidence import LEAK, MIXED, logs_of
from support.scenario import Scenario, uid
from ykreplay.eventstore.ingest.logs import ChunkPlace, read_log
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis import wording

RELOAD = "\tINFO\tshim.config\tconf/schedulerconf.go:166\treloading configuration\n"
HEALTHY = ["healthy-mixed-1.4.0", "healthy-mixed-1.5.2", MIXED]


def silenced(log, target, logger, chance=None):
    """The log with a logger at WARN: throughout or, with `chance`, between two reloads in the thick of its traffic."""
    records = re.split(r"(?m)^(?=\d{4}-\d\d-)", log.read_text())[1:]
    first, last, reloads = 1, len(records), {}
    if chance:
        traffic = [index for index, record in enumerate(records) if "\tTask state transition\t" in record]
        first, last = chance.choice(traffic[: len(traffic) // 3]), chance.choice(traffic[-len(traffic) // 3 :])
        reloads = {index: records[index].partition("\t")[0] + RELOAD for index in (first, last)}
    quiet = re.compile(rf"\S+\tINFO\t{logger}[.\t]")
    with target.open("w") as written:
        for index, record in enumerate(records):
            written.write(reloads.get(index, ""))
            if not (first <= index < last and quiet.match(record)):
                written.write(record)
    return target


def quiet_in(conclusions):
    return {silence.logger for run in conclusions.runs for silence in run.completeness.silences if silence.shown_by}


@pytest.mark.parametrize("logger", [*loggers.LOGGERS, "core", "shim"])
@pytest.mark.parametrize("part_way", [False, True], ids=["throughout", "part-way"])
def test_a_quiet_logger_gives_no_finding(recordings, tmp_path, logger, part_way):
    chance = random.Random(f"{logger} {part_way}")
    writing = [name for name in HEALTHY if f"\tINFO\t{logger}" in logs_of(recordings / name)[0].read_text()]
    folder = recordings / chance.choice(writing or ["healthy-preemption-1.8.0"])
    logs = [silenced(log, tmp_path / log.name, logger, chance if part_way else None) for log in logs_of(folder)]
    for paths in (logs, [*logs, *folder.glob("dump-*")]):
        with replay.load(*paths) as incident:
            assert [finding.summary for finding in incident.findings] == []
            assert len(incident.conclusions.runs) == len(logs)
            assert all(name.startswith(logger) for name in quiet_in(incident.conclusions))


@pytest.mark.parametrize("logger", [loggers.CORE_APPLICATION, loggers.CORE_FSM, loggers.SHIM_CLIENT])
def test_a_quiet_logger_is_named_and_hides_no_fault_that_others_show(recordings, tmp_path, logger):
    logs = [silenced(log, tmp_path / log.name, logger) for log in logs_of(recordings / LEAK)]
    with replay.load(*logs) as incident:
        assert [fault.rule for fault in incident.conclusions.faults] == ["allocation-without-pod"]
        [notice] = incident.notices()
        assert f"set log.{logger}.level to INFO" in notice


@pytest.mark.parametrize("name", [*HEALTHY, "healthy-preemption-1.8.0"])
def test_the_table_has_the_logger_that_the_scheduler_uses(recordings, name):
    text, checked = logs_of(recordings / name)[0].read_text(), 0
    lines = text.split("\n")
    for event in read_log(text, ChunkPlace())[0][0]:
        if writers := loggers.writers_of(event, (name.rpartition("-")[2],)):
            assert lines[event.line - 1].split("\t")[1:3] == ["INFO", *writers], event
            checked += 1
    assert checked > 20


@pytest.mark.parametrize(
    ("settings", "quiet"),
    [
        ({"log.level": "0", "log.shim.fsm.level": "WARN"}, ["shim.fsm"]),
        ({"log.shim.fsm.level": "DEBUG", "log.shim.client.level": "2"}, ["shim.client"]),
        ({"log.level": "warn", "log.core.level": "-1", "log.shim.level": "INFO"}, []),
        ({"log.level": "1", "log.shim.fsm.level": "loud"}, list(loggers.LOGGERS)),
    ],
)
def test_a_logger_takes_the_nearest_valid_level(settings, quiet):
    assert loggers.quiet_under(settings) == quiet


@pytest.fixture
def s():
    """In a release whose nodes write no lines of their own."""
    scenario = Scenario("1.6.0")
    scenario.application()
    scenario.run("first")
    return scenario


def reload(s):
    s.wait(5)
    s.add(e.SettingsReloaded)
    s.wait(5)


def ends_unreleased(s):
    s.task("first", "Bound", "Completed")
    s.wait(30)


def test_a_logger_that_has_not_written_since_a_reload_proves_nothing(s):
    reload(s)
    ends_unreleased(s)
    [finding] = s.findings()
    assert finding.severity == "warning"
    assert "core.scheduler.partition" in finding.doubt


def test_a_logger_that_has_written_since_a_reload_proves_a_fault(s):
    reload(s)
    s.run("second")
    ends_unreleased(s)
    assert [finding.severity for finding in s.findings()] == ["fault"]


def test_a_logger_that_owes_a_line_between_two_reloads_was_quiet(s):
    reload(s)
    ends_unreleased(s)
    reload(s)
    s.run("second")
    conclusions = s.conclusions()
    assert conclusions.findings == []
    [notice] = wording.notices(conclusions)
    assert re.search(r"partition is silent from the reload at \S+ to the reload at", notice)


def test_a_quiet_stretch_excuses_nothing_after_it(s):
    reload(s)
    s.run("second")
    s.lose(e.Allocated, "second")
    reload(s)
    s.run("third")
    ends_unreleased(s)
    assert s.verdicts() == ["fault allocation-without-pod/never-released first"]
    assert quiet_in(s.conclusions()) == {loggers.CORE_PARTITION}


def test_a_line_that_a_logger_skips_between_others_is_lost(s):
    reload(s)
    s.run("second")
    s.lose(e.AskAdded, "second")
    s.wait(5)
    s.run("third")
    conclusions = s.conclusions()
    assert quiet_in(conclusions) == set()
    assert conclusions.runs[0].completeness.missing


def test_a_dump_gives_the_levels(s):
    reload(s)
    s.dump().quiet_loggers = [loggers.CORE_PREEMPTION]
    [notice] = wording.notices(s.conclusions())
    assert "core.scheduler.preemption is silent" in notice
    assert "as the dump shows" in notice


def test_a_pod_that_is_being_bound_does_not_wait(s):
    s.ask("second")
    s.add(e.BindStarted, pod=uid("second"), node="n1")
    pod = s.state().pods[uid("second")]
    assert (pod.phase, pod.node) == ("allocated", "n1")


@pytest.mark.parametrize("fails", [False, True])
def test_where_tasks_are_not_logged_a_binding_succeeds_unless_it_fails(s, fails):
    s.ask("second")
    reload(s)
    s.add(e.BindStarted, pod=uid("second"), node="n1")
    if fails:
        s.add(e.BindFailed, pod=uid("second"))
    s.wait(120)
    assert (s.state().pods[uid("second")].bound_at is None) == fails
    assert s.findings() == []


def test_a_pod_that_ends_while_releases_are_not_logged_holds_nothing(s):
    reload(s)
    s.run("second")
    s.lose(e.Allocated, "second")
    s.wait(5)
    ends_unreleased(s)
    state = s.state()
    assert (state.whole, state.pods[uid("first")].phase, state.pods[uid("second")].phase) == (False, None, "allocated")


def test_a_release_without_loggers_has_none_that_is_quiet():
    s = Scenario("1.3.0")
    s.application()
    s.run("first")
    s.lose(e.AskAdded, "first")
    s.time += SECOND
    s.wait(5)
    conclusions = s.conclusions()
    assert (quiet_in(conclusions), conclusions.runs[0].completeness.missing) == (set(), 1)
