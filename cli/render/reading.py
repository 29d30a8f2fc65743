"""What a terminal shows while files are read: a bar, and under it the faults found so far. It leaves no trace."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn
from rich.text import Text

from ykreplay.cli.render import waiting
from ykreplay.cli.render.terminal import clock, console, count, visible

if TYPE_CHECKING:
    from ykreplay.replay.loading.early_faults import EarlyFault

_MOST_FAULTS = 5
_REDRAW_SECONDS = 0.1


class ReadingBar:
    def __init__(self) -> None:
        waiting.end()
        columns = ("reading", BarColumn(), DownloadColumn(), TimeRemainingColumn())
        self._bar = Progress(*columns, console=console(errors=True))
        self._task = self._bar.add_task("reading", total=None)
        self._drawn_at = 0.0
        # With no thread of its own, the display is safe beside the worker processes.
        self._live = Live(self._bar, console=console(errors=True), transient=True, auto_refresh=False)
        self._shown = ExitStack()
        self._shown.enter_context(self._live)

    def advance(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=min(done, total), total=total)
        if time.monotonic() >= self._drawn_at + _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self._live.refresh()

    def show_faults(self, faults: Sequence["EarlyFault"]) -> None:
        if self._live.is_started:
            self._live.update(Group(self._bar, *_fault_lines(faults)), refresh=True)

    def finish(self) -> None:
        """Gives way to the count of seconds, as work may go on for long after the last byte."""
        self._shown.close()
        self._shown.enter_context(waiting.shown())

    def close(self) -> None:
        self._shown.close()


def _fault_lines(faults: Sequence["EarlyFault"]) -> list[Text]:
    if not faults:
        return []
    lines = [Text.assemble((f"{count(len(faults), 'fault')} so far", "bold red"), "; the rest may change this")]
    for fault in faults[:_MOST_FAULTS]:
        lines.append(
            Text.assemble((f"  {clock(fault.time)}  ", "dim"), (fault.rule, "bold"), f"  {visible(fault.summary)}")
        )
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return lines
