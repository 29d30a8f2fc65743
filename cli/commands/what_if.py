"""The command that plays a workload on the model under other settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ykreplay.cli.commands.options import Evidence, json_option, reads_evidence
from ykreplay.cli.commands.writing import html_option, refuse_overwriting, write

if TYPE_CHECKING:
    from ykreplay.replay.scenario.what_if.comparison import Comparison


@click.command("what-if")
@reads_evidence
@click.option(
    "--set",
    "settings",
    metavar="QUEUE:KEY=VALUE",
    multiple=True,
    help="Change a setting, such as root.etl:max.vcore=24. Give 12,16,24 or 12..48 for a sweep.",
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
    "-o", "--output", metavar="FILE", type=click.Path(dir_okay=False), help="Write the changed run as an incident."
)
@html_option
@json_option
def what_if(evidence: Evidence, output: str | None, html: str | None, as_json: bool, **asked: Any) -> None:
    """Simulate the same workload with other settings, nodes or load. PATH may also be a scenario file.

    Example: ykreplay what-if incident/ --set root.etl:max.vcore=24 --add-nodes 2
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.what_if import answer_lines
    from ykreplay.replay.scenario.format.reading import is_scenario, read_scenario
    from ykreplay.replay.scenario.what_if.question import Question
    from ykreplay.replay.scenario.what_if.sweep import Sweep

    if output == "-":
        raise click.UsageError("-o takes a file, as the comparison goes to standard output")
    written = [Path(path).resolve() for path in (output, html) if path]
    taken = {Path(path).resolve() for path in (*evidence.paths, asked["config"]) if path}
    if len(set(written) - taken) < len(written):
        raise click.UsageError(
            f"writing {' and '.join(filter(None, (output, html)))} would destroy the input or output"
        )
    question = Question(**asked)
    if len(evidence.paths) == 1 and is_scenario(evidence.paths[0]):
        answer = question.ask(read_scenario(evidence.paths[0]))
    else:
        with evidence.opened() as incident:
            refuse_overwriting(evidence, incident, written)
            answer = question.ask(incident)
    if as_json:
        terminal.show_json(answer.to_json(), indent=True)
    else:
        terminal.show(answer_lines(answer))
    if html:
        from ykreplay.cli.report.comparing import what_if_page

        write(html, [what_if_page(answer)], counted=False)
    if output:
        _write_run(output, answer.chosen if isinstance(answer, Sweep) else answer)


def _write_run(output: str, comparison: "Comparison") -> None:
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.json_lines import lines_of_events

    write(output, lines_of_events(comparison.changed.typical_events()))
    terminal.notice(f"it is one simulated run with {comparison.change} changed; any command reads it as evidence")


COMMANDS = (what_if,)
