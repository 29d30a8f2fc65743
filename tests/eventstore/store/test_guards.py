"""Passwords, `sql`, and being interrupted."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from support.evidence import EXAMPLE
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.store.database import Database


@pytest.mark.parametrize(
    "target",
    [
        "host=db user=me password=s3cret",
        "password = s3cret",
        "Server=db;Pwd=s3cret",
        "me:s3cret@db/audit",
        "postgresql:/me:s3cret@db/audit",
        "postgresql//me:s3cret@db/audit",
        "postgresql:me:s3cret",
        "postgresql://me:a@s3cret@db/audit",
        "postgresql://me:s3cret/audit",
        "postgresql://db/audit password=s3cret",
        "postgresql://db/audit&password=s3cret",
        "postgresql://me/s3cret@db/audit",
        "jdbc:postgresql://db/audit?password=s3cret",
        "postgress://me:s3cret@db/audit",
    ],
)
def test_a_mistyped_address_is_refused_without_its_password(target):
    with pytest.raises(UsageError) as refusal:
        Database(target)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "statement",
    [
        "COPY (SELECT 1) TO '{}'",
        "/* select */ -- select\rCOPY (SELECT 1) TO '{}'",
        "/* /* */ select */ COPY (SELECT 1) TO '{}'",
        "DO $$ BEGIN COPY (SELECT 1) TO '{}'; END $$",
        "SELECT 1; COPY (SELECT 1) TO '{}'",
        "SELECT pg_read_file('{}', 0, 1, true)",
        "VACUUM INTO '{}'",
    ],
)
def test_sql_reaches_no_file(cli, db, tmp_path, statement):
    cli("db", "upgrade", "--db", db)
    result = cli("sql", statement.format(tmp_path / "out"), "--db", db)
    assert ((tmp_path / "out").exists(), "could not" in result.err) == (False, False)
    assert result.status == 2 or ("\r" in statement and "://" not in db)  # to SQLite, all of that one is a comment
    assert cli("sql", "/* all */ -- of it\nSELECT count(*) FROM events", "--db", db).status == 0


def interrupted(cli, *command):
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        return cli(*command).status
    finally:
        timer.cancel()


def test_ctrl_c_ends_a_wait_for_a_lock_while_it_is_still_held(cli):
    cli("import", EXAMPLE)
    with closing(sqlite3.connect("ykreplay.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert interrupted(cli, "import", EXAMPLE, "--name", "more") == 130


def test_ctrl_c_ends_an_endless_query(cli):
    cli("db", "upgrade")
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n"
    assert interrupted(cli, "sql", endless) == 130


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_scratch_files(tmp_path, number):
    command = [sys.executable, "-m", "ykreplay", "debug", EXAMPLE]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment) as process:
        while not any(path.stat().st_size for path in tmp_path.glob("*/scratch.db")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert (process.wait(), list(tmp_path.iterdir())) == (128 + number, [])
