"""The recorder against a local server that has the real API's quirks."""

import json
import random
import signal
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import trustme

import replay
from benchmarks.fake_scheduler import FakeScheduler
from support.evidence import LEAK, MIXED, beliefs, outline
from support.recording import EMPTY_DUMP, numbered, play, recorder_of, recording, records_of, stored, until
from ykreplay.eventstore.live import client
from ykreplay.eventstore.store import integrity, query
from ykreplay.eventstore.store.database import Database


def test_recording_across_a_restart_equals_importing_the_streams_and_dumps(scheduler, db, recordings):
    folder = recordings / MIXED
    with recorder_of(scheduler, db, dump_seconds=0) as recorder:
        play(scheduler, folder, lambda _: recorder.round())
    assert recorder.notices == ["the scheduler has restarted"]
    with replay.open_incident(db) as live, replay.load(*folder.glob("stream-*"), *folder.glob("dump-*")) as imported:
        assert [v.kind for v in live.events() if v.origin == "record"] == [
            v.kind for v in imported.events() if v.origin == "record"
        ]
        assert (beliefs(live), live.state()["run"], live.findings) == (beliefs(imported), 2, [])


@pytest.mark.parametrize("with_log", [False, True])
def test_the_leak_is_reported_while_it_is_recorded(scheduler, recordings, tmp_path, with_log):
    folder, log, told = recordings / LEAK, tmp_path / "live.log", []
    lines = (folder / "scheduler-1.log").read_text().splitlines(keepends=True)

    def after_dump(taken):
        stamp = datetime.fromtimestamp(taken / 1e9 + 0.002, UTC).isoformat(timespec="milliseconds") if taken else "9"
        with log.open("a") as file:
            while lines and lines[0][:23] <= stamp[:23]:
                file.write(lines.pop(0))
        recorder.round()
        told.append([(finding.rule, finding.severity) for finding in recorder.told])

    with recorder_of(scheduler, tmp_path / "a.db", dump_seconds=0, log=str(log) if with_log else None) as recorder:
        play(scheduler, folder, after_dump)
    assert ("allocation-without-pod", "fault") in told[2]
    assert {rule for rule, _ in told[-1]} == {"allocation-without-pod"}
    with replay.open_incident(tmp_path / "a.db") as incident:
        assert [(finding.rule, finding.count) for finding in incident.conclusions.faults] == [
            ("allocation-without-pod", 3)
        ]


def test_a_wrapped_ring_gives_each_record_once_and_a_loss_is_a_gap(scheduler, db, monkeypatch):
    monkeypatch.setattr(client.Client.page, "__defaults__", (7,))
    scheduler.capacity = 50
    with recorder_of(scheduler, db) as recorder:
        for first, last in ((0, 30), (30, 70), (70, 190), (190, 200)):
            scheduler.emit(numbered(first, last))
            recorder.round()
    assert stored(db) == [*range(70), "!", *range(140, 200)]
    assert scheduler.dumps_served == 2
    assert recorder.notices == ["70 event records were dropped by the scheduler before they could be read"]


def test_cut_connections_and_503s_lose_nothing(scheduler, tmp_path):
    chance, db = random.Random(2), tmp_path / "a.db"
    with recorder_of(scheduler, db) as recorder:
        for first in range(0, 100, 10):
            scheduler.emit(numbered(first, first + 10))
            scheduler.troubles += chance.choices(["cut", "503"], k=2)
            until(lambda: recorder.round() or not scheduler.troubles)
        until(lambda: recorder.round() or recorder.notices[-1].endswith("answers again"))
    assert stored(db) == list(range(100))


def test_the_stream_saves_the_last_records_before_a_crash(scheduler, tmp_path):
    db = tmp_path / "a.db"
    with recorder_of(scheduler, db) as recorder:
        thread = threading.Thread(target=recorder.run)
        thread.start()
        until(lambda: scheduler.listeners)
        scheduler.emit(numbered(0, 5))
        until(lambda: len(stored(db)) == 5)
        scheduler.batches_fail = True
        scheduler.emit(numbered(5, 10))
        scheduler.restart()
        until(lambda: len(stored(db)) == 10)
        recorder.stop.set()
        thread.join()
    assert stored(db) == list(range(10))


def test_a_recorder_killed_at_many_moments_loses_and_doubles_nothing(scheduler, db, tmp_path):
    chance, log, emitted = random.Random(3), tmp_path / "s.log", 0

    def more():
        nonlocal emitted
        scheduler.emit(numbered(emitted, emitted + 20))
        with log.open("a") as file:
            file.write(f'2026-01-01T00:00:00.000Z\tINFO\tshim\tx.go:1\tapp added\t{{"appID": "a{emitted}"}}\n')
        emitted += 20

    more()
    for _ in range(6):
        process, served = recording(scheduler, db, "--log", log), scheduler.dumps_served
        until(lambda served=served: scheduler.dumps_served > served)
        for _ in range(chance.randrange(20)):
            more()
            time.sleep(0.003)
        process.kill()
        process.communicate()
    process = recording(scheduler, db, "--log", log)
    until(lambda: len(stored(db)) >= emitted and process.stderr.readline())
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, stored(db)) == (0, list(range(emitted)))
    with (
        Database.open(db) as database,
        query.query(
            database, "SELECT application FROM events WHERE evidence = 'log' AND kind = 'ApplicationAdded' ORDER BY id"
        ) as (_, found),
    ):
        assert [name for [name] in found] == [f"a{number}" for number in range(0, emitted, 20)]
        assert integrity.check(database).problems == []


