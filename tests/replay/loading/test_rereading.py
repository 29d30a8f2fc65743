import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

import replay
from support.database import rows, tamper
from support.evidence import EXAMPLE, MIXED, PANIC, evidence_of, logs_of, outline
from support.scenario import Scenario
from support.shapes import SHAPES
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.live.journal import Journal
from ykreplay.eventstore.store import appender, integrity, pieces
from ykreplay.eventstore.store import rows as packing
from ykreplay.eventstore.store.database import Database

LOG = EXAMPLE / "scheduler.log"


@contextmanager
def older_reader(misread=lambda events: events[::2] if len(events) > 1 else [replace(events[0], line=0)]):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "pack", lambda events, complain: packing.pack(misread(events), complain))
        patch.setattr(appender, "reader_version", lambda: "older")
        yield


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 12_000)


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "a.db")


def told(incident):
    with incident:
        events = [(replace(event, source=0), incident.source(event)) for event in incident.events()]
        return events, outline(incident), incident.pods(), incident.notices()


def heads(db):
    with Database.open(db) as database:
        verdict = integrity.check(database)
    assert verdict.problems == []
    return verdict.heads


def assert_reread_mends(db, store):
    """`store(name)` makes the same incident each time."""
    store("right")
    with older_reader():
        store("wrong")
    right, before = told(replay.open_incident(db, "right")), heads(db)
    assert told(replay.open_incident(db, "wrong"))[0] != right[0]
    assert told(replay.reread(db, "right")) == right
    assert heads(db) == before
    assert told(replay.reread(db, "wrong")) == right
    after = heads(db)
    replay.reread(db, "wrong").close()
    assert heads(db) == after != before


def importing(db, *paths, **options):
    return lambda name: replay.import_files(*paths, db=db, name=name, **options).close()


@pytest.mark.parametrize("recording", [MIXED, PANIC])
def test_logs_and_documents(db, recordings, small_blocks, recording):
    assert_reread_mends(db, importing(db, *evidence_of(recordings / recording)))


@pytest.mark.parametrize("shape", ["utf-16", "carriage returns", "csv with semicolons", "one json array", "markdown"])
def test_each_shape_of_log(file, tmp_path, small_blocks, shape):
    shaped = SHAPES[shape]()
    (tmp_path / "shaped").write_bytes(shaped if isinstance(shaped, bytes) else shaped.encode())
    assert_reread_mends(file, importing(file, tmp_path / "shaped"))


def test_a_csv_export_that_had_grown_finds_its_columns_in_the_earlier_import(file, tmp_path, small_blocks):
    lines = SHAPES["csv with semicolons"]().splitlines(keepends=True)

    def store(name):
        for count in (150, len(lines)):
            (tmp_path / "export.csv").write_text("".join(lines[:count]))
            importing(file, tmp_path / "export.csv")(name)

    assert_reread_mends(file, store)
    assert rows(
        file, "SELECT max(first) > 1 FROM (SELECT min(first_line) AS first FROM blocks GROUP BY source_id)"
    ) == [(1,)]


def test_a_recording(db, recordings):
    log = logs_of(recordings / MIXED)[0].read_bytes().splitlines(keepends=True)
    record = b'{"type":3,"eventChangeType":2,"objectID":"n%d","timestampNano":%d}'

    def store(name):
        with Database.open(db, create=True) as database:
            journal = Journal(database, name)
            for start in range(0, len(log), 300):
                journal.add_log("s.log", b"".join(log[start : start + 300]), not start, {"offset": start})
                journal.add_records([record % (start + n, 10**9 + start + n) for n in range(3)], {"next_id": start})
            journal.add_document("dump.json", (EXAMPLE / "dump.json").read_bytes())

    assert_reread_mends(db, store)
    with Database.open(db) as database:
        Journal(database, "wrong").add_records([record % (10**6, 2 * 10**9)], {})
    assert rows(db, "SELECT incident, file FROM events WHERE node = 'n1000000'") == [("wrong", "records.ndjson")]
    assert heads(db)


