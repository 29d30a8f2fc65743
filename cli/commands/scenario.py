"""The command that writes an incident's workload as a scenario."""

import click

from ykreplay.cli.commands.options import Evidence, reads_evidence
from ykreplay.cli.commands.writing import for_others, write, writes_file


@click.command()
@reads_evidence
@writes_file
def scenario(evidence: Evidence, output: str, redact: bool, mapping: str | None) -> None:
    """Write the workload as a YAML file, for `what-if` or `reproduce` to play.

    Example: ykreplay scenario incident/ -o day.yaml
    """
    from ykreplay.cli.render import terminal
    from ykreplay.replay.extraction.extract import extract
    from ykreplay.replay.scenario.writing import format_scenario

    with for_others(evidence, output, redact, mapping) as incident:
        found = extract(incident).scenario
        write(output, [format_scenario(found)])
    if output != "-":
        terminal.notice_lines(f"assumed: {sentence}" for sentence in found.assumptions)
        terminal.notice_lines(f"left out: {sentence}" for sentence in found.left_out)


COMMANDS = (scenario,)
