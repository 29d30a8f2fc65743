"""However they were stored, the histories are those of one plain fold."""

import os

import pytest

import replay
from support.database import rows, tamper
from support.evidence import EXAMPLE, MIXED, PANIC, evidence_of, logs_of
from ykreplay.eventstore.ingest import importer, reading
from ykreplay.fsm import history
from ykreplay.fsm.fold import Fold
from ykreplay.replay.export.redacting import redacted
from ykreplay.replay.history.derived import derive, snapshotting
from ykreplay.replay.loading import early_fold


@pytest.fixture(autouse=True)
def many_snapshots(monkeypatch):
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 50)
    monkeypatch.setattr(reading, "CHUNK_BYTES", 20_000)


def offered(incident):
    assert sorted(incident.each_pod(), key=lambda pod: pod.uid) == sorted(incident.pods(), key=lambda pod: pod.uid)
    return incident.pods(), incident.applications(), incident.nodes()


def plainly(incident):
    fold = Fold()
    fold.histories = []
    state = fold.apply_all(incident.events())
    parts = [*fold.histories, *history.living(state)]
    kinds = (history.PodHistory, history.ApplicationHistory, history.NodeHistory)
    joins = (history.joined_pods, history.joined_applications, history.joined_nodes)
    found = tuple(join(p for p in parts if type(p) is kind) for kind, join in zip(kinds, joins, strict=True))
    assert all(found)
    return found


@pytest.mark.parametrize("workers", [1, 2])
def test_they_survive_the_early_fold(recordings, db, monkeypatch, workers):
    monkeypatch.setattr(importer, "_LARGE_BYTES", 0)
    with replay.import_files(*logs_of(recordings / MIXED), db=db, workers=workers) as incident:
        assert offered(incident) == plainly(incident)
        assert sorted(rows(db, "SELECT uid FROM pods")) == sorted((pod.uid,) for pod in incident.pods())


@pytest.mark.parametrize("step", [1, -1])
def test_they_survive_resuming_and_reordering_and_are_joined_across_runs(recordings, db, step):
    for path in evidence_of(recordings / PANIC)[::step]:
        replay.import_files(path, db=db, name="x").close()
    with replay.open_incident(db) as incident:
        assert offered(incident) == plainly(incident)
        assert sorted(rows(db, "SELECT uid FROM pods")) == sorted((pod.uid,) for pod in incident.pods())


@pytest.mark.parametrize(
    "loss", ["DELETE FROM history_chunks WHERE after_seq = 0", "UPDATE history_chunks SET parts = seal"]
)
def test_lost_ones_are_made_again(recordings, db, loss):
    replay.import_files(*logs_of(recordings / MIXED), db=db, name="x").close()
    pods = rows(db, "SELECT * FROM pods")
    tamper(db, loss)
    with replay.open_incident(db) as incident:
        assert offered(incident) == plainly(incident)
    tamper(db, "DELETE FROM timelines")
    tamper(db, "DELETE FROM pod_rows")
    replay.open_incident(db).close()
    assert rows(db, "SELECT * FROM pods") == pods


def test_when_a_recorder_drops_the_newest_only_those_are_folded_again(recordings, db, monkeypatch):
    monkeypatch.setattr(derive, "SNAPSHOT_EVERY", 1)
    replay.import_files(*logs_of(recordings / MIXED), db=db, name="x").close()
    [(after, last)] = rows(db, "SELECT after_seq, seq FROM history_chunks ORDER BY seq DESC LIMIT 1")
    folded, feed = [], snapshotting.SnapshottingChecker.feed

    def noting(self, events):
        folded.extend(event.seq for event in events)
        return feed(self, events)

    monkeypatch.setattr(snapshotting.SnapshottingChecker, "feed", noting)
    with replay.open_incident(db) as incident:
        tamper(db, f"DELETE FROM history_chunks WHERE seq = {last}")
        assert offered(incident) == plainly(incident)
        tamper(db, "DELETE FROM history_chunks")
        assert offered(incident) == plainly(incident)
    assert after > 0
    assert folded == list(range(after + 1, last + 1))


@pytest.mark.parametrize("keeps_histories", [True, False])
def test_a_redacted_view_never_borrows_the_stored_ones(recordings, db, keeps_histories):
    with replay.import_files(*logs_of(recordings / MIXED), db=db, name="x") as incident:
        masked, _ = redacted(incident, keeps_histories)
        assert offered(masked) == plainly(masked) != plainly(incident)


def test_a_read_only_database_and_a_redacted_view_have_them(tmp_path, monkeypatch):
    replay.import_files(EXAMPLE, db=(db := str(tmp_path / "a.db"))).close()
    for table in ("timelines", "snapshots", "history_chunks"):
        tamper(db, f"DELETE FROM {table}")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    with replay.open_incident(db) as incident:
        masked, _ = redacted(incident)
        assert offered(incident) == plainly(incident) != offered(masked) == plainly(masked)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_early_fold_keeps_nothing_of_lines_that_were_stored_already(recordings, tmp_path, monkeypatch, workers):
    """A copy that seems to follow on is folded before the database refuses it."""
    monkeypatch.setattr(importer, "_LARGE_BYTES", 0)
    monkeypatch.setattr(early_fold, "JUMP_BACK", 10**18)
    log = logs_of(recordings / MIXED)[0]
    (tmp_path / "copy.log").write_bytes(log.read_bytes())
    both = replay.import_files(log, tmp_path / "copy.log", db=tmp_path / "x.db", workers=workers)
    with replay.load(log) as alone, both:
        assert (offered(both), both.state()) == (offered(alone), alone.state())
