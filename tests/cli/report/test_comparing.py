"""The pages of `compare` and `what-if` say what those commands print."""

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
