"""What `--keep` removes, and what it must not."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

import replay
from support.evidence import EXAMPLE
from support.recording import numbered, recorder_of, stored
from ykreplay.eventstore.errors import StoreFull
from ykreplay.eventstore.live import journal
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.upkeep import incident_ages

DAY = 86400
OLD, OLD_DAY = datetime(2020, 1, 1, 12, tzinfo=UTC), "prod-2020-01-01"


def names_in(db):
    with Database.open(db) as database:
        return sorted(incident_ages(database))


def record_a_day(scheduler, db, name="prod", when=OLD):
    with recorder_of(scheduler, db, lambda: when, name=name, daily=True) as recorder:
        recorder.round()


def expire(scheduler, db):
    """The names that stay, without today's, and the recorder's notices."""
    with recorder_of(scheduler, db, lambda: OLD + timedelta(days=400), name="prod", keep_seconds=DAY) as recorder:
        return [name for name in names_in(db) if name != recorder.journal.log.name], recorder.notices


def test_days_go_as_they_grow_old(scheduler, tmp_path):
    db, today = tmp_path / "a.db", [datetime(2026, 1, 1, 12, tzinfo=UTC)]
    with recorder_of(scheduler, db, lambda: today[0], keep_seconds=2 * DAY) as recorder:
        for first in range(5):
            scheduler.emit(numbered(first, first + 1))
            recorder.round()
            today[0] += timedelta(days=1)
    assert names_in(db) == ["live-2026-01-03", "live-2026-01-04", "live-2026-01-05"]


def test_the_recordings_of_other_names_stay(scheduler, db):
    for name in ("prod", "prod-eu", "preprod", "prod-2019-01-01"):
        record_a_day(scheduler, db, name)
    with recorder_of(scheduler, db, name="prod") as recorder:
        recorder.round()
    assert expire(scheduler, db)[0] == [
        "preprod-2020-01-01",
        "prod",
        "prod-2019-01-01-2020-01-01",
        "prod-eu-2020-01-01",
    ]


@pytest.fixture(params=["dump.json", "dump-20200101T120000000.json", "dump-99999999T999999999.json"])
def saved_dump(request, tmp_path):
    """Also under names such as a recorder gives."""
    return shutil.copy(EXAMPLE / "dump.json", tmp_path / request.param)


def test_an_imported_incident_with_the_name_of_a_day_stays(scheduler, db, saved_dump):
    replay.import_files(saved_dump, db=db, name=OLD_DAY).close()
    assert expire(scheduler, db) == ([OLD_DAY], [])


def test_a_recorded_day_that_was_imported_into_stays(scheduler, db, saved_dump):
    record_a_day(scheduler, db)
    replay.import_files(saved_dump, db=db, name=OLD_DAY).close()
    names, [notice] = expire(scheduler, db)
    assert (names, "files were imported into it" in notice) == ([OLD_DAY], True)


@pytest.mark.parametrize("records", [0, 3])
def test_a_day_whose_documents_have_no_cursor_expires(scheduler, db, monkeypatch, records):
    monkeypatch.setattr(journal, "WHOLE_DOCUMENT", None)
    scheduler.emit(numbered(0, records))
    with recorder_of(scheduler, db, name=OLD_DAY) as recorder:
        recorder.round()
        assert "dump" in {source.kind for source in recorder.journal.log.sources().values()}
    assert expire(scheduler, db)[0] == []


def test_a_day_on_which_the_scheduler_never_answered_expires(scheduler, db):
    with recorder_of(scheduler, db, name=OLD_DAY):
        assert names_in(db) == [OLD_DAY]
    assert expire(scheduler, db)[0] == []


def test_a_recorder_does_not_go_on_from_an_imported_incident(scheduler, tmp_path):
    replay.import_files(EXAMPLE, db=tmp_path / "a.db", name=OLD_DAY).close()
    scheduler.dump = b""
    with recorder_of(scheduler, tmp_path / "a.db", name="prod", daily=True) as recorder:
        recorder.round()
    assert (recorder.told, recorder.status.findings) == ([], {})


def test_a_day_that_cannot_be_removed_holds_up_nothing_and_goes_later(scheduler, tmp_path, monkeypatch):
    def full(database, name):
        raise StoreFull("the disk is full")

    db, ticks = tmp_path / "a.db", [0]
    record_a_day(scheduler, db)
    monkeypatch.setattr("ykreplay.replay.record.recorder.remove_incident", full)
    with recorder_of(scheduler, db, given={"ticks": lambda: ticks[0]}, name="prod", keep_seconds=DAY) as recorder:
        scheduler.emit(numbered(0, 3))
        recorder.round()
        assert (stored(db), OLD_DAY in names_in(db)) == ([0, 1, 2], True)
        monkeypatch.undo()
        ticks[0] += 3600
        recorder.round()
    assert OLD_DAY not in names_in(db)
