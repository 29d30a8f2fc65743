import re

import pytest

import replay
from support.evidence import CRASH_EXAMPLE, EXAMPLE
from ykreplay.cli.debugger.table import SPELLINGS, parse
from ykreplay.eventstore.ingest import reading
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.session import Session

LOG = CRASH_EXAMPLE / "scheduler-2.log"


def test_a_breakpoint_stops_at_every_line_that_its_place_wrote_in_both_directions(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 6000)
    written = {}
    for number, line in enumerate(LOG.read_text().splitlines(), 1):
        if caller := re.match(r"\S+\t[A-Z]+\t\S+\t(\S+\.go:\d+)", line):
            written.setdefault(caller[1], []).append(number)
    with replay.load(LOG) as incident:
        for place, numbers in written.items():
            session = Session(incident)
            session.go(0)
            session.add_stop(stops.breakpoint_on(incident, place))
            forwards = [session.event.line for _ in iter(lambda session=session: session.run(False), None)]
            backwards = [session.event.line for _ in iter(lambda session=session: session.run(True), None)]
            assert forwards == numbers == backwards[::-1], place


def test_a_line_that_is_no_event_is_a_stop_of_its_own(debug):
    commands = ("goto start", "break partition.go:1138 if appID == spark-pi", "continue", "code", "rev step", "rewind")
    _, _, hit, code, above, start = debug([LOG], *commands)
    assert re.search("adding recovered allocation.*spark-pi", hit["at_line"]["text"])
    assert (code["code"]["line"], above["seq"], "at_line" in above, start["seq"]) == (1138, hit["seq"], False, 0)


def test_break_error_stops_at_each_repeat_with_its_stack(debug, tmp_path):
    error = "2026-12-25T16:38:24.{}00Z\tERROR\tcore\tscheduler/context.go:9\tno good\nmain.first\n\ta/main.go:{}\n"
    lines = (EXAMPLE / "scheduler.log").read_text()
    (tmp_path / "a.log").write_text(lines + error.format(1, 1) + error.format(2, 2))
    replies = debug(["a.log"], "break error", "continue", "bt", "continue", "bt", "continue")
    assert [replies[index]["stack"][0]["line"] for index in (2, 4)] == [1, 2]
    assert replies[5]["stopped"] == "This is the end."


@pytest.mark.parametrize(
    ("place", "hint"),
    [
        ("partition.go:1180", 'scheduler/partition.go:1179 "recovered allocation"'),
        ("objects/partition.go:1179", "scheduler/partition.go"),
        ("application.go:1739", "never logs"),
        ("partition.go:1179 if appId == web", "did you mean appID"),
    ],
)
def test_a_line_that_never_logs_is_refused(debug, place, hint):
    assert hint in debug([LOG], f"break {place}")[0]["error"]


def test_the_spellings_of_other_debuggers(debug):
    assert all(parse(spelling)[0].name == meaning.split()[0] for spelling, meaning in SPELLINGS.items())
    commands = (
        "tbreak crash",
        "b AllocationRecovered",
        "cond 2 application == spark-pi",
        "run",
        "toggle 2",
        "c",
        "i b",
    )
    replies = debug([LOG], *commands)
    assert (replies[3]["source"], replies[5]["kind"]) == ("scheduler-2.log:117", "ProcessCrashed")
    assert [(stop["number"], stop["enabled"]) for stop in replies[6]["breakpoints"]] == [(2, False)]
