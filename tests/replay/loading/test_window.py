"""What a window may and may not change: in the findings, in the state, and in a database."""

import random
import sqlite3
from contextlib import closing

import pytest

from support.evidence import EXAMPLE, LEAK, MIXED, PANIC, RECORDINGS, evidence_of, logs_of
from ykreplay import replay
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, format_time

SINCE, UNTIL = "2026-12-25T16:37:30Z", "2026-12-25T16:38:00Z"


def random_windows(whole, chance, count):
    """Their ends fall on an event, beside a dump, or anywhere."""
    times = [event.time for event in whole.events() if event.time]
    dumps = [dump.time for dump in whole.ordered.of_kind(e.DumpTaken)] or times

    def end():
        beside_dump = chance.choice(dumps) + chance.choice([-3000, -20, -1, 1, 20, 3000]) * MILLISECOND
        anywhere = chance.randint(whole.conclusions.start, whole.conclusions.end)
        return chance.choice([chance.choice(times), beside_dump, anywhere])

    for _ in range(count):
        since, until = map(format_time, sorted([end(), end()]))
        yield chance.choice([(since, until), (since, until), (since, None), (None, until)])


def agree(entry, other):
    """Whether both have it, and say the same as far as both know."""
    return entry and other and all(None in (value, other[key]) or value == other[key] for key, value in entry.items())


@pytest.mark.parametrize("files_of", [evidence_of, logs_of])
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_window_gives_no_fault_that_the_whole_lacks_and_agrees_at_each_dump(name, files_of, recordings):
    paths, read = files_of(recordings / name), 0
    with replay.load(*paths) as whole:
        known = {(fault.rule, subject) for fault in whole.conclusions.faults for subject in fault.subjects or [None]}
        dumps = {whole.source(dump): dump.seq for dump in whole.ordered.of_kind(e.DumpTaken)}
        for since, until in random_windows(whole, random.Random(name), 4):
            try:
                incident = replay.load(*paths, since=since, until=until)
            except replay.UsageError as error:
                assert "there is no evidence" in str(error)
                continue
            with incident:
                read += 1
                for fault in incident.conclusions.faults:
                    assert known & {(fault.rule, subject) for subject in fault.subjects or [None]}, (since, until)
                for dump in incident.ordered.of_kind(e.DumpTaken):
                    state, expected = incident.state(dump.seq), whole.state(dumps[incident.source(dump)])
                    for section in ("asks", "allocations", "nodes", "queues"):
                        for key in {*state[section], *expected[section]}:
                            assert agree(state[section].get(key), expected[section].get(key)), (since, until, key)
    assert read


def test_reading_starts_at_the_last_dump_before_the_window_and_the_answers_at_the_window(recordings):
    paths = evidence_of(recordings / LEAK)
    with replay.load(*paths) as whole, replay.load(*paths, since=SINCE, until=UNTIL) as incident:
        read = {report.name for report in incident.files if report.recognised and not report.is_outside}
        assert {name for name in read if name.startswith(("dump", "pods", "health"))} == {
            f"{kind}-{number}.json" for kind in ("dump", "pods", "health") for number in (1, 2, 3)
        }
        assert incident.state()["allocations"] == whole.state(UNTIL)["allocations"] != {}
        assert min(event.time for event in incident.events() if event.origin == "log") >= incident.window.since
        assert incident.stats().to_json()["groups"].keys() == whole.stats(start=SINCE).to_json()["groups"].keys()
        assert incident.stats().start == incident.window.since
        assert "last dump before it, dump-1.json" in incident.notices()[0]


def test_a_fault_between_that_dump_and_the_window_is_left_out_if_it_was_over(recordings):
    """The dump is from 16:43:22.770. The scheduler crashes at 22.903, starts at 23.046, and crashes again at 28.515."""
    with replay.load(*evidence_of(recordings / PANIC), since="16:43:22.800", until="16:43:27") as incident:
        assert "crash" in [finding.rule for finding in incident.findings]
    with replay.load(*evidence_of(recordings / PANIC), since="16:43:24", until="16:43:27") as incident:
        assert "ProcessCrashed" in incident.ordered.kinds()
        assert "crash" not in [finding.rule for finding in incident.findings]


def everything(incident):
    events = [
        (incident.source(event), event.kind, event.time, getattr(event, "count", 1)) for event in incident.events()
    ]
    return events, [finding.to_json() for finding in incident.findings], incident.notices(), incident.window


