"""A window gives what the same lines would give if they were cut out by hand, however it finds them."""

import gzip
import json
import random

import pytest

from support.evidence import CRASH_EXAMPLE
from support.shapes import LINES, SHAPES, each, table, tarred
from ykreplay import replay
from ykreplay.eventstore.ingest import files, reading
from ykreplay.eventstore.ingest.window import seeking, stamps
from ykreplay.eventstore.model.times import SECOND, format_time, parse_time

SINCE, UNTIL = "2026-12-25T16:37:20.546Z", "2026-12-25T16:37:41Z"
START = parse_time("2026-12-25T10:00:00Z")


def told(incident):
    return [(event.time, event.kind, event.pod, event.application, event.node) for event in incident.events()]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(scope="module")
def cut_by_hand(tmp_path_factory):
    kept, is_inside = [], False
    for line in LINES:
        if line.startswith("2026"):
            is_inside = parse_time(SINCE) <= parse_time(line[:24]) <= parse_time(UNTIL)
        if is_inside:
            kept.append(line)
    with replay.load(write(tmp_path_factory.mktemp("cut") / "cut.log", each(str, kept))) as incident:
        assert len(incident) > 50
        return told(incident)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_events_of_the_lines_cut_out_by_hand(shape, cut_by_hand, tmp_path):
    with replay.load(write(tmp_path / "evidence", SHAPES[shape]()), since=SINCE, until=UNTIL) as incident:
        events = told(incident)
    if shape == "halves in the wrong order":  # the second half opens as any excerpt does
        events = [event for event in events if event in cut_by_hand]
    assert events == cut_by_hand


def node_line(index, name="n"):
    """Ten a second. Every seventh is stamped before the one above it."""
    time = START + index * SECOND // 10 - (150_000_000 if index % 7 == 0 else 0)
    fields = json.dumps({"partition": "[mycluster]default", "nodeID": f"{name}{index}"})
    return f"{format_time(time)}\tINFO\tcore.scheduler\tscheduler/partition.go:1\tadding node to partition\t{fields}"


LONG = [node_line(index) for index in range(3000)]
OTHER = [node_line(index - 20_000, "other") for index in range(3000)]


def as_runtime_writes(line):
    return f"2026-12-25T23:59:59.1Z stdout P {line[:70]}\n2026-12-25T23:59:59.1Z stdout F {line[70:]}"


