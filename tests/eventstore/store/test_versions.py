import pytest

from ykreplay.eventstore.store import versions


@pytest.mark.parametrize(
    ("file", "changes_reading"),
    [
        ("eventstore/ingest/formats/new.py", True),
        ("eventstore/model/events.py", True),
        ("eventstore/timeline/ordering.py", False),
        ("fsm/handlers/core/asks.py", False),
        ("replay/diagnosis/rules/crash.py", False),
    ],
)
def test_a_version_covers_subfolders(tmp_path, monkeypatch, file, changes_reading):
    monkeypatch.setattr(versions, "ROOT", tmp_path)
    (tmp_path / file).parent.mkdir(parents=True)
    seen = []
    for text in ("before", "after"):
        (tmp_path / file).write_text(text)
        seen.append((versions.code_version.__wrapped__(), versions.reader_version.__wrapped__()))
    assert [before != after for before, after in zip(*seen, strict=True)] == [True, changes_reading]
