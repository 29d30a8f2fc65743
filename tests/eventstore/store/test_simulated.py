import json
from pathlib import Path

import pytest

import replay
from support.evidence import EXAMPLE
from ykreplay.eventstore.ingest.logs import ChunkPlace
from ykreplay.eventstore.ingest.reading import read_events_chunk
from ykreplay.eventstore.live.journal import Journal
from ykreplay.eventstore.store.appender import Appender
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.json_lines import lines_of_events

REAL = [replay.events.NodeAdded(1, node="real")]


@pytest.fixture(scope="module")
def simulated():
    with replay.load(EXAMPLE) as incident:
        return list(replay.simulate(replay.scenario_for(incident)))


def text_of(events):
    return "".join(lines_of_events(events))


def piece_of(events):
    return read_events_chunk(text_of(events).encode(), ChunkPlace())


def test_append_keeps_them_apart(db, simulated):
    for name, first, second in (("a", REAL, simulated), ("b", simulated, REAL)):
        replay.append(first, db, name).close()
        with pytest.raises(replay.UsageError, match="cannot join it"):
            replay.append(second, db, name)
        with replay.open_incident(db, name) as incident:
            assert len(incident) == len(first)
    with pytest.raises(replay.UsageError, match="both simulated and real"):
        replay.append(REAL + simulated, db, "c")


def test_neither_an_import_nor_a_recorder_joins_a_simulated_incident(db, simulated):
    replay.append(simulated, db, "run").close()
    with pytest.raises(replay.UsageError, match="run holds simulated events"):
        replay.import_files(EXAMPLE, db=db, name="run")
    with Database.open(db) as database, pytest.raises(replay.UsageError, match="run holds simulated events"):
        Journal(database, "run")


def test_of_two_writers_to_a_new_incident_the_first_decides(db, simulated):
    with Database.open(db, create=True) as database:
        real, model = Appender(database, "a"), Appender(database, "a", simulated=True)
        model.append("run.jsonl", piece_of(simulated), None)
        with pytest.raises(replay.UsageError, match="holds simulated events"):
            real.append("real.jsonl", piece_of(REAL), None)


def test_a_long_simulated_run_is_stored_piece_by_piece_but_a_real_file_does_not_follow(db, simulated):
    with Database.open(db, create=True) as database:
        appender, rest = Appender(database, "a", simulated=True), piece_of(simulated[10:])
        source, _ = appender.append("run.jsonl", piece_of(simulated[:10]), None)
        rest.first_line = 11
        assert appender.append("run.jsonl", rest, source).source_id == source
        with pytest.raises(replay.UsageError, match="would be one incident"):
            appender.append("real.jsonl", piece_of(REAL), None)


def test_files_that_were_run_together_are_refused(cli, simulated):
    run, log = text_of(simulated), (EXAMPLE / "scheduler.log").read_text()
    export = cli("export", EXAMPLE, "-o", "-").out
    for text in (log + run, export + run, run + export):
        Path("both").write_text(text)
        refused = cli("import", "both")
        assert (refused.status, "both simulated and real" in refused.err) == (2, True)
    assert not Path("ykreplay.db").exists()


def test_a_run_stays_simulated_when_exported_masked_or_respelled(cli, simulated):
    Path("run").write_text(text_of(simulated))
    documents = map(json.loads, text_of(simulated).splitlines())
    Path("respelled").write_text("".join(json.dumps(document, sort_keys=True) + "\n" for document in documents))
    cli("export", "run", "-o", "exported")
    cli("export", "run", "--redact", "-o", "masked")
    Path("listed").write_text(cli("events", "run", "--json").out)
    for name in ("respelled", "exported", "masked", "listed"):
        assert cli("diagnose", name, "--release", "1.8.0", "--json").json["simulated"]
        assert not cli("diagnose", name, EXAMPLE, "--json").json["simulated"]


@pytest.mark.parametrize("form", ["log", "jira"])
def test_the_excerpt_of_a_simulated_finding_is_simulated(cli, form):
    export = cli("export", EXAMPLE, "-o", "-").out
    Path("run").write_text(export.replace('"ProcessStarted"', '"ProcessStarted","simulated":true'))
    cli("export", "run", "--finding", 1, "--format", form, "-o", "excerpt")
    assert cli("diagnose", "excerpt", "--release", "1.5.2", "--json").json["simulated"]
