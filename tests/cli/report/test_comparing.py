"""The pages of `compare` and `what-if` say what those commands print."""

import json
import shutil

import pytest

from support.evidence import EXAMPLE, LEAK

FULL = "healthy-full-queue-1.8.0"


def rows(page):
    return {row.split()[0]: row.split()[1:] for row in page.locator("tbody tr").all_inner_texts()}


def test_compare(opened, cli, recordings):
    command = ("compare", recordings / FULL, recordings / LEAK)
    page, answer = opened(*command, "--html"), cli(*command, "--json").json
    assert page.locator("#opening .item").all_inner_texts() == answer["differences"] != []
    assert [int(rows(page)[side][0]) for side in "AB"] == [answer["groups"]["root.a"][side]["pods"] for side in "ab"]


def test_what_if(opened, cli, recordings):
    command = ("what-if", recordings / FULL, "--set", "root.a:max.vcore=4", "--runs", 1)
    page, answer = opened(*command, "--html"), cli(*command, "--json").json
    waits = {side: figures["mean_wait"] for side, figures in answer["groups"]["root.a"].items()}
    assert {side: float(cells[1]) for side, cells in rows(page).items()} == pytest.approx(waits, abs=0.06)
    assert page.inner_text(".gains") == f"gains root.a: {answer['effects'][0]['text']}"
    assert "Simulated" in page.inner_text("#opening")
    widths = [bar.bounding_box()["width"] for bar in page.locator("td:nth-child(3) i").all()]
    assert widths[2] / widths[1] == pytest.approx(waits["changed"] / waits["unchanged"], abs=0.02)


@pytest.mark.parametrize("command", [("what-if", "copy"), ("compare", EXAMPLE, "copy")])
def test_a_page_never_replaces_evidence(cli, tmp_path, command):
    shutil.copytree(EXAMPLE, tmp_path / "copy")
    assert [cli(*command, "--html", path).status for path in ("copy/dump.json", "-")] == [2, 2]
    assert (tmp_path / "copy/dump.json").read_bytes() == (EXAMPLE / "dump.json").read_bytes()


def test_a_grid_has_units_spread_and_verdicts(opened, cli, recordings):
    command = ("what-if", recordings / FULL, "--set", "root.a:max.vcore=2,4", "--add-nodes", "0,1", "--runs", 3)
    page, answer = opened(*command, "--html"), cli(*command, "--json").json
    assert page.locator(".grid thead th").all_inner_texts() == ["root.a:max.vcore (CPU)", "added nodes", "0", "1"]
    least, most = answer["spread"]["root.a"]["mean_wait"]
    assert page.locator(".grid td").last.inner_text().split() == (
        f"{answer['groups']['root.a']['changed']['mean_wait']:.1f} s gains {least:.1f} s to {most:.1f} s".split()
    )


@pytest.fixture
def secret(tmp_path):
    """Two copies of the example whose folders, queues, users, namespaces, nodes and pods all say "acme"."""
    names = {
        "root.a": "root.acme",
        '"a"': '"acme"',
        "nobody": "acmeann",
        "spark": "acmens",
        "n1": "acmen1",
        "etl": "acmeetl",
    }
    for folder, more in (("acme-1", {}), ("acme-2", {"report": "acmereport", "acmen1": "acmen2"})):
        (tmp_path / folder).mkdir()
        for file in ("scheduler.log", "dump.json"):
            text = (EXAMPLE / file).read_text()
            for name, new in (names | more).items():
                text = text.replace(name, new)
            (tmp_path / folder / f"acme-{file}").write_text(text)
    (tmp_path / "acme.yaml").write_text(
        "partitions:\n- name: default\n  queues:\n  - name: root\n    queues: [{name: acme}, {name: acmenew}]\n"
    )


@pytest.mark.parametrize(
    "command",
    [
        "compare acme-1 acme-2",
        "compare acme-1 acme-2 --by application",
        "compare acme-1 --split acme-scheduler.log:100 --by node",
        "what-if acme-1 --runs 1 --set root.acme:user.acmebob.max.vcore=1,2 --find root.acme:mean_wait<1",
        "what-if acme-1 --runs 1 --config acme.yaml --set root.acmenew:max.acme.io/card=none --remove-node acmen1",
    ],
)
def test_a_redacted_page_has_no_name_and_the_same_figures(cli, secret, tmp_path, command):
    assert cli(*command.split(), "--html", "plain.html").status == 0
    assert cli(*command.split(), "--html", "masked.html", "--redact", "--mapping", "names.json").status == 0
    plain, masked = ((tmp_path / name).read_text() for name in ("plain.html", "masked.html"))
    assert "acme" in plain and "acme" not in masked
    assert "acme" in json.loads((tmp_path / "names.json").read_text())
    cells = [sorted(line for line in page.splitlines() if "<td " in line) for page in (plain, masked)]
    assert cells[0] == cells[1] != []
