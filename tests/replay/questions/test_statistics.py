import csv

import pytest

import replay
from support.evidence import EXAMPLE, LEAK, MIXED, RECORDINGS, evidence_of, logs_of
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