@pytest.mark.parametrize("chunk_bytes", [8000, 2**21])
@pytest.mark.parametrize(
    "windows",
    [
        [(SINCE, UNTIL), (None, None)],
        [(None, None), (SINCE, UNTIL)],
        [(None, SINCE), (UNTIL, None), (SINCE, UNTIL), (None, None)],
    ],
)
def test_a_window_and_the_whole_in_one_incident_are_the_whole(windows, chunk_bytes, recordings, db, cli, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", chunk_bytes)
    paths = evidence_of(recordings / LEAK)
    with replay.import_files(*paths, db="whole.db") as whole:
        expected = everything(whole)
    for since, until in windows:
        replay.import_files(*paths, db=db, since=since, until=until).close()
    with replay.open_incident(db) as incident:
        assert everything(incident) == expected
    with replay.reread(db) as incident:
        assert everything(incident) == expected
    query = "SELECT count(*) AS events FROM events"
    assert cli("sql", query, "--db", db, "--json").out == cli("sql", query, "--db", "whole.db", "--json").out != ""
    assert cli("db", "check", "--db", db).status == 0


@pytest.mark.parametrize("chunk_bytes", [8000, 2**21])
def test_a_stored_window_stays_as_it_is_when_imported_or_read_again(chunk_bytes, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", chunk_bytes)
    paths, db = evidence_of(recordings / LEAK), tmp_path / "a.db"
    replay.import_files(*paths, db=db, since="16:37:40", until=UNTIL).close()
    with replay.open_incident(db) as incident:
        expected = everything(incident)
        assert "only the evidence from 2026-12-25T16:37:40.000Z" in incident.notices()[0]
    with replay.import_files(*paths, db=db, since="16:37:40", until=UNTIL) as again, replay.reread(db) as reread:
        assert not any(report.new_events for report in (*again.files, *reread.files))
        assert everything(reread) == expected


def test_a_window_gives_way_to_the_log_that_has_grown_since_but_not_to_another_log(recordings, tmp_path):
    text, log, db = (EXAMPLE / "scheduler.log").read_text(), tmp_path / "scheduler.log", tmp_path / "a.db"

    def replaced():
        with closing(sqlite3.connect(db)) as connection:
            return connection.execute("SELECT count(*) FROM all_events WHERE superseded").fetchone()[0]

    log.write_text(text[:40_000])
    replay.import_files(log, db=db, name="a", since="5s").close()
    replay.import_files(*logs_of(recordings / MIXED), db=db, name="a").close()
    assert not replaced()
    log.write_text(text)
    replay.import_files(log, db=db, name="a").close()
    assert replaced()


def test_a_window_that_joins_other_evidence_hides_none_of_it(recordings, tmp_path):
    folder, db = recordings / LEAK, tmp_path / "a.db"
    replay.import_files(folder / "dump-1.json", db=db, name="a").close()
    with replay.import_files(
        folder / "scheduler-1.log", folder / "dump-3.json", db=db, name="a", since="1s"
    ) as incident:
        assert incident.source(next(incident.events())) == "dump-1.json:1"


def test_what_has_no_time_belongs_to_the_end_unless_a_person_wrote_it(recordings, tmp_path):
    (tmp_path / "queues.yaml").write_text("partitions:\n- name: default\n  queues:\n  - name: root\n")
    (tmp_path / "notes.txt").write_text("collected after the page\n")
    paths = [tmp_path, EXAMPLE / "scheduler.log", recordings / LEAK / "health-4.json"]
    for until, outside in ((None, []), (UNTIL, ["health-4.json"])):
        with replay.load(*paths, since=SINCE, until=until) as incident:
            assert [report.name for report in incident.files if report.is_outside] == outside
            assert "ConfigurationGiven" in incident.ordered.kinds()


def test_an_export_has_the_window_of_the_evidence_that_it_came_from(recordings, cli):
    paths = evidence_of(recordings / LEAK)
    cli("export", *paths, "-o", "all.jsonl")
    with (
        replay.load(*paths, since=SINCE, until=UNTIL) as first,
        replay.load("all.jsonl", since=SINCE, until=UNTIL) as second,
    ):
        assert second.window == first.window
        steps = [[(x.kind, x.time) for x in one.events() if x.kind != "Heartbeat"] for one in (first, second)]
        assert steps[0] == steps[1] != []


def test_a_window_of_a_simulated_run_is_still_simulated(recordings, cli):
    cli("what-if", recordings / MIXED, "--add-nodes", 1, "-o", "run.jsonl")
    with replay.load("run.jsonl") as whole:
        middle = format_time((whole.conclusions.start + whole.conclusions.end) // 2)
    with replay.load("run.jsonl", since=middle) as incident:
        assert incident.conclusions.simulated
        assert not incident.conclusions.faults
