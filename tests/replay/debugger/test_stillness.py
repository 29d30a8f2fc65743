from itertools import product

import replay
from support.evidence import MIXED, evidence_of
from ykreplay.eventstore.ingest import reading
from ykreplay.replay.debugger.paths import parse_path
from ykreplay.replay.debugger.stillness import stretches_with_change
from ykreplay.replay.history.derived import snapshotting


def test_only_what_stood_still_is_passed_over(recordings, monkeypatch):
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 20)
    monkeypatch.setattr("ykreplay.replay.history.derived.derive.SNAPSHOT_EVERY", 20)
    monkeypatch.setattr(reading, "CHUNK_BYTES", 6000)
    with replay.load(*evidence_of(recordings / MIXED)) as incident:
        texts = [
            f"queues/{q}/{f}" for q, f in product(incident.conclusions.queues, ("allocated", "pending", "maximum"))
        ]
        paths = [parse_path(incident, text) for text in (*texts, *(f"nodes/{node.name}" for node in incident.nodes()))]
        cursor, passed_over = incident.cursor(), 0
        values = [[path.read(cursor.state) for path in paths]]
        values += ([path.read(cursor.state) for path in paths] for _ in cursor.each(len(incident)))
        for (index, path), backwards in product(enumerate(paths), (False, True)):
            stretches = list(stretches_with_change(cursor, [path], 1, len(incident), backwards))
            assert stretches == sorted(stretches, reverse=backwards)
            still = set(range(1, len(values))).difference(*(range(start, end + 1) for start, end in stretches))
            assert [seq for seq in still if values[seq][index] != values[seq - 1][index]] == [], path.text
            passed_over += len(still)
    assert passed_over
