"""Imports that are killed, run out of disk, or run at once."""

import random
import resource
import signal
import subprocess
import sys
import time

import pytest

import replay
from benchmarks import synthetic
from support.database import rows
from ykreplay.eventstore.ingest import importer
from ykreplay.eventstore.store import integrity
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.pieces import Tally, make_piece


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.log"
    path.write_text("".join(synthetic.large_cluster(nodes=100, running=1000, waiting=50)))
    return path


def importing(log, db, *options, **popen):
    """With small chunks, so that a small log takes many transactions and every process."""
    program = """
from ykreplay.eventstore.ingest import reading
reading.CHUNK_BYTES = 20_000
from ykreplay.eventstore.ingest import importer
importer._LARGE_BYTES = 0
from ykreplay.cli.main import main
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
        assert integrity.check(database).problems == []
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


def test_a_write_that_failed_leaves_no_ids_of_names_for_the_next(db, monkeypatch):
    """The recorder tries again with the same appender."""

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    event = replay.events.NodeAdded(1, 1, node="n1", capacity={"vcore": 4000})
    piece = make_piece("events", b"a line\n", 1, [[event]], Tally())
    with Database.open(db, create=True) as database:
        appender = Appender(database, "x")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("ykreplay.eventstore.store.batch_writer.insert", interrupted)  # after the names are stored
            appender.append("a.jsonl", piece, None)
        appender.append("a.jsonl", piece, None)
    with replay.open_incident(db) as incident:
        assert [(stored.node, stored.capacity) for stored in incident.events()] == [("n1", {"vcore": 4000})]
