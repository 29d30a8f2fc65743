"""The report, in a real browser."""

import re
import zlib

import pytest
from playwright.sync_api import expect

import replay
from benchmarks.synthetic import many_queues
from support.evidence import EXAMPLE, PANIC
from support.pages import lanes, overview, row
from support.shapes import LINES, TEXT
from ykreplay.cli.report import incident as incident_report


def seconds_in_view(page):
    """From the address, which follows the view after a moment."""
    address = page.evaluate("new Promise(done => setTimeout(() => done(location.href), 120))")
    found = dict(re.findall(r"(from|to)=[\d-]+T\d\d:(\d\d:[\d.]+)Z", address))
    times = (found.get("from", "37:13.111"), found.get("to", "38:23.651"))
    return [int(time[:2]) * 60 + float(time[3:]) - (37 * 60 + 13.111) for time in times]


def axis(page):
    """The page's x of each second of the example, and the y of a chart."""
    row(page, "queue root.a").scroll_into_view_if_needed()
    box = row(page, "queue root.a").locator(".track").bounding_box()
    return lambda seconds: box["x"] + box["width"] * seconds / 70.54, box["y"] + box["height"] / 2


def test_it_leads_with_what_goes_on_and_stays_small(report, recordings, cli, tmp_path):
    drift = recordings / "2526-restart-drift-1.5.2"
    page = report(drift)
    said = overview(page)
    assert said["What is wrong"].startswith("A scheduler bug, still going on: 5 pods that have ended still hold")
    assert said["Since when"].startswith("Since 2026-12-25 17:10:49 UTC")
    assert "rollout restart" in said["What to do"]
    assert cli("diagnose", drift).out.startswith(page.inner_text("#verdict"))
    assert page.locator("article:has(> .chain) > .chain .first").count() == 1
    assert "besides 5 pods of unknown size" in row(page, "queue root.a").inner_text()
    assert "limit unknown" in row(page, "queue root.a").locator("output").inner_text()
    assert said["Since when"].endswith("The scheduler had started 16 s earlier.")
    assert (page.locator("#bands .start").count(), page.inner_text("#breaks")) == (1, "start")
    # Five pods run when it starts. They use their nodes and do not wait, although the core recovers them much later.
    bars = row(page, "spark/big-live-0").locator(".bar").all()
    assert [bar.get_attribute("class") for bar in bars] == ["bar running", "bar leaked-for-good"]
    bars[0].hover(force=True)
    assert "besides 5 pods of unknown size" in row(page, "queue root.a").inner_text()
    assert "peak 1,500 pods" in row(page, "waiting pods").inner_text()
    page.fill("#filter", "big-exec-942")
    assert [row(page, "spark/big-exec-942").locator(kind).count() for kind in (".leaked", ".leaked-for-good")] == [1, 0]
    page.fill("#filter", "")
    assert page.inner_text("#shown-pod") == "25 of 1,506 pods"
    assert page.locator("*").count() < 1500
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


def test_a_full_queue_is_capacity_and_names_who_waits(report, recordings):
    page = report(recordings / "healthy-full-queue-1.8.0" / "dump-1.json")
    said = overview(page)
    assert said["What is wrong"].startswith("Capacity. No fault was found, and at the end 2 of 2 waiting pods lack")
    assert said["Who is hit"] == "Waiting at the end: default/sim-2 and default/sim-3."
    assert "root.a is full (2 of 2 CPU)" in page.inner_text("#pending")


def test_thin_evidence_gives_no_verdict_and_all_the_notices_of_diagnose(report, cli, tmp_path):
    (tmp_path / "log").write_text("\n".join(LINES[60:96]))
    page, printed = report("log"), cli("diagnose", "log").out
    assert overview(page)["What is wrong"].startswith("Unknown")
    assert "Every check" not in overview(page)["How sure"]
    assert "mid-run" in page.inner_text("#limits")
    assert all(
        line.removeprefix("  $ ") in page.inner_text("#limits") for line in printed.split("\n\n")[-1].splitlines()
    )
    assert "inexact" in page.inner_text("#plot")


