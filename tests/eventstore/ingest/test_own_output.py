import gzip
import io
import json
import os
import shutil
import sys
import zipfile
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import replay
from support.evidence import EXAMPLE, RECORDINGS, evidence_of, outline
from ykreplay.cli.main import run
from ykreplay.eventstore.ingest.files import beginning_of
from ykreplay.eventstore.ingest.own_output import REPRODUCED_LOG, Output, own_output
from ykreplay.replay.scenario.sandbox.scheduler import _marked

WHAT_IF = ["what-if", "--add-nodes", "1", "--runs", "1"]
WRITTEN = {
    "all": (Output.EXPORT, ["export", "-o"]),
    "masked": (Output.EXPORT, ["export", "--redact", "-o"]),
    "excerpt": (Output.EXCERPT, ["export", "--finding", "1", "-o"]),
    "markdown": (Output.TICKET, ["export", "--finding", "1", "--format", "markdown", "-o"]),
    "jira": (Output.TICKET, ["export", "--finding", "1", "--format", "jira", "-o"]),
    "run": (Output.SIMULATED_RUN, [*WHAT_IF, "-o"]),
    "day": (Output.SCENARIO, ["scenario", "-o"]),
    "steps": (Output.MANIFESTS, ["scenario", "--finding", "1", "--format", "manifests", "-o"]),
    "page": (Output.REPORT, ["report", "-o"]),
    "sides": (Output.COMPARISON_PAGE, ["compare", "--split", "50", "--html"]),
    "changed": (Output.WHAT_IF_PAGE, [*WHAT_IF, "--html"]),
    "names": (Output.MAPPING, ["export", "--redact", "-o", "-", "--mapping"]),
    "stored": (Output.DATABASE, ["import", "--db"]),
}
PRINTED = {
    "events": (Output.EVENT_LIST, ["events", "--json"]),
    "replay": (Output.EVENT_LIST, ["replay", "--json"]),
    "csv": (Output.ANSWER, ["stats", "--csv"]),
    "why": (Output.ANSWER, ["why", "report-0", "--json"]),
    "compare": (Output.ANSWER, ["compare", "--split", "50", "--json"]),
    "what-if": (Output.ANSWER, [*WHAT_IF, "--json"]),
    "diagnosis as text": (Output.ANSWER, ["diagnose"]),
    "pending as text": (Output.ANSWER, ["pending"]),
    "events as text": (Output.ANSWER, ["events"]),
} | {name: (Output.ANSWER, [name, "--json"]) for name in ("diagnose", "state", "pending", "stats", "verify")}
OUTPUTS = WRITTEN | PRINTED


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Every kind of output, under names that say nothing."""
    folder = tmp_path_factory.mktemp("own")
    for name, (_, command) in OUTPUTS.items():
        target = [str(folder / name)] if name in WRITTEN else []
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed:
            assert run([*command, *target, str(EXAMPLE)]) in (0, 1)
        if name in PRINTED:
            (folder / name).write_bytes(printed.buffer.getvalue())
    return folder


@pytest.fixture
def inc(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "inc")


def verdict(*paths):
    with replay.load(*paths) as incident:
        return len(incident), outline(incident), incident.conclusions.simulated


@pytest.mark.parametrize("name", OUTPUTS)
def test_each_output_is_known_by_its_beginning(own, name):
    assert own_output(beginning_of(own / name)) is OUTPUTS[name][0]


def test_no_recorded_evidence_is_taken_for_output(recordings):
    files = [path for name in RECORDINGS for path in evidence_of(recordings / name)]
    assert {own_output(beginning_of(path), path.name) for path in files} == {None}


def as_they_are(own, folder):
    shutil.copytree(own, folder, dirs_exist_ok=True)


def compressed(own, folder):
    for path in own.iterdir():
        (folder / f"{path.name}.log").write_bytes(gzip.compress(path.read_bytes()))


def archived(own, folder):
    with zipfile.ZipFile(folder / "attached.zip", "w") as archive:
        for path in own.iterdir():
            archive.write(path, path.name)


def saved_on_windows(own, folder):
    for path in own.iterdir():
        data = path.read_bytes()
        (folder / path.name).write_bytes(data if path.name == "stored" else as_utf16(data))


def as_utf16(data):
    return data.decode().replace("\n", "\r\n").encode("utf-16")


@pytest.mark.parametrize("place", [as_they_are, compressed, archived, saved_on_windows])
def test_beside_evidence_all_of_it_is_left_out_and_named(own, inc, place):
    place(own, inc)
    assert verdict(inc) == verdict(EXAMPLE)
    with replay.load(inc) as incident:
        assert sum("left out" in notice for notice in incident.notices()) == len(OUTPUTS)


def reproduced(folder):
    folder.mkdir()
    (folder / "scheduler-1.log").write_text(REPRODUCED_LOG + (EXAMPLE / "scheduler.log").read_text())
    for name in ("dump", "pods"):
        (folder / f"{name}-1.json").write_bytes(_marked((EXAMPLE / f"{name}.json").read_bytes()))
    return folder


@pytest.mark.parametrize("packed", [False, True])
def test_a_reproduced_run_is_left_out_beside_evidence_and_read_whole_alone(own, inc, packed):
    run = reproduced(inc / "run")
    shutil.copy(own / "masked", run)
    if packed:
        folder, run = run, shutil.make_archive(run, "gztar", inc, "run")
        shutil.rmtree(folder)
    with replay.load(inc) as incident:
        assert sum("part of a reproduced run" in notice for notice in incident.notices()) == 3
    with replay.load(run) as alone, replay.load(EXAMPLE) as plain:
        assert sorted(report.kind for report in alone.files if report.recognised) == ["dump", "log", "pods"]
        assert [report.tally.unreadable for report in alone.files] == [0] * 4
        assert [(one.summary, one.severity) for one in alone.findings] == [
            (one.summary, one.severity) for one in plain.findings
        ]
        assert len(alone) == len(plain)


def test_two_reproduced_runs_are_not_joined_and_one_can_be_imported_again(tmp_path, cli):
    runs = [reproduced(tmp_path / name) for name in "ab"]
    with replay.load(*runs) as incident:
        assert [report.name[0] for report in incident.files if report.recognised] == ["a"] * 3
    assert [cli("import", path, "--name", "x").status for path in (runs[0], runs[0], EXAMPLE)] == [0, 0, 2]


def test_standard_input_is_no_way_in(own, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((own / "run").read_bytes())))
    result = cli("diagnose", "-", EXAMPLE, "--json")
    assert (result.status, result.json["events"]) == (1, verdict(EXAMPLE)[0])
    assert "stdin: left out beside other evidence, as it is ykreplay's own: a simulated run" in result.err


def test_a_draft_and_a_handwritten_scenario_are_left_out(own, inc):
    shutil.copy(inc / "scheduler.log", inc / ".ykreplay-0a1b2c3d.part")
    (inc / "mine.yaml").write_text("# Mine\n" + (own / "day").read_text().split("\n", 2)[2])
    with replay.load(inc) as incident:
        assert [report.left_out_as for report in incident.files if report.left_out_as] == [
            Output.DRAFT,
            Output.HANDWRITTEN_SCENARIO,
        ]


def test_events_that_another_program_wrote_are_evidence(inc):
    event = {"time": "2027-01-01T00:00:00.000Z", "kind": "NodeAdded", "node": "extra"}
    (inc / "theirs.jsonl").write_text(json.dumps(event) + "\n")
    assert verdict(inc)[0] == verdict(EXAMPLE)[0] + 1


@pytest.mark.parametrize(
    ("names", "read"),
    [(list(OUTPUTS), "all"), (["run", "jira", "excerpt", "day"], "excerpt"), (["run", "day", "page"], "run")],
)
def test_of_outputs_alone_the_one_nearest_to_the_evidence_is_read(own, tmp_path, names, read):
    for name in names:
        shutil.copy2(own / name, tmp_path)
    (tmp_path / "README").write_text("See the attached files.")
    assert verdict(tmp_path) == verdict(own / read)


def test_of_two_exports_the_older_is_read_unless_it_holds_less(own, tmp_path):
    shutil.copy(own / "masked", tmp_path / "a")
    os.utime(shutil.copy(own / "all", tmp_path / "b"), (2, 2))
    (tmp_path / "c").write_text("".join((own / "all").read_text().splitlines(keepends=True)[:40]))
    os.utime(tmp_path / "c", (1, 1))
    assert verdict(tmp_path) == verdict(own / "all")


@pytest.fixture
def halves(own, tmp_path):
    lines = (own / "all").read_text().splitlines(keepends=True)
    times = [json.loads(line)["time"] for line in lines]
    cut = next(at for at in range(len(lines) // 2, len(lines)) if max(times[:at]) < min(times[at:]))
    (tmp_path / "early").write_text("".join(lines[:cut]))
    (tmp_path / "late").write_text("".join(lines[cut:]))
    return tmp_path / "early", tmp_path / "late"


def test_exports_of_different_times_add_up(halves, cli):
    with replay.load(*halves) as together:
        assert [report.recognised for report in together.files] == [True, True]
    assert [cli("import", half, "--name", "week").status for half in halves] == [0, 0]


@pytest.mark.parametrize("name", ["all", "masked", "excerpt", "run"])
def test_a_stored_incident_is_either_output_or_other_evidence(own, cli, name):
    for incident, first, second in (("a", EXAMPLE, own / name), ("b", own / name, EXAMPLE)):
        events = cli("import", first, "--name", incident, "--json").json["events"]
        assert cli("import", second, "--name", incident).status == 2
        assert cli("import", first, "--name", incident, "--json").json["events"] == events


def test_an_export_does_not_join_its_masked_copy(own, cli):
    assert [cli("import", own / name, "--name", "a").status for name in ("all", "masked")] == [0, 2]


def test_output_and_the_database_in_the_folder_do_not_change_the_name_of_its_incident(own, inc, cli):
    first = cli("import", inc, "--db", inc / "y.db", "--json").json
    shutil.copy(own / "all", inc)
    second = cli("import", inc, "--db", inc / "y.db", "--json").json
    assert (second["incident"], second["events"]) == (first["incident"], first["events"])


def test_a_database_alone_is_named_for_what_it_is(own, cli):
    assert "stored is a database" in cli("diagnose", own / "stored").err


def test_a_renamed_scenario_is_still_played(own, cli):
    assert cli("what-if", Path(own, "day"), "--add-nodes", 1, "--runs", 1).status == 0
