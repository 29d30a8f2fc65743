"""One contract for SQLite and PostgreSQL, then what only SQLite files do."""

import json
import lzma
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from conftest import DATA, EXAMPLE, LEAK, PANIC, ROOT, beliefs, evidence_of, logs_of, outline
from scenario import Scenario

import replay
from benchmarks import synthetic
from eventstore import schema, upkeep
from eventstore.database import Database
from eventstore.ingest import importer


def rows(db, statement):
    with Database.open(db) as database, upkeep.query(database, statement) as (_, found):
        return [tuple(row) for row in found]


def tamper(db, statement):
    with Database.open(db) as database, database.writing() as connection:
        if database.is_sqlite:
            for [trigger] in connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE type = 'trigger'").all():
                connection.exec_driver_sql(f"DROP TRIGGER {trigger}")
        else:
            connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        connection.exec_driver_sql(statement)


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


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE event_rows SET time_ns = time_ns + 1 WHERE id = 40",
        "DELETE FROM event_rows WHERE id = 40",
        "UPDATE names SET name = 'innocent' WHERE name = 'etl-0-exec'",
        "UPDATE details SET json = replace(json, 'Bound', 'Failed')",
        "DELETE FROM batches WHERE id = 3",
        "UPDATE blocks SET text = digest WHERE id = 1",
    ],
)
def test_check_finds_a_changed_or_missing_row(cli, db, statement):
    cli("import", EXAMPLE, "--db", db)
    assert cli("db", "check", "--db", db, "--json").json["sound"]
    tamper(db, statement)
    result = cli("db", "check", "--db", db, "--json")
    assert (result.status, result.json["sound"]) == (3, False)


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


def test_the_views(cli, db, recordings):
    cli("import", *evidence_of(recordings / "healthy-full-queue-1.8.0"), "--db", db)
    cli("import", EXAMPLE, "--db", db, "--name", "leak")

    def sql(statement):
        return cli("sql", statement, "--db", db, "--json").json

    [waited] = sql("SELECT wait_seconds FROM pods WHERE name = 'default/sim-2'")
    assert waited["wait_seconds"] == pytest.approx(129.972)
    assert (
        sql("SELECT node, vcore FROM allocations WHERE incident = 'leak' AND released IS NULL")
        == [{"node": "n1", "vcore": 1000}] * 3
    )
    assert sql("SELECT rule, first_source FROM findings") == [
        {"rule": "allocation-without-pod", "first_source": "scheduler.log:100"}
    ]
    assert sql("SELECT time FROM events WHERE file = 'scheduler.log' AND line = 100") == [
        {"time": "2026-12-25T16:37:20.587Z"}
    ]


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


def test_the_migrated_schema_is_the_declared_one_and_goes_down_again(cli, db):
    assert cli("db", "status", "--db", db, "--json").json["status"] == "empty"
    cli("db", "upgrade", "--db", db)
    with Database.open(db) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert cli("db", "downgrade", "base", "--db", db).status == 2
    assert cli("db", "downgrade", "base", "--yes", "--db", db).status == 0
    assert cli("db", "status", "--db", db, "--json").json["status"] == "empty"
    assert cli("import", EXAMPLE, "--db", db).status == 0


def test_plain_alembic_works_in_a_checkout(cli, db):
    subprocess.run([sys.executable, "-m", "alembic", "-x", f"db={db}", "upgrade", "head"], cwd=ROOT, check=True)
    assert cli("db", "status", "--db", db, "--json").json["format"] == schema.REVISIONS[-1]