def test_charts_are_read_zoomed_and_panned_on_one_axis(report):
    page = report(EXAMPLE)
    x, y = axis(page)
    page.mouse.move(x(12), y)
    assert page.inner_text("#now").startswith("2026-12-25 16:37:25.")
    assert row(page, "queue root.a").locator("output").inner_text() == "1 CPU of 3 CPU, 1 CPU leaked for good"
    page.mouse.down()
    page.mouse.move(x(32), y, steps=2)
    page.mouse.up()
    assert seconds_in_view(page) == pytest.approx([12, 32], abs=0.2)
    page.mouse.move(x(0.1), y)
    page.mouse.wheel(0, -200)
    assert seconds_in_view(page) == pytest.approx([12, 22], abs=0.2)
    page.keyboard.down("Shift")
    page.mouse.down()
    page.mouse.move(x(35.3), y, steps=2)
    page.mouse.up()
    assert seconds_in_view(page) == pytest.approx([7, 17], abs=0.2)
    # The pod ends 7.476 s into the example.
    leak = row(page, "spark/etl-0-exec").locator(".leaked-for-good").bounding_box()
    assert leak["x"] == pytest.approx(x(70.54 * (7.476 - 7) / 10), abs=10)
    page.select_option("#resource", "memory")
    assert " of 3 G" in row(page, "queue root.a").inner_text()
    assert "Gi" not in page.inner_text("#plot")


