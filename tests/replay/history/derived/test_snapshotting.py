import pytest

from ykreplay.eventstore.model import events as e
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.history.derived import snapshotting


@pytest.mark.parametrize("queues", [20, 200])
def test_snapshots_hold_no_more_queues_than_there_are_events_between_them(monkeypatch, queues):
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 10)
    events = [e.QueueAdded(1, queue=f"root.q{seq % queues}", seq=seq) for seq in range(1, 1001)]
    checking = snapshotting.SnapshottingChecker(Checker())
    checking.feed(events[:queues])
    made = [snapshot for event in events[queues:] if (snapshot := checking.feed([event]))]
    assert {snapshot.seq - snapshot.after_seq for snapshot in made} == {queues + 1}  # with root
