import errno
import os
import stat
from pathlib import Path

import pytest

from ykreplay.eventstore.errors import ReplayError, UsageError
from ykreplay.eventstore.whole_files import OWNER_ONLY, check_writable, writing


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def write(path, *mode):
    with writing(path, *mode) as file:
        file.write(b"new")


@pytest.mark.parametrize("before", [None, b"", b"old"])
def test_a_full_disk_leaves_what_was_there_and_no_draft(tmp_path, before):
    target = tmp_path / "out"
    if before is not None:
        target.write_bytes(before)
    with pytest.raises(ReplayError, match=f"cannot write {target}: No space"), writing(target) as file:
        file.write(b"half")
        file.flush()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ([] if before is None else [before])


def test_the_target_is_untouched_until_the_new_file_is_whole(tmp_path):
    target = tmp_path / "out"
    target.write_bytes(b"old")
    with writing(target) as file:
        file.write(b"new")
        file.flush()
        assert target.read_bytes() == b"old"
    assert target.read_bytes() == b"new"


@pytest.mark.parametrize("before", [b"", b"old"])
@pytest.mark.parametrize(("had", "asked"), [(0o644, [OWNER_ONLY]), (0o600, [])])
def test_a_file_is_no_more_open_than_it_was_or_than_is_asked(tmp_path, before, had, asked):
    target = tmp_path / "out"
    target.write_bytes(before)
    target.chmod(had)
    write(target, *asked)
    assert (mode_of(target), target.read_bytes()) == (0o600, b"new")


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_a_link(tmp_path, exists):
    if exists:
        (tmp_path / "real").write_bytes(b"old")
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "real").read_bytes()) == (True, b"new")


def test_whoever_holds_an_empty_file_or_a_pipe_gets_the_content(tmp_path):
    with (tmp_path / "empty").open("w+b") as held:
        write(tmp_path / "empty")
        assert held.read() == b"new"
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"


def test_a_file_that_the_shell_opened_is_added_to(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as opened:
        opened.write(b"old ")
        write(Path(f"/dev/fd/{opened.fileno()}"))
    assert (tmp_path / "log").read_bytes() == b"old new"


def test_what_cannot_be_written_is_found_beforehand(tmp_path, monkeypatch):
    (tmp_path / "circle").symlink_to("circle")
    with pytest.raises(UsageError, match="links form a circle"):
        check_writable(tmp_path / "circle")
    with pytest.raises(UsageError, match="there is no folder"):
        check_writable(tmp_path / "missing" / "out")
    (tmp_path / "locked").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "locked")  # root may write anything
    with pytest.raises(UsageError, match="it is read-only"):
        check_writable(tmp_path / "locked")
