import lzma
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData

from support.database import rows, tamper
from support.evidence import DATA, EXAMPLE, ROOT
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.database import BLANK_SQLITE, Database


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


def test_a_new_sqlite_file_is_what_the_migrations_build(tmp_path, request):
    def statements(name):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            found = connection.execute("SELECT sql FROM sqlite_master ORDER BY type = 'view', type != 'table', name")
            made = [re.sub(r"\s*\n", "\n", sql).strip() for [sql] in found if sql]
            return [*made, *(line for line in connection.iterdump() if line.startswith("INSERT"))]

    with Database(tmp_path / "migrated.db") as database:
        database.migrate(schema.REVISIONS[-1])
    if request.config.getoption("--rewrite"):
        heading = "-- Written by `pytest --rewrite tests/migrations`. An empty line ends a statement.\n"
        BLANK_SQLITE.write_text(heading + "\n\n".join(statements("migrated.db")) + "\n")
    Database.open(tmp_path / "new.db", create=True).close()
    assert statements("new.db") == statements("migrated.db"), "run this with --rewrite"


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


def written_as(revision, db, tmp_path):
    """Puts the stored database of that format at `db`. A server is brought to the format, and given its rows."""
    file = tmp_path / "fixture.db" if "://" in db else tmp_path / db
    file.write_bytes(lzma.decompress((DATA / f"format-{revision}.db.xz").read_bytes()))
    if "://" in db:
        with Database(db) as server, Database(file) as local:
            server.migrate(revision)
            with local.reading() as source, server.writing() as target:
                (tables := MetaData()).reflect(source, only=lambda name, _: name != schema.VERSION_TABLE)
                for table in tables.tables.values():
                    if found := source.execute(table.select()).mappings().all():
                        target.execute(table.insert(), found)
    return file


def as_it_stands(db):
    """The events and head hashes, read without any upgrade."""
    columns = "incident, id, time_ns, kind, pod, application, node, alias, peer, file, line, evidence, detail"
    with Database(db) as database, database.reading() as connection:
        events = connection.exec_driver_sql(f"SELECT {columns} FROM events ORDER BY id").all()
        return events, {
            name: head.hex() for name, head in connection.exec_driver_sql("SELECT name, head FROM incidents")
        }


@pytest.mark.parametrize("revision", schema.REVISIONS)
def test_a_database_of_each_format_opens_whole(cli, db, tmp_path, revision):
    written_as(revision, db, tmp_path)
    events, heads = as_it_stands(db)
    if "://" in db:
        assert cli("db", "upgrade", "--db", db).status == 0
    checked = cli("db", "check", "--db", db, "--json").json
    assert (checked["problems"], checked["heads"], as_it_stands(db)) == ([], heads, (events, heads))
    leak = ("--db", db, "--incident", "leak")
    assert [f["rule"] for f in cli("diagnose", *leak, "--json").json["findings"]] == ["allocation-without-pod"]
    assert "CompleteTask" in cli("debug", *leak, "-c", "list").out
    read = cli("events", "--db", db, "--incident", "every-kind", "--json").json_lines
    assert {line["kind"] for line in read} == {row.kind for row in events if row.incident == "every-kind"} != set()


def test_an_older_file_is_backed_up_and_upgraded_but_a_shared_database_waits(cli, db, tmp_path):
    written_as("0001", db, tmp_path)
    result = cli("state", "--db", db)
    now = cli("db", "status", "--db", db, "--json").json["format"]
    if "://" in db:
        assert (result.status, now, "db upgrade" in result.err) == (3, "0001", True)
    else:
        assert (result.status, now) == (0, schema.REVISIONS[-1])
        with closing(sqlite3.connect(f"{db}.0001.bak")) as backup:
            assert backup.execute(f"SELECT * FROM {schema.VERSION_TABLE}").fetchall() == [("0001",)]
        assert as_it_stands(f"{db}.0001.bak") == as_it_stands(db)


def test_the_views_are_full_after_an_upgrade_and_the_reading_is_stale(cli, db, tmp_path):
    written_as("0001", db, tmp_path)
    if "://" in db:
        cli("db", "upgrade", "--db", db)
    held = "SELECT count(*) AS held FROM allocations WHERE incident = 'leak' AND released IS NULL"
    result = cli("sql", held, "--db", db, "--json")
    assert (result.json, "ykreplay reread --incident leak" in result.err) == ([{"held": 3}], True)
    assert cli("reread", "--db", db, "--incident", "leak").status == 0
    reread = cli("events", "--db", db, "--incident", "leak", "--json")
    assert (reread.out, reread.err) == (cli("events", EXAMPLE, "--json").out, "")
    assert cli("db", "check", "--db", db).status == 0


def test_going_down_and_up_again_keeps_events_and_heads(cli, db):
    cli("import", EXAMPLE, "--db", db)
    before = as_it_stands(db)
    assert cli("db", "downgrade", "0001", "--db", db).status == 0
    assert as_it_stands(db) == before
    assert cli("db", "upgrade", "--db", db).status == cli("db", "check", "--db", db).status == 0
    assert (as_it_stands(db), rows(db, "SELECT count(*) FROM findings")) == (before, [(1,)])


def test_an_incident_with_two_readings_is_not_taken_down(cli, db):
    cli("import", EXAMPLE, "--db", db, "--name", "leak")
    cli("reread", "--db", db, "--release", "1.4.0")
    result = cli("db", "downgrade", "0001", "--db", db)
    assert (result.status, "gave leak another" in result.err) == (3, True)
    assert cli("db", "status", "--db", db, "--json").json["status"] == "current"
