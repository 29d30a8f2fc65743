import json
import re
import stat
from contextlib import closing

import pytest

import replay
from support.evidence import EXAMPLE, MIXED, PANIC, RECORDINGS, evidence_of
from support.shapes import TEXT
from ykreplay.cli.report.incident import incident_page
from ykreplay.eventstore.live.journal import Journal
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.redaction.lines import redact_line
from ykreplay.eventstore.redaction.log import RedactedLog
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.json_lines import lines_of_events
from ykreplay.replay.export import redacting
from ykreplay.replay.export.excerpt import excerpt_for
from ykreplay.replay.export.ticket import ticket


def real_names(folder):
    """Gathered from the raw files, apart from the product's own idea of what a name is."""
    text = "".join(path.read_text() for path in evidence_of(folder) if path.suffix != ".gz")
    keys = (
        "appID|applicationID|nodeID|podName|taskAlias|namespace|user|queuename|queueName|taskGroupName|image|hostName"
    )
    names = set(re.findall(rf'"(?:{keys})": ?"([^"]+)"', text))
    names |= {part for name in names if "/" in name for part in name.split("/")} | set(
        re.findall(r"\b\d+\.\d+\.\d+\.\d+\b", text)
    )
    uids = {name for name in names if re.fullmatch(r"[0-9a-f-]{36}", name)}
    # YuniKorn's own words: one application is called `map`, as the spelling of a resource begins.
    return names - uids - {"root", "default", "root.default", "map"}


def complaints_of(incident):
    return sum(found.count for found in incident.conclusions.complaints)


@pytest.mark.parametrize("name", RECORDINGS)
def test_no_name_survives_redaction_and_the_findings_are_the_same(recordings, name, tmp_path):
    with replay.load(*evidence_of(recordings / name)) as incident:
        masked, _ = redacting.redacted(incident)
        events = "".join(codec.encode(codec.to_document(event)).decode() + "\n" for event in masked.events())
        lines = [masked.ordered.line_of(event) for event in masked.events() if event.origin == "log"]
        tickets = [ticket(masked, excerpt_for(masked, finding), "markdown") for finding in masked.findings]
        page = re.sub(r'<(style|script)( type="module")?>.*?</\1>', "", incident_page(masked, True), flags=re.S)
        tokens = set(re.findall(r"\w[\w.-]*\w", "\n".join([events, *lines, *tickets, page])))
        assert tokens & real_names(recordings / name) == set()
        (tmp_path / "all.jsonl").write_text(events)
        with replay.load(tmp_path / "all.jsonl") as again:
            assert redacting.same_findings(incident, again)
            assert complaints_of(again) == complaints_of(incident)


def test_free_text_keeps_only_known_words():
    names = Pseudonyms()
    names.pod("payroll/acme-db-0")
    text = "pod payroll/acme-db-0 of alice@acme.com at 10.1.2.3:443 in 123456789012 failed: map[vcore:500] my-acme-db-0"
    assert names.text(text) == "pod ns1/pod1 of _ at _:_ in _ failed: map[vcore:500] _"


def test_a_pseudonym_is_never_a_real_name(cli, tmp_path):
    (tmp_path / "log").write_text(TEXT.replace("etl-1", "app1").replace('"n1"', '"node1"'))
    out = cli("export", "log", "--redact", "-o", "-").out
    assert not re.search(r"\b(app1|node1)\b", out)


def test_an_invalid_operator_or_effect_is_masked(cli, tmp_path):
    spec = {"schedulerName": "yunikorn", "containers": [{}], "tolerations": [{"operator": "acme", "effect": "Acme"}]}
    (tmp_path / "job.json").write_text(json.dumps({"kind": "Job", "spec": {"template": {"spec": spec}}}))
    exported = cli("export", "job.json", "--redact", "-o", "-").out
    assert '"operator":"word' in exported and "acme" not in exported.lower()


