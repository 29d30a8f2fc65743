import random
from datetime import UTC, datetime

import pytest

import replay
from benchmarks.week import Workload
from support.database import rows
from support.evidence import EXAMPLE, outline
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.timeline import extending, ordered_events
from ykreplay.replay.history.derived import derive
from ykreplay.replay.incident import Incident
from ykreplay.replay.record.recorder import Plan, Recorder

QUEUES = "partitions:\n  - name: default\n    queues:\n      - name: root\n"


@pytest.mark.parametrize("seed", range(2))
def test_a_growing_recording_is_in_the_order_that_ordering_it_all_gives(cli, tmp_path, monkeypatch, seed):
    """Through silences and rotations of the log, lines that come late, and files that have no time."""
    chance, workload, log, whole = random.Random(seed), Workload(pods=1, leak_every=9), tmp_path / "s.log", []
    monkeypatch.setattr(ordered_events, "LONG_BATCHES", 5)
    monkeypatch.setattr(derive, "order_all", lambda *given: whole.append(1) or extending.order_all(*given))
    workload.health = lambda: b'{"Healthy": true, "HealthChecks": []}'
    with Database.open("ykreplay.db", create=True) as database:
        clocks = (lambda: datetime.fromtimestamp(workload.seconds(), UTC), workload.seconds)
        recorder, late, questions = Recorder(workload, database, Plan(log=str(log)), id, id, *clocks), "", 0
        for number, text in zip(range(90), workload.log(seconds=50), strict=False):
            late += text
            if number % 30 < 22 and chance.random() < 0.8:
                if chance.random() < 0.05 and log.exists():
                    log.rename(f"{log}.2026-01-{number:02}")
                with log.open("a") as file:
                    late = late[file.write(late) :]
            if number == 40:
                recorder.journal.add_document("queues.yaml", QUEUES.encode())
            recorder.round()
            if chance.random() < 0.4:
                stored, questions = recorder.journal.log, questions + 1
                incident = Incident(stored)
                assert incident.ordered.timeline.to_bytes() == extending.order_all(stored, stored.batches()).to_bytes()
    assert len(whole) < questions / 2
    assert rows("ykreplay.db", "SELECT count(*) FROM pods")[0][0] < 9
    assert cli("sql", "SELECT count(*) AS n FROM pods", "--json").json[0]["n"] > 70
    answers = [cli(*question, "--json").out for question in (["diagnose"], ["why", "pod-8"], ["events"])]
    monkeypatch.setattr(ordered_events, "LONG_BATCHES", 10**6)
    assert cli("db", "check").status == cli("db", "rebuild").status == 0
    assert answers == [cli(*question, "--json").out for question in (["diagnose"], ["why", "pod-8"], ["events"])]


@pytest.mark.parametrize("kept", [100, 150, -5])
def test_a_line_that_was_cut_while_its_file_grew_counts_once(tmp_path, kept):
    lines, log, db = (EXAMPLE / "scheduler.log").read_bytes().splitlines(True), tmp_path / "s.log", tmp_path / "a.db"
    for text in (b"".join(lines[:99]) + lines[99][:kept], b"".join(lines)):
        log.write_bytes(text)
        replay.import_files(log, db=db, name="growing").close()
    with replay.open_incident(db) as grown, replay.load(log) as whole:
        assert ([v.kind for v in grown.events()], outline(grown)) == ([v.kind for v in whole.events()], outline(whole))