def test_the_command_prints_json_lines_stops_on_sigint_and_stores_no_token(scheduler, recordings, tmp_path, cli):
    scheduler.dump, scheduler.token = (recordings / LEAK / "dump-4.json").read_bytes(), "s3cret-token"
    (tmp_path / "token").write_text("s3cret-token\n")
    process = recording(scheduler, str(tmp_path / "ykreplay.db"), "--json", "--token-file", tmp_path / "token")
    assert json.loads(process.stdout.readline())["rule"] == "allocation-without-pod"
    assert cli("diagnose").status == 1
    process.send_signal(signal.SIGINT)
    assert "s3cret" not in "".join(process.communicate())
    assert process.returncode == 0
    assert b"s3cret" not in (tmp_path / "ykreplay.db").read_bytes()


def test_each_day_is_an_incident_of_its_own(scheduler, tmp_path):
    db, today = tmp_path / "a.db", [datetime(2026, 1, 1, 23, 59, tzinfo=UTC)]
    with recorder_of(scheduler, db, lambda: today[0], daily=True) as recorder:
        for first in (0, 5):
            scheduler.emit(numbered(first, first + 5))
            recorder.round()
            today[0] += timedelta(minutes=2)
    assert (stored(db, "live-2026-01-01"), stored(db, "live-2026-01-02")) == ([0, 1, 2, 3, 4], [5, 6, 7, 8, 9])
    assert scheduler.dumps_served == 2


def test_a_new_recorder_on_a_new_day_does_not_store_yesterday_again(scheduler, tmp_path):
    for day in (1, 2):
        scheduler.emit(numbered(5 * day, 5 * day + 2))
        with recorder_of(
            scheduler, tmp_path / "a.db", lambda day=day: datetime(2026, 1, day, tzinfo=UTC), daily=True
        ) as recorder:
            recorder.round()
    assert stored(tmp_path / "a.db", "live-2026-01-02") == [10, 11]


def test_without_event_records_dumps_are_still_recorded(scheduler, tmp_path):
    scheduler.tracking = scheduler.moved = False
    with recorder_of(scheduler, tmp_path / "a.db") as recorder:
        recorder.round()
    assert (scheduler.dumps_served, len(recorder.notices)) == (1, 1)


def test_collect_writes_a_bundle_that_diagnose_reads(scheduler, cli, recordings):
    folder = recordings / LEAK
    scheduler.dump, scheduler.health = (folder / "dump-4.json").read_bytes(), (folder / "health-4.json").read_bytes()
    scheduler.emit(records_of(folder / "stream-1.ndjson"))
    assert cli("collect", scheduler.url, "-o", "bundle.tgz").status == 0
    with replay.load("bundle.tgz") as bundle, replay.load(folder / "dump-4.json", folder / "stream-1.ndjson") as plain:
        assert sorted(report.kind for report in bundle.files) == ["dump", "health", "records", "stacks"]
        assert outline(bundle) == outline(plain) != []


def test_a_wrong_token_or_url_is_one_line(scheduler, cli, tmp_path):
    scheduler.token = "other"
    for url, status in ((scheduler.url, 3), ("no-scheme", 2)):
        result = cli("collect", url, "-o", "bundle.tgz")
        assert (result.status, result.err.count("\n"), list(tmp_path.iterdir())) == (status, 1, [])


def test_a_certificate_is_trusted_only_through_the_ca_file(cli, tmp_path):
    authority, context, scheduler = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FakeScheduler()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    scheduler.server.socket = context.wrap_socket(scheduler.server.socket, server_side=True)
    scheduler.dump, url = EMPTY_DUMP, scheduler.url.replace("http:", "https:")
    with scheduler:
        refused = cli("collect", url, "-o", "bundle.tgz")
        assert (refused.status, "CERTIFICATE_VERIFY_FAILED" in refused.err) == (3, True)
        assert cli("collect", url, "--ca-file", "ca.pem", "-o", "bundle.tgz").status == 0


def test_the_log_can_come_from_standard_input(scheduler, recordings, tmp_path):
    process = recording(scheduler, str(tmp_path / "a.db"), "--json", "--log", "-", stdin=subprocess.PIPE)
    process.stdin.write((recordings / LEAK / "scheduler-1.log").read_text())
    process.stdin.flush()
    finding = json.loads(process.stdout.readline())
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, finding["rule"], finding["first"]["source"]) == (
        0,
        "allocation-without-pod",
        "stdin:100",
    )
