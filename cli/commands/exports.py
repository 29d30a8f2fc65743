"""The commands that write an incident out for other people."""

from typing import Any

import click

from ykreplay.cli.commands.options import Evidence, reads_evidence
from ykreplay.cli.commands.writing import events_for_others, for_others, write, writes_file


@click.command()
@reads_evidence
@click.option("--finding", type=int, metavar="N", help="Write the fewest lines that still give this finding.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["log", "markdown", "jira"]),
    help="An excerpt, or a ticket to paste.  [default: log]",
)
@writes_file
def export(evidence: Evidence, finding: int | None, form: Any, output: str, redact: bool, mapping: str | None) -> None:
    """Write a finding's least evidence, or a ticket. With no finding, write all events as JSON Lines.

    Example: ykreplay export incident/ --finding 1 --format jira --redact -o ticket.txt
    """
    from ykreplay.replay.export.excerpt import least_evidence
    from ykreplay.replay.export.ticket import ticket

    if form and finding is None:
        raise click.UsageError("--format needs --finding")
    if finding is None:
        with events_for_others(evidence, output, redact, mapping) as events:
            write(output, events.json_lines())
        return
    with for_others(evidence, output, redact, mapping, finding, histories=False) as incident:
        excerpt = least_evidence(incident, incident.finding(finding))
        write(output, [excerpt.text(incident) if form in (None, "log") else ticket(incident, excerpt, form)])


@click.command()
@reads_evidence
@writes_file
def report(evidence: Evidence, output: str, redact: bool, mapping: str | None) -> None:
    """Write the incident as one HTML page that works offline.

    Example: ykreplay report incident/ --redact -o incident.html
    """
    from ykreplay.cli.report.incident import incident_page

    with for_others(evidence, output, redact, mapping) as incident:
        write(output, [incident_page(incident, redact)], counted=False)


COMMANDS = (export, report)
