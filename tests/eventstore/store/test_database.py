"""One contract for SQLite and PostgreSQL, then what only SQLite files do."""

import json
import os
import subprocess
import sys

import pytest

import replay
from benchmarks import synthetic
from support.database import rows, tamper
from support.evidence import EXAMPLE, LEAK, PANIC, beliefs, logs_of, outline
from support.scenario import Scenario
from ykreplay.eventstore.store.database import Database


def test_a_stored_incident_answers_as_its_files_do(cli, db):
    assert cli("import", EXAMPLE, "--db", db).status == 0
    for question in (["state", "--at", "scheduler.log:111"], ["why", "report-0"], ["replay", "--about", "8dc9"]):
        assert cli(*question, "--db", db, "--json").out == cli(*question, EXAMPLE, "--json").out != ""
    assert cli("diagnose", "--db", db).status == 1


def test_importing_the_same_evidence_again_adds_nothing(cli, db):
    first, again = (cli("import", EXAMPLE, "--db", db, "--json").json for _ in range(2))
    assert [file["new_events"] for file in again["files"]] == [0, 0, 0]
    assert rows(db, "SELECT incident, count(*) FROM events GROUP BY 1") == [(first["incident"], first["events"])]


def test_an_earlier_log_joins_without_rewriting_anything(db, recordings):
    logs = logs_of(recordings / PANIC)
    replay.import_files(*logs[1:], db=db, name="x").close()
    before = rows(db, "SELECT * FROM event_rows ORDER BY id")
    with replay.import_files(logs[0], db=db, name="x") as joined, replay.load(*logs) as whole:
        assert [(v.kind, joined.source(v)) for v in joined.events()] == [
            (v.kind, whole.source(v)) for v in whole.events()
        ]
        assert outline(joined) == outline(whole)
    assert rows(db, "SELECT * FROM event_rows ORDER BY id")[: len(before)] == before


def test_a_log_that_has_grown_joins_and_counts_once(db, tmp_path):
    lines = (EXAMPLE / "scheduler.log").read_text().splitlines(keepends=True)
    for count in (120, len(lines)):
        (tmp_path / "s.log").write_text("".join(lines[:count]))
        replay.import_files(tmp_path / "s.log", db=db, name="x").close()
    with replay.open_incident(db) as joined, replay.load(EXAMPLE / "scheduler.log") as whole:
        assert (beliefs(joined), outline(joined)) == (beliefs(whole), outline(whole))


@pytest.mark.parametrize(
    "statement",
    ["UPDATE event_rows SET line = 1", "DELETE FROM event_rows", "DELETE FROM blocks", "UPDATE names SET name = 'x'"],
)
def test_the_database_itself_refuses_changes(db, statement):
    replay.import_files(EXAMPLE, db=db).close()
    with (
        Database.open(db) as database,
        pytest.raises(replay.StoreError, match="append-only"),
        database.writing() as connection,
    ):
        connection.exec_driver_sql(statement)


def test_incidents_are_listed_and_removed_only_on_request(cli, db, recordings):
    cli("import", EXAMPLE, "--db", db, "--name", "leak")
    cli("import", *logs_of(recordings / PANIC), "--db", db, "--name", "crash")
    leak, crash = cli("incidents", "--db", db, "--json").json["incidents"]
    assert (leak["incident"], leak["faults"], len(leak["sources"][0]["blake3"])) == ("leak", 1, 64)
    assert [run["release"] for run in crash["runs"]] == ["1.4.0"] * 3
    assert cli("state", "--db", db, "--json").json["run"] == 3
    assert cli("incidents", "remove", "leak", "--db", db).status == 2
    assert "no incident is that old" in cli("incidents", "remove", "--older-than", "1d", "--yes", "--db", db).out
    assert cli("incidents", "--db", db, "remove", "leak", "--yes").out == "removed leak\n"
    assert rows(db, "SELECT DISTINCT incident FROM events") == [("crash",)]
    assert cli("db", "check", "--db", db).status == 0
    assert cli("incidents", "remove", "--older-than", "1ms", "--yes", "--db", db).out == "removed crash\n"


@pytest.mark.parametrize(
    "statement", ["DELETE FROM snapshots", "DROP VIEW pods", "COMMIT; DELETE FROM snapshots", "SELEC"]
)
def test_sql_only_reads(cli, db, statement):
    cli("import", EXAMPLE, "--db", db)
    assert cli("sql", statement, "--db", db).status == 2
    assert rows(db, "SELECT count(*) FROM snapshots, (SELECT 1 FROM pods LIMIT 1) AS one") == [(1,)]


def test_csv_stays_text_in_a_spreadsheet(cli):
    cli("import", EXAMPLE)
    assert cli("sql", "SELECT '=cmd()' AS a, -5 AS b", "--csv").out == "a,b\n'=cmd(),-5\n"


def test_a_flood_collapses(tmp_path):
    (tmp_path / "flood.log").write_text("".join(synthetic.flood(3000, nodes=5)))
    with replay.load(tmp_path / "flood.log") as incident:
        assert [event.count for event in incident.events() if event.kind == "AskWaiting"] == [1000] * 3


def test_events_can_be_appended_from_python_and_from_json_lines(cli, db, tmp_path):
    s = Scenario()
    s.application()
    s.run("p")
    replay.append(s.events, db).close()
    known = len(s.events)
    s.task("p", "Bound", "Completed")
    s.wait(20)
    with replay.append(s.events[known:], db) as incident:
        assert [(f.rule, f.first.source) for f in incident.findings] == [
            ("allocation-without-pod", "appended-2.jsonl:1")
        ]
    lines = (
        cli("events", "--db", db, "--json").out + json.dumps({"time": None, "kind": "AskAdded", "resorce": {}}) + "\n"
    )
    (tmp_path / "own.jsonl").write_text(lines)
    result = cli("diagnose", "own.jsonl")
    assert (result.status, "resorce" in result.err) == (1, True)


def test_reading_paths_leaves_nothing_behind(tmp_path, recordings):
    environment = os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    with (recordings / LEAK / "scheduler-1.log").open() as log:
        done = subprocess.run(
            [sys.executable, "-m", "ykreplay", "diagnose", "-"],
            stdin=log,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            check=False,
        )
    assert (done.returncode, b"stdin:100" in done.stdout, list(tmp_path.iterdir())) == (1, True, [])


def test_a_database_in_a_read_only_place_still_answers_after_an_upgrade_of_the_code(cli, tmp_path, monkeypatch):
    cli("import", EXAMPLE)
    tamper("ykreplay.db", "UPDATE timelines SET version = 'older'")
    before = (tmp_path / "ykreplay.db").read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert cli("diagnose").status == 1
    assert "out of date" in cli("sql", "SELECT count(*) FROM allocations").err
    assert cli("reread").status == 3
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_a_server_that_declares_no_encoding_keeps_text_as_it_is(cli, db):
    import psycopg

    server, _, name = db.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name}")
        connection.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    assert cli("import", EXAMPLE, "--db", db, "--name", "störung-障害").status == 0
    assert cli("why", "report-0", "--db", db).out == cli("why", "report-0", EXAMPLE).out
    assert rows(db, "SELECT DISTINCT incident FROM events") == [("störung-障害",)]
    assert cli("db", "check", "--db", db).status == 0
