import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.shapes import TEXT
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.logs import ChunkPlace, columns, read_log, reader
from ykreplay.eventstore.ingest.logs.release_signs import infer_releases
from ykreplay.eventstore.model import releases

BODIES = [
    ("app added", {"appID": "a"}),
    ("app added", {"lost": "its id"}),
    ("Group tracker set for user application", {"group": "", "application": "a"}),
    ("running predicates failed", {"allocationKey": "k", "error": "taint"}),
    ("a remark", {"appID": "a"}),
]


def record(second, level, logger, body):
    return f"2026-01-01T00:00:{second:02}.000Z\t{level}\t{logger}\tx.go:1\t{body[0]}\t{json.dumps(body[1])}\n"


def kinds(text):
    return [event.kind for track in read_log(text, ChunkPlace(opens=False, closes=False))[0] for event in track]


@pytest.mark.parametrize("body", BODIES)
def test_a_fatal_record_is_a_crash_and_the_admission_controller_is_ignored_whatever_they_say(body):
    before = record(0, "INFO", "core", body) * 3
    assert kinds(before + record(1, "FATAL", "core", body)) == [*kinds(before), "ProcessCrashed"]
    assert kinds(before + record(1, "INFO", "admission.webhook", body) * 3) == kinds(before)


def without_short_cuts(text):
    found = columns.split_record(text)
    return found and (columns.Head(found[0].level, found[0].message, found[0].is_foreign), found[1])


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["INFO", "INFO", "WARN", "FATAL"]),
            st.sampled_from(["core", "admission"]),
            st.sampled_from(BODIES),
        ),
        min_size=10,
    )
)
def test_the_short_cuts_agree_with_the_careful_way(records):
    text = "".join(record(index * 7 % 60, *one) for index, one in enumerate(records)) + TEXT
    fast = read_log(text, ChunkPlace())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "split_record", without_short_cuts)
        patch.setattr(reader, "_MAX_REMEMBERED", 0)
        assert read_log(text, ChunkPlace()) == fast


def test_stamps_in_whole_seconds_give_the_same_events_and_are_cut_before_a_record(monkeypatch):
    coarse = re.sub(r"(?m)^(\S{19})\.\d{3}Z", r"\1Z", TEXT)
    assert kinds(coarse) == kinds(TEXT)
    traced = coarse.replace("\n", "\n" + "main.run()\n\t/src/main.go:1\n" * 3)
    monkeypatch.setattr(reading, "CHUNK_BYTES", 5000)
    chunks = [job.data for job in reading.jobs(InputFile("log", io.BytesIO(traced.encode())))]
    assert len(chunks) > 5
    assert all(chunk.startswith(b"2026-") for chunk in chunks)


@pytest.mark.parametrize(
    ("body", "label"),
    [
        ("cache/context.go:5\tapp added\t{}", "1.3.0 or earlier"),
        ("cache/task_state.go:5\tTask state transition\t{}", "1.3.0"),
        ("shim/main.go:5\tBuild info\t{}", "1.2.0 or earlier"),
        ("core.scheduler\tx.go:5\tnode allocation processed\t{}", f"1.6.1 to {releases.NEWEST}"),
    ],
)
def test_the_wording_tells_no_more_of_the_release_than_it_can(body, label):
    assert releases.label(*infer_releases(f"2026-01-01T00:00:00.000Z\tINFO\t{body}")) == label


@pytest.mark.parametrize(
    ("flag", "mode"), [("isPluginVersion=true", True), ("isPluginVersion=false", False), ("", None)]
)
def test_the_banner_tells_of_plugin_mode(flag, mode):
    line = f"2026-01-01T00:00:00.000Z\tINFO\tshim\tmain.go:1\tBuild info: version=1.8.0 {flag} arch=amd64"
    assert read_log(line, ChunkPlace())[0][0][0].plugin_mode is mode
