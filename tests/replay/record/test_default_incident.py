"""Which incident answers when none is named."""

import pytest

import replay
from support.evidence import EXAMPLE
from support.recording import numbered, recorder_of

LOG, DUMP = EXAMPLE / "scheduler.log", EXAMPLE / "dump.json"


def default_of(db):
    with replay.open_incident(db) as incident:
        return incident.name


def record_more(scheduler, recorder):
    scheduler.emit(numbered(len(scheduler.records), len(scheduler.records) + 1))
    recorder.round()


def test_a_recorder_that_goes_on_or_restarts_does_not_take_the_default(scheduler, db):
    with recorder_of(scheduler, db) as recorder:
        record_more(scheduler, recorder)
        replay.import_files(LOG, db=db, name="outage").close()
        record_more(scheduler, recorder)
        assert default_of(db) == "outage"
    with recorder_of(scheduler, db) as recorder:
        record_more(scheduler, recorder)
    assert default_of(db) == "outage"
    with recorder_of(scheduler, db, name="begun"):
        assert default_of(db) == "begun"


def test_importing_again_takes_the_default_even_with_nothing_new(db):
    for name in ("monday", "tuesday", "monday"):
        replay.import_files(LOG, db=db, name=name).close()
        assert default_of(db) == name


def test_an_import_into_a_recording_takes_the_default(scheduler, db):
    with recorder_of(scheduler, db) as recorder:
        record_more(scheduler, recorder)
        for name, path in (("outage", LOG), ("live", LOG), ("outage", DUMP)):
            replay.import_files(path, db=db, name=name).close()
            record_more(scheduler, recorder)
            assert default_of(db) == name


@pytest.fixture
def two_incidents(cli):
    for name in ("monday", "tuesday"):
        cli("import", EXAMPLE, "--name", name)


NAMED = "this answer is for tuesday, the latest of 2 incidents in the database"


@pytest.mark.usefixtures("two_incidents")
def test_an_answer_names_the_default_and_data_stays_clean(cli):
    for command in (["diagnose"], ["pending"], ["stats"], ["why", "report-0"]):
        result = cli(*command)
        assert (result.out.splitlines()[0], NAMED in result.err) == (NAMED, False)
    for command in (["state", "--json"], ["stats", "--csv"], ["export", "-o", "-"], ["scenario", "-o", "-"]):
        result = cli(*command)
        assert (NAMED in result.out, NAMED in result.err) == (False, True)
    assert "tuesday" not in cli("report", "--redact", "-o", "-").out
    assert "--incident tuesday" in cli("diagnose").out
    with replay.open_incident() as default, replay.open_incident(name="tuesday") as named:
        assert (default.notices(), named.notices()) == ([NAMED], [])


def test_the_only_incident_needs_no_naming(cli):
    cli("import", EXAMPLE, "--name", "monday")
    result = cli("pending")
    assert "monday" not in result.out + result.err
