"""What goes wrong around a recorder that is left running."""

import os
import threading
from itertools import count, islice

import pytest

from benchmarks.week import Workload
from support.evidence import LEAK
from support.recording import numbered, recorder_of, records_of, stored, until
from support.scenario import Scenario
from ykreplay.eventstore.errors import StoreAway
from ykreplay.eventstore.live import background
from ykreplay.eventstore.live.feed import Pipe
from ykreplay.eventstore.model import events
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.replay.record import origins, watcher


@pytest.mark.parametrize("step", [2, 150])
def test_a_full_ring_that_moves_between_any_two_requests_is_read(scheduler, tmp_path, cli, step):
    page, scheduler.capacity = scheduler.page, 2000
    scheduler.emit(numbered(0, 2500))

    def moving(start, size):
        scheduler.emit(numbered(len(scheduler.records), len(scheduler.records) + step))
        return page(start, size)

    scheduler.page = moving
    with recorder_of(scheduler, tmp_path / "a.db") as recorder:
        recorder.round()
    found = stored(tmp_path / "a.db")
    assert (found, len(found) > 1500, recorder.notices) == (list(range(found[0], len(scheduler.records))), True, [])
    assert cli("collect", scheduler.url, "-o", "b.tgz").status == cli("import", "b.tgz").status == 0
    assert len(stored("ykreplay.db")) > 1500


NOT_OURS = [
    b"<html>Sign in</html>",
    b"OK",
    b"[]",
    b'{"InstanceUUID": "a", "EventRecords": "none"}',
    b'{"timestamp": ' + b"[" * 100_000,
    b'{"Healthy": ' + b"[" * 100_000,
    b"2026-01-01T00:00:00.000Z\tWARN\tcore\tx.go:1\ta log line\n",
]


@pytest.mark.parametrize("route", ["dump", "health", "page"])
def test_an_answer_that_is_not_the_schedulers_is_not_stored_and_ends_nothing(scheduler, tmp_path, route):
    real, ticks = getattr(scheduler, route), count(step=1000)
    with recorder_of(scheduler, tmp_path / "a.db", given={"ticks": ticks.__next__}) as recorder:
        for body in NOT_OURS:
            setattr(scheduler, route, (lambda *_, body=body: body) if route == "page" else body)
            recorder.round()
        setattr(scheduler, route, real)
        scheduler.emit(numbered(0, 3))
        recorder.round()
        assert {source.kind for source in recorder.journal.log.sources().values()} == {"dump", "records"}
    assert stored(tmp_path / "a.db") == [0, 1, 2]


@pytest.mark.parametrize("slow", ["dump", "health", "page"])
def test_a_slow_answer_holds_up_no_other_evidence(scheduler, tmp_path, monkeypatch, slow):
    answered, log = threading.Event(), tmp_path / "s.log"
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(f"ykreplay.eventstore.live.client.Client.{slow}", lambda *_: answered.wait())
    log.touch()
    with recorder_of(scheduler, tmp_path / "a.db", log=str(log)) as recorder:
        recorder.round()
        scheduler.emit(numbered(0, 3))
        log.write_text('2026-01-01T00:00:00.000Z\tINFO\tcore\tx.go:1\tadding node to partition\t{"nodeID": "n9"}\n')
        wanted = {9} if slow == "page" else {0, 1, 2, 9}
        until(lambda: recorder.round() or set(stored(tmp_path / "a.db")) == wanted)
    answered.set()


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_a_lost_connection_to_postgresql_loses_nothing(scheduler, db):
    with recorder_of(scheduler, db) as recorder:
        for first in (0, 5):
            with Database.open(db) as other, other.reading() as connection:
                connection.exec_driver_sql(
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                    "WHERE datname = current_database() AND pid <> pg_backend_pid()"
                )
            scheduler.emit(numbered(first, first + 5))
            recorder.round()
    assert (stored(db), recorder.notices[-1].endswith("answers again")) == (list(range(10)), True)


@pytest.mark.parametrize("committed", [False, True])
def test_a_write_whose_answer_is_lost_is_stored_once(scheduler, tmp_path, monkeypatch, committed):
    append, calls = Appender.append, count()

    def failing(*arguments):
        if next(calls) % 2:
            return append(*arguments)
        if committed:
            append(*arguments)
        raise StoreAway("the connection is lost")

    monkeypatch.setattr(Appender, "append", failing)
    with recorder_of(scheduler, tmp_path / "a.db") as recorder:
        for first in (0, 5, 10):
            scheduler.emit(numbered(first, first + 5))
            recorder.round()
    assert stored(tmp_path / "a.db") == list(range(15))


def test_after_the_pipe_has_ended_the_records_are_judged(scheduler, tmp_path, monkeypatch, recordings):
    out, into = os.pipe()
    os.close(into)
    monkeypatch.setattr(Pipe.__init__, "__defaults__", (out,))
    with recorder_of(scheduler, tmp_path / "a.db", log="-") as recorder:
        until(lambda: recorder.round() or recorder.notices)
        scheduler.emit(records_of(recordings / LEAK / "stream-1.ndjson"))
        until(lambda: recorder.round() or recorder.status.waits)
    os.close(out)
    assert ("has ended" in recorder.notices[0], recorder.status.up["log"]) == (True, False)


def test_mounting_leaks_are_told_seldom_and_still_cite_their_lines(scheduler, tmp_path, monkeypatch):
    judged, conclude = [], watcher.conclude
    monkeypatch.setattr(watcher, "conclude", lambda *given: judged.append(1) or conclude(*given))
    monkeypatch.setattr(origins, "_RECENT", 100)
    workload, log, scheduler.dump = Workload(pods=10, leak_every=1), tmp_path / "s.log", b""
    with recorder_of(scheduler, tmp_path / "a.db", given={"ticks": workload.seconds}, log=str(log)) as recorder:
        for text in islice(workload.log(seconds=1), 140):
            with log.open("a") as file:
                file.write(text)
            recorder.round()
    assert (len(recorder.told) < 10, len(judged) < 70) == (True, True)
    assert recorder.status.leaked["root.batch", "pods", "fault"] > 1000
    lines, last = log.read_text().splitlines(), recorder.told[-1]
    assert all(last.keys[0] in lines[int(link.source.partition(":")[2]) - 1] for link in last.chain[: last.lead])


def test_a_dump_taken_while_the_shim_recovers_shows_no_pod_to_be_gone():
    story = Scenario()
    story.node("n1")
    story.application()
    story.run("a")
    story.add(events.RecoveryStarted)
    story.dump()
    story.events[-1].cached_pods = []
    story.events[-1].time += 2 * 10**9
    story.wait(3)
    story.add(events.RecoveryFinished)
    story.wait(20)
    assert story.verdicts() == []
