"""What the report draws from the histories, held against a plain fold of every event."""

from collections import Counter

import pytest

import replay
from support.evidence import EXAMPLE, MIXED, RECORDINGS, evidence_of
from support.shapes import LINES
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.export.report import usage
from ykreplay.replay.export.report.breaks import breaks
from ykreplay.replay.export.report.jobs import slow_jobs
from ykreplay.replay.export.report.lanes import lanes
from ykreplay.replay.export.report.overview import overview
from ykreplay.replay.export.report.walks import walks


def queues(incident):
    charts = usage.UsageCharts(incident.stats().tables, incident.conclusions.start, incident.findings).charts()
    return {chart.name: chart.resources["vcore"] for chart in charts if chart.kind == "queue"}


def peak(measures):
    return max(value for _, value in measures.used)


@pytest.mark.parametrize("name", RECORDINGS)
def test_peaks_and_last_values_are_the_folds_and_each_finding_can_be_stepped(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as incident:
        cursor, peaks, drawn = incident.cursor(), Counter(), queues(incident)
        for _ in cursor.each(len(incident)):
            peaks |= {path: queue.allocated.get("vcore", 0) for path, queue in cursor.state.queues.items()}
        last = {path: queue.allocated.get("vcore", 0) for path, queue in cursor.state.queues.items()}
        assert {path: (peak(drawn[path]), drawn[path].used[-1][1]) for path in peaks} == {
            path: (most, last.get(path, 0)) for path, most in peaks.items()
        }
        for finding, stops in zip(incident.findings, walks(incident, incident.findings), strict=True):
            assert finding.first.seq in [stop.step.event.seq for stop in stops]


@pytest.mark.parametrize("name", [MIXED, "2498-restart-fails-pods-1.5.2", "healthy-full-queue-1.8.0"])
def test_lanes_and_the_count_of_waiting_pods_are_the_lives_that_why_tells(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as incident:
        statistics, end = incident.stats(), incident.conclusions.end
        drawn = [lane for lane in lanes(statistics, incident.findings) if not lane.pod.placeholder]
        waits = []
        for lane in drawn:
            parts = [part for step in lane.steps for part in step.parts if part.duration]
            told = [part for part in incident.why(lane.pod.uid).life.parts if part.duration]
            assert [(one.reason, one.duration) for one in parts] == [(one.reason, one.duration) for one in told]
            waits += [(part.since, part.since + part.duration) for part in told if part.is_wait]
        waiting = usage.UsageCharts(statistics.tables, incident.conclusions.start, []).waiting(statistics.waits).used
        still_waiting = sum(len(group.pods) for group in incident.pending().groups)
    assert waits and waiting[-1][1] == still_waiting
    for time, number in waiting:
        assert time == end or number == sum(since <= time < until for since, until in waits)


def test_a_chart_with_too_many_changes_keeps_its_peak(recordings, monkeypatch):
    with replay.load(*evidence_of(recordings / MIXED)) as incident:
        exact = queues(incident)["root"]
        monkeypatch.setattr(usage, "_LEAST_POINTS", 4)
        monkeypatch.setattr(usage, "_MOST_POINTS", 4)
        coarse = queues(incident)["root"]
    assert len(coarse.used) <= 5 < len(exact.used) and coarse.grain
    assert peak(coarse) == peak(exact)


def test_a_limit_is_unknown_without_a_dump():
    with replay.load(EXAMPLE) as whole, replay.load(EXAMPLE / "scheduler.log") as log:
        assert [[value for _, value in queues(each)["root.a"].limit] for each in (whole, log)] == [[3000], [None]]


def test_a_charge_that_only_the_queue_keeps_is_a_lasting_leak(recordings):
    with replay.load(*evidence_of(recordings / "2895-queue-node-mismatch-1.5.2")) as incident:
        assert queues(incident)["root.a"].lasting[-1][1] == 1000
        assert lanes(incident.stats(), incident.findings)[0].steps[-1].state == "leaked-for-good"


def test_a_gap_runs_from_the_last_evidence_to_the_next(tmp_path):
    (tmp_path / "1.log").write_text("\n".join(LINES[:101]))
    (tmp_path / "2.log").write_text("\n".join(LINES[104:]))
    with replay.load(tmp_path) as incident:
        found = breaks(incident.stats().tables, incident.conclusions.start)
    spans = {one.kind: [format_time(time)[11:19] for time in (one.since, one.until)] for one in found}
    assert spans["gap"] == ["16:37:20", "16:37:23"]
    assert spans["partial"][0] == "16:37:23"


def test_an_undated_wait_gets_no_date(tmp_path):
    (tmp_path / "events.txt").write_text(
        "LAST SEEN   TYPE     REASON       OBJECT      MESSAGE\n"
        "7m          Normal   Scheduling   pod/fig-0   grove/fig-0 is queued and waiting for allocation\n"
    )
    with replay.load(tmp_path) as incident:
        said = {point.question: point.answer for point in overview(incident.stats(), incident.pending(), [])}
    assert said["Since when"] == "The evidence is undated. Its longest wait is 7 min."


@pytest.mark.parametrize(
    "name", ["2526-restart-drift-1.5.2", "2562-capacity-leak-1.5.2", "2860-hard-timeout-1.3.0", "healthy-mixed-1.8.0"]
)
def test_a_slow_job_has_the_path_the_causes_and_the_findings_that_why_tells(recordings, name):
    with replay.import_files(recordings / name) as incident:
        jobs = slow_jobs(incident.stats(), incident.pending().survey)
        assert jobs
        for path, answer in jobs:
            told = incident.why(path.application)
            assert (path.to_json(), answer.findings, answer.cure) == (told.path.to_json(), told.findings, told.cure)
