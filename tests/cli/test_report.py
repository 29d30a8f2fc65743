"""The report, in a real browser."""

import pytest

from support.evidence import EXAMPLE
from support.shapes import TEXT


@pytest.fixture
def opened(browser, cli, tmp_path):
    trouble, contexts = [], []

    def open_report(*evidence, scheme="light"):
        assert cli("report", *evidence, "-o", "report.html").status == 0
        contexts.append(browser.new_context(color_scheme=scheme, offline=True))
        page = contexts[-1].new_page()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert trouble == []


def test_it_opens_with_five_lines_then_findings_lanes_and_usage(opened):
    page = opened(EXAMPLE)
    lines = page.locator("#overview dd").all_inner_texts()
    assert len(lines) == 5
    assert lines[0].startswith("A scheduler bug: root.a is full")
    assert "spark/report-0 has waited 37 s" in lines[1]
    assert "CompleteTask" in page.inner_text("li.first samp")
    assert page.inner_text("#shown") == "7 pods in 4 applications"
    assert "queue root.a peak 3 CPU of 3 CPU, 3 CPU leaked" in page.locator("figcaption").all_inner_texts()


def test_a_healthy_full_queue_is_called_capacity(opened, recordings):
    folder = recordings / "healthy-full-queue-1.8.0"
    assert opened(folder / "dump-1.json").locator("#overview dd").first.inner_text().startswith("Capacity")


def test_it_works_by_keyboard(opened):
    page = opened(EXAMPLE)
    while page.evaluate("document.activeElement.id") != "filter":
        page.keyboard.press("Tab")
    page.keyboard.type("etl-0-exec")
    for key in ("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert "leaked: held with no pod from 16:37:23.714" in page.inner_text("#detail")
    before = page.locator("#canvas").screenshot()
    page.keyboard.press("+")
    assert page.locator("#canvas").screenshot() != before


def test_light_and_dark(opened):
    colours = [
        opened(EXAMPLE, scheme=scheme).evaluate("getComputedStyle(document.body).backgroundColor")
        for scheme in ("light", "dark")
    ]
    assert colours == ["rgb(255, 255, 255)", "rgb(18, 22, 28)"]


def test_hostile_names_are_text(opened, tmp_path):
    hostile = "</script><img src=x onerror=alert(1)>{{7*7}}"
    (tmp_path / "log").write_text(TEXT.replace("etl-0", hostile).replace('"n1"', f'"{hostile}"'))
    page = opened("log")
    assert page.locator("img").count() == 0
    assert "<img src=x onerror=alert(1)>{{7*7}}" in page.inner_text("#findings")
    assert hostile in page.inner_text("#charts")


def test_a_large_incident_stays_small_and_draws_only_what_is_in_view(opened, recordings, tmp_path):
    page = opened(recordings / "2526-restart-drift-1.5.2")
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert page.inner_text("#shown").startswith("1506 pods")
    assert page.locator("*").count() < 1000
    page.press("#lanes", "End")
    assert page.inner_text("#detail") != ""
