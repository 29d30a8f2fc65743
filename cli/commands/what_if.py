"""The command that plays a workload on the model under other settings."""

from typing import TYPE_CHECKING, Any

import click

from ykreplay.cli.commands.options import EvidenceOptions, json_option, reads_evidence
from ykreplay.cli.commands.output_files import OutputFile, check_distinct
from ykreplay.cli.commands.writing import Handover, not_standard_output, write, writes_page
from ykreplay.eventstore.ingest.own_output import Output

if TYPE_CHECKING:
    from ykreplay.replay.scenario.what_if.comparison import Comparison


@click.command("what-if")
@reads_evidence
@click.option(
    "--set",
    "settings",
    metavar="QUEUE:KEY=VALUE",
    multiple=True,
    help="Change a setting, such as root.etl:max.vcore=24. Give 12,16,24 or 12..48 for a sweep; two make a grid.",
)
@click.option("--config", metavar="FILE", type=click.Path(dir_okay=False), help="Use this queue configuration.")
@click.option("--add-nodes", metavar="N", help="Add copies of the commonest node, with its foreign pods.")
@click.option("--remove-nodes", metavar="N", help="Take away some of the commonest nodes.")
@click.option("--remove-node", metavar="NAME", multiple=True, help="Take away this node.")
@click.option("--load", metavar="FACTOR", help="Play more or fewer applications, such as 1.5 or 50%.")
@click.option("--find", metavar="GOAL", help="Give a sweep's smallest value that meets 'root.etl:p95_wait<=10s'.")
@click.option(
    "--runs",
    metavar="N",
    type=click.IntRange(1, 1000),
    help="Average this many runs.  [default: up to 20, and fewer for a large workload]",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    callback=not_standard_output,
    help="Write the changed run as an incident.",
)
@writes_page
@json_option
def what_if(
    evidence: EvidenceOptions, output: str | None, html: str | None, redact: bool, mapping: str | None, force: bool,
    as_json: bool, **asked: Any,
) -> None:  # fmt: skip
    """Simulate the same workload with other settings, nodes or load. PATH may also be a scenario file.

    Example: ykreplay what-if incident/ --set root.etl:max.vcore=24 --add-nodes 2
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.what_if import answer_lines
    from ykreplay.replay.scenario.format.reading import is_scenario, read_scenario
    from ykreplay.replay.scenario.what_if.question import Question
    from ykreplay.replay.scenario.what_if.sweep import Sweep

    run_file = OutputFile(output, [Output.SIMULATED_RUN], force) if output else None
    page = Handover.of_page(Output.WHAT_IF_PAGE, html, redact, mapping, force)
    if page:
        check_distinct(run_file, page.output, page.mapping)
    if redact and run_file:
        raise click.UsageError("--redact covers only the page; write the run without it, then `export --redact` that")
    question = Question(**asked)
    if len(evidence.paths) == 1 and is_scenario(evidence.paths[0]):
        if evidence.bounds:
            raise click.UsageError("--since and --until need the evidence; a scenario is played whole")
        if redact:
            raise click.UsageError("--redact needs the evidence; `scenario --redact` writes a scenario with pseudonyms")
        answer = for_page = question.ask(read_scenario(evidence.paths[0]))
    else:
        with evidence.opened() as incident:
            if run_file:
                run_file.check_not_read(incident)
            answer = for_page = question.ask(incident)
            if page and redact:
                from ykreplay.replay.export.redacting import redacted_pair

                # Asked afresh, so that no sentence can carry a real name.
                masked, _, pseudonyms = redacted_pair(incident, None)
                for_page = question.redacted(pseudonyms).ask(masked)
                page.write_mapping(pseudonyms.mapping)
    if as_json:
        terminal.show_json(answer.to_json(), indent=True)
    else:
        terminal.show(answer_lines(answer))
    if page:
        from ykreplay.cli.report.comparing import what_if_page

        write(page.output, [what_if_page(for_page, redact)], counted=False)
    if run_file:
        _write_run(run_file, answer.chosen if isinstance(answer, Sweep) else answer)


def _write_run(output: OutputFile, comparison: "Comparison") -> None:
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.json_lines import lines_of_events

    write(output, lines_of_events(comparison.changed.typical_events()))
    terminal.notice(
        f"it is one simulated run with {comparison.change} changed; any command reads it when it is given alone"
    )


COMMANDS = (what_if,)
