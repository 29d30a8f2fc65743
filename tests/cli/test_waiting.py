import os
import signal
import sys

from ykreplay.cli.render import terminal, waiting


def test_a_long_wait_shows_until_the_answer_begins_and_leaves_no_trace(monkeypatch):
    screen, device = os.openpty()
    with open(device, "w", buffering=1) as tty, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", tty)
        patch.setenv("TERM", "xterm")
        with waiting.shown():
            assert signal.getitimer(signal.ITIMER_REAL)[1] > 0
            signal.raise_signal(signal.SIGALRM)
            terminal.notice("a notice")
            signal.raise_signal(signal.SIGALRM)
            terminal.show(["the answer"])
            signal.raise_signal(signal.SIGALRM)
        terminal.notice("the end")
        shown = b""
        while b"the end" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    parts = [part.partition(b",")[0].strip() for part in shown.split(b"\r\x1b[K")]
    assert parts == [b"", b"working", b"a notice", b"working", b"the end"]
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
