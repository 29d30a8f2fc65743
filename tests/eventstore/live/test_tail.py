import gzip
import os

import pytest

from support.recording import until
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.live.feed import Pipe
from ykreplay.eventstore.live.tail import Bookmark, Tail

LINE = "2026-01-01T00:00:0{0}.000Z\tINFO\tcore\tx.go:1\tline {0}\n"


def everything(feed):
    return [(text.decode(), fresh) for text, fresh in (feed.read() for _ in range(16)) if text]


def numbering(log, move=os.rename):
    for number in (3, 2, 1):
        if (older := log.with_name(f"s.log.{number}")).exists():
            older.rename(log.with_name(f"s.log.{number + 1}"))
    move(log, log.with_name("s.log.1"))


def copying(log):
    numbering(log, lambda source, copy: copy.write_bytes(source.read_bytes()))


def as_the_kubelet(log):
    count = len(list(log.parent.iterdir()))
    for older in log.parent.glob("s.log.*[0-9]"):
        older.with_name(f"{older.name}.gz").write_bytes(gzip.compress(older.read_bytes()))
        older.unlink()
    log.rename(log.with_name(f"s.log.20260101-00000{count}"))


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("rotations", [1, 3])
@pytest.mark.parametrize("rotate", [numbering, copying, as_the_kubelet])
def test_each_line_is_read_once_across_rotations(tmp_path, monkeypatch, rotate, rotations, stopped):
    monkeypatch.delattr(os, "pread")  # as on Windows
    log = tmp_path / "s.log"
    log.write_text(LINE.format(0))
    rotate(log)
    (tmp_path / "s-2.log").write_text(LINE.format(9))
    log.write_text(LINE.format(1) + LINE.format(2)[:20])
    tail = Tail(str(log), Bookmark())
    read = everything(tail)
    with log.open("a") as file:
        file.write(LINE.format(2)[20:])
    for number in range(3, 3 + rotations):
        rotate(log)
        log.write_text(LINE.format(number))
    if stopped:
        tail.close()
        tail = Tail(str(log), tail.bookmark)
    read += everything(tail)
    tail.close()
    assert (read, tail.notices) == ([(LINE.format(n), n != 2) for n in range(1, 3 + rotations)], [])


def test_a_truncation_with_no_copy_is_told(tmp_path):
    (log := tmp_path / "s.log").write_text(LINE.format(1))
    tail = Tail(str(log), Bookmark())
    tail.read()
    log.write_text(LINE.format(2))
    assert (everything(tail), len(tail.notices)) == ([(LINE.format(2), True)], 1)
    tail.close()


def test_a_line_past_the_limit_is_passed_over(tmp_path):
    (log := tmp_path / "s.log").write_text(LINE.format(1) + "x" * (limits.LINE_BYTES + 2**23) + "\n" + LINE.format(2))
    tail = Tail(str(log), Bookmark())
    assert "".join(text for text, _ in everything(tail)) == LINE.format(1) + "\n" + LINE.format(2)
    assert (tail.bookmark.offset, len(tail.notices)) == (log.stat().st_size, 1)
    tail.close()


def test_the_end_of_a_pipe_is_seen_and_its_last_line_kept():
    out, into = os.pipe()
    os.write(into, (LINE.format(1) + "panic: the end").encode())
    os.close(into)
    pipe, read = Pipe(out), []
    until(lambda: read.append(pipe.read()[0]) or pipe.ended)
    os.close(out)
    assert (b"".join(read).decode(), len(pipe.notices)) == (LINE.format(1) + "panic: the end\n", 1)
