import pytest

import replay
from support.evidence import EXAMPLE, LEAK, MIXED, PANIC, RECORDINGS, beliefs, evidence_of, outline
from support.shapes import SHAPES, TEXT
from ykreplay.replay.export import redacting
from ykreplay.replay.export.excerpt import excerpt_for
from ykreplay.replay.export.ticket import ticket
from ykreplay.replay.minimise import minimise


def test_minimise_leaves_only_what_the_test_needs():
    assert minimise(list(range(500)), lambda kept: {3, 77, 499} <= set(kept)) == [3, 77, 499]


@pytest.mark.parametrize("name", [name for name in RECORDINGS if not name.startswith("healthy")])
def test_each_finding_has_a_short_excerpt_and_a_ticket_that_give_it_again(recordings, name, tmp_path):
    with replay.load(*evidence_of(recordings / name)) as incident:
        real = {(fault.rule, subject) for fault in incident.conclusions.faults for subject in fault.subjects}
        for finding in incident.findings:
            excerpt = excerpt_for(incident, finding)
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


@pytest.mark.parametrize("command", ["export", "scenario"])
def test_a_wrong_number_is_refused_before_anything_is_masked(cli, command, monkeypatch):
    monkeypatch.delattr(redacting, "redacted")
    refused = cli(command, EXAMPLE, "--finding", 99, "--redact", "-o", "-")
    assert (refused.status, refused.out) == (2, "")
    assert "there is no finding 99" in refused.err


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


def test_the_evidence_is_never_overwritten(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "s.log").write_text(TEXT)
    for path in ("logs", "logs/s.log"):
        assert cli("export", path, "-o", "logs/s.log").status == 2
    assert (tmp_path / "logs" / "s.log").read_text() == TEXT
