"""The commands that write an incident out for other people."""

from typing import Any

import click

from ykreplay.cli.commands.options import EvidenceOptions, reads_evidence
from ykreplay.cli.commands.writing import Handover, write, writes_file
from ykreplay.eventstore.ingest.own_output import Output

_EXPORTED = (Output.EXPORT, Output.SIMULATED_RUN, Output.EXCERPT, Output.TICKET)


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
def export(evidence: EvidenceOptions, finding: int | None, form: Any, **files: Any) -> None:
    """Write the few lines that show a finding, or a ticket. With no finding, write all events as JSON Lines.

    Example: ykreplay export incident/ --finding 1 --format jira --redact -o ticket.txt
    """
    from ykreplay.replay.export.excerpt import excerpt_for
    from ykreplay.replay.export.ticket import ticket

    if form and finding is None:
        raise click.UsageError("--format needs --finding")
    handover = Handover.of(_EXPORTED, **files)
    if finding is None:
        with handover.events(evidence) as events:
            write(handover.output, events.json_lines())
        return
    with handover.incident(evidence, finding, histories=False) as incident:
        excerpt = excerpt_for(incident, incident.finding(finding))
        write(handover.output, [excerpt.text(incident) if form in (None, "log") else ticket(incident, excerpt, form)])


@click.command()
@reads_evidence
@writes_file
def report(evidence: EvidenceOptions, **files: Any) -> None:
    """Write the incident as one HTML page that works offline.

    Example: ykreplay report incident/ --redact -o incident.html
    """
    from ykreplay.cli.report.incident import incident_page

    handover = Handover.of([Output.REPORT], **files)
    with handover.incident(evidence) as incident:
        write(handover.output, [incident_page(incident, handover.redact)], counted=False)


COMMANDS = (export, report)
