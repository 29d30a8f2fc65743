"""The command that writes an incident's workload as a scenario."""

from typing import Any

import click

from ykreplay.cli.commands.options import EvidenceOptions, reads_evidence
from ykreplay.cli.commands.output_files import STANDARD_OUTPUT, with_checksum
from ykreplay.cli.commands.writing import Handover, write, writes_file
from ykreplay.eventstore.ingest.own_output import Output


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
def scenario(evidence: EvidenceOptions, finding: int | None, form: str, **files: Any) -> None:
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
    handover = Handover.of([Output.SCENARIO, Output.MANIFESTS], **files)
    to_file = handover.output.name != STANDARD_OUTPUT
    with handover.incident(evidence, finding) as incident:
        found = scenario_for(incident, finding)
        if form == "manifests":
            text = format_manifests(found, handover.output.path.name if to_file else "steps.yaml")
        else:
            text = with_checksum(format_scenario(found))
        write(handover.output, [text])
    if to_file:
        terminal.notice_lines(f"assumed: {sentence}" for sentence in found.assumptions)
        terminal.notice_lines(f"left out: {sentence}" for sentence in found.left_out)


COMMANDS = (scenario,)
