import sqlite3
from contextlib import closing

import pytest

import replay
from support.evidence import EXAMPLE
from ykreplay.fsm.history import PodHistory
from ykreplay.replay.history.cursor import Cursor


@pytest.fixture
def imported(tmp_path):
    with replay.import_files(EXAMPLE, db=tmp_path / "a.db") as incident:
        pods = incident.history_parts(PodHistory)
    assert any(pod.released is None for pod in pods)
    return tmp_path / "a.db", pods


def test_the_histories_of_the_living_are_read_without_the_last_state(imported, monkeypatch):
    db, pods = imported
    monkeypatch.setattr(Cursor, "seek", lambda *_: pytest.fail("a state was loaded"))
    with replay.open_incident(db) as incident:
        assert incident.history_parts(PodHistory) == pods


def test_damaged_histories_of_the_living_are_made_again(imported):
    db, pods = imported
    with closing(sqlite3.connect(db)) as connection, connection:
        assert connection.execute("UPDATE history_chunks SET parts = x'00' WHERE seq = after_seq").rowcount == 1
    with replay.open_incident(db) as incident:
        assert incident.history_parts(PodHistory) == pods
