"""An INFO line that changes nothing is an event only when it keeps coming, and is about something."""

from ykreplay.eventstore.ingest.logs import ChunkPlace, read_log
from ykreplay.eventstore.ingest.logs.remarks import read_remark
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import MILLISECOND, format_time, parse_time

ABOUT_A_POD = '{"appID": "big", "allocation": "allocationKey pod-1, applicationID big"}'


def line(fields, milliseconds=0, level="INFO"):
    time = format_time(parse_time("2026-01-01T00:00:00Z") + milliseconds * MILLISECOND)
    return f"{time}\t{level}\tcore.scheduler\tobjects/queue.go:1\tlooked at it\t{fields}"


def notices(fields, lines, apart, level="INFO"):
    text = "\n".join(line(fields, number * apart, level) for number in range(lines))
    return [event for track in read_log(text, ChunkPlace())[0] for event in track if isinstance(event, e.Notice)]


def test_a_flood_is_one_event_with_its_subject_and_nearly_its_whole_count():
    [flood] = notices(ABOUT_A_POD, lines=300, apart=100)
    assert (flood.meaning, flood.pod, flood.application) == ("flood", "pod-1", "big")
    assert 295 <= flood.count <= 300


def test_a_line_that_comes_slowly_or_at_debug_or_about_nothing_is_no_flood():
    assert notices(ABOUT_A_POD, lines=300, apart=1000) == []
    assert notices(ABOUT_A_POD, lines=300, apart=100, level="DEBUG") == []
    assert notices('{"requests": 2}', lines=300, apart=100) == []


def test_a_single_such_line_can_still_be_read_as_a_remark():
    remark = read_remark(7, line(ABOUT_A_POD))
    assert (remark.line, remark.message, remark.pod) == (7, "looked at it", "pod-1")
    assert read_remark(7, line(ABOUT_A_POD, level="WARN")) is None