LONG_SHAPES = {
    "plain": lambda: each(str, LONG),
    "after a prompt, with a mark and CRLF": lambda: "\ufeff$ kubectl logs\r\n" + each(lambda x: f"{x}\r", LONG),
    "gzip": lambda: gzip.compress(each(str, LONG).encode()),
    "in an archive": lambda: tarred("a.log", each(str, LONG).encode()),
    "utf-16": lambda: each(str, LONG).encode("utf-16"),
    "json": lambda: each(lambda line: json.dumps({"time": "2030-01-01T00:00:00Z", "log": line + "\n"}), LONG),
    "container runtime": lambda: each(as_runtime_writes, LONG),
    "csv": lambda: table([("Pod", "Line"), *(row for line in LONG for row in (("yk", line), ("web", "GET /")))]),
    "newest first": lambda: each(str, LONG[::-1]),
    "later half first": lambda: each(str, LONG[1500:] + LONG[:1500]),
    "two pods of different times in turns": lambda: "".join(
        f"[pod/a/yk] {one}\n[pod/b/yk] {other}\n" for one, other in zip(OTHER, LONG, strict=True)
    ),
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(seeking, "_LEAST_SPACING", 8000)
    monkeypatch.setattr(seeking, "SAMPLE_BYTES", 1000)
    monkeypatch.setattr(stamps, "SAMPLE_BYTES", 1000)
    monkeypatch.setattr(stamps, "_SMALL_BYTES", 4000)


@pytest.mark.parametrize("shape", LONG_SHAPES)
def test_a_long_log_gives_exactly_the_lines_of_the_window_under_their_own_numbers(shape, small_chunks, tmp_path):
    path, chance = write(tmp_path / "long", LONG_SHAPES[shape]()), random.Random(shape)
    with replay.load(path) as whole:
        parts = [whole, *map(whole.of_scheduler, range(2, len(whole.schedulers()) + 1))]
        added = {(e.time, e.node, part.source(e)) for part in parts for e in part.events() if e.kind == "NodeAdded"}
    for first, last in [(0, 40), (2950, 3100), *(sorted(chance.sample(range(3000), 2)) for _ in range(3))]:
        since, until = START + first * SECOND // 10, START + last * SECOND // 10
        with replay.load(path, since=format_time(since), until=format_time(until)) as incident:
            found = [(e.time, e.node, incident.source(e)) for e in incident.events() if e.kind == "NodeAdded"]
            assert sorted(found) == sorted(one for one in added if since <= one[0] <= until) != []
            assert next(incident.events()).kind == "Gap", (first, last)


@pytest.mark.parametrize("shape", LONG_SHAPES)
def test_a_duration_counts_from_the_newest_line_wherever_that_stands(shape, small_chunks, tmp_path):
    with replay.load(write(tmp_path / "long", LONG_SHAPES[shape]()), since="10s") as incident:
        assert incident.window.since == START + 2899 * SECOND // 10


@pytest.mark.parametrize("shape", LONG_SHAPES)
def test_a_stored_window_gives_the_same_when_it_is_read_again(shape, small_chunks, tmp_path):
    path, db = write(tmp_path / "long", LONG_SHAPES[shape]()), tmp_path / "a.db"
    with replay.import_files(path, db=db, since="10:02:10", until="10:02:50") as first, replay.reread(db) as again:
        assert told(again) == told(first)
        assert again.files[0].tally.unreadable == first.files[0].tally.unreadable == 0


@pytest.fixture
def bytes_read(monkeypatch):
    """How much of each file's content has passed through the decompressor or been read in sequence."""
    counts, blocks = {}, files.InputFile.blocks

    def counted(evidence, size):
        for block in blocks(evidence, size):
            counts[evidence.name] = counts.get(evidence.name, 0) + len(block)
            yield block

    monkeypatch.setattr(files.InputFile, "blocks", counted)
    return counts


def test_a_plain_file_is_not_read_up_to_the_window(small_chunks, bytes_read, tmp_path):
    with replay.load(write(tmp_path / "a.log", each(str, LONG)), since="5s") as incident:
        assert incident.source(list(incident.events())[-1]) == "a.log:3000"
        assert incident.files[0].tally.lines < 300
    assert bytes_read["a.log"] <= 2 * reading.CHUNK_BYTES


def test_older_parts_of_a_rotated_log_are_not_decompressed(small_chunks, bytes_read, tmp_path):
    write(tmp_path / "s.log.2.gz", gzip.compress(each(str, LONG[:1000]).encode()))
    write(tmp_path / "s.log.1.gz", gzip.compress(each(str, LONG[1000:2000]).encode()))
    write(tmp_path / "s.log", each(str, LONG[2000:]))
    with replay.load(tmp_path, since="2026-12-25T10:03:00Z") as incident:
        assert sum(event.kind == "NodeAdded" for event in incident.events()) == 1200
        assert [report.name for report in incident.files if report.is_outside] == ["s.log.2.gz"]
    assert bytes_read["s.log.2.gz"] <= 2 * reading.CHUNK_BYTES
    (tmp_path / "s.log").unlink()
    with replay.load(tmp_path, since="1s") as incident:
        assert incident.window.since == START + 1989 * SECOND // 10


def test_a_log_that_strays_outside_the_window_and_comes_back_has_a_gap(tmp_path):
    path = write(tmp_path / "a.log", each(str, LONG[:10] + OTHER[:10] + LONG[20:30]))
    with replay.load(path, since="2026-12-25T09:59:00Z") as incident:
        assert incident.conclusions.gaps == 1


def test_a_panic_goes_with_the_record_above_it():
    with replay.load(CRASH_EXAMPLE) as whole:
        crash = next(event for event in whole.events() if event.kind == "ProcessCrashed")
    with replay.load(CRASH_EXAMPLE, since=format_time(crash.time), until=format_time(crash.time)) as incident:
        assert "crash" in [finding.rule for finding in incident.findings]
    with replay.load(CRASH_EXAMPLE, until=format_time(crash.time - SECOND)) as incident:
        assert "ProcessCrashed" not in incident.ordered.kinds()


@pytest.mark.parametrize("since", [None, SINCE])
@pytest.mark.parametrize("prompt", ["", "$ kubectl logs yunikorn-scheduler\n"])
def test_the_fields_of_a_record_are_not_taken_for_pasted_json(prompt, since, tmp_path):
    with replay.load(write(tmp_path / "a.log", prompt + each(str)), since=since) as incident:
        assert {event.origin for event in incident.events()} == {"log"}
