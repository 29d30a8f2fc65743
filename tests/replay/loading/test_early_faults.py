import pytest

from support.evidence import EXAMPLE, RECORDINGS, logs_of
from ykreplay.eventstore.ingest import reading
from ykreplay.replay.loading import early_faults
from ykreplay.replay.loading.importing import Options, import_paths


@pytest.fixture(autouse=True)
def many_looks(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 16_000)
    monkeypatch.setattr(early_faults, "_REST", -1)


def test_a_fault_is_told_before_the_end_of_the_log(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 3000)
    told = []
    options = Options(on_faults=told.append, on_read=lambda: told.append("the end"))
    with import_paths([EXAMPLE / "scheduler.log"], None, options) as incident:
        assert (told[0][0].rule, told[0][0].time) == (incident.findings[0].rule, incident.findings[0].first.time)
        assert len(told) > 2


@pytest.mark.parametrize("name", RECORDINGS)
def test_no_fault_is_told_that_the_end_withdraws_and_looking_changes_no_result(name, recordings):
    told, logs = [], logs_of(recordings / name)
    with (
        import_paths(logs, None, Options(on_faults=told.extend)) as watched,
        import_paths(logs, None, Options()) as plain,
    ):
        assert watched.conclusions == plain.conclusions
        assert {fault.rule for fault in told} <= {fault.rule for fault in plain.conclusions.faults}