def test_a_redacted_log_is_searched_by_pseudonyms_and_hides_its_files_names():
    with replay.load(EXAMPLE) as incident:
        real = incident.ordered.log
        log = RedactedLog(real)
        assert sorted(source.name for source in log.sources().values()) == ["dump-1", "log-1", "pods-1"]
        assert "app1" in log.names_like("app1") and "etl" not in "".join(log.names_like("app1"))
        assert log.batches_naming(["app1"]) == real.batches_naming(["etl-0"]) != set()


def test_a_recorded_log_has_its_names_before_it_is_read_and_hides_its_cursor(tmp_path):
    with closing(Database.open(tmp_path / "recorded.db", create=True)) as database:
        journal = Journal(database, "live")
        journal.add_log("scheduler.log", TEXT.encode(), True, {"path": "/var/log/acme.log"})
        log = RedactedLog(journal.log)
        assert log.names.text("etl-0 on n1") == "app1 on node1"
        assert "acme" in repr(journal.log.sources()) and "acme" not in repr(log.sources())


def test_the_mapping_is_written_only_when_asked_for(cli, tmp_path):
    cli("report", EXAMPLE, "--redact", "-o", "a.html")
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]
    cli("export", EXAMPLE, "--redact", "--mapping", "names.json", "-o", "a.jsonl")
    assert json.loads((tmp_path / "names.json").read_text())["etl-0"] == "app1"
    assert stat.S_IMODE((tmp_path / "names.json").stat().st_mode) == 0o600


UUID = "0b6f3c1e-7a52-4d0e-9c11-5e2f8a7d4b90"


@pytest.mark.parametrize(
    ("fields", "secret"),
    [
        ({"acmePayroll": "pod"}, "acme"),
        ({"user": 4417002, "groups": [4417002], "nodes": [{"nodeID": 4417002}]}, "4417002"),
        ({"error": "label value: 4417002", "source": "4417002", "event": "10.4417002.1"}, "4417002"),
        ({"user": UUID}, UUID),
        ({"resource": "map[hugepages-acme:1 attachable-volumes-acme:1]"}, "acme"),
    ],
)
def test_a_name_of_any_shape_leaves_a_line(fields, secret):
    line = f"2026-01-01T00:00:00.000Z\tINFO\tcore\tx.go:1\tapp added\t{json.dumps(fields)}"
    assert secret not in redact_line(line, Pseudonyms())


def test_only_a_pods_uid_keeps_its_shape():
    names = Pseudonyms()
    assert [names.of(UUID, "user"), names.queue(f"root.{UUID}"), names.pod(f"a/{UUID}")] == [
        "user1",
        "root.user1",
        "ns1/user1",
    ]
    assert (names.pod(other := UUID.replace("0", "1")), names.text(f"{other}-0")) == (other, f"{other}-0")


@pytest.mark.parametrize("options", [[], ["--finding=1"], ["--finding=1", "--format=jira"]])
def test_an_exported_file_has_no_control_characters(cli, tmp_path, options):
    (tmp_path / "log").write_text(TEXT.replace("etl-0-exec", "a\u202e\x9b\\u001b[2Jb"))
    cli("export", "log", *options, "-o", "out")
    assert not {"\x1b", "\x9b", "\u202e"} & set((tmp_path / "out").read_text())
    assert "--format=jira" in options or cli("diagnose", "out").status == 1


def test_a_large_export_is_not_diagnosed_again_says_so_and_has_the_same_lines(cli, recordings, monkeypatch, tmp_path):
    command = "export", recordings / MIXED, "--redact", "-o", "-", "--mapping"
    checked = cli(*command, "first.json")
    monkeypatch.setattr(redacting, "LONG_INCIDENT", 0)
    unchecked = cli(*command, "second.json")
    assert unchecked.out == checked.out != "" and ("not checked" in checked.err, "not checked" in unchecked.err) == (
        False,
        True,
    )
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()


@pytest.mark.parametrize("name", [MIXED, PANIC])
def test_the_lines_made_from_rows_are_the_events_documents(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as real:
        for incident in (real, redacting.redacted(real)[0]):
            documents = "".join(codec.encode(codec.to_document(event)).decode() + "\n" for event in incident.events())
            assert "".join(incident.ordered.json_lines()) == documents == "".join(lines_of_events(incident.events()))
