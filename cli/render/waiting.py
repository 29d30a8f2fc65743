"""A line on the terminal while an answer takes long. A timer signal draws it, as a thread is unsafe beside a fork."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_AFTER_SECONDS = 1.5
_ERASE = b"\r\x1b[K"

_ticking = _drawn = False


@contextmanager
def shown() -> Iterator[None]:
    """Until the block ends, or the answer begins."""
    global _ticking
    can_tick = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not (can_tick and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield
        return
    start = time.monotonic()
    signal.signal(signal.SIGALRM, lambda *_: _draw(time.monotonic() - start))
    signal.setitimer(signal.ITIMER_REAL, _AFTER_SECONDS, 1)
    _ticking = True
    try:
        yield
    finally:
        end()


def _draw(seconds: float) -> None:
    global _drawn
    if _ticking:
        _drawn = True
        os.write(sys.stderr.fileno(), _ERASE + b"working, %d s" % seconds)


def erase() -> None:
    """Before a notice. The line comes back if the wait goes on."""
    global _drawn
    if _drawn:
        _drawn = False
        os.write(sys.stderr.fileno(), _ERASE)


def end() -> None:
    global _ticking
    if _ticking:
        _ticking = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        erase()
