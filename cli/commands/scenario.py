"""The command that writes an incident's workload as a scenario."""

from pathlib import Path

import click

from ykreplay.cli.commands.options import Evidence, reads_evidence
from ykreplay.cli.commands.writing import for_others, write, writes_file


@click.command()
@reads_evidence
@click.option("--finding", type=int, metavar="N", help="Keep only what this finding needs, with its races as steps.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["scenario", "manifests"]),
    default="scenario",
    help="With --finding, manifests are numbered steps for kind and kubectl.  [default: scenario]",
)
@writes_file
def scenario(
    evidence: Evidence, finding: int | None, form: str, output: str, redact: bool, mapping: str | None
) -> None:
    """Write the workload, or what one finding needs, as a scenario.

    It is a YAML file for `what-if` or `reproduce` to play.

    Example: ykreplay scenario incident/ --finding 1 -o bug.yaml
    """
    from ykreplay.cli.render import terminal
    from ykreplay.replay import scenario_for
    from ykreplay.replay.scenario.format.writing import format_scenario
    from ykreplay.replay.scenario.from_finding.instructions import format_manifests

    if form == "manifests" and finding is None:
        raise click.UsageError("--format manifests needs --finding")
    with for_others(evidence, output, redact, mapping, finding) as incident:
        found = scenario_for(incident, finding)
        file = "steps.yaml" if output == "-" else Path(output).name
        write(output, [format_manifests(found, file) if form == "manifests" else format_scenario(found)])
    if output != "-":
        terminal.notice_lines(f"assumed: {sentence}" for sentence in found.assumptions)
        terminal.notice_lines(f"left out: {sentence}" for sentence in found.left_out)


COMMANDS = (scenario,)
