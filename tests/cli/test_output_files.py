import gzip
import shutil
import stat
from pathlib import Path

import pytest

from benchmarks.fake_scheduler import FakeScheduler
from support.evidence import EXAMPLE
from ykreplay.cli.commands.options import EvidenceOptions
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents

WHAT_IF = ["what-if", "inc", "--add-nodes", 1, "--runs", 1]
WRITERS = {
    "export": ["export", "inc", "-o"],
    "report": ["report", "inc", "-o"],
    "scenario": ["scenario", "inc", "-o"],
    "run": [*WHAT_IF, "-o"],
    "what-if page": [*WHAT_IF, "--html"],
    "compare page": ["compare", "inc", "--split", 50, "--html"],
    "mapping": ["export", "inc", "--redact", "-o", "-", "--mapping"],
}


@pytest.fixture(autouse=True)
def inc(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "inc")


@pytest.fixture
def scheduler():
    with FakeScheduler() as fake:
        fake.dump = next(EXAMPLE.glob("dump*")).read_bytes()
        yield fake


def mode_of(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_nothing_precious_is_written_over_and_no_work_is_done_first(cli, command, monkeypatch):
    cli("import", "inc")
    Path("notes.txt").write_text("what happened")
    Path("bundle.tgz").write_bytes(gzip.compress(b"records"))
    Path("theirs.jsonl").write_text('{"time": "2026-01-01T00:00:00Z", "kind": "ProcessStarted"}\n')
    Path("link").symlink_to("ykreplay.db")
    monkeypatch.delattr(EvidenceOptions, "opened")
    for victim in ("ykreplay.db", "link", "notes.txt", "bundle.tgz", "theirs.jsonl", *Path("inc").iterdir()):
        before = Path(victim).read_bytes()
        refused = cli(*command, victim)
        assert (refused.status, "add --force" in refused.err, Path(victim).read_bytes()) == (2, True, before)


def test_each_command_replaces_its_own_output_and_no_other(cli):
    for name, command in WRITERS.items():
        assert [cli(*command, name).status for _ in range(2)] == [0, 0]
    for name, command in WRITERS.items():
        assert {other: cli(*command, other).status for other in WRITERS if other != name} == {
            other: 2 for other in WRITERS if other != name
        }


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_force_writes_over_anything(cli, command):
    Path("notes.txt").write_text("what happened")
    assert cli(*command, "notes.txt", "--force").status == 0
    assert Path("notes.txt").read_text() != "what happened"


def test_earlier_output_is_replaced_beside_the_evidence_but_not_when_it_is_the_evidence(cli):
    assert [cli("export", "inc", "-o", "inc/all.jsonl").status for _ in range(2)] == [0, 0]
    Path("received").mkdir()
    shutil.copy("inc/all.jsonl", "received")
    for path in ("received", "received/all.jsonl"):
        refused = cli("export", path, "--redact", "-o", "received/all.jsonl")
        assert (refused.status, "the evidence that is being read" in refused.err) == (2, True)
    assert Path("received/all.jsonl").read_bytes() == Path("inc/all.jsonl").read_bytes()


def test_the_export_of_a_simulated_run_can_be_made_again(cli):
    cli(*WHAT_IF, "-o", "run.jsonl")
    assert [cli("export", "run.jsonl", "-o", "copy.jsonl").status for _ in range(2)] == [0, 0]
    assert cli("what-if", "run.jsonl", "--runs", 1, "-o", "run.jsonl").status == 2


def test_an_edited_scenario_is_kept(cli):
    cli("scenario", "inc", "-o", "day.yaml")
    edited = Path("day.yaml").read_text().replace("release: 1.5.2", "release: 1.8.0")
    Path("day.yaml").write_text(edited)
    assert "a scenario that was edited" in cli("scenario", "inc", "-o", "day.yaml").err
    assert Path("day.yaml").read_text() == edited


def test_shrinking_keeps_an_earlier_result(cli):
    cli("scenario", "inc", "-o", "day.shrunk.yaml")
    refused = cli("reproduce", "day.yaml", "--scheduler", "none", "--shrink")
    assert (refused.status, "day.shrunk.yaml would destroy a scenario" in refused.err) == (2, True)


def test_two_outputs_cannot_share_a_name(cli):
    assert cli("export", "inc", "--redact", "-o", "a", "--mapping", "./a", "--force").status == 2
    assert cli(*WHAT_IF, "-o", "a", "--html", "a").status == 2
    assert not Path("a").exists()


def test_an_export_that_fails_leaves_the_earlier_one(cli, monkeypatch):
    def cut(_):
        yield "{}\n"
        raise OSError(28, "No space left on device")

    cli("export", "inc", "-o", "all.jsonl")
    before = Path("all.jsonl").read_bytes()
    monkeypatch.setattr(OrderedEvents, "json_lines", cut)
    failed = cli("export", "inc", "-o", "all.jsonl")
    assert (failed.status, "cannot write all.jsonl: No space" in failed.err) == (3, True)
    assert (Path("all.jsonl").read_bytes(), sorted(map(str, Path().iterdir()))) == (before, ["all.jsonl", "inc"])


def test_a_mapping_is_for_its_owner_alone(cli):
    Path("empty.json").touch()
    for name in ("new.json", "empty.json", "new.json"):
        if Path(name).exists():
            Path(name).chmod(0o644)
        assert cli(*WRITERS["mapping"], name).status == 0
        assert mode_of(name) == 0o600


def test_a_second_bundle_does_not_replace_the_first(cli, scheduler):
    assert (cli("collect", scheduler.url, "-o", "b.tgz").status, mode_of("b.tgz")) == (0, 0o600)
    first = Path("b.tgz").stat().st_ino
    assert (cli("collect", scheduler.url, "-o", "b.tgz").status, scheduler.dumps_served) == (2, 1)
    assert Path("b.tgz").stat().st_ino == first
    assert cli("collect", scheduler.url, "-o", "b.tgz", "--force").status == 0
    assert Path("b.tgz").stat().st_ino != first


def test_a_bundle_is_evidence_beside_a_log(cli, scheduler):
    cli("collect", scheduler.url, "-o", "b.tgz")
    files = cli("import", "b.tgz", "inc/scheduler.log", "--json").json["files"]
    assert {"dump", "log"} <= {file["kind"] for file in files}