def test_a_newer_database_is_refused_untouched(cli, db):
    cli("import", EXAMPLE, "--db", db)
    tamper(db, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    for command in (["state"], ["import", EXAMPLE, "--name", "more"], ["db", "upgrade"]):
        result = cli(*command, "--db", db)
        assert (result.status, "newer ykreplay" in result.err) == (3, True)
    with Database(db) as database, database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM incidents").scalar() == 1


def test_an_older_file_is_backed_up_and_upgraded_but_a_shared_database_waits(cli, db, tmp_path, monkeypatch):
    cli("import", EXAMPLE, "--db", db)
    current, upgrades = schema.REVISIONS[-1], []
    monkeypatch.setattr(schema, "REVISIONS", (*schema.REVISIONS, "next"))
    monkeypatch.setattr("alembic.command.upgrade", lambda config, target: upgrades.append(target))
    result = cli("state", "--db", db)
    monkeypatch.undo()
    if "://" in db:
        assert (result.status, upgrades, "db upgrade" in result.err) == (3, [], True)
    else:
        assert (result.status, upgrades) == (0, ["next"])
        assert rows(f"{db}.{current}.bak", "SELECT count(*) FROM incidents") == [(1,)]


@pytest.mark.parametrize("revision", schema.REVISIONS)
def test_a_database_of_each_format_opens_whole(cli, tmp_path, revision):
    (tmp_path / "ykreplay.db").write_bytes(lzma.decompress((DATA / f"format-{revision}.db.xz").read_bytes()))
    assert cli("db", "check").status == 0
    assert [f["rule"] for f in cli("diagnose", "--incident", "leak", "--json").json["findings"]] == [
        "allocation-without-pod"
    ]
    assert "CompleteTask" in cli("debug", "--incident", "leak", "-c", "list").out
    assert len({line["kind"] for line in cli("events", "--incident", "every-kind", "--json").json_lines}) == 72


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.log"
    path.write_text("".join(synthetic.large_cluster(nodes=100, running=1000, waiting=50)))
    return path


def importing(log, db, *options, **popen):
    """With small chunks, so that a small log takes many transactions and every process."""
    program = """
from eventstore.ingest import reading
reading.CHUNK_BYTES = 20_000
from eventstore.ingest import importer
importer._LARGE_BYTES = 0
from cli.main import main
main()
"""
    command = [sys.executable, "-c", program, "import", log, "--db", db, *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **popen)


def finished(process):
    _, errors = process.communicate()
    return process.returncode, errors


def contents(db, incident="x"):
    columns = "time_ns, kind, pod, application, node, alias, file, line, detail"
    with Database.open(db) as database:
        assert upkeep.check(database) == []
    sources = rows(
        db, f"SELECT s.name, checksum FROM sources s JOIN incidents i ON i.id = incident_id WHERE i.name = '{incident}'"
    )
    return sources, rows(db, f"SELECT {columns} FROM events WHERE incident = '{incident}' ORDER BY id")


@pytest.fixture(scope="module")
def clean(large_log):
    db = str(large_log.with_name("clean.db"))
    assert finished(importing(large_log, db, "--name", "x", "--jobs", "1")) == (0, "")
    return contents(db)


def stored(db):
    try:
        return rows(db, "SELECT count(*) FROM batches")[0][0]
    except replay.ReplayError:
        return -1


def test_an_import_killed_at_many_moments_ends_as_one_clean_import(db, large_log, clean):
    chance, moments = random.Random(1), set()
    for batches in (-1, 0, 0, 4, 16, 30, 45, 60, 75):
        process = importing(large_log, db, "--name", "x", "--jobs", "2")
        while process.poll() is None and stored(db) < batches:
            time.sleep(0.002)
        time.sleep(chance.random() / 100)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        moments.add(stored(db))
    assert len(moments) > 2
    assert finished(importing(large_log, db, "--name", "x", "--jobs", "2")) == (0, "")
    assert contents(db) == clean


def test_a_full_disk_leaves_a_sound_database(tmp_path, large_log, clean):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    db = str(tmp_path / "a.db")
    status, errors = finished(importing(large_log, db, "--name", "x", "--jobs", "1", preexec_fn=small_disk))
    assert (status, errors.count("\n")) == (3, 1)
    assert 0 < len(contents(db)[1]) < len(clean[1])
    assert finished(importing(large_log, db, "--name", "x"))[0] == 0
    assert contents(db) == clean


def test_writers_at_once_do_not_corrupt_each_other(db, large_log, clean):
    processes = [importing(large_log, db, "--name", name, "--jobs", "1") for name in ("x", "x", "y")]
    assert list(map(finished, processes)) == [(0, "")] * 3
    assert contents(db) == contents(db, "y") == clean


def test_the_parallel_path_gives_the_same_as_the_plain_one(recordings, tmp_path, monkeypatch):
    log = recordings / "2526-restart-drift-1.5.2" / "scheduler-1.log"
    monkeypatch.setattr(importer, "_LARGE_BYTES", 0)
    results = []
    for workers in (1, 3):
        with replay.import_files(
            log, db=(db := str(tmp_path / f"{workers}.db")), name="x", workers=workers
        ) as incident:
            results.append((contents(db), incident.state(), incident.findings))
    assert results[0] == results[1]
    assert {"request-backlog", "ask-without-pod", "allocation-without-pod"} == {f.rule for f in results[0][2]}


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
    environment = os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    with (recordings / LEAK / "scheduler-1.log").open() as log:
        done = subprocess.run(
            [sys.executable, "-m", "cli", "diagnose", "-"],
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
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
