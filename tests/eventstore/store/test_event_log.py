"""What is appended is what is read back, by lines, names, kinds and times."""

import threading

import pytest

from support.database import tamper
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.store import integrity, upkeep
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.derived import Derived, DerivedStore, SnapshotInfo
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.pieces import Tally, compress, make_piece

BLOCKS = {
    1: (b"one\nTwo\n", [e.NodeAdded(10, 1, node="n1"), e.QueueAdded(20, 2, queue="root.a")]),
    3: (b"three\r\nfour\n", [e.NodeRemoved(30, 3, node="n10")]),
    5: (b"two again", [e.QueueAdded(40, 5, queue="root.b")]),
}


def filled(database, name="x"):
    appender, source = Appender(database, name), None
    for line, (text, events) in BLOCKS.items():
        source, _ = appender.append("a.log", make_piece("log", text, line, [events], Tally()), source)
    return EventLog(database, name)


@pytest.fixture
def database(db):
    with Database.open(db, create=True) as opened:
        yield opened


def test_every_range_of_lines_comes_back_whole(database):
    log, text = filled(database), ["one", "Two", "three", "four", "two again"]
    for first in range(1, 6):
        for last in range(first, 7):
            assert log.lines(1, first, last) == dict(enumerate(text[first - 1 : last], first))
    assert log.last_line(1) == 5
    assert [log.lines_with(block, "two") for block in (1, 2, 3)] == [{2: "Two"}, {}, {5: "two again"}]
    assert [log.lines_with(block, "Two") for block in (1, 3)] == [{2: "Two"}, {}]


def test_a_source_counts_all_its_pieces(database):
    [source] = filled(database).sources().values()
    assert (source.tally.lines, source.tally.events) == (5, 4)


def test_batches_are_found_by_name_queue_kind_time_and_line(database):
    with Database.scratch() as scratch:
        for log in (filled(database), filled(scratch)):
            assert log.names_like("n1") == ["n1", "n10"]
            assert (log.batches_naming(["n10"]), log.batches_with_queue("root.b")) == ({2}, {3})
            assert [batch.id for batch in log.batches_with([e.QueueAdded])] == [1, 3]
            assert [[batch.id for batch in log.batches_since(time)] for time in (30, 31, 41)] == [[2, 3], [3], []]
            assert [log.batches_near(1, line) for line in (2, 3, 5)] == [{1}, {1, 2}, {2, 3}]


def test_an_incident_is_picked_only_if_none_is_named(database):
    with pytest.raises(UsageError, match="holds no incident"):
        EventLog(database)
    for name in "xy":
        filled(database, name)
    with pytest.raises(UsageError, match="there are: y, x"):
        EventLog(database, "z")
    logs = [EventLog(database), EventLog(database, "x")]
    assert [(log.name, log.picked_from) for log in logs] == [("y", 2), ("x", 1)]


def test_an_event_of_the_wrong_type_becomes_a_notice_and_is_counted():
    events = [e.NodeAdded(1, 1, node="n"), e.NodeAdded(2, 2, node="x" * 1000), e.NodeAdded(-1, 3, node="n")]
    piece = make_piece("events", b"", 1, [events], Tally())
    assert (piece.tally.events, piece.tally.unreadable, piece.batches[0].rows.times) == (3, 2, [1, 2, 0])
    assert piece.batches[0].summary["kinds"] == "NodeAdded Notice"


def test_a_frozen_reader_does_not_see_what_is_written_meanwhile(database):
    filled(database)
    with database.frozen():
        before = upkeep.incident_ages(database)
        writer = threading.Thread(target=filled, args=(database, "y"))
        writer.start()
        writer.join()
        assert upkeep.incident_ages(database) == before
    assert list(upkeep.incident_ages(database)) == ["x", "y"]


def test_saving_drops_only_the_snapshots_that_are_not_kept(database):
    store = DerivedStore(filled(database), "code")
    old, kept = SnapshotInfo(1, 10, "old"), SnapshotInfo(2, 20, "kept")
    for info in (old, kept):
        store.add_snapshot(info, compress(b"state"), compress(b"checks"), 0, b"")
    store.save(Derived(b"head", b"order", b"findings"), keep=[kept])
    assert (store.snapshots(), store.read_snapshot(kept)) == ([kept], (b"state", b"checks"))
    assert store.load() == (b"head", b"order", b"findings")


def test_a_file_is_named_in_messages_by_its_path(tmp_path):
    with Database(tmp_path / "a.db") as database:
        assert database.label == str(tmp_path / "a.db")
    with pytest.raises(UsageError, match="holds no incident"):
        upkeep.shrink(tmp_path / "a.db", upkeep.compact, print)


def test_a_row_added_just_after_a_batch_is_found(database, db):
    filled(database)
    names = "pod_id, application_id, node_id, alias_id, peer_id"
    columns = f"batch_id, time_ns, line, detail_id, {names}"
    tamper(db, f"INSERT INTO event_rows (id, {columns}) SELECT id + 1, {columns} FROM event_rows WHERE id = 4")
    assert list(integrity.problems(database)) == ["1 event rows belong to no batch"]
