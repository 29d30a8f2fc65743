"""What the results of the Python API have in common."""

from datetime import datetime

import pytest

import replay
from support.evidence import EXAMPLE


@pytest.fixture(scope="module")
def incident():
    with replay.load(EXAMPLE) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def results(incident):
    asked = [replay.what_if(incident, add_nodes=nodes, runs=1) for nodes in ("1", "0,1")]
    return [incident.pending(), incident.stats(), incident.compare(a=("start", 60), b=(60, "end")), *asked]


def test_a_repr_is_one_short_line(incident, results):
    others = [incident, *incident.findings, incident.why("report-0"), *incident.pending().groups, incident.gate()]
    for result in [*results, *others, *incident.verify(), replay.scenario_for(incident)]:
        assert repr(result).startswith(f"<{type(result).__name__}")
        assert len(repr(result)) < 250 and "\n" not in repr(result)


def test_rows_have_the_same_keys_and_plain_values(incident, results):
    tables = [incident.rows(of) for of in ("pods", "applications", "nodes", "queues", "findings")]
    for rows in [*tables, incident.stats().trend(), *(result.rows() for result in results)]:
        assert len({tuple(row) for row in rows}) == 1
        assert all(isinstance(value, str | int | float | datetime | None) for row in rows for value in row.values())


def test_a_pod_s_row_has_its_times_and_what_it_waited_for(incident):
    [row] = [row for row in incident.rows() if row["name"] == "spark/report-0"]
    assert (row["queue"], row["user"], row["placed"], row["wait_seconds"]) == ("root.a", "nobody", None, None)
    assert row["asked"].isoformat().startswith("2026-12-25T16:37:4") and row["asked"].tzinfo
    assert row["wait_seconds_shim"] + row["wait_seconds_queue"] == pytest.approx(
        incident.pending().rows()[0]["wait_seconds"], abs=0.01
    )
    with pytest.raises(replay.UsageError, match="there are findings, pods"):
        incident.rows("pod")
