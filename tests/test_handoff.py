import json
import re
import stat

import pytest
from conftest import EXAMPLE, LEAK, MIXED, PANIC, RECORDINGS, beliefs, evidence_of, outline
from test_shapes import SHAPES, TEXT

import replay
from cli.report import render
from eventstore import codec
from eventstore.redaction.pseudonyms import Pseudonyms
from replay.handoff import redacting
from replay.handoff.excerpt import least_evidence
from replay.handoff.minimise import minimise
from replay.handoff.ticket import ticket


def test_minimise_leaves_only_what_the_test_needs():
    assert minimise(list(range(500)), lambda kept: {3, 77, 499} <= set(kept)) == [3, 77, 499]


@pytest.mark.parametrize("name", [name for name in RECORDINGS if not name.startswith("healthy")])
def test_each_finding_has_a_short_excerpt_and_a_ticket_that_give_it_again(recordings, name, tmp_path):
    with replay.load(*evidence_of(recordings / name)) as incident:
        real = {(fault.rule, subject) for fault in incident.conclusions.faults for subject in fault.subjects}
        for finding in incident.findings:
            excerpt = least_evidence(incident, finding)
            assert len(excerpt.text(incident).splitlines()) <= 60
            for text in (
                excerpt.text(incident),
                ticket(incident, excerpt, "markdown"),
                ticket(incident, excerpt, "jira"),
            ):
                (tmp_path / "excerpt").write_text(text)
                with replay.load(tmp_path / "excerpt") as again:
                    assert (finding.rule, finding.severity) in [
                        (found.rule, found.severity) for found in again.findings
                    ]
                    assert all((fault.rule, fault.subjects[0]) in real for fault in again.conclusions.faults)


def test_an_excerpt_is_original_lines_and_says_what_it_is(cli):
    lines = cli("export", EXAMPLE, "--finding", 1, "-o", "-").out.splitlines()
    assert "not a reproducer" in lines[1]
    assert "Build info: version=1.5.2" in lines[3]
    assert set(lines[3:]) <= set(TEXT.splitlines())


@pytest.mark.parametrize("shape", ["nested json field", "wrapped in a mail", "csv with semicolons"])
def test_an_excerpt_comes_from_wrapped_evidence_too(cli, tmp_path, shape):
    (tmp_path / "wrapped").write_text(SHAPES[shape]())
    cli("export", "wrapped", "--finding", 1, "--redact", "-o", "excerpt")
    assert [(f["rule"], f["count"]) for f in cli("diagnose", "excerpt", "--json").json["findings"]] == [
        ("allocation-without-pod", 3)
    ]


def test_a_ticket_has_what_a_maintainer_asks_for(cli, recordings):
    text = cli("export", recordings / PANIC, "--finding", 1, "--format", "jira", "-o", "-").out
    for part in (
        "Release: 1.4.0",
        "Broken rule: crash",
        "[scheduler-2.log:117]",
        "h2. Stack",
        "root.a: ",
        "Fixed in 1.5.1",
    ):
        assert part in text


@pytest.mark.parametrize("name", [LEAK, PANIC, MIXED])
def test_the_whole_incident_as_json_lines_imports_to_the_same_state(cli, recordings, name):
    cli("export", recordings / name, "-o", "all.jsonl")
    with replay.load("all.jsonl") as again, replay.load(recordings / name) as original:
        assert (len(again), outline(again)) == (len(original), outline(original))
        assert all(beliefs(again, at) == beliefs(original, at) for at in (len(original) // 2, "end"))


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


@pytest.mark.parametrize("name", RECORDINGS)
def test_no_name_survives_redaction_and_the_findings_are_the_same(recordings, name, tmp_path):
    with replay.load(*evidence_of(recordings / name)) as incident:
        masked, _ = redacting.redacted(incident)
        events = "".join(codec.encode(codec.to_document(event)).decode() + "\n" for event in masked.events())
        lines = [masked.history.line_of(event) for event in masked.events() if event.origin == "log"]
        tickets = [ticket(masked, least_evidence(masked, finding), "markdown") for finding in masked.findings]
        page = re.sub(r"<(style|script)>.*?</\1>", "", render(masked), flags=re.S)
        tokens = set(re.findall(r"\w[\w.-]*\w", "\n".join([events, *lines, *tickets, page])))
        assert tokens & real_names(recordings / name) == set()
        (tmp_path / "all.jsonl").write_text(events)
        with replay.load(tmp_path / "all.jsonl") as again:
            assert redacting.same_findings(incident, again)


def test_free_text_keeps_only_known_words():
    names = Pseudonyms()
    names.pod("payroll/acme-db-0")
    text = "pod payroll/acme-db-0 of alice@acme.com at 10.1.2.3:443 in 123456789012 failed: map[vcore:500] my-acme-db-0"
    assert names.text(text) == "pod ns1/pod1 of _ at _:_ in _ failed: map[vcore:500] _"


def test_a_pseudonym_is_never_a_real_name(cli, tmp_path):
    (tmp_path / "log").write_text(TEXT.replace("etl-1", "app1").replace('"n1"', '"node1"'))
    out = cli("export", "log", "--redact", "-o", "-").out
    assert not re.search(r"\b(app1|node1)\b", out)


def test_the_mapping_is_written_only_when_asked_for(cli, tmp_path):
    cli("report", EXAMPLE, "--redact", "-o", "a.html")
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]
    cli("export", EXAMPLE, "--redact", "--mapping", "names.json", "-o", "a.jsonl")
    assert json.loads((tmp_path / "names.json").read_text())["etl-0"] == "app1"
    assert stat.S_IMODE((tmp_path / "names.json").stat().st_mode) == 0o600


def test_the_evidence_is_never_overwritten(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "s.log").write_text(TEXT)
    for path in ("logs", "logs/s.log"):
        assert cli("export", path, "-o", "logs/s.log").status == 2
    assert (tmp_path / "logs" / "s.log").read_text() == TEXT
