import lzma
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from support.database import rows, tamper
from support.evidence import DATA, EXAMPLE, ROOT
from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.database import Database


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
