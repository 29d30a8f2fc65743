import pytest

from support.evidence import EXAMPLE, evidence_of


def test_the_views(cli, db, recordings):
    cli("import", *evidence_of(recordings / "healthy-full-queue-1.8.0"), "--db", db)
    cli("import", EXAMPLE, "--db", db, "--name", "leak")

    def sql(statement):
        return cli("sql", statement, "--db", db, "--json").json

    [waited] = sql("SELECT wait_seconds FROM pods WHERE name = 'default/sim-2'")
    assert waited["wait_seconds"] == pytest.approx(129.972)
    assert (
        sql("SELECT node, vcore FROM allocations WHERE incident = 'leak' AND released IS NULL")
        == [{"node": "n1", "vcore": 1000}] * 3
    )
    assert sql("SELECT rule, first_source FROM findings") == [
        {"rule": "allocation-without-pod", "first_source": "scheduler.log:100"}
    ]
    assert sql("SELECT time FROM events WHERE file = 'scheduler.log' AND line = 100") == [
        {"time": "2026-12-25T16:37:20.587Z"}
    ]
