from collections import Counter

import pytest

import replay
from support.database import rows, tamper
from support.evidence import EXAMPLE, LEAK, MIXED, RECORDINGS, evidence_of
from ykreplay.eventstore.model import events as e


def test_the_views(cli, db, recordings):
    cli("import", *evidence_of(recordings / "healthy-full-queue-1.8.0"), "--db", db)
    cli("import", EXAMPLE, "--db", db, "--name", "leak")

    def sql(statement):
        return cli("sql", statement, "--db", db, "--json").json

    [waited] = sql("SELECT wait_seconds FROM pods WHERE name = 'default/sim-2'")
    assert waited["wait_seconds"] == pytest.approx(132.467)  # added at 16:50:35.999, bound at 16:52:48.466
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
    assert sql("SELECT queue, \"user\", namespace, placeholder, ending FROM pods WHERE name = 'spark/etl-0-exec'") == [
        {"queue": "root.a", "user": "nobody", "namespace": "spark", "placeholder": False, "ending": "finished"}
    ]


def test_sql_first_makes_again_what_other_code_derived(cli, db):
    cli("import", EXAMPLE, "--db", db)
    pods = rows(db, "SELECT * FROM pods")
    tamper(db, "UPDATE timelines SET version = 'older'")
    tamper(db, "DELETE FROM pod_rows")
    assert len(cli("sql", "SELECT * FROM pods", "--db", db, "--json").json) == len(pods) > 0


def test_values_that_a_column_cannot_hold_do_not_stop_an_import(cli, db):
    pod = {"pod": "p", "application": "a"}
    events = [
        e.ProcessStarted(1),
        e.ApplicationPlaced(2, application="a", queue="root.\0a"),
        e.Allocated(3, node="n", resource={"vcore": 2**63, "memory": 1}, **pod),
    ]
    replay.append(events, db).close()
    assert rows(db, "SELECT queue, vcore, memory FROM allocations") == [("root.a", None, 1)]
    assert cli("db", "check", "--db", db).status == 0


def size(resource):
    return (None, None) if resource is None else (resource.get("vcore", 0), resource.get("memory", 0))


def assert_views_equal(db, name, state):
    def found(columns, view, condition):
        return {
            row[0]: row[1:]
            for row in rows(db, f"SELECT {columns} FROM {view} WHERE incident = '{name}' AND {condition}")
        }

    assert found("uid, application, node, vcore, memory, placeholder", "allocations", "released IS NULL") == {
        uid: (held["application"], held["node"], *size(held["resource"]), held["placeholder"])
        for uid, held in state["allocations"].items()
    }
    pods = found("uid, application, name, placed, bound", "pods", "true")
    assert {uid: pods[uid][:2] for uid in state["tasks"]} == {
        uid: (task["application"], task["pod"]) for uid, task in state["tasks"].items()
    }
    assert {uid: pods[uid][2:] for uid in state["asks"]} == dict.fromkeys(state["asks"], (None, None))
    assert found("application, state, queue", "applications", "ending IS NULL") == {
        name: (application["state"], application["queue"])
        for name, application in state["applications"].items()
        if application["state"] not in ("Completed", "Failed", "Rejected", "Expired")
    }
    assert found(
        "node, state = 'closed', vcore, memory, occupied_vcore, occupied_memory", "nodes", "removed IS NULL"
    ) == {
        name: (node["schedulable"] is False, *size(node["capacity"]), *size(node["occupied"]))
        for name, node in state["nodes"].items()
    }


@pytest.mark.parametrize("recording", RECORDINGS)
def test_the_views_equal_the_state_at_each_dump_and_at_the_end(recordings, tmp_path, recording):
    db = str(tmp_path / "a.db")
    with replay.import_files(*evidence_of(recordings / recording), db=db, name="whole") as whole:
        assert_views_equal(db, "whole", whole.state())
        for dump in whole.ordered.of_kind(e.DumpTaken):
            replay.append(whole.events(end=dump.seq), db, f"to-{dump.seq}").close()
            assert_views_equal(db, f"to-{dump.seq}", whole.state(dump.seq))


def test_the_view_of_queues_has_the_last_dump_s_limits_or_says_that_none_are_known(cli, db):
    cli("import", EXAMPLE, "--db", db, "--name", "whole")
    cli("import", EXAMPLE / "scheduler.log", "--db", db, "--name", "log")
    query = "SELECT incident, parent, max_vcore, shown IS NULL AS unknown FROM queues WHERE queue = 'root.a' ORDER BY 1"
    found = [tuple(row.values()) for row in cli("sql", query, "--db", db, "--json").json]
    assert found == [("log", "root", None, True), ("whole", "root", 3000, False)]


@pytest.mark.parametrize("recording", [LEAK, MIXED, "2526-restart-drift-1.5.2", "healthy-full-queue-1.8.0"])
def test_waits_and_usage_add_up_to_the_figures_of_stats(cli, db, recordings, recording):
    def sql(statement):
        return [tuple(row.values()) for row in cli("sql", statement, "--db", db, "--json").json]

    with replay.import_files(*evidence_of(recordings / recording), db=db) as incident:
        groups = incident.stats().groups
    waits = sql("SELECT queue, reason, sum(seconds) FROM waits WHERE started AND queue IS NOT NULL GROUP BY 1, 2")
    assert {(queue, reason): seconds for queue, reason, seconds in waits} == pytest.approx(
        {(queue, reason): seconds for queue in groups for reason, seconds in groups[queue]["wait_seconds"].items()},
        abs=0.001,
    )
    usage = sql("SELECT queue, max(vcore), sum(vcore * seconds) / 3600 FROM usage GROUP BY 1")
    used = {queue: own["usage"]["vcore"] for queue, own in groups.items() if "vcore" in own["usage"]}
    assert {queue: (peak, hours) for queue, peak, hours in usage if peak} == {
        queue: (own["peak"], pytest.approx(own["hours"], abs=0.01)) for queue, own in used.items()
    }


@pytest.mark.parametrize("recording", [LEAK, "2526-restart-drift-1.5.2"])
def test_a_pod_s_waits_are_the_parts_of_its_life_in_why(recordings, tmp_path, recording):
    db = str(tmp_path / "a.db")
    with replay.import_files(*evidence_of(recordings / recording), db=db) as incident:
        for pod in [pod for pod in incident.pods() if not pod.placeholder][:20]:
            told = Counter()
            for part in incident.why(pod.uid).to_json()["life"]:
                if part["reason"] != "running":
                    told[part["reason"]] += part["seconds"]
            stored = dict(rows(db, f"SELECT reason, seconds FROM waits WHERE uid = '{pod.uid}'"))
            assert stored == pytest.approx(dict(+told), abs=0.005)
