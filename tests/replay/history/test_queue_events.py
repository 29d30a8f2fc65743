import pytest

import replay
from benchmarks.synthetic import many_queues, queue_name
from support.evidence import MIXED, evidence_of
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.replay.export.redacting import redacted


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 8000)


def by_queue(incident):
    return {path: [event.seq for event in incident.focus(path).events] for path in incident.conclusions.queues}


def test_the_index_leads_to_the_same_events_as_reading_them_all(recordings, db, monkeypatch):
    files = evidence_of(recordings / MIXED)
    with replay.import_files(*files, db=db) as stored, replay.load(*files) as loaded:
        found = by_queue(stored)
        assert by_queue(loaded) == found
        assert sorted(by_queue(redacted(stored)[0]).values()) == sorted(found.values())
        monkeypatch.setattr(EventLog, "batches_with_queue", lambda log, _: {batch.id for batch in log.batches()})
        assert by_queue(stored) == found
    assert len(set(map(len, found.values()))) > 3


def test_only_batches_that_tell_of_the_queue_are_read(tmp_path, db):
    (log := tmp_path / "scheduler.log").write_text("".join(many_queues(12, nodes=2)))
    with replay.import_files(log, db=db) as incident:
        incident.ordered.log.read.cache_clear()
        events = incident.focus(queue_name(5)).events
        assert incident.ordered.log.read.cache_info().misses < len(incident.ordered.batches) / 4
    assert sum(event.kind == "AllocationReleased" for event in events) == 20
    assert {event.application for event in events} == {None, "job-5"}