def test_a_phone_fits_and_pinches(report):
    page = report(EXAMPLE, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    page.tap("#step-1")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    (x, y), session = axis(page), page.context.new_cdp_session(page)
    for kind, spread in (("touchStart", (20, 40)), ("touchMove", (20, 50)), ("touchMove", (20, 60)), ("touchEnd", ())):
        fingers = [{"x": x(second), "y": y, "id": index} for index, second in enumerate(spread)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert seconds_in_view(page) == pytest.approx([10, 45.3], abs=0.5)


def test_the_filter_takes_what_why_takes(report):
    page, allocation = report(EXAMPLE), re.search(r"8dc99d12[\w-]{28}", TEXT)[0] + "-0"
    for name in ("  etl-0-exec ", "spark/etl-0-exec", "8dc99d12", allocation, "SPARK/ETL-0-E"):
        page.fill("#filter", name)
        assert lanes(page) == ["spark/etl-0-exec"]
    for name, pods in (("etl-0", 2), ("root.a", 7), ("root", 7), ("no-such-pod", 0)):
        page.fill("#filter", name)
        assert len(lanes(page)) == pods
    assert page.is_visible("#nothing")


def test_findings_and_lanes_link_both_ways_and_a_view_can_be_shared(report):
    page = report(EXAMPLE)
    page.click("#lanes-1")
    expect(page.locator("#filter")).to_have_value("finding 1")
    assert {"spark/etl-0-exec", "spark/report-0"} <= set(lanes(page))
    page.click("#zoom-in")
    view, seen = seconds_in_view(page), page.inner_text("#timeline")
    other = page.context.new_page()
    other.goto(page.evaluate("location.href"))
    assert (seconds_in_view(other), other.inner_text("#timeline")) == (view, seen)
    row(other, "spark/report-0").get_by_label("finding 1").click()
    assert other.locator(":target").get_attribute("id") == "finding-1"


def test_the_address_keeps_the_view_through_links_and_back(report):
    page = report(EXAMPLE)
    page.select_option("#resource", "memory")
    page.fill("#filter", "etl-0")
    page.evaluate("document.getElementById('zoom-in').click(); document.querySelector('nav a').click()")
    page.wait_for_url(re.compile("resource=memory.*show=findings"))
    zoomed = seconds_in_view(page)
    assert zoomed == pytest.approx([35.27, 70.54], abs=0.01)
    page.reload()
    expect(page.locator("#filter")).to_have_value("etl-0")
    page.click("#lanes-1")
    expect(page.locator("#filter")).to_have_value("finding 1")
    expect(page.locator("#resource")).to_have_value("memory")
    for _ in range(2):
        page.go_back()
        expect(page.locator("#filter")).to_have_value("etl-0")
        assert seconds_in_view(page) == zoomed


def test_back_from_the_first_link_shows_the_whole_incident(report):
    page = report(EXAMPLE)
    page.click("#lanes-1")
    expect(page.locator("#filter")).to_have_value("finding 1")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("")


def test_a_label_in_a_chart_is_whole_or_not_shown(report):
    page = report(EXAMPLE / "scheduler.log")
    # A resize draws the charts again, so the labels are found and measured in one go.
    how_shown = """() => [...document.querySelectorAll(".worded span")].map(label => {
        const [words, room] = [label.getBoundingClientRect(), label.parentElement.getBoundingClientRect()];
        const scale = label.closest(".track").querySelector(".scale")?.getBoundingClientRect();
        if (words.top >= room.bottom - 0.5) return "hidden";
        const isInside = words.left >= room.left && words.right <= room.right + 0.5 && words.bottom <= room.bottom;
        return isInside && !(scale && words.left < scale.right && words.top < scale.bottom) ? "whole" : "clipped";
    })"""
    seen = set()
    for width in (1280, 720, 360, 160):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("() => new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        seen.update(page.evaluate(how_shown))
    assert seen == {"whole", "hidden"}


def test_every_printed_sheet_of_lanes_has_the_axis(report):
    page = report(EXAMPLE)
    # Colours are easier to find in a PDF than text is.
    page.add_style_tag(content="#axis span { color: #f0f } .row .label { color: #0ff; height: 12rem }")
    streams = re.findall(rb"/FlateDecode\s*/Length \d+>> stream\n(.*?)\nendstream", page.pdf(), re.S)
    sheets = [sheet for sheet in map(zlib.decompress, streams) if b"0 1 1 rg" in sheet]
    assert len(sheets) > 1
    assert all(b"1 0 1 rg" in sheet for sheet in sheets)


def test_a_finding_is_stepped_and_a_lane_read_by_keyboard_alone(report):
    page = report(EXAMPLE)

    def tab_to(name):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    tab_to("step-1")
    page.keyboard.press("Enter")
    for _ in range(page.locator("#step-list li").all_inner_texts().index(page.inner_text("#step-list .first"))):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#step-source") == "scheduler.log:100"
    assert "CompleteTask" in page.inner_text("#step-line")
    assert page.inner_text("#step-changes") == "shim-task: Scheduling -> Completed on CompleteTask"
    assert page.locator(".lit").all_text_contents() == ["Completed", "Running", "Starting"]
    assert page.locator("path.taken").count() == 1
    page.keyboard.press("ArrowLeft")  # an event of its placeholder
    page.keyboard.press("ArrowLeft")
    assert page.locator(".lit").first.text_content() == "Scheduling"
    page.keyboard.press("Escape")
    tab_to("filter")
    page.keyboard.type("etl-0-exec")
    tab_to("plot")
    for key in ["ArrowDown"] * 4 + ["End"]:
        page.keyboard.press(key)
    assert "leaked for good from 2026-12-25 16:37:20.587 UTC, to the end" in page.inner_text("#detail")
    page.keyboard.press("+")
    assert seconds_in_view(page) == pytest.approx([35.27, 70.54], abs=0.01)


def test_crashes_downtime_and_days_are_drawn(report, recordings, tmp_path):
    (tmp_path / "1.log").write_text((recordings / PANIC / "scheduler-1.log").read_text())
    (tmp_path / "2.log").write_text((recordings / PANIC / "scheduler-2.log").read_text().replace("12-25T", "12-29T"))
    page = report("1.log", "2.log")
    assert [page.locator(f"#bands .{kind}").count() for kind in ("crash", "start")] == [1, 2]
    assert {"2026-12-26", "2026-12-28"} <= set(page.locator("#axis small").all_inner_texts())
    assert page.inner_text(".chain time").startswith("2026-12-29 16:43:")
    page.fill("#filter", "40d7db74-7c51-4b67-a8a3-7baa39d2fbb4")  # up to 1.4 an allocation's id is not its pod's UID
    assert lanes(page) == ["spark/pi-driver"]
    page.locator("#breaks .down").first.hover(force=True)
    assert page.inner_text("#now").endswith("the scheduler is down")


def test_dark_print_and_redaction(report):
    page = report(EXAMPLE, "--redact", color_scheme="dark", viewport={"width": 700, "height": 900})
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(18, 22, 28)"
    assert "pseudonyms" in page.inner_text("#redacted")
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") == 700
    assert "leaked for good" in page.inner_text("#key")
    assert len(lanes(page)) == 7


def test_hostile_names_are_text(report, tmp_path):
    hostile = "</script><img src=x onerror=alert(1)>{{7*7}}"
    (tmp_path / "log").write_text(TEXT.replace("etl-0", hostile).replace('"n1"', f'"{hostile}"'))
    page = report("log")
    page.click("#step-1")
    assert page.locator("img").count() == 0
    assert "<img src=x onerror=alert(1)>{{7*7}}" in page.inner_text("#findings")
    assert hostile in page.inner_text("#plot") and hostile in page.inner_text("#stepper")


def test_a_page_that_outgrows_its_size_leaves_rows_out_and_says_so(tmp_path, monkeypatch):
    (tmp_path / "log").write_text("".join(many_queues(100, nodes=10)))
    monkeypatch.setattr(incident_report, "MAX_BYTES", 120_000)
    with replay.load(tmp_path / "log") as incident:
        text, pods = incident_report.incident_page(incident), len(incident.pods())
    held = re.search(r"this page holds (\d+) of ([\d,]+) pods", text)
    assert len(text) < 120_000
    assert 0 < int(held[1]) == text.count('"changes":') < pods == int(held[2].replace(",", ""))
