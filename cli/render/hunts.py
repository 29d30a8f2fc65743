"""A hunt while it runs, and what it found."""

import shlex
import sys
import time
from collections.abc import Iterator
from typing import Self

from rich.live import Live
from rich.text import Text

from ykreplay.cli.render import gauges, terminal
from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.scenario.hunt.coverage import edges_of
from ykreplay.replay.scenario.hunt.hunting import HuntProgress
from ykreplay.replay.scenario.hunt.notebook import EVIDENCE, TICKET
from ykreplay.replay.scenario.hunt.results import BugEntry, HuntResults

_LOG_EVERY_SECONDS = 60
_MOST_ROWS = 16


class HuntDisplay:
    """On a terminal it shows each sandbox, and elsewhere it writes a line a minute."""

    def __init__(self) -> None:
        self._began = self._logged = time.monotonic()
        self._live = Live(
            console=terminal.console(errors=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def announce(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        line = f"{minutes:3}:{seconds:02}  {text}"
        if self._live.is_started:
            self._live.console.print(Text(terminal.visible(line)))
        else:
            terminal.notice(line)

    def show(self, progress: HuntProgress) -> None:
        now = time.monotonic()
        if self._live.is_started:
            rows = [[one.errand, f"{now - one.began:3.0f} s", one.doing] for one in progress.playing[:_MOST_ROWS]]
            lines = [_status(progress), *map(terminal.plain, table(rows, "  ", heading=False))]
            width = self._live.console.width
            self._live.update(Text("\n".join(line[:width] for line in lines)), refresh=True)
        elif now > self._logged + _LOG_EVERY_SECONDS:
            self._logged = now
            self.announce(_status(progress))


def _status(progress: HuntProgress) -> str:
    notebook = progress.notebook
    records = list(notebook.schedulers.values())
    coverage = records[0].coverage
    edges = coverage.edges & edges_of(records[0].release)
    return (
        f"{count(sum(record.runs for record in records), 'run')}, {count(len(notebook.bugs), 'bug')}; "
        f"{len(edges)} edges, {len(coverage.call_sites)} call sites, {len(coverage.aims)} pairs; "
        f"{gauges.seconds(progress.seconds_left)} left"
    )


def report(results: HuntResults) -> Iterator[Line]:
    seeds = f"seed {results.seeds[0]}" if len(results.seeds) == 1 else count(len(results.seeds), "seed")
    extent = f" in {count(results.runs, 'run')} ({seeds}, {gauges.seconds(results.seconds)})."
    if results.entries:
        yield [(count(len(results.entries), "bug"), "bold red"), extent]
    else:
        yield [("No bug found", "bold green"), extent]
    for number, entry in enumerate(results.entries, 1):
        if number == 1 or bool(entry.bug.upstream) != bool(results.entries[number - 2].bug.upstream):
            yield ""
            yield [("Known" if entry.bug.upstream else "New: no known issue matches", "bold")]
        yield from _entry(number, entry)
    if len(results.schedulers) > 1 and results.entries:
        yield ""
        yield from _upgrade(results)
    yield from _leads(results)
    yield ""
    yield from _coverage(results)
    if results.entries:
        first = results.entries[0]
        yield from [
            "",
            f"Each bug's folder has the scenario, {TICKET}, and the {EVIDENCE} of the run that first showed it.",
        ]
        yield [(f"$ ykreplay reproduce {shlex.quote(str(first.folder / first.bug.file))} --scheduler PROGRAM", "dim")]


def _entry(number: int, entry: BugEntry) -> Iterator[Line]:
    bug, tries = entry.bug, entry.tries
    yield [f"{number:2}  ", (bug.mechanism.rule, "bold red"), f"  {bug.summary}"]
    if bug.upstream:
        issue = bug.upstream[0]
        fix = f"Fixed in {issue.fixed_in}." if issue.fixed_in else "Not fixed."
        yield f"    {', '.join(issue.tickets) or 'No ticket'}: {issue.mechanism}. {fix}"
    elif bug.mechanism.trigger:
        yield f"    Inferred: it comes when {bug.mechanism.trigger}."
    elif bug.mechanism.needs:
        yield f"    Its least scenario has {wording.enumerate_some(sorted(bug.mechanism.needs))}."
    rate = f"reproduced in {tries.count('reproduced')} of {len(tries)}" if tries else "not yet played again"
    yield f"    Seen in {count(entry.seen, 'run')}. Scenario: {count(bug.steps, 'step')}, {rate}."
    yield f"    {entry.folder}"


def _upgrade(results: HuntResults) -> Iterator[Line]:
    names, entries = list(results.schedulers), list(enumerate(results.entries, 1))
    rows = [[number, entry.bug.mechanism.rule, *map(entry.presence, names)] for number, entry in entries]
    yield from table([["bug", "rule", *names], *rows])
    effects = {"cured": "cures", "brought": "brings", "stays": "keeps", "unknown": "not settled"}
    parts = []
    for effect, words in effects.items():
        numbers = [str(number) for number, entry in entries if entry.upgrade(names[0], names[-1]) == effect]
        if numbers or effect != "unknown":
            parts.append(f"{words}: {', '.join(numbers) or 'none'}")
    yield f"From {names[0]} to {names[-1]}, {'; '.join(parts)}."


def _coverage(results: HuntResults) -> Iterator[Line]:
    rows: list[list[object]] = [
        ["scheduler", "release", "runs", "machine edges", "log call sites", "disturbed moments"]
    ]
    for name, record in results.schedulers.items():
        coverage, edges = record.coverage, edges_of(record.release)
        of_edges = f"{len(coverage.edges & edges)} of {len(edges)}"
        of_aims = f"{len(coverage.aims)} of {len(results.possible_aims)}"
        rows.append([name, record.release, record.runs, of_edges, len(coverage.call_sites), of_aims])
    yield from table(rows)
    yield "--json lists the edges and moments that were not reached."
    for name, record in results.schedulers.items():
        for reason, times in record.unplayed.items():
            yield f"Not counted: {count(times, 'run')} on {name}, as {reason}"


def _leads(results: HuntResults) -> Iterator[Line]:
    if results.leads:
        yield ""
        yield [("Suspected, not proven", "bold")]
    for folder, summary in results.leads.values():
        yield from (f"    {summary}", f"    {folder}")
