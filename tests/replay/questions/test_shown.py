import json

import pytest

import replay
from support.evidence import DATA, EXAMPLE
from ykreplay.cli.main import run
from ykreplay.replay.questions import shown

PASTES = DATA / "pastes"

SHOWS = {
    "ask-alone": "lab/bellows-0 has waited 5 min or more: Kubernetes refuses it: node(s) didn't match",
    "event-in-yaml": "lab/anvil-2 waits: it asks for 2 G, and its user's or group's limit has 1 G left",
    "expired-events": "lab/lathe-0 waits: the evidence has no event of YuniKorn's for it",
    "group-usage-1.4": "in root.lab, group smiths holds 3 of 4 CPU, for forge (1 of 1 applications)",
    "half-placed-gang": "its gang has 1 of 2 placeholders placed, and for the next it asks for 2 nvidia.com/gpu",
    "markdown-table": "can't create taskGroup without MinMember",
    "message-alone": "no placement rule matched",
    "metrics": "queue root_lab: 3 CPU, 2 Gi pending",
    "node-with-elision": "shed-4 may have 4 CPU; what it has allocated is not in the paste",
    "one-row": "lab/kiln-0 has waited 9 min: it fits its queue, and the scheduler finds no node for it",
    "other-scheduler": "lab/press-0 has waited 50 s: another scheduler has it",
    "pod-in-yaml": "lab/churn-0 waits: the scheduler says that root.lab has no quota left for it",
    "predicate-in-jira": "node(s) had untolerated taint {gpu: yes}",
    "run-together": "lab/awl-1 was preempted by 0f0f0f0f",
    "warnings-only": "a pod asks for 2 CPU, and root.lab holds 3 of 4 CPU",
    "wide-table": 'vat-0 has waited 6 min: the shim holds it back: persistentvolumeclaim "vat-data" not found',
    "wrapped-in-mail": "lab/mill-driver has waited 3 h: it asks for 8 Gi, and root.lab has 2 Gi left",
}


@pytest.mark.parametrize("name", SHOWS)
def test_a_paste_gives_what_it_shows_and_one_command(name, capsys):
    assert run(["diagnose", str(PASTES / f"{name}.txt")]) == 0
    printed = capsys.readouterr().out
    assert SHOWS[name] in printed
    assert (printed.count("  $ "), "WARNING" in printed) == (1, False)


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ([{"name": "default", "nodeSortingPolicy": {}, "capacity": {}, "totalNodes": 0}], "0 nodes; no capacity"),
        ([{"startTime": 0, "rmBuildInformation": [{"buildVersion": "1.6.3"}]}], "is release 1.6.3"),
        ({"status_code": 503, "message": "Scheduler is not healthy"}, "YUNIKORN-1997"),
        ({"status_code": 404, "message": "Queue not found"}, "answered 404: Queue not found"),
        ({"allowed": False, "reason": "duplicate child name"}, "refuses the configuration: duplicate child name"),
        ([{"timestamp": 10**18, "totalContainers": n} for n in ("2", "9", "4")], "at most 9"),
        ([{"name": "tag", "parameters": {"tagName": "namespace"}}, {"name": "recovery"}], "namespace); recovery"),
        ({"type": "vcore", "utilization": [{"bucketName": "0-10%", "numOfNodes": 2}]}, "vcore: 2 at 0-10%"),
        ([{"utilizations": [{"type": "pods", "utilization": [{"bucketName": "0-10%", "numOfNodes": 1}]}]}], "1 at"),
    ],
)
def test_a_small_rest_answer_is_told(answer, text, tmp_path):
    (tmp_path / "answer").write_text(json.dumps(answer))
    with replay.load(tmp_path / "answer") as incident:
        assert text in shown.shown(incident)[0].text


def test_an_age_is_not_made_a_time():
    with replay.load(PASTES / "wrapped-in-mail.txt") as incident:
        assert {event.time for event in incident.events()} == {0}


def test_a_rejection_is_found_by_its_application():
    with replay.load(PASTES / "message-alone.txt") as incident:
        assert incident.why("tannery").text.endswith("no placement rule matched")


def test_beside_a_log_a_paste_moves_no_ledger_and_is_still_answered():
    with replay.load(EXAMPLE) as alone, replay.load(EXAMPLE, PASTES / "wrapped-in-mail.txt") as both:
        assert both.state()["asks"] == alone.state()["asks"]
        assert [found.summary for found in both.findings] == [found.summary for found in alone.findings]
        assert "root.lab has 2 Gi left" in both.why("mill-driver").text


def test_a_queue_that_is_over_in_another_resource_is_a_known_issue(tmp_path):
    line = (PASTES / "warnings-only.txt").read_text().splitlines()[1]
    line = line.replace("map[vcore:4000]", "map[a.io/b:0 vcore:9000]").replace("map[pods:3", "map[a.io/b:1 pods:3")
    (tmp_path / "paste").write_text(line)
    with replay.load(tmp_path / "paste") as incident:
        assert [(found.severity, found.known_issues) for found in incident.findings] == [("warning", ["YUNIKORN-2790"])]


@pytest.mark.parametrize("markup", ["markdown", "jira"])
def test_a_ticket_reads_back_whole(markup, tmp_path):
    assert run(["export", str(EXAMPLE), "--finding", "1", "--format", markup, "-o", str(tmp_path / "ticket")]) == 0
    with replay.load(tmp_path / "ticket") as incident:
        assert (incident.files[0].tally.unreadable, len(incident.conclusions.faults)) == (0, 1)


@pytest.mark.parametrize("slip", ['"extra": [1,],', '"extra": NaN,'])
def test_a_slip_of_json_does_not_cost_the_dump(slip, tmp_path):
    dump = next(EXAMPLE.glob("dump*"))
    (tmp_path / "dump").write_text(dump.read_text().replace("{", "{" + slip, 1))
    with replay.load(dump) as clean, replay.load(tmp_path / "dump") as slipped:
        assert (slipped.state(), len(slipped.findings)) == (clean.state(), len(clean.findings))


def test_a_row_with_no_name_is_about_the_pod_that_was_named_last(tmp_path):
    rows = ["lab/a is queued and waiting for allocation", "lab/b is queued and waiting for allocation"]
    rows.append("Request 'k' does not fit in queue 'root.q' (requested map[vcore:2000], available map[vcore:-500])")
    (tmp_path / "paste").write_text("".join(f"Normal  Scheduling  1m  yunikorn  {row}\n" for row in rows))
    with replay.load(tmp_path / "paste") as incident:
        assert [incident.why(name).reason for name in "ab"] == ["unknown", "queue"]


def test_a_described_pod_is_held_against_its_task_group_and_no_more():
    with replay.load(PASTES / "larger-than-its-group.txt") as incident:
        assert [(found.rule, "1.38 Gi" in found.summary) for found in incident.findings] == [("manifest-pitfall", True)]
