import csv
from datetime import timedelta
from random import Random

import pytest

import replay
from support.evidence import EXAMPLE, LEAK, MIXED, RECORDINGS, evidence_of, logs_of
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import HOUR, parse_time
from ykreplay.replay.questions.stats.figures import figures_by_queue


@pytest.mark.parametrize("name", RECORDINGS)
def test_stored_columns_give_the_figures_of_the_joined_histories(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as incident:
        groups, plain = incident.stats().groups, figures_by_queue(incident.pods(), incident.applications())
        assert {queue: {key: groups[queue][key] for key in own} for queue, own in plain.items() if own["pods"]} == {
            queue: own for queue, own in plain.items() if own["pods"]
        }
        for queue, own in groups.items():
            waited = sum(pod.wait or 0 for pod in incident.pods() if pod.queue == queue and not pod.placeholder)
            assert sum(own["wait_seconds"].values()) == pytest.approx(waited / 1e9, abs=0.05)


def test_usage_and_its_peak_are_the_state_s(recordings):
    with replay.load(*logs_of(recordings / MIXED)[:1]) as incident:
        statistics, cursor, peaks = incident.stats("node"), incident.cursor(), {}
        for _ in cursor.each(len(incident)):
            for name, node in cursor.state.nodes.items():
                peaks[name] = max(peaks.get(name, 0), node.allocated.get("vcore", 0))
        assert {name: own["usage"].get("vcore", {}).get("peak", 0) for name, own in statistics.groups.items()} == peaks
        assert {name: max(statistics.peaks(name)) for name in peaks} == peaks
        assert incident.stats().usage("root")[-1][1] == incident.state()["queues"]["root"]["allocated"].get("vcore", 0)


def test_a_full_queue_is_a_reason_only_where_a_dump_gives_its_maximum(recordings):
    folder = recordings / "healthy-full-queue-1.8.0"
    with replay.load(*evidence_of(folder)) as whole, replay.load(*logs_of(folder)) as logged:
        assert max(own["seconds_at_limit"] for own in whole.stats().groups.values()) > 10
        assert all(own["seconds_at_limit"] is None for own in logged.stats().groups.values())
        assert all("queue" not in own["wait_seconds"] for own in logged.stats().groups.values())
        assert "No state dump" in logged.stats().notes()[-1]


def test_a_leak_holds_capacity(cli):
    assert cli("stats", EXAMPLE, "--json").json["groups"]["root.a"]["usage"]["vcore"]["mean_leaked"] > 500


def test_two_ranges_share_out_the_pods(recordings):
    with replay.load(*logs_of(recordings / MIXED)) as incident:
        arrivals = sorted(pod.added.seq for pod in incident.pods() if pod.added)
        cut = arrivals[len(arrivals) // 2]
        contrast, whole = incident.compare(a=("start", cut), b=(cut, "end")), incident.stats().groups
        assert {q: sides["a"]["pods"] + sides["b"]["pods"] for q, sides in contrast.groups.items()} == {
            queue: own["pods"] for queue, own in whole.items()
        }


@pytest.mark.parametrize("by", ["queue", "user", "namespace", "application", "node"])
@pytest.mark.parametrize("file", ["scheduler-1.log", "dump-1.json", "events-1.json", "pods-1.json"])
def test_any_evidence_and_grouping(cli, recordings, by, file):
    path = recordings / LEAK / file
    assert cli("stats", path, "--by", by).out.startswith(f"By {by}")
    assert cli("compare", path, EXAMPLE, "--by", by).status == 0


def test_names_stay_text_in_a_spreadsheet(cli, tmp_path):
    (tmp_path / "a.log").write_text((EXAMPLE / "scheduler.log").read_text().replace('"report"', '"=1+1"'))
    rows = list(csv.DictReader(cli("stats", "a.log", "--by", "application", "--csv").out.splitlines()))
    assert "'=1+1" in [row["application"] for row in rows]


def test_a_range_that_runs_backwards_is_refused(cli):
    assert cli("stats", EXAMPLE, "--from", "100", "--to", "2").status == 2


def test_compare_leads_with_the_release_and_names_the_fault(cli, recordings):
    found = cli("compare", recordings / f"{LEAK[:-6]}-unaffected-1.4.0", recordings / LEAK, "--json").json
    assert found["differences"][0] == "The release goes from 1.4.0 to 1.5.2."
    assert any(text.startswith("Only B has the fault allocation-without-pod") for text in found["differences"])
    assert "report-0" in found["divergence"]["pod"]


def test_compare_takes_stored_incidents(cli):
    cli("import", EXAMPLE, "--name", "stored")
    found = cli("compare", "stored", EXAMPLE, "--json").json
    assert (found["differences"], found["divergence"]) == ([], None)
    assert cli("compare", "stored", "nowhere").status == 2


def test_unrelated_folders_get_a_notice(cli, recordings):
    assert "ykreplay compare" in cli("diagnose", recordings / LEAK, recordings / MIXED).err
    assert "ykreplay compare" not in cli("diagnose", recordings / MIXED).err


def test_a_charge_that_only_the_queue_keeps_counts_for_the_queue_alone(recordings):
    with replay.load(*evidence_of(recordings / "2895-queue-node-mismatch-1.5.2")) as incident:
        by_queue, by_namespace = incident.stats(), incident.stats("namespace")
        assert (by_queue.usage("root.a")[-1][1], by_namespace.usage("default")[-1][1]) == (1000, 0)
        assert by_queue.groups["root.a"]["usage"]["vcore"]["mean_leaked"] == pytest.approx(780, abs=10)


def days(tmp_path):
    """Pods of two queues arrive over two days, and many run through the end of an hour."""
    random, midnight, events = Random(1), parse_time("2026-03-02T00:00:00Z"), []
    for index in range(30):
        names = {"pod": f"p{index}", "application": f"a{index}"}
        size = {"vcore": 500 * random.randint(1, 4)}
        asked = midnight + random.randrange(30 * HOUR)
        placed = asked + random.randrange(HOUR)
        events += [
            e.ApplicationPlaced(asked - 1, application=f"a{index}", queue=f"root.{'ab'[index % 2]}"),
            e.AskAdded(asked, resource=size, **names),
            e.Allocated(placed, node="n", resource=size, **names),
            e.AllocationReleased(placed + random.randrange(3 * HOUR), **names),
        ]
    events.sort(key=lambda event: event.time)
    return replay.append([e.ProcessStarted(midnight), *events], tmp_path / "days.db")


def test_resource_hours_are_each_pod_s_size_times_the_hours_that_it_held_it(tmp_path):
    with days(tmp_path) as incident:
        pods = [pod for pod in incident.pods() if pod.queue == "root.a"]
        held = sum(pod.resource["vcore"] * (pod.released.time - pod.placed.time) / HOUR for pod in pods)
        assert incident.stats().groups["root.a"]["usage"]["vcore"]["hours"] == pytest.approx(held)


@pytest.mark.parametrize(("every", "length"), [("hour", timedelta(hours=1)), ("day", timedelta(days=1))])
def test_a_row_of_the_trend_has_the_figures_of_its_range(tmp_path, every, length):
    with days(tmp_path) as incident:
        trend = incident.stats().trend(every)
        assert sum(row["pods"] for row in trend) == 30
        for row in trend:
            start = row.pop("start")
            ranged = incident.stats(start=start.isoformat(), end=(start + length).isoformat())
            [same] = [one for one in ranged.rows() if one["queue"] == row["queue"]]
            assert {key: value or 0 for key, value in row.items()} == pytest.approx(
                {key: same[key] or 0 for key in row}, abs=0.002
            )


def test_the_trend_as_text_json_and_csv(cli, tmp_path):
    days(tmp_path).close()
    command = ("stats", "--db", "days.db", "--every", "day")
    trend, rows = cli(*command, "--json").json["trend"], list(csv.DictReader(cli(*command, "--csv").out.splitlines()))
    assert (
        [row["start"][:10] for row in trend] == [row["start"][:10] for row in rows] == ["2026-03-02", "2026-03-03"] * 2
    )
    assert [row["vcore_hours"] for row in trend] == [float(row["vcore_hours"]) for row in rows]
    last = cli(*command).out.split("day (UTC)")[1].splitlines()[4].split()
    assert (last[:2], float(last[-1])) == (
        ["root.b", "2026-03-03"],
        pytest.approx(trend[-1]["vcore_hours"] / 1000, 0.01),
    )
