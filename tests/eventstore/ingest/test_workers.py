from contextlib import closing

import pytest

from ykreplay.eventstore.ingest import workers
from ykreplay.eventstore.ingest.reading import Job, read_log_chunk
from ykreplay.eventstore.ingest.registry import ChunkPlace


def job(number):
    fields = f'{{"appID": "app-{number}", "taskID": "pod-{number}"}}'
    line = f"2026-01-01T00:00:00.000Z\tINFO\tshim.context\tcache/context.go:1\ttask added\t{fields}\n"
    return Job(read_log_chunk, line.encode(), ChunkPlace())


@pytest.mark.parametrize("slot", [10, len(job(0).data), 10_000], ids=["neither fits", "the chunk fits", "both fit"])
def test_a_piece_is_the_same_whatever_fits_in_a_slot_and_outlasts_the_slots_next_use(monkeypatch, slot):
    monkeypatch.setattr(workers, "_SLOT_BYTES", slot)
    with closing(workers.Workers(1, in_flight=1)) as pool:
        pieces = [pool.submit(job(number))() for number in range(3)]
    assert pieces == [job(number)() for number in range(3)]
    assert "pod-2" in pieces[2].batches[0].rows.names
