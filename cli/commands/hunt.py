"""The command that looks for a scheduler's bugs."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ykreplay.cli.commands.options import EvidenceOptions, db_option, json_option, release_option, window_options
from ykreplay.eventstore.errors import ReplayError, UsageError

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.replay.scenario.format.workload import Scenario


def _duration(context: click.Context, parameter: click.Parameter, text: str) -> float:
    from ykreplay.eventstore.model.times import SECOND
    from ykreplay.replay.scenario.format.spelling import read_duration

    try:
        return read_duration(f"{text}s" if text.isdecimal() else text) / SECOND
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option(
    "--scheduler",
    "schedulers",
    metavar="PROGRAM",
    multiple=True,
    help="YuniKorn's program. Give the old and then the new to see what an upgrade cures and brings.",
)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the bugs in this folder, and go on with the hunt that is there.",
)
@click.option(
    "--for",
    "seconds",
    metavar="DURATION",
    default="30m",
    callback=_duration,
    help="Stop after this long, shrinking included. With 0, only report on DIR.  [default: 30m]",
)
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**63 - 1), default=1, help="[default: 1]")
@click.option(
    "--sandboxes",
    metavar="N",
    type=click.IntRange(1, 1000),
    help="Play at most N runs at once.  [default: 4 for each core]",
)
@db_option
@click.option("--incident", metavar="NAME", help="Draw the scenarios from this stored incident.")
@window_options
@release_option
@json_option
def hunt(
    paths: tuple[str, ...],
    schedulers: tuple[str, ...],
    output: Path,
    seconds: float,
    seed: int,
    sandboxes: int | None,
    db: str,
    incident: str | None,
    bounds: "Bounds",
    release: str | None,
    as_json: bool,
) -> int:
    """Look for bugs in a real, sandboxed scheduler, by playing generated scenarios on it.

    With PATH, they use the configuration, nodes and jobs of that incident or scenario. Exits with 1 if it found a bug.

    Example: ykreplay hunt --scheduler ./yunikorn-scheduler --for 30m -o hunted
    """
    from ykreplay.cli.render import hunts, terminal
    from ykreplay.replay.scenario.hunt import hunting
    from ykreplay.replay.scenario.hunt.results import results_in

    if seconds and not schedulers:
        raise click.UsageError("give --scheduler PROGRAM, or --for 0 to report on the hunts in DIR")
    signals: list[int] = []
    if seconds:
        began = time.monotonic()
        workload = _workload(paths, db, incident, release, bounds)
        seconds -= time.monotonic() - began
        with _noting_signals(signals), hunts.HuntDisplay() as display:
            options = hunting.HuntOptions(
                output, seconds, seed, workload, sandboxes, display.announce, display.show, lambda: bool(signals)
            )
            hunting.hunt(schedulers, options)
    results = results_in(output)
    if not results.seeds:
        raise UsageError(f"{output} holds no hunt; each is in a folder such as {output / 'seed-1'}")
    if as_json:
        terminal.show_json(results.to_json(), indent=True)
    elif results.runs:
        terminal.show(hunts.report(results))
    if signals:
        terminal.notice("stopped; the same command goes on from here")
        return 128 + signals[0]
    if not results.runs:
        raise ReplayError("no run was played to its end, so nothing is known; one takes two to three minutes")
    return int(bool(results.entries))


def _workload(
    paths: tuple[str, ...], db: str, incident: str | None, release: str | None, bounds: "Bounds"
) -> "Scenario | None":
    from ykreplay.replay import scenario_for
    from ykreplay.replay.scenario.format.reading import is_scenario, read_scenario

    is_given_scenario = len(paths) == 1 and is_scenario(paths[0])
    if bounds and (is_given_scenario or not paths):
        raise click.UsageError("--since and --until apply when PATHs of evidence are read")
    if is_given_scenario:
        return read_scenario(paths[0])
    is_db_given = click.get_current_context().get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE
    if not (paths or incident or is_db_given):
        return None
    if paths and (incident or is_db_given):
        raise click.UsageError("give PATHs or --db and --incident, not both")
    with EvidenceOptions(paths, db, incident, release).within(bounds).opened() as opened:
        return scenario_for(opened)


@contextmanager
def _noting_signals(received: list[int]) -> Iterator[None]:
    """Lets the hunt finish entering a run, and report, where a signal would have ended it at once."""
    numbers = [one for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(one) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


COMMANDS = (hunt,)
