"""The command that runs a scenario on a real scheduler."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ykreplay.cli.commands.options import json_option
from ykreplay.cli.commands.output_files import OutputFile, with_checksum

if TYPE_CHECKING:
    from ykreplay.replay.scenario.format.workload import Scenario
    from ykreplay.replay.scenario.sandbox.reproducing import PlayOptions
    from ykreplay.replay.scenario.sandbox.verdict import Outcome

UNPLAYED = 125  # `git bisect run` skips the commit


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--scheduler",
    "schedulers",
    metavar="PROGRAM",
    required=True,
    multiple=True,
    help="YuniKorn's program. Give several to compare releases.",
)
@click.option("--then", type=click.Choice(["restart", "remedy"]), help="Apply this cure, and report what is left.")
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(path_type=Path), help="Keep the evidence in this folder."
)
@click.option("--attempts", metavar="N", type=click.IntRange(1), default=1, help="Try up to N times.  [default: 1]")
@click.option("--shrink", is_flag=True, help="Drop steps while the fault still comes, into FILE's .shrunk.yaml.")
@click.option("--force", is_flag=True, help="With --shrink, write over a .shrunk.yaml that exists.")
@click.option(
    "--speed",
    metavar="FACTOR",
    type=click.FloatRange(0.01, 10_000),
    default=1,
    help="Divide the scenario's delays by this. The scheduler's timers keep their length.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.IntRange(1, 10**6),
    default=600,
    help="End a run after this long.  [default: 600]",
)
@click.option("--host-network", is_flag=True, help="Use no namespaces. YuniKorn then listens on every interface.")
@json_option
def reproduce(file: Path, schedulers: tuple[str, ...], shrink: bool, force: bool, as_json: bool, **options: Any) -> int:
    """Play a scenario on a real, sandboxed scheduler, and diagnose it.

    Exits with 1 if the run ends with the fault there, and with 125 if it could not be played.

    Example: ykreplay reproduce leak.yaml --scheduler ./yunikorn-scheduler --then restart
    """
    from ykreplay.cli.render import outcomes, terminal
    from ykreplay.replay.scenario.format.reading import read_scenario
    from ykreplay.replay.scenario.sandbox.reproducing import PlayOptions, check_output

    if shrink and len(schedulers) > 1:
        raise click.UsageError("--shrink takes one --scheduler")
    shrunk = OutputFile(str(file.with_suffix(".shrunk.yaml")), (), force) if shrink else None
    scenario, settings = read_scenario(file), PlayOptions(progress=outcomes.progress(), **options)
    check_output(settings.output)
    results = _run_each(scenario, schedulers, settings)
    played = [result for result in results.values() if not isinstance(result, str)]
    if played and as_json:
        terminal.show_json(outcomes.document(results), indent=True)
    elif played:
        terminal.show(outcomes.report(results, scenario.expects))
    if shrunk and played and played[0].reproduced:
        _shrink(scenario, played[0], settings, shrunk)
    return UNPLAYED if len(played) < len(results) else int(any(outcome.remains for outcome in played))


def _run_each(scenario: "Scenario", programs: tuple[str, ...], settings: "PlayOptions") -> "dict[str, Outcome | str]":
    """For a run that could not be played, the reason."""
    from ykreplay.cli.render import terminal
    from ykreplay.replay.scenario.sandbox import reproducing
    from ykreplay.replay.scenario.sandbox.programs import SandboxError

    results: dict[str, Outcome | str] = {}
    for number, program in enumerate(dict.fromkeys(programs), 1):
        own = settings
        if len(programs) > 1:
            terminal.notice(f"{program}:")
            own = replace(settings, output=settings.output and settings.output / f"{number}-{Path(program).name}")
        try:
            results[program] = reproducing.reproduce(scenario, program, own)
        except SandboxError as error:
            results[program] = str(error)
            terminal.notice(f"ykreplay: the scenario could not be played: {error}")
    return results


def _shrink(scenario: "Scenario", outcome: "Outcome", settings: "PlayOptions", file: OutputFile) -> None:
    from ykreplay.cli.render import terminal
    from ykreplay.replay.scenario.format.writing import format_scenario
    from ykreplay.replay.scenario.sandbox.shrinking import shrink_by_running

    own_file = replace(file, force=True)  # each smaller scenario replaces the one before

    def keep(smaller: "Scenario") -> None:
        own_file.write([with_checksum(format_scenario(smaller))])

    least = shrink_by_running(scenario, outcome, settings, keep)
    terminal.notice(f"wrote {file.name}: {len(least.steps)} of {terminal.count(len(scenario.steps), 'step')} are left")


COMMANDS = (reproduce,)
