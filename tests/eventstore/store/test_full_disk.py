"""A database on a small file system that is really full."""

import lzma
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import replay
from benchmarks.fake_scheduler import FakeScheduler
from support.evidence import DATA, EXAMPLE
from support.recording import EMPTY_DUMP, numbered, stored, until
from support.requirements import missing
from ykreplay.eventstore.model import events
from ykreplay.eventstore.store import full_disk, upkeep
from ykreplay.eventstore.store.database import Database


class Disk:
    """A tmpfs in the mount namespace of another process. SQLite resolves links, so commands must enter that."""

    def __init__(self, pid, folder, spare):
        self.files, self.spare = Path(f"/proc/{pid}/root{folder}"), spare
        self._entering = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials", "--wd"]

    def fill(self):
        with suppress(OSError), (self.files / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        assert self.free() == 0

    def free(self):
        return shutil.disk_usage(self.files).free

    def start(self, *arguments, stderr=subprocess.STDOUT):
        command = [*self._entering, sys.executable, "-m", "ykreplay", *map(str, arguments)]
        environment = os.environ | {"TMPDIR": str(self.spare), "YKREPLAY_DB": "a.db"}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            output, _ = process.communicate()
        return process.returncode, output


@pytest.fixture
def disk(tmp_path):
    folder, spare = tmp_path / "disk", tmp_path / "spare"
    folder.mkdir()
    spare.mkdir()
    if not shutil.which("unshare") or not shutil.which("nsenter"):
        missing("no unshare or nsenter on PATH")
    script = 'mount -t tmpfs -o size=4m none "$0" && cd "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("no file system can be mounted in a user namespace")
        yield Disk(holder.pid, folder, spare)


@pytest.fixture
def two_incidents(tmp_path):
    db = tmp_path / "a.db"
    nodes = [events.NodeAdded(time=n + 1, node=f"node-{n}") for n in range(4000)]
    replay.append(nodes, db, "large").close()
    replay.import_files(EXAMPLE, db=db, name="leak").close()
    return db


def test_questions_are_answered_and_a_removal_frees_space(disk, two_incidents):
    shutil.copy(two_incidents, disk.files)
    disk.fill()
    assert disk.run("diagnose")[0] == 1
    status, output = disk.run("import", EXAMPLE, "--name", "more")
    assert (status, "ykreplay incidents remove" in output) == (3, True)
    assert disk.run("incidents", "remove", "large", "--yes")[0] == 0
    assert (disk.free() > 200_000, list(disk.spare.iterdir())) == (True, [])
    status, output = disk.run("db", "check")
    assert (status, "leak" in output, "large" in output) == (0, True, False)


@pytest.mark.parametrize("full_at_start", [True, False])
def test_a_recorder_waits_for_room_and_loses_nothing(disk, two_incidents, tmp_path, full_at_start):
    shutil.copy(two_incidents, disk.files)
    notices = tmp_path / "notices"
    if full_at_start:
        disk.fill()

    def recorded():
        _, output = disk.run("sql", "SELECT count(node) FROM events WHERE incident = 'live'")
        return output.split()[-1]

    with FakeScheduler() as scheduler, notices.open("w") as stderr:
        scheduler.dump = EMPTY_DUMP
        scheduler.emit(numbered(0, 5))
        with disk.start("record", scheduler.url, "--poll", "20ms", stderr=stderr) as recorder:
            try:
                if not full_at_start:
                    until(lambda: recorded() == "5")
                    disk.fill()
                # SQLite's log may have room left from earlier writes, so records come until that is used up.
                sent = 5
                while sent == 5 or "the disk is full" not in notices.read_text():
                    assert sent < 900, "the recorder never said that the disk is full"
                    scheduler.emit(numbered(sent, sent + 5))
                    sent += 5
                    time.sleep(0.5)
                assert disk.run("incidents", "remove", "large", "--yes")[0] == 0
                until(lambda: recorded() == str(sent))
            finally:
                recorder.terminate()
    assert (recorder.returncode, disk.run("db", "check")[0]) == (0, 0)
    assert stored(shutil.copy(disk.files / "a.db", tmp_path / "after.db"), "live") == list(range(sent))


@pytest.mark.parametrize("room", [50_000, 200_000], ids=["for no backup", "for the backup alone"])
def test_an_upgrade_without_room_leaves_no_backup(disk, room):
    (disk.files / "a.db").write_bytes(lzma.decompress((DATA / "format-0001.db.xz").read_bytes()))
    disk.fill()
    os.truncate(disk.files / "filler", (disk.files / "filler").stat().st_size - room)
    assert disk.run("db", "upgrade")[0] == 3
    assert disk.run("diagnose", "--incident", "leak")[0] == 1
    assert {path.name for path in disk.files.iterdir()} <= {"a.db", "a.db-shm", "a.db-wal", "filler"}


def remove_elsewhere(db, name):
    with full_disk.changed_elsewhere(db, lambda _: None) as copy, Database(copy) as database:
        upkeep.remove_incident(database, name)


def test_an_interrupted_write_back_names_the_whole_copy(cli, two_incidents, tmp_path, monkeypatch):
    def interrupted(copy, original):
        original.truncate(10_000)
        raise KeyboardInterrupt

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(full_disk, "_write_back", interrupted)
    with pytest.raises(KeyboardInterrupt):
        remove_elsewhere(two_incidents, "large")
    result = cli("diagnose", "--db", two_incidents)
    assert result.status == 3
    subprocess.run(re.search("`(.*)`", result.err)[1], shell=True, check=True)
    assert list(cli("db", "check", "--db", two_incidents, "--json").json["heads"]) == ["leak"]


def test_without_another_disk_or_with_another_user_nothing_is_changed(two_incidents, tmp_path, monkeypatch):
    before = two_incidents.read_bytes()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(replay.StoreError, match="set TMPDIR"):
        remove_elsewhere(two_incidents, "large")

    monkeypatch.setattr(full_disk, "_LOCK_WAIT_SECONDS", 0)
    holding = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('PRAGMA user_version'); input('\\n')"
    command = [sys.executable, "-c", holding, two_incidents]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(replay.StoreError, match="another program has it open"):
            remove_elsewhere(two_incidents, "large")
        other.communicate(b"\n")
    assert two_incidents.read_bytes() == before


def test_what_a_killed_writer_left_in_its_log_is_kept_and_not_applied_twice(cli, two_incidents, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    left = tmp_path / "left.db"
    with Database.open(two_incidents) as database:
        upkeep.save_recorder_state(database, "live", "alerts")
        for suffix in ("", "-wal"):
            shutil.copy(f"{two_incidents}{suffix}", f"{left}{suffix}")
    remove_elsewhere(left, "large")
    assert (Path(f"{left}-wal").stat().st_size, list(tmp_path.glob("ykreplay-*"))) == (0, [])
    assert list(cli("db", "check", "--db", left, "--json").json["heads"]) == ["leak"]
    with Database.open(left) as database:
        assert upkeep.load_recorder_state(database, "live") == "alerts"


def test_the_copy_is_kept_only_once_the_original_is_touched(two_incidents, tmp_path, monkeypatch):
    def failing(copy, original):
        raise OSError(5, "Input/output error")

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(replay.UsageError):
        remove_elsewhere(two_incidents, "absent")
    assert list(tmp_path.glob("ykreplay-*")) == []
    monkeypatch.setattr(full_disk, "_write_back", failing)
    with pytest.raises(replay.StoreError, match="The whole database is in"):
        remove_elsewhere(two_incidents, "large")
    assert len(list(tmp_path.glob("ykreplay-*/copy.db"))) == 1
