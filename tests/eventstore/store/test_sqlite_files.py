"""Who can read a database's files, and what stays in them."""

import lzma
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import replay
from support.database import rows
from support.evidence import DATA, EXAMPLE
from ykreplay.eventstore.model import events
from ykreplay.eventstore.store.database import Database


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def modes_in(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def old_database(path):
    path.write_bytes(lzma.decompress((DATA / "format-0001.db.xz").read_bytes()))
    return path


def test_a_new_database_and_the_files_beside_it_are_the_owners(tmp_path):
    with replay.import_files(EXAMPLE, db=tmp_path / "a.db"):
        assert modes_in(tmp_path) == {"a.db": 0o600, "a.db-wal": 0o600, "a.db-shm": 0o600}


def test_so_is_one_made_by_an_upgrade_or_through_a_link(cli, tmp_path):
    (tmp_path / "link.db").symlink_to("real.db")
    assert cli("db", "upgrade", "--db", "link.db").status == 0
    assert modes_in(tmp_path)["real.db"] == 0o600


def test_so_is_a_scratch_database():
    with Database.scratch() as database:
        assert modes_in(database.path.parent) == {"scratch.db": 0o600}


def test_a_database_that_its_owner_has_shared_stays_shared(tmp_path):
    replay.import_files(EXAMPLE, db=tmp_path / "a.db").close()
    (tmp_path / "a.db").chmod(0o640)
    with replay.import_files(EXAMPLE, db=tmp_path / "a.db", name="more"):
        assert set(modes_in(tmp_path).values()) == {0o640}


def test_a_backup_is_the_owners_even_if_its_original_is_not(cli, tmp_path):
    old_database(tmp_path / "ykreplay.db")
    assert cli("db", "upgrade").status == 0
    assert modes_in(tmp_path) == {"ykreplay.db": 0o666, "ykreplay.db.0001.bak": 0o600}


def test_an_older_file_in_a_read_only_place_answers_and_takes_no_change(cli, tmp_path, monkeypatch):
    before = old_database(tmp_path / "ykreplay.db").read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert cli("diagnose", "--incident", "leak").status == 1
    held = "SELECT count(*) AS held FROM allocations WHERE incident = 'leak' AND released IS NULL"
    assert cli("sql", held, "--json").json == [{"held": 3}]
    for change in (["reread"], ["db", "rebuild"], ["db", "upgrade"], ["import", EXAMPLE]):
        result = cli(*change)
        assert (result.status, "read-only" in result.err.splitlines()[-1]) == (3, True)
    assert cli("incidents", "remove", "leak", "--yes").status == 3
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_removing_from_an_older_file_makes_no_backup_of_the_incident(cli, tmp_path):
    old_database(tmp_path / "ykreplay.db")
    assert cli("incidents", "remove", "every-kind", "--yes").status == 0
    assert list(modes_in(tmp_path)) == ["ykreplay.db"]
    assert list(cli("db", "check", "--json").json["heads"]) == ["leak"]
    assert "ykreplay.db.0001.bak is a backup" in cli("incidents", "remove", "leak", "--yes").err


def test_compacting_leaves_no_byte_of_a_removed_incident_while_the_file_is_open(cli, tmp_path):
    cli("import", EXAMPLE, "--name", "kept")
    with closing(sqlite3.connect("ykreplay.db")) as other:
        other.execute("SELECT * FROM incidents").fetchall()
        nodes = [events.NodeAdded(time=n + 1, node=f"zebrine-{n * 7919 % 3000}") for n in range(3000)]
        replay.append(nodes, name="secret").close()
        assert b"zebrine" in b"".join(map(Path.read_bytes, tmp_path.iterdir()))
        cli("incidents", "remove", "secret", "--yes")
        size = os.path.getsize("ykreplay.db")
        assert cli("db", "compact").status == 0
        assert b"zebrine" not in b"".join(map(Path.read_bytes, tmp_path.iterdir()))
        assert os.path.getsize("ykreplay.db") < size


def test_compacting_changes_no_answer(cli, db):
    cli("import", EXAMPLE, "--db", db)
    before = cli("db", "check", "--db", db), rows(db, "SELECT * FROM events ORDER BY id")
    assert cli("db", "compact", "--db", db).status == 0
    assert (cli("db", "check", "--db", db), rows(db, "SELECT * FROM events ORDER BY id")) == before
