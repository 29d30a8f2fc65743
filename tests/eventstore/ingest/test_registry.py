import sys

import pytest

import replay
from support.shapes import TEXT
from ykreplay.eventstore.ingest import formats, registry

NEW_FORMAT = """
from ykreplay.eventstore.ingest.registry import Found, TextFormat
from ykreplay.eventstore.model.events import Notice


def read(context):
    for number, line in enumerate(context.text.split("\\n"), 1):
        if line.startswith("ROW "):
            yield Found("events", [[Notice(line=number, message=line)]], range(number, number + 1))


FORMAT = TextFormat(lambda text: "ROW " in text, read)
"""


@pytest.fixture
def new_format(tmp_path, monkeypatch):
    (tmp_path / "rows.py").write_text(NEW_FORMAT)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    registry._all_formats.cache_clear()
    yield
    registry._all_formats.cache_clear()
    del sys.modules[f"{formats.__name__}.rows"]


@pytest.mark.parametrize("before", ["", "Hello,\nthis is what I see:\n", TEXT], ids=["alone", "in prose", "in a log"])
def test_one_file_in_the_folder_adds_a_format(new_format, tmp_path, before):
    (tmp_path / "input").write_text(f"{before}ROW one\n")
    with replay.load(tmp_path / "input") as incident:
        lines = [event.line for event in incident.events() if getattr(event, "message", "") == "ROW one"]
        assert (lines, incident.files[0].tally.unreadable) == ([before.count("\n") + 1], 0)
