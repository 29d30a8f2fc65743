import json
import re

import pytest

import replay
from support.evidence import EXAMPLE, RECORDINGS, evidence_of
from ykreplay.cli.report.incident import incident_page
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.redaction import log as redacted_log
from ykreplay.eventstore.redaction.copies import CopyRedactor, NotACopy
from ykreplay.eventstore.redaction.events import EventNamer
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.fsm import saving
from ykreplay.fsm.state import Pod
from ykreplay.replay.export import redacting
from ykreplay.replay.history.derived.snapshotting import SnapshottingChecker


def answers(incident):
    states = [incident.state(at) for at in (len(incident) // 2, "end")]
    return incident.findings, incident.pods(), incident.applications(), incident.nodes(), states


@pytest.fixture
def every_incident_is_long(monkeypatch):
    monkeypatch.setattr(redacting, "LONG_INCIDENT", 0)
    monkeypatch.setattr(redacted_log, "LONG_INCIDENT", 0)


@pytest.mark.parametrize(
    ("name", "large"), [*((name, saving.LARGE) for name in RECORDINGS), ("healthy-mixed-1.4.0", 0)]
)
def test_masked_snapshots_and_histories_give_the_answers_of_a_new_fold(recordings, name, large, monkeypatch):
    monkeypatch.setattr("ykreplay.replay.history.derived.snapshotting.SNAPSHOT_EVERY", 40)
    monkeypatch.setattr(saving, "LARGE", large)
    with replay.load(*evidence_of(recordings / name)) as incident:
        folded, _ = redacting.redacted(incident)
        monkeypatch.setattr(redacting, "LONG_INCIDENT", 0)
        copied, _ = redacting.redacted(incident)
        assert answers(copied) == answers(folded)


def test_a_long_incident_is_not_folded_again_and_shows_no_name(every_incident_is_long, monkeypatch, tmp_path):
    with replay.import_files(EXAMPLE, db=tmp_path / "a.db") as incident:
        monkeypatch.setattr(SnapshottingChecker, "feed", lambda *_: pytest.fail("it was folded again"))
        masked, mapping = redacting.redacted(incident)
        assert redacting.same_findings(incident, masked)
        shown = incident_page(masked, True) + json.dumps(masked.state()) + repr(answers(masked))
    assert {"etl-0", "etl-0-exec", "n1"} <= mapping.keys()
    assert re.findall(r"etl-\d|\bn1\b|root\.a\b", shown) == []


def test_the_tables_of_names_give_the_same_names_as_the_rows(recordings, monkeypatch, tmp_path):
    db = tmp_path / "a.db"
    replay.import_files(EXAMPLE, db=db, name="other").close()
    with replay.import_files(*evidence_of(recordings / "healthy-mixed-1.4.0"), db=db) as incident:
        from_rows = redacted_log.RedactedLog(incident.ordered.log).names.mapping
        monkeypatch.setattr(redacted_log, "LONG_INCIDENT", 0)
        from_tables = redacted_log.RedactedLog(incident.ordered.log).names.mapping
    assert from_tables.keys() == from_rows.keys()


@pytest.fixture
def mask():
    names = Pseudonyms()
    namer = EventNamer(names)
    namer(e.PodAdded(alias="payroll/db-0", application="Running"))
    namer(e.ApplicationPlaced(application="nvidia.com/gpu", queue="root.acme.payroll"))
    namer(e.TaskFailed(reason="payroll failed at 10.1.2.3"))
    return CopyRedactor(names, own_fields=(), own_words=())


def test_a_copy_becomes_what_it_is_in_the_events(mask):
    pod = Pod("", name="payroll/db-0", in_queue="root.acme", failure="payroll failed at 10.1.2.3")
    pod.resource = {"nvidia.com/gpu": 1}
    masked = mask(pod)
    assert (masked.name, masked.in_queue, masked.failure) == ("ns1/pod1", "root.queue1", "ns1 failed at _")
    assert masked.resource == {"nvidia.com/gpu": 1}


@pytest.mark.parametrize("text", ["payroll failed", "db-0 has room", "db", "PAYROLL", "root.other", "Running"])
def test_a_text_that_is_no_copy_or_has_two_meanings_is_refused(mask, text):
    with pytest.raises(NotACopy):
        mask(Pod("", failure=text))