def test_appended_events(db):
    s = Scenario()
    s.application()
    s.run("p")
    assert_reread_mends(db, lambda name: replay.append(s.events, db, name).close())


def test_the_release_given_to_import_holds_until_another_is_given(cli, file, small_blocks):
    assert_reread_mends(file, importing(file, LOG, release="1.4.0"))
    assert cli("db", "downgrade", "0001", "--db", file).status == 3
    cli("incidents", "remove", "wrong", "--yes", "--db", file)
    assert cli("db", "downgrade", "0001", "--db", file).status == 0  # which keeps no release
    for given, release in ([], "1.4.0"), (["--release", "1.6.0"], "1.6.0"), ([], "1.6.0"):
        assert cli("reread", "--db", file, *given, "--json").json["runs"][0]["release"] == release
    assert cli("reread", "--db", file, "--release", "new").status == 2


def test_the_old_reading_stays_stored_but_answers_nothing(cli, db):
    with older_reader(lambda events: [replace(event, node=event.node and "misread") for event in events]):
        cli("import", EXAMPLE, "--db", db, "--name", "leak")
    old = rows(db, "SELECT * FROM event_rows ORDER BY id")
    for command in (["state"], ["diagnose"], ["why", "report-0"], ["sql", "SELECT 1"], ["incidents"]):
        assert "ykreplay reread --incident leak" in cli(*command, "--db", db).err
    assert "ykreplay reread" in cli("import", EXAMPLE, "--db", db, "--name", "leak").out
    files = cli("reread", "--db", db, "--json").json["files"]
    assert [file["name"] for file in files if file["new_events"]] == ["scheduler.log"]
    assert rows(db, "SELECT * FROM event_rows ORDER BY id")[: len(old)] == old
    assert rows(db, "SELECT DISTINCT reading FROM all_events WHERE superseded AND node = 'misread'") == [(1,)]
    assert rows(db, "SELECT count(*), count(*) FILTER (WHERE node = 'misread') FROM events") == [(len(old), 0)]
    assert cli("events", "--about", "misread", "--db", db).status == 2
    after = cli("state", "--at", "scheduler.log:111", "--db", db)
    assert (after.out, after.err) == (cli("state", "--at", "scheduler.log:111", EXAMPLE).out, "")


def test_lines_that_no_longer_give_events(db, monkeypatch):
    importing(db, EXAMPLE)("x")
    right = told(replay.open_incident(db))
    with monkeypatch.context() as patch:
        patch.setattr(pieces, "Piece", lambda *fields, piece=pieces.Piece: piece(*fields[:4], [], fields[5]))
        assert told(replay.reread(db))[0] == rows(db, "SELECT * FROM events") == []
    assert heads(db)
    assert told(replay.reread(db)) == right


def test_an_open_incident_keeps_its_reading(db):
    with older_reader():
        importing(db, EXAMPLE)("x")
    before, opened = told(replay.open_incident(db)), replay.open_incident(db)
    replay.reread(db).close()
    assert told(opened) == before


def test_damaged_lines_are_not_read(cli, db):
    importing(db, EXAMPLE)("x")
    tamper(db, "UPDATE blocks SET text = (SELECT text FROM blocks WHERE id = 1)")
    result = cli("reread", "--db", db)
    assert (result.status, "db check" in result.err) == (3, True)


KILLED = """
import os, signal, sys
from ykreplay.replay.loading import importing, opening
stop = lambda done, total: done == total and os.kill(os.getpid(), signal.SIGKILL)
opening.reread_stored(sys.argv[1], importing.Options(progress=stop))
"""


def test_a_reread_that_is_killed_at_its_last_block_leaves_no_trace(db, small_blocks):
    with older_reader():
        importing(db, EXAMPLE)("x")
    before = told(replay.open_incident(db)), heads(db)
    assert subprocess.run([sys.executable, "-c", KILLED, db], check=False).returncode == -signal.SIGKILL
    assert (told(replay.open_incident(db)), heads(db)) == before
